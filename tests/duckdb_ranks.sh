#!/bin/sh
# Several ranks run a query and write Parquet as one process does.
# Usage: duckdb_ranks.sh BUILD_DIRECTORY
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"
if ! "$tftrun" doctor 2>&1 | grep 'for Parquet and SQL'; then
    echo 'skipped: there is no DuckDB; tools/fetch-duckdb.sh gets it'
    exit 77
fi

succeed "$tftrun" convert.yaml out=sales.parquet
set -- features.yaml data=sales.parquet id=store time=date 'query=SELECT store, date, ln(units + 1) AS size FROM data'
succeed "$tftrun" "$@" out=one.parquet
succeed ranks 2 "$@" out=two.parquet
same one.parquet two.parquet

finish
