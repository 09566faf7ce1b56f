#!/bin/sh
# A checkpoint keeps its tuning, so a resumed run gives the same bits where the cache would choose otherwise.
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

write_small_training
cat >resumable.yaml <<'END'
version: 1
import: [source.yaml, model.yaml]
params: {steps: {type: int}, out: {type: path}, resume: {type: string, optional: true}}
nodes:
  fitted: {op: train, in: {op: generate, graph: {use: source}}, model: {use: model}, batch: 700, precision: fp32,
           steps: $steps, schedule: constant, learning_rate: 0.1, resume: $resume, checkpoint: "${out}/checkpoint"}
  saved: {op: save_model, in: fitted, path: "${out}/model"}
END

tuning() {
    grep -ao 'tuning[^,]*' "$1/checkpoint"
}

expect 0 'backend cuda' emulated "$tftrun" resumable.yaml --autotune steps=6 out=unbroken
expect 0 'step 3/3' emulated "$tftrun" resumable.yaml --autotune steps=3 out=broken
expect 0 'after step 3' emulated "$tftrun" resumable.yaml --no-autotune steps=6 out=broken resume=true
cmp unbroken/model broken/model || fail 'the resumed model is another'
[ "$(tuning unbroken)" = "$(tuning broken)" ] || fail 'the resumed run was tuned otherwise'

finish
