#!/bin/sh
# era_features.yaml on a real PostgreSQL: the load, reruns, kills and what is missing.
# Usage: tools/with-postgres.sh postgres_eras.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
# shellcheck source=tests/postgres.sh
. "$tests/postgres.sh"

eras() {
    "$tftrun" era_features.yaml "$@"
}

# The rows are stored out of order, and the session's zone is far from UTC.
sql <<'END'
ALTER DATABASE postgres SET TimeZone = 'Pacific/Auckland';
CREATE TABLE sensor_data_merged (time timestamptz NOT NULL, air_temp_c float8, relative_humidity_percent float8,
  co2_measured_ppm float8, light_intensity_umol real, pipe_temp_1_c numeric, vent_pos_1_percent int,
  vent_pos_2_percent float8, lamp_grp1_no3_status boolean, source text, loaded_at timestamp);
CREATE TABLE era_labels_level_a (signal_name text, level char(1), stage text, era_id int, start_time timestamptz,
  end_time timestamptz, rows int, PRIMARY KEY (signal_name, level, stage, era_id, start_time));
CREATE TABLE era_labels_level_b (LIKE era_labels_level_a INCLUDING ALL);
CREATE TABLE feature_data (era_id integer, era_level char(1), features jsonb, computed_at timestamp,
  PRIMARY KEY (era_id, era_level));
CREATE FUNCTION at(seconds float8) RETURNS timestamptz LANGUAGE sql AS
  $$SELECT '2024-01-01T00:00Z'::timestamptz + seconds * interval '1 second'$$;

INSERT INTO sensor_data_merged VALUES (at(2400), 32, 45, 400, 600, 20, 60, 30, true), (at(0), 16, 80, 800, 0, 46, 0, 0, false),
  (at(600), 25, 60, 600, 400, 25, 20, 30, true), (at(300), 20, 70, 700, 200, 40, 0, 10, NULL), (at(2700), 99, 1, 1, 1, 1, 1, 1, false);
INSERT INTO era_labels_level_b VALUES ('light', 'B', 'BOCPD', 7, at(0), at(2700)), ('light', 'B', 'BOCPD', 8, at(2800), at(2900));

INSERT INTO sensor_data_merged SELECT at(3600 + 60 * i), CASE WHEN i % 7 > 0 THEN 20 + 5 * sin(i / 9.0) END, 60 + i % 31,
  400 + i * i % 97, i % 13, 30.25, i % 5, i % 3, i % 2 = 0, 'logger' FROM generate_series(0, 2999) i ORDER BY md5(i::text);
INSERT INTO era_labels_level_a SELECT 'heat''s', 'A', 'PELT', i, at(3600 * i), CASE WHEN i < 50 THEN at(3600 * i + 3600) END
  FROM generate_series(1, 50) i;
UPDATE era_labels_level_a SET end_time = at(3600 * 9) WHERE era_id = 3;
END

# The worked example of the greenhouse features. The era after it has no rows.
expect 0 'feature_data: 2 eras' eras era_level=b
answers 7 "SELECT count(*) FROM feature_data, (VALUES ('vpd_mean', 1.236845), ('dli', 28.8), ('pipe_degree_hours', 4.166667),
    ('light_co2_corr', -0.982708), ('vent_pos_1_percent__vent_pos_2_percent__sync', 0.785674),
    ('air_temp_c__rolling_15min__mean', 21.583333), ('lamp_grp1_no3_status__mean', 0.666667)) known(name, value)
    WHERE era_id = 7 AND era_level = 'B' AND abs((features ->> name)::float8 - value) < 1e-6"
answers null "SELECT features -> 'air_temp_c__mean' FROM feature_data WHERE era_id = 8"
answers t "SELECT bool_and(abs(extract(epoch FROM now() AT TIME ZONE 'UTC' - computed_at)) < 3600) FROM feature_data"

