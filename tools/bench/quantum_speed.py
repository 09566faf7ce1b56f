#!/usr/bin/env python3
"""Times quantum_gram.yaml on the zz map beside its peers, and prints a JSON line for each comparison.

Both sides get the same samples, include the preparation of states, and report their fastest run after a warm-up.
tftrun's matrix ends in host memory, and its largest error against the peer's complex128 is part of each line.
Arguments that this script does not know go to tftrun.
"""

import argparse
import importlib.util
import itertools
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.float64]
PRECISIONS = ("fp32", "fp64")


@dataclass
class Tftrun:
    command: list[str]
    directory: Path

    def start(self, x: Matrix, name: str, *words: str) -> "subprocess.Popen[bytes]":
        np.save(self.directory / "x.npy", x)
        files = [f"data={self.directory}/x.npy", f"out={self.directory}/{name}.npy"]
        files.append(f"metrics={self.directory}/{name}.json")
        return subprocess.Popen([*self.command, "map=zz", *files, *words], stdout=subprocess.DEVNULL)

    def finish(self, process: "subprocess.Popen[bytes]", name: str) -> tuple[Matrix, dict[str, Any]]:
        if process.wait():
            raise SystemExit(f"tftrun ended with status {process.returncode}")
        facts = json.loads((self.directory / f"{name}.json").read_text())
        return np.load(self.directory / f"{name}.npy", mmap_mode="r"), facts

    def gram(self, x: Matrix, name: str, *words: str) -> tuple[Matrix, dict[str, Any]]:
        return self.finish(self.start(x, name, *words), name)


def say(**row: object) -> None:
    rounded = {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in row.items()}
    print(json.dumps(rounded), flush=True)


def cloud(samples: int, qubits: int) -> Matrix:
    """So narrow that the fidelities stay clear of 0, and an error shows."""
    return 1 + 0.1 / qubits * np.random.default_rng(1).random((samples, qubits))


def beside(facts: dict[str, Any], peer_seconds: float) -> dict[str, float]:
    """A process's first matrix also pays for its plans, kernels and memory."""
    return {
        "peer_ms": 1e3 * peer_seconds,
        "tftrun_ms": 1e3 * facts["warm_seconds"],
        "tftrun_is_faster_by": peer_seconds / facts["warm_seconds"],
        "tftrun_first_ms": 1e3 * facts["seconds"],
    }


def compare_on_gpu(options: argparse.Namespace, tftrun: Tftrun) -> None:
    spec = importlib.util.spec_from_file_location("peer", options.peer)
    if not spec or not spec.loader:
        raise SystemExit(f"{options.peer} is no Python file")
    peer: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(peer)
    peer.DEV, peer.GPU = "cuda", True
    torch = peer.torch
    for qubits, precision in itertools.product(options.qubits, PRECISIONS):
        theirs = peer.qkernel(options.samples, qubits, torch.float32 if precision == "fp32" else torch.float64)
        seconds = 1e-3 * (theirs["prep_ms"] + min(theirs["gram_half_ms"], theirs["gram_full_ms"]))
        x = peer.samples(options.samples, qubits)
        step = max(options.samples // 500, 1) | 1
        expected = peer.gram_full(peer.zz_states(x[::step], peer.zz_tables(qubits, torch.float64))).cpu().numpy()
        torch.cuda.empty_cache()
        matrix, facts = tftrun.gram(
            x.cpu().numpy(), "k", f"precision={precision}", f"repeats={2 if qubits > 13 else 5}"
        )
        error = float(np.abs(matrix[::step, ::step] - expected).max())
        say(
            qubits=qubits,
            precision=precision,
            **beside(facts, seconds),
            error=error,
            peer_error=theirs["max_err_vs_c128"],
        )


def with_qiskit(x: Matrix) -> Matrix:
    from qiskit.circuit.library import zz_feature_map
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    kernel = FidelityStatevectorKernel(feature_map=zz_feature_map(x.shape[1], reps=2), enforce_psd=False)
    return np.asarray(kernel.evaluate(x))


def with_pennylane(device: str, is_broadcast: bool, x: Matrix) -> Matrix:
    """As quick as it gets: one state for each sample, one gate for each pair, and one matrix product."""
    import pennylane as qml

    qubits = x.shape[1]

    def circuit(a: Matrix) -> object:
        for _ in range(2):
            for i in range(qubits):
                qml.Hadamard(i)
                qml.RZ(2 * a[..., i], i)
            for i, j in itertools.combinations(range(qubits), 2):
                qml.IsingZZ(2 * (math.pi - a[..., i]) * (math.pi - a[..., j]), [i, j])
        return qml.state()

    state = qml.QNode(circuit, qml.device(device, wires=qubits), diff_method=None)
    states = np.asarray(state(x) if is_broadcast else [state(sample) for sample in x])
    return np.asarray(np.abs(states @ states.conj().T) ** 2)


CPU_PEERS: dict[str, Callable[[Matrix], Matrix]] = {
    "qiskit": with_qiskit,
    "default.qubit": partial(with_pennylane, "default.qubit", True),
    "lightning.qubit": partial(with_pennylane, "lightning.qubit", False),
}


def compare_on_cpu(options: argparse.Namespace, tftrun: Tftrun) -> None:
    x = cloud(options.samples, options.qubits)
    for name in options.peers:
        compute = CPU_PEERS[name]
        compute(x[:2])
        seconds = math.inf
        for _ in range(options.runs):
            start = time.perf_counter()
            expected = compute(x)
            seconds = min(seconds, time.perf_counter() - start)
        for precision in PRECISIONS:
            matrix, facts = tftrun.gram(x, "k", f"precision={precision}", "repeats=20", "--backend", "cpu_openblas")
            say(peer=name, precision=precision, **beside(facts, seconds), error=float(np.abs(matrix - expected).max()))


def card_bytes(field: str) -> int:
    query = ["nvidia-smi", "--id=0", f"--query-gpu=memory.{field}", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query)) << 20


