#!/usr/bin/env python3
"""Runs each shipped graph at a usual size and at ten times that, and prints processor seconds and peak memory.

Usage: growth.py TFTRUN [OPTION...]
"""

import array
import datetime
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

SALES = "data=sales.csv series=store time=date target=units"
# What grows, its size at the first scale, and the command, in which {n} is that size.
RUNS = [
    ("rows", 100_000, "convert.yaml data=sales.csv out=copy.csv"),
    ("rows, at 100 steps", 100_000, f"forecast.yaml {SALES} known=promotion horizon=7 holdout=7 steps=100"),
    ("rows", 100_000, "predict.yaml data=sales.csv"),
    ("rows", 100_000, "evaluate.yaml data=sales.csv"),
    ("rows, at 100 steps", 100_000, f"rolling_forecast.yaml {SALES} horizon=7 rolling=7d steps=100"),
    ("rows", 100_000, "rolling_predict.yaml data=sales.csv"),
    ("steps", 10_000, "forecast.yaml steps={n} patience=0 hidden=8 heads=1 batch=8 horizon=7 lookback=14 out=long"),
    ("rows", 100_000, "features.yaml data=sales.csv id=store time=date columns=units"),
    ("samples", 1000, "quantum_gram.yaml samples={n}"),
    ("samples", 300, "quantum_svm.yaml train=samples.csv"),
    ("samples", 300, "quantum_predict.yaml data=samples.csv"),
    ("outputs of 4096 inputs", 1024, "ternary_linear.yaml x=x.npy weight=weight.npy"),
    ("steps", 1000, "ternary_mlp.yaml steps={n}"),
    ("paths", 1_000_000, "monte_carlo.yaml payoff=asian paths={n}"),
    ("steps", 200, "spectral_train.yaml steps={n}"),
    ("contracts", 10_000, "spectral_price.yaml data=book.csv"),
]


def write_csv(name: str, header: str, rows: Iterable[str]) -> None:
    with Path(name).open("w", encoding="utf-8") as file:
        file.write(header + "\n")
        file.writelines(row + "\n" for row in rows)


def write_npy(name: str, rows: int, columns: int) -> None:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns})}}".ljust(117) + "\n"
    with Path(name).open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode())
        for _ in range(rows):
            file.write(array.array("f", (random.random() - 0.5 for _ in range(columns))))


def sales(stores: int) -> Iterable[str]:
    """The last week has only the known input."""
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(1000)]
    for store in range(stores):
        for index, day in enumerate(days):
            promotion = int(random.random() < 0.1)
            units = 50 + 5 * day.weekday() + 20 * promotion + random.gauss(0, 3)
            yield f"s{store},{day},{units:.1f},{promotion}" if index < len(days) - 7 else f"s{store},{day},,{promotion}"


def sample() -> str:
    inputs = [random.random() for _ in range(8)]
    return ",".join(f"{value:.4f}" for value in inputs) + f",{int(inputs[0] + inputs[1] > 1)}"


def write_inputs(scale: int) -> None:
    random.seed(0)
    write_csv("sales.csv", "store,date,units,promotion", sales(100 * scale))
    write_csv("samples.csv", "a,b,c,d,e,f,g,h,label", (sample() for _ in range(300 * scale)))
    write_npy("x.npy", 64, 4096)
    write_npy("weight.npy", 1024 * scale, 4096)
    contracts = (f"100,{random.uniform(90, 110):.2f},1,0.05,0,0.2" for _ in range(10_000 * scale))
    write_csv("book.csv", "spot,strike,expiry,rate,dividend,volatility", contracts)


def measure(command: list[str]) -> tuple[float, float]:
    """Processor seconds, and the peak in MB. GNU time starts it, as a child of ours would inherit our own peak."""
    run = subprocess.run(["time", "--format", "%U %S %M", *command], text=True, capture_output=True, check=False)
    if run.returncode:
        sys.exit(f"{shlex.join(command)}\n{run.stderr}")
    user, system, peak_kib = map(float, run.stderr.splitlines()[-1].split())
    return user + system, peak_kib * 1024 / 1e6


def measure_all(tftrun: list[str], scale: int) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        write_inputs(scale)
        return [measure(tftrun + command.format(n=size * scale).split()) for _, size, command in RUNS]


def main() -> None:
    tftrun = [str(Path(sys.argv[1]).resolve()), *sys.argv[2:]]
    usual = measure_all(tftrun, 1)
    larger = measure_all(tftrun, 10)
    print("| Graph | Usual size | Seconds | At ten times | MB | At ten times |\n|---|---|---|---|---|---|")
    for (what, size, command), first, second in zip(RUNS, usual, larger, strict=True):
        figures = f"{first[0]:.2f} | {second[0]:.2f} | {first[1]:.0f} | {second[1]:.0f}"
        print(f"| `{command.split()[0]}` | {size:,} {what} | {figures} |")


if __name__ == "__main__":
    main()
