"""Train LeNet to tell drawn shapes apart. An ordinary MindSpore program, which makes its own data.

Run it with: ms2torch run examples/train_lenet.py
"""

import argparse

import mindspore as ms
import numpy as np
from mindspore import Tensor, context, nn

SHAPES = ("ring", "disc", "frame", "cross")


class LeNet(nn.Cell):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.features = nn.SequentialCell(
            nn.Conv2d(1, 6, 5, pad_mode="valid", weight_init="he_uniform"),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
            nn.Conv2d(6, 16, 5, pad_mode="valid", weight_init="he_uniform"),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
            nn.Flatten(),
        )
        self.fc1 = nn.Dense(400, 120, "he_uniform", activation="relu")
        self.fc2 = nn.Dense(120, 84, "he_uniform", activation="relu")
        self.fc3 = nn.Dense(84, classes, "he_uniform")

    def construct(self, x: Tensor) -> Tensor:
        return self.fc3(self.fc2(self.fc1(self.features(x))))


def draw_batch(size: int) -> tuple[Tensor, Tensor]:
    """Noisy 32 x 32 pictures of shapes, in random places and sizes, and their labels."""
    rows, columns = np.mgrid[:32, :32]
    y, x = (np.abs(grid - np.random.uniform(12, 20, (size, 1, 1))) for grid in (rows, columns))
    radius = np.random.uniform(6, 10, (size, 1, 1))
    ring = np.abs(np.hypot(y, x) - radius) < 1
    disc = np.hypot(y, x) < radius
    frame = np.abs(np.maximum(y, x) - radius) < 1
    cross = (np.minimum(y, x) < 1) & (np.maximum(y, x) < radius)
    labels = np.random.randint(len(SHAPES), size=size)
    pictures = np.stack([ring, disc, frame, cross])[labels, np.arange(size), None]
    noisy = pictures + np.random.normal(0, 0.2, pictures.shape)
    return Tensor(noisy, ms.float32), Tensor(labels, ms.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps

    # The run is over before a first compile would be. `ms2torch run --fuse always` overrides this.
    context.set_context(mode=context.GRAPH_MODE, enable_graph_kernel=False)
    ms.set_seed(1)
    net = LeNet(len(SHAPES))
    loss_fn = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Momentum(net.trainable_params(), learning_rate=0.01, momentum=0.9)
    train_step = nn.TrainOneStepCell(nn.WithLossCell(net, loss_fn), optimizer).set_train()
    for step in range(1, steps + 1):
        loss = train_step(*draw_batch(32))
        if step == 1 or step % 50 == 0:
            print(f"step {step:3}  loss {float(loss):.4f}", flush=True)

    pictures, labels = draw_batch(500)
    predicted = net.set_train(False)(pictures).asnumpy().argmax(1)
    print(f"accuracy {(predicted == labels.asnumpy()).mean():.1%}")


if __name__ == "__main__":
    main()
