#!/bin/sh
# Installs NVIDIA's wheels of NVRTC 11, 12 and 13 (about 200 MB to fetch), with which the tests compile every kernel.
# Usage: fetch-nvrtc.sh [DIRECTORY]   by default build/nvrtc, where the tests look
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
directory=${1:-$root/build/nvrtc}
"$root/tools/install-packages.sh" python3-venv
[ -x "$directory/python/bin/pip" ] || /usr/bin/python3 -m venv "$directory/python"

fetch() {
    [ -d "$directory/$1/nvidia" ] || "$directory/python/bin/pip" install --quiet --no-deps --target "$directory/$1" "$2"
}

fetch 11 nvidia-cuda-nvrtc-cu11==11.8.89
fetch 12 nvidia-cuda-nvrtc-cu12==12.9.86
fetch 13 nvidia-cuda-nvrtc==13.0.88
# For cuda.h, to which a test holds our declarations of the driver.
fetch driver nvidia-cuda-runtime-cu12==12.4.127
