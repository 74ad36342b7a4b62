"""Printing: Markdown tables whose rows appear as they are measured."""

import statistics
from collections.abc import Sequence

from benchmarks.measure import Timing

Results = dict[str, dict[str, Timing]]  # By case, then by engine.


class Table:
    def __init__(self, title: str, first: str, names: Sequence[str], columns: Sequence[str]) -> None:
        self.widths = [max(map(len, [first, *names])), *(max(len(column), 13) for column in columns)]
        print(f"\n{title}\n")
        self.row(first, *columns)
        print(
            "|" + "|".join(["-" * (self.widths[0] + 2), *("-" * (width + 1) + ":" for width in self.widths[1:])]) + "|"
        )

    def row(self, name: str, *cells: str, remark: str = "") -> None:
        padded = [name.ljust(self.widths[0]), *map(str.rjust, cells, self.widths[1:])]
        print(f"| {' | '.join(padded)} | {remark}".rstrip(), flush=True)


def duration(seconds: float) -> str:
    unit, scale = next(pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= pair[1])
    value = seconds / (scale or 1e-9)
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def cell(timing: Timing | None) -> str:
    """As in "1.20 ms (2)", with the thread count. A star marks a time from an earlier run."""
    return f"{'*' if timing.reused else ''}{duration(timing.seconds)} ({timing.threads})" if timing else "-"


def speedup(timings: dict[str, Timing], own: str = "reel") -> float | None:
    """reel's speed over that of the fastest peer. In float32, only the peers' float32 counts."""
    peers = [
        timing.seconds
        for engine, timing in timings.items()
        if not engine.startswith("reel") and (own.endswith("bf16") or not engine.endswith("bf16"))
    ]
    return min(peers) / timings[own].seconds if peers else None


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}×" if ratio else "-"


def cells(timings: dict[str, Timing], peers: Sequence[str], own: str = "reel") -> list[str]:
    return [*(cell(timings.get(engine)) for engine in [own, *peers]), times(speedup(timings, own))]


def summarise(results: Results, floor: float, part: int) -> None:
    """The geometric mean of the speed-ups, also by one `part` of the cases' names, and the worst of them."""
    ratios = {name: ratio for name, timings in results.items() if (ratio := speedup(timings))}
    if not ratios:
        return
    below = sum(ratio < floor for ratio in ratios.values())
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean: {times(mean)} over {len(ratios)} cases, of which {below} are below {floor}×.")
    for kind in dict.fromkeys(name.split("/")[part] for name in ratios):
        of_kind = [ratio for name, ratio in ratios.items() if name.split("/")[part] == kind]
        print(f"  {kind}: {times(statistics.geometric_mean(of_kind))}")
    print("The worst:")
    for name in sorted(ratios, key=lambda name: ratios[name])[: max(below, 5)]:
        print(f"  {times(ratios[name])}  {name}")
