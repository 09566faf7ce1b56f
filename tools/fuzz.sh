#!/bin/sh
# Fuzzes the parsers with libFuzzer under ASan and UBSan. Inputs grow in build-fuzz/corpus, from the seeds in
# tests/fuzz/corpus, and a finding is left in build-fuzz/findings.
# Usage: fuzz.sh [SECONDS [TARGET...]]   by default 600 seconds for each of tests/fuzz/targets
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build-fuzz
seconds=${1:-600}
[ $# -eq 0 ] || shift
if [ $# -eq 0 ]; then
    for source in "$root"/tests/fuzz/targets/*.c; do set -- "$@" "$(basename "$source" .c)"; done
fi

"$root/tools/install-packages.sh" clang libclang-rt-dev check
CC=clang CXX=clang++ cmake -S "$root" -B "$build" --log-level=WARNING \
    -DTFTRUN_TESTS=ON -DTFTRUN_SANITIZE=address,undefined,fuzzer-no-link
cmake --build "$build" --parallel "$(nproc)" --target fuzzers

# An input may ask for any amount of memory, and must then be told that there is none.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256
# .ci/run says why.
ASAN_OPTIONS=$ASAN_OPTIONS:intercept_tls_get_addr=0
for target; do
    mkdir -p "$build/corpus/$target" "$build/findings"
    "$build/tests/fuzz_$target" -max_total_time="$seconds" -timeout=20 -malloc_limit_mb=2000000000 -rss_limit_mb=4096 \
        -print_final_stats=1 -artifact_prefix="$build/findings/$target-" \
        "$build/corpus/$target" "$root/tests/fuzz/corpus/$target"
done
