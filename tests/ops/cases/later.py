"""The primitives that 2.x added."""

import numpy as np
from scipy import special

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    no_gradient,
    one,
    positives,
    slopes,
)

COMPLEX = (floats(3) + 1j * floats(3)).astype(np.complex64)
BESSEL = {"I0": "i0", "I1": "i1", "J0": "j0", "J1": "j1", "Y0": "y0", "Y1": "y1"}
BESSEL |= {"K0": "k0", "K1": "k1", "K0e": "k0e", "K1e": "k1e"}
POINTS = np.int32([[0, 1], [1, 2], [0, 1]])
COMBINED = {"Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
COMBINED |= {"Max": np.maximum, "Min": np.minimum}
SEGMENTS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}
MATRIX = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
#: Diagonals 1 to -1 of MATRIX, the short one at the left.
BAND = np.float32([[2, 7, 12], [1, 6, 11], [5, 10, 0]])
GRID = floats(1, 2, 2, 2, low=-0.9, high=0.9)


def combined(ufunc, in_place):
    def reference(x, indices, updates):
        x = x if in_place else x.copy()
        ufunc.at(x, tuple(indices.T), updates)
        return x

    return reference


def by_segment(reduce, empty):
    def reference(x, ids):
        rows = [
            reduce(x[ids == i], 0) if i in ids else x[0] * 0 + empty for i in range(ids[-1] + 1)
        ]
        return np.stack(rows)

    return reference


def in_band(x, low, high):
    return np.tril(np.triu(x, low), high)


def unpacked(band):
    return np.diag(band[1]) + np.diag(band[2, :2], -1) + np.diag(band[0, 1:], 1)


def sampled(x, grid, **_):
    """Bilinear, with the corners aligned, as weights of the rows and the columns."""
    at = (grid[0] + 1) / 2 * (np.array(x.shape[:1:-1]) - 1)
    across, down = (np.maximum(1 - abs(at[..., i, None] - np.arange(3)), 0) for i in (0, 1))
    return np.einsum("ijh,ijw,nchw->ncij", down, across, x).astype(x.dtype)


def sampled_gradients(dy, x, grid, **_):
    return slopes(sampled, dy, x, grid)


def running(accumulate, dtype):
    def reference(x, axis):
        values = accumulate(x, axis)
        return values, (values[..., None] == x[:, None]).argmax(-1).astype(dtype)

    return reference


def rms_norm(x, gamma, epsilon):
    scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)
    return x * scale * gamma, scale


def rotated(x, cos, sin, mode):
    order, signs = ([1, 0, 3, 2], [-1, 1, -1, 1]) if mode else ([2, 3, 0, 1], [-1, -1, 1, 1])
    return x * cos + x[..., order] * np.float32(signs) * sin


def renormed(x, p, dim, maxnorm):
    return x * np.minimum(maxnorm / (np.linalg.norm(x, p, 1 - dim, keepdims=True) + 1e-7), 1)


def replaced(x, indices, v):
    x = x.copy()
    x[list(indices)] = v
    return x


def added_along(x, indices, updates, axis, reduction):
    x = x.copy()
    np.add.at(x, (np.arange(len(x))[:, None], indices), updates)
    return x


