#!/usr/bin/env python3
"""Times `tftrun features.yaml`, file to file, beside tsfresh and tsfresh-rs.

    pip install tsfresh==0.21.2 tsfresh-rs

`peers` goes from CSV to CSV on one core. tftrun is timed as a whole process. A peer is timed from reading its file to
writing its table, after its imports and a first series, and gets only as many series as take it about a second. Each
round times all three, and the median round is reported with the share of the peer's cells that tftrun's match.

`npy` goes from .npy to .npy on all cores, or on a card. The series are made up: a daily wave and noise, to 2 decimals.
"""

import argparse
import importlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import numpy as np
import numpy.typing as npt
import pandas as pd

DISTINCT_SERIES = 10_000


@dataclass(frozen=True)
class Case:
    """A set and a length, with the number of series that each program gets."""

    set: str
    length: int
    counts: dict[str, int]


@dataclass(frozen=True)
class Timing:
    """The seconds of tftrun's process, and those in which it computed, a card's copies included."""

    whole: float
    computing: float


CASES = (
    Case("efficient", 288, {"tftrun": 4000, "tsfresh_rs": 150, "tsfresh": 10}),
    Case("efficient", 1440, {"tftrun": 1500, "tsfresh_rs": 25, "tsfresh": 6}),
    Case("comprehensive", 1440, {"tftrun": 500, "tsfresh_rs": 8, "tsfresh": 1}),
)


def make_series(count: int, length: int) -> npt.NDArray[np.float64]:
    """A smaller count gives the first series of a larger one."""
    phases = np.arange(length) * 2 * np.pi / 288 + np.arange(count)[:, None]
    noise = np.random.default_rng(0).standard_normal((count, length))
    return np.asarray(20 + 4 * np.sin(phases) + 0.5 * noise).round(2)


def write_long_table(path: Path, count: int, length: int) -> None:
    with path.open("w") as file:
        file.write("id,time,value\n")
        for index, series in enumerate(make_series(count, length).tolist()):
            file.writelines(f"{index},{step},{value}\n" for step, value in enumerate(series))


def write_rows(path: Path, count: int, length: int) -> None:
    series = make_series(min(count, DISTINCT_SERIES), length)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (count, length)})
        for first in range(0, count, len(series)):
            series[: count - first].tofile(file)


def time_tftrun(tftrun: Path, data: Path, out: Path, arguments: list[str]) -> Timing:
    out.unlink(missing_ok=True)
    command = [str(tftrun), "features.yaml", f"data={data}", f"out={out}", "--log=debug", *arguments]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    computing = re.search(r"computed the features of \d+ series in ([\d.]+) seconds", done.stderr)
    if done.returncode or not computing:
        sys.exit(done.stderr)
    return Timing(seconds, float(computing[1]))


def time_peer(name: str, feature_set: str, data: Path, out: Path) -> float:
    peer = importlib.import_module(name)
    settings = getattr(importlib.import_module(f"{name}.feature_extraction"), f"{feature_set.title()}FCParameters")()
    start = time.perf_counter()
    table = pd.read_csv(data)
    features = peer.extract_features(table, settings, None, "id", "time", n_jobs=0, disable_progressbar=True)
    features.to_csv(out, index_label="id")
    return time.perf_counter() - start


def matching_share(ours: Path, theirs: Path) -> float:
    wanted = pd.read_csv(theirs, index_col="id")
    got = pd.read_csv(ours, index_col="id", nrows=len(wanted))
    return float(np.isclose(got[wanted.columns], wanted, rtol=1e-6, atol=1e-9, equal_nan=True).mean())


def compare(options: argparse.Namespace, case: Case, scratch: Path) -> None:
    data = {name: scratch / f"{name}.csv" for name in case.counts}
    out = {name: scratch / f"{name}_features.csv" for name in case.counts}
    for name, count in case.counts.items():
        write_long_table(data[name], count, case.length)
    arguments = ["id=id", "time=time", f"set={case.set}", "--backend=cpu_openblas", "--threads=1"]
    peers = [name for name in case.counts if name != "tftrun"]
    rounds: dict[str, list[float]] = {name: [] for name in case.counts}
    for _ in range(options.rounds):
        rounds["tftrun"].append(time_tftrun(options.tftrun, data["tftrun"], out["tftrun"], arguments).whole)
        for name in peers:
            rounds[name].append(time_peer(name, case.set, data[name], out[name]))
    each = {name: statistics.median(seconds) / case.counts[name] for name, seconds in rounds.items()}
    print(f"{case.set}, {case.length} points: tftrun {1e3 * each['tftrun']:.3f} ms a series")
    for name in peers:
        ratio = each[name] / each["tftrun"]
        share = matching_share(out["tftrun"], out[name])
        print(f"  {name:10} {1e3 * each[name]:9.2f} ms {ratio:7.1f}x   {share:.2%} of its cells match", flush=True)


def run_peers(options: argparse.Namespace, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    write_long_table(scratch / "first.csv", 1, 100)
    for name in ("tsfresh", "tsfresh_rs"):
        time_peer(name, "comprehensive", scratch / "first.csv", scratch / "out.csv")
    for case in CASES:
        compare(options, case, scratch)


def run_npy(options: argparse.Namespace, scratch: Path) -> None:
    data = scratch / "series.npy"
    out = scratch / "features.npy"
    write_rows(data, options.series, options.length)
    arguments = [f"set={options.set}", f"--backend={options.backend}"]
    for _ in range(options.rounds):
        timing = time_tftrun(options.tftrun, data, out, arguments)
        shape = np.load(out, mmap_mode="r").shape
        if shape[0] != options.series:
            sys.exit(f"the features have the shape {shape}")
        print(f"{shape[0]} x {options.length} to {shape[1]} columns in {timing.whole:.2f} s;", end=" ")
        print(f"{shape[0] / timing.computing:,.0f} series a second while computing", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tftrun", type=Path, default=Path(__file__).parents[2] / "build/bin/tftrun")
    parser.add_argument("--rounds", type=int, default=3)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("peers").set_defaults(run=run_peers)
    npy = commands.add_parser("npy")
    npy.set_defaults(run=run_npy)
    npy.add_argument("--series", type=int, default=1_000_000)
    npy.add_argument("--length", type=int, default=288)
    npy.add_argument("--set", default="efficient")
    npy.add_argument("--backend", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.run(options, Path(scratch))


if __name__ == "__main__":
    main()
