#!/bin/sh
# Ranks on emulated cards: through MPI when they share one, and through a stand-in for NCCL when each has its own.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

write_small_training
nccl=$emulator/libemulated_nccl.so

loss() {
    echo loss
    sed -n 's/^  "training_loss": \(.*\),$/\1/p' metrics.json
}

# on CARDS TEXT [VARIABLE=VALUE ...] COMMAND...   then compares the loss with that of one process
on() {
    cards=$1
    text=$2
    shift 2
    rm metrics.json
    expect 0 "$text" emulated EMULATED_COMPUTE="$cards" "$@" --no-autotune
    loss >given.csv
    near 1e-5 alone.csv given.csv
}

expect 0 'step 5/5' emulated EMULATED_COMPUTE=61 "$tftrun" line.yaml --no-autotune
loss >alone.csv

on 61 'some ranks share a card' TFTRUN_NCCL="$nccl" mpirun -n 3 "$tftrun" line.yaml
also 'gradients are summed by MPI'
on 61,61 'gradients are summed by NCCL 2.21.5' TFTRUN_NCCL="$nccl" mpirun -n 2 "$tftrun" line.yaml --no-cuda-graphs
on 61,61 'gradients are summed by MPI' TFTRUN_NCCL="$nccl" mpirun -n 2 "$tftrun" line.yaml --transport mpi
on 61,61 'notice: NCCL is not used' TFTRUN_NCCL=libabsent.so mpirun -n 2 "$tftrun" line.yaml
also 'gradients are summed by MPI'

expect 1 '--transport nccl: libabsent.so' emulated EMULATED_COMPUTE=61,61 TFTRUN_NCCL=libabsent.so \
    mpirun -n 2 "$tftrun" line.yaml --transport nccl
expect 2 '--transport nccl needs CUDA' ranks 2 line.yaml --transport nccl
expect 2 'differ in their backend' emulated EMULATED_COMPUTE=61 \
    mpirun -n 1 "$tftrun" line.yaml : -n 1 "$tftrun" line.yaml --backend cpu_openblas
expect 1 'rank 1: ' emulated EMULATED_COMPUTE=61 \
    mpirun -n 1 "$tftrun" line.yaml : -n 1 env EMULATED_FAIL=cuLaunchKernel "$tftrun" line.yaml

finish
