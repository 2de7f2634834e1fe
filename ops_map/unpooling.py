"""2.x's primitives that pool adaptively, or that undo a pooling."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from ops_map.adaptive_pooling import adaptive_max, adaptive_mean, max_unpool
from ops_map.checks import as_shape, checked_indices, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import widen
from ops_map.later_windows import spatial_sizes, unpooled
from ops_map.registry import primitive
from ops_map.signatures import Axes, DataFormat, Index, Ints

VolumeFormat = Literal["NCDHW", "NDHWC"]


@primitive("AdaptiveMaxPool2D")
def adaptive_max_pool_2d(
    x: Tensor, *, output_size: int | Sequence[int | None]
) -> tuple[Tensor, Tensor]:
    sizes = (output_size,) * 2 if isinstance(output_size, int) else output_size
    return adaptive_max(x, output_size=sizes)


@primitive("AdaptiveMaxPool2DGrad")
def adaptive_max_pool_2d_grad(dy: Tensor, x: Index, argmax: Index) -> Tensor:
    return unpooled(x, dy, argmax, 2)


@primitive("AdaptiveMaxPool3DGrad")
def adaptive_max_pool_3d_grad(dy: Tensor, x: Index, argmax: Index) -> Tensor:
    return unpooled(x, dy, argmax, 3)


@primitive("AdaptiveAvgPool3DGrad", differentiable=False)
def adaptive_avg_pool_3d_grad(dy: Tensor, orig_input_shape: Ints) -> Tensor:
    wide = dy.double() if dy.dtype == torch.float64 else dy.float()
    x = wide.new_zeros(as_shape(orig_input_shape))
    return pullback(lambda x: adaptive_mean(x, output_size=dy.shape[-3:]), wide, x)[0].to(dy.dtype)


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
