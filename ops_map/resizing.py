"""Resizing images."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Pair


def _source_fractions(
    old: int, new: int, align_corners: bool, half_pixel_centers: bool, device: torch.device
) -> tuple[Tensor, int]:
    """Where each output cell lies in the input, as exact numerators over one denominator."""
    if align_corners and half_pixel_centers:
        raise ValueError("'align_corners' and 'half_pixel_centers' cannot both be True.")
    cells = torch.arange(new, device=device)
    if align_corners and new > 1:
        return cells * (2 * (old - 1)), 2 * (new - 1)
    return (2 * cells + 1) * old - new if half_pixel_centers else 2 * cells * old, 2 * new


@primitive("ResizeNearestNeighbor")
def resize_nearest_neighbor(
    x: Tensor, *, size: Pair, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Unlike torch's nearest mode, it can align the corners."""
    expect_rank(x, "x", 4)
    for axis, new in zip((2, 3), size, strict=True):  # type: ignore[arg-type]
        at, unit = _source_fractions(
            x.shape[axis], new, align_corners, half_pixel_centers, x.device
        )
        nearest = (at + unit // 2 if align_corners or half_pixel_centers else at) // unit
        x = torch.index_select(x, axis, nearest.clamp(0, x.shape[axis] - 1))
    return x


@primitive("ResizeBilinear")
def resize_bilinear(
    x: Tensor, *, size: Pair, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """By default cells are sampled at their corners, which torch never does."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    for axis, new in zip((2, 3), size, strict=True):  # type: ignore[arg-type]
        last = x.shape[axis] - 1
        at, unit = _source_fractions(last + 1, new, align_corners, half_pixel_centers, x.device)
        at = at.clamp(min=0)
        below = at // unit
        share = ((at - below * unit).to(torch.promote_types(x.dtype, torch.float32)) / unit).to(
            x.dtype
        )
        x = torch.lerp(
            torch.index_select(x, axis, below.clamp(max=last)),
            torch.index_select(x, axis, (below + 1).clamp(max=last)),
            share.unsqueeze(1) if axis == 2 else share,
        )
    return x
