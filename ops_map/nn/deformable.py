"""Windows whose cells are moved by learnt offsets, and pooling by position within a region."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, quotient
from ops_map.registry import operation, primitive
from ops_map.signatures import DataFormat, Index, Pair, PositiveInt, per_axis, positive, whole
from ops_map.surrogates import at_least_float32
from ops_map.windows import FourSides, channels_first, dilated, restore_format, window_counts

#: One for each of the four axes, in the order of `data_format`.
Steps = Annotated[Sequence[int], whole, positive]
Scale = Annotated[float, positive]


def _check_modulated(modulated: bool, **_: Any) -> None:
    if not modulated:
        raise ValueError("'modulated' must be True.\nPass a mask of ones for the first version.")


def _sampled(images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Bilinear, with zeros outside. `images` is (items, channels, height, width)."""
    height, width = images.shape[2:]
    flat, terms = images.flatten(2), []
    for row in (rows.floor(), rows.floor() + 1):
        down = 1 - (rows - row) * torch.where(row > rows, -1, 1)
        for column in (columns.floor(), columns.floor() + 1):
            across = 1 - (columns - column) * torch.where(column > columns, -1, 1)
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            at = torch.where(inside, row.long() * width + column.long(), 0).flatten(1)
            cells = flat.gather(2, at.unsqueeze(1).expand(-1, flat.shape[1], -1))
            terms.append(cells * (down * across * inside).flatten(1).unsqueeze(1))
    return torch.stack(terms).sum(0).unflatten(2, rows.shape[1:])


@primitive("DeformableOffsets", check=_check_modulated)
def deformable_offsets(
    x: Tensor,
    offsets: Tensor,
    *,
    strides: Steps,
    pads: FourSides,
    ksize: Pair,
    dilations: Steps = (1, 1, 1, 1),
    data_format: DataFormat = "NCHW",
    deformable_groups: PositiveInt = 1,
    modulated: bool = True,
) -> Tensor:
    """Lays the windows side by side. The offsets' channels hold every x, every y, then the mask."""
    window = (strides, pads, ksize, dilations)
    return _windows(x, offsets, window, data_format, deformable_groups, is_whole=True)


def _windows(
    x: Tensor,
    offsets: Tensor,
    window: Sequence[Any],
    data_format: str,
    deformable_groups: int,
    is_whole: bool,
) -> Tensor:
    """Unless it `is_whole`, there are only as many windows as `offsets` has."""
    strides, sides, kernel, dilations = window
    expect_rank(x, "x", 4)
    expect_rank(offsets, "offsets", 4)
    expect_dtype(x, "x", FLOATS)
    images, moves = [channels_first(at_least_float32(t), data_format) for t in (x, offsets)]
    spatial = slice(2, 4) if data_format == "NCHW" else slice(1, 3)
    steps, gaps = strides[spatial], dilations[spatial]
    batch, channels = images.shape[:2]
    counts = window_counts(images.shape[2:], dilated(kernel, gaps), steps, [sides[:2], sides[2:]])
    counts = counts if is_whole else list(moves.shape[2:])
    expect_shape(moves, "offsets", (batch, 3 * deformable_groups * kernel[0] * kernel[1], *counts))
    moves = moves.reshape(batch, 3, deformable_groups, *kernel, *counts)
    across, down, mask = moves.permute(1, 0, 2, 5, 3, 6, 4).flatten(1, 2).unbind()

    def along(axis: int) -> Tensor:
        starts = torch.arange(counts[axis], device=x.device) * steps[axis] - sides[2 * axis]
        return starts.unsqueeze(1) + torch.arange(kernel[axis], device=x.device) * gaps[axis]

    grouped = images.reshape(batch * deformable_groups, -1, *images.shape[2:])
    found = _sampled(grouped, along(0)[..., None, None] + down, along(1) + across) * mask[:, None]
    found = found.reshape(batch, channels, counts[0] * kernel[0], counts[1] * kernel[1])
    return restore_format(found, data_format).to(x.dtype)


@primitive("DeformableOffsetsGrad", check=_check_modulated, differentiable=False)
def deformable_offsets_grad(
    dy: Tensor,
    x: Tensor,
    offsets: Tensor,
    *,
    strides: Steps,
    pads: FourSides,
    kernel_size: Pair,
    dilations: Steps = (1, 1, 1, 1),
    data_format: DataFormat = "NCHW",
    deformable_groups: PositiveInt = 1,
    modulated: bool = True,
) -> tuple[Tensor, ...]:
    settings = (strides, pads, kernel_size, dilations), data_format, deformable_groups, False
    return pullback(lambda x, offsets: _windows(x, offsets, *settings), dy, x, offsets)


@operation("deformable_conv2d")
def convolve_windows(
    windows: Tensor, weight: Tensor, bias: Tensor | None, *, groups: int
) -> Tensor:
    return F.conv2d(windows, weight, bias, weight.shape[2:], groups=groups)


def _shares(start: Tensor, end: Tensor, bins: int, size: int) -> Tensor:
    """(regions, bins, size): each cell's weight in the mean over each bin."""
    edges = (
        torch.arange(bins + 1, device=start.device) * quotient((end - start).clamp(min=0.1), bins)
        + start
    )
    cells = torch.arange(size, device=start.device)
    inside = (cells >= edges[:, :-1, None].floor()) & (cells < edges[:, 1:, None].ceil())
    return inside / inside.sum(2, keepdim=True).clamp(min=1)


