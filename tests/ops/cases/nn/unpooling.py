import itertools

import numpy as np

from tests.ops.harness import fixed, floats, one
from tests.ops.sliding import halved

PLACES = np.int64([[[[0, 7]]]])


def spread(x, places, shape):
    found = np.zeros(shape, x.dtype)
    found.flat[places.ravel()] = x.ravel()
    return found


CASES = [
    one(
        "AdaptiveMaxPool2D",
        lambda x, output_size: (x.max((2, 3), keepdims=True), x.argmax().reshape(1, 1, 1, 1)),
        floats(1, 1, 2, 3),
        output_size=1,
    ),
    *[
        one(
            f"AdaptiveMaxPool{axes}DGrad",
            lambda dy, x, places: spread(dy, places, x.shape),
            *(floats(1, 1, 1, 2), floats(1, 1, 2, 4), PLACES),
        )
        for axes in (2, 3)
    ],
    fixed(
        "AdaptiveAvgPool3DGrad",
        lambda dy, shape: np.broadcast_to(dy / 4, shape),
        *(floats(2, 1, 1, 1), (2, 1, 2, 2)),
    ),
    one(
        "MaxUnpool2D",
        lambda x, places, ksize: spread(x, places, (1, 1, 2, 4)),
        *(floats(1, 1, 1, 2), PLACES),
        ksize=2,
    ),
    one(
        "MaxUnpool3D",
        lambda x, places, **_: spread(x, places, (1, 2, 2, 4, 1)),
        *(floats(1, 1, 1, 2, 1), PLACES[..., None]),
        ksize=2,
        data_format="NDHWC",
    ),
    one(
        "MaxUnpool2DGrad",
        lambda x, dy, places, ksize: dy.ravel()[places],
        *(floats(1, 1, 1, 2), floats(1, 1, 2, 4), PLACES),
        ksize=2,
    ),
]


def pooled(x, dtype="i8"):
    """Over windows of 2 that do not overlap."""
    places = np.arange(x[0, 0].size).reshape(x.shape[2:])
    corners = itertools.product((slice(0, None, 2), slice(1, None, 2)), repeat=places.ndim)
    candidates = np.stack([places[corner] for corner in corners])
    values = x.reshape(*x.shape[:2], -1)[..., candidates]
    chosen = np.take_along_axis(candidates[None, None], values.argmax(2)[:, :, None], 2)
    return values.max(2), chosen[:, :, 0].astype(dtype)


def unpooled(x, grad, argmax, **_):
    flat = np.zeros(x.size, grad.dtype)
    np.add.at(flat, argmax.ravel(), grad.ravel())
    return flat.reshape(x.shape)


CASES += [
    one("MaxPoolWithArgmaxV2", lambda x, **_: pooled(x), floats(1, 2, 4, 4), kernel_size=2),
    one(
        "MaxPool3DWithArgmax",
        lambda x, **_: pooled(x),
        floats(1, 1, 2, 4, 2),
        ksize=2,
        strides=2,
        pads=0,
    ),
    one(
        "MaxPoolGradWithArgmaxV2",
        unpooled,
        *(floats(1, 1, 2, 3), floats(1, 1, 1, 2), np.int64([[[[4, 4]]]])),
        kernel_size=2,
        strides=1,
    ),
    one(
        "MaxPool3DGradWithArgmax",
        unpooled,
        *(floats(1, 1, 2, 2, 2), floats(1, 1, 1, 1, 1), np.full((1,) * 5, 6)),
        ksize=2,
        strides=2,
        pads=0,
    ),
]


CASES += [
    one("mint.nn.functional.max_pool2d", lambda x, size: halved(np.max, x), floats(1, 2, 4, 4), 2),
    one("ops.max_pool3d", lambda x, size: halved(np.max, x), floats(1, 1, 2, 4, 2), 2),
    *[
        one(
            f"{home}.max_unpool{rank}d",
            lambda x, at, size: (
                x * (np.arange(2 ** (x.ndim - 2)) == 1).reshape((2,) * (x.ndim - 2))
            ),
            floats(*[1] * (rank + 2)),
            np.ones([1] * (rank + 2), "i8"),
            2,
        )
        for home, rank in (("ops", 1), ("ops", 2), ("ops", 3), ("mint.nn.functional", 2))
    ],
]
