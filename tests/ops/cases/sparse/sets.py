import numpy as np

import ms2torch as ms
from tests.ops.cases.sparse.coo import AT, SHAPE, sized_by_data

X, VALUES = np.int32([[5, 2, 2], [7, 1, 3]]), np.int32([2, 7, 7])
PAIRS, ONE_TO_THREE = np.int64([[0, 0], [1, 0], [1, 1]]), np.int64([1, 2, 3])

CASES = [
    sized_by_data(
        "DenseToDenseSetOperation",
        lambda *_, **__: (PAIRS, np.int32([5, 1, 7]), np.int64([2, 2])),
        *(X, np.int32([[2], [3]])),
        set_operation="A-B",
    ),
    sized_by_data(
        "DenseToSparseSetOperation",
        lambda *_, **__: (PAIRS[:2], np.int32([2, 7]), np.int64([2, 1])),
        *(X, AT, VALUES, SHAPE),
        set_operation="intersection",
    ),
    sized_by_data("SetSize", lambda *_: np.int32([1, 1]), AT, VALUES, SHAPE),
    sized_by_data(
        "SparseCountSparseOutput",
        lambda *_: (np.int64([[0, 2], [1, 7]]), np.int32([1, 5]), np.int64([2, 8])),
        *(AT, VALUES, SHAPE, np.int32([1, 2, 3])),
    ),
    # The hashes are those that MindSpore documents.
    sized_by_data(
        "SparseCross",
        lambda *_, **__: (
            np.int64([[0, 0], [1, 0], [1, 1], [1, 2], [1, 3]]),
            np.int64(
                [
                    *(1350190460805457680, 6319552725219729347, 4652439303631496997),
                    *(7670687697825594049, 174086171018132662),
                ]
            ),
            np.int64([2, 4]),
        ),
        *([PAIRS] * 2, [ONE_TO_THREE] * 2, [np.int64([2, 2])] * 2, [np.int64([[1], [2]])] * 2),
        hashed_output=True,
        hash_key=2,
        out_type=ms.int64,
        internal_type=ms.int64,
    ),
]
