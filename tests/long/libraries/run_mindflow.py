"""MindFlow's Burgers example, and its loss and gradients beside the same equation in PyTorch.

    pip install --no-deps mindflow-ascend==0.3.0
    pip install matplotlib easydict sympy scipy pyyaml
    git clone https://github.com/mindspore-ai/mindscience
    ms2torch run --api 2.5 tests/long/libraries/run_mindflow.py mindscience

The checkout's train.py runs unmodified, with fewer points and epochs, and its loss must fall. The
solution that it evaluates against is a download, so a stand-in takes its place. Then the problem's
loss, which holds second derivatives, and its gradients are compared with PyTorch's.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
import torch
import yaml
from mindflow.cell import MultiScaleFCSequential

EXAMPLE, EPOCHS, POINTS = "MindFlow/applications/physics_driven/burgers", 20, 256


def run_example(example):
    config = yaml.safe_load((example / "configs/burgers.yaml").read_text())
    config["data"]["train"] = {"batch_size": POINTS, "epochs": EPOCHS}
    config["data"]["root_dir"], config["summary"]["eval_interval_epochs"] = ".", EPOCHS
    for part in ("domain", "BC", "IC", "time"):
        config["data"][part]["size"] = POINTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "images").mkdir()
        (folder / "small.yaml").write_text(yaml.safe_dump(config))
        x = np.linspace(-1, 1, 16)
        np.savez(folder / "Burgers.npz", x=x, t=[0], usol=-np.sin(np.pi * x)[:, None])
        command = [sys.executable, "-m", "ms2torch", "run", example / "train.py"]
        said = subprocess.check_output(
            [*command, "--config_file_path=small.yaml"], cwd=folder, text=True
        )
    losses = [float(loss) for loss in re.findall(r"train loss: (\S+)", said)]
    print(f"train.py: {len(losses)} epochs, with a loss from {losses[0]} to {losses[-1]}")
    assert len(losses) == EPOCHS and np.mean(losses[-5:]) < np.mean(losses[:5])
    assert "l2_error" in said


def reference_loss(weights, inside, start, edge):
    def solution(points):
        layers = list(zip(weights[::2], weights[1::2], strict=True))
        x = torch.nn.functional.linear(points, *layers[0]).tanh()
        for layer in layers[1:-1]:
            x = (torch.nn.functional.linear(x, *layer) + x).tanh()
        return torch.nn.functional.linear(x, *layers[-1])[:, 0]

    def slopes(y):
        return torch.autograd.grad(y.sum(), inside, create_graph=True)[0].unbind(1)

    u = solution(inside.requires_grad_())
    u_x, u_t = slopes(u)
    equation = u_t + u * u_x - 0.01 / torch.pi * slopes(u_x)[0]
    residuals = equation, solution(start) + torch.sin(torch.pi * start[:, 0]), solution(edge)
    return sum(residual.square().mean() for residual in residuals)


def compare_gradients(example):
    sys.path.insert(0, str(example))
    from src import Burgers1D

    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    model = MultiScaleFCSequential(2, 1, 6, 128, True, "tanh", "xavier_uniform", num_scales=1)
    problem, parameters = Burgers1D(model), model.trainable_params()
    points = np.random.RandomState(0).uniform(-1, 1, (3, POINTS, 2)).astype(np.float32)
    step = ms.jit(ms.value_and_grad(problem.get_loss, None, parameters))
    loss, gradients = step(*map(ms.Tensor, points))
    weights = [torch.tensor(p.asnumpy()).double().requires_grad_() for p in parameters]
    wanted = reference_loss(weights, *[torch.tensor(part).double() for part in points])
    pairs = zip((loss, *gradients), (wanted, *torch.autograd.grad(wanted, weights)), strict=True)
    gap = max(((torch.tensor(a.asnumpy()) - b).norm() / b.norm()).item() for a, b in pairs)
    print(f"the loss and {len(weights)} gradients: the largest relative difference is {gap:.1e}")
    assert gap < 1e-5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    found = parser.parse_args().checkout.resolve() / EXAMPLE
    run_example(found)
    compare_gradients(found)
