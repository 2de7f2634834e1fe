"""Pooling and its gradients, for two or three spatial axes."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import shortcuts
from ops_map.checks import (
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
)
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.registry import operation, primitive
from ops_map.signatures import (
    DataFormat,
    Index,
    Ints,
    NonNegativeInt,
    Pair,
    one_of,
    per_axis,
    positive,
    whole,
)
from ops_map.windows import (
    Padding,
    SixSides,
    Triple,
    VolumeFormat,
    amounts,
    as_sizes,
    channels_first,
    check_padding,
    last_axis_first,
    restore_format,
    window_counts,
    window_padding,
)


def _inner_pair(name: str, value: Any) -> tuple[int, ...]:
    """The gradients of MaxPoolWithArgmax are also given their sizes as (1, height, width, 1)."""
    if not isinstance(value, int) and len(value) == 4 and value[0] == value[3] == 1:
        value = value[1:3]
    return per_axis(2)(name, value)


def _volume_sides(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str):  # 1.3 has the format in this place.
        one_of("NCDHW")("data_format", value)
        value = 0
    if not isinstance(value, int) and len(value) == 3:
        value = [amount for amount in value for _ in range(2)]
    return amounts(6)(name, value)


def _output_size(name: str, value: Any) -> tuple[int | None, ...]:
    sizes = (value, value) if isinstance(value, int) else tuple(value)
    if len(sizes) != 2:
        raise ValueError(f"'{name}' must be an int, or two that may be None, but is {value!r}.")
    positive(name, whole(name, [size for size in sizes if size is not None]))
    return sizes


InnerPair: TypeAlias = Annotated[int | Sequence[int], _inner_pair]
VolumeSides: TypeAlias = Annotated[int | Sequence[int] | str, _volume_sides]
ValidOrSame: TypeAlias = Literal["VALID", "SAME"]
PoolPadMode: TypeAlias = Literal["VALID", "SAME", "PAD"]


def _padding(x: Tensor, kernel: Any, strides: Any, pad_mode: str, sides: Any) -> Padding:
    expect_dtype(x, "x", FLOATS)
    return window_padding(x.shape[2:], kernel, strides, pad_mode, sides)


def _images(x: Tensor, data_format: str) -> Tensor:
    expect_rank(x, "x", 4)
    return channels_first(x, data_format)


def _is_native(pairs: Padding, kernel: Any) -> bool:
    """Whether torch's pooling can do this padding itself."""
    return all(
        before == after and 2 * before <= kernel[i] for i, (before, after) in enumerate(pairs)
    )


def _overhang(x: Tensor, kernel: Any, strides: Any, pairs: Padding) -> Padding:
    """What `ceil_mode` adds: room for one more window, if that would start within the input."""
    counts = window_counts(x.shape[2:], kernel, strides, pairs)
    ends = []
    for i, (before, after) in enumerate(pairs):
        start, end = counts[i] * strides[i], before + x.shape[2 + i]
        missing = start + kernel[i] - end - after
        ends.append((0, missing if start < end and missing < strides[i] else 0))
    return ends


def _largest(
    x: Tensor, kernel: Any, strides: Any, pad_mode: str, sides: Any = None, ceil_mode: bool = False
) -> Tensor:
    pairs = _padding(x, kernel, strides, pad_mode, sides)
    native: Any = F.max_pool2d if len(kernel) == 2 else F.max_pool3d
    if shortcuts.takes_shortcuts(x) and len(kernel) == 2 and shortcuts.suits_channels_last(x):
        native = shortcuts.max_pool2d
    if _is_native(pairs, kernel):
        return native(x, kernel, strides, [pair[0] for pair in pairs], 1, ceil_mode)
    if ceil_mode:
        ends = _overhang(x, kernel, strides, pairs)
        pairs = [(before, after + ends[i][1]) for i, (before, after) in enumerate(pairs)]
    return native(F.pad(x, last_axis_first(pairs), value=-torch.inf), kernel, strides)


