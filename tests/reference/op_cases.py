"""The op cases of the compact corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nan
from typing import Any

import torch
from torch import Tensor, randn

from tests.reference.torch_calls import Args, names

REDUCTIONS = ("none", "mean", "sum")


@dataclass
class Case:
    op: str
    inputs: tuple[Tensor | None, ...]
    args: Args
    constants: tuple[int, ...] = ()  # The floating-point inputs that PyTorch has no gradient for.
    refused: bool = False


def case(op: str, *inputs: Tensor | None, constants: tuple[int, ...] = (), refused: bool = False, **args: Any) -> Case:
    return Case(op, inputs, args, constants, refused)


def floats(*values: Any) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def positive(*shape: int) -> Tensor:
    return torch.rand(shape) * 2 + 0.25


def ints(high: int, *shape: int) -> Tensor:
    return torch.randint(high, shape)


def mask(*shape: int) -> Tensor:
    return torch.rand(shape) < 0.6


def tied(*shape: int) -> Tensor:
    return ints(3, *shape).float() - 1


def unary() -> Iterator[Case]:
    plain = names("neg abs exp log log1p sqrt rsqrt reciprocal square sin cos tanh sigmoid erf relu silu")
    variants: list[tuple[str, Args]] = [(op, {}) for op in plain]
    variants += [("leaky_relu", {"negative_slope": 0.2}), ("elu", {"alpha": 1.5})]
    variants += [("gelu", {"approximate": kind}) for kind in ("none", "tanh")]
    variants += [("softplus", {"beta": 1.0, "threshold": 20.0}), ("softplus", {"beta": 3.0, "threshold": 2.0})]
    variants += [("clamp", {"min": low, "max": high}) for low, high in ((-1.0, 0.5), (None, 0.0), (0.5, -0.5))]
    for op, args in variants:
        for x in (randn(()), randn(0, 3), randn(3, 13) * 2, positive(19), floats(0, -0.0, 1, -1, 1e-4, 30, -30)):
            yield case(op, x, **args)
    for op in names("neg exp log sqrt tanh sigmoid relu"):
        yield case(op, floats(inf, -inf, nan))
    yield case("clamp", randn(3), min=None, max=None, refused=True)


def binary() -> Iterator[Case]:
    shapes = (((), ()), ((2, 19), (2, 19)), ((3, 1, 4), (5, 1)), ((5,), ()), ((0, 3), (1,)))
    for op in names("add sub mul div pow maximum minimum eq ne lt le gt ge"):
        other = "exponent" if op == "pow" else "other"
        args: Args = {"input": None, other: None, **({"alpha": -2.5} if op in ("add", "sub") else {})}
        takes_numbers = op not in ("maximum", "minimum")
        args = args if takes_numbers else {}
        for a, b in shapes:
            yield case(op, positive(*a), randn(b), **args)
        yield case(op, floats(-1, 0, 0, 2, 2, nan), floats(2, 0, 1, 2, -1, 1), **args)
        yield case(op, randn(2, 3), randn(2), refused=True, **args)
        if takes_numbers:
            yield case(op, floats(0.5, 2, 3), None, **{**args, other: 2})
        if op in names("add sub mul div pow"):
            yield case(op, None, randn(5), **{**args, "input": 1.5})
        if op in names("mul maximum minimum eq ne lt le gt ge"):
            yield case(op, ints(3, 2, 5), ints(3, 5), **args)
    yield case("where", mask(3, 1), randn(5), randn(2, 3, 5), input=None, other=None)
    yield case("where", mask(7), randn(7), None, input=None, other=-inf)
    yield case("where", randn(3), randn(3), randn(3), input=None, other=None, refused=True)
    yield case("masked_fill", randn(3, 5), mask(5), value=-inf)
    yield case("masked_fill", randn(3, 5), mask(3, 5), value=2)


def reductions() -> Iterator[Case]:
    for op in names("sum mean amax amin logsumexp var std"):
        for axes, keepdim, correction in ((None, False, 1), ([0], True, 0), ([-1], False, 1), ([2, 0], True, 0.5)):
            extra: Args = {"correction": correction} if op in ("var", "std") else {}
            yield case(op, randn(3, 2, 7), dim=axes, keepdim=keepdim, **extra)
        yield case(op, tied(4, 9), dim=[1], keepdim=False, **extra)
        yield case(op, randn(2, 40) + 1000, dim=[1], keepdim=False, **extra)
        yield case(op, randn(3, 2), dim=[1, -1], keepdim=False, refused=True, **extra)
    for op in ("sum", "mean", "logsumexp", "amax"):
        yield case(op, randn(0, 3), dim=[0], keepdim=False, refused=op == "amax")
    for op in ("prod", "argmax", "argmin"):
        for dim, keepdim in ((None, False), (0, True), (-1, False)):
            for x in (randn(3, 2, 4), tied(5, 3), floats([1, nan, 3], [2, 2, 0])):
                yield case(op, x, dim=dim, keepdim=keepdim)
    for op in ("cumsum", "softmax", "log_softmax"):
        for x, dim in ((randn(()), 0), (randn(3, 21), -1), (randn(2, 5, 3) * 30, 1), (floats([0, -inf, 1]), 1)):
            yield case(op, x, dim=dim)
        yield case(op, randn(3), dim=1, refused=True)


def shapes_and_indices() -> Iterator[Case]:
    variants: dict[str, list[Args]] = {  # The last of each is refused.
        "reshape": [{"shape": shape} for shape in ([-1], [5, -1, 2], [7, -1])],
        "permute": [{"dims": dims} for dims in ([3, 0, -2, 1], [0, 0, 1, 2])],
        "expand": [{"size": size} for size in ([2, -1, 4, 3, 5], [4, 1, 3, 5])],
        "sum_to_size": [{"size": size} for size in ([], [3, 1], [2, 1, 3, 5], [2, 5])],
        "flatten": [{"start_dim": a, "end_dim": b} for a, b in ((0, -1), (1, 2), (2, 1))],
        "squeeze": [{"dim": dim} for dim in (None, [0, 1], [4])],
        "unsqueeze": [{"dim": dim} for dim in (0, -1, 5)],
        "transpose": [{"dim0": 0, "dim1": dim} for dim in (-1, 0, 4)],
        "slice": [
            {"dim": -1, "start": a, "end": b, "step": c}
            for a, b, c in ((1, None, 2), (-9, -1, 1), (4, 2, 1), (0, 1, 0))
        ],
        "select": [{"dim": 2, "index": index} for index in (0, -1, 3)],
        "split": [
            {"split_size": a, "split_sizes": b, "dim": 3} for a, b in ((2, None), (None, [1, 0, 4]), (None, [1, 2]))
        ],
        "pad": [{"pad": pad, "value": 1.5} for pad in ([1, 2], [-1, 1, 2, -2], [1])],
    }
    for op, options in variants.items():
        for args in options:
            yield case(op, randn(2, 1, 3, 5), refused=args is options[-1], **args)
    for dim in (0, -1):
        for op in ("cat", "stack"):
            yield case(op, randn(2, 3), randn(2, 3), randn(2, 3), dim=dim)
            yield case(op, randn(2, 3), randn(3, 2), dim=dim, refused=True)
        yield case("index_select", randn(3, 2, 4), ints(3, 6), dim=dim)
        yield case("gather", randn(3, 3, 4), ints(3, 3, 2, 4), dim=dim)
    yield case("cat", randn(2, 3), randn(2, 0), randn(2, 1), dim=1)
    for op in ("index_select", "gather"):
        yield case(op, randn(3), torch.tensor([3]), dim=0, refused=True)
    for diagonal in (0, 2, -1):
        for op in ("tril", "triu"):
            yield case(op, randn(2, 3, 5), diagonal=diagonal)
    for classes in (-1, 6, 2):
        yield case("one_hot", torch.tensor([[0, 3], [1, 1]]), num_classes=classes, refused=classes == 2)
    for padding_idx in (None, 1, -1):
        yield case("embedding", ints(4, 3, 5), randn(4, 3), padding_idx=padding_idx)


def layers() -> Iterator[Case]:
    products = (
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((7, 9), (9, 19)),
        ((2, 1, 3, 4), (3, 4, 2)),
        ((3, 0), (0, 2)),
    )
    for a, b in products:
        yield case("matmul", randn(a), randn(b))
    yield case("matmul", randn(2, 3), randn(2, 3), refused=True)
    for shape in ((9,), (7, 9), (2, 3, 9), (0, 9), (9, 2)):
        yield case("linear", randn(shape), randn(5, 9), randn(5) if shape[0] != 2 else None, refused=shape[-1] != 9)

    plain: Args = {"stride": [1, 1], "padding": [0, 0], "dilation": [1, 1], "groups": 1}
    yield case("conv2d", randn(2, 2, 6, 7), randn(3, 2, 3, 3), randn(3), **plain)
    yield case("conv2d", randn(2, 5, 5), randn(3, 2, 1, 1), None, **plain)
    yield case("conv2d", randn(1, 2, 2, 2), randn(3, 2, 3, 3), None, refused=True, **plain)
    yield case(
        "conv2d",
        randn(2, 4, 7, 6),
        randn(6, 2, 2, 3),
        randn(6),
        stride=[2, 1],
        padding=[1, 2],
        dilation=[1, 2],
        groups=2,
    )
    for kernel, stride, padding in (([2, 2], [2, 2], [0, 0]), ([3, 2], [2, 3], [1, 1]), ([2, 2], [1, 1], [2, 2])):
        for ceil in (False, True):
            window: Args = {
                "kernel_size": kernel,
                "stride": stride,
                "padding": padding,
                "ceil_mode": ceil,
                "refused": padding[0] == 2,
            }
            yield case("max_pool2d", randn(2, 2, 6, 7), dilation=[1, 1], **window)
            yield case("max_pool2d", tied(2, 7, 8), dilation=[2, 1], **window)
            for include, divisor in ((True, None), (False, None), (True, 3)):
                yield case(
                    "avg_pool2d", randn(1, 2, 6, 7), count_include_pad=include, divisor_override=divisor, **window
                )
    for size in ([1, 1], [3, 2], [7, 9]):
        yield case("adaptive_avg_pool2d", randn(2, 2, 5, 7), output_size=size)

    yield case("layer_norm", randn(3, 21), randn(21), randn(21), normalized_shape=[21], eps=1e-5)
    yield case("layer_norm", randn(2, 3, 5) + 100, None, None, normalized_shape=[3, 5], eps=0.1)
    yield case("layer_norm", randn(2, 3), None, None, normalized_shape=[2], eps=1e-5, refused=True)
    for training in (True, False):
        mode: Args = {"training": training, "momentum": 0.3, "eps": 1e-3, "constants": (1, 2)}
        for batch in ((5, 3), (2, 3, 4, 5), (1, 3)):
            too_few = training and batch[0] == 1
            yield case("batch_norm", randn(batch), randn(3), positive(3), randn(3), randn(3), refused=too_few, **mode)
        yield case("batch_norm", randn(4, 3, 2), None, None, None, None, refused=not training, **mode)

    blind_first_query = mask(4, 5) & (torch.arange(4) > 0).unsqueeze(1)
    for attn_mask, causal, scale in (
        (None, False, None),
        (None, True, 0.7),
        (blind_first_query, False, None),
        (randn(2, 1, 4, 5), False, None),
    ):
        qkv = (randn(2, 2, 4, 3), randn(2, 2, 5, 3), randn(2, 2, 5, 6))
        yield case("scaled_dot_product_attention", *qkv, attn_mask, is_causal=causal, scale=scale)


def losses() -> Iterator[Case]:
    for reduction in REDUCTIONS:
        for a, b in (((3, 7), (3, 7)), ((3, 7), (7,)), ((4, 1), (4,))):
            yield case("mse_loss", randn(a), randn(b), reduction=reduction)
            yield case("l1_loss", tied(*a), tied(*b), reduction=reduction)
            yield case("smooth_l1_loss", randn(a), randn(b), reduction=reduction, beta=0.7)
        for weight, ignored in ((None, -100), (positive(4), 1)):
            args: Args = {"ignore_index": ignored, "reduction": reduction, "constants": (2,)}
            for shape, labels in (((9, 4), ints(4, 9)), ((2, 4, 3), ints(4, 2, 3))):
                yield case("nll_loss", randn(shape), labels, weight, **args)
                for smoothing in (0.0, 0.2):
                    yield case("cross_entropy", randn(shape) * 3, labels, weight, label_smoothing=smoothing, **args)
            probabilities = randn(5, 4).softmax(1)
            yield case(
                "cross_entropy",
                randn(5, 4),
                probabilities,
                weight,
                label_smoothing=0.1,
                **{**args, "ignore_index": -100},
            )
            yield case(
                "binary_cross_entropy_with_logits",
                randn(5, 4) * 20,
                probabilities,
                weight,
                weight,
                reduction=reduction,
                constants=(2, 3),
            )
    yield case("nll_loss", randn(1, 3), torch.tensor([3]), None, ignore_index=-100, reduction="mean", refused=True)


def all_cases() -> Iterator[Case]:
    for family in (unary, binary, reductions, shapes_and_indices, layers, losses):
        yield from family()
