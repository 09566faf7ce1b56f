#!/usr/bin/env python3
"""Times training through `tftrun forecast.yaml`, on made-up tables of three standard shapes.

With --peer, a PyTorch script that knows the same shapes runs in the same call, and the ratio is printed.
"""

import argparse
import json
import math
import random
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Shape:
    """The levels of each categorical input, with 0 for a real one."""

    static: tuple[int, ...]
    known: tuple[int, ...]
    observed: int
    lookback: int
    hidden: int
    heads: int
    batch: int


HORIZON = 24
ROWS_PER_SERIES = 400
SHAPES = {
    "electricity": Shape((370,), (0, 0, 0), 0, 168, 160, 4, 64),
    "electricity-large": Shape((370,), (0, 0, 0), 0, 168, 128, 4, 1024),
    "wide": Shape((100, 10, 0), (7, 24, 0, 0, 0, 0), 12, 96, 256, 8, 64),
}


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def write_table(path: Path, shape: Shape) -> list[str]:
    """Writes a table whose target follows a known input, and returns the parameters that describe it."""
    generator = random.Random(0)
    static, known = names("s", len(shape.static)), names("k", len(shape.known))
    observed = names("o", shape.observed)
    with path.open("w") as table:
        print("id", "t", "y", *static, *known, *observed, sep=",", file=table)
        for series in range(shape.static[0]):
            fixed = [series % levels if levels else generator.random() for levels in shape.static]
            for time in range(ROWS_PER_SERIES + HORIZON):
                ahead = [time % levels if levels else round(generator.gauss(0, 1), 3) for levels in shape.known]
                seen = [round(generator.gauss(0, 1), 3) for _ in observed]
                target = round(ahead[-1] + math.sin(time / 4) + generator.gauss(0, 0.1), 3)
                print(
                    series, time, target if time < ROWS_PER_SERIES else "", *fixed, *ahead, *seen, sep=",", file=table
                )
    categorical = [name for name, levels in zip(static + known, shape.static + shape.known, strict=True) if levels]
    roles = {"static": static, "known": known, "observed": observed, "categorical": categorical}
    sizes = {"lookback": shape.lookback, "hidden": shape.hidden, "heads": shape.heads, "batch": shape.batch}
    return [
        *(f"data={path}", "series=id", "time=t", "target=y", f"horizon={HORIZON}", "patience=0"),
        *(f"{role}={','.join(columns)}" for role, columns in roles.items()),
        *(f"{name}={size}" for name, size in sizes.items()),
    ]


def time_tftrun(command: list[str], out: Path, repeats: int) -> float:
    rates = []
    for _ in range(repeats):
        subprocess.run([*command, f"out={out}"], check=True)
        metrics = json.loads((out / "metrics.json").read_text())
        rates.append(float(metrics["samples_per_second"]))
    median = statistics.median(rates)
    print(
        f"  tftrun {metrics['backend']} {metrics['precision']}: {median:.0f} samples/s"
        f" (spread {(max(rates) - min(rates)) / median:.0%}), {metrics['parameters']} weights,"
        f" {metrics['step_memory_bytes'] / 2**20:.0f} MiB, loss {metrics['training_loss']:.4f}",
        flush=True,
    )
    return median


def time_peer(peer: list[str], shape: str, mode: str) -> float:
    command = [sys.executable, *peer, "--shapes", shape, "--modes", mode, "--tasks", "train"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    found = re.search(r"(\d+) samples/s", printed)
    if not found:
        raise SystemExit(f"the peer gave no rate:\n{printed}")
    return float(found[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", help="the PyTorch script, with any options of its own")
    parser.add_argument("--peer-modes", default="graph-bf16,compile-bf16")
    options, for_tftrun = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        for name in options.shapes.split(","):
            print(name, flush=True)
            parameters = write_table(Path(directory, "table.csv"), SHAPES[name])
            command = [options.tftrun, "forecast.yaml", "--log", "warn", *parameters, *for_tftrun]
            ours = time_tftrun(command, Path(directory, "out"), options.repeats)
            for mode in options.peer_modes.split(",") if options.peer else []:
                theirs = time_peer(options.peer.split(), name, mode)
                print(f"  PyTorch {mode}: {theirs:.0f} samples/s; tftrun is {ours / theirs:.2f} times that", flush=True)


if __name__ == "__main__":
    main()
