#!/bin/sh
# Runs a command with TFTRUN_NVRTC set to a real NVRTC, or skips when this machine has none.
for library in "${TFTRUN_REAL_NVRTC:-}" /usr/local/cuda/lib64/libnvrtc.so.1[23] /usr/lib/*/libnvrtc.so.1[23]; do
    if [ -f "$library" ]; then
        TFTRUN_NVRTC=$library exec "$@"
    fi
done
echo 'skipped: there is no NVRTC; set TFTRUN_REAL_NVRTC to try one'
exit 77
