import numpy as np
from scipy import stats

import ms2torch as ms
from tests.ops.harness import OpCase, Rejects, Sample, floats, positives


def dropout_holds(result, x, keep_prob):
    y, mask = result
    scaled = np.allclose(y, x * mask / keep_prob, rtol=2e-3) and y.dtype == x.dtype
    return scaled and set(np.unique(mask)) <= {0, 1} and abs(mask.mean() - keep_prob) < 0.03


def follows(draws, distribution):
    """A wrong distribution fails this, and the right one less than once in 10**8 runs."""
    points = np.quantile(draws, np.linspace(0, 1, 101), method="nearest")
    found = (draws.reshape(-1, 1) <= points).mean(0)
    return np.abs(found - distribution.cdf(points)).max() < 3.2 / np.sqrt(draws.size)


def drawn(name, distribution, dtype, *samples, errors=()):
    def holds(result, shape, *parameters, **attributes):
        wanted = np.broadcast_shapes(shape, *[p.shape for p in parameters])
        alike = result.shape == wanted and result.dtype == dtype
        return alike and follows(result, distribution(*[p.flat[0] for p in parameters]))

    negative = Rejects((-1,), *samples[0].inputs[1:], raises=ValueError, match="negative size")
    return OpCase(name, None, samples, holds=holds, errors=[negative, *errors])


def channels_dropped(name, *shape):
    def holds(result, x, keep_prob):
        y, mask = result
        by_channel = mask.reshape(x.shape[0] * x.shape[1], -1)
        whole = (
            mask.dtype == bool
            and mask.shape == x.shape
            and (by_channel[:, 0] == by_channel.T).all()
        )
        scaled = y.dtype == x.dtype and np.allclose(y, x * mask / (keep_prob or 1))
        return whole and scaled and follows(np.int8(by_channel[:, 0]), stats.bernoulli(keep_prob))

    samples = [
        Sample("keeps most", floats(50, 40, *shape), keep_prob=0.8),
        Sample("keeps none", np.ones((1, 2, *shape), np.int32), keep_prob=0.0),
    ]
    errors = [Rejects(floats(2, 2), raises=ValueError, match="axes")]
    return OpCase(name, None, samples, holds=holds, errors=errors)


