#!/usr/bin/env python3
"""Trains on a large made-up table, and compares the peak resident memory with rows x columns x 4 bytes."""

import argparse
import datetime
import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LIMIT = 2.0
START = datetime.datetime(2015, 1, 1)
DISTINCT_VALUES = 10007


@dataclass(frozen=True)
class Layout:
    """A table's shape. With one series there is no column that names it."""

    series: int
    values: int
    seconds: int
    by_time: bool
    roles: str

    def columns(self) -> list[str]:
        return ["series"] * (self.series > 1) + ["time"] + [f"v{i}" for i in range(self.values)]


LAYOUTS = {
    "narrow": Layout(5000, 1, 3600, False, "series=series static=series target=v0"),
    "by_time": Layout(5000, 1, 3600, True, "series=series static=series target=v0"),
    "inputs": Layout(5000, 6, 3600, False, "series=series static=series target=v0 observed=v*"),
    "single": Layout(1, 1, 1, False, "target=v0"),
    "wide": Layout(1, 4, 1, False, "target=v* wide=true"),
}


def times(layout: Layout, count: int) -> Iterator[str]:
    clocks = [str(datetime.time(s // 3600, s // 60 % 60, s % 60)) for s in range(0, 86400, layout.seconds)]
    for first in range(0, count, len(clocks)):
        day = str((START + datetime.timedelta(days=first // len(clocks))).date())
        yield from (f"{day} {clock}" for clock in clocks[: count - first])


def write_table(path: Path, layout: Layout, rows: int) -> int:
    """Returns the rows that it wrote."""
    steps = rows // layout.series
    draws = random.Random(0)
    cells = [
        ",".join(f"{100 + 20 * math.sin(i * math.pi / 12) + draws.gauss(0, 3):.3f}" for _ in range(layout.values))
        for i in range(DISTINCT_VALUES)
    ]
    keys = [f"s{i}," for i in range(layout.series)] if layout.series > 1 else [""]
    with path.open("w") as table:
        table.write(",".join(layout.columns()) + "\n")
        if layout.by_time:
            for step, time in enumerate(times(layout, steps)):
                table.writelines(f"{key}{time},{cells[(step + i) % DISTINCT_VALUES]}\n" for i, key in enumerate(keys))
        else:
            for i, key in enumerate(keys):
                numbered = enumerate(times(layout, steps), i)
                table.writelines(f"{key}{time},{cells[step % DISTINCT_VALUES]}\n" for step, time in numbered)
    return steps * layout.series


def peak_and_seconds(command: list[str]) -> tuple[int, float]:
    """The peak resident bytes and the processor seconds of a command, which must succeed."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(command)}")
    return usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tftrun", default=str(Path(__file__).resolve().parents[2] / "build/bin/tftrun"))
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--layouts", nargs="+", choices=list(LAYOUTS), default=list(LAYOUTS))
    parser.add_argument("--directory", help="where to write each table, which takes up to 4 GB")
    parser.add_argument("--parquet", action="store_true", help="convert each table to Parquet first")
    parser.add_argument("settings", nargs="*", help="more parameters for forecast.yaml")
    options = parser.parse_args()

    print(f"{'layout':8} {'rows':>11} {'columns':>7} {'file MB':>8} {'peak MB':>8} {'ratio':>6} {'CPU s':>6}")
    worst = 0.0
    for name in options.layouts:
        layout = LAYOUTS[name]
        with tempfile.TemporaryDirectory(dir=options.directory) as directory:
            path = Path(directory, "table.csv")
            rows = write_table(path, layout, options.rows)
            if options.parquet:
                peak_and_seconds([options.tftrun, "convert.yaml", f"data={path}", f"out={directory}/table.parquet"])
                path.unlink()
                path = path.with_suffix(".parquet")
            command = [options.tftrun, "forecast.yaml", f"data={path}", "time=time", f"out={directory}/result"]
            command += ["steps=50", "holdout=24", "--log", "error", *layout.roles.split(), *options.settings]
            peak, seconds = peak_and_seconds(command)
            size = path.stat().st_size
        columns = len(layout.columns())
        ratio = peak / (rows * columns * 4)
        worst = max(worst, ratio)
        print(
            f"{name:8} {rows:11} {columns:7} {size / 1e6:8.0f} {peak / 1e6:8.0f} {ratio:6.2f} {seconds:6.0f}",
            flush=True,
        )
    if worst > LIMIT:
        sys.exit(f"the memory is over {LIMIT} times rows x columns x 4 bytes")


if __name__ == "__main__":
    main()