def _argmax(x: Tensor, kernel: Any, strides: Any, pad_mode: str) -> Tensor:
    """Where each window's first largest value is, among all the values of its batch item."""
    expect_rank(x, "x", len(kernel) + 2)
    pairs = _padding(x, kernel, strides, pad_mode, None)
    native = F.max_pool2d if len(kernel) == 2 else F.max_pool3d
    padded = F.pad(x.detach(), last_axis_first(pairs), value=-torch.inf)
    within = native(padded, kernel, strides, return_indices=True)[1]
    found = torch.arange(x.shape[1], device=x.device).reshape([-1] + [1] * len(kernel))
    for axis, (before, _) in enumerate(pairs, 2):
        cell = within // math.prod(padded.shape[axis + 1 :]) % padded.shape[axis] - before
        # Padding wins only in a window of -inf, whose first real cell is then the nearest.
        found = found * x.shape[axis] + cell.clamp(0, x.shape[axis] - 1)
    return found


def _picked(x: Tensor, argmax: Tensor) -> Tensor:
    return x.flatten(1).gather(1, argmax.flatten(1)).reshape(argmax.shape)


def _picked_gradient(x: Tensor, out: Tensor, grad: Tensor, *window: Any) -> Tensor:
    expect_shape(grad, "grad", x.shape)
    argmax = _argmax(x, *window)
    expect_shape(out, "out", argmax.shape)
    return _picked(grad, argmax)


def _checked_argmax(x: Tensor, argmax: Tensor, kernel: Any, strides: Any, pad_mode: str) -> Tensor:
    expect_rank(x, "x", 4)
    pairs = _padding(x, kernel, strides, pad_mode, None)
    counts = window_counts(x.shape[2:], kernel, strides, pairs)
    expect_shape(argmax, "argmax", (*x.shape[:2], *counts))
    return checked_indices(argmax, math.prod(x.shape[1:]))


def _mean(
    x: Tensor,
    kernel: Any,
    strides: Any,
    pad_mode: str,
    sides: Any = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    divisor: int = 0,
) -> Tensor:
    pairs = _padding(x, kernel, strides, pad_mode, sides)
    native = F.avg_pool2d if len(kernel) == 2 else F.avg_pool3d
    dtype = x.dtype
    if len(kernel) == 3 and x.device.type == "cpu" and x.element_size() == 2:
        x = x.float()  # avg_pool3d has no half-precision kernel there.
    # avg_pool3d also refuses an input smaller than the kernel, however it is padded.
    if _is_native(pairs, kernel) and all(x.shape[2 + i] >= size for i, size in enumerate(kernel)):
        before = [pair[0] for pair in pairs]
        return native(x, kernel, strides, before, ceil_mode, count_include_pad, divisor or None).to(
            dtype
        )
    counted = x.new_ones((1, 1, *x.shape[2:]))
    counted = F.pad(counted, last_axis_first(pairs), value=float(count_include_pad))
    padded = F.pad(x, last_axis_first(pairs))
    if ceil_mode:
        ends = last_axis_first(_overhang(x, kernel, strides, pairs))
        padded, counted = F.pad(padded, ends), F.pad(counted, ends)
    result = native(padded, kernel, strides, divisor_override=divisor or None)
    return (result if divisor else result / native(counted, kernel, strides)).to(dtype)


def _pool_gradient(forward: Any, x: Tensor, out: Tensor, dout: Tensor) -> Tensor:
    expect_same_dtype(x, dout)
    expect_shape(dout, "dout", out.shape)
    return pullback(forward, dout, x.detach())[0]


