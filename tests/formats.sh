#!/bin/sh
# Table formats without DuckDB: one that is dropped in, and what Parquet and SQL say when the library is missing.
# Usage: formats.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

with_ramps() {
    TFTRUN_PLUGIN_PATH=$build/tests/formats "$tftrun" "$@"
}
mkdir logs
echo 3 >logs/a.ramp
printf 'half,step\n7.5,9\n' >logs/b.csv
succeed with_ramps convert.yaml data=logs/a.ramp missing_values=0.5
holds table.csv step,half 0,0 1, 2,1
succeed with_ramps convert.yaml data=logs out=all.RAMP
holds all.RAMP 4
{ echo t,y,z && seq -f '%g,1.5,inf' 30 && echo 31,ERR,2; } >dirty.csv
expect 0 'dirty.csv:32: column "y" is taken as text, because "ERR" is no number or time (1 in all)' with_ramps convert.yaml data=dirty.csv out=all.ramp
never '"z"'
succeed with_ramps convert.yaml data=dirty.csv out=all.ramp missing_values=ERR
never 'taken as text'
succeed with_ramps features.yaml data=logs id=file time=step set=sum_values
holds features.csv file,half__sum_values a,1.5 b,7.5

export TFTRUN_DUCKDB="$work/libduckdb.so"
for need in data=sales.parquet out=sales.parquet 'query=SELECT 1'; do
    case $need in query*) set -- data=logs/b.csv "$need" ;; *) set -- "$need" ;; esac
    expect 2 'get it with "conda install -c conda-forge libduckdb"' "$tftrun" convert.yaml "$@"
done
expect 2 'Parquet and SQL need' "$tftrun" forecast.yaml format=parquet
never 'step '
expect 2 'has no duckdb_library_version' env TFTRUN_DUCKDB=libz.so.1 "$tftrun" convert.yaml out=sales.parquet
"$tftrun" doctor >said 2>&1
also 'conda install -c conda-forge libduckdb'

# The system's C++ library, once loaded, would stand in for the newer one that conda's DuckDB needs.
for plugin in "$build"/lib*/tftrun-*/*.so; do
    ldd "$plugin" >said
    grep -q 'libasan' said || never libstdc++
done

# Every shipped graph that reads a table takes a query.
for graph in "$tests"/../configs/*.yaml; do
    ! grep -q read_table "$graph" || expect 0 '  query ' "$tftrun" "$graph" --help
done

finish
