"""The data and weights of the workloads, which every side shares."""

import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

#: Does one call, and gives its result.
Step = Callable[[], np.ndarray]

#: `run.py --sizes` sets this for the processes that it starts.
SIZES_VARIABLE = "BENCHMARK_SIZES"
#: Each workload's title, and the shape of its input on a CPU and on a GPU.
_WORKLOADS = {
    "small": ("120 elementwise ops on {} floats", (8,), (8,)),
    "large": ("24 elementwise ops on {}", (2048, 2048), (4096, 4096)),
    "lenet": ("LeNet training step, {}", (32, 1, 32, 32), (256, 1, 32, 32)),
    "resnet_inference": ("ResNet-18 inference, {}", (8, 3, 128, 128), (64, 3, 224, 224)),
    "resnet_training": ("ResNet-18 training step, {}", (8, 3, 128, 128), (64, 3, 224, 224)),
    "transformer": ("Transformer training step, {} tokens", (8, 128), (32, 512)),
    "lstm": ("LSTM training step, {}", (32, 64, 128), (256, 64, 128)),
    "varying": ("Transformer inference, 40 to 128 tokens", (8,), (256,)),
    "generation": ("Generation with a cache, {} tokens", (64,), (256,)),
}


def shape(workload: str) -> tuple[int, ...]:
    return _WORKLOADS[workload][2 if os.environ.get(SIZES_VARIABLE) == "gpu" else 1]


def title(workload: str) -> str:
    return _WORKLOADS[workload][0].format("x".join(map(str, shape(workload))))


TITLES = {workload: title(workload) for workload in _WORKLOADS}
#: Small, so that the loss is still falling when the run ends and no gradient has decayed into the
#: slow subnormal range.
RATE, MOMENTUM = 1e-4, 0.9
WIDTH, HEADS, WORDS = 256, 4, 1000
#: The channels and the stride of each of ResNet-18's blocks.
BLOCKS = ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1))


def floats(seed: int, *shape: int) -> np.ndarray:
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def ints(below: int, *shape: int) -> np.ndarray:
    return np.random.RandomState(below).randint(0, below, shape).astype(np.int32)


def weights(place: int, shape: tuple[int, ...]) -> np.ndarray:
    """Values for the network's trained Parameter at `place`."""
    noise = floats(place, *shape)
    return noise * 0.1 + 0.5 if len(shape) == 1 else noise / float(np.prod(shape[1:])) ** 0.5


def sentences(convert: Callable[[np.ndarray], Any]) -> Iterator[Any]:
    return itertools.cycle(
        [convert(ints(WORDS, *shape("varying"), length)) for length in (128, 40, 96, 72)]
    )


def greedy(logits: Callable[[np.ndarray, np.ndarray], np.ndarray], length: int) -> Step:
    """Writes `length` tokens. `logits` takes the last one and its place."""

    def step() -> np.ndarray:
        token = 0
        for place in range(length):
            found = logits(np.array([token], np.int32), np.array([place], np.int32))
            token = int(found.argmax())
        return found

    return step


def chain(x: Any, y: Any, relu: Callable[[Any], Any], operations: int) -> Any:
    for _ in range(operations // 4):
        x = relu(x * y + 0.5) * 0.25
    return x
