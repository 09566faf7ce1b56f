#!/bin/sh
# Fails allocations in turn on one of two ranks. Both must end, with a word of memory and no results, or else give the
# right ones. faults/allocations.c says what DEPTH means. Without `all`, only rank 1 fails, and only in training.
# Usage: failing_ranks.sh BUILD_DIRECTORY DEPTH [all]
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"
depth=$2
export TFTRUN_THREADS=1 OPENBLAS_NUM_THREADS=1 MPIEXEC_TIMEOUT=60

# launch VARIABLE=VALUE ARGUMENT...   where the rank $victim has that variable and the allocator
launch() {
    faulty="LD_PRELOAD=$build/tests/libfailing_malloc.so"
    setting=$1
    shift
    rm -rf out
    if [ "$victim" = 0 ]; then
        mpirun -n 1 env "$faulty" "$setting" "$tftrun" "$@" : -n 1 "$tftrun" "$@"
    else
        mpirun -n 1 "$tftrun" "$@" : -n 1 env "$faulty" "$setting" "$tftrun" "$@"
    fi </dev/null >said 2>&1
}

# try RANK RESULT ARGUMENT...
try() {
    victim=$1
    result=out/$2
    shift 2
    launch SURVEY_DEPTH="$depth" "$@" || fail "$1 failed with no fault"
    sed -n 's/^allocation //p' said >numbers
    [ -s numbers ] || fail "$1 allocates nothing"
    cp "$result" expected
    while read -r number; do
        launch FAIL_ALLOCATION="$number" "$@"
        status=$?
        [ $status -eq 0 ] && cmp -s "$result" expected && continue
        nothing_in out
        [ $status -eq 1 ] && grep -qi '^tftrun: .*memory' said && continue
        fail "$1 gave status $status after allocation $number failed on rank $victim"
    done <numbers
    echo "$1: failed $(wc -l <numbers) allocations in turn on rank $victim"
}

cp "$tests/fixtures/shops.csv" .
training() {
    try "$1" forecast.csv forecast.yaml data=shops.csv series=shop time=day target=units hidden=2 heads=1 horizon=2 \
        lookback=7 batch=2 steps=1 ensemble=1 explain_origins=0 out=out
}
training 1
if [ "${3:-}" = all ]; then
    training 0
    for rank in 0 1; do
        try $rank features.csv features.yaml data=shops.csv id=shop time=day columns=units window=1month out=out/features.csv
        try $rank gram.npy quantum_gram.yaml samples=40 qubits=3 out=out/gram.npy
        try $rank prices.csv monte_carlo.yaml paths=64 out=out/prices.csv
    done
fi
finish
