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
expect 0 'Trained on 200 rows' mpirun -n 1 "$tftrun" quantum_svm.yaml qubits=4 scale=0.3 out=first : \
    -n 1 env OPENBLAS_CORETYPE=Prescott "$tftrun" quantum_svm.yaml qubits=4 scale=0.3 out=second
once 'RBF baseline'
near 1e-4 alone/predictions.csv first/predictions.csv
[ "$(wc -l <first/log.jsonl)" -eq "$(wc -l <alone/log.jsonl)" ] || fail 'the log has other lines than that of one process'
[ ! -e second ] || fail 'the second rank wrote files'
finish
