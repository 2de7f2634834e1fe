"""A small GPT and a CNN, trained on several processes by `python sharded_programs.py CASE...`.

For each case it writes the losses, the weights and how much of them the rank holds. `CASE:SAVED`
starts from what another case saved.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.hardware import residence

BATCH, LENGTH, WIDTH, WORDS, HEADS = 8, 4, 16, 12, 4


class Block(nn.Cell):
    def __init__(self, dp, mp, rate):
        super().__init__()
        self.norm = nn.LayerNorm([WIDTH])
        self.q, self.k, self.v, self.up, self.out, self.down = layers = [
            nn.Dense(WIDTH, WIDTH) for _ in range(6)
        ]
        self.score = ops.BatchMatMul(transpose_b=True).shard(((dp, mp, 1, 1),) * 2)
        self.mask, self.drop = ms.Tensor(np.tri(LENGTH, dtype=bool)), nn.Dropout(p=rate)
        for layer in layers[:4]:
            layer.matmul.shard(((dp, 1), (mp, 1)))
            layer.bias_add.shard(((dp, mp), (mp,)))
        for layer in layers[4:]:
            layer.matmul.shard(((dp, mp), (1, mp)))

    def heads(self, x):
        return x.reshape(-1, LENGTH, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)

    def construct(self, x):
        y = self.norm(x)
        scores = ops.select(
            self.mask.broadcast_to((len(x), HEADS, LENGTH, LENGTH)),
            self.score(self.heads(self.q(y)), self.heads(self.k(y))) / 2,
            ops.full((len(x), HEADS, LENGTH, LENGTH), -1e9),
        )
        y = ops.matmul(ops.softmax(scores, -1), self.heads(self.v(y)))
        x = x + self.drop(self.out(y.transpose(0, 2, 1, 3).reshape(x.shape)))
        return x + self.down(ops.gelu(self.up(x)))


class Gpt(nn.Cell):
    """The loss is no mean over rows, the head shares the table, and a block is recomputed."""

    def __init__(self, dp, mp, rate=0.1):
        super().__init__()
        self.table = ms.Parameter(np.random.randn(WORDS, WIDTH).astype("f4") / 4)
        self.look_up = ops.Gather().shard(((mp, 1), (dp, 1)))
        self.blocks = nn.SequentialCell(Block(dp, mp, rate), Block(dp, mp, rate))
        self.blocks[1].recompute()
        self.loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True)

    def construct(self, words):
        x = self.blocks(self.look_up(self.table, words[:, :-1], 0)).reshape(-1, WIDTH)
        labels = words[:, 1:].reshape(-1)
        counted = (labels > 2).astype(ms.float32)
        return (self.loss(ops.matmul(x, self.table.T), labels) * counted).sum() / counted.sum()


class Cnn(nn.Cell):
    def __init__(self, dp, mp):
        super().__init__()
        layers = [nn.Conv2d(1, 4, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
        self.layers = nn.SequentialCell(*layers, nn.Dense(16, 4))
        self.layers[-1].matmul.shard(((dp, 1), (mp, 1)))

    def construct(self, words):
        images = ops.one_hot(words, WORDS)[:, :3, :3].expand_dims(1) + words[:, :1, None, None]
        return ops.cumsum(self.layers(images.float() / 9).sin(), 0).square().mean()


class OwnStep(nn.TrainOneStepCell):
    """It clips the gradients, and updates with single operations."""

    def __init__(self, network):
        super().__init__(network, nn.SGD(network.trainable_params()))
        self.speeds = self.weights.clone("speed", "zeros")

    def construct(self, words):
        loss, gradients = ms.value_and_grad(self.network, None, self.weights)(words)
        gradients = ops.clip_by_global_norm(gradients, 0.5)
        for weight, speed, gradient in zip(self.weights, self.speeds, gradients, strict=True):
            ops.assign(speed, speed * 0.9 + gradient)
            ops.assign_sub(weight, speed * 0.1)
        return loss


class OldStep(nn.TrainOneStepCell):
    """The network is called for the loss and again for the gradient, and must run only once."""

    def construct(self, words):
        loss = self.network(words)
        self.optimizer(self.grad(self.network, self.weights)(words, ops.ones_like(loss) * 2))
        return loss


def in_stages(net, count):
    layers = [*net.blocks, net.loss] if isinstance(net, Gpt) else net.layers
    for number, layer in enumerate(layers):
        layer.pipeline_stage = number * count // len(layers) if count > 2 else int(number > 0)
    return nn.PipelineCell(net, 2)


def step_of(kind, dp=1, mp=1, stages=1):
    """A kind that ends in `+` takes micro-batches, and has no Dropout."""
    ms.set_seed(1)
    kind, is_piped = kind.rstrip("+"), kind.endswith("+")
    net = Cnn(dp, mp) if kind in ("cnn", "lamb", "old") else Gpt(dp, mp, 0.1 * (not is_piped))
    net = (in_stages(net, stages) if is_piped else net).set_train()
    weights = net.trainable_params()
    if kind == "own":
        return OwnStep(net)
    if kind == "old":
        return OldStep(net, nn.Momentum(weights, 0.01, 0.9))
    if kind == "lamb":
        optimizer = nn.Lamb(weights, 0.01, eps=1e-3)
        return nn.TrainOneStepWithLossScaleCell(net, optimizer, ms.Tensor(8.0))
    if kind == "cnn":
        return nn.TrainOneStepCell(net, nn.Momentum(weights, 0.01, 0.9, weight_decay=0.1))
    return nn.TrainOneStepCell(net, nn.Adam(weights, 0.01, eps=1e-3))


def train(step, numbers, rows=slice(None)):
    batches = [np.random.RandomState(n).randint(0, WORDS, (BATCH, LENGTH + 1)) for n in numbers]
    results = []
    for number, words in zip(numbers, batches, strict=True):
        ms.set_seed(number)
        results.append(step(ms.Tensor(words[rows], ms.int32)))
    return [float(x[0] if isinstance(x, tuple) else x) for x in results]


def share(step):
    held = [residence.nearest(p) for p in step.get_parameters()]
    own = [vars(x).get("own", x) for x in held]
    own = [x.to_local() if hasattr(x, "placements") else x for x in own if x is not None]
    return sum(x.numel() for x in own) / sum(x.numel() for x in held)


def configure(case):
    """`KIND-DP-MP`, with `-opt` for optimizer parallelism and `-full` for the whole batch.

    A pipeline has as many stages as there are ranks for.
    """
    kind, dp, mp, *flags = case.split("-")
    rank, count = ms.communication.get_rank(), ms.communication.get_group_size()
    stages = count // (int(dp) * int(mp)) if kind.endswith("+") else 1
    rank, count = rank % (count // stages), count // stages
    ms.reset_auto_parallel_context()
    ms.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel",
        full_batch="full" in flags,
        pipeline_stages=stages,
        enable_parallel_optimizer="opt" in flags,
        parallel_optimizer_config={"parallel_optimizer_threshold": 0},
        strategy_ckpt_save_file=f"{case}/strategy.ckpt",
    )
    rows = slice(rank * BATCH // count, (rank + 1) * BATCH // count)
    return step_of(kind, int(dp), int(mp), stages), slice(None) if "full" in flags else rows


def result_of(step, rows=slice(None)):
    losses = train(step, range(5), rows)
    weights = {p.name: p.asnumpy().tolist() for p in step.get_parameters()}
    return {"share": share(step), "losses": losses, "weights": weights}


def resume(step, folder):
    files = sorted(map(str, Path(folder).glob("rank_*/net.ckpt")))
    ms.load_distributed_checkpoint(step, files, None, f"{folder}/strategy.ckpt")


def main(cases):
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.communication.init()
    rank = ms.communication.get_rank()
    for case, _, saved in [case.partition(":") for case in cases]:
        os.makedirs(folder := f"{case}/rank_{rank}", exist_ok=True)
        step, rows = configure(case)
        result = resume(step, saved) or {} if saved else result_of(step, rows)
        ms.save_checkpoint(step, f"{folder}/net.ckpt", integrated_save=False)
        result["next"] = train(step, [5], rows)
        step, _ = configure(case)
        ms.load_checkpoint(f"{folder}/net.ckpt", step)
        result["resumed"] = train(step, [5], rows)
        with open(f"{folder}/result.json", "w") as file:
            json.dump(result, file)


if __name__ == "__main__":
    main(sys.argv[1:])
