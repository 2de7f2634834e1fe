"""More of the primitives that 2.x added: windows, colours and selections."""

import colorsys
import itertools

import numpy as np

import ms2torch as ms
from tests.ops.harness import OpCase, Rejects, Sample, bools, floats, ints, no_gradient

PIXELS = np.float32([[0.9, 0.2, 0.4], [0.1, 0.8, 0.3], [0.35, 0.15, 0.7]])
ROWS, SEGMENTS = np.int32([2, 0, 0]), np.int32([0, 0, 2])


def one(name, reference, *inputs, grad=None, reads_data=None, **attributes):
    sample = Sample("plain", *inputs, **attributes)
    return OpCase(name, reference, [sample], grad, reads_data=reads_data)


def by_pixel(function):
    return lambda x, *rest: np.array([function(*pixel, *rest) for pixel in x], x.dtype)


def turned(red, green, blue, delta):
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    return colorsys.hsv_to_rgb((hue + delta) % 1, saturation, value)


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


def summed(x, rows, segments, count=3, root=False):
    totals = np.stack([x[rows[segments == i]].sum(0) for i in range(count)])
    counts = np.bincount(segments, minlength=count).clip(1)[:, None].astype(x.dtype)
    return totals / np.sqrt(counts) if root else totals


def cdist_slope(grad, x1, x2, distances):
    return ((grad / distances)[..., None] * (x1[:, None] - x2)).sum(1)


CASES = [
    one(
        "PadV3",
        lambda x, *_, **__: np.pad(x, ((0, 0), (2, 0), (1, 1)), "edge"),
        *(floats(1, 2, 3), (1, 2, 1, 0)),
        mode="edge",
        paddings_contiguous=False,
    ),
    one(
        "PadV3Grad",
        lambda dy, _: dy[..., 1:] + dy[..., :1] * np.float32([0, 1, 0]),
        floats(1, 2, 4),
        (1, 0),
    ),
    one(
        "ResizeLinear1D",
        lambda x, _: np.stack([x[..., 0], x.mean(-1), x[..., 1]], -1),
        *(floats(1, 2, 2), (3,)),
    ),
    one("UpsampleNearest3D", lambda x, _: x.repeat(2, 3), floats(1, 1, 2, 2, 2), (2, 4, 2)),
    one("MaxPoolWithArgmaxV2", lambda x, **_: pooled(x), floats(1, 2, 4, 4), kernel_size=2),
    one(
        "MaxPool3DWithArgmax",
        lambda x, **_: pooled(x),
        floats(1, 1, 2, 4, 2),
        ksize=2,
        strides=2,
        pads=0,
    ),
    one("AdaptiveMaxPool3D", lambda x, _: pooled(x, "i4"), floats(1, 1, 2, 4, 2), (1, 2, 1)),
    one(
        "AdaptiveAvgPool3D",
        lambda x, **_: x.mean((2, 4), keepdims=True),
        floats(1, 2, 2, 3, 2),
        output_size=(1, None, 1),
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
    one("RGBToHSV", by_pixel(colorsys.rgb_to_hsv), PIXELS),
    one("HSVToRGB", by_pixel(colorsys.hsv_to_rgb), PIXELS),
    one("AdjustHue", by_pixel(turned), PIXELS, np.float32(0.3)),
    one("MaskedFill", lambda x, mask, value: np.where(mask, value, x), floats(2, 3), bools(3), 2.0),
    one("NonZero", np.argwhere, ints(2, 3, low=0, high=2), reads_data="It counts."),
    one("IdentityN", tuple, (floats(2), ints(3))),
    OpCase(
        "NthElement",
        lambda x, n, reverse: np.sort(x)[..., -1 - n],
        [Sample("from the top", floats(2, 4), 1, reverse=True)],
        errors=[Rejects(floats(2), 2, raises=ValueError, match="'n' must lie")],
    ),
    one(
        "UpperBound",
        lambda x, v: (x <= v.T).sum(1)[None].astype("i4"),
        ROWS[None, ::-1],
        ROWS[None],
    ),
    one(
        "LowerBound", lambda x, v: (x < v.T).sum(1)[None].astype("i4"), ROWS[None, ::-1], ROWS[None]
    ),
    one(
        "ListDiff",
        lambda x, y: (x[~np.isin(x, y)], np.int32([1, 2])),
        *(ROWS, ROWS[:1]),
        reads_data="It counts.",
    ),
    one(
        "Bincount",
        lambda x, size, weights: np.bincount(x, weights)[:size].astype("i4"),
        *(ROWS, 2, ints(3)),
    ),
    one(
        "CumulativeLogsumexp",
        lambda x, axis, reverse: np.logaddexp.accumulate(x[::-1])[::-1],
        *(floats(4), 0),
        reverse=True,
    ),
    one("TrilIndices", lambda row, col: np.int32(np.tril_indices(row, 0, col)), row=2, col=3),
    one("TriuIndices", lambda row, col: np.int32(np.triu_indices(row, 0, col)), row=2, col=3),
    one(
        "RaggedRange",
        lambda *_, **__: (np.int64([0, 2, 2, 4]), np.int32([2, 4, 8, 5])),
        *(np.int32([2, 5, 8]), np.int32([5, 5, 3]), np.int32([2, 1, -3])),
        Tsplits=ms.int64,
        reads_data="It counts.",
    ),
    one("SparseSegmentSum", summed, floats(3, 2), ROWS, SEGMENTS, reads_data="It counts."),
    one(
        "SparseSegmentSqrtN",
        lambda *given: summed(*given, root=True),
        *(floats(3, 2), ROWS, SEGMENTS),
        reads_data="It counts.",
    ),
    one("SparseSegmentSumWithNumSegments", summed, floats(3, 2), ROWS, SEGMENTS, 4),
    one(
        "SparseSegmentSqrtNWithNumSegments",
        lambda *given: summed(*given, root=True),
        *(floats(3, 2), ROWS, SEGMENTS, 4),
    ),
    one(
        "CdistGrad",
        cdist_slope,
        *(floats(2, 4), floats(2, 3), floats(4, 3), floats(2, 4, low=1)),
        grad=no_gradient,
    ),
    one(
        "Addcdiv",
        lambda x, a, b, v: x + v * a / b,
        floats(3),
        floats(3),
        floats(3, low=1),
        floats(1),
    ),
    one("Addcmul", lambda x, a, b, v: x + v * a * b, floats(3), floats(3), floats(3), floats(1)),
]