def mask_holds(mask, shape, keep_prob):
    bits = np.unpackbits(mask)
    sized = bits.size == -(-np.prod(shape) // 128) * 128
    return sized and abs(bits.mean() - keep_prob) <= 0.2 * (1 - keep_prob)


def do_mask(x, mask, keep_prob):
    return x * np.unpackbits(mask, bitorder="little")[: x.size].reshape(x.shape) / keep_prob


def classes_hold(result, weights, count, dtype):
    rows = zip(np.atleast_2d(result), np.atleast_2d(np.float64(weights)), strict=True)
    alike = result.shape == (*weights.shape[:-1], count) and result.dtype == dtype
    return alike and all(
        w[row].all() and follows(row, stats.rv_discrete(values=(range(len(w)), w / w.sum())))
        for row, w in rows
    )


def permutation_holds(result, n, max_length, pad=-1, dtype=ms.int32):
    head, tail = result[: n[0]].tolist(), result[n[0] :].tolist()
    shuffled = sorted(head) == list(range(n[0])) and head != sorted(head)
    filled = tail == [pad] * (max_length - n[0])
    return shuffled and filled and result.dtype == ms.dtype_to_nptype(dtype)


def choice_holds(result, x, count):
    index, mask = result
    found = min(count, x.sum())
    distinct = len(np.unique(index[mask], axis=0)) == found and x[tuple(index[mask].T)].all()
    filled = (mask == (np.arange(count) < found)).all() and not index[~mask].any()
    return distinct and filled and index.dtype == np.int32 and index.shape == (count, x.ndim)


MANY = Sample("many", (50, 100))
WEIGHTS = np.float32([[1, 0, 3, 4], [5, 1, 1, 0]])
LOGITS = np.float32([[0, 1, -np.inf], [3, 1, 2]])

CASES = [
    OpCase(
        "Dropout",
        None,
        [
            Sample("keeps most", floats(100, 100), keep_prob=0.8),
            Sample("keeps all", positives(5, dtype=np.float16), keep_prob=1.0),
        ],
        holds=dropout_holds,
        errors=[Rejects(floats(2), keep_prob=0.0, raises=ValueError, match=r"\(0, 1\]")],
    ),
    OpCase(
        "DropoutGrad",
        lambda dy, mask, keep_prob: dy * mask / keep_prob,
        [Sample("matrix", floats(2, 2), np.float32([[1, 0], [0, 1]]), keep_prob=0.8)],
    ),
    channels_dropped("Dropout2D", 2, 1),
    channels_dropped("Dropout3D", 1, 2, 1),
    OpCase(
        "DropoutGenMask",
        None,
        [Sample("most", (100, 100), np.float32(0.8)), Sample("all", (3,), 1.0)],
        holds=mask_holds,
        errors=[Rejects((3,), np.float32(0), raises=RuntimeError, match="keep_prob")],
    ),
    OpCase(
        "DropoutDoMask",
        do_mask,
        [Sample("matrix", floats(3, 4), np.arange(101, 117, dtype=np.uint8), 0.8)],
        errors=[Rejects(floats(2), np.uint8([1]), 0.5, raises=ValueError, match=r"shape \(16,\)")],
    ),
    drawn("StandardNormal", stats.norm, np.float32, MANY),
    drawn("UniformReal", stats.uniform, np.float32, MANY),
    drawn("StandardLaplace", stats.laplace, np.float32, MANY),
    drawn("TruncatedNormal", lambda: stats.truncnorm(-2, 2), np.float32, Sample("many", (50000,))),
    drawn(
        "UniformInt",
        stats.randint,
        np.int32,
        Sample("many", (50, 100), np.int32(-2), np.int32(3)),
        errors=[Rejects((2,), np.int32(1), np.int32(1), raises=RuntimeError, match="less than")],
    ),
    drawn(
        "Gamma",
        lambda alpha, beta: stats.gamma(alpha, scale=beta),
        np.float32,
        Sample("peaked", (5000,), np.float32(3), np.float32(2)),
        Sample("steep", (5000, 1), np.float32([0.3, 0.3]), np.float32(0.5)),
        errors=[Rejects((2,), np.float32(0), np.float32(1), raises=RuntimeError, match="positive")],
    ),
    drawn("Poisson", stats.poisson, np.int32, Sample("many", (2000, 1), np.float32([4, 4]))),
    OpCase(
        "Multinomial",
        None,
        [Sample("rows", WEIGHTS, 3000), Sample("vector", WEIGHTS[0], 5)],
        holds=lambda result, x, count: classes_hold(result, x, count, np.int32),
        errors=[Rejects(np.float32([2, -1]), 1, raises=RuntimeError, match="non-negative")],
    ),
    OpCase(
        "RandomCategorical",
        None,
        [Sample("fresh", LOGITS, 3000), Sample("seeded", LOGITS, 3000, 7)],
        holds=lambda result, x, count, seed=0: classes_hold(result, np.exp(x), count, np.int64),
        errors=[Rejects(LOGITS, 1, dtype=ms.float32, raises=TypeError, match="not Float32")],
    ),
    OpCase(
        "Randperm",
        None,
        [
            Sample("filled up", np.int32([20]), max_length=23),
            Sample("uint8", np.int32([20]), max_length=21, pad=99, dtype=ms.uint8),
        ],
        holds=permutation_holds,
        errors=[Rejects(np.int32([2]), raises=RuntimeError, match="max_length")],
    ),
    OpCase(
        "RandomChoiceWithMask",
        None,
        [Sample("too few", WEIGHTS > 0, count=10), Sample("plenty", WEIGHTS > 0, count=3)],
        holds=choice_holds,
    ),
]
