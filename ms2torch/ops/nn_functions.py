"""2.x's activations, convolution, pooling and resizing as functions."""

import inspect
import math
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.ops import generated as P
from ms2torch.ops.composites import sampler
from ops_map import activations, functional_layers, linear_algebra, pooling, resizing
from ops_map.generations import means_old

relu6, selu, mish, softsign = P.ReLU6(), P.SeLU(), P.Mish(), P.Softsign()
hardswish, hardsigmoid, fast_gelu, prelu = P.HSwish(), P.HSigmoid(), P.FastGeLU(), P.PReLU()


def gelu(input: Any, approximate: str = "none") -> Any:
    if approximate not in ("none", "tanh"):
        raise located(ValueError, f"gelu: 'approximate' is 'none' or 'tanh', not {approximate!r}.")
    return call(activations.gelu if approximate == "tanh" else activations.exact_gelu, input)


def leaky_relu(input: Any, alpha: float = 0.2) -> Any:
    return call(activations.leaky_relu, input, alpha=alpha)


def elu(input_x: Any, alpha: float = 1.0) -> Any:
    return call(activations.elu, input_x, alpha=alpha)


def logsigmoid(x: Any) -> Any:
    return call(activations.log_sigmoid, x)


def softplus(input: Any, beta: float = 1, threshold: float = 20) -> Any:
    return call(functional_layers.softplus, input, beta=beta, threshold=threshold)


def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0) -> Any:
    return input.clamp(min_val, max_val)


def glu(x: Any, axis: int = -1) -> Any:
    values, gates = P.Split(axis, 2)(x)
    return values * gates.sigmoid()


def dense(input: Any, weight: Any, bias: Any = None) -> Any:
    return call(linear_algebra.dense, input, weight, bias)


def layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    return call(functional_layers.layer_norm, input, normalized_shape, weight, bias, eps=eps)


def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    lengths = x1.norm(dim=dim) * x2.norm(dim=dim)
    return (x1 * x2).sum(dim) / lengths.clamp(eps)


def _dropout_and_mask(x: Any, p: float, seed0: int = 0, seed1: int = 0) -> Any:
    return P.Dropout(1.0 - p, seed0, seed1)(x)


def _dropout(x: Any, p: float, training: bool = True, seed: int | None = None) -> Any:
    if not isinstance(training, bool):
        raise located(TypeError, f"dropout: 'training' must be a bool, not {training!r}.")
    return sampler(P.Dropout, seed, 1.0 - p)(x)[0] if training else x


def dropout(input: Any, p: float = 0.5, *args: Any, **keywords: Any) -> Any:
    """`p` is the share to drop. Before 2.0, seeds follow it and the mask is returned too."""
    if "seed0" in keywords or "seed1" in keywords:
        return _dropout_and_mask(input, p, *args, **keywords)
    is_old = not keywords and not (args and type(args[0]) is bool) and means_old("dropout_pair")
    return (_dropout_and_mask if is_old else _dropout)(input, p, *args, **keywords)


def _sides(padding: Any) -> Any:
    """Top, bottom, left and right, from an amount for each axis."""
    if isinstance(padding, int) or len(padding) > 2:
        return padding if isinstance(padding, int) else tuple(padding)
    return (padding[0], padding[0], padding[-1], padding[-1])


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    channels, kernel = weight.shape[0], weight.shape[2:]
    convolve = P.Conv2D(channels, kernel, 1, pad_mode, _sides(padding), stride, dilation, groups)
    output = convolve(input, weight)
    return output if bias is None else call(linear_algebra.bias_add, output, bias)


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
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


