"""Loads a model that `reel train` wrote into PyTorch.

    python examples/load_in_pytorch.py runs/001/model.safetensors [--check build/bin/reel]

It needs torch, numpy and safetensors. --check gives both sides the same random inputs, and compares their answers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

LAYERS: dict[str, type[nn.Module]] = {
    layer.__name__: layer
    for layer in (nn.Linear, nn.Conv2d, nn.BatchNorm2d, nn.LayerNorm, nn.MaxPool2d, nn.Dropout, nn.Flatten, nn.ReLU)
}
TOLERANCE = 1e-4


def load(path: str) -> tuple[nn.Sequential, dict[str, Any]]:
    """The model in eval mode, and the description of its data: input_shape, classes, input_scaling and more."""
    with safe_open(path, framework="pt") as file:
        metadata = file.metadata()
    model = nn.Sequential(*(LAYERS[layer["type"]](**layer["args"]) for layer in json.loads(metadata["reel.layers"])))
    model.load_state_dict(load_file(path), strict=True)
    return model.eval(), json.loads(metadata["reel.preprocessing"])


def scaling(form: dict[str, Any], name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The model sees (value - mean) / deviation."""
    return torch.tensor(form[name]["mean"] or [0.0]), torch.tensor(form[name]["deviation"] or [1.0])


def largest_difference(reel: str, path: str) -> float:
    """Between the two sides' standardised predictions, or their logits less each row's logsumexp."""
    model, form = load(path)
    inputs = torch.rand(16, *form["input_shape"])
    mean, deviation = scaling(form, "input_scaling")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "inputs.npy"
        np.save(file, (inputs * deviation + mean).numpy())
        rows = json.loads(subprocess.check_output([reel, "predict", path, file, "--json"]))["predictions"]
    with torch.no_grad():
        outputs = model(inputs)
    if form["task"] == "regression":
        mean, deviation = scaling(form, "target_scaling")
        theirs = (torch.tensor([row["prediction"] for row in rows]).reshape(outputs.shape) - mean) / deviation
        return float((theirs - outputs).abs().max())
    theirs = torch.tensor([[row["probabilities"][name] for name in form["classes"]] for row in rows]).log()
    floor = -80  # Smaller probabilities lose digits in float32.
    return float((theirs.clamp(min=floor) - outputs.log_softmax(1).clamp(min=floor)).abs().max())


def main() -> int:
    parser = argparse.ArgumentParser(description="Loads a model that `reel train` wrote into PyTorch.")
    parser.add_argument("model", help="a model.safetensors")
    parser.add_argument("--check", metavar="REEL", help="the reel command, to compare answers with")
    arguments = parser.parse_args()
    print(load(arguments.model)[0])
    if arguments.check is None:
        return 0
    difference = largest_difference(arguments.check, arguments.model)
    print(f"largest difference from reel: {difference:.1e}")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
