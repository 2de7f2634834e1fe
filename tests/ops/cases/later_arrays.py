"""2.x's primitives for matrices, windows and arrays, and the gradients that it added."""

import numpy as np
from scipy import linalg, signal, spatial, special

import ms2torch as ms
from tests.ops.harness import bools, fixed, floats, ints, no_gradient, one, positives, slopes

SQUARE = floats(3, 3) + np.eye(3, dtype=np.float32)[::-1] * 5
LOWER = np.tril(floats(3, 3)) + np.eye(3, dtype=np.float32) * 4
(REFLECTORS, TAU), _ = linalg.qr(SQUARE, mode="raw")
FACTORS, SWAPS = linalg.lu_factor(SQUARE)
GAPS = np.float32([1, np.nan, 3, 2])


def window(name, kind):
    return one(name, lambda n: signal.get_window(kind, n).astype(np.float32), 6)


def batch_norm_twice(x, dy, scale, mean, variance, for_dx, for_dscale, for_dbias, is_training):
    def total(x, dy, scale):
        normal = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
        dx = (dy - dy.mean(0) - normal * (dy * normal).mean(0)) / np.sqrt(x.var(0) + 1e-5) * scale
        return (dx * for_dx + dy * normal * for_dscale + dy * for_dbias).sum()

    return slopes(total, 1, x, dy, scale)


def chosen(compare):
    return lambda a, b, da, db: (a * 0, b * 0, np.where(compare(a, b), da, db))


def triplet(x, positive, negative, margin):
    near, far = (np.linalg.norm(x - other + 1e-6, axis=1) for other in (positive, negative))
    return np.maximum(near - far + margin, 0).mean()


def distances(x):
    return spatial.distance.pdist(x).astype(x.dtype)


BATCH = floats(4, 2)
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
    one("TraceGrad", lambda dy, shape: np.eye(*shape, dtype=dy.dtype) * dy, floats(), (2, 3)),
    window("BartlettWindow", "bartlett"),
    window("BlackmanWindow", "blackman"),
    window("HammingWindow", "hamming"),
    fixed("LogSpace", lambda a, b: np.logspace(a, b, 10, dtype="f4"), floats(), floats()),
    fixed(
        "BatchNormGradGrad",
        batch_norm_twice,
        *(BATCH, floats(4, 2), floats(2), BATCH.mean(0), BATCH.var(0), floats(4, 2), *floats(2, 2)),
        is_training=True,
    ),
    fixed("MinimumGradGrad", chosen(np.less_equal), *ints(2, 6, low=0, high=2), *ints(2, 6)),
    fixed("MaximumGradGrad", chosen(np.greater_equal), *ints(2, 6, low=0, high=2), *ints(2, 6)),
    one(
        "Logit", lambda x, eps: special.logit(x.clip(eps, 1 - eps)), np.float32([0, 0.4]), eps=0.25
    ),
    fixed("LogitGrad", lambda dy, x: dy / x / (1 - x), floats(2), np.float32([0.1, 0.4])),
    one("Pdist", distances, floats(3, 2)),
    fixed(
        "PdistGrad",
        lambda dy, x, y: slopes(distances, dy, x)[0],
        *floats(1, 3),
        BATCH[:3],
        floats(3),
    ),
    fixed(
        "EinsumGrad",
        lambda x, dy, equation: (dy @ x[1].T, x[0].T @ dy),
        *((floats(2, 3), floats(3, 2)), floats(2, 2)),
        equation="ij,jk->ik",
    ),
    one("SoftMarginLoss", lambda x, y: np.log1p(np.exp(-x * y)).mean(), *floats(2, 3)),
    fixed(
        "SoftMarginLossGrad", lambda x, y, dy: -y * special.expit(-x * y) * dy / 3, *floats(3, 3)
    ),
    one("TripletMarginLoss", triplet, *floats(3, 2, 3), 3.0),
    fixed("Fmax", np.fmax, GAPS, floats(4)),
    fixed("Fmin", np.fmin, GAPS, floats(4)),
    one("Gcd", np.gcd, *ints(2, 5)),
    one("Lcm", np.lcm, *ints(2, 5)),
    fixed("Igamma", special.gammainc, *positives(2, 3)),
    fixed("Igammac", special.gammaincc, *positives(2, 3)),
    fixed("Zeta", special.zeta, *positives(2, 3) + 1),
    fixed(
        "Betainc",
        lambda a, b, x: special.betainc(a.astype("f8"), b, x).astype(a.dtype),
        *np.float32([[0.5, 2, 5000, 1, 1], [0.5, 30, 5000, 2, 2], [0.9, 0.01, 0.501, 0, 1]]),
        reads_data="its terms are too many for a graph",
    ),
    one("Polygamma", lambda a, x: special.polygamma(a, x).astype(x.dtype), 2, positives(3)),
    fixed("Polar", lambda r, t: (r * np.exp(1j * t)).astype(np.complex64), positives(3), floats(3)),
    one("Sinc", np.sinc, floats(3)),
    one("LogicalXor", np.logical_xor, *bools(2, 5)),
    fixed("IsClose", lambda x, y: np.isclose(x, y, equal_nan=True), GAPS, GAPS[[0, 1, 3, 2]]),
    fixed("NanToNum", np.nan_to_num, GAPS, nan=5.0),
    one("Tril", lambda x, diagonal: np.tril(x, diagonal), floats(3, 3), diagonal=-1),
    one("Triu", lambda x, diagonal: np.triu(x, diagonal), floats(3, 3), diagonal=1),
    one("Roll", np.roll, floats(2, 3), shift=1, axis=1),
    one(
        "Shift",
        lambda x, fill, periods: np.append(x[2:], [fill] * 2),
        *floats(1, 4),
        floats(),
        periods=-2,
    ),
    one("Expand", np.broadcast_to, floats(2, 1), (2, 3)),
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
    one("Cross", lambda a, b: np.cross(a, b, axis=0), *floats(2, 3, 3)),
    fixed("Median", lambda x, ignore_nan: (x[3], np.int64(3)), GAPS, ignore_nan=True),
    one("ReduceStd", lambda x, axis: (x.std(axis, ddof=1), x.mean(axis)), floats(2, 3), axis=1),
    one("CountNonZero", lambda x: np.int64(np.count_nonzero(x)), ints(9, low=0, high=2)),
    one(
        "Bucketize",
        lambda x, boundaries: np.digitize(x, boundaries).astype(np.int32),
        np.float32([0, 1, 1.5, 3]),
        boundaries=[1.0, 2.0],
        grad=no_gradient,
    ),
    one(
        "UnravelIndex",
        lambda i, dims: np.int32(np.unravel_index(i, dims)),
        np.int32([2, 4]),
        (2, 3),
    ),
    one(
        "SplitV",
        lambda x, **_: (x[:1], x[1:]),
        floats(4),
        size_splits=(1, -1),
        split_dim=0,
        num_split=2,
    ),
]