@primitive("MaxPool", also=("MaxPoolV1",))
def max_pool(
    x: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """The stride defaults to 1, not to the kernel's size. 'same' may pad one side more."""
    result = _largest(_images(x, data_format), kernel_size, strides, pad_mode)
    return restore_format(result, data_format)


@primitive("MaxPoolGrad", also=("MaxPoolGradV1",))
def max_pool_grad(
    x: Tensor,
    out: Tensor,
    dout: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        return max_pool(
            x, kernel_size=kernel_size, strides=strides, pad_mode=pad_mode, data_format=data_format
        )

    return _pool_gradient(forward, x, out, dout)


@primitive("AvgPool", also=("AvgPoolV1",))
def avg_pool(
    x: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    """The stride defaults to 1, and the padding of 'same' is left out of each mean."""
    result = _mean(_images(x, data_format), kernel_size, strides, pad_mode)
    return restore_format(result, data_format)


@primitive("AvgPoolGrad")
def avg_pool_grad(
    x: Tensor,
    out: Tensor,
    dout: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: DataFormat = "NCHW",
) -> Tensor:
    def forward(x: Tensor) -> Tensor:
        return avg_pool(
            x, kernel_size=kernel_size, strides=strides, pad_mode=pad_mode, data_format=data_format
        )

    return _pool_gradient(forward, x, out, dout)


@primitive("MaxPoolGradGrad")
def max_pool_grad_grad(
    x: Tensor,
    out: Tensor,
    grad: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
) -> Tensor:
    return _picked_gradient(x, out, grad, kernel_size, strides, pad_mode)


@primitive("MaxPoolWithArgmax")
def max_pool_with_argmax(
    x: Tensor,
    *,
    kernel_size: Pair = (1, 1),
    strides: Pair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: Literal["NCHW"] = "NCHW",
) -> tuple[Tensor, Tensor]:
    """An index runs over the channels too. On Ascend, MindSpore gives an opaque mask instead."""
    argmax = _argmax(x, kernel_size, strides, pad_mode)
    return _picked(x, argmax), argmax.to(torch.int32)


@primitive("MaxPoolGradWithArgmax")
def max_pool_grad_with_argmax(
    x: Tensor,
    dout: Tensor,
    argmax: Index,
    *,
    kernel_size: InnerPair = (1, 1),
    strides: InnerPair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
) -> Tensor:
    argmax = _checked_argmax(x, argmax, kernel_size, strides, pad_mode)
    expect_shape(dout, "dout", argmax.shape)
    return pullback(lambda x: _picked(x, argmax), dout, dout.new_zeros(x.shape))[0]


@primitive("MaxPoolGradGradWithArgmax")
def max_pool_grad_grad_with_argmax(
    x: Tensor,
    grad: Tensor,
    argmax: Index,
    *,
    kernel_size: InnerPair = (1, 1),
    strides: InnerPair = (1, 1),
    pad_mode: ValidOrSame = "VALID",
) -> Tensor:
    """The result has the shape of `argmax`, as from 2.0 on; 1.3 declares that of `x`."""
    expect_shape(grad, "grad", x.shape)
    return _picked(grad, _checked_argmax(x, argmax, kernel_size, strides, pad_mode))


def _check_max_pool3d(pad_mode: str, pad_list: Any, ceil_mode: Any = None, **_: Any) -> None:
    check_padding(pad_mode, pad_list)
    if ceil_mode is not None and pad_mode != "PAD":
        raise ValueError(f"'ceil_mode' needs pad_mode='pad', not {pad_mode!r}.")


_FOUR_ARGUMENTS = ("kernel_size", "strides", "pad_mode", "data_format")


@primitive("MaxPool3D", check=_check_max_pool3d, older_order=_FOUR_ARGUMENTS)
def max_pool3d(
    x: Tensor,
    *,
    kernel_size: Triple = (1, 1, 1),
    strides: Triple = (1, 1, 1),
    pad_mode: PoolPadMode = "VALID",
    pad_list: VolumeSides = (0, 0, 0, 0, 0, 0),
    ceil_mode: bool | None = None,
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    expect_rank(x, "x", 5)
    return _largest(x, kernel_size, strides, pad_mode, pad_list, bool(ceil_mode))


@primitive("MaxPool3DGrad", check=_check_max_pool3d, older_order=_FOUR_ARGUMENTS)
def max_pool3d_grad(
    x: Tensor,
    out: Tensor,
    dout: Tensor,
    *,
    kernel_size: Triple = (1, 1, 1),
    strides: Triple = (1, 1, 1),
    pad_mode: PoolPadMode = "VALID",
    pad_list: VolumeSides = (0, 0, 0, 0, 0, 0),
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    expect_rank(x, "x", 5)
    return _pool_gradient(
        lambda x: _largest(x, kernel_size, strides, pad_mode, pad_list), x, out, dout
    )


@primitive("MaxPool3DGradGrad")
def max_pool3d_grad_grad(
    x: Tensor,
    out: Tensor,
    grad: Tensor,
    *,
    kernel_size: Triple = (1, 1, 1),
    strides: Triple = (1, 1, 1),
    pad_mode: ValidOrSame = "VALID",
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    return _picked_gradient(x, out, grad, kernel_size, strides, pad_mode)


@primitive("AvgPool3D", check=check_padding)
def avg_pool3d(
    x: Tensor,
    *,
    kernel_size: Triple = (1, 1, 1),
    strides: Triple = (1, 1, 1),
    pad_mode: PoolPadMode = "VALID",
    pad: SixSides = (0, 0, 0, 0, 0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: NonNegativeInt = 0,
    data_format: VolumeFormat = "NCDHW",
) -> Tensor:
    """Unlike in AvgPool, the padding of 'same' counts by default."""
    expect_rank(x, "x", 5)
    return _mean(
        x, kernel_size, strides, pad_mode, pad, ceil_mode, count_include_pad, divisor_override
    )


@primitive("AvgPool3DGrad")
def avg_pool3d_grad(
    input_size: Ints,
    dout: Tensor,
    *,
    kernel_size: Triple = (1, 1, 1),
    strides: Triple = (1, 1, 1),
    pads: SixSides = (0, 0, 0, 0, 0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: NonNegativeInt = 0,
    data_format: VolumeFormat = "NCDHW",
    pad_mode: PoolPadMode = "PAD",
) -> Tensor:
    sides = pads if pad_mode == "PAD" else None

    def forward(x: Tensor) -> Tensor:
        return _mean(
            x, kernel_size, strides, pad_mode, sides, ceil_mode, count_include_pad, divisor_override
        )

    expect_dtype(dout, "dout", FLOATS)
    return pullback(forward, dout, dout.new_zeros(as_sizes(input_size, "input_size", 5)))[0]


@primitive("AdaptiveAvgPool2D", ops="adaptive_avg_pool2d(input|input_x, output_size)")
def adaptive_avg_pool2d(
    x: Tensor, *, output_size: Annotated[int | Sequence[int | None], _output_size]
) -> Tensor:
    expect_rank(x, "x", 3, 4)
    expect_dtype(x, "x", FLOATS)
    wanted: Any = output_size
    return F.adaptive_avg_pool2d(x, (wanted[0] or x.shape[-2], wanted[1] or x.shape[-1]))


@operation("MaxPool")
def max_pool_padded(x: Tensor, **window: Any) -> Any:
    """The layers' form with explicit padding, which is torch's own."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", FLOATS)
    return F.max_pool2d(x, **window)


@operation("AvgPool")
def avg_pool_padded(x: Tensor, **window: Any) -> Tensor:
    """The layers' form with the options of AvgPool3D, for images."""
    expect_rank(x, "x", 4)
    return _mean(x, **window)


@operation("avg_pool1d", hosted=INTEGERS, mint_nn="avg_pool1d")
def avg_pool1d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    return F.avg_pool1d(input, kernel_size, stride, padding, ceil_mode, count_include_pad)  # type: ignore[arg-type]


@operation("avg_pool2d", hosted=INTEGERS, mint_nn="avg_pool2d")
def avg_pool2d(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return F.avg_pool2d(
        input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override  # type: ignore[arg-type]
    )  # fmt: skip


@operation("avg_pool3d", hosted=INTEGERS, mint_nn="avg_pool3d")
def avg_pool3d_ext(
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    return F.avg_pool3d(
        input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override  # type: ignore[arg-type]
    )  # fmt: skip
