#!/bin/sh
# Signals save the training, and it resumes to the model of an unbroken run. So it does after a kill.
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

echo '{steps: 400, patience: 0, hidden: 4, heads: 1, batch: 4, horizon: 3, explain_origins: 0}' >small.yaml
expect 0 'step 400/400' "$tftrun" forecast.yaml --params small.yaml --threads 1 out=unbroken

# interrupt SIGNAL STATUS FILE [ARGUMENT]   signals twice, as `timeout` does, once the run has written FILE
interrupt() {
    "$tftrun" forecast.yaml --params small.yaml --threads 1 "out=$1" "${4:-log_every=1}" >said 2>&1 &
    run=$!
    until [ -s "$1/$3" ] || ! kill -0 "$run" 2>/dev/null; do sleep 0.01; done
    kill -s "$1" "$run"
    kill -s "$1" "$run" 2>/dev/null
    wait "$run"
    [ $? -eq "$2" ] || fail "SIG$1 did not give status $2"
    [ ! -e "$1/model.safetensors" ] || fail "SIG$1 left results"
}

interrupt INT 130 log.jsonl
also 'the training is saved in INT/checkpoint.safetensors'
expect 0 'is a checkpoint' "$tftrun" predict.yaml model=INT/checkpoint.safetensors
interrupt TERM 130 log.jsonl
interrupt KILL 137 checkpoint.safetensors checkpoint_seconds=0

for out in INT TERM KILL; do
    expect 0 'resuming the training' "$tftrun" forecast.yaml --params small.yaml --threads 1 "out=$out" resume=true
    cmp unbroken/model.safetensors "$out/model.safetensors" || fail "after SIG$out the model is another"
done

finish
