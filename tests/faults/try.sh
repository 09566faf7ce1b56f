# shellcheck shell=sh
# What the scripts that run fail_allocations share, in the place of expect.sh. They take BUILD_DIRECTORY and DEPTH.
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/../expect.sh"
depth=$2
export TFTRUN_THREADS=1

# try GRAPH name=value...
try() {
    rm -rf out expected
    "$build/tests/fail_allocations" "$depth" "$@" || failures=$((failures + 1))
}
