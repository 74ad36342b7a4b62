"""`reel train` and `reel eval` in PyTorch, with the data in memory. Arguments: train CASE, or eval CASE MODEL."""

import json
import math
import sys
import tempfile

import safetensors.torch
import torch
import torch.nn.functional as F

from benchmarks.cases import FASHION_MNIST, Case
from benchmarks.peers.torch_models import build_model, read_idx


def read(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    pictures, labels = read_idx(FASHION_MNIST, split)
    return torch.tensor(pictures, dtype=torch.float32).div_(255), torch.tensor(labels, dtype=torch.int64)


def train(model: torch.nn.Module, case: Case) -> None:
    x, y = read("train")
    size = case["input"][0]
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, case["epochs"] * math.ceil(len(x) / size))
    for _ in range(case["epochs"]):
        total = 0.0
        for rows in torch.randperm(len(x)).split(size):
            loss = F.cross_entropy(model(x.index_select(0, rows)), y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item() * len(rows)
        print(f"loss {total / len(x):.4f}", file=sys.stderr)
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)


def main() -> None:
    torch.manual_seed(0)
    case = json.loads(sys.argv[2])
    model = build_model(case["layers"])
    if sys.argv[1] == "train":
        train(model, case)
    else:
        model.load_state_dict(safetensors.torch.load_file(sys.argv[3]))
    x, y = read("t10k")
    model.eval()
    with torch.inference_mode():
        guesses = torch.cat([model(part).argmax(1) for part in x.split(250)])
    print(json.dumps({"test_accuracy": (guesses == y).double().mean().item()}))


if __name__ == "__main__":
    main()
