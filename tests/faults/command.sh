#!/bin/sh
# Fails allocations in turn in the whole command, from the loading of plugins to what it prints. It must say that
# memory ran out, or else print what it does with no fault.
# Usage: command.sh BUILD_DIRECTORY DEPTH
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/../expect.sh"
depth=$2
export TFTRUN_THREADS=1 OPENBLAS_NUM_THREADS=1

preloaded() {
    timeout 60 env LD_PRELOAD="$build/tests/libfailing_malloc.so" "$@"
}

# The callers of the failed allocation come last, and each ends in its address.
printed() {
    grep -v '\[0x[0-9a-f]*\]$' "$1"
}

# try ARGUMENT...
try() {
    "$tftrun" "$@" >expected 2>said || fail "$* failed with no fault"
    preloaded SURVEY_DEPTH="$depth" "$tftrun" "$@" 2>said | sed -n 's/^allocation //p' >numbers
    [ -s numbers ] || fail "$* allocates nothing"
    while read -r number; do
        preloaded FAIL_ALLOCATION="$number" "$tftrun" "$@" >given 2>said
        status=$?
        [ $status -eq 0 ] && printed given | cmp -s - expected && continue
        [ $status -eq 1 ] && grep -qiE '^(tftrun| *"reason"): .*memory' said given && continue
        grep '\[0x[0-9a-f]*\]$' given >>said
        fail "$* gave status $status after allocation $number failed"
    done <numbers
    echo "$*: failed $(wc -l <numbers) allocations in turn"
}

printf 'a,b\n1,2\n' >small.csv
echo 'data: small.csv' >settings.yaml
try convert.yaml --params settings.yaml out=copy.csv --log warn
try convert.yaml --help
try ops grn
try schema
try check only=known_sum --json
try plan ternary_linear.yaml
finish
