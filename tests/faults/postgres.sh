#!/bin/sh
# Fails allocations in turn, libpq's too, while tables are read from PostgreSQL and written to it.
# Usage: tools/with-postgres.sh postgres.sh BUILD_DIRECTORY DEPTH
# shellcheck source=tests/faults/try.sh
. "$(dirname "$0")/try.sh"
# shellcheck source=tests/postgres.sh
. "$tests/../postgres.sh"

cat >both_ways.yaml <<'END'
version: 1
nodes:
  table: {op: read_table, path: "postgres:sensor_data_merged"}
  copied: {op: write_table, in: table, path: "postgres:copied:replace"}
  saved: {op: write_table, in: table, path: out/table.csv}
END
sql <<'END'
CREATE TABLE sensor_data_merged AS SELECT to_timestamp(600 * i) AS time, 20.0 + i % 3 AS air_temp_c FROM generate_series(0, 11) i;
CREATE TABLE era_labels_level_a AS SELECT 'heat' AS signal_name, 'A' AS level, 'PELT' AS stage, i AS era_id,
  to_timestamp(3600 * i) AS start_time, to_timestamp(3600 * i + 3600) AS end_time FROM generate_series(0, 1) i;
END
try both_ways.yaml
answers 12 'SELECT count(*) FROM copied JOIN sensor_data_merged USING (time, air_temp_c)'
try era_features.yaml metrics=out/metrics.json
answers 2 "SELECT count(*) FROM feature_data WHERE (features ->> 'air_temp_c__mean')::float8 = 21"
finish
