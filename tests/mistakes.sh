#!/bin/sh
# Makes each mistake of docs/troubleshooting.md, and holds the page to the message and the status.
# Usage: mistakes.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# shows STATUS TEXT COMMAND...
shows() {
    expect "$@"
    echo "| \`$2\` | $1 |" >>shown
}

once() {
    [ "$(grep -cF -- "$1" said)" -eq 1 ] || fail "expected \"$1\" once"
}

train() {
    "$tftrun" forecast.yaml data=sales.csv series=store time=date target=units steps=3 hidden=4 explain_origins=0 "$@"
}

# forecast_of LINE...
forecast_of() {
    printf '%s\n' "$@" >t.csv
    "$tftrun" forecast.yaml data=t.csv time=t target=y
}

succeed "$tftrun" convert.yaml out=sales.csv
succeed train known=promotion

shows 2 'is not of the form name=value' "$tftrun" forecast.yaml data = sales.csv
shows 2 'unknown option' "$tftrun" forecast.yaml --data sales.csv
also 'name=value'
shows 2 'unknown parameter' "$tftrun" quantum_svm.yaml data=sales.csv
never 'the nearest'
shows 2 'is read by this run and is also one of its results' "$tftrun" forecast.yaml init_model=result/model.safetensors
shows 2 'an array cannot be written as' "$tftrun" quantum_gram.yaml out=gram.csv
[ ! -e gram.csv ] || fail 'an array was written as gram.csv'

shows 2 'unknown column' forecast_of t,x 1,1 2,2
shows 2 'is not a number' forecast_of t,y 1,1 2,ERR 3,4 4,4
shows 2 'can be read in more than one way' forecast_of t,y 01/02/2024,1 02/02/2024,2
shows 2 'may mark decimals or thousands' forecast_of 't;y' '1;1,234' '2;2,500'
shows 2 'a value that holds the separator needs quotes' forecast_of t,y 1,1 2,2,5 3,4 4,4
shows 2 'this is a spreadsheet or a zip archive' forecast_of "$(printf 'PK\003\004')"
shows 2 "need DuckDB's library" env TFTRUN_DUCKDB="$work/none.so" "$tftrun" convert.yaml out=sales.parquet

shows 2 'twice, here and on line' "$tftrun" forecast.yaml data=sales.csv time=date target=units
shows 2 'make it known or observed' train static=promotion
shows 2 'training needs more than the horizon' train horizon=700
shows 2 'has no value of the known column' train known=promotion horizon=200
grep -v ,, sales.csv >past.csv
shows 2 'add rows with an empty target' "$tftrun" predict.yaml data=past.csv
shows 2 'stale, since as_of is' "$tftrun" predict.yaml data=sales.csv as_of=2026-06-01 stale=error
shows 2 'there is nothing to score after' "$tftrun" evaluate.yaml data=sales.csv
shows 1 'the loss or its gradient is not finite' train learning_rate=1e30 out=wild
shows 2 'cannot resume from' train known=promotion resume=true holdout=7
also 'was "2025-11-30" and is now "2025-11-23"'
head -c 5000 result/model.safetensors >short.safetensors
shows 2 'the file is damaged or cut short' "$tftrun" predict.yaml model=short.safetensors
shows 2 'it is for another graph' "$tftrun" predict.yaml model="$tests/fixtures/svm_format_1.safetensors"
succeed "$tftrun" forecast.yaml data=sales.csv init_model=result/model.safetensors steps=2 explain_origins=0 out=further
once 'the forecast starts in the past'

expect 0 'the column "date" holds ids or times' "$tftrun" features.yaml data=sales.csv id=store time=date columns=date,units set=mean
succeed "$tftrun" features.yaml data=sales.csv id=store time=date 'columns=*' set=mean
never 'holds ids or times'

succeed "$tftrun" quantum_gram.yaml samples=40 out=wide.npy
shows 0 'have collapsed to 0' "$tftrun" quantum_gram.yaml samples=40 scale=1000
shows 2 'at most 34 qubits can be simulated' "$tftrun" quantum_gram.yaml data=wide.npy
shows 1 'bytes are left on the host' "$tftrun" quantum_gram.yaml samples=3000000 qubits=1
shows 2 'training a classifier needs libsvm' env TFTRUN_LIBSVM="$work/none.so" "$tftrun" quantum_svm.yaml
succeed "$tftrun" ternary_linear.yaml out=dense.npy
shows 0 'destroys the weights' "$tftrun" ternary_linear.yaml x=dense.npy weight=dense.npy
shows 2 'f32[...,inputs] and f32[outputs,inputs]' "$tftrun" ternary_linear.yaml x=dense.npy weight=wide.npy
also 'node "y": x is f32[64,256] and the weight is f32[40,40]'

write_small_training
# on_card VARIABLE=VALUE [ARGUMENT ...]
on_card() {
    setting=$1
    shift
    emulated "$setting" "$tftrun" line.yaml --backend cuda_sm75plus "$@"
}
# The loader stops at a file that it cannot use, so this hides any real driver.
: >libcuda.so.1
shows 1 'there is no NVIDIA driver' on_card LD_LIBRARY_PATH="$work"
shows 1 'sees no card' on_card CUDA_VISIBLE_DEVICES=3
shows 1 'kernel module differ' on_card EMULATED_FAIL=cuInit:803
shows 1 'nvidia-cuda-nvrtc' on_card TFTRUN_NVRTC="$work/none"
shows 1 'lower the parameter batch' on_card EMULATED_MEMORY=1000000 batch=1000000

# shellcheck disable=SC2016 # The backticks are Markdown's.
grep -o '^| `[^|]*` | [0-9]* |' "$tests/../docs/troubleshooting.md" >listed
same listed shown

finish
