"""Time each workload on ms2torch and in hand-written PyTorch, eager and fused, in one run."""

import argparse

import torch
from turns import Side, report, take_turns
from workloads import WORKLOADS, Step

import ms2torch as ms

RATIOS = (
    ("fused against eager", "fused", "eager"),
    ("eager against PyTorch", "eager", "PyTorch"),
    ("fused against torch.compile", "fused", "torch.compile"),
)


def in_mode(step: Step, mode: int) -> Side:
    return Side(step, before=lambda: ms.set_context(mode=mode))


def measure(name: str, device: str, rounds: int) -> None:
    ours, twin = WORKLOADS[name]
    sides = {
        "eager": in_mode(ours(), ms.PYNATIVE_MODE),
        "PyTorch": Side(twin(device, False)),
        "fused": in_mode(ours(), ms.GRAPH_MODE),
        "torch.compile": Side(twin(device, True)),
    }
    report(name, take_turns(sides, rounds), RATIOS)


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
