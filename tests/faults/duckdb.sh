#!/bin/sh
# Fails our own allocations in turn while DuckDB reads, queries and writes.
# Usage: duckdb.sh BUILD_DIRECTORY DEPTH
# shellcheck source=tests/faults/try.sh
. "$(dirname "$0")/try.sh"
if ! "$tftrun" doctor 2>&1 | grep -q 'for Parquet and SQL'; then
    echo 'skipped: there is no DuckDB; tools/fetch-duckdb.sh gets it'
    exit 77
fi

cp "$tests/../fixtures/shops.csv" .
succeed "$tftrun" convert.yaml data=shops.csv out=shops.parquet
try convert.yaml data=shops.parquet out=out/table.csv
try convert.yaml data=shops.csv query='SELECT shop, day, 2 * units AS twice FROM data' out=out/table.parquet
finish
