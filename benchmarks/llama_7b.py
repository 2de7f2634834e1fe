"""What each of 64 ranks would hold and send in a training step of a 7-billion-parameter Llama.

It is computed and not measured: one process stands for rank 0, with torch's fake process group,
and its tensors are on the meta device, where they have no data.
"""

import argparse
import weakref
from typing import Any

import torch
from rich.filesize import decimal

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.sharding import explaining
from ops_map.environment import environment
from ops_map.torch_private import join_imaginary_group

RANKS, LAYERS, WIDTH, HIDDEN, HEADS, WORDS, LENGTH = 64, 32, 4096, 11008, 32, 32000, 2048


class Linear(nn.Cell):
    def __init__(self, inputs: int, outputs: int, strategy: Any) -> None:
        super().__init__()
        self.weight = ms.Parameter(ops.zeros((outputs, inputs)))
        self.matmul = ops.MatMul(transpose_b=True).shard(strategy)

    def construct(self, x: Any) -> Any:
        return self.matmul(x, self.weight.astype(x.dtype))


class Norm(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.weight = ms.Parameter(ops.ones(WIDTH))

    def construct(self, x: Any) -> Any:
        wide = x.astype(ms.float32)
        scale = ops.rsqrt(ops.ReduceMean(True)(ops.square(wide), -1) + 1e-6)
        return (wide * scale * self.weight).astype(x.dtype)


class Layer(nn.Cell):
    def __init__(self, dp: int, mp: int) -> None:
        super().__init__()
        by_columns, by_rows = ((dp, 1), (mp, 1)), ((dp, mp), (1, mp))
        self.first, self.second = Norm(), Norm()
        self.q, self.k, self.v = (Linear(WIDTH, WIDTH, by_columns) for _ in range(3))
        self.gate, self.up = (Linear(WIDTH, HIDDEN, by_columns) for _ in range(2))
        self.out, self.down = Linear(WIDTH, WIDTH, by_rows), Linear(HIDDEN, WIDTH, by_rows)

    def construct(self, x: Any, cos: Any, sin: Any, turn: Any, mask: Any) -> Any:
        y = self.first(x)
        q, k, v = (
            own(y).reshape(-1, LENGTH, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)
            for own in (self.q, self.k, self.v)
        )
        q, k = (own * cos + ops.matmul(own, turn) * sin for own in (q, k))
        scores = ops.matmul(q, k.transpose(0, 1, 3, 2)) * (WIDTH // HEADS) ** -0.5 + mask
        x = x + self.out(ops.matmul(ops.softmax(scores), v).transpose(0, 2, 1, 3).reshape(x.shape))
        y = self.second(x)
        return x + self.down(ops.silu(self.gate(y)) * self.up(y))


class Llama(nn.Cell):
    def __init__(self, dp: int, mp: int) -> None:
        super().__init__()
        self.table = ms.Parameter(ops.zeros((WORDS, WIDTH)))
        self.look_up = ops.Gather().shard(((1, 1), (dp, 1)))
        self.layers = nn.CellList([Layer(dp, mp) for _ in range(LAYERS)])
        for layer in self.layers:
            layer.recompute()
        self.norm, self.head = Norm(), Linear(WIDTH, WORDS, ((dp, 1), (mp, 1)))
        self.one_hot = ops.OneHot().shard(((dp, 1), (), ()))
        size = WIDTH // HEADS
        shapes = (LENGTH, size), (LENGTH, size), (size, size), (LENGTH, LENGTH)
        self.tables = [ops.zeros(shape, ms.bfloat16) for shape in shapes]

    def construct(self, words: Any, labels: Any) -> Any:
        x = self.look_up(self.table, words, 0).reshape(-1, WIDTH).astype(ms.bfloat16)
        for layer in self.layers:
            x = layer(x, *self.tables)
        scores = ops.log_softmax(self.head(self.norm(x)).astype(ms.float32))
        wanted = self.one_hot(labels.reshape(-1), WORDS, ops.ones(()), ops.zeros(()))
        return -ops.ReduceSum()(scores * wanted) / labels.size


class Memory(explaining.Traffic):
    """Also the most bytes that the tensors made under it have held at once."""

    def __init__(self) -> None:
        super().__init__()
        self.now = self.peak = 0
        self._known: weakref.WeakSet[Any] = weakref.WeakSet()

    def _free(self, size: int) -> None:
        self.now -= size

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(op, types, args, kwargs)
        self._known |= {x.untyped_storage() for x in explaining.torch_tensors_in(args)}
        for x in explaining.torch_tensors_in(result):
            if (storage := x.untyped_storage()) not in self._known:
                self._known.add(storage)
                self.now += storage.nbytes()
                weakref.finalize(storage, self._free, storage.nbytes())
        self.peak = max(self.peak, self.now)
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model-parallel", type=int, default=8)
    dp = RANKS // (mp := parser.parse_args().model_parallel)
    join_imaginary_group(RANKS)
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel", enable_parallel_optimizer=True, full_batch=True
    )
    environment.device = torch.device("meta")
    net = Llama(dp, mp)
    step = nn.TrainOneStepCell(net, nn.AdamWeightDecay(net.trainable_params()))
    words = ops.zeros((dp, LENGTH), ms.int32)
    step(words, words)
    with Memory() as counted:
        step(words, words)
    held = sum(map(explaining.held_bytes, step.get_parameters()))
    print(f"{sum(x.size for x in net.get_parameters()):,} parameters, {dp} x {mp} ranks")
    print(f"weights and Adam's state {decimal(held)}, and in a step {decimal(counted.peak)} more")
    for kind, count in counted.messages.items():
        print(f"{kind:15} {count:5} messages {decimal(counted.sizes[kind]):>10}")


if __name__ == "__main__":
    main()
