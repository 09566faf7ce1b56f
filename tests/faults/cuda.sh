#!/bin/sh
# Fails the host's allocations in turn under a CUDA backend, on the stand-in driver.
# Usage: cuda.sh BUILD_DIRECTORY DEPTH
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/../expect.sh"
depth=$2
write_small_training
sed -i 's|path: metrics.json|path: out/metrics.json|' line.yaml
export TFTRUN_THREADS=1 EMULATED_COMPUTE=75

try() {
    rm -rf out expected
    emulated TFTRUN_BACKEND=cuda_sm75plus "$build/tests/fail_allocations" "$depth" "$@" || failures=$((failures + 1))
}

try line.yaml
try quantum_gram.yaml samples=40 qubits=3 out=out/gram.npy
try monte_carlo.yaml paths=64 out=out/prices.csv
finish
