#!/bin/sh
# Installs what the build needs, and builds into build/. Arguments go to CMake.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/tools/install-packages.sh" gcc libc6-dev make cmake pkg-config libyaml-dev libjansson-dev zlib1g-dev libpq-dev libopenblas0-pthread libsvm3 tzdata
cmake -S "$root" -B "$root/build" --log-level=WARNING "$@"
cmake --build "$root/build" --parallel "$(nproc)"
