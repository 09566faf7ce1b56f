#!/bin/sh
# tftrun bench: what it reports and what it refuses. No time is held to anything.
# Usage: bench.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
mkdir temporary
export TMPDIR="$PWD/temporary"

small() {
    "$tftrun" bench tft --shapes small --repeats 2 --seconds 0 --threads 1 --log error "$@"
}

expect 0 '"case": "small single"' small --json
also '"case": "small train"'
also '"case": "small infer"'
also '"batch": 1,'
for figure in samples_per_second milliseconds_per_batch memory_mebibytes gigaflops_per_second share_of_limit; do
    [ "$(grep -cE "\"$figure\": [0-9.]*[1-9]" said)" -eq 3 ] || fail "not every task has a positive $figure"
done
grep -qE '"startup_seconds": [0-9.]*[1-9]' said || fail 'there is no start-up time'
[ -z "$(ls temporary)" ] || fail 'the benchmark left files behind'

# The head has 800 x 24 x 8 x 3 products forward and twice as many backward.
expect 0 'tft: small train' small --tasks train hidden=8 batch=800 lookback=4 --verbose-profile
also '  batch                      800'
grep -qE '^ +[0-9]+ +[0-9.]+ +[0-9.]+ +3  head$' said || fail 'the profile does not give the head its 2.8 MFLOP'
never 'small infer'

expect 2 'the nearest is "tft"' "$tftrun" bench tf
expect 2 'the nearest is "wide"' "$tftrun" bench tft --shapes small,wid
expect 2 'the nearest is "infer"' "$tftrun" bench tft --tasks infr
expect 2 'the nearest is "hidden"' small hiden=8
expect 2 'no use for "side=3"' "$tftrun" bench limits side=3
expect 0 'limits: ' "$tftrun" bench --help
also 'tft: '
finish
