import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats


def l2_normalize(x, axis=0, epsilon=1e-4):
    squares = np.square(x, dtype="f8").sum(tuple(np.ravel(axis)), keepdims=True)
    return (x / np.sqrt(np.maximum(squares, epsilon))).astype(x.dtype)


def l2_normalize_grad(x, y, dy, axis=0, epsilon=1e-4):
    axis = tuple(np.ravel(axis))
    norm = np.sqrt((x * x).sum(axis, keepdims=True))
    return (dy - y * (y * dy).sum(axis, keepdims=True)) / np.maximum(norm, epsilon)


def window_sums(x, radius):
    windows = [x[:, max(c - radius, 0) : c + radius + 1].sum(1) for c in range(x.shape[1])]
    return np.stack(windows, 1)


def lrn(x, depth_radius=5, bias=1.0, alpha=1.0, beta=0.5):
    return x / (bias + alpha * window_sums(x * x, depth_radius)) ** beta


def lrn_grad(dy, x, y, depth_radius, bias, alpha, beta):
    base = bias + alpha * window_sums(x * x, depth_radius)
    shared = window_sums(dy * x * base ** (-beta - 1), depth_radius)
    return dy * base**-beta - 2 * alpha * beta * x * shared


WINDOW = {"depth_radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.75}

CASES = [
    OpCase(
        "L2Normalize",
        l2_normalize,
        [
            Sample("last axis", floats(2, 3), axis=[-1]),
            Sample("below epsilon", np.float32([0.003, 0.004])),
            Sample("zeros", np.float32([0, 0])),
            Sample("squares overflow float16", np.float16([300, 400])),
        ],
        grad=lambda dy, x, **given: l2_normalize_grad(x, l2_normalize(x, **given), dy, **given),
        errors=[
            Rejects(floats(2, 3), axis=(0, 1), raises=TypeError, match="one axis"),
            Rejects(floats(2, 3), axis=2, raises=ValueError, match="axis 2"),
        ],
    ),
    OpCase("L2NormalizeGrad", l2_normalize_grad, [Sample("rows", *floats(3, 2, 3), axis=1)]),
    OpCase(
        "LRN",
        lrn,
        [Sample("narrow", floats(1, 4, 2, 1), **WINDOW), Sample("defaults", floats(2, 3, 1, 1))],
        errors=[Rejects(floats(2, 3, 4), raises=ValueError, match="4 axes")],
    ),
    OpCase("LRNGrad", lrn_grad, [Sample("narrow", *floats(3, 1, 4, 2, 1), **WINDOW)]),
]
