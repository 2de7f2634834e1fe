"""The model zoo's LeNet and ResNet-50, ported, against the same networks written by hand."""

import argparse
import importlib.util
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from inputs import floats
from torch import Tensor, nn
from turns import Side, report, take_turns
from twins import Twins, lenet, normed

from ms2torch.commands.port import projects


def strided(ins: int, outs: int, kernel: int) -> nn.Module:
    """The zoo pads as TensorFlow does, with the odd cell after."""
    before, after = kernel // 2 - 1, kernel // 2
    convolution = nn.Conv2d(ins, outs, kernel, 2, bias=False)
    return nn.Sequential(nn.ZeroPad2d((before, after) * 2), convolution, nn.BatchNorm2d(outs))


class Bottleneck(nn.Module):
    def __init__(self, ins: int, outs: int, stride: int) -> None:
        super().__init__()
        width = outs // 4
        middle = strided(width, width, 3) if stride > 1 else normed(width, width, 3, 1)
        self.body = nn.Sequential(
            normed(ins, width, 1, 1), nn.ReLU(), middle, nn.ReLU(), normed(width, outs, 1, 1)
        )
        self.shortcut = normed(ins, outs, 1, stride) if ins != outs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.body(x) + self.shortcut(x))


def resnet50() -> nn.Module:
    layers, ins = [strided(3, 64, 7), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True)], 64
    for outs, count, stride in ((256, 3, 1), (512, 4, 2), (1024, 6, 2), (2048, 3, 2)):
        layers += [Bottleneck(ins, outs, stride)]
        layers += [Bottleneck(outs, outs, 1) for _ in range(count - 1)]
        ins = outs
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 10))
    for layer in net.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eps = 1e-4
    return net


def ported(file: Path, folder: Path) -> Any:
    projects.port(file, folder, "1.3", force=True)
    sys.path.insert(0, str(folder))
    for name in [name for name in sys.modules if name.startswith("port_support")]:
        del sys.modules[name]
    return importlib.import_module(file.stem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="MindSpore v1.3.0, with its model zoo")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    zoo = arguments.checkout / "model_zoo/official/cv"
    print(f"torch {torch.__version__} on {arguments.device}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as folder:
        networks = {
            "LeNet": ("lenet", "LeNet5", lenet, (32, 1, 32, 32)),
            "ResNet-50": ("resnet", "resnet50", resnet50, (2, 3, 224, 224)),
        }
        for title, (name, builder, twin, shape) in networks.items():
            build = getattr(ported(zoo / name / f"src/{name}.py", Path(folder, name)), builder)
            twins, x = Twins(arguments.device, compiled=False), floats(0, *shape)
            for work in ("inference", "training"):
                torch.set_grad_enabled(True)
                nets = {"port": build(10), "twin": twin()}
                sides = {side: Side(getattr(twins, work)(net, x)) for side, net in nets.items()}
                times = take_turns(sides, arguments.rounds, same_work=work == "inference")
                report(f"{title}, {work}", times, [("port against twin", "port", "twin")])


if __name__ == "__main__":
    main()