def _rounded(x: Tensor) -> Tensor:
    """Halves go away from 0."""
    return (x.abs() + 0.5).floor() * x.sign()


def _pooled(features: Tensor, rois: Tensor, scale: float, bins: int) -> Tensor:
    expect_rank(rois, "rois", 3)
    expect_shape(rois, "rois", (rois.shape[0], 5, rois.shape[2]))
    rows = rois.detach().float().mT.flatten(0, 1)
    return _bin_means(features, rows, _rounded(rows[:, 1:] * scale), bins)


def _bin_means(features: Tensor, rows: Tensor, corners: Tensor, bins: int) -> Tensor:
    x1, y1, x2, y2 = corners.split(1, 1)
    maps = at_least_float32(features).unflatten(1, (-1, bins, bins))
    down, across = _shares(y1, y2, bins, maps.shape[-2]), _shares(x1, x2, bins, maps.shape[-1])
    # Each item's maps meet every region, so that no map is copied once for each region.
    items = checked_indices(rows[:, :1].long(), len(maps)) == torch.arange(
        len(maps), device=rows.device
    )
    found = torch.einsum("ncijhw,rnih->rcijw", maps, items[..., None, None] * down.unsqueeze(1))
    return (found * across[:, None, None]).sum(-1).to(features.dtype)


@primitive("PSROIPooling")
def psroi_pooling(
    features: Tensor,
    rois: Index,
    *,
    spatial_scale: Scale,
    group_size: PositiveInt,
    output_dim: PositiveInt,
) -> Tensor:
    """`rois` is (batch, 5, regions), as documented; the CPU kernel reads its memory in fives.

    As in MindSpore, the last row and column are never pooled, though PSROIPoolingGrad reaches them.
    """
    expect_rank(features, "features", 4)
    expect_dtype(features, "features", FLOATS)
    if features.shape[1] != output_dim * group_size**2:
        raise RuntimeError(f"'features' needs {output_dim * group_size**2} channels.")
    return _pooled(features[..., :-1, :-1], rois, spatial_scale, group_size)


@primitive("PSROIPoolingGrad", differentiable=False)
def psroi_pooling_grad(
    dy: Tensor,
    rois: Index,
    *,
    input_size: Annotated[int | tuple[int, int], per_axis(2)],
    spatial_scale: Scale,
    group_size: PositiveInt,
    output_dim: PositiveInt,
) -> Tensor:
    expect_dtype(dy, "dy", (torch.float16, torch.float32))
    expect_rank(rois, "rois", 3)
    pooled = (rois.shape[0] * rois.shape[2], output_dim, group_size, group_size)
    if dy.shape != pooled:
        raise RuntimeError(f"'dy' must have shape {pooled}, not {tuple(dy.shape)}.")
    x = dy.new_zeros((rois.shape[0], output_dim * group_size**2, *input_size))  # type: ignore[misc]
    return pullback(lambda features: _pooled(features, rois, spatial_scale, group_size), dy, x)[0]


def _pooled_inclusively(features: Tensor, rois: Tensor, scale: float, bins: int) -> Tensor:
    expect_shape(rois, "rois", (len(rois), 5))
    rows = rois.detach().float()
    ends = torch.arange(4, device=rois.device) // 2
    return _bin_means(features, rows, _rounded(rows[:, 1:] + ends) * scale, bins)


def _square_bins(pooled_height: int, pooled_width: int, **others: float) -> None:
    if not pooled_height == pooled_width == others.get("group_size", pooled_width):
        raise NotImplementedError("'pooled_height', 'pooled_width' and 'group_size' must be equal.")


@primitive("PsROIPooling", check=_square_bins)
def ps_roi_pooling(
    features: Tensor,
    rois: Index,
    *,
    pooled_height: PositiveInt,
    pooled_width: PositiveInt,
    num_rois: int,
    spatial_scale: Scale,
    out_dim: PositiveInt,
    group_size: PositiveInt,
) -> tuple[Tensor, Tensor]:
    """R-FCN's own form, with a region in each row. Also gives the channel that each bin read."""
    expect_rank(features, "features", 4)
    expect_shape(
        features, "features", (len(features), out_dim * group_size**2, *features.shape[2:])
    )
    found = _pooled_inclusively(features, rois, spatial_scale, group_size)
    channels = torch.arange(features.shape[1], dtype=torch.int32, device=features.device)
    return found, channels.repeat(len(found)).reshape(found.shape)


@primitive("PsROIPoolingGrad", check=_square_bins, differentiable=False)
def ps_roi_pooling_grad(
    dy: Tensor,
    rois: Index,
    mapping_channel: Index,
    *,
    batch_size: PositiveInt,
    channels: PositiveInt,
    height: PositiveInt,
    width: PositiveInt,
    num_rois: int,
    pooled_height: PositiveInt,
    pooled_width: PositiveInt,
    spatial_scale: Scale,
    out_dim: PositiveInt,
) -> Tensor:
    x = dy.new_zeros(batch_size, channels, height, width)
    return pullback(lambda x: _pooled_inclusively(x, rois, spatial_scale, pooled_width), dy, x)[0]
