#!/bin/sh
# A classifier trained by two ranks is the one that a single process trains, and has one log.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

if ! "$tftrun" doctor | grep -q '^ok  *libsvm'; then
    echo 'skipped: there is no libsvm'
    exit 77
fi

expect 0 'Trained on 200 rows' "$tftrun" quantum_svm.yaml qubits=4 scale=0.3 out=alone
# The second rank has another LAPACK kernel, and a directory that it must leave alone.
mkdir first second
set -- "$tftrun" quantum_svm.yaml qubits=4 scale=0.3 out=out
expect 0 'Trained on 200 rows' mpirun -n 1 -wdir "$PWD/first" "$@" : -n 1 -wdir "$PWD/second" env OPENBLAS_CORETYPE=Prescott "$@"
once 'RBF baseline'
near 1e-4 alone/predictions.csv first/out/predictions.csv
[ "$(wc -l <first/out/log.jsonl)" -eq "$(wc -l <alone/log.jsonl)" ] || fail 'the log differs from that of one process'
[ ! -e second/out ] || fail 'the second rank wrote files'
finish
