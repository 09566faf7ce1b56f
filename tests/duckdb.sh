#!/bin/sh
# Parquet and SQL, with the DuckDB of a conda prefix, or else with one that tftrun finds by itself.
# Usage: duckdb.sh BUILD_DIRECTORY PREFIX
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
[ ! -d "$2" ] || { unset TFTRUN_DUCKDB && export CONDA_PREFIX="$2"; }
if ! "$tftrun" doctor 2>&1 | grep 'for Parquet and SQL'; then
    [ ! -d "$2" ] || { echo "FAILED: the DuckDB of $2 was not found" && exit 1; }
    echo 'skipped: there is no DuckDB; tools/fetch-duckdb.sh gets it'
    exit 77
fi
mkdir scratch
export TMPDIR="$work/scratch"

convert() {
    "$tftrun" convert.yaml "$@"
}

# gives TABLE QUERY LINE...
gives() {
    succeed convert "data=$1" "query=$2" ${settings:+"$settings"}
    shift 2
    holds table.csv "$@"
}

# A CSV file's columns get types, and come back as they were.
cat >kinds.csv <<'END'
code,count,amount,day,local,instant,name
007,-3,0.1,1969-12-31,2024-03-31T02:30:00.250000,2024-03-31T01:00:00Z,twelve bytes
,,1e-300,,,,
12,900719925474099,,2024-02-29,1960-01-01T00:00:00,1999-12-31T23:59:59Z,"æ, and ""more"" than twelve bytes"
END
succeed convert data=kinds.csv "out=it's [a].parquet"
succeed convert "data=it's [a].parquet"
same kinds.csv table.csv
gives "it's [a].parquet" 'SELECT column_type AS type FROM (DESCRIBE data)' \
    type VARCHAR BIGINT DOUBLE DATE TIMESTAMP 'TIMESTAMP WITH TIME ZONE' VARCHAR

# Many chunks, with texts that differ only in the middle.
succeed convert data=kinds.csv out=long.parquet "query=SELECT i, 'head ' || i % 700 || ' and a long tail' AS long, 's' || i % 900 AS short,
    CASE WHEN i % 67 > 0 THEN i / 4 END AS quarter FROM range(130001) r(i)"
succeed convert data=long.parquet out=long.csv
awk -F, 'NR > 1 && $0 == NR - 2 ",head " $1 % 700 " and a long tail,s" $1 % 900 "," ($1 % 67 ? sprintf("%.10g", $1 / 4) : "") { n++ }
         END { exit n != 130001 }' long.csv || fail 'rows changed on their way through Parquet'

# The reading settings hold for Parquet too.
succeed convert data=kinds.csv out=wild.parquet "query=SELECT i AS t, CASE i WHEN 20 THEN -999 WHEN 30 THEN -999 ELSE 20 + i % 3 END::DOUBLE AS y,
    CASE i WHEN 30 THEN 'inf' ELSE '1' END::DOUBLE AS last, CASE i WHEN 3 THEN '-inf' ELSE '1' END::DOUBLE AS early FROM range(31) r(i)"
expect 0 'wild.parquet:21: column "y": -999 is a wild value, far from the others (2 in all)' \
    "$tftrun" features.yaml data=wild.parquet time=t columns=y set=minimum
succeed "$tftrun" features.yaml data=wild.parquet time=t columns=y set=minimum missing_values=-999
grep -q '20$' features.csv || fail 'missing_values did not hold'
expect 2 'wild.parquet:31: column "last"' "$tftrun" plan forecast.yaml data=wild.parquet time=t target=last horizon=1
expect 2 'wild.parquet:4: column "early"' "$tftrun" plan forecast.yaml data=wild.parquet time=t target=early horizon=1

# The same forecast and features from CSV, from Parquet, and from a folder or a pattern of parts.
forecast() {
    "$tftrun" forecast.yaml series=store time=date target=units steps=3 hidden=4 horizon=2 lookback=7 explain_origins=0 "$@"
}
succeed convert out=sales.csv
succeed convert data=sales.csv out=sales.parquet
succeed convert data=sales.parquet out=parts/old.parquet "query=FROM data WHERE dayofyear(date) < 99"
succeed convert data=sales.parquet out=parts/new.parquet "query=SELECT units, date, store, promotion FROM data WHERE dayofyear(date) >= 99"
succeed forecast data=sales.csv known=promotion out=plain
succeed "$tftrun" features.yaml data=sales.csv id=store time=date out=plain/features.csv
for table in sales.parquet parts 'parts/*.parquet'; do
    succeed forecast "data=$table" known=promotion format=parquet
    succeed convert data=result/forecast.parquet
    same plain/forecast.csv table.csv
done
succeed "$tftrun" features.yaml data=sales.parquet id=store time=date
same plain/features.csv features.csv

