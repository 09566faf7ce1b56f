#!/bin/sh
# Fails allocations in turn in small runs of the shipped graphs. fail_allocations says what DEPTH means.
# Usage: allocations.sh BUILD_DIRECTORY DEPTH [GRAPH...]
set -u
build=$1
program=$build/tests/fail_allocations
depth=$2
shift 2
wanted=$*
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
# Results are synced, which on a disk would take most of the time.
work=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1
export TFTRUN_BACKEND=cpu_openblas TFTRUN_THREADS=1 OPENBLAS_NUM_THREADS=1
status=0

# try GRAPH name=value...
try() {
    case " ${wanted:-$1} " in *" $1 "*) ;; *) return ;; esac
    rm -rf out expected
    "$program" "$depth" "$@" || status=1
}

cp "$fixtures"/shops.csv "$fixtures"/seeds_*.csv "$fixtures"/*_format_*.safetensors .
gzip --keep shops.csv
printf 'a,b\n0.1,0.5\n0.7,0.2\n0.3,0.9\n' >points.csv

try convert.yaml data=shops.csv.gz timezone=Europe/Copenhagen missing_values=-1 out=out/table.csv
try forecast.yaml data=shops.csv series=shop time=day target=units static=shop known=promo observed=weather \
    categorical=weather hidden=2 heads=1 horizon=2 lookback=7 holdout=2 batch=2 steps=1 ensemble=1 calibrate=true out=out
try predict.yaml model=model_format_2.safetensors data=shops.csv out=out
try evaluate.yaml model=model_format_1.safetensors data=shops.csv from=2024-02-25 out=out
try features.yaml data=shops.csv id=shop time=day columns=units window=1month out=out/features.csv
try quantum_gram.yaml data=points.csv out=out/gram.npy
"$build/bin/tftrun" doctor | grep -q '^ok  *libsvm' &&
    try quantum_svm.yaml train=seeds_train.csv label=kind exclude=id qubits=2 folds=2 out=out
try quantum_predict.yaml model=svm_format_1.safetensors data=seeds_test.csv out=out
try ternary_mlp.yaml hidden=4 batch=4 steps=1 out=out
try monte_carlo.yaml paths=64 out=out/prices.csv
try spectral_price.yaml model=surrogate_format_1_transform.safetensors out=out/prices.csv
try spectral_train.yaml paths=16 path_steps=2 hidden=2 batch=2 steps=1 test_contracts=2 out=out
"$build/bin/tftrun" quantum_gram.yaml data=points.csv precision=fp32 out=square.npy --log error >/dev/null
try ternary_linear.yaml x=square.npy weight=square.npy out=out/y.npy packed=out/packed.npy
rolling_forecast() {
    "$@" rolling_forecast.yaml data=shops.csv series=shop time=day target=units rolling=3d statistics=mean hidden=2 \
        heads=1 horizon=2 lookback=7 batch=2 steps=1 out=out
}
rolling_forecast try
rolling_forecast "$build/bin/tftrun" --log error && mv out/model.safetensors rolling.safetensors
try rolling_predict.yaml model=rolling.safetensors data=shops.csv out=out
exit $status
