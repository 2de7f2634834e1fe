import numpy as np

import ms2torch as ms
from tests.ops import harness
from tests.ops.cases.sparse.coo import AT, SHAPE, dense, sized_by_data
from tests.ops.harness import floats, one

CSR = (SHAPE, np.int64([0, 3]), np.int64([0, 1, 3]), np.int64([1, 0, 2]))


CASES = [
    sized_by_data(
        "SparseTensorToCSRSparseMatrix",
        lambda _, v, shape: (shape, np.int64([0, 1, 3]), np.int64([0, 1, 0, 2]), CSR[3], v),
        *(np.int64([[0, 0, 1], [1, 0, 0], [1, 0, 2]]), floats(3), np.int64([2, 1, 3])),
    ),
    sized_by_data("DenseToCSRSparseMatrix", lambda x, at: (*CSR, x[tuple(at.T)]), floats(2, 3), AT),
    sized_by_data(
        "CSRSparseMatrixToSparseTensor", lambda *csr: (AT, csr[4], SHAPE), *CSR, floats(3)
    ),
    sized_by_data("CSRSparseMatrixToDense", lambda *csr: dense(AT, csr[4]), *CSR, floats(3)),
    harness.one("SparseMatrixNNZ", lambda *_: np.int32([3]), *CSR, np.int32([4, 5, 6])),
    sized_by_data(
        "SparseMatrixTranspose",
        lambda *csr: (SHAPE[::-1], CSR[1], np.arange(4), np.int64([1, 0, 1]), csr[4][[1, 0, 2]]),
        *(*CSR, floats(3)),
    ),
    sized_by_data(
        "SparseMatrixMatMul",
        lambda *given, transpose_x1: dense(AT, given[4]).T @ given[5],
        *(*CSR, floats(3), floats(2, 2)),
        transpose_x1=True,
    ),
]


CASES += [
    one("COO2CSR", lambda *_: np.int32([0, 2, 2, 3]), np.int32([0, 0, 2]), 3),
    one("CSR2COO", lambda *_: np.int32([0, 0, 2]), np.int32([0, 2, 2, 3]), 3),
]


ROWS, CELLS = CSR[2:], tuple(AT.T)


def softmax(*csr, dtype):
    powers = np.exp(csr[4])
    return *CSR, np.concatenate([row / row.sum() for row in np.split(powers, [1])])


def gram(*given, transpose_b):
    """No column has two values, so only the diagonal is met."""
    found = np.diag(dense(AT, given[4]) @ dense(AT, given[9]).T)
    return np.int64([2, 2]), np.int64([0, 2]), np.arange(3), np.arange(2), found


CASES += [
    one("CSRGather", lambda *a: a[2][CELLS], *ROWS, floats(2, 3), (2, 3)),
    one("CSRMul", lambda *a: a[2] * a[4][0, AT[:, 1]], *ROWS, floats(3), (2, 3), floats(1, 3)),
    one("CSRDiv", lambda *a: a[2] / a[4][CELLS], *ROWS, floats(3), (2, 3), floats(2, 3) + 3),
    one("CSRMM", lambda *a: dense(AT, a[2]) @ a[4], *ROWS, floats(3), (2, 3), floats(3, 2)),
    one("CSRReduceSum", lambda *a: dense(AT, a[2]).sum(1)[:, None], *ROWS, floats(3), (2, 3), 1),
    sized_by_data(
        "SparseMatrixSoftmax",
        softmax,
        *(*CSR, floats(3)),
        dtype=ms.float32,
    ),
    sized_by_data(
        "SparseMatrixAdd",
        lambda *a: (*CSR, a[10] * a[4] + a[11] * a[9]),
        *(*CSR, floats(3), *CSR, floats(3), floats(), floats()),
    ),
    sized_by_data(
        "SparseMatrixSparseMatMul", gram, *CSR, floats(3), *CSR, floats(3), transpose_b=True
    ),
    # Row 0 is the hub of a star, and goes only once it has a single neighbour left.
    sized_by_data(
        "SparseMatrixOrderingAMD",
        lambda *_: np.int32([1, 2, 0, 3]),
        *(np.int64([4, 4]), np.int32([0, 3]), np.int32([0, 0, 1, 2, 3]), *np.zeros((2, 3), "i4")),
    ),
]
