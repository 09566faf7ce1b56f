#!/bin/sh
# The batch and the precision with which a card would forecast. A batch is large only while it needs little memory.
# Usage: forecast_plans.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
awk 'BEGIN { print "t,y"; for (t = 0; t < 34000; t++) print t "," t % 5 }' >all.csv
head -600 all.csv >start.csv

# plan_for HIDDEN
plan_for() {
    "$tftrun" forecast.yaml data=start.csv time=t target=y horizon=2 lookback=256 hidden="$1" steps=1 batch=1 \
        validation=0 explain_origins=0 --threads 1 &&
        emulated "$tftrun" plan evaluate.yaml data=all.csv stride=1 explain_origins=0
}

expect 0 'f32[1024,256,1]' plan_for 8
expect 0 ' MiB of values' plan_for 128
never 'f32[1024,256,1]'
awk '/^Memory: / && ($2 < 128 || $2 > 512) { exit 1 }' said || fail 'the batch does not follow the memory'

expect 0 'cuda_sm52 has no mixed precision here, so forecasts are made in fp32' \
    emulated EMULATED_COMPUTE=61 "$tftrun" plan predict.yaml data=start.csv precision=mixed
expect 0 ' MiB of values' emulated "$tftrun" plan predict.yaml data=start.csv precision=mixed
never 'no mixed precision'
finish
