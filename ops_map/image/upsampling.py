"""Resampling sequences, images and volumes, and trading channels for pixels."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.image.resizing import resize_bilinear_v2, resize_nearest_neighbor
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints, PositiveInt, one_of, positive
from ops_map.surrogates import at_least_float32
from ops_map.windows import as_sizes

#: The fewest and the most axes that each mode's input may have.
_RANKS = {
    "nearest": (3, 5),
    "nearest-exact": (3, 4),
    "area": (3, 5),
    "linear": (3, 3),
    "bilinear": (4, 4),
    "bicubic": (4, 4),
    "trilinear": (5, 5),
}


def _for_each_axis(name: str, value: Any, x: Tensor) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,) * (x.ndim - 2)
    if len(values) != x.ndim - 2:
        raise ValueError(f"'{name}' is {value}, for an input of shape {tuple(x.shape)}.")
    return positive(name, values)


def cubic_along(x: Tensor, axis: int, new: int, align_corners: bool, half_pixel: bool) -> Tensor:
    """TensorFlow's cubic, which rounds positions to 1/1024 of a cell.

    With half-pixel centres its curve is flatter than torch's, and cells outside do not count.
    """
    old = x.shape[axis]
    cells = torch.arange(new, dtype=torch.float32, device=x.device).unsqueeze(1)
    if align_corners:
        at, bend = cells * ((old - 1) / max(new - 1, 1)), -0.75
    elif half_pixel:
        at, bend = (cells + 0.5) * (old / new) - 0.5, -0.5
    else:
        at, bend = cells * (old / new), -0.75
    offsets = torch.arange(-1, 3, device=x.device)
    taps = at.floor().to(torch.int64) + offsets
    far = (torch.round((at - at.floor()) * 1024) / 1024 - offsets).abs()
    weights = torch.where(
        far <= 1,
        ((bend + 2) * far - (bend + 3)) * far**2 + 1,
        bend * (((far - 5) * far + 8) * far - 4),
    )
    inside = taps.clamp(0, old - 1)
    if half_pixel:
        weights = weights * (inside == taps)
        weights = weights / weights.sum(1, keepdim=True)
    picked = x.movedim(axis, -1)[..., inside]
    return (picked * weights).sum(-1).movedim(-1, axis)


def _as_eager_reads(scales: Any, x: Tensor, mode: str) -> Any:
    """torch's kernels drop the factor of an axis that keeps its size, or that nearest neighbours
    double. Its compiler does not, and would pick other pixels."""
    if scales is None or mode not in ("nearest", "linear", "bilinear", "trilinear"):
        return scales
    found = []
    for size, scale in zip(x.shape[2:], _for_each_axis("scale_factor", scales, x), strict=True):
        times = math.floor(size * scale) / size
        found.append(times if times == 1 or (times == 2 and mode == "nearest") else scale)
    return tuple(found)


@operation("interpolate")
def interpolate(
    x: Tensor,
    size: Ints | None,
    *,
    scales: tuple[float, ...] | None,
    mode: str,
    align_corners: bool | None,
) -> Tensor:
    """The cubic kernel is TensorFlow's, and not torch's."""
    mode = one_of(*_RANKS)("mode", mode)
    expect_rank(x, "input", *_RANKS[mode])
    sizes = None if size is None else as_ints(size, "size")
    if sizes is not None and not isinstance(size, (tuple, list)) and len(sizes) == 1:
        sizes *= x.ndim - 2
    if mode != "bicubic" or (align_corners and sizes is None):
        return F.interpolate(x, sizes, _as_eager_reads(scales, x, mode), mode, align_corners)
    expect_dtype(x, "input", FLOATS)
    if sizes is None or len(sizes) != 2 or min(sizes) < 1:
        raise ValueError("bicubic needs two positive sizes, or recompute_scale_factor=True.")
    rows = cubic_along(x, 2, sizes[0], bool(align_corners), not align_corners)
    return cubic_along(rows, 3, sizes[1], bool(align_corners), not align_corners).to(x.dtype)


@operation("Upsample")
def upsample(
    x: Tensor,
    *,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
) -> Tensor:
    """Below five axes MindSpore takes a scale factor only as a way to work out the size."""
    mode = one_of(*_RANKS)("mode", mode)
    expect_rank(x, "x", *_RANKS[mode])
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of 'size' and 'scale_factor' must be given.")
    if align_corners is not None and mode in ("nearest", "nearest-exact", "area"):
        raise ValueError(f"'align_corners' has no meaning in the mode {mode!r}.\nLeave it out.")
    if size is not None:
        if recompute_scale_factor:
            raise ValueError("'recompute_scale_factor' needs 'scale_factor', not 'size'.")
        size = _for_each_axis("size", size, x)
        size = as_ints(size, "size")
    else:
        scale_factor = _for_each_axis("scale_factor", scale_factor, x)
        if recompute_scale_factor or mode == "area":
            size = tuple([math.floor(x.shape[2 + i] * f) for i, f in enumerate(scale_factor)])
            scale_factor = None
        elif x.ndim < 5:
            raise ValueError(
                f"the mode {mode!r} takes no bare 'scale_factor' for {x.ndim} axes.\n"
                "Pass recompute_scale_factor=True, or 'size'."
            )
    if mode == "nearest" and x.ndim == 4 and not x.is_floating_point():
        return resize_nearest_neighbor(x, size=size)
    expect_dtype(x, "x", FLOATS)
    return interpolate(x, size, scales=scale_factor, mode=mode, align_corners=align_corners)


@operation(
    "PixelShuffle",
    ops="pixel_shuffle(input, upscale_factor)",
    mint_nn="pixel_shuffle(input, upscale_factor)",
)
def pixel_shuffle(x: Tensor, *, factor: int) -> Tensor:
    expect_rank(x, "x", 3, 8)
    if x.shape[-3] % factor**2:
        raise ValueError(f"{x.shape[-3]} channels do not split into blocks of {factor}x{factor}.")
    return F.pixel_shuffle(x, factor)


@operation("PixelUnshuffle", ops="pixel_unshuffle(input, downscale_factor)")
def pixel_unshuffle(x: Tensor, *, factor: int) -> Tensor:
    expect_rank(x, "x", 3, 8)
    if x.shape[-2] % factor or x.shape[-1] % factor:
        raise ValueError(f"a size of {tuple(x.shape[-2:])} is not a multiple of {factor}.")
    return F.pixel_unshuffle(x, factor)


def _check_alignment(align_corners: bool, half_pixel_centers: bool) -> None:
    if align_corners and half_pixel_centers:
        raise ValueError("'align_corners' and 'half_pixel_centers' cannot both be True.")


@primitive("ResizeBicubic", check=_check_alignment)
def resize_bicubic(
    images: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """TensorFlow's cubic, not torch's."""
    expect_rank(images, "images", 4)
    expect_dtype(images, "images", FLOATS)
    x = at_least_float32(images)
    for axis, new in enumerate(as_sizes(size, "size", 2), 2):
        x = cubic_along(x, axis, new, align_corners, half_pixel_centers)
    return x.to(images.dtype)


@primitive("ResizeBicubicGrad", check=_check_alignment, differentiable=False)
def resize_bicubic_grad(
    grads: Tensor, image: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    how = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    size = tuple(grads.shape[2:])
    return pullback(lambda x: resize_bicubic(x, size, **how), grads.to(image.dtype), image)[0]


@primitive("ResizeArea")
def resize_area(images: Tensor, size: Ints, *, align_corners: bool = False) -> Tensor:
    """Channels are last, and the result is float32. Cells that are partly covered count in part."""
    expect_rank(images, "images", 4)
    x = images.float()
    for axis, new in enumerate(as_sizes(size, "size", 2), 1):
        old = x.shape[axis]
        step = (old - 1) / (new - 1) if align_corners and new > 1 and old > 1 else old / new
        edges = torch.arange(new + 1, device=x.device).unsqueeze(1) * step
        below = (edges - torch.arange(old, device=x.device)).clamp(min=0)
        # The last cell goes on past the edge.
        below = torch.cat((below[:, :-1].clamp(max=1), below[:, -1:]), 1)
        x = (x.movedim(axis, -1) @ (below.diff(dim=0) / step).T).movedim(-1, axis)
    return x


@primitive("ResizeLinear1D")
def resize_linear_1d(
    x: Tensor,
    size: Ints,
    *,
    coordinate_transformation_mode: Literal["align_corners", "half_pixel"] = "align_corners",
) -> Tensor:
    expect_rank(x, "x", 3)
    aligned = coordinate_transformation_mode == "align_corners"
    sizes = (1, *as_ints(size, "size"))
    image = x.unsqueeze(2)
    return resize_bilinear_v2(image, sizes, align_corners=aligned, half_pixel_centers=not aligned)[
        :, :, 0
    ]


@primitive("UpsampleNearest3D")
def upsample_nearest_3d(
    x: Tensor, output_size: Ints | None = None, scales: Sequence[float] | None = None
) -> Tensor:
    expect_rank(x, "x", 5)
    expect_dtype(x, "x", (*FLOATS, torch.uint8))
    factors = None if scales is None else tuple(scales)
    if not all(isinstance(factor, float) for factor in factors or ()):
        raise TypeError(f"'scales' must hold floats, but is {factors}.")
    return interpolate(x, output_size, scales=factors, mode="nearest", align_corners=None)


@operation("interpolate", mint_nn="interpolate")
def interpolate_ext(
    input: Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Tensor:
    return F.interpolate(
        input,
        size=size,
        scale_factor=_as_eager_reads(scale_factor, input, mode),
        mode=mode,
        align_corners=align_corners,
        recompute_scale_factor=recompute_scale_factor,
    )


@primitive("ChannelShuffle")
def channel_shuffle(x: Tensor, *, group: PositiveInt) -> Tensor:
    expect_rank(x, "x", 3, 8)
    if x.shape[1] % group:
        raise ValueError(f"axis 1 of shape {tuple(x.shape)} does not split into {group} groups.")
    shuffled = x.unflatten(1, (group, -1)).transpose(1, 2)
    return shuffled.clone(memory_format=torch.contiguous_format).flatten(1, 2)
