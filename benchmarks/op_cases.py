"""Every op, small and large, on contiguous, strided and broadcast operands. Arguments are as in tests/reference."""

from collections.abc import Iterator
from typing import Any

from benchmarks.cases import Case

Input = dict[str, Any] | None


def real(*shape: int, values: str = "normal", grad: bool = True) -> Input:
    return {"shape": shape, "values": values, "grad": grad, "transposed": False}


def constant(*shape: int, values: str = "positive") -> Input:
    return real(*shape, values=values, grad=False)


def index(high: int, *shape: int) -> Input:
    return {"shape": shape, "values": "index", "high": high, "grad": False, "transposed": False}


def calls(large: bool) -> Iterator[tuple[str, list[Input], dict[str, Any]]]:
    """Names, inputs and arguments. A name is the op, then perhaps a variant after a slash."""
    rows, columns = (500, 1000) if large else (8, 12)
    x, positive = real(rows, columns), real(rows, columns, values="positive")  # positive: from 0.5 to 1.5
    mask = constant(rows, columns, values="mask")

    for op in ["neg", "abs", "exp", "square", "sin", "cos", "tanh", "sigmoid", "erf", "relu", "silu"]:
        yield op, [x], {}
    for op in ["log", "log1p", "sqrt", "rsqrt", "reciprocal"]:
        yield op, [positive], {}
    yield "leaky_relu", [x], {"negative_slope": 0.01}
    yield "elu", [x], {"alpha": 1.0}
    yield "gelu", [x], {"approximate": "none"}
    yield "gelu/tanh", [x], {"approximate": "tanh"}
    yield "softplus", [x], {"beta": 1.0, "threshold": 20.0}
    yield "clamp", [x], {"min": -0.5, "max": 0.5}

    for variant, shape in [("", (rows, columns)), ("/broadcast", (columns,))]:
        other = real(*shape, values="positive")
        for op in ["add", "sub"]:
            yield op + variant, [x, other], {"alpha": 1}
        for op in ["mul", "div", "pow", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge"]:
            yield op + variant, [positive, other], {}
        yield "where" + variant, [mask, x, other], {}
        yield "masked_fill" + variant, [x, constant(*shape, values="mask")], {"value": 0.0}
        for op in ["mse_loss", "l1_loss"]:
            yield op + variant, [x, constant(*shape)], {"reduction": "mean"}
        yield "smooth_l1_loss" + variant, [x, constant(*shape)], {"reduction": "mean", "beta": 1.0}
    yield "mul/broadcast-column", [x, real(rows, 1)], {}
    yield "mul/broadcast-both", [real(rows, 1), real(columns)], {}
    yield "mul/number", [x, None], {"other": 2.5}
    yield "pow/number", [x, None], {"exponent": 3}

    # Over a strided operand these run down the columns in memory.
    for op in ["sum", "mean", "amax", "amin", "logsumexp"]:
        yield op, [x], {"dim": [1], "keepdim": False}
    yield "sum/all", [x], {"dim": None, "keepdim": False}
    for op in ["var", "std"]:
        yield op, [x], {"dim": [1], "correction": 1, "keepdim": False}
    for op in ["prod", "argmax", "argmin"]:
        yield op, [positive], {"dim": 1, "keepdim": False}
    for op in ["cumsum", "softmax", "log_softmax", "unsqueeze"]:
        yield op, [x], {"dim": 1}

    yield "reshape", [x], {"shape": [columns, rows]}
    yield "permute", [real(4, rows // 4, columns)], {"dims": [2, 0, 1]}
    yield "expand", [real(1, columns)], {"size": [rows, columns]}
    yield "sum_to_size", [x], {"size": [1, columns]}
    yield "flatten", [x], {"start_dim": 0, "end_dim": -1}
    yield "squeeze", [real(1, rows, columns)], {"dim": None}
    yield "transpose", [x], {"dim0": 0, "dim1": 1}
    yield "slice", [x], {"dim": 1, "start": 1, "end": columns // 2, "step": 1}
    yield "select", [x], {"dim": 0, "index": 3}
    yield "split", [x], {"split_size": columns // 3, "split_sizes": None, "dim": 1}
    for op in ["cat", "stack"]:
        yield op, [x, x], {"dim": 1}
    yield "index_select", [x, index(rows, rows)], {"dim": 0}
    yield "gather", [x, index(columns, rows, columns)], {"dim": 1}
    for op in ["tril", "triu"]:
        yield op, [x], {"diagonal": 0}
    yield "one_hot", [index(columns, rows)], {"num_classes": columns}
    yield "pad", [x], {"pad": [1, 2, 1, 2], "value": 0.0}
    yield "embedding", [index(columns, rows, 16), real(columns, 64)], {"padding_idx": None}

    inner = 300 if large else 10
    yield "matmul", [real(rows, inner), real(inner, inner)], {}
    yield "matmul/batched", [real(rows // 4, 32, 24), real(rows // 4, 24, 32)], {}
    yield "matmul/broadcast", [real(rows // 4, 32, 24), real(24, 32)], {}
    yield "matmul/vector", [x, real(columns)], {}
    yield "linear", [real(rows, inner), real(inner, inner), real(inner)], {}

    batch, channels, side = (32, 16, 28) if large else (2, 4, 8)
    pictures, per_channel = real(batch, channels, side, side), real(channels)
    for variant, groups in [("", 1), ("/depthwise", channels)]:
        inputs = [pictures, real(channels, channels // groups, 3, 3), per_channel]
        yield "conv2d" + variant, inputs, {"stride": [1, 1], "padding": [1, 1], "dilation": [1, 1], "groups": groups}
    window = {"kernel_size": [2, 2], "stride": [2, 2], "padding": [0, 0], "ceil_mode": False}
    overlapping = window | {"kernel_size": [3, 3], "padding": [1, 1]}
    yield "max_pool2d", [pictures], window | {"dilation": [1, 1]}
    yield "max_pool2d/overlapping", [pictures], overlapping | {"dilation": [1, 1]}
    yield "avg_pool2d", [pictures], window | {"count_include_pad": True, "divisor_override": None}
    yield "adaptive_avg_pool2d", [pictures], {"output_size": [3, 3]}
    yield "layer_norm", [x, real(columns), real(columns)], {"normalized_shape": [columns], "eps": 1e-5}
    for variant, data, count in [("", pictures, channels), ("/rows", x, columns)]:
        inputs = [data, constant(count), constant(count), real(count), real(count)]
        yield "batch_norm" + variant, inputs, {"training": True, "momentum": 0.1, "eps": 1e-5}
    heads = real(8, 4, 128, 32) if large else real(1, 2, 8, 8)
    yield "scaled_dot_product_attention", [heads, heads, heads, None], {"is_causal": True, "scale": None}

    labelled, options = [x, index(columns, rows), None], {"ignore_index": None, "reduction": "mean"}
    yield "nll_loss", labelled, options
    yield "cross_entropy", labelled, options | {"label_smoothing": 0.0}
    probabilities = constant(rows, columns, values="uniform")
    yield "binary_cross_entropy_with_logits", [x, probabilities, None, None], {"reduction": "mean"}


def op_cases() -> list[Case]:
    """A strided case stores its first real input transposed, and takes the view within the timed call."""
    cases: list[Case] = []
    for size in ["small", "large"]:
        for name, inputs, args in calls(size == "large"):
            layouts = {"": inputs}
            first = next((at for at, item in enumerate(inputs) if item and item["grad"]), None)
            if first is not None and "/" not in name:
                transposed = (inputs[first] or {}) | {"transposed": True}
                layouts["/strided"] = [*inputs[:first], transposed, *inputs[first + 1 :]]
            common = {"kind": "op", "op": name.split("/")[0], "args": args, "dtype": "float32"}
            cases += [common | {"name": f"{name}{layout}/{size}", "inputs": layouts[layout]} for layout in layouts]
    return cases
