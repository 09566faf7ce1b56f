#!/usr/bin/env python3
"""Measures what surrounds the calculators in `tftrun features.yaml`, on the made-up series of feature_speed.py.

`stages` splits a run on one core into reading, computing and writing. `ranks` compares two ranks of one core each with
one, as whole mpirun commands. `memory` gives the peak resident memory for an input, and for one four times as large.
"""

import argparse
import filecmp
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from feature_speed import make_series, write_rows

LENGTH = 288
ONE_CORE = ["--backend=cpu_openblas", "--threads=1"]
BY_ID = ["id=id", "time=time"]
# The name of a case, its input and output, and its settings.
Case = tuple[str, str, str, list[str]]
ROUTES: tuple[Case, ...] = (
    ("npy to npy", "rows.npy", "out.npy", []),
    ("npy to CSV", "rows.npy", "out.csv", []),
    ("CSV to CSV", "grouped.csv", "out.csv", BY_ID),
    ("CSV to CSV, comprehensive", "grouped.csv", "out.csv", [*BY_ID, "set=comprehensive"]),
    ("npy to npy, comprehensive", "rows.npy", "out.npy", ["set=comprehensive"]),
)
MEMORY_CASES: tuple[Case, ...] = (
    ("rows of an array", "rows.npy", "out.npy", []),
    ("series one after another", "grouped.csv", "out.csv", BY_ID),
    ("interleaved series", "interleaved.csv", "out.csv", BY_ID),
    ("sliding windows", "grouped.csv", "out.csv", [*BY_ID, "set=greenhouse", "window=100", "stride=20"]),
)


def write_grouped(path: Path, count: int) -> None:
    blocks = ["".join(f"@,{step},{value}\n" for step, value in enumerate(row)) for row in make_series(1000, LENGTH)]
    with path.open("w") as file:
        file.write("id,time,value\n")
        file.writelines(blocks[index % len(blocks)].replace("@", str(index)) for index in range(count))


def write_interleaved(path: Path, count: int) -> None:
    values = make_series(count, 1)[:, 0]
    block = "".join(f"{index},@,{value}\n" for index, value in enumerate(values))
    with path.open("w") as file:
        file.write("id,time,value\n")
        file.writelines(block.replace("@", str(step)) for step in range(LENGTH))


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "rows.npy": lambda path, count: write_rows(path, count, LENGTH),
    "grouped.csv": write_grouped,
    "interleaved.csv": write_interleaved,
}


def make_input(scratch: Path, name: str, count: int) -> Path:
    path = scratch / f"{count}_{name}"
    if not path.exists():
        WRITERS[name](path, count)
        os.sync()
    return path


def command_for(options: argparse.Namespace, data: Path, out: Path, settings: list[str]) -> list[str]:
    out.unlink(missing_ok=True)
    return [str(options.tftrun), "features.yaml", f"data={data}", f"out={out}", *settings]


def timed(command: list[str]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stderr


def run_stages(options: argparse.Namespace, scratch: Path) -> None:
    print("microseconds a series: all, and of that reading, computing, writing")
    for name, data, out, settings in ROUTES:
        path = make_input(scratch, data, options.series)
        seconds, log = timed(command_for(options, path, scratch / out, [*settings, *ONE_CORE, "--log=debug"]))
        stages = re.findall(r"([\d.]+) s to (?:read|compute|pass on)", log)
        survey = re.findall(r'node "features" took ([\d.]+) s', log)
        parts = [seconds, float(survey[0]) + float(stages[0]), float(stages[1]), float(stages[2])]
        print(f"{name:26}", *(f"{1e6 * part / options.series:7.1f}" for part in parts), flush=True)


def run_ranks(options: argparse.Namespace, scratch: Path) -> None:
    for name, data, out, settings in (ROUTES[number] for number in options.routes):
        path = make_input(scratch, data, options.series)
        seconds: dict[int, list[float]] = {1: [], 2: []}
        for _ in range(options.rounds):
            for count, taken in seconds.items():
                command = command_for(options, path, scratch / f"{count}_{out}", [*settings, *ONE_CORE])
                taken.append(timed(["mpirun", "-n", str(count), "--bind-to", "core", *command])[0])
        if not filecmp.cmp(scratch / f"1_{out}", scratch / f"2_{out}", shallow=False):
            sys.exit(f"{name}: two ranks wrote another file")
        one, two = (statistics.median(taken) for taken in seconds.values())
        print(f"{name:26} one rank {one:.2f} s, two {two:.2f} s: {one / two:.2f}x", flush=True)


def peak_megabytes(command: list[str]) -> float:
    """The child's rusage would count this process's memory too."""
    kilobytes = 0
    with subprocess.Popen([*command, "--log=error"]) as child:
        while child.poll() is None:
            with suppress(OSError, IndexError):
                kilobytes = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[0])
            time.sleep(0.01)
    if child.returncode:
        sys.exit(child.returncode)
    return kilobytes * 1024 / 1e6


def run_memory(options: argparse.Namespace, scratch: Path) -> None:
    for name, data, out, settings in MEMORY_CASES:
        for count in (options.series, 4 * options.series):
            path = make_input(scratch, data, count)
            peak = peak_megabytes(command_for(options, path, scratch / out, settings))
            print(f"{name:26} {count * LENGTH:11,} values: {peak:4.0f} MB", flush=True)


def main() -> None:
    runs = {"stages": run_stages, "ranks": run_ranks, "memory": run_memory}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=runs)
    parser.add_argument("--tftrun", type=Path, default=Path(__file__).parents[2] / "build/bin/tftrun")
    parser.add_argument("--series", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3, help="for ranks, which reports the medians")
    parser.add_argument("--routes", type=int, nargs="+", default=range(len(ROUTES)), help="for ranks, from 0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs[options.measure](options, Path(scratch))


if __name__ == "__main__":
    main()
