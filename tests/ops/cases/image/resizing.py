import numpy as np

from tests.ops.harness import OpCase, Sample, floats, ints
from tests.ops.sliding import transposed


def source(old, new, align_corners, half_pixel_centers):
    cells = np.arange(new)
    if align_corners:
        return cells * (old - 1) / max(new - 1, 1)
    return (cells + 0.5) * old / new - 0.5 if half_pixel_centers else cells * old / new


def nearest(x, size, align_corners=False, half_pixel_centers=False):
    for axis, new in zip((2, 3), size, strict=True):
        at = source(x.shape[axis], new, align_corners, half_pixel_centers)
        x = x.take(np.floor(at + 0.5 * (align_corners or half_pixel_centers)).astype(int), axis)
    return x


def bilinear(x, size, align_corners=False, half_pixel_centers=False):
    for axis, new in zip((2, 3), size, strict=True):
        old = x.shape[axis]
        at = source(old, new, align_corners, half_pixel_centers)
        weights = np.stack([np.interp(at, np.arange(old), row) for row in np.eye(old)])
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ weights.astype(x.dtype), -1, axis)
    return x


def nearest_grad(dy, size, **options):
    return transposed(lambda x: nearest(x, dy.shape[2:], **options), dy, (*dy.shape[:2], *size))


def bilinear_grad(dy, x, **options):
    return transposed(lambda x: bilinear(x, dy.shape[2:], **options), dy, x.shape)


SAMPLES = [
    Sample("default", floats(1, 2, 3, 4), size=(5, 3)),
    Sample("corners", floats(1, 1, 2, 4), size=(3, 6), align_corners=True),
    Sample("half pixel", floats(1, 1, 3, 4), size=(7, 3), half_pixel_centers=True),
]

CASES = [
    OpCase("ResizeBilinear", bilinear, SAMPLES),
    OpCase("ResizeNearestNeighbor", nearest, SAMPLES),
    OpCase(
        "ResizeBilinearV2",
        bilinear,
        [
            Sample("default", floats(1, 1, 3, 2), (2, 5)),
            Sample("half pixel", floats(1, 1, 2, 3), (3, 2), half_pixel_centers=True),
        ],
    ),
    OpCase(
        "ResizeBilinearGrad",
        bilinear_grad,
        [
            Sample("default", floats(1, 2, 3, 2), floats(1, 2, 2, 3)),
            Sample("corners", floats(1, 1, 3, 4), floats(1, 1, 2, 2), align_corners=True),
        ],
    ),
    OpCase(
        "ResizeNearestNeighborGrad",
        nearest_grad,
        [
            Sample("default", floats(1, 2, 3, 2), (2, 3)),
            Sample("integers", ints(1, 1, 4, 4), (2, 3), align_corners=True),
        ],
    ),
]
