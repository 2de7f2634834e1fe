"""The peak memory of each of two ranks, against one process, for 200 MB of weights and Adam."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

WIDTH, LAYERS = 1024, 50


def measure(way: str) -> None:
    import ms2torch as ms
    from ms2torch import nn

    ms.set_context(mode=ms.GRAPH_MODE)
    if way != "alone":
        ms.communication.init()
        ms.set_auto_parallel_context(
            parallel_mode="semi_auto_parallel",
            full_batch=way != "optimizer",
            pipeline_stages=2 if way == "pipeline" else 1,
            enable_parallel_optimizer=way == "optimizer",
        )
    layers = [nn.Dense(WIDTH, WIDTH) for _ in range(LAYERS)]
    for number, layer in enumerate(layers if way == "operator" else ()):
        layer.matmul.shard(((1, 2), (1, 2)) if number % 2 else ((1, 1), (2, 1)))
    net = nn.WithLossCell(nn.SequentialCell(layers), nn.MSELoss())
    if way == "pipeline":
        for number, layer in enumerate(layers):
            layer.pipeline_stage = 2 * number // LAYERS
        net = nn.PipelineCell(net, 2)
    step = nn.TrainOneStepCell(net, nn.Adam(net.trainable_params()))
    for _ in range(3):
        step(*[ms.ops.ones((4 if way == "optimizer" else 8, WIDTH))] * 2)
    print(re.findall(r"VmHWM:.*", Path("/proc/self/status").read_text())[0] + "\n", end="")


def peak(way: str) -> int:
    processes = [] if way == "alone" else ["--nproc", "2"]
    command = [sys.executable, "-m", "ms2torch", "run", "--device", "cpu", *processes]
    output = subprocess.check_output([*command, __file__, "--way", way], stderr=subprocess.DEVNULL)
    return max(map(int, re.findall(rb"VmHWM:\s*(\d+)", output))) >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--way", help=argparse.SUPPRESS)
    if way := parser.parse_args().way:
        measure(way)
        return
    print(f"one process {(alone := peak('alone')):6} MiB")
    for way in ("optimizer", "operator", "pipeline"):
        print(f"{way:11} {(own := peak(way)):6} MiB   {own / alone:.2f}")


if __name__ == "__main__":
    main()
