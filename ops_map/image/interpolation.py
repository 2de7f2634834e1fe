"""2.x's primitives that resize as `interpolate` does, one for each mode, and their gradients."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ops_map.checks import as_ints, as_shape, expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.image.resizing import resize_nearest_neighbor
from ops_map.image.upsampling import interpolate_ext, resize_linear_1d
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints
from ops_map.surrogates import at_least_float32
from ops_map.windows import as_sizes

Scales = Sequence[float] | None
Alignment = Literal["align_corners", "half_pixel"]
_LINEAR = {3: "linear", 4: "bilinear", 5: "trilinear"}


def _resized(
    x: Tensor, size: Ints | None, scales: Scales, mode: str, align_corners: bool | None = None
) -> Tensor:
    expect_rank(x, "x", 3, 5)
    if (size is None) == (scales is None):
        raise ValueError("exactly one of 'output_size' and 'scales' must be given.")
    sizes = None if size is None else as_sizes(size, "output_size", x.ndim - 2)
    mode = _LINEAR[x.ndim] if mode == "linear" else mode
    return interpolate_ext(x, sizes, scales and tuple(scales), mode, align_corners)


def _gradient(
    dy: Tensor,
    input_size: Ints,
    size: Ints | None,
    scales: Scales,
    mode: str,
    align_corners: bool | None = None,
) -> Tensor:
    wide = at_least_float32(dy)
    x = wide.new_zeros(as_shape(input_size, "input_size"))
    return pullback(lambda x: _resized(x, size, scales, mode, align_corners), wide, x)[0].to(
        dy.dtype
    )


@primitive("UpsampleNearest1D", also=("UpsampleNearest2D",))
def upsample_nearest(x: Tensor, output_size: Ints | None = None, scales: Scales = None) -> Tensor:
    return _resized(x, output_size, scales, "nearest")


@primitive(
    "UpsampleNearest1DGrad",
    also=("UpsampleNearest2DGrad", "UpsampleNearest3DGrad"),
    differentiable=False,
)
def upsample_nearest_grad(
    dy: Tensor, input_size: Ints, output_size: Ints | None = None, scales: Scales = None
) -> Tensor:
    return _gradient(dy, input_size, output_size, scales, "nearest")


@primitive("UpsampleLinear1D", also=("UpsampleBilinear2D",))
def upsample_linear(
    x: Tensor, output_size: Ints | None = None, scales: Scales = None, align_corners: bool = False
) -> Tensor:
    return _resized(x, output_size, scales, "linear", align_corners)


@primitive("UpsampleLinear1DGrad", also=("UpsampleBilinear2DGrad",), differentiable=False)
def upsample_linear_grad(
    dy: Tensor,
    input_size: Ints,
    output_size: Ints | None = None,
    scales: Scales = None,
    align_corners: bool = False,
) -> Tensor:
    return _gradient(dy, input_size, output_size, scales, "linear", align_corners)


@primitive("UpsampleBicubic2D")
def upsample_bicubic_2d(
    x: Tensor, output_size: Ints | None = None, scales: Scales = None, align_corners: bool = False
) -> Tensor:
    return _resized(x, output_size, scales, "bicubic", align_corners)


@primitive("UpsampleBicubic2DGrad", differentiable=False)
def upsample_bicubic_2d_grad(
    dy: Tensor,
    input_size: Ints,
    output_size: Ints | None = None,
    scales: Scales = None,
    align_corners: bool = False,
) -> Tensor:
    return _gradient(dy, input_size, output_size, scales, "bicubic", align_corners)


@primitive("UpsampleTrilinear3D")
def upsample_trilinear_3d(
    x: Tensor,
    output_size: Ints | None = None,
    scales: Scales = None,
    *,
    align_corners: bool = False,
) -> Tensor:
    expect_rank(x, "x", 5)
    expect_dtype(x, "x", FLOATS)
    return _resized(at_least_float32(x), output_size, scales, "linear", align_corners).to(x.dtype)


@primitive("UpsampleTrilinear3DGrad", differentiable=False)
def upsample_trilinear_3d_grad(
    dy: Tensor,
    input_size: Ints,
    output_size: Ints | None = None,
    scales: Scales = None,
    *,
    align_corners: bool = False,
) -> Tensor:
    return _gradient(dy, input_size, output_size, scales, "linear", align_corners)


@primitive("ResizeD")
def resize_d(
    x: Tensor,
    sizes: Ints,
    scales: Scales,
    coordinate_transformation_mode: Alignment = "align_corners",
) -> Tensor:
    """Linear, along the last axis. `scales` only repeats what `sizes` says."""
    return resize_linear_1d(x, sizes, coordinate_transformation_mode=coordinate_transformation_mode)


@primitive("ResizeLinear1DGrad", differentiable=False)
def resize_linear_1d_grad(
    grads: Tensor, x: Tensor, *, coordinate_transformation_mode: Alignment = "align_corners"
) -> Tensor:
    aligned = coordinate_transformation_mode == "align_corners"
    return _gradient(grads, tuple(x.shape), grads.shape[2], None, "linear", aligned)


@primitive("ResizeNearestNeighborV2", also=("DynamicResizeNearestNeighbor",))
def resize_nearest_neighbor_v2(
    image: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    how = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return resize_nearest_neighbor(image, size=as_sizes(size, "size", 2), **how)


@primitive("ResizeV2")
def resize_v2(
    x: Tensor,
    roi: Index,
    scales: Index,
    sizes: Ints,
    *,
    coordinate_transformation_mode: Alignment = "half_pixel",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
) -> Tensor:
    """As in MindSpore, `roi` and `scales` are not read. The cubic is torch's."""
    expect_rank(x, "x", 4)
    shape = as_sizes(sizes, "sizes", 4)
    if shape[:2] != x.shape[:2]:
        raise ValueError(f"'sizes' must begin with {tuple(x.shape[:2])}, but is {shape}.")
    aligned = coordinate_transformation_mode == "align_corners"
    if mode == "nearest":
        if aligned:
            raise ValueError("the mode 'nearest' cannot align the corners.")
        return resize_nearest_neighbor(x, size=shape[2:])
    expect_dtype(x, "x", FLOATS)
    kind = "bicubic" if mode == "cubic" else mode
    return _resized(at_least_float32(x), shape[2:], None, kind, aligned).to(x.dtype)


@primitive("ResizeV2Grad", differentiable=False)
def resize_v2_grad(
    grads: Tensor,
    roi: Index,
    scales: Index,
    original_size: Ints,
    *,
    coordinate_transformation_mode: Alignment = "half_pixel",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        how = coordinate_transformation_mode
        return resize_v2(
            x, roi, scales, tuple(grads.shape), coordinate_transformation_mode=how, mode=mode
        )

    wide = grads.to(torch.promote_types(grads.dtype, torch.float32))
    x = wide.new_zeros(as_ints(original_size, "original_size"))
    return pullback(forward, wide, x)[0].to(grads.dtype)
