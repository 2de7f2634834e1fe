"""The model zoo's ResNet-50, loaded from MindIR, against the same network from its source."""

import argparse
import functools
import importlib
import sys
from pathlib import Path
from typing import Any

from inputs import floats
from turns import Side, report, take_turns

import ms2torch
from ms2torch.options import options


def logits(net: Any, x: Any) -> Any:
    return net(x).asnumpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="MindSpore v1.3.0, with its model zoo")
    parser.add_argument("file", type=Path, help="Its resnet50(10), exported for 1x3x224x224")
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    ms2torch.install()
    sys.path.insert(0, str(arguments.checkout / "model_zoo/official/cv/resnet/src"))
    source = importlib.import_module("resnet").resnet50(10)
    loaded = ms2torch.nn.GraphCell(ms2torch.load(arguments.file))
    ms2torch.load_param_into_net(source, {p.name: p for p in loaded.get_parameters()})
    x = ms2torch.Tensor(floats(0, 1, 3, 224, 224))
    for title, mode in (("eager", "pynative"), ("fused", "graph")):
        options.update(mode=mode, fuse="always", verify_fusion="never")
        nets = {"loaded": loaded, "source": source}
        sides = {name: Side(functools.partial(logits, net, x)) for name, net in nets.items()}
        ratios = [("loaded against source", "loaded", "source")]
        report(title, take_turns(sides, arguments.rounds), ratios)


if __name__ == "__main__":
    main()
