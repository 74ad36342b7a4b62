"""Builds the training cases in JAX: the whole step under jit, with donated buffers and channels-last pictures."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks.cases import Case, Layer
from benchmarks.peers.serve import BATCHES, Call, serve

Module = tuple[Any, Callable[[Any, jax.Array], jax.Array]]  # Parameters, and the function of them and the input.

# A step ends by reading the loss, so handing it to another thread only adds a round trip.
jax.config.update("jax_cpu_enable_async_dispatch", False)
random = np.random.default_rng(0)


def uniform(shape: tuple[int, ...], fan_in: int) -> jax.Array:
    return jnp.asarray(random.uniform(-1, 1, shape) / math.sqrt(fan_in), jnp.float32)


def normal(*shape: int) -> jax.Array:
    return jnp.asarray(random.standard_normal(shape, np.float32))


def stateless(function: Callable[[jax.Array], jax.Array]) -> Module:
    return (), lambda _, x: function(x)


def sequential(*modules: Module) -> Module:
    def forward(parameters: Any, x: jax.Array) -> jax.Array:
        for own, (_, function) in zip(parameters, modules, strict=True):
            x = function(own, x)
        return x

    return [parameters for parameters, _ in modules], forward


def residual(*modules: Module) -> Module:
    parameters, forward = sequential(*modules)
    return parameters, lambda p, x: x + forward(p, x)


def linear(inputs: int, outputs: int) -> Module:
    return (uniform((inputs, outputs), inputs), uniform((outputs,), inputs)), lambda p, x: x @ p[0] + p[1]


def two_paths(main: list[Layer], skip: list[Layer]) -> Module:
    (p, forward), (q, shortcut) = (sequential(*map(build_layer, layers)) for layers in [main, skip])
    return (p, q), lambda both, x: forward(both[0], x) + shortcut(both[1], x)


def conv2d(channels: int, filters: int, kernel: int, stride: int, padding: int, bias: bool) -> Module:
    def forward(p: Any, x: jax.Array) -> jax.Array:
        pads, layout = [(padding, padding)] * 2, ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, p[0], (stride, stride), pads, dimension_numbers=layout)
        return y + p[1] if bias else y

    fan_in = channels * kernel * kernel
    return (uniform((kernel, kernel, channels, filters), fan_in), uniform((filters,), fan_in))[: 1 + bias], forward


def max_pool(size: int, x: jax.Array) -> jax.Array:
    """As a reshape and a maximum, whose gradient is faster than reduce_window's."""
    batch, height, width, channels = x.shape
    rows, columns = height // size, width // size
    return x[:, : rows * size, : columns * size].reshape(batch, rows, size, columns, size, channels).max((2, 4))


def norm(axes: tuple[int, ...], width: int) -> Module:
    """As batch norm, it is spared the running statistics."""
    return (jnp.ones(width), jnp.zeros(width)), lambda p, x: jax.nn.standardize(x, axes, epsilon=1e-5) * p[0] + p[1]


layer_norm = partial(norm, (-1,))


def lstm_step(state: Any, x: jax.Array, h: jax.Array) -> Any:
    i, f, g, o = jnp.split(x + h, 4, -1)
    cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(cell), cell


def gru_step(state: Any, x: jax.Array, h: jax.Array) -> Any:
    (xr, xz, xn), (hr, hz, hn) = jnp.split(x, 3, -1), jnp.split(h, 3, -1)
    new = jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn)
    return (new + jax.nn.sigmoid(xz + hz) * (state[0] - new),)


def last_output(step: Callable[..., Any], gates: int, states: int, features: int, width: int) -> Module:
    """The inputs of all steps go through one product, and then a scan runs over time."""
    (p, of_input), (q, of_state) = linear(features, gates * width), linear(width, gates * width)

    def forward(both: Any, x: jax.Array) -> jax.Array:
        def advance(state: Any, row: jax.Array) -> tuple[Any, None]:
            return step(state, row, of_state(both[1], state[0])), None

        first = (jnp.zeros((len(x), width), x.dtype),) * states
        return jax.lax.scan(advance, first, of_input(both[0], x.swapaxes(0, 1)))[0][0]

    return (p, q), forward


