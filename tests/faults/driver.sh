#!/bin/sh
# Fails each call to the stand-in driver in turn, once and then for good. A run must name the call and leave no
# result, or else give the right one, and must give back all that it took.
# Usage: driver.sh BUILD_DIRECTORY [all]   Without `all`, it takes two small runs that reach every function.
fixtures=$(cd "$(dirname "$0")/../fixtures" && pwd)
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/../expect.sh"
write_small_training
mkdir -p cache "${TFTRUN_CACHE_DIR:=$PWD/first}/kernels"
ln -s "$TFTRUN_CACHE_DIR/kernels" cache/kernels
export TFTRUN_CACHE_DIR="$PWD/cache" EMULATED_COMPUTE=75 TFTRUN_THREADS=1

# A run does without these: they give things back, explain another failure, or only hurry a kernel.
needless='Destroy|Release|Free|Unload|cuGetErrorString|cuMemGetInfo|cuGraphKernelNodeSetAttribute'
# These also come before something is given back, where nothing can be done about a failure.
sometimes_needless='cuCtxSetCurrent|cuStreamSynchronize|cuEventSynchronize'

# attempt FAULT ARGUMENT...   Earlier tuning would change which calls are made.
attempt() {
    fault=$1
    shift
    rm -rf "$result" cache/tuning cache/history
    emulated TFTRUN_BACKEND=cuda_sm75plus EMULATED_FAIL="$fault" "$tftrun" "$@" >said 2>&1
    status=$?
    function=$(sed -n 's/^emulator: \(.*\) fails$/\1/p' said)
}

# Of metrics.json, only the loss repeats.
outcome() {
    if [ "$result" = metrics.json ]; then grep '"training_loss"' metrics.json; else cksum <"$result"; fi
}

judge() {
    never leaked
    if [ $status -eq 0 ]; then
        echo "$function" | grep -qE "$needless|$sometimes_needless" || fail "$fault went unnoticed"
        [ "$(outcome)" = "$expected" ] || fail "$fault changed the result"
    elif [ $status -ne 1 ] || ! grep -qE "^tftrun: .*cu[A-Za-z0-9_]* failed with CUDA error 999" said; then
        fail "$fault gave status $status"
    elif [ -e "$result" ]; then
        fail "$fault left a result"
    fi
}

# try RESULT ARGUMENT...
try() {
    result=$1
    shift
    attempt none "$@"
    [ $status -eq 0 ] || fail "$* failed with no fault"
    expected=$(outcome)
    call=0
    while attempt "*:999:$call:1" "$@" && [ -n "$function" ] && [ $failures -lt 5 ]; do
        judge
        if [ $status -ne 0 ]; then
            also "${function%_v2}"
            echo "$function" >>noticed
        fi
        attempt "*:999:$call" "$@"
        # How often a training looks at its loss depends on the clock, so this run may have made fewer calls.
        [ -z "$function" ] || judge
        call=$((call + 1))
    done
    echo "$1: failed $call calls in turn"
}

try metrics.json line.yaml --no-autotune --profile-memory
try gram.npy quantum_gram.yaml samples=40 qubits=3 --state-tile 10 --num-streams 2
functions=$(sed -n 's/^ *make(\(cu[A-Za-z0-9_]*\),.*/\1/p' "$tests/../../backends/cuda_common/driver.h" | grep -vE "$needless")
[ "$(echo "$functions" | wc -l)" -gt 25 ] || fail 'the list of driver functions was not found'
for function in $functions; do
    grep -qx "$function" noticed || fail "no failure of $function ended a run"
done

if [ "${2:-}" = all ]; then
    cp "$fixtures/shops.csv" "$fixtures/model_format_2.safetensors" .
    try prediction/forecast.csv predict.yaml model=model_format_2.safetensors data=shops.csv --no-autotune
    try features.csv features.yaml data=shops.csv id=shop time=day columns=units set=minimal out=features.csv
    try prices.csv monte_carlo.yaml paths=64
    try y.npy ternary_linear.yaml --no-autotune
fi
finish
