#!/bin/bash
# Times era_features.yaml from PostgreSQL to PostgreSQL, on made-up eras of a day: 288 rows of a dozen sensors.
# Each run is the whole command, first with no index on the time and then with one. The processor time is that of
# the command and of the server's processes together, and the memory is the command's peak. It needs GNU time.
# Usage: tools/with-postgres.sh tools/bench/era_speed.sh [ERAS [PARAMETER...]]
set -euo pipefail
[[ ${PGHOST:-} == /tmp/tftrun-postgres.* ]] || { echo 'run this under tools/with-postgres.sh' && exit 1; }
tftrun=${TFTRUN:-$(dirname "$0")/../../build/bin/tftrun}
eras=${1:-1000}
shift || true

sql() {
    psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$@"
}

sql --set eras="$eras" <<'END'
CREATE FUNCTION reading(level float8, swing float8, i int) RETURNS float8 LANGUAGE sql AS
  'SELECT CASE WHEN random() > 0.01 THEN round(100 * (level + swing * (sin(i * pi() / 144) + random() / 4))) / 100 END';
CREATE TABLE sensor_data_merged AS SELECT to_timestamp(1.5e9 + 300.0 * i) AS time,
  reading(20, 5, i) AS air_temp_c, reading(70, -15, i) AS relative_humidity_percent, reading(600, 150, i) AS co2_measured_ppm,
  reading(400, 400, i) AS light_intensity_umol, reading(200, 200, i) AS radiation_w_m2, reading(8, 6, i) AS outside_temp_c,
  reading(40, -10, i) AS pipe_temp_1_c, reading(30, 30, i) AS vent_pos_1_percent, reading(25, 25, i) AS vent_pos_2_percent,
  reading(50, -40, i) AS curtain_1_percent, reading(4, 2, i) AS wind_speed_m_s, i % 288 < 96 AS lamp_grp1_no3_status
  FROM generate_series(0, 288 * :eras - 1) i;
CREATE TABLE era_labels_level_a AS SELECT 'air_temp_c' AS signal_name, 'A' AS level, 'PELT' AS stage, i AS era_id,
  to_timestamp(1.5e9 + 86400.0 * i) AS start_time, to_timestamp(1.5e9 + 86400.0 * (i + 1)) AS end_time
  FROM generate_series(0, :eras - 1) i;
VACUUM ANALYZE;
CHECKPOINT;
END

# Of the server's processes that have ended, in hundredths of a second.
server_time() {
    sleep 0.2
    awk '{ print $16 + $17 }' "/proc/$(head -n 1 "$PGHOST/data/postmaster.pid")/stat"
}

measure() {
    for _ in 1 2 3 4 5; do
        before=$(server_time)
        /usr/bin/time --format '%e %U %S %M' --output "$PGHOST/times" \
            "$tftrun" era_features.yaml benchmark=true --log error "$@" >"$PGHOST/said"
        awk -v server=$(($(server_time) - before)) \
            '{ printf "  %.2f s; processor seconds: %.2f in tftrun, %.2f in the server; %.0f MB\n", $1, $2 + $3, server / 100, $4 * 1024 / 1e6 }' \
            "$PGHOST/times"
    done
    cat "$PGHOST/said"
}

echo 'With no index:'
measure "$@"
sql --command 'CREATE INDEX ON sensor_data_merged (time)'
echo 'With an index:'
measure "$@"
