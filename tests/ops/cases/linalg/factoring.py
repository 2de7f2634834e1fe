import numpy as np
from scipy import linalg

import ms2torch as ms
from tests.ops.harness import (
    fixed,
    floats,
    no_gradient,
    one,
    slopes,
)

SQUARE = floats(3, 3) + np.eye(3, dtype=np.float32)[::-1] * 5


LOWER = np.tril(floats(3, 3)) + np.eye(3, dtype=np.float32) * 4


(REFLECTORS, TAU), _ = linalg.qr(SQUARE, mode="raw")


FACTORS, SWAPS = linalg.lu_factor(SQUARE)


CASES = [
    fixed("CholeskyInverse", lambda x: np.linalg.inv(x @ x.T), LOWER),
    fixed("CholeskySolve", lambda b, x: np.linalg.solve(x @ x.T, b), floats(3, 2), LOWER),
    one("Qr", lambda x: tuple(np.linalg.qr(x)), SQUARE),
    one("QR", lambda x: tuple(np.linalg.qr(x)), SQUARE),
    fixed("Geqrf", lambda x: (REFLECTORS, TAU), SQUARE, reads_data="torch cannot trace it"),
    fixed("Orgqr", lambda *_: np.linalg.qr(SQUARE)[0], REFLECTORS, TAU),
    fixed("Ormqr", lambda x, tau, y: np.linalg.qr(SQUARE)[0] @ y, REFLECTORS, TAU, floats(3, 2)),
    fixed("Svd", lambda x: (np.linalg.svd(x)[1], None, None), SQUARE),
    fixed(
        "Lu",
        lambda x, output_idx_type: (FACTORS, linalg.lu(x)[0].argmax(0)),
        SQUARE,
        output_idx_type=ms.int64,
    ),
    fixed("LuUnpack", lambda *_: tuple(linalg.lu(SQUARE)), FACTORS, SWAPS + 1),
    fixed(
        "LuUnpackGrad",
        lambda lower, upper, x, **_: (np.pad(np.tril(lower, -1), ((0, 0), (0, 1))), np.triu(upper)),
        *(floats(2, 2), floats(2, 3), floats(2, 3)),
        L_grad_flag=True,
        U_grad_flag=True,
    ),
    fixed("LuSolve", lambda b, *_: np.linalg.solve(SQUARE, b), floats(3, 2), FACTORS, SWAPS + 1),
    one("MatrixExp", linalg.expm, floats(2, 2)),
    one("MatrixPower", np.linalg.matrix_power, floats(2, 2), n=3),
    one("Lstsq", lambda x, a: np.linalg.pinv(x) @ a, SQUARE[:, :2], floats(3, 1)),
    one("Trace", np.trace, floats(2, 3)),
]


def packed(matrix):
    """Its LU factors, with pivots that count from 1."""
    factors, pivots = linalg.lu_factor(matrix)
    return np.ascontiguousarray(factors), pivots + 1


CASES += [
    one("ops.cond", lambda a, p: np.linalg.cond(a, p).astype(a.dtype), SQUARE, 1),
    fixed(
        "ops.geqrf",
        lambda a: linalg.qr(a, mode="raw")[0],
        SQUARE,
        reads_data="torch has no kernel for its shapes",
    ),
    fixed("ops.lu_unpack", lambda *_: linalg.lu(SQUARE), *packed(SQUARE)),
    fixed("ops.orgqr", lambda *_: linalg.qr(SQUARE)[0], *linalg.qr(SQUARE, mode="raw")[0]),
    fixed(
        "ops.ormqr",
        lambda a, tau, b: linalg.qr(SQUARE)[0] @ b,
        *linalg.qr(SQUARE, mode="raw")[0],
        floats(3, 2),
    ),
    one("ops.qr", lambda a: tuple(np.linalg.qr(a)), SQUARE),
]


def cholesky_slope(factor, dy):
    (slope,) = slopes(lambda a: np.linalg.cholesky((a + a.T) / 2), dy, factor @ factor.T)
    return slope


def with_permutation(a):
    factors, pivots = linalg.lu_factor(a)
    return factors, pivots, linalg.lu(a)[0].astype(np.int32)


CASES += [
    one("CholeskyGrad", cholesky_slope, LOWER, floats(3, 3), grad=no_gradient),
    fixed("LU", with_permutation, np.float32([[1, 2, 0], [0, 1, 7], [5, 1, 1]])),
]
