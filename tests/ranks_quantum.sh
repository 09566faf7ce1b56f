#!/bin/sh
# Ranks share a Gram matrix, and it has the very bits that one process gives.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

metric() {
    sed -n "s/^  \"$1\": \([^,]*\),*\$/\1/p" "$2"
}

# same COUNT ARGUMENT...
same() {
    rank_count=$1
    shift
    expect 0 'Gram matrix of' "$tftrun" quantum_gram.yaml out=alone.npy metrics=alone.json "$@"
    expect 0 'Gram matrix of' ranks "$rank_count" quantum_gram.yaml out=shared.npy metrics=shared.json "$@"
    once 'Gram matrix of'
    cmp -s alone.npy shared.npy || fail "$rank_count ranks changed the matrix of $*"
    [ "$(metric off_diagonal_mean alone.json)" = "$(metric off_diagonal_mean shared.json)" ] || fail 'the mean differs'
}

cases=$tests/fixtures/quantum
# The bands end at rows 173, 245 and 300, and each needs the states up to its end.
same 3 samples=300 qubits=5 --state-tile 64
[ "$(metric states_prepared shared.json)" -eq 718 ] || fail 'the rows were not shared by their pairs'
same 2 samples=150 qubits=4 precision=fp32 center=true
same 3 samples=2 qubits=3
same 2 data="$cases/zz_5.csv" against="$cases/zz_5_cross.csv" --state-tile 5
same 3 data="$cases/zz_5_cross.csv" against="$cases/zz_5.csv"

# Only the first rank has the cache.
mkdir first second
apart() {
    mpirun -n 1 -wdir "$PWD/first" "$tftrun" quantum_gram.yaml "$@" : -n 1 -wdir "$PWD/second" "$tftrun" quantum_gram.yaml "$@"
}
cp "$cases/zz_5.csv" first/x.csv
cp "$cases/zz_5.csv" second/x.csv
expect 0 'Gram matrix of' apart data=x.csv cache=kept out=computed.npy
never 'from the cache'
expect 0 'from the cache' apart data=x.csv cache=kept out=cached.npy
cmp -s first/computed.npy first/cached.npy || fail 'the cache changed the matrix'
[ "$(ls second)" = x.csv ] || fail 'the second rank wrote files'

sed -i '3s/^[^,]*/0.5/' second/x.csv
expect 2 'ranks 0 and 1 differ' apart data=x.csv out=mixed.npy
[ ! -e first/mixed.npy ] || fail 'ranks with different samples left a matrix'
finish
