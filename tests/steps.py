"""Small training steps of the usual kinds, for tests of what a step asks of its device."""

import numpy as np

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import rand

grouped = ms.experimental.optim


def _centralized(weights):
    return nn.Momentum([{"params": weights, "grad_centralization": True}], 0.1, 0.9)


_PLAIN = "ASGD FTRL AdaFactor AdaMax Adadelta Adagrad Adam AdamOffload AdamWeightDecay LazyAdam"
_GROUPED = "ASGD Adadelta Adagrad Adam AdamW Adamax NAdam RAdam RMSprop Rprop"
OPTIMIZERS = {
    **{name: getattr(nn, name) for name in f"{_PLAIN} ProximalAdagrad RMSProp Rprop".split()},
    "SGD": lambda w: nn.SGD(w, 0.1, 0.9, weight_decay=0.01, loss_scale=2.0),
    "Momentum": lambda w: nn.Momentum(w, [0.1, 0.05] * 20, 0.9, 0.01, use_nesterov=True),
    "Momentum, centralized": _centralized,
    "Adam, amsgrad": lambda w: nn.Adam(w, nn.CosineDecayLR(0.0, 0.1, 9), use_amsgrad=True),
    "RMSProp, centered": lambda w: nn.RMSProp(w, centered=True),
    "Lamb": lambda w: nn.Lamb(w, 0.1, weight_decay=0.01),
    "LARS": lambda w: nn.LARS(nn.Momentum(w, 0.1, 0.9, 0.01), use_clip=True),
    **{f"experimental {name}": getattr(grouped, name) for name in _GROUPED.split()},
    "experimental SGD": lambda w: grouped.SGD(w, 0.1, 0.9, weight_decay=0.01, maximize=True),
    "mint AdamW": lambda w: ms.mint.optim.AdamW(w, amsgrad=True),
}


def dense(layers=2):
    return nn.SequentialCell([nn.Dense(16, 16, activation="tanh") for _ in range(layers)])


def lenet():
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


class ResNet(nn.Cell):
    """The stem, a plain block, a strided block and the head, as the model zoo writes them."""

    def __init__(self):
        super().__init__()
        self.stem = nn.SequentialCell(
            self.normed(3, 8, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "same")
        )
        self.plain = nn.SequentialCell(self.normed(8, 8, 3), nn.ReLU(), self.normed(8, 8, 3))
        self.strided, self.shortcut = self.normed(8, 16, 3, 2), self.normed(8, 16, 1, 2)
        self.mean, self.flatten, self.head = ops.ReduceMean(True), nn.Flatten(), nn.Dense(16, 10)

    @staticmethod
    def normed(ins, outs, kernel, stride=1):
        return nn.SequentialCell(nn.Conv2d(ins, outs, kernel, stride), nn.BatchNorm2d(outs))

    def construct(self, x):
        x = self.stem(x)
        x = ops.relu(self.plain(x) + x)
        x = ops.relu(self.strided(x) + self.shortcut(x))
        return self.head(self.flatten(self.mean(x, (2, 3))))


class Transformer(nn.Cell):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(50, 16), nn.Dense(16, 10)
        self.mixing, self.out = nn.Dense(16, 48), nn.Dense(16, 16)
        self.first, self.second = nn.LayerNorm((16,)), nn.LayerNorm((16,))
        self.wide = nn.SequentialCell(nn.Dense(16, 32), nn.GELU(), nn.Dense(32, 16))
        self.dropout = nn.Dropout(p=0.1)

    def construct(self, tokens):
        x = self.words(tokens)
        q, k, v = self.mixing(x).reshape(*tokens.shape, 3, 2, 8).transpose(2, 0, 3, 1, 4)
        mask = (tokens == 0).astype(ms.float32)[:, None, None] * -1e4
        weights = ops.softmax(ops.matmul(q, k.swapaxes(-1, -2)) / 8**0.5 + mask, -1)
        mixed = ops.matmul(self.dropout(weights), v).transpose(0, 2, 1, 3).reshape(x.shape)
        x = self.first(x + self.out(mixed))
        return self.head(self.second(x + self.dropout(self.wide(x)))[:, 0])


def _sparse_loss():
    return nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


def _tokens():
    return ms.Tensor(np.arange(24).reshape(4, 6), ms.int32)


#: Each network, with its input, its loss and its optimizer.
NETWORKS = {
    "LeNet": (lenet, lambda: rand(0, 4, 1, 32, 32), _sparse_loss, "Momentum"),
    "ResNet": (ResNet, lambda: rand(0, 4, 3, 32, 32), _sparse_loss, "SGD"),
    "transformer": (Transformer, _tokens, nn.CrossEntropyLoss, "Adam"),
}


def training_step(network, x, loss, optimizer, *, scaled=False):
    """A function that takes one step, and the Cell that it calls."""
    network = nn.WithLossCell(network(), loss())
    optimizer = OPTIMIZERS[optimizer](network.trainable_params())
    if scaled:
        scale = nn.DynamicLossScaleUpdateCell(1024.0, 2, 100)
        cell = nn.TrainOneStepWithLossScaleCell(network, optimizer, scale).set_train()
    else:
        cell = nn.TrainOneStepCell(network, optimizer).set_train()
    return lambda: cell(x(), ms.Tensor([0, 1, 2, 3], ms.int32)), cell


def optimizer_step(name, **options):
    return training_step(dense, lambda: rand(0, 4, 16), _sparse_loss, name, **options)
