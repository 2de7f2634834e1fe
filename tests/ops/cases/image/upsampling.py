import numpy as np

from tests.ops.harness import fixed, floats, one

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
