"""What checking a fused graph costs a training run, and whether it raises a false alarm.

    ms2torch run --api 2.10 --fuse always --strict benchmarks/verifying.py

Under --strict an alarm is an error. A checked step costs what it takes beyond the median step.
"""

import argparse
import statistics
import time
from typing import Any

import mindspore as ms
import numpy as np
from inputs import WIDTH, WORDS
from mindspore import nn
from programs import Encoder, ResNet, lenet

from ms2torch.capture.verifying import Verifier


class Transformer(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        layers = [part for _ in range(2) for part in (Encoder(), nn.Dropout(p=0.1))]
        self.body = nn.SequentialCell(nn.Embedding(WORDS, WIDTH), *layers)
        self.head = nn.Dense(WIDTH, 10)

    def construct(self, x: Any) -> Any:
        return self.head(self.body(x).mean(1))


NETWORKS = {
    "lenet": (lenet, (32, 1, 32, 32)),
    "resnet": (ResNet, (8, 3, 32, 32)),
    "transformer": (Transformer, (8, 32)),
}


def training_step(name: str, dtype: str) -> Any:
    ms.set_seed(0)
    net = NETWORKS[name][0]()
    weights = net.trainable_params()
    optimizer = nn.Adam(weights, 1e-4) if name == "transformer" else nn.Momentum(weights, 0.01, 0.9)
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    level = "O2" if dtype == "float16" else "O0"
    return ms.amp.build_train_network(net, optimizer, loss, level).set_train()


def batch(name: str, draw: np.random.Generator) -> tuple[Any, Any]:
    """Inputs whose mean gives their label away, so that the network learns."""
    shape = NETWORKS[name][1]
    labels = draw.integers(0, 10, shape[0])
    shift = labels.reshape(-1, *[1] * (len(shape) - 1))
    if name == "transformer":
        data = (draw.integers(0, 50, shape) + 20 * shift).astype(np.int32)
    else:
        data = (draw.standard_normal(shape) + 0.1 * shift).astype(np.float32)
    return ms.Tensor(data), ms.Tensor(labels.astype(np.int32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--networks", nargs="*", default=list(NETWORKS))
    parser.add_argument("--dtypes", nargs="*", default=["float32", "float16"])
    given, plain = parser.parse_args(), Verifier.__call__
    seconds: list[float] = []

    def timed(verifier: Verifier, *inputs: Any) -> Any:
        """The graph alone, so that the first call's build is left out."""
        began = time.perf_counter()
        results = plain(verifier, *inputs)
        seconds.append(time.perf_counter() - began)
        return results

    Verifier.__call__ = timed  # type: ignore[method-assign, assignment]
    ms.set_context(mode=ms.GRAPH_MODE)
    for name in given.networks:
        for dtype in given.dtypes:
            step, draw = training_step(name, dtype), np.random.default_rng(0)
            seconds.clear()
            for _ in range(given.steps):
                step(*batch(name, draw))
            usual = statistics.median(seconds)
            checks = [t for call, t in enumerate(seconds, 1) if not call & (call - 1)]
            cost = sum(checks) - usual * len(checks)
            share = cost / (sum(seconds) - cost)
            print(
                f"{name}, {dtype}: {usual * 1e3:.1f} ms a step; checks add {share:.1%}", flush=True
            )


if __name__ == "__main__":
    main()
