"""The tables that time calls into the library."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks import cases, shapes
from benchmarks.cases import Case
from benchmarks.measure import CORES, Bench, Timing, Worker
from benchmarks.op_cases import op_cases
from benchmarks.report import Results, Table, cell, cells, summarise, times

BOTH = ["PyTorch", "JAX"]
IN_BF16 = ["reel bf16", "PyTorch bf16", "JAX bf16"]


@dataclass
class Selection:
    patterns: list[str]
    seed: int
    models: int

    def wants(self, name: str) -> bool:
        return not self.patterns or any(re.search(pattern, name) for pattern in self.patterns)

    def of(self, candidates: Iterable[Case]) -> dict[str, Case]:
        return {case["name"]: case for case in candidates if self.wants(case["name"])}


def comparison(bench: Bench, title: str, chosen: dict[str, Case], peers: Sequence[str], seconds: float) -> Results:
    table = Table(title, "case", list(chosen), ["reel", *peers, "speed-up"])
    results: Results = {}
    for name, case in chosen.items():
        has_peer = name != "read/pictures"  # NumPy reads no PNG.
        results[name] = bench.time(case, peers if has_peer else [], seconds)
        table.row(name, *cells(results[name], peers), remark=case.get("about", ""))
    return results


def peak_flops(bench: Bench, threads: int, case: Case) -> float:
    """The best of several short rounds: nothing makes a processor seem faster than it is."""
    worker = bench.worker("reel", threads)
    return threads * case["flops"] / min(worker.time(case, 0)["seconds"] for _ in range(10))


def workloads(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(cases.WORKLOADS.values())
    threads = max(bench.thread_counts)
    peak = peak_flops(bench, threads, cases.peak())
    title = "A training step. In bf16 the speed-up is over the fastest peer in either precision."
    table = Table(title, "workload", list(chosen), ["reel", *BOTH, "speed-up", "share of peak", *IN_BF16, "speed-up"])
    results: Results = {}
    for name, case in chosen.items():
        timings = results[name] = bench.time(case, BOTH + IN_BF16, 0.1)
        peak = max(peak, peak_flops(bench, threads, cases.peak()))
        share = cases.step_flops(case) / timings["reel"].seconds / peak
        table.row(name, *cells(timings, BOTH), f"{share:.0%}", *cells(timings, IN_BF16[1:], IN_BF16[0]))
    print(f"\nThe measured peak: {peak / 1e9:.0f} GFLOP/s ({threads}).")
    return results


def ops(bench: Bench, selection: Selection) -> Results:
    results = comparison(bench, "One op, forward and backward.", selection.of(op_cases()), ["PyTorch"], 0.006)
    summarise(results, floor=1, part=-1)
    return results


def sweep(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(cases.sweep(selection.seed, selection.models))
    results = comparison(bench, f"A training step of random models, seed {selection.seed}.", chosen, BOTH, 0.04)
    summarise(results, floor=1, part=-1)
    return results


def recurrent(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(cases.recurrent_sweep(selection.seed, selection.models))
    results = comparison(bench, f"Random recurrent models, seed {selection.seed}.", chosen, BOTH, 0.02)
    summarise(results, floor=1, part=-1)
    return results


def shape_sweep(name: str, bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(shapes.sweep(name, selection.seed, selection.models))
    results = comparison(bench, f"Forward and backward, seed {selection.seed}.", chosen, ["PyTorch"], 0.01)
    summarise(results, floor=1, part=1)
    return results


def precisions(bench: Bench, selection: Selection) -> Results:
    seed, count = selection.seed, selection.models
    drawn = [case for name in shapes.SWEEPS for case in shapes.sweep(name, seed, count)]
    chosen = selection.of([*cases.sweep(seed, count), *cases.recurrent_sweep(seed, count), *drawn])
    table = Table(f"bf16 against reel's float32, seed {seed}.", "case", list(chosen), ["bf16", "float32", "speed-up"])
    results: Results = {}
    for name, case in chosen.items():
        timings = bench.time(case, ["reel bf16"], 0.01)
        results[name] = {"reel": timings["reel bf16"], "float32": timings["reel"]}
        table.row(name, *cells(results[name], ["float32"]), remark=case["about"])
    summarise(results, floor=1, part=0)
    return results


def cliffs(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(shapes.CLIFFS)
    title = "Shapes that are easily slow, forward and backward, and how much they raise a new process's peak memory."
    table = Table(title, "case", list(chosen), ["reel", "PyTorch", "speed-up", "MB, each"])
    results: Results = {}
    for name, case in chosen.items():
        timings = results[name] = bench.time(case, ["PyTorch"], 0.02)
        memory = [f"{bench.megabytes(engine, timing.threads, case):.0f}" for engine, timing in sorted(timings.items())]
        table.row(name, *cells(timings, ["PyTorch"]), ", ".join(reversed(memory)), remark=case["about"])
    return results


def scaling(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(cases.WORKLOADS.values())
    title = "The share of a step on one thread that splits 16 ways, and the speed-ups that the splits allow."
    columns = ["one thread", "splits 16 ways", "8, calculated", "16, calculated", f"{len(CORES)}, measured"]
    table = Table(title, "workload", list(chosen), columns)
    results: Results = {}
    for name, case in chosen.items():
        alone, shared = bench.take_turns([("reel", threads, case) for threads in [1, len(CORES)]], 0.1)
        (metered,) = bench.take_turns([("reel", 1, case | {"metered": True})], 0.1)
        shares = metered.details["splits"]  # Entry i is the share of the time that splits i + 1 ways.
        limits = [1 / sum(share / min(ways, cores) for ways, share in enumerate(shares, 1)) for cores in [8, 16]]
        table.row(name, cell(alone), f"{shares[-1]:.0%}", *map(times, [*limits, alone.seconds / shared.seconds]))
        results[name] = {"reel": metered}
    return results


def products(bench: Bench, selection: Selection) -> Results:
    sets = bench.worker("reel", bench.thread_counts[0]).about["instruction_sets"]
    chosen = selection.of(case for isa in sets for case in cases.products(isa))
    columns = [f"{label} ({threads})" for threads in bench.thread_counts for label in ["GFLOP/s", "of peak"]]
    table = Table("Large matrix products, against the peak of each instruction set.", "case", list(chosen), columns)
    results: Results = {}
    for name, case in chosen.items():
        timings = bench.take_turns([("reel", threads, case) for threads in bench.thread_counts], 0.05)
        row = []
        for timing in timings:
            peak = peak_flops(bench, timing.threads, cases.peak(case["isa"], case["dtype"]))
            flops = case["flops"] / timing.seconds
            row += [f"{flops / 1e9:.0f}", f"{flops / peak:.0%} of {peak / 1e9:.0f}"]
        table.row(name, *row)
        results[name] = {"reel": min(timings, key=lambda timing: timing.seconds)}
    return results


def sharing(bench: Bench, selection: Selection) -> Results:
    chosen = selection.of(cases.WORKLOADS[name] for name in ["online", "mnist", "adam", "wide", "lenet", "gpt"])
    title = "Two trainings at once, each with a thread for every core."
    table = Table(title, "workload", list(chosen), ["alone", "slower of two", "slow-down"])
    pair = [Worker(bench.commands["reel"](), len(CORES)) for _ in range(2)]

    def together(case: Case) -> float:
        for worker in pair:
            worker.send(case, 0.3)
        return max(worker.receive()["seconds"] for worker in pair)

    results: Results = {}
    try:
        for name, case in chosen.items():
            (alone,) = bench.take_turns([("reel", 1, case)], 0.1)
            together(case)
            shared = Timing(statistics.median(together(case) for _ in range(bench.rounds)), len(CORES))
            table.row(name, cell(alone), cell(shared), times(shared.seconds / alone.seconds))
            results[name] = {"reel": shared, "alone": alone}
    finally:
        for worker in pair:
            worker.close()
    return results
