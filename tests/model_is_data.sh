#!/bin/sh
# No text of a model file reaches a kernel's source.
# Usage: model_is_data.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# The word is in the names of columns, series, levels, nodes and weights.
cp -rL "$tests/../configs" graphs
sed -i -E 's/\b(e_seen|e_past|encoder|decoder|theta|attend|psi)\b/stranger_\1/g' graphs/models/tft.yaml
sed -E 's/\b(shop|units|weather|north|snow)\b/stranger_\1/g' "$tests/fixtures/shops.csv" >shops.csv
succeed "$tftrun" graphs/forecast.yaml data=shops.csv series=stranger_shop time=day target=stranger_units \
    observed=stranger_weather categorical=stranger_weather hidden=4 heads=1 horizon=2 lookback=7 steps=1 explain_origins=0
grep -q 'members/0/stranger_theta' result/model.safetensors || fail 'the model lacks the word'

predict() {
    emulated "$@" "$tftrun" predict.yaml model=result/model.safetensors data=shops.csv --no-autotune
}
expect 0 'backend cuda' predict EMULATED_FORBIDDEN_TEXT=stranger
expect 1 'the source holds tensor_of' predict EMULATED_FORBIDDEN_TEXT=tensor_of TFTRUN_CACHE_DIR=empty

finish
