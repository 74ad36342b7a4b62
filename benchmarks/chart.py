"""Draws the README's chart from the last `./run bench`: python3 -m benchmarks.chart > docs/images/speed.svg"""

import json
import sys
from pathlib import Path

from benchmarks.measure import ROOT
from benchmarks.report import duration

COLOURS = {"reel": "#e8590c", "PyTorch": "#748094", "JAX": "#b6bfcc"}
ABOUT = {
    "tiny": "2-16-16-1, batch 32",
    "online": "784-128-10, batch 1",
    "mnist": "784-128-10, batch 64",
    "adam": "784-256-128-10, batch 128",
    "wide": "784-1024-1024-10, batch 256",
    "lenet": "LeNet-5, batch 64",
    "cnn": "2 convolutions, batch 128",
    "resnet": "ResNet-8, batch 64",
    "lstm": "64 steps of 128, batch 32",
    "gru": "128 steps of 64, batch 64",
    "gpt": "2-block transformer, batch 16",
}
WIDTH, LEFT, LONGEST, TOP, BAR, ROW = 800, 210, 440, 64, 13, 56


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" rx="2" fill="{colour}"/>'


def draw(seconds: dict[str, dict[str, float]]) -> str:
    """A group of bars for each workload, scaled to the slowest of the group."""
    height, bold = TOP + ROW * len(seconds), 'font-weight="bold" font-size="15"'
    parts = [box(0, 0, WIDTH, height, "white"), text(16, 28, "Time of one float32 step (shorter is better)", bold)]
    for column, (engine, colour) in enumerate(COLOURS.items()):
        parts += [box(LEFT + 90 * column, 41, 11, 11, colour), text(LEFT + 90 * column + 16, 51, engine)]
    parts.append(text(WIDTH - 16, 51, "over the faster peer", 'text-anchor="end"'))
    for row, (name, times) in enumerate(seconds.items()):
        y = TOP + ROW * row
        parts += [text(16, y + 18, name, bold), text(16, y + 35, ABOUT[name])]
        for line, (engine, colour) in enumerate(COLOURS.items()):
            length, top = LONGEST * times[engine] / max(times.values()), y + line * (BAR + 2)
            parts += [box(LEFT, top, length, BAR, colour), text(LEFT + length + 6, top + 11, duration(times[engine]))]
        ratio = min(times["PyTorch"], times["JAX"]) / times["reel"]
        parts.append(text(WIDTH - 16, y + 27, f"{ratio:.1f}×", f'{bold} text-anchor="end" fill="{COLOURS["reel"]}"'))
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#24292f">'
    return "\n".join([head, *parts, "</svg>"])


def main() -> None:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/bench/workloads.json"
    results = json.loads(path.read_text())
    if not results or any(not row.keys() >= COLOURS.keys() for row in results.values()):
        sys.exit(f"{path} lacks the peers' times. Run ./run bench first.")
    print(draw({name: {engine: row[engine]["seconds"] for engine in COLOURS} for name, row in results.items()}))


if __name__ == "__main__":
    main()
