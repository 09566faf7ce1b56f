#!/usr/bin/env python3
"""Writes the values that test_reference.c holds tftrun to, from a literal PyTorch TFT in float64.

The model follows arXiv:1912.09363 equation by equation, with none of tftrun's shortcuts: each variable has
its own layers, the LSTM steps through torch.nn.LSTMCell, and attention has a row for every position.

    python tests/reference/make_reference.py tests/fixtures
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

WIDTH, HEADS, BATCH, PAST, FUTURE = 16, 2, 5, 21, 4
QUANTILES = torch.tensor([0.1, 0.5, 0.9], dtype=torch.float64)
STEPS, RATE, DECAY, CLIP = 10, 1e-3, 0.1, 0.5


@dataclass(frozen=True)
class Case:
    """The levels of each variable, with 0 for a real."""

    static: tuple[int, ...]
    known: tuple[int, ...]
    observed: tuple[int, ...]
    padded: bool


CASES = {"full": Case((5, 0), (0, 4), (0, 3), True), "plain": Case((), (), (0,), False)}


class Weights:
    """Makes each weight, under tftrun's name and in its layout, when it is first asked for."""

    def __init__(self) -> None:
        self.by_name: dict[str, Tensor] = {}

    def get(self, name: str, *shape: int) -> Tensor:
        if name not in self.by_name:
            centre = 1.0 if name.endswith("gain") else 0.0
            values = centre + (2 * torch.rand(shape) - 1) * (0.3 if centre else shape[-1] ** -0.5)
            self.by_name[name] = values.double().requires_grad_()
        return self.by_name[name]


@dataclass(frozen=True)
class Block:
    """The weights of one use of a block. With `group`, they are one slice of weights stacked by variable."""

    weights: Weights
    prefix: str
    group: tuple[int, int] | None = None

    def get(self, slot: str, *shape: int) -> Tensor:
        if self.group is None:
            return self.weights.get(self.prefix + slot, *shape)
        return self.weights.get(self.prefix + slot, self.group[1], *shape)[self.group[0]]

    def dense(self, layer: str, x: Tensor, outputs: int, bias: bool = True) -> Tensor:
        weight = self.get(f"{layer}weight", outputs, x.shape[-1])
        return functional.linear(x, weight, self.get(f"{layer}bias", outputs) if bias else None)

    def gate(self, x: Tensor, skip: Tensor) -> Tensor:
        width = skip.shape[-1]
        total = skip + functional.glu(self.dense("glu_", x, 2 * width))
        return functional.layer_norm(total, (width,), self.get("gain", width), self.get("bias", width), 1e-3)

    def grn(self, x: Tensor, context: Tensor | None = None, outputs: int = 0) -> Tensor:
        inner = self.dense("input_", x, WIDTH)
        if context is not None:
            inner = inner + self.dense("context_", context, WIDTH, bias=False)[:, None]
        skip = self.dense("skip_", x, outputs) if outputs else x
        return self.gate(self.dense("hidden_", functional.elu(inner), WIDTH), skip)


def embed(block: Block, x: Tensor, levels: tuple[int, ...]) -> list[Tensor]:
    vectors = []
    for j, count in enumerate(levels):
        if count:
            vectors.append(block.get("table", sum(levels), WIDTH)[sum(levels[:j]) + x[..., j].long()])
        else:
            real = levels[:j].count(0)
            weight, bias = (block.get(slot, levels.count(0), WIDTH)[real] for slot in ("weight", "bias"))
            vectors.append(x[..., j, None] * weight + bias)
    return vectors


def select(weights: Weights, name: str, vectors: list[Tensor], context: Tensor | None) -> tuple[Tensor, Tensor]:
    count = len(vectors)
    values = torch.stack([Block(weights, f"{name}.each_", (j, count)).grn(e) for j, e in enumerate(vectors)], -2)
    shares = torch.ones_like(values[..., 0])
    if count > 1:
        shares = Block(weights, f"{name}.selector_").grn(torch.cat(vectors, -1), context, count).softmax(-1)
    return (shares[..., None] * values).sum(-2), shares


