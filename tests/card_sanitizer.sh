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

export TFTRUN_PLUGIN_PATH="$build/tests/faulty"
if [ "$tool" = memcheck ]; then
    expect 9 'Invalid __global__ write' sanitized "$tftrun" check only=planted_overrun
else
    expect 9 'Race reported' sanitized "$tftrun" check only=planted_race
    # It follows each access to shared memory on the host, which takes too long in the cases of a real size.
    export TFTRUN_TEST_PARTS="${TFTRUN_TEST_PARTS:-fp32,mixed,baseline,variants,every}"
fi
unset TFTRUN_PLUGIN_PATH

for share in $(seq 0 $((processes - 1))); do
    (
        export TFTRUN_TEST_SHARE="$share/$processes"
        sanitized "$build/tests/test_conformance" >"log$share" 2>&1 || echo "FAILED: status $?" >>"log$share"
        cat "log$share"
    ) &
done
wait
finish && ! grep -q '^FAILED' log*
