#!/bin/sh
# The command as a user meets it: exit statuses, help, signals, and an installed tree.
# Usage: command.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

expect 0 'tftrun 0.' "$tftrun" --version
expect 0 'tftrun plan GRAPH.yaml' "$tftrun" --help
expect 0 'Steps to forecast' "$tftrun" forecast.yaml --help
expect 0 'variable_selection' "$tftrun" ops
expect 0 'recurrent_weight' "$tftrun" ops lstm
expect 0 'lstm_scan_backward' "$tftrun" plan forecast.yaml
expect 0 'digraph plan {' "$tftrun" plan forecast.yaml --dot
[ ! -e result ] || fail 'plan wrote results'

expect 2 'name a graph' "$tftrun"
expect 2 'the nearest is "forecast.yaml"' "$tftrun" forcast.yaml
expect 2 'unknown command "docter"; the nearest is "doctor"' "$tftrun" docter
expect 2 'tftrun doctor has no use for "x"' "$tftrun" doctor x
"$tftrun" check only=known_sum >/dev/full 2>said && fail 'a full disk went unnoticed'
expect 1 'nothing to compare' "$tftrun" check cpu_openblas only=series_features
expect 0 'Gram matrix of 50 x 50' "$tftrun" quantum_gram.yaml samples=50 --state-tile 7
grep -q 'Gram matrix 1225/1225' said && fail 'a small matrix showed its progress'
expect 2 'the nearest is "lstm"' "$tftrun" ops lsmt
expect 2 'the nearest is "threads"' "$tftrun" forecast.yaml --thread 2
expect 2 'threads is 0, but must be at least 1' "$tftrun" forecast.yaml --threads 0
expect 2 '"sales.csv" is not of the form name=value' "$tftrun" forecast.yaml sales.csv
expect 2 'a URL is no argument' "$tftrun" forecast.yaml 'postgres://grower:sesame@/farm?host=/nowhere'
never sesame
expect 2 'the known ones are auto, cpu_openblas' "$tftrun" forecast.yaml --backend gpu
expect 2 'cannot be written as .gz' "$tftrun" features.yaml out=features.csv.gz
expect 2 'lost.csv: No such file' "$tftrun" forecast.yaml data=lost.csv time=t target=y

echo '{steps: 2, hidden: 8, horizon: 99}' >small.yaml
expect 0 'step 2/2, loss' "$tftrun" forecast.yaml --params small.yaml horizon=3
[ "$(wc -l <result/forecast.csv)" -eq 19 ] || fail 'the command line did not win over --params'
expect 0 'backend cpu_openblas' "$tftrun" predict.yaml
cmp result/forecast.csv prediction/forecast.csv || fail 'predict.yaml gave another forecast'
expect 130 'interrupted' timeout --preserve-status --signal INT 2 "$tftrun" forecast.yaml steps=1000000 patience=0
cmp result/forecast.csv prediction/forecast.csv || fail 'an interrupted run changed the results'

cmake --install "$build" --prefix first >said 2>&1 || fail 'installing'
mv first 'moved here'
expect 0 'step 2/2' 'moved here/bin/tftrun' forecast.yaml --params small.yaml

expect 0 'lowbit_pack' "$tftrun" plan ternary_linear.yaml
expect 0 'lowbit_unpack' "$tftrun" plan ternary_mlp.yaml

# An error is one write. This kind of socket keeps each write apart.
expect 0 'tftrun: command line: unknown option' python3 -c '
import socket, subprocess, sys
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
subprocess.Popen([sys.argv[1], "convert.yaml", "--no-such-thing"], stderr=theirs)
print(ours.recv(4096).decode())' "$tftrun"

finish
