"""Pooling that gives the places of its maxima, and what undoes it."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_shape, checked_indices, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import INTEGERS, widen
from ops_map.generations import means_old
from ops_map.nn.adaptive_pooling import adaptive_max, adaptive_mean, max_unpool
from ops_map.nn.pooling import ValidOrSame, avg_pool_grad
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, DataFormat, Index, IndexType, Ints, Many, Pair
from ops_map.surrogates import at_least_float32
from ops_map.windows import spatial_sizes

VolumeFormat = Literal["NCDHW", "NDHWC"]


@primitive("AdaptiveMaxPool2D")
def adaptive_max_pool_2d(
    x: Tensor, *, output_size: int | Sequence[int | None], return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """Before 2.0 the indices are left out, unless `return_indices` asks for them."""
    sizes = (output_size,) * 2 if isinstance(output_size, int) else output_size
    found = adaptive_max(x, output_size=sizes)
    return found if return_indices or not means_old("adaptive_indices") else found[0]


@primitive("AdaptiveMaxPool2DGrad")
def adaptive_max_pool_2d_grad(dy: Tensor, x: Index, argmax: Index) -> Tensor:
    return unpooled(x, dy, argmax, 2)


@primitive("AdaptiveMaxPool3DGrad")
def adaptive_max_pool_3d_grad(dy: Tensor, x: Index, argmax: Index) -> Tensor:
    return unpooled(x, dy, argmax, 3)


@primitive("AdaptiveAvgPool3DGrad", differentiable=False)
def adaptive_avg_pool_3d_grad(dy: Tensor, orig_input_shape: Ints) -> Tensor:
    return _adaptive_mean_gradient(dy, orig_input_shape, 3)


@primitive("AdaptiveAvgPool2DGrad", differentiable=False)
def adaptive_avg_pool_2d_grad(input_grad: Tensor, orig_input_shape: Ints) -> Tensor:
    return _adaptive_mean_gradient(input_grad, orig_input_shape, 2)


@primitive("AvgPoolGradV1", also=("AvgPoolGradGe",), differentiable=False)
def avg_pool_grad_v1(
    orig_input_shape: Ints,
    input_grad: Tensor,
    *,
    kernel_size: Pair = 1,
    strides: Pair = 1,
    pad_mode: ValidOrSame = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    return avg_pool_grad(
        *(input_grad.new_zeros(as_shape(orig_input_shape)), input_grad, input_grad),
        kernel_size=kernel_size,
        strides=strides,
        pad_mode=pad_mode,
        data_format=data_format,
    )


def _adaptive_mean_gradient(dy: Tensor, orig_input_shape: Ints, axes: int) -> Tensor:
    wide = dy.double() if dy.dtype == torch.float64 else dy.float()
    x = wide.new_zeros(as_shape(orig_input_shape))
    (dx,) = pullback(lambda x: adaptive_mean(x, output_size=dy.shape[-axes:]), wide, x)
    # A sum that does not fit wraps from int64. From a float, its value would be undefined.
    return (dx.long() if dy.dtype in INTEGERS else dx).to(dy.dtype)


def _unpool(x: Tensor, argmax: Tensor, window: Sequence[Any], shape: Any, layout: str) -> Tensor:
    axes = len(layout) - 2
    expect_rank(x, "x", axes + 2)
    kernel, strides, pads = [spatial_sizes(sizes, axes) for sizes in window]
    last = layout[-1] == "C"
    wide, at = [t.movedim(-1, 1) if last else t for t in (widen(x, modular=True), argmax)]
    sizes = shape[1:-1] if last else shape[2:]
    strides = strides if all(strides) else kernel
    y = max_unpool(wide, at, kernel_size=kernel, stride=strides, padding=pads, output_size=sizes)
    return (y.movedim(1, -1) if last else y).to(x.dtype)


@primitive("MaxUnpool2D")
def max_unpool_2d(
    x: Tensor,
    argmax: Index,
    *,
    ksize: Axes,
    strides: Axes = 0,
    pads: Axes = 0,
    output_shape: Axes = (),
    data_format: DataFormat = "NCHW",
) -> Tensor:
    return _unpool(x, argmax, (ksize, strides, pads), output_shape, data_format)


@primitive("MaxUnpool3D")
def max_unpool_3d(
    x: Tensor,
    argmax: Index,
    *,
    ksize: Axes,
    strides: Axes = 0,
    pads: Axes = 0,
    output_shape: Axes = (),
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    return _unpool(x, argmax, (ksize, strides, pads), output_shape, data_format)


@primitive("MaxUnpool2DGrad", also=("MaxUnpool3DGrad",))
def max_unpool_grad(
    x: Index,
    grads: Tensor,
    argmax: Index,
    *,
    ksize: Axes,
    strides: Axes = 0,
    pads: Axes = 0,
    output_shape: Axes = (),
    data_format: Literal["NCHW", "NHWC", "NCDHW", "NDHWC"] = "NCHW",
) -> Tensor:
    """The indices alone decide, so the window is not needed."""
    expect_shape(argmax, "argmax", x.shape)
    last = data_format[-1] == "C"
    wide, at = [t.movedim(-1, 1) if last else t for t in (widen(grads, modular=True), argmax)]
    flat = wide.flatten(2)
    found = flat.gather(2, checked_indices(at, flat.shape[2]).flatten(2)).reshape(at.shape)
    return (found.movedim(1, -1) if last else found).to(grads.dtype)


def _pooled(
    x: Tensor, window: Sequence[Axes], ceil_mode: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    native: Any = F.max_pool2d if x.ndim == 4 else F.max_pool3d
    wide = at_least_float32(x) if x.is_floating_point() else x.double()
    places = native(
        wide.detach(), *[spatial_sizes(s, x.ndim - 2) for s in window], ceil_mode, True
    )[1]
    return x.flatten(2).gather(2, places.flatten(2)).reshape(places.shape), places.to(dtype)


@primitive("MaxPoolWithArgmaxV2", also=("MaxPoolWithIndices", "MaxPoolWithMask"))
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
    """An index counts within its channel. MaxPoolWithMask's opaque mask is the indices too."""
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


