#!/bin/sh
# Installs conda-forge's DuckDB for the tests: a recent one, and the oldest that tftrun takes, with its header.
# They go to build/duckdb, where the tests look. Without micromamba this does nothing, and those tests are skipped.
set -eu
directory=$(cd "$(dirname "$0")/.." && pwd)/build/duckdb
if ! command -v micromamba >/dev/null; then
    echo 'There is no micromamba, so DuckDB is not fetched.' >&2
    exit 0
fi

# fetch NAME PACKAGE...
fetch() {
    prefix=$directory/$1
    shift
    [ -e "$prefix/lib/libduckdb.so" ] ||
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

fetch recent libduckdb=1.5.1
fetch oldest libduckdb=0.10.3 libduckdb-devel=0.10.3
