"""Timing: worker processes that take turns on the same cores, and whole programs."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.cases import Case

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reel"
CORES = sorted(os.sched_getaffinity(0))
# Without any setting that would hold a peer's BLAS to the kernels of an older processor.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
ENVIRONMENT |= {"PYTHONPATH": str(ROOT)}
# By default glibc returns large blocks to the system, and a peer then faults them in again at every step. That can
# double its time. With this it keeps them, as reel's pool does.
KEEPING_MEMORY = dict.fromkeys(["MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"], str(1 << 31))

Command = Sequence[str | Path]


def peer_script(environment: str, module: str) -> list[str]:
    return [str(CACHE / environment / "bin/python"), "-m", f"benchmarks.peers.{module}"]


def with_threads(threads: int) -> dict[str, str]:
    return ENVIRONMENT | dict.fromkeys(["REEL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))


class Worker:
    """A process that times cases on request, held to its cores. The protocol is described in worker/serve.hpp.

    Between its turns it is stopped, so that its spinning threads take nothing from the next worker.
    """

    def __init__(self, command: Command, threads: int, precision: str = "float32", keeps_memory: bool = True) -> None:
        def confine() -> None:
            os.sched_setaffinity(0, CORES[:threads])
            os.setpgid(0, 0)  # If this program is killed, the system then hangs up on a stopped worker.

        self.precision = precision
        pipe = subprocess.PIPE
        env = with_threads(threads) | (KEEPING_MEMORY if keeps_memory else {})
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env, preexec_fn=confine)
        self.about = self.receive()

    def send(self, case: Case, seconds: float) -> None:
        self.process.send_signal(signal.SIGCONT)
        request = {"case": case | {"precision": self.precision}, "seconds": seconds}
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} ended with status {self.process.wait()}.")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def time(self, case: Case, seconds: float) -> dict[str, Any]:
        self.send(case, seconds)
        return self.receive()

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Timing:
    seconds: float
    threads: int
    reused: bool = False
    details: dict[str, Any] = field(default_factory=dict)


class Bench:
    """Times cases in each engine. `peers` is "run", "none", or "reuse" for the times of an earlier run if any.

    An engine's name may end in a precision, as in "PyTorch bf16".
    """

    def __init__(self, build: Path, thread_counts: list[int], peers: str, quick: bool) -> None:
        self.build = build
        self.folder = build / "bench"
        self.folder.mkdir(exist_ok=True)
        self.thread_counts = thread_counts
        self.peers = peers
        self.quick = quick
        self.rounds = 3 if quick else 5
        self.commands: dict[str, Callable[[], Command]] = {
            "reel": lambda: [build / "bin/reel_bench"],
            "PyTorch": lambda: peer_script("torch", "torch_worker"),
            "JAX": lambda: peer_script("jax", "jax_worker"),
        }
        self.workers: dict[tuple[str, int], Worker] = {}
        self.earlier_path = self.folder / "peers.json"
        self.earlier = json.loads(self.earlier_path.read_text()) if self.earlier_path.exists() else {}

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()
        self.earlier_path.write_text(json.dumps(self.earlier))

    def worker(self, engine: str, threads: int) -> Worker:
        if (engine, threads) not in self.workers:
            name, _, precision = engine.partition(" ")
            self.workers[engine, threads] = Worker(self.commands[name](), threads, precision or "float32")
        return self.workers[engine, threads]

    def compare(
        self, case: Case, peers: Sequence[str], measure: Callable[[list[str]], dict[str, Timing]]
    ) -> dict[str, Timing]:
        """reel's time and the peers'. `measure` times the engines that have to run."""
        own = ["reel", *(peer for peer in peers if peer.startswith("reel"))]
        others = [peer for peer in peers if peer not in own and self.peers != "none"]
        keys = {peer: json.dumps([peer, self.thread_counts, case]) for peer in others}
        reused = {
            peer: Timing(**self.earlier[key] | {"reused": True})
            for peer, key in keys.items()
            if self.peers == "reuse" and key in self.earlier
        }
        measured = measure([*own, *(peer for peer in keys if peer not in reused)])
        self.earlier |= {key: vars(measured[peer]) for peer, key in keys.items() if peer in measured}
        timings = measured | reused
        if len({timing.details.get("parameters") for timing in timings.values()}) > 1:
            sys.exit(f"{case['name']}: the engines built models of different sizes: {timings}")
        return timings

    def take_turns(self, turns: Sequence[tuple[str, int, Case]], seconds: float) -> list[Timing]:
        """The median round of each engine, thread count and case, after one round to warm up."""
        seconds /= 3 if self.quick else 1
        rounds = [
            [self.worker(engine, threads).time(case, seconds) for engine, threads, case in turns]
            for _ in range(1 + self.rounds)
        ]
        return [
            Timing(statistics.median(reply["seconds"] for reply in replies[1:]), threads, details=replies[-1])
            for (_, threads, _), replies in zip(turns, zip(*rounds, strict=True), strict=True)
        ]

    def time(self, case: Case, peers: Sequence[str], seconds: float) -> dict[str, Timing]:
        """Each engine at its best thread count, in rounds of `seconds`."""

        def measure(engines: list[str]) -> dict[str, Timing]:
            turns = [(engine, threads, case) for engine in engines for threads in self.thread_counts]
            timings = zip(turns, self.take_turns(turns, seconds), strict=True)
            slowest_first = sorted(timings, key=lambda pair: -pair[1].seconds)
            return {turn[0]: timing for turn, timing in slowest_first}

        return self.compare(case, peers, measure)

    def megabytes(self, engine: str, threads: int, case: Case) -> float:
        """How much the case raises the peak memory of a new worker, its operands included."""
        with closing(Worker(self.commands[engine](), threads, keeps_memory=False)) as worker:
            before = worker.peak_megabytes()
            worker.time(case | {"either_format": False}, 0)
            return worker.peak_megabytes() - before

    def time_programs(self, case: Case, programs: dict[str, Callable[[], Timing]], rounds: int) -> dict[str, Timing]:
        """The median run of each engine's program. They take turns."""

        def measure(engines: list[str]) -> dict[str, Timing]:
            runs = [{engine: programs[engine]() for engine in engines} for _ in range(1 if self.quick else rounds)]
            by_time = {engine: sorted((run[engine] for run in runs), key=lambda t: t.seconds) for engine in engines}
            return {engine: timings[len(runs) // 2] for engine, timings in by_time.items()}

        return self.compare(case, [engine for engine in programs if engine != "reel"], measure)


def run_program(command: Command, threads: int = len(CORES)) -> Timing:
    """From start to exit. The details are its peak memory and its standard output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=with_threads(threads))
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Timing(seconds, threads, details={"megabytes": usage.ru_maxrss * 1024 / 1e6, "output": output.read()})
