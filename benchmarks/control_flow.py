"""What a branch on a tensor's value costs a fused network, and how many graphs a loop takes."""

import argparse
from typing import Any

import numpy as np
import torch
from turns import Side, report, take_turns

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.capture.dynamo_private import compiler_counters

ROWS, WIDTH = 512, 256


class Block(nn.Cell):
    """The feed-forward half of a transformer layer."""

    def __init__(self, width: int = WIDTH) -> None:
        super().__init__()
        self.norm = nn.LayerNorm((width,))
        self.up = nn.Dense(width, 4 * width)
        self.activation = nn.GELU()
        self.down = nn.Dense(4 * width, width)

    def construct(self, x: Any) -> Any:
        return x + self.down(self.activation(self.up(self.norm(x))))


class BranchingBlock(Block):
    def construct(self, x: Any) -> Any:
        if ops.abs(x).max() > 1e4:
            x = x / 1e4
        return super().construct(x)


def stack(fifth: type[Block], training: bool) -> Side:
    ms.set_seed(0)
    net: Any = nn.SequentialCell([fifth() if i == 4 else Block() for i in range(8)])
    inputs = [ms.Tensor(np.random.standard_normal((ROWS, WIDTH)), ms.float32)]
    if training:
        optimizer = nn.Momentum(net.trainable_params(), 1e-4, 0.9)
        net = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
        inputs.append(ops.zeros_like(inputs[0]))
    return Side(lambda: net(*inputs).asnumpy())


def graphs_of_loop(turns: int, on_tensor: bool) -> int:
    class Step(Block):
        pass

    class Loop(nn.Cell):
        def __init__(self) -> None:
            super().__init__()
            self.step = Step(16)

        def construct(self, x: Any, left: Any) -> Any:
            while left > 0:
                x, left = ops.tanh(self.step(x)), left - 1
            return x

    before = compiler_counters()["stats"]["unique_graphs"]
    Loop()(ops.ones((4, 16), ms.float32), ms.Tensor(turns) if on_tensor else turns)
    return compiler_counters()["stats"]["unique_graphs"] - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    ms.install(device=arguments.device, fuse="always", api="2.10", strict=True)
    ms.set_context(mode=ms.GRAPH_MODE)
    print(f"torch {torch.__version__} on {arguments.device}, {torch.get_num_threads()} threads")
    for title, training in (("8 blocks, inference", False), ("8 blocks, training step", True)):
        sides = {"one graph": stack(Block, training), "branch": stack(BranchingBlock, training)}
        times = take_turns(sides, arguments.rounds)
        report(title, times, [("branch against one graph", "branch", "one graph")])
    for title, on_tensor in (("a Tensor", True), ("a Python int", False)):
        short, long = (graphs_of_loop(turns, on_tensor) for turns in (10, 1000))
        print(f"graphs of a while on {title}: {short} for 10 turns, {long} for 1,000")


if __name__ == "__main__":
    main()
