#!/bin/sh
# The conformance suite under a tool of compute-sanitizer, shared among processes. A planted fault comes first, to
# show that the tool can see this card.
# Usage: card_sanitizer.sh BUILD_DIRECTORY memcheck|racecheck [PROCESSES]
backend=${TFTRUN_BACKEND:-cuda_sm75plus}
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
tool=$2
processes=${3:-$(nproc)}
if [ ! -e /dev/nvidiactl ] || ! command -v compute-sanitizer >/dev/null; then
    echo 'skipped: this needs an NVIDIA card and compute-sanitizer'
    exit 77
fi
export TFTRUN_BACKEND="$backend" TFTRUN_SEPARATE_BUFFERS=true CK_FORK=no
export TFTRUN_THREADS=$(($(nproc) / processes + 1))

sanitized() {
    compute-sanitizer --tool "$tool" --error-exitcode 9 --print-limit 10 "$@"
}

# suite [PARTS]
suite() {
    [ $# -eq 0 ] || export TFTRUN_TEST_PARTS="$1"
    for share in $(seq 0 $((processes - 1))); do
        (
            export TFTRUN_TEST_SHARE="$share/$processes"
            sanitized "$build/tests/test_conformance" >"log$share" 2>&1 || echo "FAILED: status $?" >>"log$share"
            cat "log$share"
        ) &
    done
    wait
    # A race within a warp is only a warning to the tool.
    ! grep -E '^FAILED|Race reported' log* >said || fail "$tool"
}

planted() {
    TFTRUN_PLUGIN_PATH="$build/tests/planted" sanitized "$tftrun" check "only=planted_$1"
}

if [ "$tool" = memcheck ]; then
    expect 9 'Invalid __global__ write' planted overrun
    suite
else
    expect 9 'Race reported' planted race
    suite fp32,mixed,baseline,variants,every
    # It follows each access to shared memory on the host, and in FP32 a large case makes many times as many.
    [ "$backend" = cuda_sm52 ] || suite mixed,large
fi
finish