# Every value is the one that features.yaml gives, and the means are SQL's own.
expect 0 'feature_data: 50 eras' env GPU_BATCH_SIZE=15 "$tftrun" era_features.yaml benchmark=true metrics=metrics.json
also '3000 rows of 8 sensors, 4 batches'
grep -q '"batch_size": 15' metrics.json || fail 'metrics.json lacks the batch size'
answers 5,15,15,15 "SELECT string_agg(n::text, ',' ORDER BY n) FROM (SELECT count(*) n FROM feature_data WHERE era_level = 'A' GROUP BY xmin::text) b"
answers 50 "SELECT count(*) FROM feature_data JOIN era_labels_level_a USING (era_id) WHERE era_level = 'A' AND abs((features ->> 'air_temp_c__mean')::float8 -
    (SELECT avg(air_temp_c) FROM sensor_data_merged WHERE time >= start_time AND time < coalesce(end_time, 'infinity'))) < 1e-12"
sql -c 'CREATE TABLE from_files (era_id int, features jsonb); CREATE TABLE clean AS SELECT era_id, era_level, features FROM feature_data'
succeed "$tftrun" features.yaml data=postgres:sensor_data_merged time=time exclude=loaded_at set=greenhouse \
    eras='postgres:SELECT era_id, start_time, end_time FROM era_labels_level_a' out=postgres:from_files
answers 50 "SELECT count(*) FROM from_files JOIN clean USING (era_id, features) WHERE era_level = 'A'"

is_complete() {
    answers 52 'SELECT count(*) FROM feature_data JOIN clean USING (era_id, era_level, features)'
}

# A rerun replaces the rows. With resume it takes only the eras that are open, changed or gone.
sql -c "UPDATE feature_data SET features = '{}' WHERE era_level = 'A'"
expect 0 '50 eras' eras
is_complete
sql -c "DELETE FROM feature_data WHERE era_id = 2; UPDATE era_labels_level_a SET end_time = at(3600 * 30.5) WHERE era_id = 30"
expect 0 '3 eras' eras resume=true benchmark=true
also '47 were finished already'
also '150 rows'
answers 30 'SELECT era_id FROM feature_data JOIN clean c USING (era_id, era_level) WHERE feature_data.features <> c.features'
sql -c "UPDATE era_labels_level_a SET end_time = at(3600 * 31) WHERE era_id = 30"
expect 0 '50 eras' eras resume=true max_gap=30
expect 0 '50 eras' eras resume=true
is_complete

# An era that the rows have not yet filled is finished only until more come.
sql -c "CREATE TABLE later AS SELECT 'light' signal_name, 'C' AS level, NULL stage, 1 era_id, at(3600 * 50) start_time, at(3600 * 60) end_time"
later() {
    expect 0 "$1" eras era_level=C era_table=later features_table=late set=minimal resume=true
}
later '1 eras'
also 'creating the table late'
later '0 eras'
sql -c 'INSERT INTO sensor_data_merged (time, co2_measured_ppm) VALUES (at(3600 * 55), 1)'
later '1 eras'
answers 61 "SELECT features -> 'co2_measured_ppm__length' FROM late"
sql -c 'DELETE FROM sensor_data_merged WHERE time = at(3600 * 55)'

# A batch looks its rows up, and does not read through the tables, which may hold millions.
sql <<'END'
CREATE TABLE crowded (LIKE feature_data INCLUDING ALL) WITH (autovacuum_enabled = false);
INSERT INTO crowded SELECT i, 'A' FROM generate_series(100, 20000) i;
END
expect 0 '50 eras' eras features_table=crowded set=mean batch_size=10
until_true "SELECT n_tup_ins = 19951 FROM pg_stat_user_tables WHERE relname = 'crowded'"
answers t "SELECT seq_tup_read + idx_tup_fetch < 1000 FROM pg_stat_user_tables WHERE relname = 'crowded'"

