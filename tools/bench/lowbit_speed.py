#!/usr/bin/env python3
"""Runs `tftrun bench lowbit` beside a peer, with weights cold on both sides, and prints the ratios.

On a card the peer is gpu_lowbit.py, which times PyTorch. Without --peer, the CPU runs beside OpenBLAS's sgemv.
Arguments that this script does not know go to tftrun.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import time

import numpy as np

SIDE = 4096
PEER_CASES = {"linear_fp16": "fp16", "linear_fp32": "fp32", "int4pack_mm_bf16_g128": "int4"}

# Microseconds by shape and then by the peer's name.
PeerTimes = dict[str, dict[str, float]]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def time_pytorch(script: str) -> PeerTimes:
    times: PeerTimes = {}
    for line in output_of([sys.executable, script]).splitlines():
        row = json.loads(line)
        if row.get("case") in PEER_CASES and "us" in row:
            shape = ",".join(map(str, row["shape"]))
            times.setdefault(shape, {})[PEER_CASES[row["case"]]] = row["us"]
    return times


def time_sgemv(threads: int, cold_megabytes: int) -> PeerTimes:
    """The faster of the two orders in which the matrix may lie."""
    row_major, as_it_is, transposed = 101, 111, 112
    blas = ctypes.CDLL("libopenblas.so.0")
    blas.openblas_set_num_threads(threads)
    whole, real, address = ctypes.c_int, ctypes.c_float, ctypes.c_void_p
    blas.cblas_sgemv.argtypes = [*[whole] * 4, real, address, whole, address, whole, real, address, whole]
    random = np.random.default_rng(0)
    weights = random.random((cold_megabytes * 10**6 // (4 * SIDE**2) + 1, SIDE, SIDE), np.float32)
    x, y = random.random((2, SIDE), np.float32)

    def one_round(order: int) -> float:
        start = time.perf_counter()
        for weight in weights:
            blas.cblas_sgemv(
                row_major, order, SIDE, SIDE, 1, weight.ctypes.data, SIDE, x.ctypes.data, 1, 0, y.ctypes.data, 1
            )
        return 1e6 * (time.perf_counter() - start) / len(weights)

    best = min(statistics.median(one_round(order) for _ in range(9)) for order in (as_it_is, transposed))
    return {f"1,{SIDE},{SIDE}": {"sgemv": best}}


def print_ratios(peers: PeerTimes, command: list[str]) -> None:
    for shape, times in peers.items():
        print(f"peer {shape}: " + ", ".join(f"{name} {us:.1f} us" for name, us in times.items()), flush=True)
    copy, *rows = json.loads(output_of([*command, "--shapes", ",".join(peers)]))
    print(f"{copy['device']}; a copy moves {copy['gigabytes_per_second']:.0f} GB/s")
    for row in rows:
        ours = row["kernel_microseconds"]
        ratios = "".join(f"  {us / ours:5.2f}x {name}" for name, us in peers[row["case"].split()[0]].items())
        print(f"{row['case']:36} {ours:8.1f} us  {row['share_of_byte_floor']:4.0%} of the floor{ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    parser.add_argument("--peer", help="the path of gpu_lowbit.py")
    parser.add_argument("--threads", type=int, default=1, help="on the CPU, for both sides")
    parser.add_argument("--cold-megabytes", type=int, default=400, help="on the CPU: several times its largest cache")
    options, for_tftrun = parser.parse_known_args()
    command = [options.tftrun, "bench", "lowbit", "--json", "as=kernel", "kernels=tiled", *for_tftrun]
    if options.peer:
        print_ratios(time_pytorch(options.peer), command)
    else:
        command += [
            "--backend",
            "cpu_openblas",
            "--threads",
            str(options.threads),
            f"cold_megabytes={options.cold_megabytes}",
        ]
        print_ratios(time_sgemv(options.threads, options.cold_megabytes), command)


if __name__ == "__main__":
    main()