# The manual's queries: a join with a calendar, resampling, lags and log returns.
succeed convert data=sales.csv out=promotions.csv "query=SELECT store, date, 1 AS secret_deal FROM data WHERE promotion = 1"
join="SELECT store, date, units, coalesce(secret_deal, 0) AS promotion FROM data LEFT JOIN 'promotions.csv' USING (store, date)"
succeed forecast data=sales.parquet known=promotion "query=$join"
same plain/forecast.csv result/forecast.csv
! grep -qi 'secret_deal\|coalesce' result/*.safetensors || fail 'the query was stored with the model'
succeed "$tftrun" predict.yaml data=sales.csv "query=$join"
same plain/forecast.csv prediction/forecast.csv
printf 'time;close\n13.01.2024 09:10;1,0\n13.01.2024 09:50;4,0\n13.01.2024 10:20;-999\n13.01.2024 10:30;8,0\n' >prices.csv
settings=missing_values=-999
gives prices.csv "SELECT date_trunc('hour', time) AS hour, avg(close) AS close FROM data GROUP BY hour ORDER BY hour" \
    hour,close 2024-01-13T09:00:00,2.5 2024-01-13T10:00:00,8
gives prices.csv "SELECT lag(close) OVER w AS before, round(ln(close / before), 6) AS change FROM data WHERE close IS NOT NULL
    WINDOW w AS (ORDER BY time) ORDER BY time" before,change , 1,1.386294 4,0.693147
settings=
printf 'y\n1\n-inf\n' >infinite.csv
gives infinite.csv 'SELECT 2 * y AS twice FROM data' twice 2 -inf
printf ',y,y\n1,5,0\n2,7,1\n' >numbered.csv
succeed "$tftrun" features.yaml data=numbered.csv 'query=FROM data' set=mean
holds features.csv y__mean,y_3__mean 6,0.5
printf 't,y\n2024-03-30T23:30:00Z,1\n2024-03-31T00:30:00Z,2\n' >zoned.csv
convert data=zoned.csv timezone=Europe/Copenhagen "query=SELECT date_trunc('day', t) AS day, sum(y) AS y FROM data GROUP BY day" >said 2>&1
grep -q 'does not know the zone' said || holds table.csv day,y 2024-03-31T00:00:00+01:00,3
gives parts 'SELECT DISTINCT file FROM data ORDER BY file' file new old

# The operator takes several tables of the graph.
awk 'BEGIN { print "Date,Tair,Rhair,Tpipe,PARin" >"climate.csv"; print "Date,Tout ,Iglob,Windsp" >"weather.csv"
             for (i = 0; i < 960; i++) { time = sprintf("2/%d/2022 %d:%02d", 1 + i / 48, i / 2 % 24, i % 2 * 30)
                                         if (i < 900) print time "," i % 48 ",70,40," i % 5 >"climate.csv"
                                         print time "," i % 7 "," i % 11 ",2" >"weather.csv" } }'
succeed "$tftrun" recipes/lettuce.yaml climate=climate.csv weather=weather.csv steps=2 horizon=4 holdout=8
gives lettuce/hourly.parquet 'SELECT hour, Tair, Tout FROM data LIMIT 2 OFFSET 449' hour,Tair,Tout 2022-02-19T17:00:00,34.5,2.5 2022-02-19T18:00:00,,4.5
[ "$(grep -c '^Tair,2022-02-19T17:00:00,' lettuce/forecast.csv)" -eq 4 ] || fail 'the joined tables gave no forecast'

# Bad input names the file or the query, with DuckDB's own words.
head -c 3000 sales.parquet >cut.parquet
expect 2 'cut.parquet: Invalid Input Error: No magic bytes' forecast data=cut.parquet
never read_parquet
{ head -c 4 sales.parquet && head -c 40 /dev/zero && tail -c +45 sales.parquet; } >spoilt.parquet
printf 'co2,CO2\n1,2\n' >twins.csv
expect 2 'differs only in case' convert data=twins.csv out=twins.parquet
expect 2 'spoilt.parquet: ' convert data=spoilt.parquet
expect 2 'query "SELECT unit FROM data": Binder Error: Referenced column "unit" not found' forecast data=sales.csv 'query=SELECT unit FROM data'
expect 2 'Conversion Error' convert data=sales.parquet 'query=SELECT store::INT FROM data'
expect 2 'must be one SELECT' convert data=sales.csv "query=COPY data TO 'copied.csv'"
expect 2 'multiple statements' convert data=sales.csv "query=SELECT 1; COPY data TO 'copied.csv'"
[ ! -e copied.csv ] || fail 'a query wrote a file'
nested='query=SELECT *, [units] AS history FROM data'
expect 2 'column "history" is nested (Conversion Error' forecast data=sales.csv "$nested" observed=history
succeed forecast data=sales.csv "$nested"

# DuckDB keeps to our settings, spills where we say, and stops when we do.
export TFTRUN_THREADS=3 TFTRUN_DUCKDB_MEMORY=64
gives kinds.csv "SELECT value FROM duckdb_settings() WHERE name IN ('autoinstall_known_extensions', 'autoload_known_extensions',
    'memory_limit', 'threads') ORDER BY name" value false false '64.0 MiB' 3
gives kinds.csv "SELECT starts_with(current_setting('temp_directory'), '$TMPDIR') AS ours" ours 1
unset TFTRUN_THREADS TFTRUN_DUCKDB_MEMORY
expect 130 interrupted timeout --preserve-status --signal INT 1 "$tftrun" convert.yaml data=kinds.csv --threads 1 \
    'query=SELECT sum(hash(i)) FROM range(1000000000000) r(i)'
expect 0 'DuckDB, rows fetched' "$tftrun" bench parquet rows=3000 --repeats 1
ls -A scratch >said
[ ! -s said ] || fail 'temporary files were left behind'

finish
