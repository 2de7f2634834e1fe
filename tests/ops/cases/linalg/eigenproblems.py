import numpy as np
from scipy import linalg

from tests.ops.harness import (
    OpCase,
    Sample,
    floats,
    one,
)

SQUARE = floats(3, 3) + np.eye(3, dtype=np.float32)[::-1] * 5
SYMMETRIC = SQUARE + SQUARE.T
DEFECTIVE = np.complex64([[[-2, 1], [0, -2]], [[1 + 2j, 2], [4, 5j]]])


def decomposes(found, a, **_):
    return np.allclose(a @ found[1], found[1] * found[0], atol=1e-4)


CASES = [
    OpCase(
        "ops.eig",
        None,
        [Sample("plain", SQUARE)],
        holds=lambda found, a: np.allclose(a @ found[1], found[1] * found[0], atol=1e-4),
    ),
    OpCase(
        "ops.eigvals",
        None,
        [Sample("plain", SQUARE)],
        holds=lambda found, a: np.allclose(np.poly(found), np.poly(a), atol=1e-3),
    ),
    OpCase("Eig", None, [Sample("plain", SQUARE, compute_v=True)], holds=decomposes),
    one(
        "Eigh",
        lambda a, **_: np.linalg.eigvalsh(a, "U"),
        SYMMETRIC,
        compute_eigenvectors=False,
        lower=False,
    ),
    OpCase("SelfAdjointEig", None, [Sample("plain", SYMMETRIC)], holds=decomposes),
    OpCase(
        "MatrixLogarithm",
        None,
        [Sample("defective", DEFECTIVE)],
        holds=lambda y, x: np.allclose(linalg.expm(y), x, atol=1e-4),
        reads_data="SciPy computes it",
    ),
]
