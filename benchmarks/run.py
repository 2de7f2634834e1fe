"""Time each workload on ms2torch, in hand-written PyTorch and on real MindSpore, in one run.

Each side has a process of its own, and starts with an empty compile cache. Peak memory needs Linux.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from inputs import TITLES
from turns import report, speeds, take_turns
from worker import Worker, on_ms2torch

RATIOS = (
    ("fused against eager", "fused", "eager"),
    ("eager against PyTorch", "eager", "PyTorch"),
    ("fused against torch.compile", "fused", "torch.compile"),
    ("eager against MindSpore", "eager", "MindSpore pynative"),
    ("fused against MindSpore", "fused", "MindSpore graph"),
)
#: The workloads that the geometric means cover.
MAIN = list(TITLES)[:6]


def _started(workload: str, given: argparse.Namespace, caches: Path) -> dict[str, Worker]:
    """Each side after its first call. A MindSpore that cannot run the workload is left out."""
    ours = on_ms2torch("--device", given.device, "--fuse", "always", "--strict")
    sides = {
        "eager": (ours, "pynative"),
        "PyTorch": ([sys.executable], "torch"),
        "fused": (ours, "graph"),
        "torch.compile": ([sys.executable], "compiled"),
    }
    for number, python in enumerate(given.mindspore):
        sides |= {f"MindSpore {mode} {number}": ([python], mode) for mode in ("pynative", "graph")}
    workers = {}
    for name, (python, kind) in sides.items():
        if given.sides and name not in given.sides:
            continue
        # With AVX-512, MindSpore's convolutions run 70 times slower on some processors.
        limit = {"ONEDNN_MAX_CPU_ISA": "AVX2"} if name.startswith("MindSpore") else {}
        cache = {"TORCHINDUCTOR_CACHE_DIR": str(caches / kind)}
        try:
            workers[name] = Worker(python, kind, workload, given.device, **limit, **cache)
        except ChildProcessError as error:
            if not name.startswith("MindSpore"):
                raise
            print(f"  {name} is left out: {error}")
    return workers


def measure(workload: str, given: argparse.Namespace, caches: Path) -> dict[str, Any]:
    workers = _started(workload, given, caches)
    times = take_turns(workers, given.rounds)
    for mode in ("MindSpore pynative", "MindSpore graph"):
        if releases := [found for name, found in times.items() if name.startswith(mode)]:
            times[mode] = min(releases, key=statistics.median)
    ratios = [ratio for ratio in RATIOS if set(ratio[1:]) <= times.keys()]
    notes = {
        name: f"first call {worker.first_call:6.2f} s   peak {worker.last['peak']:5.0f} MiB"
        for name, worker in workers.items()
    }
    report(TITLES[workload], times, ratios, notes)
    for worker in workers.values():
        worker.close()
    return {label: statistics.median(speeds(times[a], times[b])) for label, a, b in ratios}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--mindspore", nargs="*", default=[], metavar="PYTHON")
    parser.add_argument("--workloads", nargs="*", default=list(TITLES), choices=list(TITLES))
    parser.add_argument("--sides", nargs="*", help="Only these, such as: eager PyTorch")
    parser.add_argument("--json", type=Path, help="Keep the ratios here, for chart.py.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as caches:
        found = {name: measure(name, given, Path(caches, name)) for name in given.workloads}
    if set(MAIN) <= found.keys():
        print("Geometric means of the first six")
        for label, *_ in RATIOS:
            if all(label in found[workload] for workload in MAIN):
                mean = statistics.geometric_mean(found[workload][label] for workload in MAIN)
                print(f"  {label:28} {mean:8.2f} x")
    if given.json:
        given.json.write_text(json.dumps({"version": 1, "ratios": found}))


if __name__ == "__main__":
    main()
