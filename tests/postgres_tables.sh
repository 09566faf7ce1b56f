#!/bin/sh
# Tables to and from a real PostgreSQL.
# Usage: tools/with-postgres.sh postgres_tables.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
# shellcheck source=tests/postgres.sh
. "$tests/postgres.sh"

convert() {
    "$tftrun" convert.yaml "$@"
}

# Each type keeps its meaning on the way out.
sql <<'END'
CREATE TYPE mood AS ENUM ('calm', 'busy');
CREATE TABLE kinds (id int8, small int2, code varchar(5), single real, wide float8, price numeric(22, 2), open boolean,
                    day date, local timestamp, instant timestamptz, mood mood);
INSERT INTO kinds VALUES
  (9007199254740993, -2, '007', 0.1, 1e-300, 12.50, true, '1969-12-31', '2024-03-31 02:30:00.25', '2024-03-31 03:00+02', 'calm'),
  (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
  (3, 0, 'æ,"b', 'NaN', 0.30000000000000004, -0.07, false, 'infinity', '-infinity', '1999-12-31 23:59:59Z', 'busy');
END
cat >kinds.csv <<'END'
id,small,code,single,wide,price,open,day,local,instant,mood
9007199254740993,-2,007,0.1,1e-300,12.5,1,1969-12-31,2024-03-31T02:30:00.250000,2024-03-31T01:00:00Z,calm
,,,,,,,,,,
3,0,"æ,""b",,0.30000000000000004,-0.07,0,,,1999-12-31T23:59:59Z,busy
END
succeed convert data=postgres:kinds out=read.csv
same kinds.csv read.csv
succeed convert data='postgres:select day, day, wide * 2 from kinds where id = 3 -- the last;' out=read.csv
holds read.csv 'day,day,?column?' ',,0.6000000000000001'
succeed convert data='postgres:SELECT id FROM kinds WHERE false;' out=read.csv
holds read.csv id

# And on the way in: as binary to a new table, and as text to one with other types.
succeed convert data=postgres:kinds out=postgres:copied
answers 'bigint,bigint,text,real,double precision,double precision,double precision,date,timestamp without time zone,timestamp with time zone,text' \
    "SELECT string_agg(format_type(atttypid, NULL), ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 'copied'::regclass AND attnum > 0"
sql -c 'CREATE TABLE alike (LIKE kinds)'
succeed convert data=postgres:kinds out=postgres:alike
for table in copied alike; do
    succeed convert data=postgres:$table out=read.csv
    same kinds.csv read.csv
done
printf 'Note,N\n"a\tb\\N\nc",1\n\\.,2\n' >notes.csv
sql -c 'CREATE TABLE notes (serial serial, n int2, note varchar)'
succeed convert data=notes.csv out=postgres:notes
answers 't' "SELECT array_agg(note::text ORDER BY n) = ARRAY[E'a\tb\\\\N\nc', '\\.'] FROM notes"
printf 'n\n1\n2.5\n' >half.csv
expect 2 'invalid input syntax for type smallint: "2.5"' convert data=half.csv out=postgres:notes:replace
also 'line 2, column n'
answers 2 'SELECT count(*) FROM notes'

# More rows than a block, in the query's order.
succeed convert data="postgres:SELECT i, repeat('x', i % 300 + 1) AS x FROM generate_series(1, 5000) i ORDER BY i DESC" out=postgres:long
answers '5000|12502500|5000' "SELECT count(*), sum(i), (SELECT i FROM long LIMIT 1) FROM long WHERE length(x) = i % 300 + 1"

# Rows are only lost on request.
expect 2 'write postgres:copied:append or postgres:copied:replace' convert data=postgres:kinds out=postgres:copied
succeed convert data=postgres:kinds out=postgres:copied:append
answers 6 'SELECT count(*) FROM copied'
succeed convert data='postgres:SELECT * FROM copied WHERE id = 3' out=postgres:copied:replace
answers 2 'SELECT count(*) FROM copied'
expect 2 'only :append or :replace' convert data=postgres:kinds out=postgres:copied:apend
expect 2 'read-only transaction' convert data="postgres:SELECT nextval('notes_serial_seq')"
expect 2 'multiple commands' convert data='postgres:SELECT 1; DROP TABLE kinds'
cat >both.yaml <<'END'
version: 1
nodes:
  first:  {op: write_table, in: {op: read_table, path: "postgres:kinds"}, path: "postgres:copied:replace"}
  second: {op: write_table, in: {op: read_table, path: "postgres:SELECT 1 / (id - 3) FROM kinds"}, path: never.csv}
END
expect 2 'division by zero' "$tftrun" both.yaml
answers 2 'SELECT count(*) FROM copied'
echo mine >postgres:copied:append
succeed convert data=postgres:kinds out=postgres:copied:append
holds postgres:copied:append mine

# Names are names, whatever they hold.
printf '"a"");--",,x,x\n1,2,3,4\n5,6,7,8\n' >names.csv
sql -c 'CREATE SCHEMA "My Farm"; CREATE TABLE "Sales" AS SELECT 1 AS upper; CREATE TABLE sales AS SELECT 2 AS lower'
succeed convert data=names.csv 'out=postgres:My Farm.x"; DROP TABLE kinds; --'
answers '1|2|3|4' 'SELECT "a"");--", "#2", x, x_4 FROM "My Farm"."x""; DROP TABLE kinds; --" LIMIT 1'
for name in Sales=upper '"Sales"=upper' public.Sales=upper sales=lower SALES=lower; do
    succeed convert "data=postgres:${name%=*}" out=read.csv
    [ "$(head -n 1 read.csv)" = "${name#*=}" ] || fail "${name%=*} named another table"
done

# Names that are too long for columns become keys.
long_name='value__cwt_coefficients__coeff_0__w_2__widths_(2, 5, 10, 20)__and_"more"'
printf 'id,"%s",short\nk1,0.1,\nk2,1e300,2.5\n' "$(echo "$long_name" | sed 's/"/""/g')" >wide.csv
expect 0 'one JSONB column, features' convert data=wide.csv out=postgres:packed
succeed convert data=wide.csv out=postgres:packed:append
answers '2|0.1|null' "SELECT count(*), features -> '$long_name', features -> 'short' FROM packed WHERE id = 'k1' GROUP BY 2, 3"

# A forecast is the same from a table as from a file, and goes back to one.
small='series=store time=date target=units known=promotion steps=3 hidden=4 horizon=2 lookback=7 explain_origins=0'
succeed convert out=sales.csv
succeed convert data=sales.csv out=postgres:daily
# shellcheck disable=SC2086
{
    succeed "$tftrun" forecast.yaml data=sales.csv $small out=from_file
    succeed "$tftrun" forecast.yaml data='postgres:SELECT * FROM daily ORDER BY random()' $small out=from_table forecast_table=postgres:forecasts
    expect 2 'set forecast_table' "$tftrun" forecast.yaml data=postgres:daily $small out=postgres:forecasts
}
same from_file/forecast.csv from_table/forecast.csv
succeed "$tftrun" predict.yaml model=from_file/model.safetensors data=postgres:daily forecast_table=postgres:forecasts:replace
succeed convert data=postgres:forecasts out=read.csv
same from_file/forecast.csv read.csv

# What is missing is named.
expect 2 'the database has no table "dialy"; the nearest is public.daily' convert data=postgres:dialy
expect 2 'column "unit" does not exist' convert data='postgres:SELECT unit FROM daily'
expect 2 'long: unknown column "id"' convert data=kinds.csv out=postgres:long:append
expect 2 'schema "nowhere" does not exist' convert data=kinds.csv out=postgres:nowhere.kinds
expect 2 'the role "grower" lacks the permission SELECT on the table "daily"' as_grower convert.yaml data=postgres:daily
sql -c 'GRANT SELECT, INSERT ON daily TO grower; REVOKE CREATE ON SCHEMA public FROM public'
expect 2 'lacks the permission DELETE on the table "daily"' as_grower convert.yaml data=sales.csv out=postgres:daily:replace
expect 2 'lacks the permission CREATE on the schema "public"' as_grower convert.yaml data=sales.csv out=postgres:fresh
expect 2 'DATABASE_URL is not set' env -u DATABASE_URL "$tftrun" convert.yaml data=postgres:daily
expect 0 'for PostgreSQL' "$tftrun" doctor

# No part of a password is ever shown, not even where libpq would quote it.
by_url() {
    expect "$1" "$2" env DATABASE_URL="$3" "$tftrun" convert.yaml data=postgres:daily out=read.csv --log trace
    never sesame
}
by_url 0 'COPY' "postgresql+psycopg2://grower:open%40sesame@/postgres?host=$PGHOST"
by_url 0 'COPY' "host=$PGHOST dbname=postgres user=grower password=open@sesame"
by_url 1 'password authentication failed for user "grower"' "postgresql://grower:sesame@/postgres?host=$PGHOST"
by_url 1 'cannot connect' "postgresql://grower:sesame@/postgres?host=$work"
for credentials in open@sesame@ sesame/open@ 1/sesame@ sesame%zz@ sesame; do
    by_url 2 'write @ as %40' "postgresql://grower:$credentials/postgres?host=$PGHOST"
done
by_url 2 'is not of the form' "host=$PGHOST password=open sesame"
for place in data out; do
    for scheme in postgres postgresql postgresql+psycopg2; do
        expect 2 'in the variable DATABASE_URL' convert "$place=$scheme://grower:sesame@/postgres?host=$PGHOST"
        never sesame
    done
done

# Ctrl-C ends a wait, on the server too.
"$tftrun" convert.yaml data='postgres:SELECT pg_sleep(600)' >said 2>&1 &
await "wait_event = 'PgSleep'"
kill -TERM $!
wait $!
[ $? -eq 130 ] || fail 'a signal did not end the query'
await_none

finish
