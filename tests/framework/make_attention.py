"""Writes fixtures/attention.safetensors: outputs and gradients of PyTorch's MultiheadAttention, in float64."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file

WIDTH, HEADS, BATCH, QUERIES, KEYS = 6, 2, 2, 3, 4


def case(
    name: str,
    shapes: Sequence[tuple[int, ...]],
    masks: dict[str, torch.Tensor],
    *,
    batch_first: bool,
    bias: bool = True,
) -> dict[str, torch.Tensor]:
    """One shape means self-attention, and three are those of query, key and value."""
    module = torch.nn.MultiheadAttention(WIDTH, HEADS, bias=bias, batch_first=batch_first)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    output = module(*(inputs * 3)[:3], **masks)[0]
    seed = torch.randn_like(output)
    output.backward(seed)
    tensors = {"output": output, "seed": seed, **masks}
    for key, tensor in [*module.named_parameters(), *zip(("query", "key", "value"), inputs, strict=False)]:
        tensors |= {key: tensor, f"{key}.grad": tensor.grad}
    return {f"{name}/{key}": tensor.detach().contiguous().clone() for key, tensor in tensors.items()}


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    causal = torch.ones(KEYS, KEYS, dtype=torch.bool).triu(1)
    padding = torch.tensor([[False, False, False, True], [False, True, False, False]])
    sequence = [(BATCH, KEYS, WIDTH)]
    cross = [(QUERIES, BATCH, WIDTH), (KEYS, BATCH, WIDTH), (KEYS, BATCH, WIDTH)]
    unbatched = [(QUERIES, WIDTH), (KEYS, WIDTH), (KEYS, WIDTH)]
    tensors = (
        case("causal", sequence, {"attn_mask": causal}, batch_first=True)
        | case("causal_padded", sequence, {"attn_mask": causal, "key_padding_mask": padding}, batch_first=True)
        | case("cross", cross, {"key_padding_mask": padding}, batch_first=False)
        | case("each_head", cross, {"attn_mask": torch.randn(BATCH * HEADS, QUERIES, KEYS)}, batch_first=False)
        | case("unbatched", unbatched, {"key_padding_mask": padding[1]}, batch_first=True, bias=False)
    )
    save_file(tensors, Path(__file__).parent / "fixtures" / "attention.safetensors")


if __name__ == "__main__":
    main()
