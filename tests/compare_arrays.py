"""Holds the reader and the writers of .npy files to NumPy: every type, byte order, memory order and header version."""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77

try:
    import numpy as np
except ImportError:
    print("skipped: this Python lacks numpy")
    sys.exit(SKIPPED)

WIDENED = {"i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8"}
TYPES = ["b1", "u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
random = np.random.default_rng(1)


def values(code, shape):
    if code[0] in "iu":
        limits = np.iinfo(code)
        return random.integers(limits.min, min(limits.max, 2**63 - 1), shape, code, endpoint=True)
    if code == "b1":
        return np.asarray(random.random(shape) < 0.5)
    spread = random.normal(size=shape) * 10.0 ** random.integers(-7, 4, shape)
    return np.asarray(spread + (1j * random.normal(size=shape) if code[0] == "c" else 0)).astype(code)


cases = [(code, end, order, (3, 4, 5)) for code, end, order in itertools.product(TYPES, "<>", "CF")]
cases += [("f8", "<", "C", ()), ("i4", ">", "C", (7,)), ("f4", "<", "C", (3, 70000)), ("i2", ">", "F", (70001, 16))]

with tempfile.TemporaryDirectory() as directory:
    out = Path(directory)
    arrays, graph = [], ["version: 1", "nodes:"]
    for i, (code, end, order, shape) in enumerate(cases):
        arrays.append(values(code, shape).astype(end + code, order=order))
        with (out / f"{i}.npy").open("wb") as file:
            np.lib.format.write_array(file, arrays[i], version=(i % 3 + 1, 0))
        graph.append(f"  a{i}: {{op: write_array, in: {{op: read_array, path: {i}.npy}}, path: a{i}.npy}}")
        if code[0] != "c":
            graph.append(f"  t{i}: {{op: write_table, in: {{op: read_table, path: {i}.npy}}, path: t{i}.npy}}")
    (out / "copy.yaml").write_text("\n".join(graph))
    subprocess.run([sys.argv[1], "copy.yaml", "--log", "error"], cwd=out, check=True)

    for i, (case, array) in enumerate(zip(cases, arrays, strict=True)):
        code = case[0]
        copy = np.load(out / f"a{i}.npy")
        assert copy.dtype == WIDENED.get(code, code) and copy.shape == array.shape, case
        assert np.array_equal(copy, array.astype(copy.dtype)), case
        if code[0] != "c":
            table = np.load(out / f"t{i}.npy")
            rows = np.atleast_1d(array)
            assert table.dtype == ("f4" if code in ("f2", "f4") else "f8"), case
            assert np.array_equal(table, rows.reshape(len(rows), -1).astype(table.dtype)), case
