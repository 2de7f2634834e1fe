"""Each workload as a MindSpore program. Real MindSpore runs this file too."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mindspore as ms
import numpy as np
from inputs import (
    BLOCKS,
    HEADS,
    MOMENTUM,
    RATE,
    WIDTH,
    WORDS,
    Step,
    chain,
    floats,
    greedy,
    ints,
    sentences,
    shape,
    weights,
)
from mindspore import nn, ops


class Chain(nn.Cell):
    def __init__(self, operations: int) -> None:
        super().__init__()
        self.operations = operations

    def construct(self, x: Any, y: Any) -> Any:
        return chain(x, y, ops.relu, self.operations)


def lenet() -> Any:
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


def normed(ins: int, outs: int, kernel: int, stride: int) -> Any:
    convolution = nn.Conv2d(ins, outs, kernel, stride, "pad", kernel // 2)
    return nn.SequentialCell(convolution, nn.BatchNorm2d(outs))


class Residual(nn.Cell):
    def __init__(self, ins: int, outs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = normed(ins, outs, 3, stride), normed(outs, outs, 3, 1)
        self.shortcut = normed(ins, outs, 1, stride) if stride > 1 else nn.Identity()

    def construct(self, x: Any) -> Any:
        return ops.relu(self.second(ops.relu(self.first(x))) + self.shortcut(x))


class ResNet(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        stem = normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "pad", 1)
        blocks = [Residual(outs // stride, outs, stride) for outs, stride in BLOCKS]
        self.body, self.head = nn.SequentialCell(*stem, *blocks), nn.Dense(512, 1000)

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x).mean((2, 3)))


class Encoder(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Dense(WIDTH, WIDTH), nn.Dense(WIDTH, WIDTH)
        self.value, self.out = nn.Dense(WIDTH, WIDTH), nn.Dense(WIDTH, WIDTH)
        self.up, self.down = nn.Dense(WIDTH, 4 * WIDTH), nn.Dense(4 * WIDTH, WIDTH)
        self.first = nn.LayerNorm((WIDTH,), epsilon=1e-5)
        self.second = nn.LayerNorm((WIDTH,), epsilon=1e-5)
        self.activation = nn.GELU()

    def heads(self, x: Any) -> Any:
        return x.reshape(x.shape[0], -1, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)

    def construct(self, x: Any) -> Any:
        q, k, v = self.heads(self.query(x)), self.heads(self.key(x)), self.heads(self.value(x))
        scores = ops.matmul(q, k.transpose(0, 1, 3, 2)) / (WIDTH // HEADS) ** 0.5
        mixed = ops.matmul(ops.softmax(scores, -1), v).transpose(0, 2, 1, 3).reshape(x.shape)
        x = self.first(x + self.out(mixed))
        return self.second(x + self.down(self.activation(self.up(x))))


class Transformer(nn.Cell):
    def __init__(self, layers: int = 4) -> None:
        super().__init__()
        blocks = [Encoder() for _ in range(layers)]
        self.body = nn.SequentialCell(nn.Embedding(WORDS, WIDTH), *blocks)
        self.head = nn.Dense(WIDTH, 10)

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x).mean(1))


class Decoder(Encoder):
    """Takes one token, and keeps its key and value."""

    def __init__(self, length: int) -> None:
        super().__init__()
        empty = np.zeros((length, HEADS, WIDTH // HEADS), np.float32)
        self.keys = ms.Parameter(ms.Tensor(empty), requires_grad=False)
        self.values = ms.Parameter(ms.Tensor(empty), requires_grad=False)

    def construct(self, x: Any, place: Any, mask: Any) -> Any:  # type: ignore[override]
        ops.scatter_update(self.keys, place, self.key(x).reshape(1, HEADS, -1))
        ops.scatter_update(self.values, place, self.value(x).reshape(1, HEADS, -1))
        scores = ops.matmul(self.query(x).reshape(HEADS, 1, -1), self.keys.transpose(1, 2, 0))
        shares = ops.softmax(scores / (WIDTH // HEADS) ** 0.5 + mask, -1)
        mixed = ops.matmul(shares, self.values.transpose(1, 0, 2)).reshape(x.shape)
        x = self.first(x + self.out(mixed))
        return self.second(x + self.down(self.activation(self.up(x))))


class LanguageModel(nn.Cell):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(length, WIDTH)
        self.layers = nn.CellList([Decoder(length) for _ in range(4)])
        self.head = nn.Dense(WIDTH, WORDS)
        self.steps = ms.Tensor(np.arange(length, dtype=np.int32))

    def construct(self, token: Any, place: Any) -> Any:
        x = self.words(token) + self.places(place)
        mask = (self.steps > place).astype(ms.float32) * -1e9
        for layer in self.layers:
            x = layer(x, place, mask)
        return self.head(x)


class Recurrent(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, WIDTH, batch_first=True), nn.Dense(WIDTH, 10)

    def construct(self, x: Any) -> Any:
        return self.head(self.lstm(x)[0].mean(1))


def _filled(net: Any) -> Any:
    for place, parameter in enumerate(net.trainable_params()):
        parameter.set_data(ms.Tensor(weights(place, parameter.shape)))
    return net


def inference(net: Any, *arrays: np.ndarray) -> Step:
    net, inputs = _filled(net).set_train(False), [ms.Tensor(array) for array in arrays]
    return lambda: net(*inputs).asnumpy()


def training(net: Any, data: np.ndarray) -> Step:
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Momentum(_filled(net).trainable_params(), RATE, MOMENTUM)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    x, labels = ms.Tensor(data), ms.Tensor(ints(10, len(data)))
    return lambda: step(x, labels).asnumpy()


def _elementwise(operations: int, *sizes: int) -> Step:
    return inference(Chain(operations), floats(0, *sizes), floats(1, *sizes))


def _varying() -> Step:
    net, batches = _filled(Transformer()).set_train(False), sentences(ms.Tensor)
    return lambda: np.stack([net(next(batches)).asnumpy() for _ in range(4)])


def _generation(length: int) -> Step:
    net = _filled(LanguageModel(length)).set_train(False)
    return greedy(lambda *given: net(*map(ms.Tensor, given)).asnumpy(), length)


def _mobilenet() -> Step:
    from mindcv.models import create_model
    from mindcv.optim import create_optimizer

    net = create_model("mobilenet_v3_small_100", num_classes=10)
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = create_optimizer(net.trainable_params(), "adamw", RATE, weight_decay=0.01)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer).set_train()
    x, labels = ms.Tensor(floats(0, 8, 3, 64, 64)), ms.Tensor(ints(10, 8))
    return lambda: step(x, labels).asnumpy()


def _stacked(layers: int) -> Step:
    net = nn.SequentialCell([nn.Dense(64, 64, activation="tanh") for _ in range(layers)])
    return training(net, floats(0, 32, 64))


WORKLOADS: dict[str, Callable[[], Step]] = {
    "small": partial(_elementwise, 120, 8),
    "large": partial(_elementwise, 24, *shape("large")),
    "lenet": lambda: training(lenet(), floats(0, *shape("lenet"))),
    "resnet_inference": lambda: inference(ResNet(), floats(0, *shape("resnet_inference"))),
    "resnet_training": lambda: training(ResNet(), floats(0, *shape("resnet_training"))),
    "transformer": lambda: training(Transformer(), ints(WORDS, *shape("transformer"))),
    "lstm": lambda: training(Recurrent(), floats(0, *shape("lstm"))),
    "varying": _varying,
    "generation": partial(_generation, *shape("generation")),
    "deep_transformer": lambda: training(Transformer(24), ints(WORDS, *shape("transformer"))),
    "mobilenet": _mobilenet,
    "shallow": partial(_stacked, 20),
    "deep": partial(_stacked, 200),
}
