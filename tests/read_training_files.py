"""Trains, and opens the event file with TensorBoard's own reader and the checkpoint with that of safetensors."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77

try:
    from safetensors.numpy import load_file
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
except ImportError:
    print("skipped: this Python lacks tensorboard or safetensors")
    sys.exit(SKIPPED)


def expected_scalars(log):
    scalars = {}
    for record in map(json.loads, log.read_text().splitlines()):
        group = record["stage"] + (f"_{record['member']}" if record["member"] > 1 else "")
        names = ("loss", "validation_loss", "learning_rate", "gradient_norm", "samples_per_second")
        values = {name: record[name] for name in names if record[name] is not None}
        values |= {f"layer_gradient_norms/{layer}": norm for layer, norm in record["layer_gradient_norms"].items()}
        for name, value in values.items():
            scalars.setdefault(f"{group}/{name}", []).append((record["step"], record["time"], value))
    return scalars


def check_events(out):
    expected = expected_scalars(out / "log.jsonl")
    events = EventAccumulator(str(out / "tensorboard")).Reload()
    assert set(events.Tags()["scalars"]) == set(expected)
    assert [step for step, _, _ in expected["training_2/loss"]] == [25, 50, 75, 100, 125, 130]
    for tag, points in expected.items():
        for event, (step, time, value) in zip(events.Scalars(tag), points, strict=True):
            assert event.step == step and abs(event.wall_time - time) < 0.01, (tag, event)
            assert math.isclose(event.value, value, rel_tol=1e-6, abs_tol=1e-37), (tag, event, value)


def check_checkpoint(out):
    model = load_file(out / "model.safetensors")
    checkpoint = load_file(out / "checkpoint.safetensors")
    assert "members/1/head.weight" in model
    assert all((checkpoint[name] == weight).all() for name, weight in model.items())


with tempfile.TemporaryDirectory() as directory:
    small = ["steps=130", "ensemble=2", "hidden=4", "heads=1", "batch=4", "horizon=3", "explain_origins=0"]
    options = ["--log", "debug", "--threads", "1", "--backend", "cpu_openblas"]
    ran = subprocess.run([sys.argv[1], "forecast.yaml", *small, *options, f"out={directory}"], capture_output=True)
    assert ran.returncode == 0, ran.stderr
    assert b"gradient norm" in ran.stderr
    check_events(Path(directory))
    check_checkpoint(Path(directory))