def avg_pool2d(
    input_x: Any,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Any:
    kernel, step = [(1, n, n) if isinstance(n, int) else (1, *n) for n in (kernel_size, stride)]
    sides = (0, 0, *((padding,) * 4 if isinstance(padding, int) else _sides(padding)))
    pool = P.AvgPool3D(kernel, step, "pad", sides, ceil_mode, count_include_pad, divisor_override)
    return pool(input_x.expand_dims(2)).squeeze(2)


def adaptive_avg_pool2d(input: Any, output_size: Any) -> Any:
    return P.AdaptiveAvgPool2D(output_size)(input)


def pixel_shuffle(input: Any, upscale_factor: int) -> Any:
    return call(functional_layers.pixel_shuffle, input, factor=upscale_factor, inverse=False)


def pixel_unshuffle(input: Any, downscale_factor: int) -> Any:
    return call(functional_layers.pixel_shuffle, input, factor=downscale_factor, inverse=True)


def pad(
    input_x: Any,
    padding: Any = None,
    mode: str = "constant",
    value: Any = None,
    *,
    paddings: Any = None,
) -> Any:
    """Amounts from the last axis backwards; or, as in 1.x, a pair for each axis from the first."""
    padding = paddings if padding is None else padding
    if isinstance(padding, (tuple, list)) and padding and isinstance(padding[0], (tuple, list)):
        if len(padding) != input_x.ndim:
            raise located(ValueError, f"pad: {padding} needs a pair per axis of {input_x.shape}.")
        padding = [amount for pair in padding[::-1] for amount in pair]
    return call(functional_layers.pad, input_x, padding, value, mode=mode)


def _resize_linearly(
    x: Any,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    coordinate_transformation_mode: str = "align_corners",
    mode: str = "linear",
) -> Any:
    """1.x's interpolate. `roi` has no effect there either."""
    how = coordinate_transformation_mode
    if how not in ("align_corners", "half_pixel", "asymmetric") or (mode, x.ndim) not in (
        ("linear", 3),
        ("bilinear", 4),
    ):
        raise located(ValueError, f"interpolate: no {mode!r} with {how!r} for shape {x.shape}.")
    if (scales is None) == (sizes is None):
        raise located(ValueError, "interpolate: pass either 'scales' or 'sizes'.")
    sizes = sizes or [int(n * scale) for n, scale in zip(x.shape[2:], scales[2:], strict=True)]
    resized = call(
        resizing.resize_bilinear_v2,
        x if x.ndim == 4 else x.expand_dims(2),
        sizes if x.ndim == 4 else (1, *sizes),
        align_corners=how == "align_corners",
        half_pixel_centers=how == "half_pixel",
    )
    return resized if x.ndim == 4 else resized.squeeze(2)


def _resize(
    x: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Any:
    if (size is None) == (scale_factor is None):
        raise located(ValueError, "interpolate: pass either 'size' or 'scale_factor'.")
    scales = (
        (scale_factor,) * (x.ndim - 2) if isinstance(scale_factor, (int, float)) else scale_factor
    )
    if scales is not None and (recompute_scale_factor or mode == "area"):
        size = [math.floor(n * scale) for n, scale in zip(x.shape[2:], scales, strict=True)]
        scales = None
    return call(
        functional_layers.interpolate,
        x,
        size,
        scales=scales,
        mode=mode,
        align_corners=align_corners,
    )


def interpolate(input: Any, *args: Any, **keywords: Any) -> Any:
    is_old = "sizes" in keywords or "scales" in keywords or (args[2:] and type(args[2]) is not str)
    return (_resize_linearly if is_old else _resize)(input, *args, **keywords)


# Programs read the signature to learn which release they run on.
interpolate.__signature__ = inspect.signature(_resize)  # type: ignore[attr-defined]


def grid_sample(
    input: Any,
    grid: Any,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
    *,
    interpolation_mode: str | None = None,
) -> Any:
    return call(
        functional_layers.grid_sample,
        input,
        grid,
        mode=interpolation_mode or mode,
        padding_mode=padding_mode,
        align_corners=bool(align_corners),
    )


__all__ = [
    name
    for name, value in list(globals().items())
    if name not in ("sampler", "P")
    and not name.startswith("_")
    and getattr(value, "__module__", "").startswith("ms2torch.ops.")
]
