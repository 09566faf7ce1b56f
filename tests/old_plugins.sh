#!/bin/sh
# The examples of each stored release, built against that release's headers, work in this one.
# Usage: old_plugins.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

for release in "$tests"/abi/*/; do
    old=$(basename "$release")
    mkdir "$old"
    succeed tar --extract --file "$release/sources.tar.gz" --directory "$old"
    for example in operator backend; do
        succeed "${CC:-cc}" -O1 -shared -fPIC -fvisibility=hidden -I"$old/core/include" "$old/examples/$example"/*.c \
            -o "$old/$example.so" "$build"/lib*/libtftrun.so -lm
    done
    export TFTRUN_PLUGIN_PATH="$old"
    expect 0 'How sharp the bend is' "$tftrun" ops my_softplus
    expect 0 '4 passed, 0 failed, 0 unsupported' "$tftrun" check only=my_softplus --cpu-vectors avx2
    expect 0 '0 failed, 0 unsupported' emulated "$tftrun" check cuda_sm52 only=my_softplus
    expect 0 'backend plain' "$tftrun" forecast.yaml --backend plain hidden=4 heads=2 lookback=7 horizon=3 batch=8 steps=5
done

finish
