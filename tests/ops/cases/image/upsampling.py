import numpy as np

from tests.ops.harness import fixed, floats, ints, one, slopes

#: As MindSpore 2.10 gives it.
CUBIC = np.float32([[1, 0], [0.3144622, 0.6855378], [-0.1111111, 1.1111111]])


CASES = [
    one("ResizeBicubic", lambda x, _: CUBIC @ x @ CUBIC.T, floats(1, 1, 2, 2), (3, 3)),
    fixed(
        "ResizeBicubicGrad",
        lambda dy, x: CUBIC.T @ dy @ CUBIC,
        floats(1, 1, 3, 3),
        floats(1, 1, 2, 2),
    ),
    one(
        "ResizeArea",
        lambda x, _: np.stack([2 * x[:, 0] + x[:, 1], x[:, 1] + 2 * x[:, 2]], 1) / 3,
        *(floats(1, 3, 1, 2), (2, 1)),
    ),
]


CASES += [
    one(
        "ResizeLinear1D",
        lambda x, _: np.stack([x[..., 0], x.mean(-1), x[..., 1]], -1),
        *(floats(1, 2, 2), (3,)),
    ),
    one("UpsampleNearest3D", lambda x, _: x.repeat(2, 3), floats(1, 1, 2, 2, 2), (2, 4, 2)),
]


CASES += [
    one(
        "mint.nn.functional.interpolate",
        lambda x, scale_factor: x.repeat(2, -1),
        floats(1, 2, 3),
        scale_factor=2.0,
    ),
    one("ops.pixel_shuffle", lambda x, factor: x.reshape(1, 1, 2, 2), floats(1, 4, 1, 1), 2),
    one("ops.pixel_unshuffle", lambda x, factor: x.reshape(1, 4, 1, 1), floats(1, 1, 2, 2), 2),
]


def _stretched(x, new, aligned=False):
    """Linearly, along the last axis."""
    old = x.shape[-1]
    at = np.linspace(0, old - 1, new) if aligned else (np.arange(new) + 0.5) * old / new - 0.5
    return np.apply_along_axis(lambda row: np.interp(at, np.arange(old), row), -1, x).astype(
        x.dtype
    )


def _doubled_cubically(x):
    """Keys' cubic with -0.75, of a row of two."""
    shares = np.array([1.10546875, 0.7734375, 0.2265625, -0.10546875], x.dtype)
    return x[..., :1] * shares + x[..., 1:] * shares[::-1]


def _backwards(forward, shape):
    return lambda dy, *_, **__: slopes(forward, dy, np.zeros(shape, dy.dtype))[0]


def _filtered(x):
    """A triangle twice as wide as a cell, shifted by one, over a row of four."""
    weights = np.array([[3, 1, 0, 0], [1, 3, 3, 1]], x.dtype)
    return np.einsum("nhwc,jw->nhjc", x, weights / weights.sum(1, keepdims=True))


_UNREAD = np.int32([0]), np.int32([0])
_HALVED = np.float32([1, 0.5]), np.float32([0, 0.5])

CASES += [
    one("UpsampleNearest1D", lambda x, *_: x.repeat(2, 2), floats(1, 2, 3), None, (2.0,)),
    one("UpsampleLinear1D", lambda x, *_: _stretched(x, 5), floats(1, 2, 3), (5,)),
    one("UpsampleBicubic2D", lambda x, _: _doubled_cubically(x), floats(1, 2, 1, 2), (1, 4)),
    one(
        "UpsampleTrilinear3D",
        lambda x, *_, align_corners: _stretched(x, 5, True),
        *(floats(1, 1, 1, 2, 3), (1, 2, 5)),
        align_corners=True,
    ),
    one("ResizeD", lambda x, *_: _stretched(x, 5, True), floats(1, 2, 3), (5,), None),
    one("ResizeNearestNeighborV2", lambda x, _: x.repeat(2, 3), ints(1, 1, 2, 2), (2, 4)),
    one(
        "ResizeV2",
        lambda x, *_, mode: _stretched(x, 5),
        *(floats(1, 2, 1, 3), *_UNREAD, (1, 2, 1, 5)),
        mode="linear",
    ),
    fixed(
        "UpsampleNearest1DGrad",
        _backwards(lambda x: x.repeat(2, 2), (1, 1, 2)),
        *(floats(1, 1, 4), (1, 1, 2), (4,)),
    ),
    fixed(
        "UpsampleLinear1DGrad",
        _backwards(lambda x: _stretched(x, 5), (1, 1, 3)),
        *(floats(1, 1, 5), (1, 1, 3), (5,)),
    ),
    fixed(
        "UpsampleBicubic2DGrad",
        _backwards(_doubled_cubically, (1, 1, 1, 2)),
        *(floats(1, 1, 1, 4), (1, 1, 1, 2), (1, 4)),
    ),
    fixed(
        "UpsampleTrilinear3DGrad",
        _backwards(lambda x: _stretched(x, 5), (1, 1, 1, 1, 3)),
        *(floats(1, 1, 1, 1, 5), (1, 1, 1, 1, 3), (1, 1, 5)),
    ),
    fixed(
        "ResizeLinear1DGrad",
        _backwards(lambda x: _stretched(x, 5, True), (1, 1, 3)),
        *(floats(1, 1, 5), floats(1, 1, 3)),
    ),
    fixed(
        "ResizeV2Grad",
        _backwards(lambda x: x.repeat(2, 3), (1, 1, 1, 2)),
        *(floats(1, 1, 1, 4), *_UNREAD, (1, 1, 1, 2)),
    ),
    one(
        "ScaleAndTranslate",
        lambda x, *_, **__: _filtered(x),
        *(floats(1, 1, 4, 2), (1, 2), *_HALVED),
        kernel_type="triangle",
    ),
    fixed(
        "ScaleAndTranslateGrad",
        _backwards(_filtered, (1, 1, 4, 2)),
        *(floats(1, 1, 2, 2), floats(1, 1, 4, 2), *_HALVED),
        kernel_type="triangle",
    ),
    one("ChannelShuffle", lambda x, group: x[:, [0, 3, 1, 4, 2, 5]], floats(1, 6, 1, 2), group=2),
]
