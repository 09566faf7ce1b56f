#!/bin/sh
# The Monte Carlo graphs from the command: their defaults, resuming, a card's limits and the benchmark.
# Usage: monte_carlo.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

expect 0 'paths 16/16' "$tftrun" monte_carlo.yaml paths=1000
expect 0 'against Black-Scholes' "$tftrun" spectral_train.yaml steps=3
expect 0 'on 16 contracts' "$tftrun" spectral_price.yaml

# Rates in percent over expiries in days are refused before the training.
expect 2 'rate: the bound 5 is too large' "$tftrun" spectral_train.yaml steps=3 rate=0,5 expiry=30,365
expect 2 'dividend: the bound -21 is too large' "$tftrun" spectral_train.yaml steps=3 dividend=-21,1

# The running statistics of the batch norm must resume too.
echo '{steps: 1500, hidden: 8, batch: 16, paths: 1024, norm: whiten}' >small.yaml
expect 0 'step 1500/1500' "$tftrun" spectral_train.yaml --params small.yaml --threads 1 out=unbroken
"$tftrun" spectral_train.yaml --params small.yaml --threads 1 out=broken checkpoint_seconds=0 >said 2>&1 &
run=$!
until [ -s broken/checkpoint.safetensors ] || ! kill -0 "$run" 2>/dev/null; do sleep 0.01; done
kill -s TERM "$run"
wait "$run"
[ $? -eq 130 ] || fail 'the training was not interrupted'
expect 0 'resuming the training' "$tftrun" spectral_train.yaml --params small.yaml --threads 2 out=broken resume=true
cmp unbroken/model.safetensors broken/model.safetensors || fail 'the resumed model is another'

old_card() {
    emulated EMULATED_COMPUTE=52 EMULATED_MULTIPROCESSORS=1 "$@"
}
for size in 'paths=1099511627776' 'paths=1099511627776 steps=100000' 'paths=1 steps=100000'; do
    # shellcheck disable=SC2086
    expect 0 'cuda_sm52' old_card "$tftrun" plan monte_carlo.yaml payoff=asian precision=fp64 $size
    grep -qE '^Memory: [0-9]\.[0-9] MiB' said || fail "$size takes 10 MiB or more"
done
expect 0 'paths 16/16' old_card "$tftrun" monte_carlo.yaml paths=5000 out=whole.csv
expect 0 'path_sums runs in slices' old_card EMULATED_WATCHDOG=40 "$tftrun" monte_carlo.yaml paths=5000 --log debug
cmp whole.csv prices.csv || fail 'slices gave other prices'

expect 0 '"case": "asian"' "$tftrun" bench montecarlo paths=4096 --seconds 0 --json
also '"call": 10.'
also '"call": 5.'
expect 2 'is none of paths=' "$tftrun" bench montecarlo paths=many

finish
