"""Training steps with a fault in one layer, active only when compiled, for `compare` to find.

    python -m tests.long planted-faults

runs every placement fused. The tests run some of them captured, which is quicker.
"""

import sys

import numpy as np
import torch

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import rand

#: Each changes a layer's output. A stale statistic is planted apart.
CHANGES = {
    "scale": lambda y: y * 1.02,
    "gradient": lambda y: y / 2 + ops.stop_gradient(y / 2),
    "nan": lambda y: y + float("nan"),
    "dtype": lambda y: y.astype(ms.float64),
}


class Net(nn.Cell):
    def __init__(self, *layers):
        super().__init__()
        self.body = nn.SequentialCell(*layers)

    def construct(self, x):
        return self.body(x)


class Residual(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.relu = nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU()

    def construct(self, x):
        return self.relu(x + self.relu(self.norm(self.conv(x))))


class Attention(nn.Cell):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (nn.Dense(8, 8) for _ in range(3))
        self.norm = nn.LayerNorm((8,))

    def construct(self, x):
        scores = ops.matmul(self.query(x), self.key(x).swapaxes(1, 2))
        return self.norm(x + ops.matmul(ops.softmax(scores), self.value(x)))


def _dense():
    layers = nn.Dense(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dense(8, 8), nn.Dropout(0.8)
    return Net(*layers, nn.Dense(8, 3)), (6,)


def _convolutional():
    first = nn.Conv2d(1, 4, 3, has_bias=True), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2, 2)
    return Net(*first, nn.Conv2d(4, 4, 3), nn.Flatten(), nn.Dense(64, 3)), (1, 8, 8)


def _residual():
    return Net(Residual(), Residual(), nn.Flatten(), nn.Dense(64, 3)), (4, 4, 4)


def _attention():
    last = nn.Flatten(), nn.BatchNorm1d(32), nn.Dense(32, 3)
    return Net(nn.Dense(8, 8), Attention(), *last), (4, 8)


ARCHITECTURES = {
    "dense": _dense,
    "convolutional": _convolutional,
    "residual": _residual,
    "attention": _attention,
}
_FAULTS = ("scale", "gradient", "nan", "dtype", "stale")
_PATHS = {
    "dense": ("body.3", "body.0", "body.2", "body.5", "body.1"),
    "convolutional": ("body.0", "body.4", "body.3", "body.2", "body.1"),
    "residual": ("body.1", "body.0.norm", "body.1.conv", "body.2", "body.1.norm"),
    "attention": ("body.1.key", "body.1", "body.1.norm", "body.0", "body.3"),
}
PLACEMENTS = [
    (name, fault, path)
    for name, paths in _PATHS.items()
    for fault, path in zip(_FAULTS, paths, strict=True)
]


def plant(cell, fault):
    class Faulty(type(cell)):
        def construct(self, x):
            if not torch.compiler.is_compiling():
                return super().construct(x)
            if fault != "stale":
                return CHANGES[fault](super().construct(x))
            before = self.moving_mean.value().copy()
            y = super().construct(x)
            ops.assign(self.moving_mean, before)
            return y

    cell.__class__ = Faulty


def training_step(architecture, fault=None, path=None, optimizer=None):
    """A step, and its inputs."""
    ms.set_seed(0)
    net, shape = ARCHITECTURES[architecture]()
    if fault:
        plant(dict(net.cells_and_names())[path], fault)
    weights = net.trainable_params()
    optimizer = optimizer(weights) if optimizer else nn.Momentum(weights, 0.01, 0.9)
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    return step, rand(1, 8, *shape), ms.Tensor(np.arange(8) % 3, ms.int32)


def is_found(comparison, fault, path):
    place = comparison.first_difference
    direction = "backward" if fault == "gradient" else "forward"
    return comparison.status == 1 and (place.path, place.direction) == (path, direction)


def main():
    ms.install(api="2.10")
    missed = 0
    for architecture, fault, path in PLACEMENTS:
        comparison = ms.compare(*training_step(architecture, fault, path))
        found = is_found(comparison, fault, path)
        missed += not found
        print(architecture, fault, path, "found" if found else f"MISSED\n{comparison}", flush=True)
    print(f"{len(PLACEMENTS) - missed} of {len(PLACEMENTS)} found")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
