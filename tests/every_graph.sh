#!/bin/sh
# Runs each graph of an installed tree in the working directory, with a short training.
# A graph that reads another's model comes after it. era_features.yaml is only planned, unless there is a database.
# Usage: every_graph.sh PREFIX
#        tools/with-postgres.sh every_graph.sh PREFIX database
set -eu
database=${2:-}
tftrun=$1/bin/tftrun
graphs=$1/share/tftrun/graphs

run() {
    echo "tftrun $*"
    "$tftrun" "$@" >said 2>&1 && return
    cat said
    exit 1
}

takes() {
    grep -q "^  $2: *{type" "$graphs/$1"
}

run_on_database() {
    psql --quiet --set ON_ERROR_STOP=1 <<'END'
CREATE TABLE sensor_data_merged AS SELECT to_timestamp(60 * i) AS time, 20.5 + i % 7 AS air_temp_c FROM generate_series(0, 99) i;
CREATE TABLE era_labels_level_a AS SELECT 1 AS era_id, 'heat' AS signal_name, 'A' AS level, 'PELT' AS stage,
    to_timestamp(0) AS start_time, to_timestamp(6000) AS end_time;
END
    run "$1"
    [ "$(psql --tuples-only --no-align --command 'SELECT count(*) FROM feature_data')" -eq 1 ]
}

for reads_model in false true; do
    for path in "$graphs"/*.yaml; do
        graph=$(basename "$path")
        [ "$(takes "$graph" model && echo true || echo false)" = $reads_model ] || continue
        if [ "$graph" = era_features.yaml ] && [ -n "$database" ]; then
            run_on_database "$graph"
        elif [ "$graph" = era_features.yaml ]; then
            run plan "$graph"
        elif grep -q 'op: train' "$path" && takes "$graph" steps; then
            run "$graph" steps=10
        else
            run "$graph"
        fi
    done
done
[ "$(wc -l <prediction/forecast.csv)" -gt 1 ]
