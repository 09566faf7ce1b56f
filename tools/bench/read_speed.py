#!/usr/bin/env python3
"""Times the reading of large CSV files through `tftrun plan forecast.yaml`, which loads a table as a run does.

Each file is made up: a text id, a time, a category and five numbers a row. Rates are bytes over processor seconds of
one thread, with the file in the page cache. "reader" is the pass that parses every column, as the reader logs it.
"whole load" is the process: every pass, and laying the rows out as series.
"""

import argparse
import datetime
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

STEPS = 8760
DISTINCT_SERIES = 16
HEADER = ("store", "time", "weather", "load", "price", "temperature", "visitors", "promotion")
ROLES = ("series=store", "time=time", "target=load", "observed=weather,price,temperature,visitors,promotion")


@dataclass(frozen=True)
class Style:
    """How a program saves the table."""

    separator: str = ","
    decimal: str = "."
    time: str = "%Y-%m-%d %H:%M:%S"
    quote: str = ""
    ending: str = "\n"
    rounded: bool = True


STYLES = {
    "plain": Style(),
    "full-precision": Style(rounded=False),
    "european": Style(separator=";", decimal=",", time="%d.%m.%Y %H:%M", ending="\r\n"),
    "quoted": Style(quote='"', time="%Y-%m-%dT%H:%M:%SZ"),
}


def format_line(style: Style, cells: tuple[str, ...]) -> str:
    return style.separator.join(f"{style.quote}{cell}{style.quote}" for cell in cells) + style.ending


def make_series(style: Style, rng: random.Random) -> bytes:
    """A year of hours, with @ in place of the id."""
    start = datetime.datetime(2023, 1, 1)
    lines = []
    for step in range(STEPS):
        reals = ((rng.lognormvariate(5, 1.5), 3), (rng.uniform(1, 30), 2), (rng.gauss(8, 9), 1))
        numbers = [repr(round(value, digits) if style.rounded else value) for value, digits in reals]
        cells = (
            "@",
            (start + datetime.timedelta(hours=step)).strftime(style.time),
            rng.choice(("sun", "rain", "cloudy", "snow")),
            *(number.replace(".", style.decimal) for number in numbers),
            "" if rng.random() < 0.02 else str(int(rng.expovariate(0.01))),
            str(int(rng.random() < 0.1)),
        )
        lines.append(format_line(style, cells))
    return "".join(lines).encode()


def write_table(path: Path, style: Style, size_bytes: int) -> None:
    rng = random.Random(0)
    series = [make_series(style, rng) for _ in range(DISTINCT_SERIES)]
    with path.open("wb") as file:
        file.write(format_line(style, HEADER).encode())
        count = 0
        while file.tell() < size_bytes:
            file.write(series[count % DISTINCT_SERIES].replace(b"@", f"store_{count:05d}".encode()))
            count += 1


def time_load(tftrun: Path, path: Path) -> tuple[float, float]:
    """The processor seconds of the reader's widest pass, and of the process."""
    command = [str(tftrun), "plan", "forecast.yaml", f"data={path}", *ROLES, "categorical=weather"]
    command += ["--backend", "cpu_openblas", "--threads", "1", "--log", "debug"]
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = os.times()
    passes = re.findall(rf"read {len(HEADER)} columns of .* in ([\d.]+) processor seconds", done.stderr)
    if done.returncode or not passes:
        sys.exit(done.stderr)
    whole = after.children_user + after.children_system - before.children_user - before.children_system
    return float(passes[-1]), whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("styles", nargs="*", default=list(STYLES), help=f"any of {', '.join(STYLES)}")
    parser.add_argument("--tftrun", type=Path, default=Path(__file__).parents[2] / "build/bin/tftrun")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3, help="the median is reported")
    parser.add_argument("--keep", type=Path, help="a directory in which to leave the files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.styles:
            path = options.keep / f"{name}.csv" if options.keep else Path(scratch, "table.csv")
            write_table(path, STYLES[name], options.megabytes * 10**6)
            megabytes = path.stat().st_size / 1e6
            runs = [time_load(options.tftrun, path) for _ in range(options.repeats)]
            reader, whole = (megabytes / statistics.median(seconds) for seconds in zip(*runs, strict=True))
            print(
                f"{name:15} {megabytes:5.0f} MB   reader {reader:4.0f} MB/s   whole load {whole:4.0f} MB/s", flush=True
            )


if __name__ == "__main__":
    main()
