"""2.x's primitives for images, boxes and deformable windows."""

import numpy as np
from scipy import ndimage

import ms2torch as ms
from tests.ops.harness import fixed, floats, one, slopes

STEPS = {"strides": (1, 1, 1, 1), "pads": (0, 0, 0, 0)}
#: As MindSpore 2.10 gives it.
CUBIC = np.float32([[1, 0], [0.3144622, 0.6855378], [-0.1111111, 1.1111111]])
ROIS = np.float32([[[0], [1], [3], [7], [7]]])
BINS = [(slice(2, 3), slice(1, 3)), (slice(2, 3), slice(2, 4))]
BINS += [(slice(3, 4), columns) for _, columns in BINS]
BOXES = np.float32([[0, 0, 2, 2], [2, 2.2, 0, 0], [3, 3, 4, 4], [5, 5, 6, 6]])
SCORES = np.float32([0.5, 0.9, 0.7, 0.1])
BOX, ITEM = np.float32([[0.1, 0.2, 0.8, 0.7]]), np.int32([0])
PLACES = np.int64([[[[0, 7]]]])
FILTER = {"stride": 1, "dilation": 1, "pad_mode": "SAME"}
PICKS = "it reads the scores"


def at(image, rows, columns):
    return ndimage.map_coordinates(image, [rows, columns], order=1, mode="grid-constant")


def deformed(x, offsets, **_):
    """A window of 1 by 2 over an image of 2 by 2."""
    across, down, mask = offsets.reshape(3, 2, 2).transpose(0, 2, 1)
    rows, columns = np.indices((2, 2))
    return (at(x[0, 0], rows + down, columns + across) * mask)[None, None]


def by_position(x, *_, **__):
    return np.reshape([x[0, i][cells].mean() for i, cells in enumerate(BINS)], (1, 1, 2, 2))


def cropped(x, box):
    top, left, bottom, right = box[0] * 2
    grid = np.meshgrid([top, bottom], [left, right], indexing="ij")
    return at(x[0, ..., 0], *grid)[None, ..., None]


def dilation(x, filter, **_):
    padded = np.pad(x[0, 0], (0, 1), constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 2))
    return (windows + filter[0]).max((2, 3))[None, None]


def spread(x, places, shape):
    found = np.zeros(shape, x.dtype)
    found.flat[places.ravel()] = x.ravel()
    return found


def combined(*_, clip_boxes):
    boxes = np.float32([[BOXES[1], BOXES[2], [0] * 4]])
    return boxes, np.float32([[0.9, 0.7, 0]]), np.zeros((1, 3), np.float32), np.int32([2])


CASES = [
    one(
        "DeformableOffsets",
        deformed,
        floats(1, 1, 2, 2),
        floats(1, 6, 2, 1) / 2,
        ksize=(1, 2),
        **STEPS,
    ),
    fixed(
        "DeformableOffsetsGrad",
        lambda dy, *inputs, **_: slopes(deformed, dy, *inputs),
        *(*floats(2, 1, 1, 2, 2), floats(1, 6, 2, 1) / 2),
        kernel_size=(1, 2),
        **STEPS,
    ),
    one(
        "PSROIPooling",
        by_position,
        *(floats(1, 4, 5, 5), ROIS),
        spatial_scale=0.5,
        group_size=2,
        output_dim=1,
    ),
    fixed(
        "PSROIPoolingGrad",
        lambda dy, rois, **_: slopes(by_position, dy, np.zeros((1, 4, 4, 4), dy.dtype))[0],
        *(floats(1, 1, 2, 2), ROIS),
        input_size=4,
        spatial_scale=0.5,
        group_size=2,
        output_dim=1,
    ),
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
    fixed(
        "CropAndResizeGradBoxes",
        lambda dy, x, box, _: slopes(cropped, dy, x, box)[1],
        *(floats(1, 2, 2, 1), floats(1, 3, 3, 1), BOX, ITEM),
    ),
    fixed(
        "CropAndResizeGradImage",
        lambda dy, box, _, shape, T: slopes(cropped, dy, np.zeros(shape, dy.dtype), box)[0],
        *(floats(1, 2, 2, 1), BOX, ITEM, (1, 3, 3, 1)),
        T=ms.float32,
    ),
    one(
        "AdjustContrastv2",
        lambda x, k: (x - x.mean((0, 1))) * k + x.mean((0, 1)),
        floats(2, 2, 3),
        2.0,
    ),
    fixed(
        "ExtractGlimpse",
        lambda x, *_, noise: np.pad(x[:, :2, 2:], ((0, 0), (0, 0), (0, 1), (0, 0))),
        *(floats(1, 4, 4, 1), (2, 3), np.float32([[-0.9, 0.9]])),
        noise="zero",
    ),
    one(
        "ExtractVolumePatches",
        lambda x, **_: np.moveaxis(x, 1, -1).reshape(1, 8, 1, 1, 1),
        floats(1, 2, 2, 1, 2),
        kernel_size=(2, 1, 2),
        strides=1,
        padding="VALID",
    ),
    one("Dilation2D", dilation, floats(1, 1, 2, 3), floats(1, 2, 2), **FILTER),
    *[
        fixed(
            f"Dilation2DBackprop{name}",
            lambda x, filter, dy, i=i, **_: slopes(dilation, dy, x, filter)[i],
            *(floats(1, 1, 2, 3), floats(1, 2, 2), floats(1, 1, 2, 3)),
            **FILTER,
        )
        for i, name in enumerate(("Input", "Filter"))
    ],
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
    fixed(
        "NonMaxSuppressionV3",
        lambda *_: np.int32([1, 2]),
        BOXES,
        SCORES,
        3,
        0.5,
        0.2,
        reads_data=PICKS,
    ),
    fixed(
        "NonMaxSuppressionWithOverlaps",
        lambda *_: np.int32([1, 0]),
        *(np.eye(4, dtype=np.float32)[::-1], SCORES, 2, 0.5, 0.0),
        reads_data=PICKS,
    ),
    fixed(
        "CombinedNonMaxSuppression",
        combined,
        *(BOXES[None, :, None], SCORES[None, :, None], 3, 3, 0.5, 0.2),
        clip_boxes=False,
        reads_data=PICKS,
    ),
]
