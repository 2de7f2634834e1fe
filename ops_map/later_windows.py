"""2.x's primitives that pad, pool and resize."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import functional_layers
from ops_map.checks import as_ints, checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, is_inexact
from ops_map.registry import primitive
from ops_map.resizing import resize_bilinear_v2
from ops_map.signatures import Axes, Index, Ints, Operand, one_of
from ops_map.surrogates import at_least_float32

PadMode = Literal["constant", "reflect", "edge", "circular"]
IndexType = Annotated[torch.dtype, one_of(torch.int32, torch.int64)]


def _sides(paddings: Ints, contiguous: bool) -> tuple[int, ...]:
    given = as_ints(paddings, "paddings")
    half = len(given) // 2
    return given if contiguous else tuple([given[i // 2 + i % 2 * half] for i in range(len(given))])


@primitive("PadV3")
def pad_v3(
    x: Tensor,
    paddings: Ints,
    constant_value: Operand | None = None,
    *,
    mode: PadMode = "constant",
    paddings_contiguous: bool = True,
) -> Tensor:
    """Unless they are contiguous, the amounts before each axis come first, then those after."""
    value = constant_value if mode == "constant" else None
    sides = _sides(paddings, paddings_contiguous)
    return functional_layers.pad(x, sides, value, mode="replicate" if mode == "edge" else mode)


@primitive("PadV3Grad")
def pad_v3_grad(
    dy: Tensor, paddings: Ints, *, mode: PadMode = "reflect", paddings_contiguous: bool = True
) -> Tensor:
    sides, shape = _sides(paddings, paddings_contiguous), list(dy.shape)
    for i in range(len(sides) // 2):
        shape[-1 - i] -= sides[2 * i] + sides[2 * i + 1]
    wide = at_least_float32(dy) if is_inexact(dy.dtype) else dy.double()
    return pullback(lambda x: pad_v3(x, sides, mode=mode), wide, wide.new_zeros(shape))[0].to(
        dy.dtype
    )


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
    factors = None if scales is None else tuple(scales)
    return functional_layers.interpolate(
        x, output_size, scales=factors, mode="nearest", align_corners=None
    )


def spatial_sizes(sizes: Axes, count: int) -> tuple[int, ...]:
    return (sizes,) * count if isinstance(sizes, int) else tuple(sizes)[-count:]


def _pooled(
    x: Tensor, window: Sequence[Axes], ceil_mode: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    native: Any = F.max_pool2d if x.ndim == 4 else F.max_pool3d
    wide = at_least_float32(x) if x.is_floating_point() else x.double()
    places = native(
        wide.detach(), *[spatial_sizes(s, x.ndim - 2) for s in window], ceil_mode, True
    )[1]
    return x.flatten(2).gather(2, places.flatten(2)).reshape(places.shape), places.to(dtype)


@primitive("MaxPoolWithArgmaxV2")
def max_pool_with_argmax_v2(
    x: Tensor,
    *,
    kernel_size: Axes,
    strides: int | Sequence[int] | None = None,
    pads: Axes = 0,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    argmax_type: IndexType = torch.int64,
) -> tuple[Tensor, Tensor]:
    """An index counts within its channel."""
    expect_rank(x, "x", 4)
    return _pooled(x, (kernel_size, strides or kernel_size, pads, dilation), ceil_mode, argmax_type)


@primitive("MaxPool3DWithArgmax")
def max_pool_3d_with_argmax(
    x: Tensor,
    *,
    ksize: Axes,
    strides: Axes,
    pads: Axes,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    data_format: Literal["NCDHW"] = "NCDHW",
    argmax_type: IndexType = torch.int64,
) -> tuple[Tensor, Tensor]:
    """An index counts within its channel."""
    expect_rank(x, "x", 5)
    return _pooled(x, (ksize, strides, pads, dilation), ceil_mode, argmax_type)


def unpooled(x: Tensor, grad: Tensor, argmax: Tensor, axes: int) -> Tensor:
    expect_shape(argmax, "argmax", grad.shape)
    flat = grad.new_zeros(x.shape).flatten(-axes)
    places = checked_indices(argmax, flat.shape[-1]).flatten(-axes)
    return flat.scatter_add(-1, places, grad.flatten(-axes)).reshape(x.shape)


@primitive("MaxPoolGradWithArgmaxV2")
def max_pool_grad_with_argmax_v2(
    x: Index,
    grad: Tensor,
    argmax: Index,
    *,
    kernel_size: Axes,
    strides: int | Sequence[int] | None = None,
    pads: Axes = 0,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    argmax_type: IndexType = torch.int64,
) -> Tensor:
    """The indices alone decide, so the window is not needed."""
    return unpooled(x, grad, argmax, 2)


@primitive("MaxPool3DGradWithArgmax")
def max_pool_3d_grad_with_argmax(
    x: Index,
    grad: Tensor,
    argmax: Index,
    *,
    ksize: Axes,
    strides: Axes,
    pads: Axes,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    data_format: Literal["NCDHW"] = "NCDHW",
) -> Tensor:
    """The indices alone decide, so the window is not needed."""
    return unpooled(x, grad, argmax, 3)


@primitive("AdaptiveMaxPool3D")
def adaptive_max_pool_3d(x: Tensor, output_size: Ints) -> tuple[Tensor, Tensor]:
    expect_rank(x, "x", 4, 5)
    wide = at_least_float32(x) if x.is_floating_point() else x.double()
    values, places = F.adaptive_max_pool3d(wide, as_ints(output_size, "output_size"), True)
    return values.to(x.dtype), places.to(torch.int32)


@primitive("AdaptiveAvgPool3D")
def adaptive_avg_pool_3d(x: Tensor, *, output_size: int | Sequence[int | None]) -> Tensor:
    expect_rank(x, "x", 4, 5)
    expect_dtype(x, "x", FLOATS)
    given = (output_size,) * 3 if isinstance(output_size, int) else output_size
    sizes = [x.shape[i - 3] if size in (None, -1) else size for i, size in enumerate(given)]
    return F.adaptive_avg_pool3d(at_least_float32(x), sizes).to(x.dtype)  # type: ignore[arg-type]
