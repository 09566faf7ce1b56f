#!/bin/sh
# Six threads share an OpenBLAS that has room for two.
# Usage: openblas.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

expect 0 ' 0 failed' env LD_LIBRARY_PATH="$emulator/openblas" "$tftrun" check only=lstm_256 --threads 6
also 'OpenBLAS had at most 2 callers'

finish
