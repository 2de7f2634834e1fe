import numpy as np
from scipy import linalg

from tests.ops.cases.linalg.factoring import packed
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
    one,
    positives,
)

CASES = [
    one("MatrixDeterminant", np.linalg.det, floats(2, 3, 3)),
    one("LogMatrixDeterminant", lambda x: tuple(np.linalg.slogdet(x)), floats(2, 3, 3)),
    one("MatrixSolve", np.linalg.solve, floats(3, 3) + 4 * np.eye(3, dtype="f"), floats(3, 2)),
    one(
        "MatrixTriangularSolve",
        lambda a, b, adjoint: np.linalg.solve(np.tril(a).T, b),
        *(positives(3, 3), floats(3, 2)),
        adjoint=True,
    ),
]


DOMINANT = floats(3, 3, low=-1, high=1) + 4 * np.eye(3, dtype="f")


CASES += [
    fixed(
        "ops.cholesky_solve",
        lambda b, root: np.linalg.solve(root @ root.T, b),
        floats(3, 2),
        np.tril(DOMINANT),
    ),
    one("mint.linalg.inv", np.linalg.inv, DOMINANT),
    one("ops.logdet", lambda a: np.log(np.linalg.det(a)), DOMINANT),
    one("ops.lstsq", lambda a, b: np.linalg.pinv(a) @ b, DOMINANT[:, :2].copy(), floats(3, 1)),
    fixed(
        "ops.lu_solve", lambda b, *_: np.linalg.solve(DOMINANT, b), floats(3, 2), *packed(DOMINANT)
    ),
    one("ops.matrix_power", np.linalg.matrix_power, floats(2, 2), 3),
    one(
        "ops.matrix_solve",
        lambda a, b, adjoint: np.linalg.solve(a.T, b),
        DOMINANT,
        floats(3, 2),
        True,
    ),
    one("ops.pinv", np.linalg.pinv, DOMINANT[:2]),
    fixed(
        "mint.triangular_solve",
        lambda b, a: (np.linalg.solve(a, b), a),
        floats(3, 2),
        np.triu(DOMINANT),
    ),
]


def banded(above, main, below):
    return np.diag(above[:-1], 1) + np.diag(main) + np.diag(below[1:], -1)


def substitute(a, b, trans=0, lower=False, unit=False):
    return linalg.solve_triangular(a, b, trans, lower, unit).astype(np.result_type(a, "f"))


CASES += [
    OpCase(
        "SolveTriangular",
        substitute,
        [
            Sample("vector", DOMINANT, floats(3)),
            Sample("transposed", DOMINANT, floats(3, 2), "T", True),
            Sample("unit", DOMINANT, floats(3, 1), 0, False, True),
            Sample("ints", np.int64([[1, 2], [0, 4]]), np.int64([1, 2])),
        ],
        errors=[Rejects(DOMINANT, floats(2), raises=ValueError, match="no linear system")],
    ),
    one(
        "TridiagonalMatMul",
        lambda a, b, c, x: banded(a[0], b[0], c[0]) @ x,
        *floats(3, 1, 4),
        floats(4, 2),
    ),
    one(
        "TridiagonalSolve",
        lambda rows, b: np.linalg.solve(banded(*rows), b),
        floats(3, 4) + np.float32([[0], [6], [0]]),
        floats(4, 2),
    ),
]