def gpt(sizes: dict[str, int], outputs: int) -> Module:
    """Between the attentions the activations are [batch * context, width], so that each layer is one plain product."""
    context, width, heads = sizes["context"], sizes["width"], sizes["heads"]

    def attend(qkv: jax.Array) -> jax.Array:
        q, k, v = qkv.reshape(-1, context, 3, heads, width // heads).transpose(2, 0, 3, 1, 4)
        scores = jnp.where(np.tri(context, dtype=bool), q @ k.mT / math.sqrt(width // heads), -jnp.inf)
        return (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(-1, width)

    tables = normal(sizes["tokens"], width), normal(context, width)
    layers: list[Module] = [(tables, lambda p, x: (p[0][x] + p[1]).reshape(-1, width))]
    for _ in range(sizes["blocks"]):
        layers += [
            residual(layer_norm(width), linear(width, 3 * width), stateless(attend), linear(width, width)),
            residual(layer_norm(width), linear(width, 4 * width), stateless(jax.nn.gelu), linear(4 * width, width)),
        ]
    return sequential(*layers, layer_norm(width), linear(width, outputs))


def build_layer(layer: Layer) -> Module:
    makers: dict[str, Callable[..., Module]] = {
        "Linear": linear,
        "Conv2d": lambda *args: conv2d(*[*args[:5], args[7]]),
        "Residual": two_paths,
        "BatchNorm2d": partial(norm, (0, 1, 2)),
        "LayerNorm": layer_norm,
        "LSTM": partial(last_output, lstm_step, 4, 2),
        "LSTMCell": partial(last_output, lstm_step, 4, 2),
        "RNN": partial(last_output, lambda _, x, h: (jnp.tanh(x + h),), 1, 1),
        "GRU": partial(last_output, gru_step, 3, 1),
        "AdaptiveAvgPool2d": lambda _: stateless(lambda x: x.mean((1, 2))),
        "Gpt": gpt,
        "MaxPool2d": lambda size: stateless(partial(max_pool, size)),
        "ReLU": lambda: stateless(jax.nn.relu),
        "Tanh": lambda: stateless(jnp.tanh),
        "Flatten": lambda: stateless(lambda x: x.reshape(len(x), -1)),
    }
    return makers[layer[0]](*layer[1:])


def draw_batch(case: Case) -> tuple[jax.Array, jax.Array]:
    def labels(high: int, *shape: int) -> jax.Array:
        return jnp.asarray(random.integers(high, size=shape, dtype=np.int32))

    batch, *rest = case["input"]
    if "tokens" in case:
        return labels(case["tokens"], batch, *rest), labels(case["outputs"], batch * rest[0])
    x = normal(batch, *rest[1:], rest[0]) if len(rest) == 3 else normal(batch, *rest)
    return x, normal(batch, case["outputs"]) if case["loss"] == "mse_loss" else labels(case["outputs"], batch)


def build(case: Case) -> tuple[Call, int]:
    parameters, forward = sequential(*map(build_layer, case["layers"]))
    optimizer = {"SGD": optax.sgd, "Adam": optax.adam}[case["optimizer"]](case["lr"])
    criterion = optax.squared_error if case["loss"] == "mse_loss" else optax.softmax_cross_entropy_with_integer_labels
    batches = itertools.cycle([draw_batch(case) for _ in range(BATCHES)])
    # The state crosses jit as a flat list, which is the cheapest to dispatch.
    state, structure = jax.tree.flatten((parameters, optimizer.init(parameters)))

    def loss_of(parameters: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        """In bf16 the weights and their updates stay float32, as in the other engines."""
        if case["precision"] == "bf16":
            parameters, x = jax.tree.map(lambda a: a.astype("bfloat16") if a.dtype == "float32" else a, (parameters, x))
        return criterion(forward(parameters, x).astype("float32"), y).mean()

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        parameters, moments = jax.tree.unflatten(structure, state)
        loss, gradients = jax.value_and_grad(loss_of)(parameters, x, y)
        updates, moments = optimizer.update(gradients, moments)
        return jax.tree.leaves((optax.apply_updates(parameters, updates), moments)), loss

    def train() -> float:
        nonlocal state
        state, loss = step(state, *next(batches))
        return float(loss)

    compiled = jax.jit(forward)

    def infer() -> jax.Array:
        return compiled(parameters, next(batches)[0]).block_until_ready()

    return infer if case["task"] == "infer" else train, sum(leaf.size for leaf in jax.tree.leaves(parameters))


if __name__ == "__main__":
    serve(f"JAX {jax.__version__}", build)
