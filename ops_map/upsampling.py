"""Resampling sequences, images and volumes, and trading channels for pixels."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank
from ops_map.dtypes import FLOATS
from ops_map.registry import operation
from ops_map.resizing import resize_nearest_neighbor
from ops_map.signatures import one_of, positive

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
    if mode == "bicubic":
        rows = cubic_along(x, 2, size[0], bool(align_corners), not align_corners)
        return cubic_along(rows, 3, size[1], bool(align_corners), not align_corners).to(x.dtype)
    return F.interpolate(x, size, scale_factor, mode, align_corners)


@operation("PixelShuffle")
def pixel_shuffle(x: Tensor, *, factor: int) -> Tensor:
    expect_rank(x, "x", 3, 8)
    if x.shape[-3] % factor**2:
        raise ValueError(f"{x.shape[-3]} channels do not split into blocks of {factor}x{factor}.")
    return F.pixel_shuffle(x, factor)


@operation("PixelUnshuffle")
def pixel_unshuffle(x: Tensor, *, factor: int) -> Tensor:
    expect_rank(x, "x", 3, 8)
    if x.shape[-2] % factor or x.shape[-1] % factor:
        raise ValueError(f"a size of {tuple(x.shape[-2:])} is not a multiple of {factor}.")
    return F.pixel_unshuffle(x, factor)
