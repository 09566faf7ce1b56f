#!/usr/bin/env python3
"""Scores `tftrun forecast.yaml` on M4 hourly, ETT and Stallion under their published protocols.

docs/accuracy.md gives the protocols and says where the data comes from. Other arguments go to tftrun.
"""

import argparse
import csv
import gzip
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

SETTINGS = Path(__file__).resolve().parents[2] / "configs" / "benchmarks"
DECILES = "quantiles=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9"
FLAGS = (
    "easter_day,good_friday,new_year,christmas,labor_day,independence_day,revolution_day_memorial,regional_games,"
    "fifa_u_17_world_cup,football_gold_cup,beer_capital,music_fest"
)

Row = dict[str, str]


def read_rows(path: Path) -> Iterator[Row]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        yield from csv.DictReader(file)


def read_ett(data: Path) -> Iterator[Row]:
    """Each column of each file is a series."""
    for name in ("ETTh1.csv", "ETTh2.csv.gz"):
        for row in read_rows(data / name):
            date = row.pop("date")
            for column, value in row.items():
                yield {"series": f"{name[:5]}_{column}", "date": date, "value": value}


@dataclass(frozen=True)
class Protocol:
    """Rows come in the order of time. `roles` is all that a run with the defaults is told."""

    read: Callable[[Path], Iterator[Row]]
    series: tuple[str, ...]
    target: str
    horizon: int
    season: int
    holdout: int
    roles: tuple[str, ...]


PROTOCOLS = {
    "m4_hourly": Protocol(
        lambda data: read_rows(data / "m4_hourly.csv.gz"), ("series",), "value", 48, 24, 48, ("time=t",)
    ),
    "ett": Protocol(read_ett, ("series",), "value", 168, 24, 3360, ("time=date",)),
    "stallion": Protocol(
        lambda data: read_rows(data / "stallion.csv.gz"),
        ("agency", "sku"),
        "volume",
        6,
        12,
        6,
        (
            "time=date",
            "static=agency,sku,avg_population_2017,avg_yearly_household_income_2017",
            "categorical=agency,sku",
            f"known=price_regular,discount_in_percent,{FLAGS}",
            "observed=industry_volume,soda_volume,avg_max_temp",
        ),
    ),
}

History = dict[tuple[str, ...], list[float]]


def write_table(protocol: Protocol, data: Path, path: Path, validating: bool) -> History:
    """Writes the table and returns each series' targets. For validation, the test period is left out of both."""
    rows: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in protocol.read(data):
        rows[tuple(row[name] for name in protocol.series)].append(row)
    kept = {key: whole[: -protocol.holdout] if validating else whole for key, whole in rows.items()}
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(next(iter(kept.values()))[0]))
        writer.writeheader()
        for series in kept.values():
            writer.writerows(series)
    return {key: [float(row[protocol.target]) for row in series] for key, series in kept.items()}


def seasonal_units(values: list[float], season: int) -> list[float]:
    """For each origin, the mean size of the changes over one season before it."""
    units = [0.0] * (season + 1)
    total = 0.0
    for count, (earlier, later) in enumerate(zip(values, values[season:], strict=False), 1):
        total += abs(later - earlier)
        units.append(total / count)
    return units


def score(protocol: Protocol, history: History, backtest: Path) -> dict[str, float]:
    """Scores the written forecasts against the published values, apart from tftrun's own scorer."""
    forecasts: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in read_rows(backtest):
        forecasts[tuple(row[name] for name in protocol.series)].append(row)
    terms: dict[str, list[float]] = defaultdict(list)
    for key, values in history.items():
        units = seasonal_units(values, protocol.season)
        start = len(values) - protocol.holdout
        for step, (actual, row) in enumerate(zip(values[start:], forecasts[key], strict=True)):
            errors = {float(name[1:]): actual - float(cell) for name, cell in row.items() if name.startswith("q0.")}
            unit = units[start + step - step % protocol.horizon]
            terms["mae"].append(abs(errors[0.5]))
            if unit > 0:
                terms["mase"].append(abs(errors[0.5]) / unit)
                terms["sql"].append(statistics.fmean(2 * max(q * e, (q - 1) * e) for q, e in errors.items()) / unit)
    return {name: statistics.fmean(values) for name, values in terms.items()}


def protocol_arguments(protocol: Protocol, table: Path) -> list[str]:
    return [
        *(f"data={table}", f"series={','.join(protocol.series)}", f"target={protocol.target}", *protocol.roles),
        *(f"horizon={protocol.horizon}", f"season={protocol.season}", f"holdout={protocol.holdout}"),
    ]


def describe(scores: dict[str, float], with_sql: bool) -> str:
    return f"MASE {scores['mase']:.3f}  MAE {scores['mae']:.4g}" + (f"  SQL {scores['sql']:.3f}" if with_sql else "")


def measure(name: str, options: argparse.Namespace, extra: list[str], directory: Path) -> None:
    protocol = PROTOCOLS[name]
    table = directory / "table.csv"
    history = write_table(protocol, options.data, table, options.validation)
    settings = [] if options.defaults else ["--params", str(SETTINGS / f"{name}.yaml"), DECILES]
    command = [options.tftrun, "forecast.yaml", "--log", "error", *protocol_arguments(protocol, table), *settings]
    runs = []
    for seed in options.seeds.split(","):
        start = time.monotonic()
        subprocess.run([*command, *extra, f"seed={seed}", f"out={directory}"], check=True, stdout=subprocess.DEVNULL)
        seconds = time.monotonic() - start
        runs.append(score(protocol, history, directory / "backtest.csv"))
        metrics = json.loads((directory / "metrics.json").read_text())
        print(
            f"{name} seed {seed}: {describe(runs[-1], not options.defaults)}  (tftrun's MASE "
            f"{metrics['scores']['mase']:.3f}, naive {metrics['naive']['mase']:.6f}; "
            f"{metrics['backend']} {metrics['precision']}, {seconds:.0f} s)",
            flush=True,
        )
    means = {key: statistics.fmean(run[key] for run in runs) for key in runs[0]}
    error = statistics.stdev(run["mase"] for run in runs) / len(runs) ** 0.5 if len(runs) > 1 else float("nan")
    size = (directory / "model.safetensors").stat().st_size
    print(f"{name} mean: {describe(means, not options.defaults)}", flush=True)
    print(f"{name}: MASE's standard error is {error:.3f}, and the model has {size} bytes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, required=True, help="the directory of the four data files")
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    parser.add_argument("--sets", default=",".join(PROTOCOLS))
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--defaults", action="store_true", help="give only the roles, the horizon and the season")
    parser.add_argument("--validation", action="store_true", help="cut the test period off and score the one before")
    options, for_tftrun = parser.parse_known_args()
    for name in options.sets.split(","):
        with tempfile.TemporaryDirectory() as directory:
            measure(name, options, for_tftrun, Path(directory))


if __name__ == "__main__":
    main()
