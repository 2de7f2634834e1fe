"""Sampling rectangular regions of images onto a grid of one size."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from ops_map.checks import as_shape, checked_indices, expect_dtype, expect_rank, expect_shape, read
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, REALS, WIDE_UNSIGNED, quotient
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, PositiveInt, whole, within
from ops_map.windows import as_sizes


def _cells(images: Tensor, items: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """For each region, a grid of cells of its item among `images`, whose channels are last."""
    _, height, width, channels = images.shape
    at = (items[:, None, None] * height + rows[:, :, None]) * width + columns[:, None, :]
    return images.flatten(0, 2).index_select(0, at.flatten()).reshape(*at.shape, channels)


def _neighbours(at: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The cells on either side of each position, and the share of the second."""
    at = at.clamp(0, size - 1)
    below = at.long().clamp(0, size - 1)  # NaN passes the first clamp.
    # On a cell both are that cell, so that a box gets no gradient there, as in MindSpore.
    return below, (below + (at > below)).clamp(max=size - 1), at - below


def _interpolated(images: Tensor, items: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`_cells` at fractional positions, in their dtype. One past an edge takes the edge's value."""
    top, bottom, down = _neighbours(rows, images.shape[1])
    left, right, across = _neighbours(columns, images.shape[2])

    def along(row: Tensor) -> Tensor:
        first = _cells(images, items, row, left).to(across.dtype)
        second = _cells(images, items, row, right).to(across.dtype)
        return first + (second - first) * across[:, None, :, None]

    upper = along(top)
    return upper + (along(bottom) - upper) * down[:, :, None, None]


def _corner_aligned(start: Tensor, end: Tensor, size: int, count: int) -> Tensor:
    if count == 1:
        return (start + end) * (0.5 * (size - 1))
    offsets = torch.arange(count, device=start.device) * quotient(
        (end - start) * (size - 1), count - 1
    )
    if environment.target == "GPU":
        # That kernel rounds this sum once. The last bit decides whether an edge is extrapolated.
        start = start.to(environment.widest_float)
    return (start * (size - 1) + offsets).float()


def _centre_aligned(start: Tensor, end: Tensor, size: int, count: int) -> Tensor:
    first = (start * size).trunc()
    length = ((end * size).trunc() - first + 1).clamp(min=1)
    at = (torch.arange(count, device=start.device) + 0.5) * quotient(length, count) - 0.5
    return first + torch.minimum(at.clamp(min=0), length - 1)


@primitive(
    "CropAndResize",
    ops='crop_and_resize(image, boxes, box_indices, crop_size, method="bilinear", '
    "extrapolation_value=0.0)",
)
def crop_and_resize(
    x: Tensor,
    boxes: Tensor,
    box_index: Index,
    crop_size: Ints,
    *,
    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Images have their channels last, and a box is (y1, x1, y2, x2) in fractions of the image.

    A crop of one row or column samples the middle of its box, where MindSpore's CPU and GPU kernels
    leave the image. 'bilinear_v2' resizes whole cells, but on the GPU it means 'bilinear'.
    """
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", REALS)
    expect_dtype(boxes, "boxes", FLOATS)
    expect_rank(box_index, "box_index", 1)
    expect_shape(boxes, "boxes", (box_index.shape[0], 4))
    counts = as_sizes(crop_size, "crop_size", 2)
    items = checked_indices(box_index, x.shape[0])
    if x.dtype in WIDE_UNSIGNED:
        x = x.float()
    _, height, width, _ = x.shape
    whole_cells = method == "bilinear_v2" and environment.target != "GPU"
    if method != "bilinear":
        boxes = boxes.detach()
    y1, x1, y2, x2 = boxes.float().split(1, 1)
    place = _centre_aligned if whole_cells else _corner_aligned
    rows, columns = place(y1, y2, height, counts[0]), place(x1, x2, width, counts[1])
    if method == "nearest":
        row = (rows + 0.5).long().clamp(0, height - 1)
        found = _cells(x, items, row, (columns + 0.5).long().clamp(0, width - 1)).float()
    else:
        found = _interpolated(x, items, rows, columns)
    if whole_cells:
        return found
    outside_rows = (rows < 0) | (rows > height - 1)
    outside = outside_rows[:, :, None] | ((columns < 0) | (columns > width - 1))[:, None, :]
    return found.masked_fill(outside[..., None], extrapolation_value)


def _bin_samples(
    start: Tensor, length: Tensor, size: int, bins: int, sample_num: int
) -> tuple[Tensor, Tensor]:
    """Positions along one axis, and their weights in a bin's mean: (region, bin, sample) each."""
    start, step = start[:, None, None], quotient(length[:, None, None], bins)
    count: Any = sample_num
    if sample_num <= 0:
        count = step.floor().clamp(min=1)
        sample_num = int(read(count.max())) if count.numel() else 1
    samples = torch.arange(sample_num, device=start.device)
    at = start + torch.arange(bins, device=start.device)[:, None] * step
    at = at + quotient((samples + 0.5) * step, count)
    return at, ((samples < count) & (at >= -1) & (at <= size)).to(at.dtype) / count


def _aligned(
    features: Tensor,
    rois: Tensor,
    bins: tuple[int, int],
    scale: float,
    sample_num: int,
    end_mode: int,
) -> Tensor:
    expect_rank(features, "features", 4)
    expect_dtype(features, "features", FLOATS)
    expect_dtype(rois, "rois", FLOATS)
    if rois.ndim != 2 or rois.shape[1] not in (4, 5):
        raise ValueError(f"'rois' must have shape (n, 5), not {tuple(rois.shape)}.")
    rois = rois.detach().to(torch.promote_types(features.dtype, torch.float32))
    items = rois[:, 0].round() if rois.shape[1] == 5 else rois.new_zeros(rois.shape[0])
    items = checked_indices(items.long(), features.shape[0])
    start = rois[:, -4:-2] * scale
    length = (rois[:, -2:] + end_mode) * scale - start
    if end_mode == 0:
        length = length.clamp(min=1)
    rows, down = _bin_samples(start[:, 1], length[:, 1], features.shape[2], bins[0], sample_num)
    columns, across = _bin_samples(
        start[:, 0], length[:, 0], features.shape[3], bins[1], sample_num
    )
    # Detectors pad their lists with regions whose left and right are both 0. Those give 0.
    is_real = (rois[:, -4::2].abs() >= 0.001).any(1)
    across = across * is_real[:, None, None]
    images = features.movedim(1, -1).contiguous()
    total: Any = 0
    # One row of samples for each bin at a time, to bound the memory used.
    for sample in range(rows.shape[2]):
        found = _interpolated(images, items, rows[:, :, sample], columns.flatten(1))
        weights = down[:, :, sample, None, None] * across[:, None]
        total = total + (found.unflatten(2, columns.shape[1:]) * weights[..., None]).sum(3)
    return total.movedim(-1, 1).to(features.dtype).contiguous()


@primitive("ROIAlign")
def roi_align(
    features: Tensor,
    rois: Index,
    *,
    pooled_height: PositiveInt,
    pooled_width: PositiveInt,
    spatial_scale: float,
    sample_num: int = 2,
    roi_end_mode: Literal[0, 1] = 1,
) -> Tensor:
    """As in MindSpore, the gradient is that of `roi_end_mode` 1 in either mode.

    A `sample_num` of 0 takes a sample for each whole cell in a bin, which reads the regions. A bin
    smaller than a cell then gets one sample, where MindSpore divides by zero.
    """
    grid = ((pooled_height, pooled_width), spatial_scale, sample_num)
    if roi_end_mode == 1 or not features.requires_grad:
        return _aligned(features, rois, *grid, roi_end_mode)
    carrier = _aligned(features - features.detach(), rois, *grid, 1)
    return _aligned(features.detach(), rois, *grid, 0) + carrier


@primitive("ROIAlignGrad")
def roi_align_grad(
    dout: Tensor,
    rois: Index,
    *,
    xdiff_shape: Annotated[Sequence[int], whole],
    pooled_height: PositiveInt,
    pooled_width: PositiveInt,
    spatial_scale: float,
    sample_num: int = 2,
) -> Tensor:
    expect_dtype(dout, "dout", FLOATS)
    grid = ((pooled_height, pooled_width), spatial_scale, sample_num)
    wide = dout.to(torch.promote_types(dout.dtype, torch.float32))
    features = wide.new_zeros(as_sizes(xdiff_shape, "xdiff_shape", 4))
    return pullback(lambda x: _aligned(x, rois, *grid, 1), wide, features)[0].to(dout.dtype)


@primitive("CropAndResizeGradBoxes", differentiable=False)
def crop_and_resize_grad_boxes(
    grads: Tensor,
    images: Tensor,
    boxes: Tensor,
    box_index: Index,
    *,
    method: Literal["bilinear"] = "bilinear",
) -> Tensor:
    size = tuple(grads.shape[1:3])
    return pullback(lambda b: crop_and_resize(images, b, box_index, size), grads.float(), boxes)[0]


@primitive("CropAndResizeGradImage", differentiable=False)
def crop_and_resize_grad_image(
    grads: Tensor,
    boxes: Tensor,
    box_index: Index,
    image_size: Ints,
    *,
    T: torch.dtype,
    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear",
) -> Tensor:
    def crop(images: Tensor) -> Tensor:
        return crop_and_resize(images, boxes, box_index, tuple(grads.shape[1:3]), method=method)

    wide = grads.float()
    return pullback(crop, wide, wide.new_zeros(as_shape(image_size, "image_size")))[0].to(T)


@primitive("ExtractGlimpse", differentiable=False)
def extract_glimpse(
    x: Tensor,
    size: Ints,
    offsets: Tensor,
    *,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: Literal["uniform", "gaussian", "zero"] = "uniform",
) -> Tensor:
    """Noise outside the image has the range, or the mean and spread, of its item and channel."""
    expect_rank(x, "x", 4)
    expect_shape(offsets, "offsets", (len(x), 2))
    at, inside = [], []
    for axis, length in enumerate(as_sizes(size, "size", 2)):
        whole = x.shape[axis + 1]
        centre = offsets[:, axis] * (whole if normalized else 1)
        centre = (centre + whole) / 2 if centered else centre
        cells = (centre - length / 2).long().unsqueeze(1) + torch.arange(length, device=x.device)
        at.append(cells.clamp(0, whole - 1))
        inside.append(cells == at[-1])
    items = torch.arange(len(x), device=x.device)
    found = x[items[:, None, None], at[0][:, :, None], at[1][:, None]]
    over: Any = {"dim": (1, 2), "keepdim": True}
    filling = torch.zeros_like(found)
    if noise == "uniform":
        filling = torch.lerp(x.amin(**over), x.amax(**over), torch.rand_like(found))
    elif noise == "gaussian":
        filling = x.mean(**over) + x.std(**over, correction=0) * torch.randn_like(found)
    return torch.where((inside[0][:, :, None] & inside[1][:, None])[..., None], found, filling)


Range = Annotated[Sequence[float], within(0, ends="()")]


def _drawn_crop(
    size: Sequence[int], ratios: Range, shares: Range, draws: Sequence[float]
) -> tuple[int, int, int, int] | None:
    """Top, left, bottom and right, or None if no crop of the drawn aspect ratio fits."""
    ratio = ratios[0] + draws[0] * (ratios[1] - ratios[0])
    least, most = [share * size[0] * size[1] for share in shares]
    lowest = math.ceil(math.sqrt(least / ratio))
    highest = min(math.floor(math.sqrt(most / ratio)), size[0], math.floor(size[1] / ratio))
    height = lowest + math.floor(draws[1] * (highest - lowest + 1))
    width = round(height * ratio)
    if not (lowest <= highest and 0 < width <= size[1] and least <= height * width <= most):
        return None
    top, left = int(draws[2] * (size[0] - height)), int(draws[3] * (size[1] - width))
    return top, left, top + height, left + width


def _covers(crop: Sequence[int], box: Sequence[int], share: float) -> bool:
    area = (box[2] - box[0]) * (box[3] - box[1])
    sides = [max(min(crop[i + 2], box[i + 2]) - max(crop[i], box[i]), 0) for i in (0, 1)]
    return area >= 1 and math.prod(sides) >= share * area


@primitive("SampleDistortedBoundingBoxV2", differentiable=False, seeds=("seed", "seed2"))
def sample_distorted_bounding_box_v2(
    image_size: Index,
    bounding_boxes: Tensor,
    min_object_covered: Tensor,
    *,
    generator: torch.Generator | None = None,
    aspect_ratio_range: Range = (0.75, 1.33),
    area_range: Annotated[Sequence[float], within(0, 1, ends="(]")] = (0.05, 1.0),
    max_attempts: PositiveInt = 100,
    use_image_if_no_bounding_boxes: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """A random crop that covers enough of some box, or else the whole image: where it begins, its
    size, and its corners as shares of the image."""
    expect_rank(bounding_boxes, "bounding_boxes", 3)
    size, share = as_sizes(image_size, "image_size", 3)[:2], read(min_object_covered.reshape(()))
    scale = bounding_boxes.new_tensor(size * 2)
    if not 0 <= share <= 1 or ((bounding_boxes < 0) | (bounding_boxes > 1)).any():
        raise ValueError("'bounding_boxes' and 'min_object_covered' must lie in [0, 1].")
    if not bounding_boxes.numel() and not use_image_if_no_bounding_boxes:
        raise ValueError("there is no box.\nPass use_image_if_no_bounding_boxes=True.")
    whole = (0, 0, *size)
    boxes = read((bounding_boxes.reshape(-1, 4) * scale).long()) or [whole]
    attempts = read(torch.rand(max_attempts, 4, generator=generator, device=scale.device))
    crops = (_drawn_crop(size, aspect_ratio_range, area_range, draws) for draws in attempts)
    fitting = (crop for crop in crops if crop and any(_covers(crop, box, share) for box in boxes))
    top, left, bottom, right = found = next(fitting, whole)
    begin, extent = torch.tensor([[top, left, 0], [bottom - top, right - left, -1]], device="cpu")
    return (
        begin.to(image_size),
        extent.to(image_size),
        (scale.new_tensor(found) / scale)[None, None],
    )