def lstm(block: Block, x: Tensor, state: tuple[Tensor, Tensor], valid: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    cell = torch.nn.LSTMCell(WIDTH, WIDTH, dtype=torch.float64)
    parameters = {
        "weight_ih": block.get("input_weight", 4 * WIDTH, WIDTH),
        "weight_hh": block.get("recurrent_weight", 4 * WIDTH, WIDTH),
        "bias_ih": block.get("bias", 4 * WIDTH),
        "bias_hh": torch.zeros(4 * WIDTH, dtype=torch.float64),
    }
    outputs = []
    for step in range(x.shape[1]):
        h, c = torch.func.functional_call(cell, parameters, (x[:, step], state))
        moves = valid[:, step, None] != 0
        state = torch.where(moves, h, state[0]), torch.where(moves, c, state[1])
        outputs.append(state[0])
    return torch.stack(outputs, 1), state


def attend(block: Block, theta: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    depth = WIDTH // HEADS
    queries = block.dense("query_", theta, WIDTH, bias=False).split(depth, -1)
    keys = block.dense("key_", theta, WIDTH, bias=False).split(depth, -1)
    hidden = torch.ones(PAST + FUTURE, PAST + FUTURE).triu(1).bool() | (valid == 0)[:, None]
    heads = [(q @ k.mT / depth**0.5).masked_fill(hidden, -1e30).softmax(-1) for q, k in zip(queries, keys, strict=True)]
    mean = torch.stack(heads).mean(0)
    return block.dense("output_", mean @ block.dense("value_", theta, depth, bias=False), WIDTH, bias=False), mean


def forward(weights: Weights, case: Case, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    def block(name: str) -> Block:
        return Block(weights, f"{name}.")

    out: dict[str, Tensor] = {}
    context: dict[str, Tensor] = {}
    if case.static:
        z, out["static"] = select(weights, "z", embed(block("e_static"), inputs["static"], case.static), None)
        context = {name: block(f"context/{name}").grn(z) for name in ("select", "enrich", "h", "c")}
    seen = embed(block("e_seen"), inputs["observed"], case.observed)
    future = torch.zeros(BATCH, FUTURE, WIDTH, dtype=torch.float64)
    if case.known:
        seen += embed(block("e_past"), inputs["known_past"], case.known)
        ahead = embed(block("e_past"), inputs["known_future"], case.known)
        future, out["future"] = select(weights, "future", ahead, context.get("select"))
    past, out["past"] = select(weights, "past", seen, context.get("select"))

    valid = torch.cat([inputs.get("valid", torch.ones(BATCH, PAST)), torch.ones(BATCH, FUTURE)], 1)
    zeros = torch.zeros(BATCH, WIDTH, dtype=torch.float64)
    encoded, state = lstm(block("encoder"), past, (context.get("h", zeros), context.get("c", zeros)), valid)
    decoded, _ = lstm(block("decoder"), future, state, valid[:, PAST:])
    phi = block("phi").gate(torch.cat([encoded, decoded], 1), torch.cat([past, future], 1))
    theta = block("theta").grn(phi, context.get("enrich"))
    beta, attention = attend(block("attend"), theta, valid)
    psi = block("psi").gate(block("mixed").grn(block("delta").gate(beta, theta)), phi)
    out["attention"] = attention[:, PAST:]
    out["forecast"] = block("head").dense("", psi[:, PAST:], len(QUANTILES))[:, :, None]

    present = inputs["target"].isfinite()
    error = inputs["target"][present][:, None] - out["forecast"][present]
    out["loss"] = torch.maximum(QUANTILES * error, (QUANTILES - 1) * error).sum()
    out["count"] = present.sum().double()
    return out


def make_inputs(case: Case) -> dict[str, Tensor]:
    def values(levels: tuple[int, ...], *shape: int) -> Tensor:
        return torch.stack([torch.randint(n, shape).float() if n else torch.randn(shape) for n in levels], -1).double()

    inputs = {"observed": values(case.observed, BATCH, PAST), "target": values((0,), BATCH, FUTURE)}
    if case.static:
        inputs["static"] = values(case.static, BATCH)
    if case.known:
        inputs["known_past"] = values(case.known, BATCH, PAST)
        inputs["known_future"] = values(case.known, BATCH, FUTURE)
    if case.padded:
        inputs["valid"] = (torch.arange(PAST) >= 4 * torch.arange(BATCH)[:, None]).double()
        inputs["target"][1, 2] = float("nan")
    return inputs


def write_case(path: Path, case: Case) -> None:
    torch.manual_seed(0)
    weights, inputs = Weights(), make_inputs(case)
    outputs = forward(weights, case, inputs)
    outputs["loss"].backward()
    groups = {
        "input": inputs,
        "output": outputs,
        "weight": {name: w.detach().clone() for name, w in weights.by_name.items()},
        "gradient": {name: torch.as_tensor(w.grad).clone() for name, w in weights.by_name.items()},
        "levels": {
            name: torch.tensor(levels)
            for name in inputs
            if (levels := getattr(case, name.partition("_")[0], None)) is not None
        },
    }
    optimiser = torch.optim.AdamW(weights.by_name.values(), RATE, weight_decay=DECAY)
    for _ in range(STEPS):
        optimiser.zero_grad()
        step = forward(weights, case, inputs)
        (step["loss"] / step["count"]).backward()
        torch.nn.utils.clip_grad_norm_(list(weights.by_name.values()), CLIP)
        optimiser.step()
    groups["trained"] = weights.by_name
    tensors = {
        f"{g}/{name}": t.detach().float().contiguous() for g, group in groups.items() for name, t in group.items()
    }
    save_file(tensors, path)


def main() -> None:
    for name, case in CASES.items():
        write_case(Path(sys.argv[1], f"pytorch_{name}.safetensors"), case)


if __name__ == "__main__":
    main()
