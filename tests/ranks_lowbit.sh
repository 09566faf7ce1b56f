#!/bin/sh
# A low-bit layer shares no work, and runs on several ranks all the same.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

expect 0 'backend' "$tftrun" ternary_linear.yaml --threads 1 out=alone.npy
expect 0 '2 ranks' ranks 2 ternary_linear.yaml --threads 1 out=together.npy
cmp alone.npy together.npy || fail 'two ranks gave another product'

finish
