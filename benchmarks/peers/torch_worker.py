"""Builds the cases in PyTorch: eager, with fused optimizers."""

import itertools
import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch.distributions import Categorical, Normal

from benchmarks.cases import Case
from benchmarks.peers.serve import BATCHES, Call, seconds_per_call, serve
from benchmarks.peers.torch_models import build_model, read_idx

warnings.filterwarnings("ignore", "Using a target size")  # The broadcast cases mean to broadcast.


def draw_batch(case: Case, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    shape = case["input"]
    if "tokens" in case:
        return torch.randint(case["tokens"], shape), torch.randint(case["outputs"], [math.prod(shape)])
    x = torch.randn(shape, dtype=dtype)
    if x.dim() == 4:
        x = x.contiguous(memory_format=torch.channels_last)
    if case["loss"] == "mse_loss":
        return x, torch.randn(shape[0], case["outputs"], dtype=dtype)
    return x, torch.randint(case["outputs"], shape[:1])


def model_call(case: Case) -> tuple[Call, int]:
    dtype = getattr(torch, case["dtype"])
    model = build_model(case["layers"]).to(dtype)
    optimizer = getattr(torch.optim, case["optimizer"])(model.parameters(), lr=case["lr"], fused=True)
    criterion = getattr(F, case["loss"])
    batches = itertools.cycle([draw_batch(case, dtype) for _ in range(BATCHES)])
    path = Path(case.get("path", "")) / "torch.safetensors"

    def descend(loss: torch.Tensor) -> float:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    def train() -> float:
        x, y = next(batches)
        return descend(criterion(model(x), y))

    def train_in_bf16() -> float:
        x, y = next(batches)
        with torch.autocast("cpu", torch.bfloat16):
            loss = criterion(model(x), y)
        return descend(loss)

    def penalty() -> float:
        x, y = next(batches)
        x = x.detach().requires_grad_()
        output = model(x)
        (slope,) = torch.autograd.grad(output.sum(), x, create_graph=True)
        return descend(criterion(output, y) + slope.square().mean())

    def infer() -> torch.Tensor:
        with torch.inference_mode():
            return model(next(batches)[0])

    def save() -> None:
        safetensors.torch.save_file({name: value.contiguous() for name, value in model.state_dict().items()}, path)

    def load() -> None:
        model.load_state_dict(safetensors.torch.load_file(path))

    if case["task"] == "load":
        save()
    model.train(case["task"] != "infer")
    calls: dict[str, Call] = {"penalty": penalty, "infer": infer, "save": save, "load": load}
    calls["train"] = train_in_bf16 if case["precision"] == "bf16" else train
    return calls[case["task"]], sum(p.numel() for p in model.parameters())


def draw_input(spec: dict[str, Any], dtype: torch.dtype) -> torch.Tensor:
    shape = list(spec["shape"])
    if spec["transposed"]:
        shape[-2:] = shape[-1], shape[-2]
    match spec["values"]:
        case "index":
            return torch.randint(spec["high"], shape)
        case "mask":
            return torch.rand(shape) < 0.5
        case "normal":
            values = torch.randn(shape, dtype=dtype)
        case "weight":
            values = torch.randn(shape, dtype=dtype) / math.sqrt(shape[-1])
        case kind:
            values = torch.rand(shape, dtype=dtype) + (0.5 if kind == "positive" else 0)
    return values.requires_grad_(spec["grad"])


def unroll(op: str, x: torch.Tensor, *weights: torch.Tensor) -> Any:
    """One recurrent layer with biases, from a state of zeros."""
    h = x.new_zeros(1, x.size(1), weights[1].size(1))
    return getattr(torch, op)(x, (h, h) if op == "lstm" else h, weights, True, 1, 0.0, True, False, False)[0]


def torch_function(op: str, args: dict[str, Any]) -> Any:
    """The op with its arguments bound, as a function of the inputs that gives the first output."""
    spelled_otherwise = {
        "cat": lambda *x: torch.cat(x, args["dim"]),
        "stack": lambda *x: torch.stack(x, args["dim"]),
        "expand": lambda x: x.expand(args["size"]),
        "sum_to_size": lambda x: x.sum_to_size(args["size"]),
        "slice": lambda x: x.narrow(args["dim"], args["start"], args["end"] - args["start"]),
        "split": lambda x: x.split(args["split_size"], args["dim"])[0],
        "index_select": lambda x, index: x.index_select(args["dim"], index),
        "gather": lambda x, index: x.gather(args["dim"], index),
        "layer_norm": lambda x, weight, bias: F.layer_norm(x, args["normalized_shape"], weight, bias),
        "rms_norm": lambda x, weight: F.rms_norm(x, args["normalized_shape"], weight, args["eps"]),
        "group_norm": lambda x, weight, bias: F.group_norm(x, args["num_groups"], weight, bias),
        "instance_norm": lambda x, weight, bias: F.instance_norm(x, weight=weight, bias=bias),
        "sort": lambda x: torch.sort(x, stable=True, **args)[0],
        "topk": lambda x: torch.topk(x, **args)[0],
        "unbind": lambda x: x.unbind(args["dim"])[0],
        "chunk": lambda x: x.chunk(**args)[0],
        "meshgrid": lambda *x: torch.stack(torch.meshgrid(x, indexing="ij")),
        "repeat": lambda x: x.repeat(args["repeats"]),
        "index_add": lambda x, index, source: x.index_add(args["dim"], index, source),
        "scatter": lambda x, index, source: x.scatter(args["dim"], index, source),
        "scatter_add": lambda x, index, source: x.scatter_add(args["dim"], index, source),
        "subscript": lambda x, index: x[index],
        "einsum": lambda *x: torch.einsum(args["equation"], *x),
        "vector_norm": lambda x: torch.linalg.vector_norm(x, float(args["ord"]), args["dim"]),
        "Categorical.sample": lambda x: Categorical(logits=x).sample(),
        "Categorical.log_prob": lambda x, value: Categorical(logits=x).log_prob(value),
        "Categorical.entropy": lambda x: Categorical(logits=x).entropy(),
        "Normal.rsample": lambda loc, scale: Normal(loc, scale).rsample(),
        "Normal.log_prob": lambda loc, scale, value: Normal(loc, scale).log_prob(value),
        **{name: partial(unroll, name) for name in ["rnn_tanh", "gru", "lstm"]},
    }
    if op in spelled_otherwise:
        return spelled_otherwise[op]
    op = {"pad_mode": "pad", "cross_entropy_nd": "cross_entropy"}.get(op, op)
    given = {name: value for name, value in args.items() if value is not None and (name, value) != ("keepdim", False)}
    return partial(getattr(F if hasattr(F, op) else torch, op), **given)


def op_call(case: Case, channels_last: bool = False) -> Call:
    def laid_out(x: torch.Tensor) -> torch.Tensor:
        if not channels_last or x.dim() != 4:
            return x
        return x.detach().contiguous(memory_format=torch.channels_last).requires_grad_(x.requires_grad)

    specs = [spec for spec in case["inputs"] if spec]
    stored = [laid_out(draw_input(spec, getattr(torch, case["dtype"]))) for spec in specs]
    leaves = [tensor for tensor in stored if tensor.requires_grad]
    function = torch_function(case["op"], case["args"])
    forward: Any = partial(function, *stored)
    if any(spec["transposed"] for spec in specs):
        pairs = [(tensor, spec["transposed"]) for tensor, spec in zip(stored, specs, strict=True)]

        def forward() -> torch.Tensor:
            return function(*[tensor.mT if transposed else tensor for tensor, transposed in pairs])

    output = forward()
    if not output.requires_grad:
        return forward
    seed = laid_out(torch.randn(output.shape, dtype=output.dtype))
    return lambda: torch.autograd.grad(forward(), leaves, seed)


def in_better_format(case: Case) -> Call:
    calls = [op_call(case), op_call(case, channels_last=True)]
    return min(calls, key=lambda call: min(seconds_per_call(call, 0.002) for _ in range(3)))


def embedding_call(case: Case) -> Call:
    table = torch.nn.Embedding(*case["table"], sparse=True)
    optimizer = torch.optim.SGD(table.parameters(), lr=1e-3)
    batches = itertools.cycle(torch.randint(case["table"][0], [BATCHES, case["rows"]]))

    def step() -> None:
        optimizer.zero_grad()
        table(next(batches)).square().sum().backward()
        optimizer.step()

    return step


def select_call(case: Case) -> Call:
    x = torch.randn(case["shape"], requires_grad=True)

    def loop() -> None:
        state = x[0]
        for step in range(1, len(x)):
            state = torch.tanh(state + x[step])
        torch.autograd.grad(state.sum(), x)

    return loop


def read_call(path: Path) -> Call:
    if path.is_dir():
        return lambda: [read_idx(path, split) for split in ["train", "t10k"]]
    if path.suffix == ".npz":
        return lambda: dict(np.load(path))
    return lambda: np.loadtxt(path, np.uint8, delimiter=",", skiprows=1)


def build(case: Case) -> tuple[Call, int]:
    torch.manual_seed(0)
    if case["kind"] == "model":
        return model_call(case)
    if case["kind"] == "read":
        return read_call(Path(case["path"])), 0
    if case.get("either_format"):
        return in_better_format(case), 0
    makers: dict[str, Callable[[Case], Call]] = {"op": op_call, "embedding": embedding_call, "select": select_call}
    return makers[case["kind"]](case), 0


if __name__ == "__main__":
    serve(f"PyTorch {torch.__version__}", build)