start_afresh() {
    sql -c "DELETE FROM feature_data WHERE era_level = 'A'"
}
start_afresh
expect 0 'max_eras left out 46' eras max_eras=4
expect 0 'max_eras left out 42' eras max_eras=4 resume=true
answers '8|8' "SELECT count(*), max(era_id) FROM feature_data WHERE era_level = 'A'"

# The server holds the third batch half-way, with its features written and its sources not.
sql <<'END'
CREATE TABLE holds (era_id int);
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
  WHILE NEW.era_id IN (SELECT era_id FROM holds) LOOP PERFORM pg_sleep(0.05); END LOOP;
  RETURN NEW;
END$$;
CREATE TRIGGER hold BEFORE INSERT ON feature_data_sources FOR EACH ROW EXECUTE FUNCTION hold();
END
start_held() {
    start_afresh
    sql -c 'INSERT INTO holds VALUES (25)'
    "$tftrun" era_features.yaml batch_size=10 >held 2>&1 &
    held=$!
    await "wait_event = 'PgSleep'"
}
# ends STATUS TEXT
ends() {
    wait "$held" 2>/dev/null
    given=$?
    cp held said
    [ "$given" -eq "$1" ] || fail "the held run gave status $given, not $1"
    [ -z "$2" ] || also "$2"
    sql -c 'DELETE FROM holds'
    await_none
    answers '20|20' "SELECT count(*), max(era_id) FROM feature_data WHERE era_level = 'A'"
    expect 0 '30 eras' eras resume=true
    is_complete
}
start_held
kill -KILL "$held"
ends 137 ''
start_held
kill -TERM "$held"
ends 130 '20 of 50 eras are stored'
start_held
sql -c "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tftrun'" >/dev/null
ends 1 'the connection to PostgreSQL was lost: terminating connection due to administrator command; 20 of 50 eras are stored'

# The connection that brings the rows is lost, far enough into them for some batches to be stored.
sql <<'END'
CREATE TABLE many AS SELECT at(3600 + i * 4.0) AS time, i::float8 AS x FROM generate_series(0, 44999) i;
CREATE INDEX ON many (time);
CREATE FUNCTION last(x float8) RETURNS float8 STABLE LANGUAGE sql AS
  'SELECT CASE WHEN x < 40000 OR NOT EXISTS (TABLE holds) THEN x ELSE pg_terminate_backend(pg_backend_pid())::int END';
CREATE VIEW frail AS SELECT time, last(x) AS x FROM many;
INSERT INTO holds VALUES (0);
ANALYZE many;
END
set -- sensor_table=frail features_table=cut set=length batch_size=7 batch_mb=0.05
expect 1 'reading frail: the connection to PostgreSQL was lost' env PGOPTIONS=--enable_sort=off "$tftrun" era_features.yaml "$@"
answers 't|0|t' "SELECT count(*) > 0, count(*) % 7, bool_and(features ->> 'x__length' IN ('900', '5400')) FROM cut"
sql -c 'DELETE FROM holds'
expect 0 'were finished already' eras "$@" resume=true
answers '50|49500' "SELECT count(*), sum((features ->> 'x__length')::int) FROM cut"

# Another signal's rows are never replaced: not by a later run, nor by one that started before they were there.
sql -c "INSERT INTO era_labels_level_a SELECT 'co2', 'A', 'PELT', i, at(3600), at(9000) FROM unnest('{25, 60}'::int[]) i"
expect 2 "choose from signal_name=co2 stage=PELT, signal_name=heat's stage=PELT" eras
expect 2 "the row of era 25 at level A belongs to signal_name=heat's stage=PELT" eras signal_name=co2
answers 52 'SELECT count(*) FROM feature_data'
start_afresh
sql -c 'INSERT INTO holds VALUES (25)'
eras "signal_name=heat's" >held 2>&1 &
await "wait_event = 'PgSleep'"
eras signal_name=co2 >second 2>&1 &
second=$!
await "wait_event = 'advisory'"
sql -c 'DELETE FROM holds'
wait "$second" && fail 'two signals wrote one row'
wait
cp second said
also "has just been written for signal_name=heat's"
is_complete

