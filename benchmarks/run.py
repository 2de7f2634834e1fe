"""Time each workload on ms2torch and in hand-written PyTorch, eager and fused, in one run.

The four sides take turns, so that a change in the machine's speed falls on all of them. A ratio is
the median over the rounds, with its lowest and highest quartile.
"""

import argparse
import statistics
import time

import numpy as np
import torch
from workloads import WORKLOADS, Step

import ms2torch as ms

RATIOS = (
    ("fused against eager", "fused", "eager"),
    ("eager against PyTorch", "eager", "PyTorch"),
    ("fused against torch.compile", "fused", "torch.compile"),
)


def seconds_per_call(step: Step, mode: int, calls: int) -> float:
    ms.set_context(mode=mode)
    start = time.perf_counter()
    for _ in range(calls):
        step()
    return (time.perf_counter() - start) / calls


def measure(name: str, device: str, rounds: int) -> None:
    ours, twin = WORKLOADS[name]
    sides = {
        "eager": (ours(), ms.PYNATIVE_MODE),
        "PyTorch": (twin(device, False), ms.PYNATIVE_MODE),
        "fused": (ours(), ms.GRAPH_MODE),
        "torch.compile": (twin(device, True), ms.PYNATIVE_MODE),
    }
    results, calls = [], {}
    for side, (step, mode) in sides.items():
        seconds_per_call(step, mode, 4)
        results.append(step())
        calls[side] = max(2, round(0.2 / seconds_per_call(step, mode, 3)))
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], rtol=1e-4, atol=1e-4)
    times: dict[str, list[float]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side, (step, mode) in sides.items():
            times[side].append(seconds_per_call(step, mode, calls[side]))
    print(name)
    for side, found in times.items():
        print(f"  {side:28} {statistics.median(found) * 1e3:8.2f} ms")
    for label, side, baseline in RATIOS:
        speeds = [b / a for a, b in zip(times[side], times[baseline], strict=True)]
        low, middle, high = statistics.quantiles(speeds)
        print(f"  {label:28} {middle:8.2f} x  ({low:.2f} to {high:.2f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    ms.install(device=arguments.device, fuse="always", api="2.10", strict=True)
    print(f"torch {torch.__version__} on {arguments.device}, {torch.get_num_threads()} threads")
    for name in WORKLOADS:
        measure(name, arguments.device, arguments.rounds)


if __name__ == "__main__":
    main()
