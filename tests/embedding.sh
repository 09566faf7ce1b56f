#!/bin/sh
# The example that forecasts from memory, built from an installed tree in both ways, agrees with predict.yaml.
# Usage: embedding.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

succeed cmake --install "$build" --prefix first
mv first 'moved here'
prefix="$work/moved here"
example=$prefix/share/tftrun/examples/embed
export CFLAGS="-std=c11 -Wall -Werror ${SANITIZE:+-fsanitize=$SANITIZE}"
succeed cmake -S "$example" -B by_cmake -DCMAKE_PREFIX_PATH="$prefix"
succeed cmake --build by_cmake
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tftrun.pc)")
export PKG_CONFIG_PATH
succeed eval "${CC:-cc} $CFLAGS \"\$example/forecast.c\" -o by_pkg_config $(pkg-config --cflags --libs tftrun)"
expect 0 '[libtftrun.so.1]' readelf --dynamic by_pkg_config

expect 1 'result/model.safetensors' by_cmake/forecast
succeed "$tftrun" forecast.yaml data="$tests/fixtures/shops.csv" series=shop time=day target=units lookback=14 horizon=3 \
    hidden=4 heads=2 batch=8 steps=20
echo shop,day,units >sales.csv
day=11
for units in 120 118 125 131 160 190 90 122 121 127 135 166 197 93; do
    echo "north,2024-03-$day,$units" >>sales.csv
    day=$((day + 1))
done
succeed "$tftrun" predict.yaml data=sales.csv
awk -F, 'NR > 1 { printf "%s,%.3f\n", $1, $6 }' prediction/forecast.csv >from_file
[ "$(wc -l <from_file)" -eq 3 ] || fail 'predict.yaml gave no three rows'

# agrees COMMAND...   to the last digit that it prints
agrees() {
    succeed "$@"
    paste -d, said from_file | awk -F, '$1 != $3 || ($2 - $4) ^ 2 > 2e-6 { exit 1 }' || fail "$* differs from predict.yaml"
}
agrees by_cmake/forecast
agrees env LD_LIBRARY_PATH="$(dirname "$(find "$prefix" -name libtftrun.so)")" ./by_pkg_config

expect 2 'memory:sales: the program that runs this graph has given no such table' "$tftrun" predict.yaml data=memory:sales

finish
