#!/usr/bin/env python3
"""Runs `tftrun bench montecarlo` beside its peers, and prints each one's steps a second and our ratio to it.

With --gpu-peer, the peers are that script's PyTorch loop and its fused CuPy kernels. Without, the peer is NumPy, and
both run on one core. Each figure is the best of several runs after a warm-up, from contract to price on the host.
"""

import argparse
import importlib.util
import json
import math
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

STEPS = 64
SPOT, STRIKE, RATE, VOLATILITY = 100.0, 100.0, 0.05, 0.2
# NumPy is fastest when its arrays stay in the cache.
NUMPY_CHUNK = 1 << 15


@dataclass
class Result:
    payoff: str
    program: str
    gigasteps_per_second: float
    call: float
    tftrun_is_faster_by: float = 1.0


def time_tftrun(command: list[str]) -> list[Result]:
    rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout)
    return [
        Result(row["case"], f"tftrun {row['backend']}", row["best_gigasteps_per_second"], row["call"]) for row in rows
    ]


def numpy_call(paths: int, is_asian: bool) -> float:
    generator = np.random.Generator(np.random.SFC64(1))
    drift = np.float32((RATE - VOLATILITY**2 / 2) / STEPS)
    spread = np.float32(VOLATILITY / math.sqrt(STEPS))
    payoffs = 0.0
    for first in range(0, paths, NUMPY_CHUNK):
        logarithm, total, change = np.zeros((3, min(NUMPY_CHUNK, paths - first)), np.float32)
        for _ in range(STEPS):
            generator.standard_normal(dtype=np.float32, out=change)
            change *= spread
            change += drift
            logarithm += change
            if is_asian:
                total += np.exp(logarithm, out=change)
        growth = total / STEPS if is_asian else np.exp(logarithm)
        payoffs += float(np.maximum(SPOT * growth - STRIKE, 0).sum(dtype=np.float64))
    return math.exp(-RATE) * payoffs / paths


def time_numpy(payoff: str, paths: int) -> list[Result]:
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        call = numpy_call(paths, payoff == "asian")
        seconds.append(time.perf_counter() - start)
    return [Result(payoff, f"NumPy {np.__version__}", paths * STEPS / min(seconds[1:]) / 1e9, call)]


def load_gpu_peer(path: Path) -> Callable[[str, int], list[Result]]:
    specification = importlib.util.spec_from_file_location("peer", path)
    if not specification or not specification.loader:
        raise SystemExit(f"{path} is no Python script")
    peer: Any = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(peer)
    peer.DEV, peer.GPU = "cuda", True

    def time_peer(payoff: str, paths: int) -> list[Result]:
        is_asian = int(payoff == "asian")
        fast = peer.mc_fused(paths, is_asian, 1)
        rows = {
            "PyTorch": peer.mc_torch(paths, is_asian),
            "CuPy": peer.mc_fused(paths, is_asian, 0),
            "CuPy fast-math": fast,
            "CuPy fast-math, kernel only": {**fast, "gsteps_s": paths * STEPS / fast["kernel_only_ms"] / 1e6},
        }
        return [Result(payoff, name, row["gsteps_s"], row[payoff]) for name, row in rows.items()]

    return time_peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    parser.add_argument("--gpu-peer", type=Path, help="gpu_qkernel_mc.py")
    parser.add_argument("--paths", type=int, help="by default 2^24 on a GPU, and 2^18 on one core")
    parser.add_argument("--out", type=Path, help="a JSON file for the results")
    given, for_tftrun = parser.parse_known_args()
    paths = given.paths or (1 << 24 if given.gpu_peer else 1 << 18)
    command = [given.tftrun, "bench", "montecarlo", f"paths={paths}", "--json", *for_tftrun]
    if not given.gpu_peer:
        command += ["--backend", "cpu_openblas", "--threads", "1"]
    time_peer = load_gpu_peer(given.gpu_peer) if given.gpu_peer else time_numpy

    results = []
    for ours in time_tftrun(command):
        for result in (ours, *time_peer(ours.payoff, paths)):
            result.tftrun_is_faster_by = ours.gigasteps_per_second / result.gigasteps_per_second
            results.append(result)
            print(
                f"{result.payoff:9} {result.program:28} {result.gigasteps_per_second:9.4g} Gsteps/s"
                f"  call {result.call:7.4f}  x{result.tftrun_is_faster_by:.2f}",
                flush=True,
            )
    if given.out:
        given.out.write_text(json.dumps([asdict(result) for result in results], indent=2) + "\n")


if __name__ == "__main__":
    main()
