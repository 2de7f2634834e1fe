from functools import partial

import numpy as np
from scipy import special

import ms2torch as ms
from tests.ops import harness
from tests.ops.harness import floats, positives

sized_by_data = partial(harness.one, reads_data="its shape or its count of values is data")


AT, OTHER, SHAPE = np.int64([[0, 1], [1, 0], [1, 2]]), np.int64([[0, 1], [1, 1]]), np.int64([2, 3])


BOTH = np.int64([[0, 1], [1, 0], [1, 1], [1, 2]])


def dense(at, values, shape=SHAPE):
    found = np.zeros(shape, values.dtype)
    np.add.at(found, tuple(at.T), values)
    return found


def merged(ufunc):
    def reference(at, values, shape, other, others, *rest):
        found = ufunc(dense(at, values), dense(other, others))[tuple(BOTH.T)]
        return (BOTH, found, shape)[: len(rest) + 1]

    return reference


def sides():
    return AT, floats(3), SHAPE, OTHER, floats(2), SHAPE


def split(axis, at, values, shape, num_split):
    return at[:2], np.int64([[1, 0]]), values[:2], values[2:], np.int64([2, 2]), np.int64([2, 1])


def sspaddmm(at, values, shape, other, others, _, x, alpha, beta):
    cells = np.argwhere(np.ones((2, 3))).T
    product = alpha * (dense(other.T, others) @ x).ravel()
    return np.hstack([at, cells]), np.concatenate([beta * values, product]), shape


CASES = [
    sized_by_data(
        "Coalesce",
        lambda at, v, shape: (np.int64([[0, 1], [2, 0]]), np.stack([v[1], v[0] + v[2]]), shape),
        *(np.int64([[1, 0, 1], [0, 2, 0]]), floats(3), SHAPE),
    ),
    sized_by_data("SparseReorder", lambda at, v, _: (AT, v[::-1]), AT[::-1], floats(3), SHAPE),
    sized_by_data(
        "SparseReshape",
        lambda *_: (np.int64([[0, 1], [1, 1], [2, 1]]), np.int64([3, 2])),
        *(AT, SHAPE, np.int64([-1, 2])),
    ),
    sized_by_data("SparseAdd", merged(np.add), *sides(), np.int64(0)),
    sized_by_data("SparseSparseMaximum", merged(np.maximum), *sides()),
    sized_by_data("SparseSparseMinimum", merged(np.minimum), *sides()),
    *[
        sized_by_data(
            f"SparseDenseCwise{name}",
            lambda at, v, _, x, ufunc=ufunc: ufunc(v, x[at[:, 1]]),
            *(AT, floats(3), SHAPE, positives(3)),
        )
        for name, ufunc in (("Add", np.add), ("Mul", np.multiply), ("Div", np.divide))
    ],
    sized_by_data(
        "SparseTensorDenseAdd",
        lambda at, v, _, x: dense(at, v) + x,
        *(AT, floats(3), SHAPE, floats(2, 3)),
    ),
    sized_by_data(
        "SparseToDenseV2",
        lambda at, _, v, default: dense(at, v - default) + default,
        *(AT, SHAPE, floats(3), floats()),
    ),
    sized_by_data(
        "SparseSoftmax",
        lambda _, v, shape: np.concatenate([v[:1] * 0 + 1, special.softmax(v[1:])]),
        *(AT, floats(3), SHAPE),
    ),
    sized_by_data(
        "SparseSlice",
        lambda at, v, *_: (np.int64([[0, 0], [1, 1]]), v[::2], np.int64([2, 2])),
        *(AT, floats(3), SHAPE, np.int64([0, 1]), np.int64([5, 5])),
    ),
    sized_by_data(
        "SparseSliceGrad",
        lambda dy, *_: np.insert(dy, 1, 0),
        *(floats(2), AT, np.int64([0, 1]), np.int64([[0, 0], [1, 1]])),
    ),
    sized_by_data("SparseSplit", split, np.int64(1), AT, floats(3), SHAPE, num_split=2),
    sized_by_data(
        "SparseAddmm",
        lambda at, v, _, x, y, alpha, beta: alpha * dense(at, v) @ x + beta * y,
        *(AT, floats(3), SHAPE, floats(3, 2), floats(2, 2), floats(1), floats(1)),
    ),
    sized_by_data(
        "Sspaddmm",
        sspaddmm,
        *(OTHER.T, floats(2), SHAPE, AT.T, floats(3), SHAPE, floats(3, 3), floats(), floats()),
    ),
]


CASES += [
    sized_by_data(
        "RaggedTensorToSparse",
        lambda splits, values, Tsplits: (
            np.int64([[0, 0, 0], [0, 0, 1], [2, 0, 0], [2, 0, 1], [2, 1, 0], [2, 1, 1]]),
            values.ravel(),
            np.int64([3, 2, 2]),
        ),
        *([np.int64([0, 1, 1, 3])], floats(3, 2)),
        Tsplits=ms.int64,
    ),
    sized_by_data(
        "RaggedTensorToTensor",
        lambda shape, v, filler, *_, **__: np.array([[v[0], filler], [filler] * 2, v[1:3]]),
        *(np.int32([-1, 2]), floats(4), floats(), [np.int32(3), np.int32([0, 2, 2, 2])]),
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    ),
]


CASES += [
    sized_by_data(
        "SparseConcat",
        lambda at, values, *_, concat_dim: (
            np.int64([[0, 1], [0, 4], [1, 0], [1, 2], [1, 4]]),
            np.concatenate(values)[[0, 3, 1, 2, 4]],
            np.int64([2, 6]),
        ),
        *((AT, OTHER), (floats(3), floats(2)), (SHAPE, SHAPE)),
        concat_dim=-1,
    ),
    sized_by_data(
        "SparseAddGrad", lambda dy, *_: (dy[[0, 1, 3]], dy[[0, 2]]), floats(4), AT, OTHER, BOTH
    ),
    sized_by_data(
        "SparseFillEmptyRows",
        lambda at, values, shape, filler: (
            np.int64([[0, 2], [1, 0], [2, 1]]),
            np.stack([values[1], filler, values[0]]),
            np.array([False, True, False]),
            np.int64([2, 0]),
        ),
        *(np.int64([[2, 1], [0, 2]]), floats(2), np.int64([3, 3]), floats()),
    ),
    harness.one(
        "SparseFillEmptyRowsGrad",
        lambda at, dy: (dy[at], dy[1] + dy[3]),
        *(np.int64([2, 0]), floats(4)),
    ),
]
