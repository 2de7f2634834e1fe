"""The total time, compiling included, of the work that eager PyTorch does in 10 s, 1 and 5 minutes.

ms2torch runs in graph mode with no option, from an empty compile cache. Each side runs until it has
done the work or reached its final speed. The calls that remain are counted at that speed, which the
sides take turns to measure.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from inputs import TITLES
from turns import take_turns
from worker import Worker, cold, for_mindspore, on_ms2torch

SECONDS = (10, 60, 300)
#: A side that has compiled goes on for this long, so that most of its checks are really run.
_SETTLING = 5.0


class Run:
    """One side's calls so far, and the time by which they had been made."""

    def __init__(self, python: Sequence[str], kind: str, workload: str, **variables: str) -> None:
        self.worker = Worker(python, kind, workload, "cpu", **variables)
        self.calls, self.seconds = [0, 1], [0.0, self.worker.first_call]

    def go_on(self, seconds: float) -> None:
        end, count = self.seconds[-1] + seconds, 1
        while self.seconds[-1] < end:
            each = self.worker.seconds(count)
            self.calls.append(self.calls[-1] + count)
            self.seconds.append(self.seconds[-1] + count * each)
            count = max(1, min(2 * count, round(0.2 / each)))

    def total(self, calls: float, final_speed: float) -> float:
        left = max(calls - self.calls[-1], 0)
        return float(np.interp(calls, self.calls, self.seconds)) + left * final_speed


def measure(workload: str, mindspores: list[str], caches: Path) -> None:
    runs = {
        "PyTorch": Run([sys.executable], "torch", workload),
        "torch.compile": Run([sys.executable], "compiled", workload, **cold(caches / "twin")),
    }
    for number, python in enumerate(mindspores):
        runs[f"MindSpore {number}"] = Run([python], "graph", workload, **for_mindspore())
    for run in runs.values():
        run.go_on(1.0)
    most = SECONDS[-1] / runs["PyTorch"].worker.seconds(runs["PyTorch"].calls[-1])
    ours = Run(on_ms2torch("--device", "cpu"), "graph", workload, **cold(caches / "ours"))
    while ours.calls[-1] < most and not ours.worker.last["has_compiled"]:
        ours.go_on(0.1)
    waited = ours.seconds[-1]
    ours.go_on(_SETTLING)
    runs["ms2torch"] = ours
    times = take_turns({name: run.worker for name, run in runs.items()}, 11, same_work=False)
    final = {name: statistics.median(found) for name, found in times.items()}
    state = "fused" if ours.worker.last["has_compiled"] else "not fused"
    print(f"{TITLES[workload]}: {state} after {waited:.0f} s")
    print(
        f"  {'first step':12}", *[f"{name} {run.seconds[1]:.2f} s " for name, run in runs.items()]
    )
    for seconds in SECONDS:
        calls = seconds / final["PyTorch"]
        totals = {name: run.total(calls, final[name]) for name, run in runs.items()}
        ratios = {"the better twin": min(totals["PyTorch"], totals["torch.compile"])}
        if real := [total for name, total in totals.items() if name.startswith("MindSpore")]:
            ratios["MindSpore"] = min(real)
        print(
            f"  {f'{seconds} s':12}",
            *[f"{name} {total:.1f} s " for name, total in totals.items()],
            *[f" time against {name} {totals['ms2torch'] / t:.2f} x" for name, t in ratios.items()],
            flush=True,
        )
    for run in runs.values():
        run.worker.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mindspore", nargs="*", default=[], metavar="PYTHON")
    parser.add_argument("--workloads", nargs="*", default=list(TITLES)[:6], choices=list(TITLES))
    given = parser.parse_args()
    for workload in given.workloads:
        with tempfile.TemporaryDirectory() as caches:
            measure(workload, given.mindspore, Path(caches))


if __name__ == "__main__":
    main()
