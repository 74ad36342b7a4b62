"""How each op of the corpus is spelled in PyTorch. The twin of calls.cpp."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Args = dict[str, Any]
Call = Callable[[list[Any], Args], Any]


def direct(function: Callable[..., Any]) -> Call:
    """For an op that takes its inputs in order and its arguments by name."""
    return lambda x, a: function(*x, **a)


def with_numbers(function: Callable[..., Any], *names: str) -> Call:
    """For an op whose inputs may be numbers, which stand in the arguments under these names."""

    def call(x: list[Any], a: Args) -> Any:
        operands = [a[name] if tensor is None else tensor for tensor, name in zip(x, names, strict=True)]
        return function(*operands, **{name: value for name, value in a.items() if name not in names})

    return call


def over_dim(function: Callable[..., Any]) -> Call:
    """For an op that wants no `dim` at all rather than None."""
    return lambda x, a: function(*x) if a["dim"] is None else function(*x, **a)


def batch_norm(x: list[Any], a: Args) -> Any:
    result = functional.batch_norm(*x, **a)
    return result if x[1] is None else (result, x[1], x[2])


def python_slice(x: list[Any], a: Args) -> Any:
    return x[0][(slice(None),) * (a["dim"] % x[0].dim()) + (slice(a["start"], a["end"], a["step"]),)]


def names(text: str) -> list[str]:
    return text.split()


IN_TORCH = names("""neg abs exp log log1p sqrt rsqrt reciprocal square sin cos tanh sigmoid erf relu clamp
    maximum minimum matmul sum mean amax amin var std argmax argmin cumsum softmax log_softmax unsqueeze reshape
    permute flatten transpose select tril triu""")
IN_FUNCTIONAL = names("""silu leaky_relu elu gelu softplus linear one_hot pad embedding conv2d max_pool2d avg_pool2d
    adaptive_avg_pool2d scaled_dot_product_attention mse_loss l1_loss smooth_l1_loss nll_loss cross_entropy""")

CALLS: dict[str, Call] = {
    **{op: direct(getattr(torch, op)) for op in IN_TORCH},
    **{op: direct(getattr(functional, op)) for op in IN_FUNCTIONAL},
    **{op: with_numbers(getattr(torch, op), "input", "other") for op in names("add sub mul div eq ne lt le gt ge")},
    "pow": with_numbers(torch.pow, "input", "exponent"),
    "where": with_numbers(torch.where, "condition", "input", "other"),
    "masked_fill": lambda x, a: x[0].masked_fill(x[1], a["value"]),
    "logsumexp": lambda x, a: torch.logsumexp(x[0], a["dim"] or tuple(range(x[0].dim())), a["keepdim"]),
    "prod": over_dim(torch.prod),
    "squeeze": over_dim(torch.squeeze),
    "expand": lambda x, a: x[0].expand(a["size"]),
    "sum_to_size": lambda x, a: x[0].sum_to_size(a["size"]),
    "slice": python_slice,
    "cat": lambda x, a: torch.cat(x, **a),
    "stack": lambda x, a: torch.stack(x, **a),
    "split": lambda x, a: torch.split(x[0], a["split_sizes"] or a["split_size"], a["dim"]),
    "index_select": lambda x, a: torch.index_select(x[0], a["dim"], x[1]),
    "gather": lambda x, a: torch.gather(x[0], a["dim"], x[1]),
    "layer_norm": lambda x, a: functional.layer_norm(x[0], a["normalized_shape"], x[1], x[2], a["eps"]),
    "batch_norm": batch_norm,
    "binary_cross_entropy_with_logits": lambda x, a: functional.binary_cross_entropy_with_logits(
        *x[:3], pos_weight=x[3], **a
    ),
}
