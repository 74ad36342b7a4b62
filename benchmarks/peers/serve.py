"""The workers' side of the protocol that ../worker/serve.hpp describes, for the peers in Python."""

import json
import sys
import time
from collections.abc import Callable

from benchmarks.cases import Case

Call = Callable[[], object]
BATCHES = 16


def seconds_per_call(call: Call, seconds: float) -> float:
    calls, started = 0, time.perf_counter()
    while True:
        count = calls // 4 + 1
        for _ in range(count):
            call()
        calls += count
        elapsed = time.perf_counter() - started
        if elapsed >= seconds:
            return elapsed / calls


def serve(version: str, build: Callable[[Case], tuple[Call, int]]) -> None:
    """`build` gives the call to time, and the model's count of parameters."""
    print(json.dumps({"version": version}), flush=True)
    case, last = None, 0.0
    for line in sys.stdin:
        request = json.loads(line)
        if request["case"] != case:
            case, last = request["case"], 0.0
            call, parameters = build(case)
        if last < request["seconds"]:
            seconds_per_call(call, request["seconds"] / 4)
        last = seconds_per_call(call, request["seconds"])
        print(json.dumps({"seconds": last, "parameters": parameters}), flush=True)
