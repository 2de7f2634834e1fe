import itertools

import numpy as np

from tests.ops.cases.nn.unpooling import pooled
from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, one, slopes
from tests.ops.sliding import halved

CASES = [
    one("AdaptiveMaxPool3D", lambda x, _: pooled(x, "i4"), floats(1, 1, 2, 4, 2), (1, 2, 1)),
    one(
        "AdaptiveAvgPool3D",
        lambda x, **_: x.mean((2, 4), keepdims=True),
        floats(1, 2, 2, 3, 2),
        output_size=(1, None, 1),
    ),
]


CASES += [
    *[
        one(name, lambda x, size: halved(np.mean, x), floats(1, 2, *[4] * rank), 2)
        for rank, name in enumerate(
            (
                "ops.adaptive_avg_pool1d",
                "mint.nn.functional.adaptive_avg_pool2d",
                "ops.adaptive_avg_pool3d",
            ),
            1,
        )
    ],
    *[
        one(
            f"ops.adaptive_max_pool{rank}d",
            lambda x, size: halved(np.max, x),
            floats(1, 2, *[4] * rank),
            2,
        )
        for rank in (1, 2)
    ],
    *[
        one(
            f"ops.lp_pool{rank}d",
            lambda x, p, size: halved(np.sum, x * x) ** 0.5,
            floats(1, 2, *[4] * rank),
            2,
            2,
        )
        for rank in (1, 2)
    ],
]


def _spread_evenly(dy, axes):
    """The gradient of means over windows of 2 along each of the last axes."""
    for axis in range(-axes, 0):
        dy = dy.repeat(2, axis) / 2
    return dy


def _windows_of(x, rows, columns, reduce, overlap=0):
    def spans(edges):
        return [slice(a, b + overlap) for a, b in itertools.pairwise(edges)]

    found = [[reduce(x[:, i, j], (1, 2)) for j in spans(columns)] for i in spans(rows)]
    return np.moveaxis(np.array(found), 2, 0)


def _pools_its_bounds(reduce):
    def holds(result, x, overlapping=False, **unused):
        y, rows, columns = result
        wanted = _windows_of(x, rows, columns, reduce, overlapping).astype(x.dtype)
        sizes = sorted(np.diff(rows)), sorted(np.diff(columns))
        return sizes == ([1, 2, 2], [2, 2, 3]) and np.allclose(y, wanted, atol=1e-6)

    return holds


def _fractional(name, reduce):
    ratio = {"pooling_ratio": [1.0, 1.5, 2.1, 1.0]}
    return OpCase(
        name,
        None,
        [
            Sample("random", floats(2, 5, 7, 2), **ratio),
            Sample("integers", ints(1, 5, 7, 1), pseudo_random=True, overlapping=True, **ratio),
        ],
        errors=[Rejects(floats(1, 5, 7, 1), seed=1, **ratio, raises=ValueError, match="determ")],
        holds=_pools_its_bounds(reduce),
        reads_data="It draws its windows on the host.",
    )


def _fractional_gradient(reduce):
    def reference(x, dy, rows, columns):
        return slopes(lambda x: _windows_of(x, rows, columns, reduce, 1), dy, x)[0]

    return reference


def _best_of_pairs(x, *_, **__):
    """With a sample of 0.9, windows of 2 in a width of 6 start at 0, 1, 2 and 4."""
    starts = np.int64([0, 1, 2, 4])
    places = starts + (x[..., starts + 1] > x[..., starts])
    return np.take_along_axis(x, places, -1), places


def _into_places(x, dy, places):
    return (dy[..., None] * (places[..., None] == np.arange(x.shape[-1]))).sum(-2)


_BOUNDS, _READS = (np.int64([0, 1, 3]), np.int64([0, 2, 3])), "It reads the bounds."
_SAMPLES, _PLACES = np.full((1, 2, 3), 0.9, "f4"), np.int64([[[[1, 1, 2]]]])

CASES += [
    _fractional("FractionalMaxPool", np.max),
    _fractional("FractionalAvgPool", np.mean),
    fixed(
        "FractionalMaxPoolGrad",
        lambda x, y, *rest, overlapping: _fractional_gradient(np.max)(x, *rest),
        *(floats(1, 3, 3, 2), *floats(2, 1, 2, 2, 2), *_BOUNDS),
        overlapping=True,
        reads_data=_READS,
    ),
    fixed(
        "FractionalAvgPoolGrad",
        lambda shape, *rest, overlapping: _fractional_gradient(np.mean)(
            np.ones(shape, "f4"), *rest
        ),
        *(np.int64([1, 3, 3, 2]), floats(1, 2, 2, 2), *_BOUNDS),
        overlapping=True,
        reads_data=_READS,
    ),
    one(
        "FractionalMaxPoolWithFixedKsize",
        _best_of_pairs,
        *(floats(1, 2, 1, 6), _SAMPLES[..., :2]),
        ksize=(1, 2),
        output_shape=(1, 4),
    ),
    one(
        "FractionalMaxPool3DWithFixedKsize",
        _best_of_pairs,
        *(ints(1, 2, 1, 1, 6), _SAMPLES),
        ksize=(1, 1, 2),
        output_shape=(1, 1, 4),
    ),
    one(
        "FractionalMaxPoolGradWithFixedKsize",
        _into_places,
        *(ints(1, 1, 1, 4), floats(1, 1, 1, 3), _PLACES),
    ),
    one(
        "FractionalMaxPool3DGradWithFixedKsize",
        _into_places,
        *(ints(1, 1, 1, 1, 4), floats(1, 1, 1, 1, 3), _PLACES[None]),
    ),
    one(
        "AdaptiveMaxPool1D",
        lambda x, _: (x.max(-1, keepdims=True), x.argmax(-1, keepdims=True)),
        *(floats(1, 2, 3), 1),
    ),
    fixed("AdaptiveAvgPool2DGrad", lambda dy, _: _spread_evenly(dy, 2), floats(1, 1, 2), (1, 2, 4)),
    fixed(
        "AdaptiveAvgPool2DGradExt",
        lambda dy, _: _spread_evenly(dy, 2),
        *(floats(1, 1, 2), floats(1, 2, 4)),
    ),
    fixed(
        "AdaptiveAvgPool3DGradExt",
        lambda dy, _: _spread_evenly(dy, 3),
        *(floats(1, 1, 1, 2), floats(1, 2, 2, 4)),
    ),
    fixed(
        "AvgPool2DGrad",
        lambda dy, *_: _spread_evenly(dy, 2),
        *(floats(1, 1, 1, 2), floats(1, 1, 2, 4), 2, (2, 2)),
    ),
    fixed(
        "AvgPool3DGradExt",
        lambda dy, *_: _spread_evenly(dy, 3),
        *(floats(1, 1, 1, 1, 2), floats(1, 1, 2, 2, 4), 2),
    ),
    fixed(
        "AvgPoolGradV1",
        lambda _, dy, **__: _spread_evenly(dy, 2),
        *((1, 1, 2, 4), floats(1, 1, 1, 2)),
        kernel_size=2,
        strides=2,
    ),
]
