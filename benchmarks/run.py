"""Time each workload on ms2torch, in hand-written PyTorch and on real MindSpore, in one run.

Each side has a process of its own, and starts with an empty compile cache. Peak memory needs Linux.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from inputs import SIZES_VARIABLE, TITLES, title
from turns import report, speeds, take_turns
from worker import Worker, cold, for_mindspore, on_ms2torch

PLAIN_ALLOCATOR = "PyTorch, plain allocator"
FIRST_CALL = "first fused call, in time"
RATIOS = (
    ("fused against eager", "fused", "eager"),
    ("eager against PyTorch", "eager", "PyTorch"),
    ("fused against torch.compile", "fused", "torch.compile"),
    ("the allocator's gain", "PyTorch", PLAIN_ALLOCATOR),
    ("CUDA graphs against fused", "CUDA graphs", "fused"),
    ("eager against MindSpore", "eager", "MindSpore pynative"),
    ("fused against MindSpore", "fused", "MindSpore graph"),
)
#: The workloads that the geometric means cover.
MAIN = list(TITLES)[:6]
BOUND_BY_LAUNCHES = ("small", "lenet")


def _start(
    workload: str, given: argparse.Namespace, caches: Path, pool: ThreadPoolExecutor
) -> dict[str, "Future[Worker]"]:
    """Each side, which is ready once it has made its first call."""
    ours = on_ms2torch("--device", given.device, "--fuse", "always", "--strict")
    sides = {
        "eager": (ours, "pynative"),
        "PyTorch": ([sys.executable], "torch"),
        "fused": (ours, "graph"),
        "torch.compile": ([sys.executable], "compiled"),
    }
    if given.device == "cpu":
        sides[PLAIN_ALLOCATOR] = sides["PyTorch"]
    if given.device.startswith("cuda") and workload in BOUND_BY_LAUNCHES:
        sides["CUDA graphs"] = ([*ours, "--cuda-graphs"], "graph")
    for number, python in enumerate(given.mindspore):
        sides |= {f"MindSpore {mode} {number}": ([python], mode) for mode in ("pynative", "graph")}
    started = {}
    for name, (python, kind) in sides.items():
        if given.sides and name not in given.sides:
            continue
        limit = for_mindspore() if name.startswith("MindSpore") else {}
        limit |= {"GLIBC_TUNABLES": ""} if name == PLAIN_ALLOCATOR else {}
        cache = cold(caches / workload / str(len(started)))
        started[name] = pool.submit(Worker, python, kind, workload, given.device, **limit, **cache)
    return started


def measure(
    workload: str,
    given: argparse.Namespace,
    started: dict[str, "Future[Worker]"],
    faults: list[str],
) -> dict[str, Any]:
    """A side that cannot run the workload is left out. Unless it is MindSpore, that is a fault."""
    workers = {}
    for name, future in started.items():
        try:
            workers[name] = future.result()
        except ChildProcessError as error:
            print(f"  {name} is left out: {error}")
            faults += [] if name.startswith("MindSpore") else [f"{workload}: {name} did not run"]
    if not workers:
        return {}
    times = take_turns(workers, given.rounds)
    for mode in ("MindSpore pynative", "MindSpore graph"):
        if releases := [found for name, found in times.items() if name.startswith(mode)]:
            times[mode] = min(releases, key=statistics.median)
    ratios = [ratio for ratio in RATIOS if set(ratio[1:]) <= times.keys()]
    notes = {
        name: f"first call {worker.first_call:6.2f} s   peak {worker.last['peak']:5.0f} MiB"
        for name, worker in workers.items()
    }
    report(title(workload), times, ratios, notes)
    for worker in workers.values():
        worker.close()
    found = {label: statistics.median(speeds(times[a], times[b])) for label, a, b in ratios}
    if {"fused", "torch.compile"} <= workers.keys():
        found[FIRST_CALL] = workers["fused"].first_call / workers["torch.compile"].first_call
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--mindspore", nargs="*", default=[], metavar="PYTHON")
    parser.add_argument("--workloads", nargs="*", default=list(TITLES), choices=list(TITLES))
    parser.add_argument("--sides", nargs="*", help="Only these, such as: eager PyTorch")
    parser.add_argument("--json", type=Path, help="Keep the ratios here, for chart.py.")
    parser.add_argument("--sizes", default="cpu", choices=("cpu", "gpu"))
    parser.add_argument(
        "--at-once", action="store_true", help="Build all sides together, before any is timed."
    )
    given = parser.parse_args()
    os.environ[SIZES_VARIABLE] = given.sizes
    found: dict[str, Any] = {}
    faults: list[str] = []
    titles = {name: title(name) for name in given.workloads}
    with (
        tempfile.TemporaryDirectory() as caches,
        ThreadPoolExecutor(os.cpu_count() if given.at_once else 1) as pool,
    ):
        early = {n: _start(n, given, Path(caches), pool) for n in titles if given.at_once}
        wait([future for sides in early.values() for future in sides.values()])
        for name in titles:
            started = early.get(name) or _start(name, given, Path(caches), pool)
            try:
                found[name] = measure(name, given, started, faults)
            except (AssertionError, ChildProcessError) as error:
                faults.append(f"{name}: {error}")
            if given.json:
                saved = {"version": 1, "titles": titles, "ratios": found, "faults": faults}
                given.json.write_text(json.dumps(saved))
    if set(MAIN) <= found.keys():
        print("Geometric means of the first six")
        for label in (*[label for label, *_ in RATIOS], FIRST_CALL):
            if all(label in found[workload] for workload in MAIN):
                mean = statistics.geometric_mean(found[workload][label] for workload in MAIN)
                print(f"  {label:28} {mean:8.2f} x")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
