#!/bin/sh
# The GPU switches through the command, on the stand-in driver: each changes the counters, and none the result.
# Usage: switches.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# Compiled kernels are shared with the other tests, but not tuning or history.
mkdir cache
ln -s "$TFTRUN_CACHE_DIR/kernels" cache/kernels
export TFTRUN_CACHE_DIR="$PWD/cache" EMULATED_COMPUTE=75

# metric NAME, from the latest run. One that is missing is 0.
metric() {
    sed -n "s/^ *\"$1\": \([^,]*\),*\$/\1/p" metrics.json | tail -n 1 | grep . || echo 0
}

# holds NAME OPERATOR NUMBER
holds() {
    awk "BEGIN { exit !($(metric "$1") $2 $3) }" || fail "$1 is $(metric "$1"), and not $2 $3"
}

gram() {
    rm -f gram.npy metrics.json
    emulated "$tftrun" quantum_gram.yaml samples=70 qubits=3 metrics=metrics.json "$@"
}

entries() {
    od -An -v -j128 -w8 -tf8 gram.npy
}

# same_matrix ARGUMENT...
same_matrix() {
    expect 0 'Gram matrix of 70 x 70' gram "$@"
    never leaked
    entries | paste - expected | awk '!(($1 - $2) ^ 2 < 1e-26 && $1 !~ /n/) { bad++ } END { exit bad || NR != 4900 }' ||
        fail "$* changed the matrix"
}

in_blocks() {
    same_matrix --state-tile 16 "$@"
}

expect 0 'backend cpu_openblas' gram --backend cpu_openblas --num-streams 2 --vram-fraction 0.1 --no-cuda-graphs
entries >expected

in_blocks
holds gram_blocks == 15
holds streams == 4
holds graph_replays '>' 0
holds states_prepared == 70
holds kernels_tuned == 0
holds vram_fraction == 0.85
[ "$(metric use_cuda_graphs) $(metric autotune)" = 'true null' ] || fail 'the switches are not in the metrics'
never 'Peak memory'

in_blocks --num-streams 1
holds streams == 1
holds num_streams == 1
in_blocks --no-cuda-graphs
holds graph_captures == 0
holds kernel_launches == 20
in_blocks --no-precompute
holds states_prepared '>' 70

in_blocks --profile-memory
also 'Peak memory by buffer'
also 'held_states'
also 'state_overlaps'
holds download_bytes_per_second '>' 0
in_blocks --verbose-profile
also 'A block of the task "gram"'
also 'Profile of the latest run'

# A card that drives a display has each launch measured first.
export EMULATED_WATCHDOG=200
in_blocks
unset EMULATED_WATCHDOG

in_blocks --autotune
holds kernels_tuned == 1
holds variants_timed '>' 1
in_blocks --autotune
holds kernels_tuned == 0
holds tunings_recalled == 1
in_blocks --no-autotune
holds tunings_recalled == 0

for file in cache/history/*; do printf 'damage' | dd of="$file" bs=1 seek=3 conv=notrunc 2>/dev/null; done
in_blocks --no-learn-tiles
never damaged
in_blocks
also 'is damaged, and is ignored'
in_blocks
never damaged

export EMULATED_FAIL=cuMemAlloc_v2:2:6:1
in_blocks
holds failed_allocations == 1
also 'the Gram matrix shrinks to'
expect 1 'is out of memory' gram --state-tile 16 --no-dynamic-batch
also 'the Gram matrix may not shrink under --no-dynamic-batch'
unset EMULATED_FAIL

expect 1 'the Gram matrix does not fit in memory: with a tile of 1 it needs' gram --vram-fraction 0.001
expect 2 'vram-fraction' gram --vram-fraction 1.5
expect 2 'num-streams' gram --num-streams 0

# A training step is no job in blocks, and obeys the switches all the same.
write_small_training
train() {
    emulated "$tftrun" line.yaml --no-autotune "$@"
}
expect 0 'step 5/5' train
loss=$(metric training_loss)
holds graph_replays '>=' 3
holds streams '>' 1
expect 0 'step 5/5' train --num-streams 1
holds streams == 1
holds training_loss == "$loss"
expect 0 'step 5/5' train --no-cuda-graphs
holds graph_replays == 0
holds training_loss == "$loss"
expect 1 'under the cap of 21.5 MB' train batch=1000000 --vram-fraction 0.01
also 'raise --vram-fraction'

# forecast COMMAND...
forecast() {
    "$@" predict.yaml model="$tests/fixtures/model_format_1.safetensors" data="$tests/fixtures/shops.csv" out=.
}
expect 0 'backend cpu_openblas' forecast "$tftrun" --state-tile 2
holds prediction_batch == 2
expect 0 'f32[64,3,3]' forecast emulated EMULATED_MEMORY=4000000 "$tftrun" plan
expect 0 'f32[16,3,3]' forecast emulated EMULATED_MEMORY=4000000 "$tftrun" plan --vram-fraction 0.12

finish
