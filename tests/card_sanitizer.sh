#!/bin/sh
# The conformance suite, or small runs of the shipped graphs, under a tool of compute-sanitizer. A planted fault comes
# first, to show that the tool can see this card.
# Usage: card_sanitizer.sh BUILD_DIRECTORY memcheck|racecheck conformance|graphs [PROCESSES]
backend=${TFTRUN_BACKEND:-cuda_sm75plus}
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
tool=$2
processes=${4:-$(nproc)}
if [ ! -e /dev/nvidiactl ] || ! command -v compute-sanitizer >/dev/null; then
    echo 'skipped: this needs an NVIDIA card and compute-sanitizer'
    exit 77
fi
export TFTRUN_BACKEND="$backend" TFTRUN_SEPARATE_BUFFERS=true CK_FORK=no
export TFTRUN_THREADS=$(($(nproc) / processes + 1))

sanitized() {
    compute-sanitizer --tool "$tool" --error-exitcode 9 --print-limit 10 "$@"
}

planted() {
    TFTRUN_PLUGIN_PATH="$build/tests/planted" sanitized "$tftrun" check "only=planted_$1"
}

# start NAME COMMAND...
start() (
    log=$1.log
    shift
    sanitized "$@" >"$log" 2>&1 || echo "FAILED: status $?" >>"$log"
    cat "$log"
)

# A race within a warp is only a warning to the tool.
judge_all() {
    wait
    ! grep -E '^FAILED|Race reported' ./*.log >said || fail "$tool"
}

suite() {
    for share in $(seq 0 $((processes - 1))); do
        TFTRUN_TEST_SHARE="$share/$processes" start "share$share" "$build/tests/test_conformance" &
    done
    judge_all
}

# These reach the kernels that have no conformance case, such as the window cutter's, the optimiser's and the paths'.
graphs() {
    start forecast "$tftrun" forecast.yaml "data=$tests/fixtures/shops.csv" series=shop time=day target=units known=promo \
        hidden=8 heads=2 horizon=2 lookback=14 holdout=2 batch=8 steps=3 ensemble=1 --no-autotune &
    start features "$tftrun" features.yaml "data=$tests/fixtures/shops.csv" id=shop time=day columns=units set=comprehensive &
    start gram "$tftrun" quantum_gram.yaml samples=40 qubits=5 --state-tile 16 &
    start mlp "$tftrun" ternary_mlp.yaml hidden=8 batch=8 steps=3 out=mlp --no-autotune &
    start prices "$tftrun" monte_carlo.yaml payoff=asian paths=4096 greeks=true &
    start surrogate "$tftrun" spectral_train.yaml paths=64 hidden=8 batch=8 steps=3 test_contracts=8 --no-autotune &
    judge_all
}

if [ "$tool" = memcheck ]; then
    expect 9 'Invalid __global__ write' planted overrun
else
    expect 9 'Race reported' planted race
fi

if [ "$3" = graphs ]; then
    graphs
elif [ "$tool" = memcheck ]; then
    suite
else
    export TFTRUN_TEST_PARTS=fp32,mixed,baseline,variants,every
    suite
    # Racecheck follows each access to shared memory on the host, and in FP32 a large case makes many times as many.
    # The quantum case of 17 qubits has no other precision, and does not end in six minutes.
    export TFTRUN_TEST_PARTS=mixed,large TFTRUN_TEST_CASE='!fidelity_segments'
    [ "$backend" = cuda_sm52 ] || suite
fi
finish
