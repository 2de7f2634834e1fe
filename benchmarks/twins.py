"""Each workload as PyTorch users write it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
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
from torch import Tensor, nn


class Chain(nn.Module):
    def __init__(self, operations: int) -> None:
        super().__init__()
        self.operations = operations

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return chain(x, y, torch.relu, self.operations)


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, bias=False), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5, bias=False), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


def normed(ins: int, outs: int, kernel: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(ins, outs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outs))


class Residual(nn.Module):
    def __init__(self, ins: int, outs: int, stride: int) -> None:
        super().__init__()
        self.first, self.second = normed(ins, outs, 3, stride), normed(outs, outs, 3, 1)
        self.shortcut = normed(ins, outs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


class ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stem = normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        blocks = [Residual(outs // stride, outs, stride) for outs, stride in BLOCKS]
        self.body, self.head = nn.Sequential(*stem, *blocks), nn.Linear(512, 1000)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).mean((2, 3)))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.value, self.out = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def heads(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.heads(self.query(x)), self.heads(self.key(x)), self.heads(self.value(x))
        scores = q @ k.transpose(-2, -1) / (WIDTH // HEADS) ** 0.5
        mixed = (scores.softmax(-1) @ v).transpose(1, 2).reshape(x.shape)
        x = self.first(x + self.out(mixed))
        return self.second(x + self.down(F.gelu(self.up(x), approximate="tanh")))


class Transformer(nn.Module):
    def __init__(self, layers: int = 4) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Embedding(WORDS, WIDTH), *[Encoder() for _ in range(layers)])
        self.head = nn.Linear(WIDTH, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).mean(1))


class Decoder(Encoder):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.keys = nn.Buffer(torch.zeros(length, HEADS, WIDTH // HEADS))
        self.values = nn.Buffer(torch.zeros(length, HEADS, WIDTH // HEADS))

    def forward(self, x: Tensor, place: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        self.keys[place] = self.key(x).reshape(1, HEADS, -1)
        self.values[place] = self.value(x).reshape(1, HEADS, -1)
        scores = self.query(x).reshape(HEADS, 1, -1) @ self.keys.permute(1, 2, 0)
        shares = (scores / (WIDTH // HEADS) ** 0.5 + mask).softmax(-1)
        x = self.first(x + self.out((shares @ self.values.transpose(0, 1)).reshape(x.shape)))
        return self.second(x + self.down(F.gelu(self.up(x), approximate="tanh")))


class LanguageModel(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(length, WIDTH)
        self.layers = nn.ModuleList([Decoder(length) for _ in range(4)])
        self.head = nn.Linear(WIDTH, WORDS)
        self.steps = nn.Buffer(torch.arange(length))

    def forward(self, token: Tensor, place: Tensor) -> Tensor:
        x = self.words(token) + self.places(place)
        mask = (self.steps > place).float() * -1e9
        for layer in self.layers:
            x = layer(x, place, mask)
        return self.head(x)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, WIDTH, batch_first=True), nn.Linear(WIDTH, 10)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x)[0].mean(1))


class Twins:
    def __init__(self, device: str, compiled: bool) -> None:
        self.device = device
        self.wrap: Callable[[Any], Any] = torch.compile if compiled else lambda function: function

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def filled(self, net: nn.Module) -> nn.Module:
        for place, parameter in enumerate(net.parameters()):
            parameter.data.copy_(torch.from_numpy(weights(place, tuple(parameter.shape))))
        return net.to(self.device)

    def inference(self, net: nn.Module, *arrays: np.ndarray) -> Step:
        forward, inputs = self.wrap(self.filled(net).eval()), [self.tensor(a) for a in arrays]
        torch.set_grad_enabled(False)
        return lambda: forward(*inputs).numpy(force=True)

    def training(self, net: nn.Module, data: np.ndarray) -> Step:
        optimizer = torch.optim.SGD(self.filled(net).parameters(), RATE, MOMENTUM)
        x, labels = self.tensor(data), self.tensor(ints(10, len(data))).long()
        forward = self.wrap(lambda x, labels: F.cross_entropy(net(x), labels))

        def step() -> np.ndarray:
            optimizer.zero_grad()
            loss = forward(x, labels)
            loss.backward()
            optimizer.step()
            return loss.numpy(force=True)

        return step

    def elementwise(self, operations: int, *sizes: int) -> Step:
        return self.inference(Chain(operations), floats(0, *sizes), floats(1, *sizes))

    def varying(self) -> Step:
        forward, batches = self.wrap(self.filled(Transformer()).eval()), sentences(self.tensor)
        torch.set_grad_enabled(False)
        return lambda: np.stack([forward(next(batches)).numpy(force=True) for _ in range(4)])

    def generation(self, length: int) -> Step:
        forward = self.wrap(self.filled(LanguageModel(length)).eval())
        torch.set_grad_enabled(False)
        return greedy(lambda *given: forward(*map(self.tensor, given)).numpy(force=True), length)


WORKLOADS: dict[str, Callable[[Twins], Step]] = {
    "small": lambda twins: twins.elementwise(120, 8),
    "large": lambda twins: twins.elementwise(24, *shape("large")),
    "lenet": lambda twins: twins.training(lenet(), floats(0, *shape("lenet"))),
    "resnet_inference": lambda twins: twins.inference(
        ResNet(), floats(0, *shape("resnet_inference"))
    ),
    "resnet_training": lambda twins: twins.training(ResNet(), floats(0, *shape("resnet_training"))),
    "transformer": lambda twins: twins.training(Transformer(), ints(WORDS, *shape("transformer"))),
    "lstm": lambda twins: twins.training(Recurrent(), floats(0, *shape("lstm"))),
    "varying": Twins.varying,
    "generation": lambda twins: twins.generation(*shape("generation")),
    "deep_transformer": lambda twins: twins.training(
        Transformer(24), ints(WORDS, *shape("transformer"))
    ),
}