@primitive("MaxPoolGradWithArgmaxV2", also=("MaxPoolGradWithIndices", "MaxPoolGradWithMask"))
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


@operation(
    "max_pool3d",
    hosted=INTEGERS,
    ops="max_pool3d(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, "
    "return_indices=False)",
)
def max_pool3d(
    x: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | Many:
    return F.max_pool3d(  # type: ignore[call-overload]
        x,
        kernel_size,
        stride=stride,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_indices=return_indices,
    )


@operation("max_pool2d", hosted=INTEGERS, mint_nn="max_pool2d")
def max_pool2d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | Many:
    return F.max_pool2d(  # type: ignore[call-overload]
        input,
        kernel_size,
        stride=stride,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_indices=return_indices,
    )


@operation("max_unpool2d", mint_nn="max_unpool2d")
def max_unpool2d(
    input: Tensor,
    indices: Index,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    output_size: int | Sequence[int] | None = None,
) -> Tensor:
    return _spread(2, input, indices, (kernel_size, stride, padding), output_size)


def _spread(axes: int, x: Tensor, indices: Tensor, window: Sequence[Any], sizes: Any) -> Tensor:
    """In torch's own kernels, threads race for a place that is listed twice."""
    kernel, stride, padding = window
    window = [spatial_sizes(given, axes) for given in (kernel, stride or kernel, padding)]
    kernel, stride, padding = [given * axes if len(given) == 1 else given for given in window]
    return max_unpool(
        x, indices, kernel_size=kernel, stride=stride, padding=padding, output_size=sizes
    )


@operation(
    "max_unpool1d",
    ops="max_unpool1d(x, indices, kernel_size, stride=None, padding=0, output_size=None)",
)
def unpool_1d(
    x: Tensor,
    indices: Index,
    kernel_size: Axes,
    stride: Axes | None,
    padding: Axes,
    output_size: Sequence[int] | None,
) -> Tensor:
    sizes = output_size[-1:] if output_size else None
    return _spread(1, x, indices.long(), (kernel_size, stride, padding), sizes)


@operation(
    "max_unpool2d",
    ops="max_unpool2d(x, indices, kernel_size, stride=None, padding=0, output_size=None)",
)
def unpool_2d(
    x: Tensor,
    indices: Index,
    kernel_size: Axes,
    stride: Axes | None,
    padding: Axes,
    output_size: Sequence[int] | None,
) -> Tensor:
    sizes = output_size[-2:] if output_size else None
    return _spread(2, x, indices.long(), (kernel_size, stride, padding), sizes)


@operation(
    "max_unpool3d",
    ops="max_unpool3d(x, indices, kernel_size, stride=None, padding=0, output_size=None)",
)
def unpool_3d(
    x: Tensor,
    indices: Index,
    kernel_size: Axes,
    stride: Axes | None,
    padding: Axes,
    output_size: Sequence[int] | None,
) -> Tensor:
    sizes = output_size[-3:] if output_size else None
    return _spread(3, x, indices.long(), (kernel_size, stride, padding), sizes)
