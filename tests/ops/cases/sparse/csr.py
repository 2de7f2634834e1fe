import numpy as np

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
    one("ops.coo2csr", lambda *_: np.int32([0, 2, 2, 3]), np.int32([0, 0, 2]), 3),
    one("ops.csr2coo", lambda *_: np.int32([0, 0, 2]), np.int32([0, 2, 2, 3]), 3),
]
