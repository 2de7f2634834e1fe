import numpy as np

from tests.ops.cases.math.arithmetic import GAPS
from tests.ops.harness import (
    OpCase,
    Sample,
    fixed,
    floats,
    ints,
    no_gradient,
    one,
)


def running(accumulate, dtype):
    def reference(x, axis):
        values = accumulate(x, axis)
        return values, (values[..., None] == x[:, None]).argmax(-1).astype(dtype)

    return reference


CASES = [
    one("Cummax", running(np.maximum.accumulate, "i8"), floats(2, 4), axis=1),
    one("Cummin", running(np.minimum.accumulate, "i4"), floats(2, 4), axis=1),
]


CASES += [
    fixed("Median", lambda x, ignore_nan: (x[3], np.int64(3)), GAPS, ignore_nan=True),
    one("ReduceStd", lambda x, axis: (x.std(axis, ddof=1), x.mean(axis)), floats(2, 3), axis=1),
    one("CountNonZero", lambda x: np.int64(np.count_nonzero(x)), ints(9, low=0, high=2)),
]


CASES += [
    one(
        "CumulativeLogsumexp",
        lambda x, axis, reverse: np.logaddexp.accumulate(x[::-1])[::-1],
        *(floats(4), 0),
        reverse=True,
    ),
]


CASES += [
    one("mint.bincount", np.bincount, np.int32([3, 1, 3]), reads_data="the values give the size"),
    one(
        "ops.bincount",
        lambda x: np.bincount(x).astype("f"),
        np.int32([3, 1, 3]),
        reads_data="the values give the size",
    ),
    one(
        "ops.cov",
        lambda x: np.cov(x).astype(x.dtype),
        floats(2, 4),
        reads_data="torch checks its degrees of freedom",
    ),
    one("mint.cummax", running(np.maximum.accumulate, "i8"), floats(2, 4), 1),
    one("mint.cummin", running(np.minimum.accumulate, "i8"), floats(2, 4), 1),
    *[
        fixed(
            f"{home}.histc",
            lambda x, bins, *ends: np.histogram(x, bins, ends)[0].astype("f"),
            floats(9),
            3,
            -2,
            2,
        )
        for home in ("ops", "mint")
    ],
    OpCase(
        "mint.median",
        lambda x, dim=None: (
            np.median(x) if dim is None else (np.median(x, dim), np.argsort(x)[:, 1])
        ),
        [Sample("all", floats(3, 3)), Sample("rows", floats(2, 3), 1)],
    ),
    fixed("ops.nanmedian", lambda x: (np.nanmedian(x), np.int64(3)), GAPS),
    fixed("ops.nanquantile", lambda x, q: np.float32(np.nanquantile(x, q)), GAPS, 0.25),
    one(
        "ops.quantile",
        lambda x, q, axis: np.quantile(x, q, axis).astype(x.dtype),
        floats(2, 4),
        0.25,
        1,
    ),
    one("mint.std", lambda x: x.std(ddof=1), floats(2, 3)),
    one("mint.var", lambda x, dim, correction: x.var(dim), floats(2, 3), 1, correction=0),
    one("mint.std_mean", lambda x, dim: (x.std(dim, ddof=1), x.mean(dim)), floats(2, 3), 1),
    one("mint.var_mean", lambda x: (x.var(ddof=1), x.mean()), floats(2, 3)),
]


def median_slope(dy, x, y, indices=None, global_median=False, axis=0):
    return dy * (x == y) / 2 if global_median else np.eye(3, dtype="f")[indices] * dy[:, None]


CASES += [
    OpCase(
        "MedianGrad",
        median_slope,
        [
            Sample("along", floats(2), floats(2, 3), floats(2), np.int64([2, 0]), axis=1),
            Sample(
                "tied", np.float32(3), np.float32([1, 2, 2, 5]), np.float32(2), global_median=True
            ),
        ],
        grad=no_gradient,
    ),
    one(
        "Quantile",
        lambda x, q, dim, keep_dims: np.quantile(x, q, dim, keepdims=keep_dims),
        floats(2, 5),
        0.3,
        dim=1,
        keep_dims=True,
    ),
    fixed(
        "Histogram",
        lambda x, **_: np.histogram(x, 3, (0, 3))[0].astype("f"),
        np.float32([1, 2, 1, 7]),
        bins=3,
        max=3.0,
    ),
]
