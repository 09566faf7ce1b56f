#!/bin/sh
# The comparison of ABIs passes additions and notices breaks, when they are made in a copy of the core.
# Usage: abi_breaks.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

cp -r "$tests/../core" .
# change HEADER SED_SCRIPT
change() {
    cp "core/include/tftrun/$1" before
    sed -i "$2" "core/include/tftrun/$1"
    ! cmp -s before "core/include/tftrun/$1" || fail "$2 does not change $1"
}

change op.h 's/^} tft_op;/    int appended;\n&/'
change op.h 's/^    TFT_ATTR_GRAPH,/& TFT_ATTR_APPENDED,/'
change runtime.h 's/^} tft_listener;/    int appended;\n&/'
expect 0 'ABI 1.1 is kept' "$tests/../tools/abi.sh" compare .

change runtime.h 's/^    void \*self;/& void *inserted;/'
change op.h 's/^    const void \*data;/    long data;/'
change op.h 's/TFT_PORT_UNREAD = 1 << 3/TFT_PORT_UNREAD = 1 << 9/'
change graph.h 's/^} tft_binding;/    int appended;\n&/'
change plugin.h 's/^TFT_API \(const char \*tft_version\)/\1/'
change contracts/collective.h 's/^    uint32_t struct_size;/& char inserted[8];/'
change runtime.h 's/^TFT_API int tft_runtime_threads/TFT_API long tft_runtime_threads/'
sed -i 's/^int tft_runtime_threads/long tft_runtime_threads/' core/src/*.c
expect 1 'These changes break' "$tests/../tools/abi.sh" compare .
for broken in 'struct tft_listener' 'struct tft_op' TFT_PORT_UNREAD 'struct tft_binding' tft_version \
    'struct tft_collective' tft_runtime_threads; do
    also "$broken"
done

finish
