# shellcheck shell=sh
# What the tests of the command share. Each takes the build directory, and works in an empty one of its own.
set -u
build=$1
tests=$(cd "$(dirname "$0")" && pwd)
tftrun=$build/bin/tftrun
emulator=$build/tests/emulator
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit 1
unset CUDA_VISIBLE_DEVICES TFTRUN_NVRTC TFTRUN_PLUGIN_PATH TFTRUN_KERNEL TFTRUN_CUDA_GENERATION TFTRUN_LOG
export TFTRUN_BACKEND=cpu_openblas
export tests tftrun emulator
failures=0

fail() {
    echo "FAILED: $1"
    cat said
    failures=$((failures + 1))
}

# expect STATUS TEXT COMMAND...
expect() {
    status=$1
    text=$2
    shift 2
    "$@" >said 2>&1
    given=$?
    if [ "$given" -ne "$status" ] || ! grep -qF -- "$text" said; then
        fail "$* gave status $given; expected $status and \"$text\""
    fi
}

succeed() {
    "$@" >said 2>&1 || fail "$* gave status $?"
}

# same FILE FILE
same() {
    diff "$1" "$2" >said 2>&1 || fail "$1 and $2 differ"
}

# holds FILE LINE...
holds() {
    file=$1
    shift
    printf '%s\n' "$@" >expected
    same expected "$file"
}

# These two look further at what the latest command said.
also() {
    grep -qF -- "$1" said || fail "expected also \"$1\""
}

never() {
    ! grep -qF -- "$1" said || fail "did not expect \"$1\""
}

# emulated [VARIABLE=VALUE ...] COMMAND...   with the stand-in driver and NVRTC
emulated() {
    env LD_LIBRARY_PATH="$emulator" TFTRUN_NVRTC="$emulator/libemulated_nvrtc.so" TFTRUN_BACKEND=auto "$@"
}

# Writes line.yaml, which trains a model of a few kernels for a few steps.
write_small_training() {
    cat >source.yaml <<'END'
version: 1
nodes:
  x: {op: random, shape: [batch, 1, 2]}
  y: {op: sum, in: x}
outputs: {x: x, y: y}
END
    cat >model.yaml <<'END'
version: 1
inputs: [x, y]
nodes:
  head: {op: quantile_head, in: x}
  loss: {op: quantile_loss, in: [head, y]}
outputs: {loss: loss}
END
    cat >line.yaml <<'END'
version: 1
import: [source.yaml, model.yaml]
params: {batch: {type: int, default: 8}, precision: {type: string, default: fp32}}
nodes:
  fitted: {op: train, in: {op: generate, graph: {use: source}}, model: {use: model}, steps: 5, batch: $batch, precision: $precision}
  facts: {op: write_metrics, in: fitted.report, path: metrics.json}
END
}

finish() {
    [ "$failures" -eq 0 ]
}
