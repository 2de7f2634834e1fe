import numpy as np

from tests.ops.harness import (
    bools,
    floats,
    one,
)

CASES = [
    one(
        "IndexFill",
        lambda x, dim, index, value: np.where(np.arange(3) == 2, value, x),
        *(floats(2, 3), 1, np.int32([-1]), floats()),
    ),
    one(
        "MaskedScatter",
        lambda x, mask, updates: np.stack([updates[0], x[1], updates[1]]),
        *(floats(3), np.array([True, False, True]), floats(2)),
    ),
]


CASES += [
    one("MaskedFill", lambda x, mask, value: np.where(mask, value, x), floats(2, 3), bools(3), 2.0),
]


TWICE = np.int64([2, 0, 2])


def added(x, at, values):
    x = x.copy()
    np.add.at(x, at, values)
    return x


def placed(x, at, values):
    x = x.copy()
    x[at] = values
    return x


CASES += [
    one(
        "mint.index_add",
        lambda x, dim, at, y, alpha: added(x, at, alpha * y),
        floats(3, 2),
        0,
        TWICE,
        floats(3, 2),
        alpha=2,
    ),
    one(
        "Tensor.index_copy",
        lambda x, dim, at, y: placed(x, at, y),
        floats(3, 2),
        0,
        np.int64([2, 0]),
        floats(2, 2),
    ),
    one(
        "Tensor.index_put",
        lambda x, at, y, _: added(x, tuple(at), y),
        floats(3, 3),
        [TWICE, TWICE],
        floats(3),
        True,
    ),
    one(
        "Tensor.put",
        lambda x, at, y: placed(x.ravel(), at, y).reshape(x.shape),
        floats(2, 2),
        np.int64([3, 0]),
        floats(2),
    ),
    one(
        "mint.scatter",
        lambda x, dim, at, y: placed(x, at, y),
        floats(3),
        0,
        np.int64([2, 0]),
        floats(2),
    ),
    one("mint.scatter_add", lambda x, dim, at, y: added(x, at, y), floats(3), 0, TWICE, floats(3)),
]


CASES += [
    one(
        "IndexPut",
        lambda x, values, at, accumulate: x + np.eye(3, dtype=x.dtype)[at[0]].T @ values,
        floats(3),
        floats(3),
        [TWICE],
        accumulate=1,
    ),
]
