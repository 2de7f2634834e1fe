import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    no_gradient,
    one,
    slopes,
)

TALL = floats(4, 2) + 3 * np.eye(4, 2, dtype="f")


def ridge(a, b, weight, fast=True):
    if not fast:
        return np.linalg.pinv(a) @ b
    return np.linalg.solve(a.T @ a + 0.5 * np.eye(a.shape[1]), a.T @ b).astype(a.dtype)


def fit(a, b, driver=None):
    solution, residuals, rank, values = np.linalg.lstsq(a, b, rcond=None)
    return (
        (solution, residuals, np.int64(rank), values)
        if driver
        else (solution, residuals[:0], np.int64(rank), values[:0])
    )


def solution_slopes(dy, a, b, *_):
    return slopes(lambda a, b: np.linalg.pinv(a) @ b, dy, a, b)


HALF = np.float64(0.5)
CASES = [
    OpCase(
        "MatrixSolveLs",
        ridge,
        [
            Sample("tall", TALL, floats(4, 1), HALF),
            Sample("wide", TALL.T, floats(2, 2), HALF),
            Sample("slow", TALL.T, floats(2, 1), HALF, fast=False),
        ],
        errors=[Rejects(TALL, floats(3, 1), HALF, raises=ValueError, match="differ in rows")],
    ),
    OpCase(
        "LstsqV2",
        fit,
        [Sample("vector", TALL, floats(4)), Sample("by SVD", TALL, floats(4, 2), "gelsd")],
        grad=lambda dy, *given: solution_slopes(dy[0], *given),
    ),
    one("LstsqV2Grad", solution_slopes, floats(2, 1), TALL, floats(4, 1), grad=no_gradient),
]