CASES = [
    *[one(f"Bessel{name}", getattr(special, ours), positives(4)) for name, ours in BESSEL.items()],
    one("Erfinv", special.erfinv, floats(4, low=-0.8, high=0.8)),
    one("Lgamma", special.gammaln, positives(4)),
    one("Digamma", special.digamma, positives(4)),
    one("Mvlgamma", lambda x, p: special.multigammaln(x, p).astype(x.dtype), positives(4) + 1, p=3),
    one("Trunc", np.trunc, floats(5), grad=no_gradient),
    one("Hypot", np.hypot, floats(2, 3), floats(3)),
    one("Heaviside", np.heaviside, np.float32([-1, 0, 2]), floats(1), grad=no_gradient),
    one("NextAfter", np.nextafter, floats(3), floats(3), grad=no_gradient),
    one("LeftShift", np.left_shift, ints(4), ints(4, low=0, high=4)),
    one("RightShift", np.right_shift, ints(4), ints(4, low=0, high=4)),
    one("Lerp", lambda a, b, w: a + w * (b - a), floats(3), floats(3), floats(3)),
    one(
        "CeLU",
        lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        floats(5),
        alpha=2.0,
    ),
    one("SoftShrink", lambda x, lambd: x - x.clip(-lambd, lambd), floats(6), lambd=0.7),
    one("HShrink", lambda x, lambd: x * (abs(x) > lambd), floats(6), lambd=0.7),
    one("SoftShrinkGrad", lambda dy, x: dy * (abs(x) > 0.5), floats(6), floats(6)),
    OpCase(
        "CheckNumerics",
        lambda x: x,
        [Sample("finite", floats(3))],
        errors=[Rejects(np.float32([np.nan]), raises=RuntimeError, match="NaN or infinity")],
    ),
    one("Complex", lambda a, b: (a + 1j * b).astype("c8"), floats(3), floats(3), check_grad=False),
    one("Real", np.real, COMPLEX),
    one("Imag", np.imag, COMPLEX),
    one("Angle", np.angle, COMPLEX),
    one("ComplexAbs", np.abs, COMPLEX),
    one("MatrixDiagPartV3", lambda *_: BAND, MATRIX, (-1, 1), 0, check_grad=False),
    one(
        "MatrixSetDiagV3",
        lambda x, band, k: x - in_band(x, *k) + unpacked(band),
        *(floats(3, 3), floats(3, 3), (-1, 1)),
    ),
    one("MatrixDiagV3", lambda band, *_: unpacked(band), floats(3, 3), (-1, 1), -1, -1, 0),
    one("MatrixBandPart", lambda x, lower, upper: in_band(x, -9, upper), floats(3, 4), -1, 1),
    one("Dense", lambda x, w, b: x @ w.T + b, floats(2, 3), floats(4, 3), floats(4)),
    one("Ger", np.outer, floats(2), floats(3)),
    one(
        "Einsum",
        lambda x, equation: np.einsum(equation, *x),
        (floats(2, 3), floats(3)),
        equation="ij,j->i",
    ),
    one("MatrixDeterminant", np.linalg.det, floats(2, 3, 3)),
    one("LogMatrixDeterminant", lambda x: tuple(np.linalg.slogdet(x)), floats(2, 3, 3)),
    one("MatrixSolve", np.linalg.solve, floats(3, 3) + 4 * np.eye(3, dtype="f"), floats(3, 2)),
    one(
        "MatrixTriangularSolve",
        lambda a, b, adjoint: np.linalg.solve(np.tril(a).T, b),
        *(positives(3, 3), floats(3, 2)),
        adjoint=True,
    ),
    one("ConjugateTranspose", lambda x, perm: x.transpose(perm).conj(), COMPLEX[None], (1, 0)),
    one("Renorm", renormed, floats(3, 4), p=2, dim=0, maxnorm=2.0),
    one("EuclideanNorm", lambda x, axes: np.linalg.norm(x, axis=axes[0]), floats(2, 3), (1,)),
    one("Cdist", lambda a, b, p: abs(a[:, None] - b).sum(-1), floats(2, 3), floats(4, 3), p=1.0),
    one("Cummax", running(np.maximum.accumulate, "i8"), floats(2, 4), axis=1),
    one("Cummin", running(np.minimum.accumulate, "i4"), floats(2, 4), axis=1),
    one(
        "FFTWithSize",
        lambda x, **_: np.fft.irfft(x, 5).astype("f"),
        COMPLEX,
        signal_ndim=1,
        inverse=True,
        real=True,
        signal_sizes=(5,),
    ),
    one("GridSampler2D", sampled, floats(1, 2, 3, 3), GRID, align_corners=True),
    one(
        "GridSampler2DGrad",
        sampled_gradients,
        *(floats(1, 2, 2, 2), floats(1, 2, 3, 3), GRID),
        grad=no_gradient,
        align_corners=True,
    ),
    *[
        one(f"TensorScatter{name}", combined(ufunc, False), floats(2, 3), POINTS, positives(3))
        for name, ufunc in COMBINED.items()
    ],
    *[
        one(
            f"ScatterNd{n}", combined(u, True), floats(2, 3), POINTS, positives(3), grad=no_gradient
        )
        for n, u in list(COMBINED.items())[1:]
    ],
    one(
        "TensorScatterElements",
        added_along,
        *(floats(3, 3), POINTS, floats(3, 2)),
        axis=1,
        reduction="add",
    ),
    one("InplaceUpdateV2", replaced, floats(3, 2), (2, 0), floats(2, 2)),
    *[
        OpCase(
            f"Segment{name}",
            by_segment(reduce, name == "Prod"),
            [Sample("a gap", floats(4, 2), np.int32([0, 0, 2, 2]))],
            errors=[Rejects(floats(2), np.int32([1, 0]), raises=ValueError, match="sorted")],
            reads_data="The last id gives the shape.",
        )
        for name, reduce in SEGMENTS.items()
    ],
    one("RmsNorm", rms_norm, floats(2, 4), floats(4), epsilon=1e-3),
    OpCase(
        "RotaryPositionEmbedding",
        rotated,
        [Sample(f"mode {mode}", floats(2, 4), floats(4), floats(4), mode) for mode in (0, 1)],
    ),
]
