#!/bin/sh
# The examples, built from an installed tree alone and dropped into it.
# Usage: examples.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

cmake --install "$build" --prefix first >said 2>&1 || fail installing
mv first 'moved here'
prefix="$work/moved here"
tftrun=$prefix/bin/tftrun
cp -r "$prefix/share/tftrun/examples" .
expect 0 plain.so make -C examples/backend PREFIX="$prefix" CFLAGS='-O2 -std=c11 -Wall -Werror'
expect 0 my_softplus.so make -C examples/operator PREFIX="$prefix" CFLAGS='-O2 -std=c11 -Wall -Werror'
expect 0 my_lloyd.so make -C examples/quantiser PREFIX="$prefix" CFLAGS='-O2 -std=c11 -Wall -Werror'

cp examples/backend/plain.so "$(PKG_CONFIG_PATH="$prefix/share/pkgconfig" pkg-config --variable=plugindir tftrun | tr -d "\\\\")"
expect 0 '0 failed, 0 unsupported' "$tftrun" check plain sizes=small
also 'passed      lstm_masked              training'
never fused

# forecast GRAPH OUT [ARGUMENT ...]
forecast() {
    graph=$1
    out=$2
    shift 2
    "$tftrun" "$graph" data="$tests/fixtures/shops.csv" series=shop time=day target=units known=promo lookback=7 horizon=3 \
        hidden=4 heads=2 batch=8 steps=20 patience=0 out="$out" "$@"
}

# close_to FILE FILE. Their medians must agree to a thousandth.
close_to() {
    paste -d, "$1" "$2" | awk -F, 'NR > 1 { rows++; if (($6 - $(NF - 1)) ^ 2 > 1e-6 * $6 ^ 2 || $6 !~ /^-?[0-9]/) wrong++ }
                                   END { exit !rows || wrong }' || fail "$1 and $2 differ"
}

expect 0 'backend plain' forecast forecast.yaml plain --backend plain
also 'adamw_update of node "optimiser" runs on cpu_openblas'
[ -z "$(grep 'runs on' said | sort | uniq -d)" ] || fail 'a fallback was told of twice'
expect 0 'backend cpu_openblas' forecast forecast.yaml cpu
close_to plain/forecast.csv cpu/forecast.csv
expect 0 'backend cpu_openblas' "$tftrun" predict.yaml model=plain/model.safetensors data="$tests/fixtures/shops.csv"
close_to plain/forecast.csv prediction/forecast.csv
expect 0 'transfer' "$tftrun" plan forecast.yaml --backend plain
expect 1 'plain has no kernel for cut_windows' forecast forecast.yaml strict --backend plain --no-host-fallback

export TFTRUN_PLUGIN_PATH=examples/operator
expect 0 'How sharp the bend is' "$tftrun" ops my_softplus
expect 0 '4 passed, 0 failed, 0 unsupported' "$tftrun" check only=my_softplus --cpu-vectors avx2
expect 0 '0 failed, 0 unsupported' emulated "$tftrun" check cuda_sm52 only=my_softplus
expect 1 '0 passed, 0 failed, 3 unsupported' "$tftrun" check plain only=my_softplus

# The made-up weights are ternary and a third are 0, so this rule's scales lie near 1.534 x 2 / 3, which is 1.
expect 2 'unknown low-bit rule "my_lloyd"' "$tftrun" ternary_linear.yaml rule=my_lloyd
export TFTRUN_PLUGIN_PATH=examples/quantiser
expect 0 'my_lloyd changes the weights by 0.068' "$tftrun" ternary_linear.yaml rule=my_lloyd packed=host.npy
expect 0 'backend cuda_sm52' emulated "$tftrun" ternary_linear.yaml rule=my_lloyd packed=card.npy --backend cuda_sm52 --no-host-fallback
cmp host.npy card.npy || fail 'the rule packs differently on a card'
expect 0 'backend cpu_openblas' forecast forecast.yaml lloyd quantize=my_lloyd
grep -q 'recurrent_weight.packed' lloyd/model.safetensors || fail 'the model is not packed'
expect 0 'backend cpu_openblas' "$tftrun" predict.yaml model=lloyd/model.safetensors data="$tests/fixtures/shops.csv"
close_to lloyd/forecast.csv prediction/forecast.csv

finish
