#!/usr/bin/env python3
"""Runs `tftrun bench tft` beside its PyTorch peers, and writes speed.json, speed.csv and speed.svg.

The peers are two scripts that know the same shapes: tft_torch.py, a TFT tuned by hand, and tft_forecasting.py, which
times pytorch-forecasting. Arguments that this script does not know go to tftrun.
"""

import argparse
import csv
import html
import json
import re
import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass, fields
from pathlib import Path

OURS = "tftrun"
PEER_LINE = re.compile(r"^(\S+)\s+(\S+)\s+(\w+)\s+(\d+) samples/s\s+([\d.]+) ms/step")


@dataclass
class Result:
    shape: str
    task: str
    program: str
    mode: str
    samples_per_second: float
    milliseconds_per_batch: float
    spread: float | None = None
    memory_mebibytes: float | None = None
    startup_seconds: float | None = None
    share_of_limit: float | None = None
    tftrun_is_faster_by: float | None = None


def output_of(command: list[str]) -> str:
    print("$", shlex.join(command), file=sys.stderr, flush=True)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{command[0]} ended with status {done.returncode}\n{done.stdout}")
    return done.stdout


def time_tftrun(command: list[str], shape: str, task: str) -> Result:
    (row,) = json.loads(output_of([*command, "--shapes", shape, "--tasks", task]))
    measured = {field.name: row[field.name] for field in fields(Result) if field.name in row}
    return Result(program=OURS, mode=f"{row['backend']} {row['precision']}", **measured)


def number_after(pattern: str, line: str, scale: float = 1) -> float | None:
    found = re.search(pattern, line)
    return float(found[1]) * scale if found else None


def time_peer(program: str, command: list[str], shape: str, task: str) -> list[Result]:
    """One result for each mode that the command names."""
    printed = output_of([sys.executable, *command, "--shapes", shape, *(["--batch", "1"] if task == "single" else [])])
    results = [
        Result(
            shape,
            task,
            program,
            found[2],
            float(found[4]),
            float(found[5]),
            spread=number_after(r"spread (\d+)%", line, 0.01),
            memory_mebibytes=number_after(r"peak (\d+) MiB", line),
            startup_seconds=number_after(r"setup ([\d.]+)s", line),
        )
        for line in printed.splitlines()
        if (found := PEER_LINE.match(line))
    ]
    if not results or "FAILED" in printed:
        raise SystemExit(f"{program} failed:\n{printed}")
    return results


def time_case(options: argparse.Namespace, for_tftrun: list[str], shape: str, task: str) -> list[Result]:
    ours = time_tftrun([options.tftrun, "bench", "tft", "--json", "--log", "error", *for_tftrun], shape, task)
    peers = []
    if options.torch:
        tasks = ["--tasks", "train" if task == "train" else "infer"]
        peers += time_peer("PyTorch", [*shlex.split(options.torch), *tasks], shape, task)
    if options.forecasting:
        tasks = ["--tasks", "fit" if task == "train" else "infer"]
        peers += time_peer("pytorch-forecasting", [*shlex.split(options.forecasting), *tasks], shape, task)
    for peer in peers:
        # The peers print whole samples, so at low rates their times are the more exact.
        peer.tftrun_is_faster_by = peer.milliseconds_per_batch / ours.milliseconds_per_batch
    return [ours, *peers]


def describe(result: Result) -> str:
    memory = f", {result.memory_mebibytes:.0f} MiB" if result.memory_mebibytes else ""
    ratio = f"; tftrun is {result.tftrun_is_faster_by:.2f} times as fast" if result.tftrun_is_faster_by else ""
    return f"{result.samples_per_second:,.0f} samples/s{memory}{ratio}"


def plot(cases: list[list[Result]]) -> str:
    """A group of bars for each case, on a scale of its own."""
    label_width, bar_width, line_height = 270, 300, 22
    parts = []
    y = 0
    for case in cases:
        y += line_height + 10
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{html.escape(case[0].shape)}: {case[0].task}</text>')
        fastest = max(result.samples_per_second for result in case)
        for result in case:
            y += line_height
            length = bar_width * result.samples_per_second / fastest
            colour = "#1f6fb2" if result.program == OURS else "#a8b0b8"
            parts += [
                f'<text x="20" y="{y}">{html.escape(f"{result.program} {result.mode}")}</text>',
                f'<rect x="{label_width}" y="{y - 13}" width="{length:.1f}" height="17" fill="{colour}"/>',
                f'<text x="{label_width + length + 8:.1f}" y="{y}">{describe(result)}</text>',
            ]
    size = f'width="980" height="{y + line_height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def write_files(out: Path, cases: list[list[Result]]) -> None:
    rows = [asdict(result) for case in cases for result in case]
    out.mkdir(parents=True, exist_ok=True)
    (out / "speed.json").write_text(json.dumps(rows, indent=2) + "\n")
    (out / "speed.svg").write_text(plot(cases))
    with (out / "speed.csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, [field.name for field in fields(Result)])
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    parser.add_argument("--shapes", default="electricity,electricity-large,wide")
    parser.add_argument("--tasks", default="train,infer", help="of train, infer and single")
    parser.add_argument("--torch", help='tft_torch.py and its options, such as "tft_torch.py --modes compile-bf16"')
    parser.add_argument("--forecasting", help="tft_forecasting.py and its options")
    parser.add_argument("--out", type=Path, default=Path("speed"))
    options, for_tftrun = parser.parse_known_args()
    cases = []
    for shape in options.shapes.split(","):
        for task in options.tasks.split(","):
            cases.append(time_case(options, for_tftrun, shape, task))
            for result in cases[-1]:
                print(f"{shape} {task}: {result.program} {result.mode}: {describe(result)}", flush=True)
            # After each case, so that a run that is cut short keeps what it has.
            write_files(options.out, cases)


if __name__ == "__main__":
    main()
