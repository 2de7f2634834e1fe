"""Resizing images."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, widen
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.registry import primitive
from ops_map.signatures import Ints, Pair
from ops_map.windows import as_sizes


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


def _whole_part(numerators: Tensor, unit: int) -> Tensor:
    """`//`, through floats: Inductor cannot build a scatter whose index is a quotient."""
    return ((numerators.to(environment.widest_float) + 0.5) / unit).floor().to(torch.int64)


def _nearest(
    old: int, new: int, align_corners: bool, half_pixel_centers: bool, device: torch.device
) -> Tensor:
    at, unit = _source_fractions(old, new, align_corners, half_pixel_centers, device)
    nearest = _whole_part(at + unit // 2 if align_corners or half_pixel_centers else at, unit)
    return nearest.clamp(0, old - 1)


@primitive("ResizeNearestNeighbor")
def resize_nearest_neighbor(
    x: Tensor, *, size: Pair, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Unlike torch's nearest mode, it can align the corners."""
    expect_rank(x, "x", 4)
    dtype, x = x.dtype, widen(x, modular=True)
    for axis, new in zip((2, 3), size, strict=True):  # type: ignore[arg-type]
        nearest = _nearest(x.shape[axis], new, align_corners, half_pixel_centers, x.device)
        x = torch.index_select(x, axis, nearest)
    return x.to(dtype)


@primitive("ResizeNearestNeighborGrad", also=("ResizeNearestNeighborV2Grad",))
def resize_nearest_neighbor_grad(
    dout: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """`size` is that of the image before it was resized. Integers are summed exactly."""
    expect_rank(dout, "dout", 4)
    dx = (
        dout.float() if dout.dtype in (torch.float16, torch.bfloat16) else widen(dout, modular=True)
    )
    for axis, old in zip((2, 3), as_sizes(size, "size", 2), strict=True):
        nearest = _nearest(old, dx.shape[axis], align_corners, half_pixel_centers, dx.device)
        shape = (*dx.shape[:axis], old, *dx.shape[axis + 1 :])
        dx = dx.new_zeros(shape).index_add(axis, nearest, dx)
    return dx.to(dout.dtype)


@primitive("ResizeBilinearV2")
def resize_bilinear_v2(
    x: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """By default cells are sampled at their corners, which torch never does."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    for axis, new in zip((2, 3), as_sizes(size, "size", 2), strict=True):
        last = x.shape[axis] - 1
        at, unit = _source_fractions(last + 1, new, align_corners, half_pixel_centers, x.device)
        at = at.clamp(min=0)
        below = _whole_part(at, unit)
        share = ((at - below * unit).to(torch.promote_types(x.dtype, torch.float32)) / unit).to(
            x.dtype
        )
        x = torch.lerp(
            torch.index_select(x, axis, below.clamp(max=last)),
            torch.index_select(x, axis, (below + 1).clamp(max=last)),
            share.unsqueeze(1) if axis == 2 else share,
        )
    return x


@primitive(
    "ResizeBilinear",
    plain="F.interpolate(x, size, mode='bilinear', align_corners=True) if align_corners else ...",
)
def resize_bilinear(
    x: Tensor, *, size: Pair, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Before 1.5, a float16 image gives a float32 result."""
    if x.dtype == torch.float16 and means_old("resize_half"):
        x = x.float()
    return resize_bilinear_v2(
        x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )


@primitive("ResizeBilinearGrad")
def resize_bilinear_grad(
    dout: Tensor, x: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """Only the shape and dtype of `x` count."""
    expect_rank(dout, "dout", 4)
    expect_dtype(dout, "dout", FLOATS)
    expect_dtype(x, "x", FLOATS)

    def forward(x: Tensor) -> Tensor:
        return resize_bilinear_v2(
            x,
            tuple(dout.shape[2:]),
            align_corners=align_corners,
            half_pixel_centers=half_pixel_centers,
        )

    wide = dout.to(torch.promote_types(dout.dtype, torch.float32))
    return pullback(forward, wide, wide.new_zeros(x.shape))[0].to(x.dtype)
