"""Operations on inputs that are cut in each way, against the same on whole ones, with gradients."""

import itertools

import numpy as np

import ms2torch as ms
from ms2torch import mint, nn, ops
from ms2torch.core.hardware.residence import is_spread


def written(x, y):
    x[1] = y[0]
    return x * y


#: The shapes of the inputs, and what is done with them.
CASES = [
    ([(4, 4), (4,)], lambda x, y: (x * y - x / 3).tanh() + (x > y)),
    ([(4, 1), (1, 4)], lambda x, y: ops.select(x > y, ops.maximum(x, y), ops.addn([x + y] * 2))),
    ([(4, 4), (4, 4)], ops.MatMul(True, True)),
    ([(2, 4, 4), (4, 2)], ops.matmul),
    ([(2, 1, 2, 4), (1, 2, 2, 4)], ops.BatchMatMul(transpose_b=True)),
    ([(2, 2, 4), (4, 4)], ops.dense),
    ([(4, 4), (2, 4), (2,)], ops.dense),
    ([(2, 4, 2), (4,)], ops.BiasAdd()),
    ([(4, 2, 4)], lambda x: x.sum(0) + x.mean((0, 1), keep_dims=True)[0] + mint.sum(x, 1).mean()),
    ([(4, 2, 4)], lambda x: ops.ReduceMax()(x, 2) + x.half().sum(2)),
    ([(4, 2, 4)], lambda x: x.transpose(2, 0, 1).reshape(2, 2, 8).swapaxes(0, 2).reshape(-1, 1)),
    ([(4, 6)], lambda x: x.reshape(6, 4).expand_dims(1).squeeze().flatten()),
    ([(4, 4)], lambda x: ops.softmax(x, 0) + ops.log_softmax(x, -1)),
    ([(2, 2, 4), (4,), (4,)], lambda *x: ops.concat(ops.LayerNorm(2, 2)(*x), 2)),
    ([(2, 2, 4, 4), (2, 2, 2, 2)], lambda x, w: ops.AvgPool(2)(ops.Conv2D(2, 2)(x, w))),
    ([(4, 4), (4, 4)], lambda x, y: ops.SoftmaxCrossEntropyWithLogits()(x, y.softmax(1))[0]),
    (
        [(4, 4), (2, 4)],
        lambda x, y: ops.gather(x, (y > 0).int(), 0) * ops.one_hot((y > 1).int(), 4),
    ),
    ([(4, 4)], lambda x: (x * 3).int().float() * x),
    ([(4, 4)], lambda x: x.sort(0)[0][1:] + x.cumsum(1)[:3]),
    ([(4, 4), (4, 4)], written),
    ([(4, 4)], nn.Dense(4, 2, "ones", "ones").to_float(ms.float16)),
]


def results(function, inputs, strategies):
    def run(*given):
        pairs = zip(given, strategies, strict=True)
        cut = [ms.shard(lambda x: x, (own,))(x) for x, own in pairs]
        assert [is_spread(x) for x in cut] == [max(own) > 1 for own in strategies]
        y = function(*cut)
        return y * ops.arange(y.size).reshape(y.shape).float().cos()

    value, gradients = ms.value_and_grad(run, tuple(range(len(inputs))))(*inputs)
    return [x.asnumpy() for x in (value, *(gradients if len(inputs) > 1 else [gradients]))]


def strategies_for(shape, ranks):
    choices = [[n for n in (1, 2, 4) if size % n == 0] for size in shape]
    return [own for own in itertools.product(*choices) if ranks % np.prod(own) == 0]


def main():
    ms.communication.init()
    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel", full_batch=True)
    random, ranks = np.random.RandomState(0), ms.communication.get_group_size()
    for mode, (number, (shapes, function)) in itertools.product((0, 1), enumerate(CASES)):
        ms.set_context(mode=mode)
        inputs = [ms.Tensor(random.randn(*shape), ms.float32) for shape in shapes]
        whole, *others = itertools.product(*[strategies_for(shape, ranks) for shape in shapes])
        wanted = results(function, inputs, whole)
        for place in random.permutation(len(others))[: 4 * ranks]:
            for got, want in zip(results(function, inputs, others[place]), wanted, strict=True):
                title = f"case {number} under {others[place]} in mode {mode}"
                np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=title, strict=True)


if __name__ == "__main__":
    main()
