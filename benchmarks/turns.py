"""Timing several ways of doing the same work.

The sides take turns, so that a change in the machine's speed falls on all of them. A ratio is the
median over the rounds, with its lowest and highest quartile.
"""

import statistics
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from inputs import Step


class Side:
    """A side that runs in this process. `worker.Worker` is one that does not."""

    def __init__(self, step: Step) -> None:
        self.step = step

    def seconds(self, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            self.last = self.step()
        return (time.perf_counter() - start) / calls

    def result(self) -> np.ndarray:
        return self.last


def take_turns(
    sides: Mapping[str, Any], rounds: int, same_work: bool = True
) -> dict[str, list[float]]:
    """Each side's seconds per call in each round, once their results have been seen to agree."""
    results, calls = {}, {}
    for name, side in sides.items():
        side.seconds(2)
        side.seconds(2)
        results[name] = side.result()
        # The least of several, since one may hold a check of a fused graph.
        calls[name] = max(1, round(0.2 / min(side.seconds(2) for _ in range(3))))
    first = next(iter(results.values()))
    for name, result in results.items() if same_work else ():
        np.testing.assert_allclose(result, first, 0, 2e-3 * np.abs(first).max(), err_msg=name)
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            time.sleep(0.03)  # The threads of the side before spin for a while.
            times[name].append(side.seconds(calls[name]))
    return times


def speeds(times: list[float], baseline: list[float]) -> list[float]:
    return [theirs / ours for ours, theirs in zip(times, baseline, strict=True)]


def report(
    title: str,
    times: dict[str, list[float]],
    ratios: Iterable[tuple[str, str, str]],
    notes: Mapping[str, str] | None = None,
) -> None:
    """Print the times, and for each (label, side, baseline) the side's relative speed."""
    print(title)
    for name in notes or times:
        note = notes[name] if notes else ""
        print(f"  {name:28} {statistics.median(times[name]) * 1e3:8.3f} ms   {note}")
    for label, name, baseline in ratios:
        low, middle, high = statistics.quantiles(speeds(times[name], times[baseline]))
        print(f"  {label:28} {middle:8.2f} x  ({low:.2f} to {high:.2f})", flush=True)
