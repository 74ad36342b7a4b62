"""The tables that time whole programs, from start to exit."""

import json
import shlex
import subprocess
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks import cases
from benchmarks.measure import CACHE, ENVIRONMENT, ROOT, Bench, Command, Timing, peer_script, run_program
from benchmarks.report import Results, Table, cells, speedup, times
from benchmarks.tables import Selection, comparison

PEERS = ROOT / "benchmarks/peers"


def train_in_reel(bench: Bench, arguments: Command) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        return run_program([bench.build / "bin/reel", "train", *arguments, "--json", "--out", Path(folder) / "run"])


def train_in_torch(bench: Bench, case: cases.Case) -> Timing:
    """At the thread count that makes its step faster."""
    steps = bench.take_turns([("PyTorch", threads, case) for threads in bench.thread_counts], 0.05)
    threads = min(steps, key=lambda timing: timing.seconds).threads
    return run_program([*peer_script("torch", "torch_job"), "train", json.dumps(case)], threads)


def job(bench: Bench, selection: Selection) -> Results:
    epochs = 1 if bench.quick else 10
    chosen = selection.of(case | {"epochs": epochs} for case in cases.JOBS.values())
    title = f"The whole job: start, read Fashion-MNIST, train for {epochs} epochs, test, save."
    engines = ["reel", "reel bf16", "PyTorch"]
    table = Table(title, "model", list(chosen), [*engines, "speed-up", "in bf16", "MB, each", "accuracy, each"])
    results: Results = {}
    for name, case in chosen.items():
        is_cnn = name == "job/cnn"
        arguments = [str(cases.FASHION_MNIST), "--epochs", str(epochs), *(["--model", "cnn"] if is_cnn else [])]
        programs = {
            "reel": partial(train_in_reel, bench, arguments),
            "reel bf16": partial(train_in_reel, bench, [*arguments, "--precision", "bf16"]),
            "PyTorch": partial(train_in_torch, bench, case),
        }
        timings = results[name] = bench.time_programs(case, dict(programs), rounds=1 if is_cnn else 5)
        memory = [f"{timing.details['megabytes']:.0f}" for timing in timings.values()]
        summaries = [json.loads(timing.details["output"]) for timing in timings.values()]
        accuracy = [f"{summary['test_accuracy']:.1%}" for summary in summaries]
        in_bf16 = times(speedup(timings, "reel bf16"))
        table.row(name, *cells(timings, engines[1:]), in_bf16, ", ".join(memory), ", ".join(accuracy))
    return results


def compile_with_libtorch(source: Path, program: Path) -> Timing:
    prefix = CACHE / "torch"
    includes = [f"-isystem{prefix}/include", f"-isystem{prefix}/include/torch/csrc/api/include", f"-I{ROOT}"]
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltorch_cpu", "-lc10"]
    return run_program(["c++", "-std=c++20", "-O2", *includes, source, "-o", program, *libraries], 1)


def overhead(bench: Bench, selection: Selection) -> Results:
    @cache
    def libtorch_worker() -> Command:
        source, program = PEERS / "libtorch_worker.cpp", bench.folder / "libtorch_worker"
        inputs = [source, ROOT / "benchmarks/worker/serve.hpp"]
        if not program.exists() or any(path.stat().st_mtime > program.stat().st_mtime for path in inputs):
            compile_with_libtorch(source, program)
        return [program]

    bench.commands["libtorch"] = libtorch_worker
    title = "A recorded op on one element, forward and backward; compiling and linking the first example at -O2."
    table = Table(title, "case", ["overhead/compile"], ["reel", "libtorch", "speed-up"])
    results: Results = {}
    if selection.wants(name := cases.CHAIN["name"]):
        chains = bench.time(cases.CHAIN, ["libtorch"], 0.1)
        results[name] = {engine: replace(t, seconds=t.seconds / cases.CHAIN["ops"]) for engine, t in chains.items()}
        table.row(name, *cells(results[name], ["libtorch"]))
    if selection.wants(name := "overhead/compile"):
        with tempfile.TemporaryDirectory() as folder:
            run_program(["cmake", "--install", bench.build, "--prefix", folder])
            description = next(Path(folder).rglob("reel.pc"))
            flags = shlex.split(run_program(["pkg-config", "--cflags", "--libs", description]).details["output"])
            program = Path(folder) / "example"
            command = ["c++", "-std=c++20", "-O2", str(ROOT / "examples/mnist_mlp.cpp"), "-o", str(program), *flags]
            programs = {
                "reel": partial(run_program, command, 1),
                "libtorch": partial(compile_with_libtorch, PEERS / "libtorch_example.cpp", program),
            }
            results[name] = bench.time_programs({"name": name}, dict(programs), rounds=3)
        table.row(name, *cells(results[name], ["libtorch"]))
    return results


def interfaces(bench: Bench, selection: Selection) -> Results:
    files = bench.folder / "files"
    if not files.exists():
        subprocess.run([*peer_script("torch", "make_files"), files], env=ENVIRONMENT, check=True)
    title = "Other ways into the library. reel's save waits for the disk, and the readers' peer is NumPy."
    results = comparison(bench, title, selection.of(cases.library_interfaces(files)), ["PyTorch"], 0.05)

    reel, torch_job = bench.build / "bin/reel", peer_script("torch", "torch_job")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "run/model.safetensors"
        commands: dict[str, dict[str, Command]] = {
            "command/start": {"reel": [reel, "--version"], "PyTorch": [torch_job[0], "-c", "import torch"]},
            "command/eval": {
                "reel": [reel, "eval", model, cases.FASHION_MNIST],
                "PyTorch": [*torch_job, "eval", json.dumps(cases.JOBS["mlp"]), model],
            },
            "command/predict-one": {"reel": [reel, "predict", model, files / "fashion.pictures/9/0.png"]},
            "command/predict-10000": {"reel": [reel, "predict", model, files / "fashion.pictures"]},
        }
        if not (names := [name for name in commands if selection.wants(name)]):
            return results
        run_program([reel, "train", cases.FASHION_MNIST, "--epochs", "1", "--out", model.parent])
        table = Table("The command, from start to exit.", "case", names, ["reel", "PyTorch", "speed-up"])
        for name in names:
            programs = {engine: partial(run_program, command) for engine, command in commands[name].items()}
            results[name] = bench.time_programs({"name": name}, dict(programs), rounds=5)
            table.row(name, *cells(results[name], ["PyTorch"]))
    return results
