#!/bin/sh
# Installs what is missing, builds, and runs the tests. Arguments go to CTest.
set -eu
root=$(dirname "$0")
"$root/tools/install-packages.sh" g++ check binutils python3-jsonschema python3-yaml
"$root/tools/build.sh" -DTFTRUN_TESTS=ON -DTFTRUN_WERROR="${TFTRUN_WERROR:-OFF}"
cd "$root/build"
exec ctest --output-on-failure --parallel "$(nproc)" "$@"
