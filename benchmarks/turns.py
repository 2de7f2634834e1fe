"""Timing several ways of doing the same work.

The sides take turns, so that a change in the machine's speed falls on all of them. A ratio is the
median over the rounds, with its lowest and highest quartile.
"""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np


class Side(NamedTuple):
    step: Callable[[], np.ndarray]
    #: Run before each of its turns, untimed.
    before: Callable[[], None] = lambda: None


def _seconds_per_call(side: Side, calls: int) -> float:
    side.before()
    start = time.perf_counter()
    for _ in range(calls):
        side.step()
    return (time.perf_counter() - start) / calls


def take_turns(sides: dict[str, Side], rounds: int) -> dict[str, list[float]]:
    """Each side's seconds per call in each round, once their results have been seen to agree."""
    results, calls = [], {}
    for name, side in sides.items():
        _seconds_per_call(side, 4)
        results.append(side.step())
        calls[name] = max(2, round(0.2 / _seconds_per_call(side, 3)))
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], rtol=1e-4, atol=1e-4)
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            times[name].append(_seconds_per_call(side, calls[name]))
    return times


def report(
    title: str, times: dict[str, list[float]], ratios: Iterable[tuple[str, str, str]]
) -> None:
    """Print the times, and for each (label, side, baseline) the side's relative speed."""
    print(title)
    for name, found in times.items():
        print(f"  {name:28} {statistics.median(found) * 1e3:8.3f} ms")
    for label, name, baseline in ratios:
        speeds = [b / a for a, b in zip(times[name], times[baseline], strict=True)]
        low, middle, high = statistics.quantiles(speeds)
        print(f"  {label:28} {middle:8.2f} x  ({low:.2f} to {high:.2f})")
