"""Pooling."""

import inspect
from collections.abc import Sequence
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.function.conv_func import four_sides, only, six_sides
from ops_map.nn import adaptive_pooling, fractional_pooling, pooling
from ops_map.signatures import per_axis

__all__ = [
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "max_pool2d",
]


def max_pool2d(
    x: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    return call(
        pooling.max_pool_padded,
        x,
        kernel_size=kernel_size,
        stride=stride or kernel_size,
        padding=padding,
        dilation=dilation,
        ceil_mode=ceil_mode,
        return_indices=return_indices,
    )


def _avg_pool2d_of_1x(
    x: Tensor,
    kernel_size: Sizes = 1,
    strides: Sizes = 1,
    pad_mode: str = "valid",
    data_format: str = "NCHW",
) -> Tensor:
    return P.AvgPool(kernel_size, strides, pad_mode, data_format)(x)


def avg_pool2d(*args: Any, **keywords: Any) -> Any:
    named_old = [key for key in keywords if key in ("x", "strides", "pad_mode", "data_format")]
    is_old = named_old or (args[3:] and type(args[3]) is str)
    return (_avg_pool2d_of_1x if is_old else _avg_pool2d)(*args, **keywords)


def _avg_pool2d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    kernel, step = [(1, n, n) if isinstance(n, int) else (1, *n) for n in (kernel_size, stride)]
    sides = (0, 0, *((padding,) * 4 if isinstance(padding, int) else four_sides(padding)))
    pool = P.AvgPool3D(kernel, step, "pad", sides, ceil_mode, count_include_pad, divisor_override)
    return pool(input_x.expand_dims(2)).squeeze(2)


@also(x="input")
def adaptive_max_pool3d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Any:
    sizes = (output_size,) * 3 if isinstance(output_size, int) else output_size
    found = call(adaptive_pooling.adaptive_max, input, output_size=sizes)
    return found if return_indices else found[0]


def avg_pool1d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    if input_x.ndim != 3:
        raise located(ValueError, f"avg_pool1d needs 3 axes, but the input is {input_x.shape}.")
    sides = (0, 0, only(padding), padding if isinstance(padding, int) else padding[-1])
    window = ((1, only(kernel_size)), (1, only(stride)), sides, ceil_mode, count_include_pad)
    return avg_pool2d(input_x[:, :, None], *window).squeeze(2)


def avg_pool3d(
    input_x: Tensor,
    kernel_size: Sizes = 1,
    stride: Sizes = 1,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Tensor:
    window = (kernel_size, stride, "pad", six_sides(padding), ceil_mode, count_include_pad)
    return P.AvgPool3D(*window, divisor_override or 0)(input_x)


def _fractional(
    axes: int,
    x: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None,
    output_ratio: float | Sequence[float] | None,
    samples: Tensor | None,
) -> tuple[Tensor, Tensor]:
    title = f"fractional_max_pool{axes}d"
    if output_size is None:
        if output_ratio is None:
            raise located(ValueError, f"{title}: pass 'output_size' or 'output_ratio'.")
        ratios = output_ratio if isinstance(output_ratio, Sequence) else (output_ratio,) * axes
        if not all(0 < ratio < 1 for ratio in ratios):
            raise located(ValueError, f"{title}: 'output_ratio' must lie in (0, 1), not {ratios}.")
        output_size = [int(n * ratio) for n, ratio in zip(x.shape[-axes:], ratios, strict=True)]
    return call(
        fractional_pooling.fractional_max,
        *(x, samples),
        kernel_size=per_axis(axes)("kernel_size", kernel_size),
        output_size=per_axis(axes)("output_size", output_size),
    )


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    found = _fractional(2, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    found = _fractional(3, input, kernel_size, output_size, output_ratio, _random_samples)
    return found if return_indices else found[0]


# Programs read the signature to learn which release they run on.
avg_pool2d.__signature__ = inspect.signature(_avg_pool2d)  # type: ignore[attr-defined]