def compare_under_cap(options: argparse.Namespace, tftrun: Tftrun) -> None:
    """The peak is what nvidia-smi sees, so it includes the driver's context."""
    x = cloud(options.samples, options.qubits)
    precision = f"precision={options.precision}"
    free, free_facts = tftrun.gram(x, "free", precision)
    idle_bytes = card_bytes("used")
    process = tftrun.start(x, "capped", precision, "--vram-fraction", str(options.bytes / card_bytes("total")))
    peak_bytes = 0
    while process.poll() is None:
        peak_bytes = max(peak_bytes, card_bytes("used") - idle_bytes)
    capped, facts = tftrun.finish(process, "capped")
    say(
        precision=options.precision,
        cap_bytes=int(options.bytes),
        peak_bytes=peak_bytes,
        is_same_matrix=all(np.array_equal(one, other) for one, other in zip(free, capped, strict=True)),
        seconds=facts["seconds"],
        seconds_without_cap=free_facts["seconds"],
        state_tile=facts["state_tile"],
        states_prepared=facts["states_prepared"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tftrun", default="build/bin/tftrun")
    comparisons = parser.add_subparsers(required=True)
    gpu = comparisons.add_parser("gpu", help="beside PyTorch", allow_abbrev=False)
    gpu.add_argument("peer", help="the path of gpu_qkernel_mc.py")
    gpu.add_argument("--samples", type=int, default=8192)
    gpu.add_argument("--qubits", type=int, nargs="+", default=[12, 16])
    gpu.set_defaults(compare=compare_on_gpu)
    cpu = comparisons.add_parser("cpu", help="beside Qiskit and PennyLane", allow_abbrev=False)
    cpu.add_argument("--samples", type=int, default=256)
    cpu.add_argument("--qubits", type=int, default=12)
    cpu.add_argument("--peers", nargs="+", choices=CPU_PEERS, default=list(CPU_PEERS))
    cpu.add_argument("--runs", type=int, default=2, help="of each peer")
    cpu.set_defaults(compare=compare_on_cpu)
    cap = comparisons.add_parser("cap", help="with and without a cap on the card's memory", allow_abbrev=False)
    cap.add_argument("--samples", type=int, default=20000)
    cap.add_argument("--qubits", type=int, default=16)
    cap.add_argument("--precision", choices=PRECISIONS, default="fp32")
    cap.add_argument("--bytes", type=float, default=2e9)
    cap.set_defaults(compare=compare_under_cap)
    options, for_tftrun = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        command = [options.tftrun, "quantum_gram.yaml", "--log", "error", *for_tftrun]
        options.compare(options, Tftrun(command, Path(directory)))


if __name__ == "__main__":
    main()
