"""Small programs whose results are recorded from real MindSpore.

To record them again, run this file with an interpreter that has MindSpore 2.10.
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")


def programs(ms):
    nn = ms.nn

    def rand(seed, *shape):
        return ms.Tensor(np.random.RandomState(seed).standard_normal(shape).astype(np.float32))

    def seeded(cell):
        for seed, parameter in enumerate(cell.trainable_params()):
            parameter.set_data(rand(seed, *parameter.shape) * 0.5)
        return cell

    def layer(make, *shape):
        def program():
            cell = seeded(make())
            found = ms.value_and_grad(lambda x: cell(x) ** 2, 0, cell.trainable_params())
            return found(rand(50, *shape)), cell.untrainable_params()

        return program

    def loss(make, labels):
        return layer(lambda: Against(make(), labels()), 3, 4)

    class Against(nn.Cell):
        def __init__(self, loss_fn, labels):
            super().__init__()
            self.loss_fn, self.labels = loss_fn, labels

        def construct(self, x):
            return self.loss_fn(x, self.labels)

    def steps(make_optimizer, sens=None):
        def program():
            net = seeded(
                nn.SequentialCell(nn.Dense(16, 2), nn.Tanh(), nn.BatchNorm1d(2), nn.Dense(2, 2))
            )
            optimizer = make_optimizer(net.trainable_params())
            step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer, sens)
            losses = [step(rand(i, 4, 16), rand(9, 4, 2)) for i in range(4)]
            return losses, [p for _, p in sorted(optimizer.parameters_dict().items())]

        return program

    def groups(params):
        first = {"params": params[::2], "lr": 0.1}
        return [
            first,
            {"params": params[1::2], "weight_decay": 0.5},
            {"order_params": params[::-1]},
        ]

    def sparse():
        return ms.Tensor([3, 0, 1], ms.int32)

    padded = {"pad_mode": "pad", "padding": (0, 2, 1, 0), "has_bias": True}
    softmax = nn.SoftmaxCrossEntropyWithLogits
    return {
        "dense": layer(lambda: nn.Dense(3, 2, activation="tanh"), 2, 2, 3),
        "conv same": layer(lambda: nn.Conv2d(2, 2, 3, stride=2), 1, 2, 4, 5),
        "conv padded": layer(lambda: nn.Conv2d(2, 2, (2, 3), group=2, **padded), 1, 2, 3, 3),
        "pool same": layer(lambda: nn.MaxPool2d(3, 2, "same"), 1, 1, 4, 5),
        "pool padded": layer(lambda: nn.MaxPool2d(3, 2, "pad", 1, ceil_mode=True), 1, 1, 4, 5),
        "norm eval": layer(lambda: nn.BatchNorm2d(2), 2, 2, 2, 2),
        "norm train": layer(lambda: nn.BatchNorm2d(2, 0.1, 0.7).set_train(), 2, 2, 2, 2),
        "norm 1d": layer(lambda: nn.BatchNorm1d(3, 0.1, use_batch_statistics=True), 4, 3),
        "flatten": layer(lambda: nn.SequentialCell(nn.ReLU(), nn.Flatten()), 2, 2, 2),
        "mse": loss(lambda: nn.MSELoss("sum"), lambda: rand(1, 4)),
        "l1": loss(nn.L1Loss, lambda: rand(1, 3, 4)),
        "softmax dense": loss(softmax, lambda: rand(1, 3, 4).abs()),
        "softmax mean": loss(lambda: softmax(True, "mean"), sparse),
        "softmax sum": loss(lambda: softmax(True, "sum"), sparse),
        "momentum": steps(lambda p: nn.Momentum(p, 0.1, 0.9, 0.2, 8.0), sens=8.0),
        "listed rates": steps(lambda p: nn.Momentum(p, [0.4, 0.2, 0.1, 0.05], 0.8)),
        "groups": steps(lambda p: nn.Momentum(groups(p), 0.05, 0.9, 0.1)),
    }


def flattened(result):
    if isinstance(result, (tuple, list)):
        return [row for item in result for row in flattened(item)]
    values = [float(f"{value:.7g}") for value in result.asnumpy().ravel()]
    return [(str(result.dtype), list(result.shape), values)]


if __name__ == "__main__":
    import mindspore

    rows = [
        f"{json.dumps(name)}: {json.dumps(flattened(program()))}"
        for name, program in programs(mindspore).items()
    ]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
