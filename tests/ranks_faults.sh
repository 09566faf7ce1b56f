#!/bin/sh
# A fault on any rank ends them all, with that rank's message and no results.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

echo '{steps: 5, hidden: 4, heads: 1, lookback: 7, horizon: 3, batch: 4, patience: 0, explain_origins: 0}' >small.yaml
small='forecast.yaml --params small.yaml'
table='data=sales.csv time=t target=y'
awk 'BEGIN { print "t,y"; for (t = 0; t < 200; t++) print t "," t % 7 }' >sales.csv

# two FIRST SECOND   runs a shell command as each rank; $0 in it is tftrun
two() {
    mpirun -n 1 sh -c "$1" "$tftrun" : -n 1 sh -c "$2" "$tftrun"
}
run="exec \"\$0\" $small"

expect 2 'lost.csv: No such file' ranks 3 forecast.yaml data=lost.csv time=t target=y
once 'lost.csv: No such file'
expect 2 'batch is 2, fewer than the 3 ranks' ranks 3 forecast.yaml batch=2
expect 2 'rank 1: ' two "$run" "$run hiden=8"
also 'the nearest is "hidden"'

# Other graphs, settings and data are caught before the first step.
expect 2 'ranks 0 and 1 differ in the nodes of their graph' two "$run" "exec \"\$0\" convert.yaml"
expect 2 'ranks 0 and 1 differ in seed of node "fitted"' two "$run" "$run seed=1"
expect 2 'ranks 0 and 1 differ in dropout of node' two "$run" "$run dropout=0.3"
mkdir other
cp small.yaml other
sed 's/^150,3$/150,4/' sales.csv >other/sales.csv
expect 2 'ranks 0 and 1 differ in the file sales.csv' two "$run $table" "cd other && $run $table"
never 'step'
expect 2 'differ in the series of' two "cat sales.csv | $run data=/dev/stdin time=t target=y" \
    "cat other/sales.csv | $run data=/dev/stdin time=t target=y"
nothing_in result

# A rank that cannot get its memory, while the other already waits for its gradients.
if ! ldd "$tftrun" | grep -q libasan; then
    large="$run hidden=128 lookback=100 batch=1200 steps=1 --threads 1"
    expect 1 'rank 1: ' two "$large" "ulimit -d 400000; $large"
    also 'memory'
    nothing_in result
fi

# shellcheck disable=SC2086
expect 1 'the loss or its gradient is not finite' ranks 2 $small learning_rate=1e30 clip=0 steps=50
also 'on rank '
once 'is not finite'
nothing_in result

# A loss that goes wrong late. Checkpoints hold up rank 0 alone, so the ranks' clocks differ by then.
# shellcheck disable=SC2086
expect 1 'the loss or its gradient is not finite' ranks 2 $small steps=100000 schedule=constant \
    learning_rate=0.01 weight_decay=100000 checkpoint_seconds=0 out=late
nothing_in late

# An earlier run's results outlast a failure, and rank 0 alone writes.
expect 0 'step 5/5' two "$run $table out=kept" "cp sales.csv other && cd other && $run $table out=kept"
[ ! -e other/kept ] || fail 'rank 1 wrote something'
cp kept/forecast.csv before.csv
expect 2 'differ in' two "$run $table out=kept" "$run $table out=kept steps=6"
cmp before.csv kept/forecast.csv || fail 'a failed run changed the results'

# signal SIGNAL RANK DIRECTORY [SETTINGS]   signals one rank of a long training, once that has a checkpoint
signal() {
    long="echo \$\$ >rank\$OMPI_COMM_WORLD_RANK; $run ${4:-steps=200} checkpoint_seconds=0 out=$3"
    mpirun --mca odls_base_sigkill_timeout 1 -n 2 sh -c "$long" "$tftrun" >said 2>&1 &
    job=$!
    until [ -s "$3/checkpoint.safetensors" ] || ! kill -0 "$job" 2>/dev/null; do sleep 0.01; done
    kill -s "$1" "$(cat "rank$2")"
    wait "$job"
}

signal TERM 1 stopped
[ $? -eq 130 ] || fail 'SIGTERM did not give status 130'
also 'the training is saved in stopped/checkpoint.safetensors'
# Members that train side by side exchange nothing until they end.
signal TERM 1 members 'steps=1000000000 ensemble=2'
[ $? -eq 130 ] || fail 'SIGTERM did not stop the members of an ensemble'
also 'the training is saved in members/checkpoint.safetensors'
signal KILL 1 killed && fail 'a killed rank went unnoticed'
# shellcheck disable=SC2086
expect 0 'step 200/200' "$tftrun" $small steps=200 out=unbroken
for out in stopped killed; do
    nothing_in $out
    # shellcheck disable=SC2086
    expect 0 'resuming the training' ranks 2 $small steps=200 out=$out resume=true
    near 1e-2 unbroken/forecast.csv $out/forecast.csv
done
cmp stopped/model.safetensors killed/model.safetensors || fail 'two resumed runs gave different models'

# Without the plugin, or under a launcher that MPI does not know, copies are refused unless they are asked for.
cmake --install "$build" --prefix bare >said 2>&1 || fail 'installing'
rm bare/lib*/tftrun-*/ranks/mpi.so
expect 2 '2 processes were launched, but the plugin mpi' mpirun -n 2 bare/bin/tftrun forecast.yaml out=copies
expect 2 'MPI cannot join them' env PMI_SIZE=2 "$tftrun" forecast.yaml out=copies
[ ! -e copies ] || fail 'refused copies wrote files'
# shellcheck disable=SC2086
expect 0 'step 5/5' env SLURM_STEP_NUM_TASKS=2 bare/bin/tftrun $small --no-ranks
# shellcheck disable=SC2086
expect 0 'step 5/5' env SLURM_NTASKS=2 LD_DEBUG=files "$tftrun" $small
never 'libmpi'

finish
