#!/bin/sh
# Fails our own allocations in turn while DuckDB reads, queries and writes.
# Usage: duckdb.sh BUILD_DIRECTORY DEPTH
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/../expect.sh"
if ! "$tftrun" doctor 2>&1 | grep -q 'for Parquet and SQL'; then
    echo 'skipped: there is no DuckDB; tools/fetch-duckdb.sh gets it'
    exit 77
fi
depth=$2
export TFTRUN_THREADS=1

try() {
    rm -rf out expected
    "$build/tests/fail_allocations" "$depth" "$@" || failures=$((failures + 1))
}

cp "$fixtures/shops.csv" .
succeed "$tftrun" convert.yaml data=shops.csv out=shops.parquet
try convert.yaml data=shops.parquet out=out/table.csv
try convert.yaml data=shops.csv query='SELECT shop, day, 2 * units AS twice FROM data' out=out/table.parquet
finish
