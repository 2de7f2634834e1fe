"""Pooling to a given size, pooling by a norm, and unpooling, for one to three spatial axes."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Ints, Many
from ops_map.surrogates import at_least_float32


def _expect_windows(x: Tensor, axes: int) -> None:
    """The batch axis may be left out."""
    expect_rank(x, "x", axes + 1, axes + 2)
    expect_dtype(x, "x", FLOATS)


def _target(x: Tensor, output_size: Sequence[int | None]) -> Any:
    """None keeps an axis as it is. MindSpore pools a single axis only into equal parts."""
    axes = len(output_size)
    _expect_windows(x, axes)
    sizes = [output_size[i] or x.shape[i - axes] for i in range(axes)]
    if axes == 1 and x.shape[-1] % sizes[0]:
        raise ValueError(
            f"a width of {x.shape[-1]} does not split into {sizes[0]} equal parts.\n"
            "Choose an output_size that divides it."
        )
    return sizes


@operation("AdaptiveAvgPool")
def adaptive_mean(x: Tensor, *, output_size: Sequence[int | None]) -> Tensor:
    natives: Any = (F.adaptive_avg_pool1d, F.adaptive_avg_pool2d, F.adaptive_avg_pool3d)
    return natives[len(output_size) - 1](x, _target(x, output_size))


@operation("AdaptiveMaxPool")
def adaptive_max(x: Tensor, *, output_size: Sequence[int | None]) -> tuple[Tensor, Tensor]:
    """The values and their places. For volumes the places are int32."""
    axes = len(output_size)
    natives: Any = (F.adaptive_max_pool1d, F.adaptive_max_pool2d, F.adaptive_max_pool3d)
    values, places = natives[axes - 1](x, _target(x, output_size), return_indices=True)
    return values, places.to(torch.int32) if axes == 3 else places


@operation("MaxPool3d")
def max_pool_volumes(x: Tensor, **window: Any) -> Any:
    """The layer's form with a dilation or indices, which is torch's own."""
    _expect_windows(x, 3)
    return F.max_pool3d(x, **window)


@operation("LPPool")
def norm_pool(
    x: Tensor, *, norm_type: float, kernel_size: Any, stride: Any, ceil_mode: bool
) -> Tensor:
    _expect_windows(x, len(kernel_size))
    if len(kernel_size) == 1:
        return F.lp_pool1d(x, norm_type, kernel_size[0], stride, ceil_mode)
    return F.lp_pool2d(x, norm_type, kernel_size, stride, ceil_mode)


@operation("MaxUnpool")
def max_unpool(
    x: Tensor, indices: Index, *, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Tensor:
    """`output_size` may also list the batch and channel axes."""
    axes = len(kernel_size)
    expect_rank(x, "x", axes + 1, axes + 2)
    expect_shape(indices, "indices", x.shape)
    sizes = [
        (x.shape[i - axes] - 1) * stride[i] - 2 * padding[i] + kernel_size[i] for i in range(axes)
    ]
    if output_size:
        wanted = list(output_size[-axes:])
        fits = len(wanted) == axes and len(output_size) in (axes, x.ndim)
        if not fits or any(abs(wanted[i] - sizes[i]) >= stride[i] for i in range(axes)):
            raise ValueError(
                f"'output_size' must be less than one stride from {tuple(sizes)}, "
                f"but is {output_size}."
            )
        sizes = wanted
    places = checked_indices(indices, math.prod(sizes)).flatten(-axes)
    spread = x.new_zeros((*x.shape[:-axes], math.prod(sizes)))
    return spread.scatter(-1, places, x.flatten(-axes)).unflatten(-1, sizes)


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


@operation(
    "adaptive_avg_pool1d",
    ops="adaptive_avg_pool1d(input|input_x, output_size)",
    mint_nn="adaptive_avg_pool1d",
)
def adaptive_avg_pool1d(input: Tensor, output_size: int | Sequence[int]) -> Tensor:
    return F.adaptive_avg_pool1d(input, output_size)  # type: ignore[arg-type]


@operation(
    "adaptive_avg_pool3d",
    ops="adaptive_avg_pool3d(input|input_x, output_size)",
    mint_nn="adaptive_avg_pool3d",
)
def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int]) -> Tensor:
    return F.adaptive_avg_pool3d(input, output_size)  # type: ignore[arg-type]


@operation(
    "adaptive_max_pool1d",
    ops="adaptive_max_pool1d(input|input_x, output_size)",
    mint_nn="adaptive_max_pool1d",
)
def adaptive_max_pool1d(
    input: Tensor, output_size: int | Sequence[int], return_indices: bool = False
) -> Tensor | Many:
    return F.adaptive_max_pool1d(input, output_size, return_indices=return_indices)  # type: ignore[call-overload]


@operation(
    "adaptive_max_pool2d",
    ops="adaptive_max_pool2d(input|input_x, output_size, return_indices=False)",
    mint_nn="adaptive_max_pool2d",
)
def adaptive_max_pool2d(
    input: Tensor, output_size: int | Sequence[int], return_indices: bool = False
) -> Tensor | Many:
    return F.adaptive_max_pool2d(input, output_size, return_indices=return_indices)  # type: ignore[call-overload]


@operation(
    "lp_pool1d",
    hosted=INTEGERS,
    ops="lp_pool1d(x, norm_type, kernel_size, stride=None, ceil_mode=False)",
)
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    return F.lp_pool1d(x, norm_type, kernel_size, stride=stride, ceil_mode=ceil_mode)  # type: ignore[arg-type]


@operation(
    "lp_pool2d",
    hosted=INTEGERS,
    ops="lp_pool2d(x, norm_type, kernel_size, stride=None, ceil_mode=False)",
)
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    return F.lp_pool2d(x, norm_type, kernel_size, stride=stride, ceil_mode=ceil_mode)  # type: ignore[arg-type]


@operation("adaptive_avg_pool2d", mint_nn="adaptive_avg_pool2d")
def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    return F.adaptive_avg_pool2d(input, output_size)  # type: ignore[arg-type]
