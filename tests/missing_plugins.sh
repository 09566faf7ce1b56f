#!/bin/sh
# With only some packages installed, whatever another one offers is refused by that package's name.
# Usage: missing_plugins.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

add() {
    for package in "$@"; do succeed cmake --install "$build" --prefix prefix --component "$package"; done
}
tftrun=prefix/bin/tftrun
printf 'a,b\n1,2\n' >table.csv

add tftrun libtftrun1
expect 2 'install the package tftrun-cpu-openblas' "$tftrun" forecast.yaml steps=1
expect 1 'tftrun-cpu-openblas' "$tftrun" doctor

add tftrun-cpu-openblas
expect 2 'needs a plugin that is not installed; install the package tftrun-svm' "$tftrun" quantum_svm.yaml
also 'quantum_svm.yaml:'
expect 2 'the backend "cuda_sm75plus" needs a plugin that is not installed; install the package tftrun-cuda-sm75plus' \
    "$tftrun" forecast.yaml --backend cuda_sm75plus
expect 2 'install the package tftrun-svm' "$tftrun" forecast.yaml --libsvm some.so
expect 2 'install the package tftrun-cuda-sm52 or tftrun-cuda-sm75plus' "$tftrun" forecast.yaml --vram-fraction 0.5
expect 2 'unknown operator "read_tabel"; the nearest is "read_table"' "$tftrun" ops read_tabel
expect 0 'svm is not installed; it is in the package tftrun-svm' "$tftrun" doctor
never tftrun-cpu-openblas

if grep -q '^plugin postgres' "$build"/lib*/tftrun-1/packages.txt; then
    expect 2 'the operator "era_features" needs a plugin that is not installed; install the package tftrun-postgres' \
        "$tftrun" era_features.yaml
    expect 2 'install the package tftrun-postgres' "$tftrun" convert.yaml data=postgres:sales out=copy.csv
    expect 2 'install the package tftrun-postgres' "$tftrun" convert.yaml data=table.csv out=postgres:sales
    [ ! -e postgres:sales ] || fail 'a table of the database was written as a file'
fi
succeed "$tftrun" convert.yaml data=table.csv out=12:30.csv

# A plugin from elsewhere makes up for the package, and a damaged file is not called missing.
mkdir elsewhere
cp "$build"/lib*/tftrun-1/svm.so elsewhere
succeed env TFTRUN_PLUGIN_PATH=elsewhere "$tftrun" quantum_svm.yaml --help
expect 0 elsewhere/svm.so env TFTRUN_PLUGIN_PATH=elsewhere "$tftrun" doctor
never tftrun-svm
add tftrun-svm
truncate --size 5000 prefix/lib*/tftrun-1/svm.so
expect 2 'a plugin was refused' "$tftrun" quantum_svm.yaml
never 'install the package'

rm prefix/lib*/tftrun-1/svm.so prefix/lib*/tftrun-1/packages.txt
expect 2 'unknown operator' "$tftrun" quantum_svm.yaml

finish
