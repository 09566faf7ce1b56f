#!/bin/sh
# A kernel that writes just past its output goes unseen in a plan's pool, and is found with separate buffers.
# Usage: bounds.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
export TFTRUN_PLUGIN_PATH="$build/tests/planted"

expect 0 ' 0 failed' emulated "$tftrun" check only=planted_overrun
emulated "$tftrun" check only=planted_overrun --separate-buffers >said 2>&1 && fail 'the overrun went unseen'
also 'wrote past a buffer of 20 bytes'

finish
