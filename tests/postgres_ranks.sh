#!/bin/sh
# Several ranks write to PostgreSQL what one process does, and write it once.
# Usage: tools/with-postgres.sh postgres_ranks.sh BUILD_DIRECTORY
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"
# shellcheck source=tests/postgres.sh
. "$tests/postgres.sh"

sql <<'END'
CREATE TABLE sensor_data_merged AS SELECT to_timestamp(60 * i) AS time, 20 + sin(i) AS air_temp_c, i % 97 AS co2_measured_ppm
  FROM generate_series(0, 6999) i;
CREATE TABLE era_labels_level_a AS SELECT 'heat' AS signal_name, 'A' AS level, 'PELT' AS stage, i AS era_id,
  to_timestamp(6000 * i) AS start_time, CASE WHEN i < 66 THEN to_timestamp(6000 * i + 9000) END AS end_time FROM generate_series(0, 66) i;
END

succeed "$tftrun" era_features.yaml features_table=alone
expect 0 'feature_data: 30 eras' ranks 2 era_features.yaml batch_size=20 max_eras=30
once 'creating the table feature_data_sources'
expect 0 '30 were finished already' ranks 3 era_features.yaml batch_size=20 resume=true metrics=metrics.json
grep -q '"eras": 37' metrics.json || fail 'metrics.json lacks the count of eras'
answers 67 'SELECT count(*) FROM alone JOIN feature_data USING (era_id, features)'
ranks 2 era_features.yaml signal_name=cold >said 2>&1 && fail 'an unknown signal was taken'
once 'no era has signal_name=cold'

set -- features.yaml data=postgres:sensor_data_merged time=time window=6h set=minimal
succeed "$tftrun" "$@" out=postgres:by_one
succeed ranks 2 "$@" out=postgres:by_two:append
answers '20|20' 'SELECT (SELECT count(*) FROM by_two), count(*) FROM (TABLE by_one INTERSECT TABLE by_two) alike'

finish
