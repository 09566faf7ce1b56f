#!/bin/sh
# Ranks that share the paths give the very prices of one process, and ranks that share a batch train its surrogate.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

printf '%s\n' spot,strike,expiry,rate,dividend,volatility 100,100,1,0.05,0,0.2 80,120,2,-0.01,0.04,0.5 >two.csv
head -n 2 two.csv >one.csv

# same_prices COUNT ARGUMENT...
same_prices() {
    how_many=$1
    shift
    expect 0 'bundle of paths' "$tftrun" monte_carlo.yaml "$@" out=alone.csv
    expect 0 "$how_many ranks" ranks "$how_many" monte_carlo.yaml "$@" out=together.csv
    cmp alone.csv together.csv || fail "$how_many ranks gave other prices for $*"
}

# Shares that end inside a contract, ranks with nothing to do, and many short contracts.
same_prices 3 data=two.csv paths=1200001 greeks=true control=true
same_prices 2 data=one.csv paths=100001 payoff=asian tiles=1
same_prices 3 data=one.csv paths=100 normalise=true
same_prices 2 paths=1000

# A rank computes only its third of the 15 bundles.
expect 0 'f64[5,18]' ranks 3 monte_carlo.yaml data=one.csv paths=3900000 --verbose-profile

echo '{steps: 30, hidden: 8, batch: 16, paths: 256, learning_rate: 0.01, test_contracts: 8}' >small.yaml
expect 0 'step 30/30' "$tftrun" spectral_train.yaml --params small.yaml out=alone
expect 0 '3 ranks' ranks 3 spectral_train.yaml --params small.yaml out=together
once 'against Black-Scholes'
for out in alone together; do
    { echo figures && sed -n 's/^  "\(network_put_rmse\|training_loss\)": \(.*\),$/\2/p' $out/metrics.json; } >$out.csv
done
near 1e-4 alone.csv together.csv

# With a batch norm each rank uses its own samples, so the result is another.
expect 0 '2 ranks' ranks 2 spectral_train.yaml --params small.yaml norm=whiten out=normalised
also 'against Black-Scholes'

finish
