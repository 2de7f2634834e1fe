import numpy as np

import ms2torch as ms
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    bools,
    fixed,
    floats,
    ints,
    one,
)


def reduction(name, reference, *more, x=floats, errors=()):
    def reduce(values, axis=(), keep_dims=False, skip_mode=False):
        if axis == () and skip_mode:
            return values
        axis = None if axis == () else tuple(np.atleast_1d(axis))
        return np.asarray(reference(values, axis=axis, keepdims=keep_dims)).astype(values.dtype)

    samples = [
        Sample("two axes", x(2, 3, 4), (0, -1)),
        Sample("all", x(2, 3)),
        Sample("kept", x(2, 3), 1, keep_dims=True),
        Sample("list", x(2, 3), [0]),
        Sample("0-d", x()),
        *more,
    ]
    errors = [
        Rejects(x(2, 3), 2, raises=ValueError, match="axis 2 does not exist.*from -2 to 1"),
        Rejects(x(2, 3), (0, 0), raises=ValueError, match="twice"),
        Rejects(x(2, 3), 0.5, raises=TypeError, match="float"),
        *errors,
    ]
    return OpCase(name, reduce, samples, errors=errors)


def with_value(locate, reduce):
    def reference(x, axis=0, keep_dims=False):
        return locate(x, axis, keepdims=keep_dims), reduce(x, axis, keepdims=keep_dims)

    return reference


def position(locate):
    def reference(x, axis=-1, output_type=ms.int32):
        return locate(x, axis).astype(ms.dtype_to_nptype(output_type))

    return reference


def top_k(x, k, sorted=True):
    indices = np.argsort(-x, -1, kind="stable")[..., :k]
    return np.take_along_axis(x, indices, -1), indices.astype(np.int32)


def scan(name, ufunc):
    def reference(x, axis, exclusive=False, reverse=False):
        rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        running = [ufunc.reduce(rows[: i + (not exclusive)]) for i in range(len(rows))]
        return np.moveaxis(np.array(running, x.dtype)[:: -1 if reverse else 1], 0, axis)

    samples = [
        Sample("plain", floats(2, 3), -1),
        Sample("both", np.float32([[2, 3], [0, 4], [5, 6]]), 0, exclusive=True, reverse=True),
        Sample("int8", ints(4, dtype=np.int8), 0, exclusive=True),
    ]
    errors = [Rejects(floats(2), 1, raises=ValueError, match="axis 1 does not exist")]
    return OpCase(name, reference, samples, errors=errors)


INTS = Sample("ints", ints(3, 4), 1)
TIES = np.float32([[1, 3, 3, 1], [2, 2, 0, 0]])
EMPTY = [Rejects(floats(0, 2), 0, raises=ValueError, match="is empty")]
PLACES = [Sample("default", floats(3, 4)), Sample("ties", TIES, axis=1, check_grad=False)]

CASES = [
    reduction(
        "ReduceSum",
        np.sum,
        INTS,
        Sample("empty", floats(0, 2), 0),
        Sample("uint16", np.uint16([40000, 30000])),
        Sample("skipped", floats(2), (), skip_mode=True),
    ),
    reduction("ReduceMean", np.mean, INTS),
    reduction("ReduceMax", np.max, INTS, Sample("ties", TIES, 1), errors=EMPTY),
    reduction("ReduceMin", np.min, INTS, errors=EMPTY),
    reduction("ReduceAll", np.all, x=bools),
    reduction("ReduceAny", np.any, x=bools),
    OpCase(
        "Argmax", position(np.argmax), [*PLACES, Sample("int64", ints(4), output_type=ms.int64)]
    ),
    OpCase("Argmin", position(np.argmin), PLACES),
    OpCase(
        "ArgMaxWithValue",
        with_value(np.argmax, np.max),
        [*PLACES, Sample("kept", floats(2, 3), axis=-1, keep_dims=True)],
    ),
    OpCase("ArgMinWithValue", with_value(np.argmin, np.min), PLACES),
    OpCase(
        "TopK",
        top_k,
        [Sample("rows", floats(2, 5), 3), Sample("ties", TIES, 3, sorted=False, check_grad=False)],
        errors=[Rejects(floats(2), 3, raises=ValueError, match="k is 3")],
    ),
    reduction("ReduceProd", np.prod, INTS, Sample("zero", np.float32([2, 0, 3]))),
    scan("CumSum", np.add),
    scan("CumProd", np.multiply),
    OpCase(
        "SquareSumAll",
        lambda x, y: ((x * x).sum(), (y * y).sum()),
        [Sample("matrices", floats(2, 3), floats(2, 3))],
        errors=[Rejects(floats(2), floats(3), raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "Centralization",
        lambda x, axis=None: x - x.mean(axis, keepdims=True),
        [Sample("rows", floats(2, 3), -1), Sample("all", floats(2, 2))],
    ),
    OpCase(
        "ConfusionMulGrad",
        lambda x, dy, y, axis: (x * dy, (y * dy).sum(axis)),
        [Sample("rows", floats(2, 3), floats(2, 3), floats(2, 3), axis=1)],
    ),
    OpCase(
        "HistogramFixedWidth",
        lambda x, ends, nbins: np.int32(np.histogram(x.clip(*ends), nbins, tuple(ends))[0]),
        [
            Sample("floats", floats(4, 5), np.float32([-1, 1.5]), nbins=4),
            Sample("on edges", np.int32([-1, 0, 1, 2, 5, 9]), np.int32([0, 5]), nbins=5),
        ],
        errors=[
            Rejects(floats(2), np.float32([1, 1]), nbins=2, raises=RuntimeError, match="bound")
        ],
    ),
]


def in_numpy(dtype):
    return dtype and ms.dtype_to_nptype(dtype)


CASES += [
    OpCase(
        "SumExt",
        lambda x, dim=None, keep=False, dtype=None: x.sum(dim, in_numpy(dtype), keepdims=keep),
        [
            Sample("kept axis", floats(2, 3), 1, True),
            Sample("ints widen", ints(2, 3)),
            Sample("given dtype", ints(2, 3), (0,), False, ms.float32),
        ],
    ),
]


CASES += [
    one("mint.amax", np.amax, floats(2, 3), 1),
    one("mint.amin", np.amin, floats(2, 3)),
    one("mint.argmax", np.argmax, floats(2, 3)),
    one("mint.argmin", np.argmin, floats(2, 3), 1),
    one("mint.count_nonzero", lambda x: np.int64(np.count_nonzero(x)), np.int32([[0, 1], [2, 0]])),
    one("mint.cumprod", np.cumprod, floats(2, 3), 1),
    OpCase(
        "mint.cumsum",
        np.cumsum,
        [Sample("floats", floats(2, 3), 1), Sample("ints widen", ints(2, 3), 0)],
    ),
    one("ops.diff", np.diff, floats(2, 4), 2),
    one("ops.logcumsumexp", np.logaddexp.accumulate, floats(2, 3), 1),
    one("mint.logsumexp", np.logaddexp.reduce, floats(2, 3), 1),
    fixed("ops.nanmean", np.nanmean, np.float32([[1, np.nan], [2, 5]])),
    fixed("ops.nansum", np.nansum, np.float32([[1, np.nan], [2, 5]]), 1),
    one(
        "ops.trapz",
        lambda y, dx: (y[1:] + y[:-1]).sum(keepdims=True).reshape(()) * y.dtype.type(dx / 2),
        floats(4),
        dx=0.5,
    ),
]


CASES += [fixed("ArgminV2", lambda x, axis: x.argmin(axis).astype("i4"), floats(2, 3), 0)]
