"""COO and CSR primitives, against dense arithmetic."""

from functools import partial

import numpy as np
from scipy import special

from tests.ops import harness
from tests.ops.harness import floats, positives

one = partial(harness.one, reads_data="its shape or its count of values is data")
AT, OTHER, SHAPE = np.int64([[0, 1], [1, 0], [1, 2]]), np.int64([[0, 1], [1, 1]]), np.int64([2, 3])
BOTH = np.int64([[0, 1], [1, 0], [1, 1], [1, 2]])
CSR = (SHAPE, np.int64([0, 3]), np.int64([0, 1, 3]), np.int64([1, 0, 2]))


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
    one(
        "Coalesce",
        lambda at, v, shape: (np.int64([[0, 1], [2, 0]]), np.stack([v[1], v[0] + v[2]]), shape),
        *(np.int64([[1, 0, 1], [0, 2, 0]]), floats(3), SHAPE),
    ),
    one("SparseReorder", lambda at, v, _: (AT, v[::-1]), AT[::-1], floats(3), SHAPE),
    one(
        "SparseReshape",
        lambda *_: (np.int64([[0, 1], [1, 1], [2, 1]]), np.int64([3, 2])),
        *(AT, SHAPE, np.int64([-1, 2])),
    ),
    one("SparseAdd", merged(np.add), *sides(), np.int64(0)),
    one("SparseSparseMaximum", merged(np.maximum), *sides()),
    one("SparseSparseMinimum", merged(np.minimum), *sides()),
    *[
        one(
            f"SparseDenseCwise{name}",
            lambda at, v, _, x, ufunc=ufunc: ufunc(v, x[at[:, 1]]),
            *(AT, floats(3), SHAPE, positives(3)),
        )
        for name, ufunc in (("Add", np.add), ("Mul", np.multiply), ("Div", np.divide))
    ],
    one(
        "SparseTensorDenseAdd",
        lambda at, v, _, x: dense(at, v) + x,
        *(AT, floats(3), SHAPE, floats(2, 3)),
    ),
    one(
        "SparseToDenseV2",
        lambda at, _, v, default: dense(at, v - default) + default,
        *(AT, SHAPE, floats(3), floats()),
    ),
    one(
        "SparseSoftmax",
        lambda _, v, shape: np.concatenate([v[:1] * 0 + 1, special.softmax(v[1:])]),
        *(AT, floats(3), SHAPE),
    ),
    one(
        "SparseSlice",
        lambda at, v, *_: (np.int64([[0, 0], [1, 1]]), v[::2], np.int64([2, 2])),
        *(AT, floats(3), SHAPE, np.int64([0, 1]), np.int64([5, 5])),
    ),
    one(
        "SparseSliceGrad",
        lambda dy, *_: np.insert(dy, 1, 0),
        *(floats(2), AT, np.int64([0, 1]), np.int64([[0, 0], [1, 1]])),
    ),
    one("SparseSplit", split, np.int64(1), AT, floats(3), SHAPE, num_split=2),
    one(
        "SparseAddmm",
        lambda at, v, _, x, y, alpha, beta: alpha * dense(at, v) @ x + beta * y,
        *(AT, floats(3), SHAPE, floats(3, 2), floats(2, 2), floats(1), floats(1)),
    ),
    one(
        "Sspaddmm",
        sspaddmm,
        *(OTHER.T, floats(2), SHAPE, AT.T, floats(3), SHAPE, floats(3, 3), floats(), floats()),
    ),
    one(
        "SparseTensorToCSRSparseMatrix",
        lambda _, v, shape: (shape, np.int64([0, 1, 3]), np.int64([0, 1, 0, 2]), CSR[3], v),
        *(np.int64([[0, 0, 1], [1, 0, 0], [1, 0, 2]]), floats(3), np.int64([2, 1, 3])),
    ),
    one("DenseToCSRSparseMatrix", lambda x, at: (*CSR, x[tuple(at.T)]), floats(2, 3), AT),
    one("CSRSparseMatrixToSparseTensor", lambda *csr: (AT, csr[4], SHAPE), *CSR, floats(3)),
    one("CSRSparseMatrixToDense", lambda *csr: dense(AT, csr[4]), *CSR, floats(3)),
    harness.one("SparseMatrixNNZ", lambda *_: np.int32([3]), *CSR, np.int32([4, 5, 6])),
    one(
        "SparseMatrixTranspose",
        lambda *csr: (SHAPE[::-1], CSR[1], np.arange(4), np.int64([1, 0, 1]), csr[4][[1, 0, 2]]),
        *(*CSR, floats(3)),
    ),
    one(
        "SparseMatrixMatMul",
        lambda *given, transpose_x1: dense(AT, given[4]).T @ given[5],
        *(*CSR, floats(3), floats(2, 2)),
        transpose_x1=True,
    ),
    harness.one(
        "SparseSegmentSumGrad",
        lambda dy, *_: np.stack([dy[0] + dy[1], dy[0] * 0, dy[0]]),
        *(floats(2, 2), np.int32([0, 2, 0]), np.int32([0, 0, 1]), 3),
    ),
    harness.one(
        "SparseSegmentSqrtNGrad",
        lambda dy, *_: np.stack([dy[0] / 2**0.5 + dy[1], dy[0] * 0, dy[0] / 2**0.5]),
        *(floats(2, 2), np.int32([0, 2, 0]), np.int32([0, 0, 1]), 3),
    ),
]
