import numpy as np
from scipy.ndimage import map_coordinates

import ms2torch as ms
from tests.ops.cases.nn.deformable import at
from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, slopes
from tests.ops.sliding import transposed


def sampled(plane, rows, columns, order=1):
    grid = np.meshgrid(rows, columns, indexing="ij")
    return map_coordinates(plane.astype(float), grid, order=order, mode="nearest")


def crop_positions(start, end, size, count, method):
    if method == "bilinear_v2":
        first, last = int(start * size), int(end * size)
        return np.clip(
            first - 0.5 + (np.arange(count) + 0.5) * (last - first + 1) / count, first, last
        )
    return (np.linspace(start, end, count) if count > 1 else np.array([start + end]) / 2) * (
        size - 1
    )


def crop_and_resize(x, boxes, box_index, crop_size, method="bilinear", extrapolation_value=0.0):
    _, height, width, channels = x.shape
    crops = np.zeros((len(boxes), *crop_size, channels), boxes.dtype)
    for crop, (y1, x1, y2, x2), item in zip(crops, boxes, box_index, strict=True):
        rows = crop_positions(y1, y2, height, crop_size[0], method)
        columns = crop_positions(x1, x2, width, crop_size[1], method)
        for channel in range(channels):
            crop[..., channel] = sampled(
                x[item, ..., channel], rows, columns, int(method != "nearest")
            )
        if method != "bilinear_v2":
            crop[(rows < 0) | (rows > height - 1)] = extrapolation_value
            crop[:, (columns < 0) | (columns > width - 1)] = extrapolation_value
    return crops


def roi_align(x, rois, pooled_height, pooled_width, spatial_scale, sample_num=2, roi_end_mode=1):
    def positions(start, end, bins):
        length = (end + roi_end_mode - start) * spatial_scale
        length = length if roi_end_mode else max(length, 1)
        count = bins * (sample_num or max(int(length / bins), 1))
        return start * spatial_scale + (np.arange(count) + 0.5) * length / count

    result = np.zeros((len(rois), x.shape[1], pooled_height, pooled_width), x.dtype)
    for i, channel in np.ndindex(result.shape[:2]):
        item, x1, y1, x2, y2 = rois[i]
        rows, columns = positions(y1, y2, pooled_height), positions(x1, x2, pooled_width)
        found = sampled(x[round(item), channel], rows, columns)
        found[(rows < -1) | (rows > x.shape[2])] = 0
        found[:, (columns < -1) | (columns > x.shape[3])] = 0
        if x1 or x2:
            bins = found.reshape(pooled_height, len(rows) // pooled_height, pooled_width, -1)
            result[i, channel] = bins.mean((1, 3))
    return result


def roi_align_grad(dy, rois, xdiff_shape, **grid):
    return transposed(lambda x: roi_align(x, rois, **grid), dy, xdiff_shape)


def roi_align_gradients(dy, x, rois, roi_end_mode=1, **grid):
    return roi_align_grad(dy, rois, x.shape, **grid), np.zeros_like(rois)


BOXES, ITEMS = np.float32([[0.1, 0.9, 0.8, 0.2], [-0.2, 0.3, 0.7, 1.3]]), np.int32([1, 0])
ROIS = np.float32(
    [[1, 0.4, 1.2, 7.3, 3.9], [0, -7, 2.2, 3.1, 13], [0, 0, 0, 0, 0], [1, 2, 2, 2.4, 2.6]]
)
GRID = {"pooled_height": 2, "pooled_width": 2, "spatial_scale": 0.5}

CASES = [
    OpCase(
        "CropAndResize",
        crop_and_resize,
        [
            Sample(
                "flipped and outside",
                floats(2, 3, 4, 2),
                BOXES,
                ITEMS,
                (2, 3),
                extrapolation_value=0.5,
            ),
            Sample("one row", ints(2, 3, 4, 1, low=0, dtype=np.uint16), BOXES, ITEMS, (1, 2)),
            Sample("nearest", floats(2, 3, 4, 1), BOXES, ITEMS, (2, 3), method="nearest"),
            Sample(
                "whole cells",
                floats(1, 4, 4, 1),
                np.float32([[0.1, 0.3, 0.7, 0.9]]),
                np.int32([0]),
                (2, 4),
                method="bilinear_v2",
            ),
        ],
        errors=[
            Rejects(floats(1, 2, 2, 1), BOXES, ITEMS, (2, 2), raises=RuntimeError, match="range")
        ],
    ),
    OpCase(
        "ROIAlign",
        roi_align,
        [
            Sample("end excluded", floats(2, 2, 3, 4), ROIS, roi_end_mode=0, **GRID),
            Sample("three samples", floats(2, 1, 3, 4), ROIS, sample_num=3, **GRID),
            Sample("no regions", floats(1, 1, 2, 2), ROIS[:0], check_grad=False, **GRID),
        ],
        grad=roi_align_gradients,
        errors=[Rejects(floats(1, 1, 2, 2), floats(1, 3), **GRID, raises=ValueError, match="rois")],
    ),
    OpCase(
        "ROIAlignGrad",
        roi_align_grad,
        [Sample("regions", floats(4, 1, 2, 2), ROIS, xdiff_shape=(2, 1, 3, 4), **GRID)],
        grad=lambda ddx, dy, rois, xdiff_shape, **grid: (
            roi_align(ddx, rois, **grid),
            np.zeros_like(rois),
        ),
    ),
]


BOX, ITEM = np.float32([[0.1, 0.2, 0.8, 0.7]]), np.int32([0])


def cropped(x, box):
    top, left, bottom, right = box[0] * 2
    grid = np.meshgrid([top, bottom], [left, right], indexing="ij")
    return at(x[0, ..., 0], *grid)[None, ..., None]


CASES += [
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
    fixed(
        "ExtractGlimpse",
        lambda x, *_, noise: np.pad(x[:, :2, 2:], ((0, 0), (0, 0), (0, 1), (0, 0))),
        *(floats(1, 4, 4, 1), (2, 3), np.float32([[-0.9, 0.9]])),
        noise="zero",
    ),
]
