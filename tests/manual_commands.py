#!/usr/bin/env python3
"""Runs each page's tftrun commands and whole graphs in their order, on made-up files and with short trainings.

A command that cannot run here has its parameters and options held to --help.
Usage: manual_commands.py BIN_DIRECTORY
"""

import datetime
import gzip
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A command starts an indented line, and goes on after a backslash and within double quotes.
COMMAND = re.compile(
    r'^ {4,}((?:\./run\.sh|(?:build/bin/)?tftrun |(?:mpirun|srun|docker) .* tftrun \S+\.yaml)(?:\\\n|"[^"]*"|.)*)',
    flags=re.M,
)
WHOLE_GRAPH = re.compile(r"^```yaml\n(version: .*?)^```", flags=re.M | re.S)
# Synopses; and what needs a launcher, a server or the example plugins, each of which has a suite of its own.
NOT_RUN = re.compile(r" \[[A-Za-z-]|^(mpirun|srun|docker) |postgres:|era_features|my_softplus|my_lloyd|--backend plain")
SHORTER = {
    "./run.sh": "tftrun forecast.yaml",
    "build/bin/tftrun": "tftrun",
    "search_seconds=300": "search_seconds=0.5",
    "hidden=128": "hidden=8",
    "payoff=asian": "payoff=asian paths=4096",
    "rows=50000000": "rows=20000",
    "--shapes 64,1024,4096": "--shapes 2,64,128 cold_megabytes=0.1 --seconds 0.01",
    "bench tft": "bench tft --shapes small --seconds 0.01",
}
TRAINING = re.compile(r"tftrun \S*(forecast|spectral_train|ternary_mlp|lettuce)\.yaml")


def shell(command):
    return subprocess.run(command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)


def write_csv(names, header, rows):
    text = "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]).encode()
    for name in names.split():
        Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)


def write_npy(name, rows):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': ({len(rows)}, {len(rows[0])})}}".ljust(117) + "\n"
    values = b"".join(struct.pack(f"<{len(row)}d", *row) for row in rows)
    Path(name).write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + values)


def numbers(count):
    return [round(random.uniform(1, 2), 3) for _ in range(count)]


def write_sales():
    """They reach today, for as_of=yesterday."""
    today = datetime.date.today()
    days = [(store, today + datetime.timedelta(day)) for store in "ab" for day in range(-250, 40)]
    rows = [[store, day, numbers(1)[0] if day <= today else "", *numbers(3), "north", "rain"] for store, day in days]
    header = "store,date,units,promotion,price,promo,region,weather"
    write_csv("sales.csv latest.csv recent.csv sales_to_date.csv", header, rows)
    write_csv("plan.csv", "store,date,price,promo", [[*key, *numbers(2)] for key in days if key[1] > today])
    write_csv("promotions.csv", "store,date,promotion", [[*key, 1] for key in days[::5]])
    write_csv("plain_sales.csv", "store,date,units", [row[:3] for row in rows])
    write_csv("prices.csv", "ticker,date,close,volume", [[*key, *numbers(2)] for key in days])
    write_csv("m4_hourly.csv.gz", "series,t,value", [["H1", t, *numbers(1)] for t in range(400)])


def write_sensors():
    times = [datetime.datetime(2024, 3, 1) + datetime.timedelta(minutes=30 * i) for i in range(1200)]
    write_csv("readings.csv", "machine,time,heat", [["m", time, *numbers(1)] for time in times[:50]])
    write_csv("meters.csv", "meter,time,load", [["m", time, *numbers(1)] for time in times])
    for names, header in [
        ("climate.csv tonight.csv GreenhouseClimate.csv", "Date,Tair,Rhair,PARin,Tpipe"),
        ("weather.csv", "Date,Tout,Iglob,Windsp"),
    ]:
        write_csv(names, header, [[time, *numbers(header.count(","))] for time in times])


def write_samples(page):
    inputs = ",".join("abcdefgh")
    rows = [[*numbers(8), i % 2] for i in range(30)]
    write_csv("train.csv test.csv digits.csv", f"{inputs},label", rows)
    if page.name == "svm.md":
        write_csv("train.csv test.csv new.csv", f"{inputs},kind,id", [[*row, f"s{i}"] for i, row in enumerate(rows)])
    for name in "train.npy", "test.npy", "series.npy", "x.npy", "w.npy":
        write_npy(name, rows[:9])
    write_csv("book.csv", "spot,strike,expiry,rate,dividend,volatility", [[100, 95, 1, 0.05, 0, 0.2]])


def unknown_names(command):
    graph = re.search(r"tftrun (\S+\.yaml)(.*)", command, flags=re.S)
    if graph:
        known, arguments = shell(f"tftrun {graph[1]} --help").stdout, graph[2]
    else:
        known, arguments = shell("tftrun bench --help; tftrun bench/quantum.yaml --help").stdout, command
    if "needs a plugin that is not installed" in known:
        return []
    known += shell("tftrun --help").stdout
    names = re.findall(r"[ \[](?:--(?:no-)?([a-z0-9-]+)|([a-z0-9_]+)=)", arguments)
    return [name for name in map("".join, names) if not re.search(rf"\b{name}\b", known)]


def fault_of(command, missing):
    if NOT_RUN.search(command) or any(re.search(pattern, command) for pattern in missing):
        print(f"  names only: {command}")
        return ", ".join(f"--help lacks {name}" for name in unknown_names(command))
    for long, short in SHORTER.items():
        command = command.replace(long, short)
    command = TRAINING.sub(r"\g<0> --params short.yaml", command)
    print(f"  {command}")
    run = shell(command)
    # doctor reports on the machine, whose problems are not the manual's.
    allowed = (0, 1) if command == "tftrun doctor" else (0,)
    return "" if run.returncode in allowed else f"status {run.returncode}\n{run.stdout}"


def commands_of(page):
    text = page.read_text(encoding="utf-8")
    commands = COMMAND.findall(text)
    for i, graph in enumerate(WHOLE_GRAPH.findall(text)):
        Path(f"graph_{i}.yaml").write_text(graph.replace("op: train,", "op: train, steps: 2,"))
        commands.append(f"tftrun graph_{i}.yaml" + (" data=sales.csv" if "$data" in graph else ""))
    return commands


def try_page(page, missing):
    commands = commands_of(page)
    if commands:
        print(page.name)
        write_sales()
        write_sensors()
        write_samples(page)
        Path("short.yaml").write_text("steps: 2\n")
    if any("sales.parquet" in command for command in commands):
        shell("tftrun convert.yaml data=plain_sales.csv out=sales.parquet")
    return [(page.name, command, fault_of(command, missing)) for command in commands]


def main():
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    os.environ["TFTRUN_BACKEND"] = "cpu_openblas"
    random.seed(0)
    findings = shell("tftrun doctor").stdout
    needs = {"duckdb": r"parquet|query=|lettuce", "libsvm": r"quantum_(svm|predict)"}
    missing = [pattern for library, pattern in needs.items() if not re.search(rf"^ok +{library}", findings, re.M)]
    results = []
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        with tempfile.TemporaryDirectory() as work:
            os.chdir(work)
            results += try_page(page, missing)
            os.chdir(ROOT)
    assert len(results) > 40, "the manual's commands were not found"
    return "\n".join(f"FAILED: {page}: {command}: {fault}" for page, command, fault in results if fault) or 0


if __name__ == "__main__":
    sys.exit(main())