# A row from another program is replaced only where no other signal has an era of its id.
sql -c "DELETE FROM feature_data_sources WHERE era_id IN (24, 25)"
expect 2 'era 25 at level A was not written by tftrun, and may belong to signal_name=co2' eras "signal_name=heat's"
sql -c "DELETE FROM era_labels_level_a WHERE signal_name = 'co2'"
expect 0 '3 eras' eras resume=true

# Other names, which would spoil a statement if they were not quoted; and times with no zone.
sql <<'END'
CREATE SCHEMA "Farm";
CREATE VIEW "Farm"."{a}"";--" AS SELECT time AT TIME ZONE 'UTC' AS "When", air_temp_c AS "T ""in"" \ {x}" FROM sensor_data_merged;
CREATE VIEW "Farm".spans AS SELECT era_id n, signal_name s, level l, stage g, start_time AT TIME ZONE 'UTC' "from",
  end_time AT TIME ZONE 'UTC' "to" FROM era_labels_level_b;
END
succeed eras era_level=B 'sensor_table=Farm.{a}";--' time=When era_table=Farm.spans era_columns=n,s,l,g,from,to \
    'features_table="Farm"."Out put"' feature_columns=id,level,values,at set=minimal
answers 23.25 'SELECT "values" ->> '\''T "in" \ {x}__mean'\'' FROM "Farm"."Out put" WHERE id = 7'

# What is wrong or missing is named, and a run that is refused creates nothing.
expect 2 'the database has no table "sensor_data_merge"; the nearest is public.sensor_data_merged' eras sensor_table=sensor_data_merge
expect 2 'the database has no table "era_labels_level_c"' eras era_level=C
expect 2 'sensor_data_merged: unknown column "tme"; the nearest is "time"' eras time=tme
expect 2 'unknown column "soil"' eras columns=soil
expect 2 'invalid input syntax for type double precision: "logger"' eras columns=source
expect 2 '"source" must be of the type timestamptz' eras time=source
expect 2 'from_files: unknown column "signal_name"' eras era_table=from_files
expect 2 'clean: unknown column "computed_at"' eras features_table=clean
expect 2 "no era has signal_name=x' OR '1'='1; there are signal_name=heat's" eras "signal_name=x' OR '1'='1"
expect 2 'GPU_BATCH_SIZE is "many"' env GPU_BATCH_SIZE=many "$tftrun" era_features.yaml
sql -c 'CREATE TABLE keyless (LIKE feature_data)'
expect 2 'writing keyless: there is no unique or exclusion constraint' eras features_table=keyless
answers '' "SELECT to_regclass('keyless_sources')"
sql -c "UPDATE era_labels_level_b SET end_time = at(0) WHERE era_id = 8"
expect 2 'era_labels_level_b: era 8 ends before it starts' eras era_level=B
sql -c "UPDATE era_labels_level_b SET era_id = 7"
expect 2 'era_labels_level_b: 2 eras have the id 7' eras era_level=B

# lacks PERMISSIONS TABLE   and then grants them
lacks() {
    expect 2 "the role \"grower\" lacks the permission $1 on the table \"$2\"" as_grower era_features.yaml
    sql -c "GRANT $1 ON $2 TO grower"
}
sql -c 'DROP TRIGGER hold ON feature_data_sources; GRANT SELECT, INSERT ON feature_data TO grower; REVOKE CREATE ON SCHEMA public FROM public'
lacks SELECT sensor_data_merged
lacks SELECT era_labels_level_a
lacks UPDATE feature_data
lacks 'SELECT, INSERT, UPDATE' feature_data_sources
expect 2 'no table "fresh", and it cannot be created: permission denied for schema public' as_grower era_features.yaml features_table=fresh
expect 0 '50 eras' as_grower era_features.yaml --log trace metrics=metrics.json
cat metrics.json >>said
never sesame

finish
