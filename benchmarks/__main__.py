"""Times reel beside PyTorch, JAX and libtorch, and prints the tables. The engines take turns in the same run."""

import argparse
import json
import re
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import cases, programs, shapes, tables
from benchmarks.measure import CORES, ROOT, Bench
from benchmarks.op_cases import op_cases
from benchmarks.report import Results

TABLES: dict[str, Callable[[Bench, tables.Selection], Results]] = {
    "workloads": tables.workloads,
    "ops": tables.ops,
    "sweep": tables.sweep,
    "recurrent": tables.recurrent,
    **{name: partial(tables.shape_sweep, name) for name in shapes.SWEEPS},
    "precisions": tables.precisions,
    "cliffs": tables.cliffs,
    "scaling": tables.scaling,
    "products": tables.products,
    "sharing": tables.sharing,
    "overhead": programs.overhead,
    "interfaces": programs.interfaces,
    "job": programs.job,
}


def parse_arguments() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        values = sorted({int(word) for word in text.split(",")})
        if values[0] < 1 or values[-1] > len(CORES):
            raise argparse.ArgumentTypeError(f"thread counts go from 1 to {len(CORES)} here")
        return values

    def pattern(text: str) -> str:
        try:
            return re.compile(text).pattern
        except re.error as error:
            raise argparse.ArgumentTypeError(f"'{text}' is no regular expression: {error}") from error

    epilog = "To profile a case that `list` names: perf record build/bin/reel_bench NAME[/bf16] [SECONDS]"
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__, epilog=epilog)
    add = parser.add_argument
    choices = [*TABLES, "all", "list"]
    add(
        "table",
        nargs="?",
        default="workloads",
        choices=[*choices, *cases.WORKLOADS],
        metavar="TABLE",
        help=", ".join(choices),
    )
    add("patterns", nargs="*", type=pattern, metavar="PATTERN", help="only cases whose names match one of these")
    add("--quick", action="store_true", help="fewer and shorter rounds, and one epoch: for tuning, not for figures")
    add("--reuse-peers", dest="peers", action="store_const", const="reuse", help="take their times from earlier runs")
    add("--no-peers", dest="peers", action="store_const", const="none", help="time reel alone")
    add("--threads", type=counts, metavar="1,2", help="the counts from which each engine takes its best")
    add("--seed", type=int, default=0, help="of the sweeps")
    add("--models", type=int, default=30, help="how many cases a sweep draws")
    add("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.set_defaults(peers="run", threads=sorted({1, min(4, len(CORES)), len(CORES)}))
    args = parser.parse_intermixed_args()
    if args.table in cases.WORKLOADS:  # ./run bench mnist
        args.table, args.patterns = "workloads", [args.table, *args.patterns]
    return args


def write_catalogue(bench: Bench, selection: tables.Selection) -> list[str]:
    """Saves the cases where reel_bench looks them up by name."""
    catalogue = [
        *cases.WORKLOADS.values(),
        *cases.JOBS.values(),
        *op_cases(),
        *cases.sweep(selection.seed, selection.models),
        *cases.recurrent_sweep(selection.seed, selection.models),
        *(case for isa in ["baseline", "avx2", "avx512"] for case in cases.products(isa)),
        *(case for name in shapes.SWEEPS for case in shapes.sweep(name, selection.seed, selection.models)),
        *shapes.CLIFFS,
        cases.CHAIN,
        *cases.library_interfaces(bench.folder / "files"),
    ]
    (bench.folder / "cases.json").write_text(json.dumps({case["name"]: case for case in catalogue}))
    return list(selection.of(catalogue))


def main() -> None:
    args = parse_arguments()
    selection = tables.Selection(args.patterns, args.seed, args.models)
    with closing(Bench(args.build.resolve(), args.threads, args.peers, args.quick)) as bench:
        names = write_catalogue(bench, selection)
        if args.table == "list":
            print("\n".join(names))
            return
        timings = []
        for table in TABLES if args.table == "all" else [args.table]:
            results = TABLES[table](bench, selection)
            (bench.folder / f"{table}.json").write_text(json.dumps(results, default=vars, indent=1))
            timings += [timing for row in results.values() for timing in row.values()]
        if not timings:
            sys.exit("No case has such a name. `./run bench list` shows the names.")
        processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        versions = sorted({worker.about["version"] for worker in bench.workers.values()})
        print(f"\n{'; '.join([processor[1] if processor else 'This processor', f'{len(CORES)} cores', *versions])}.")
        print("Times are medians, with the thread count in brackets.")
        if args.quick:
            print("A quick run: fewer and shorter rounds.")
        if any(timing.reused for timing in timings):
            print("* From an earlier run, and so not measured side by side.")


if __name__ == "__main__":
    main()
