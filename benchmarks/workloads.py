"""Each workload twice: as a MindSpore program, and as PyTorch users would write it.

A builder returns a function that does one call and gives its result as a NumPy array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import ms2torch as ms
from ms2torch import nn, ops

Step = Callable[[], np.ndarray]


def _draw(seed: int, *shape: int) -> np.ndarray:
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def _chain(x: Any, y: Any, relu: Callable[[Any], Any]) -> Any:
    """24 elementwise operations."""
    for _ in range(6):
        x = relu(x * y + 0.5) * 0.25
    return x


def chain_mindspore() -> Step:
    class Chain(nn.Cell):
        def construct(self, x: Any, y: Any) -> Any:
            return _chain(x, y, ops.relu)

    net = Chain()
    x, y = ms.Tensor(_draw(0, 2048, 2048)), ms.Tensor(_draw(1, 2048, 2048))
    return lambda: net(x, y).asnumpy()


def chain_torch(device: str, compiled: bool) -> Step:
    def chain(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return _chain(x, y, torch.relu)

    net = torch.compile(chain) if compiled else chain
    x, y = (torch.from_numpy(_draw(seed, 2048, 2048)).to(device) for seed in (0, 1))
    return lambda: net(x, y).numpy(force=True)


def _weights(seed: int, shape: tuple[int, ...]) -> np.ndarray:
    return _draw(seed, *shape) * 0.05


_IMAGES, _LABELS = _draw(9, 32, 1, 32, 32), np.arange(32) % 10
#: Small, so that the loss is still falling when the run ends and no gradient has decayed into the
#: slow subnormal range.
_RATE = 1e-4


def lenet_mindspore() -> Step:
    net = nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )
    for seed, parameter in enumerate(net.trainable_params()):
        parameter.set_data(ms.Tensor(_weights(seed, parameter.shape)))
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Momentum(net.trainable_params(), _RATE, 0.9)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    images, labels = ms.Tensor(_IMAGES), ms.Tensor(_LABELS, ms.int32)
    return lambda: step(images, labels).asnumpy()


def lenet_torch(device: str, compiled: bool) -> Step:
    t = torch.nn
    net = t.Sequential(
        *(t.Conv2d(1, 6, 5, bias=False), t.ReLU(), t.MaxPool2d(2)),
        *(t.Conv2d(6, 16, 5, bias=False), t.ReLU(), t.MaxPool2d(2), t.Flatten()),
        *(t.Linear(400, 120), t.ReLU(), t.Linear(120, 84), t.ReLU(), t.Linear(84, 10)),
    ).to(device)
    for seed, parameter in enumerate(net.parameters()):
        parameter.data.copy_(torch.from_numpy(_weights(seed, tuple(parameter.shape))))
    optimizer = torch.optim.SGD(net.parameters(), _RATE, 0.9)
    images, labels = torch.from_numpy(_IMAGES).to(device), torch.from_numpy(_LABELS).to(device)

    def loss_of(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return t.functional.cross_entropy(net(x), y)

    forward = torch.compile(loss_of) if compiled else loss_of

    def step() -> np.ndarray:
        optimizer.zero_grad()
        loss = forward(images, labels)
        loss.backward()
        optimizer.step()
        return loss.numpy(force=True)

    return step


WORKLOADS = {
    "24 elementwise ops, 2048x2048": (chain_mindspore, chain_torch),
    "LeNet training step, 32x1x32x32": (lenet_mindspore, lenet_torch),
}
