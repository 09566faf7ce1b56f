#!/bin/sh
# Two and three ranks train and forecast as one process does.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

# samples DIRECTORY COUNTS
samples() {
    tr -d ' \n' <"$1/metrics.json" | grep -qF "\"samples_by_rank\":[$2]" || fail "$1: the samples by rank are not $2"
}

# A batch of 16 is uneven on three ranks. This width fills several buckets, and the backtest several batches.
echo '{steps: 20, hidden: 80, lookback: 14, horizon: 4, batch: 16, dropout: 0.2, holdout: 40, stride: 1,
       explain_origins: 0, calibrate: true}' >wide.yaml
expect 0 'step 20/20' "$tftrun" forecast.yaml --params wide.yaml out=1
for count in 2 3; do
    expect 0 "$count ranks over MPI" ranks $count forecast.yaml --params wide.yaml out=$count
    also 'gradients are summed by MPI'
    once 'step 20/20'
    once 'Backtest on'
    near 1e-3 1/forecast.csv $count/forecast.csv
    near 1e-3 1/backtest.csv $count/backtest.csv
    [ "$(ls -A 1)" = "$(ls -A $count)" ] || fail "$count ranks wrote other files"
done
samples 2 160,160
samples 3 100,100,120

# With one model, ranks that share the windows give the very same text.
expect 0 'Backtest on' "$tftrun" evaluate.yaml model=1/model.safetensors from=2025-09-01 stride=1 out=scored
expect 0 '3 ranks' ranks 3 evaluate.yaml model=1/model.safetensors from=2025-09-01 stride=1 out=scored_by_3
cmp scored/backtest.csv scored_by_3/backtest.csv || fail 'three ranks gave another backtest'

# All ranks take the batch of the one with the least room.
echo '{model: 1/model.safetensors, from: 2025-11-01, stride: 1}' >late.yaml
expect 0 'Backtest on' "$tftrun" evaluate.yaml --params late.yaml --state-tile 7 out=cramped
expect 0 '2 ranks' mpirun -n 1 "$tftrun" evaluate.yaml --params late.yaml out=uneven : \
    -n 1 "$tftrun" evaluate.yaml --params late.yaml out=uneven --state-tile 7
cmp cramped/backtest.csv uneven/backtest.csv || fail 'ranks with unlike batches gave another backtest'

echo '{steps: 20, hidden: 8, lookback: 14, horizon: 4, batch: 8, dropout: 0.2, explain_origins: 0}' >small.yaml
small() {
    "$tftrun" forecast.yaml --params small.yaml "$@"
}

# same_as_one COUNT ARGUMENT...
same_as_one() {
    how_many=$1
    shift
    expect 0 'loss' small "$@" out=alone
    expect 0 "$how_many ranks" ranks "$how_many" forecast.yaml --params small.yaml "$@" out=together
    near 1e-3 alone/forecast.csv together/forecast.csv
    for out in alone together; do
        { echo loss && sed -n 's/^  "validation_loss": \(.*\),$/\1/p' $out/metrics.json; } >$out.csv
    done
    near 1e-3 alone.csv together.csv
}

same_as_one 3 accumulate=2 batch=4

# All ranks stop early, at the same step.
same_as_one 2 steps=400 patience=2 learning_rate=0
also 'step 75/75'

# Two members train side by side, and the ranks then share the third. So do the refits.
same_as_one 2 ensemble=3 refit_final=true
also 'members 1 to 2 train side by side'
samples together 480,480
[ "$(wc -l <alone/log.jsonl)" -eq "$(wc -l <together/log.jsonl)" ] || fail 'the log lacks the members of rank 1'

same_as_one 3 search_seconds=1000 'search=[learning_rate=0.0003|0.003|0.01|0.03]'
also 'trial 5,'
never 'trial 6,'

# A checkpoint of two ranks goes on with three, and one of three with a single process.
expect 0 'step 30/30' small steps=30 patience=0 schedule=constant out=unbroken
expect 0 'step 10/10' ranks 2 forecast.yaml --params small.yaml steps=10 patience=0 schedule=constant out=resumed
expect 0 'after step 10' ranks 3 forecast.yaml --params small.yaml steps=20 patience=0 schedule=constant out=resumed resume=true
expect 0 'after step 20' small steps=30 patience=0 schedule=constant out=resumed resume=true
near 1e-3 unbroken/forecast.csv resumed/forecast.csv

finish
