"""Holds the JSON Schema to the loader. Usage: check_schema.py TFTRUN SCHEMA GRAPH_DIRECTORY"""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

# Each is the node `it` of a model with the input x, the parameter n and the table t.
RIGHT = [
    "{op: linear, in: x, width: $n}",
    "{op: linear, in: {x: {op: tanh, in: [x]}}, width: 1e1, weights: {weight: {op: tanh}}}",
    "{op: dropout, in: x, dropout: 1e-3, else: {op: tanh, in: x}, each: [a, b]}",
    "{op: zeros, shape: [batch, $n, 3]}",
    "{op: write_table, in: t, path: '${n}.csv'}",
]
WRONG = [
    "{op: linaer, in: x, width: 2}",
    "{op: fused_grn, in: x}",
    "{op: linear, in: x, width: 2, widht: 2}",
    "{op: linear, in: x, width: 0}",
    "{op: linear, in: x, width: 2.5}",
    "{op: linear, in: x, width: wide}",
    "{op: linear, in: x, width: [2, 3]}",
    "{op: linear, in: {y: x}, width: 2}",
    "{op: linear, in: x, width: 2, weights: {x: {op: tanh}}}",
    "{op: tanh, in: [{op: tanhh, in: x}]}",
    "{op: tanh, in: x, else: {op: tanh, in: x, dropout: 1}}",
    "{op: add, in: {a: x}}",
    "{op: dropout, in: x, dropout: 1.5}",
    "{op: read_table, path: a.csv, date_order: ydm}",
    "{in: x}",
]
FRAME = """
version: 1
inputs: [x]
params: {n: {type: int, default: 2}}
nodes: {t: {op: read_table, path: a.csv}, it: NODE}
"""


def loads(tftrun, text):
    """Whether the loader takes it. It then goes on to refuse a model that is run by itself."""
    Path("graph.yaml").write_text(text)
    result = subprocess.run([tftrun, "graph.yaml"], capture_output=True, text=True, check=False)
    return "makes this a model graph" in result.stderr


def faults(tftrun, schema, graphs):
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    known = schema["definitions"]["operator"]["enum"]
    shipped = sorted(path for path in graphs.rglob("*.yaml") if path.parent.name != "benchmarks")
    assert len(shipped) > 10
    for path in shipped:
        if path.name == "era_features.yaml" and "era_features" not in known:
            continue
        for error in validator.iter_errors(yaml.safe_load(path.read_text())):
            yield f"{path}: {list(error.absolute_path)}: {error.message[:200]}"
    for node in RIGHT + WRONG:
        text = FRAME.replace("NODE", node)
        verdicts = validator.is_valid(yaml.safe_load(text)), loads(tftrun, text)
        if verdicts != (node in RIGHT,) * 2:
            yield f"{node}: the schema and the loader say {verdicts}"


if __name__ == "__main__":
    found = list(faults(sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3])))
    sys.exit("\n".join(found) or None)
