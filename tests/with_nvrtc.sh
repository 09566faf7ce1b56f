#!/bin/sh
# Runs a command with TFTRUN_NVRTC set to a real NVRTC of one major version, or skips when there is none.
# Usage: with_nvrtc.sh DIRECTORY MAJOR COMMAND...   where tools/fetch-nvrtc.sh has filled DIRECTORY
directory=$1
major=$2
shift 2
for library in "$directory/$major"/nvidia/*/lib/libnvrtc.so."$major"*; do
    if [ -f "$library" ]; then
        TFTRUN_NVRTC=$library exec "$@"
    fi
done
echo "skipped: there is no NVRTC $major in $directory; tools/fetch-nvrtc.sh installs it"
exit 77
