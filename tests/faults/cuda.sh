#!/bin/sh
# Fails the host's allocations in turn under a CUDA backend, on the stand-in driver.
# Usage: cuda.sh BUILD_DIRECTORY DEPTH
# shellcheck source=tests/faults/try.sh
. "$(dirname "$0")/try.sh"
write_small_training
sed -i 's|path: metrics.json|path: out/metrics.json|' line.yaml
export TFTRUN_BACKEND=cuda_sm75plus EMULATED_COMPUTE=75
export LD_LIBRARY_PATH="$emulator" TFTRUN_NVRTC="$emulator/libemulated_nvrtc.so"

try line.yaml
try quantum_gram.yaml samples=40 qubits=3 out=out/gram.npy
try monte_carlo.yaml paths=64 out=out/prices.csv
finish
