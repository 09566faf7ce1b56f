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

gram() {
    "$tftrun" bench quantum qubits=3 samples=40 --repeats 1 --log error "$@"
}

# cells STUDY COLUMN, from the latest results. No cell before the last two holds a comma but a quoted setting.
cells() {
    sed 's/"[^"]*"/quoted/' bench_quantum/results.csv | awk -F, -v study="$1" -v name="$2" '
        NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i }
        $1 == study { printf "%s%s", gap, $column; gap = " " }'
}

# has_cells STUDY COLUMN CELLS
has_cells() {
    [ "$(cells "$1" "$2")" = "$3" ] || fail "the study $1 has \"$(cells "$1" "$2")\" as its $2, and not \"$3\""
}

expect 0 'quantum: ablation' gram --state-tile 10
also 'states_prepared from 40 to 60'
never 'quantum: streams'
has_cells qubits qubits '1 3 5 7'
has_cells samples pairs '3 15 55 210 820 3240'
has_cells tile blocks '820 210 36 10 3 1'
grep -q 'Time by qubits' bench_quantum/report.html || fail 'the report has no chart'
expect 0 '"million_pairs_per_second": ' gram studies=tile tiles=7 map=angle --json
also '"method": "closed form"'
expect 0 'does not fit' gram studies=qubits qubit_counts=45,2
has_cells qubits pairs ' 820'
expect 2 'tiles has 65 values, and may have 64' gram tiles="$(seq -s, 65)"
expect 2 'the study vram needs a GPU' gram studies=vram
expect 2 'must be one of qubits|samples' gram studies=heatmpa

# These are the kernels of switches.sh.
expect 0 'quantum: heatmap' emulated EMULATED_COMPUTE=75 "$tftrun" bench quantum qubits=3 samples=70 precision=fp64 \
    studies=vram,heatmap,ablation tiles=16,4 streams=1,3 fractions=0.001,0.5 repeats=1 --state-tile 16 --no-learn-tiles
also 'the charts are in bench_quantum'
also 'streams from 4 to 1'
also 'tuned_kernels from 1 to 0'
never leaked
grep -qE 'graph_replays from [1-9][0-9]* to 0' said || fail 'the ablation did not turn graphs off'
has_cells heatmap streams '1 3 1 3'
has_cells heatmap state_tile '16 16 4 4'
has_cells vram effect 'does not fit '
has_cells vram memory_cap_bytes ' 1073741824'
[ "$(grep -o -- '--shade:' bench_quantum/report.html | wc -l)" -eq 4 ] || fail 'the heat map lacks cells'
[ "$(grep -c '"study"' bench_quantum/results.json)" -eq 18 ] || fail 'the JSON lacks points'

expect 0 '"case": "3,130,70 int4 tiled exact"' "$tftrun" bench lowbit --shapes 3,130,70 cold_megabytes=0.1 --seconds 0 --json
also '"case": "3,130,70 absmean baseline exact"'
# A processor with bf16 has one more.
layers=$(grep -c '"case": "3,130,70' said)
[ "$layers" -ge 5 ] || fail 'a layer is missing'
for figure in layer_microseconds kernel_microseconds share_of_byte_floor; do
    [ "$(grep -cE "\"$figure\": [0-9.]*[1-9]" said)" -eq "$layers" ] || fail "not every layer has a positive $figure"
done
expect 2 '--shapes must be all, or' "$tftrun" bench lowbit --shapes 64,1024
expect 2 'the nearest is "int4"' "$tftrun" bench lowbit --shapes 1,8,8 rules=int5 kernels=tiled cold_megabytes=0.1

expect 2 'the nearest is "tft"' "$tftrun" bench tf
expect 2 'the nearest is "wide"' "$tftrun" bench tft --shapes small,wid
expect 2 'the nearest is "infer"' "$tftrun" bench tft --tasks infr
expect 2 'the nearest is "hidden"' small hiden=8
expect 2 'no use for "side=3"' "$tftrun" bench limits side=3
expect 0 'limits: ' "$tftrun" bench --help
also 'tft: '
also 'quantum: '
finish
