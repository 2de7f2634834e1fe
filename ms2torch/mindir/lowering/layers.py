"""Products, convolutions, pooling, normalisation and resizing."""

import functools
import math
from typing import Any

import torch

from ms2torch.mindir.lowering import arrays, reductions
from ms2torch.mindir.lowering.builder import LOWERINGS, Builder, Unwritable, Value, lowers

_SAVED = Unwritable("the statistics that a normalisation saves for its gradient")


@lowers("mm")
def mm(g: Builder, x: Value, y: Value) -> Value:
    return g("MatMul", x, y)


@lowers("bmm")
def bmm(g: Builder, x: Value, y: Value) -> Value:
    return g("BatchMatMul", x, y)


@lowers("linalg_inv_ex")
def inverse(g: Builder, x: Value, check_errors: bool = False) -> tuple[Value, Any]:
    """MindSpore's own kernel raises for a singular matrix, so torch's status is always 0."""
    status = arrays.full_in(g, torch.int32, g.sizes(x)[:-2], 0)
    return g("MatrixInverse", x, adjoint=False, examples=x.examples), status


@lowers("addmm")
def addmm(g: Builder, base: Value, x: Value, y: Value, beta: Any = 1, alpha: Any = 1) -> Value:
    product = LOWERINGS["mul"](g, mm(g, x, y), alpha) if alpha != 1 else mm(g, x, y)
    return LOWERINGS["add"](g, product, base, beta) if beta else product


@lowers("linear")
def linear(g: Builder, x: Value, weight: Value, bias: Value | None = None) -> Value:
    rows = g.reshape(weight, [-1, weight.shape[-1]]) if weight.ndim == 1 else weight
    y = g("MatMul", g.reshape(x, [-1, rows.shape[1]]), rows, transpose_b=True)
    if bias is not None:
        y = g("BiasAdd" if bias.shape == rows.shape[:1] else "Add", y, bias)
    return g.reshape(y, [*g.sizes(x)[:-1], *weight.shape[:-1]])


def _each(value: Any, rank: int) -> tuple[int, ...]:
    items = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if any(isinstance(item, Value) for item in items):
        raise Unwritable("a window that depends on an open size")
    return items * (rank // len(items))


@lowers("convolution")
def convolution(
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
) -> Value:
    rank = x.ndim - 2
    stride, dilation = _each(stride, rank), _each(dilation, rank)
    if any(isinstance(width, Value) for width in padding) and not transposed:
        x, padding = arrays.pad(g, x, [w for w in padding[::-1] for _ in "ab"]), [0]
    padding, extra = _each(padding, rank), _each(output_padding, rank)
    if rank == 1:
        x, weight = arrays.unsqueeze(g, x, 2), arrays.unsqueeze(g, weight, 2)
        stride, dilation, padding, extra = (1, *stride), (1, *dilation), (0, *padding), (0, *extra)
    if transposed:
        y = _transposed(g, x, weight, stride, padding, dilation, extra, groups)
    else:
        y = _convolved(g, x, weight, stride, padding, dilation, groups)
    if bias is not None:
        y = g("BiasAdd", y, bias, data_format="NCDHW" if rank == 3 else "NCHW")
    return arrays.squeeze(g, y, 2) if rank == 1 else y


def _window(kernel: Any, padding: Any, dilation: Any, groups: int) -> dict[str, Any]:
    sides = tuple(width for width in padding for _ in "ab")
    return {
        "kernel_size": kernel,
        "mode": 1,
        "pad_mode": "pad",
        "pad": sides,
        "pad_list": sides,
        "group": groups,
        "groups": groups,
        "format": "NCHW" if len(kernel) == 2 else "NCDHW",
        "dilation": (1, 1, *dilation),
    }


def _convolved(
    g: Builder, x: Value, weight: Value, stride: Any, padding: Any, dilation: Any, groups: int
) -> Value:
    window = _window(weight.shape[2:], padding, dilation, groups)
    window |= {"out_channel": weight.shape[0], "stride": (1, 1, *stride)}
    if x.ndim == 5:
        window |= {"strides": window["stride"], "dilations": window["dilation"], "offset_x": 0}
    return g(f"Conv{x.ndim - 2}D", x, weight, **window)


def _transposed(
    g: Builder,
    x: Value,
    weight: Value,
    stride: Any,
    padding: Any,
    dilation: Any,
    extra: Any,
    groups: int,
) -> Value:
    """The whole result is computed, and then cut or extended at its sides."""
    kernel, channels = weight.shape[2:], weight.shape[1] * groups
    window = _window(kernel, [0] * len(kernel), dilation, groups) | {"stride": (1, 1, *stride)}
    if x.ndim == 5:
        window |= {"strides": window["stride"], "dilations": window["dilation"]}
        window |= {"in_channel": x.shape[1], "output_padding": (0,) * 5}
        y = g("Conv3DTranspose", x, weight, out_channel=channels, **window)
    else:
        reaches = [
            gap * (width - 1) + 1 - by
            for gap, width, by in zip(dilation, kernel, stride, strict=True)
        ]
        rows = zip(g.sizes(x)[2:], stride, reaches, strict=True)
        sizes = [g.scalar("Add", g.scalar("Mul", size, by), reach) for size, by, reach in rows]
        shape = [g.size(x, 0), channels, *sizes]
        y = g("Conv2DTranspose", x, weight, shape, out_channel=x.shape[1], **window)
    pairs = zip(padding[::-1], extra[::-1], strict=True)
    return arrays.pad(g, y, [side for cut, more in pairs for side in (-cut, more - cut)])


def _sides(x: Value, kernel: Any, stride: Any, padding: Any, ceil: bool, result: Any) -> list[int]:
    """For `pad`. With `ceil`, the last window may hang over the end."""
    if ceil and -1 in x.shape[2:]:
        raise Unwritable("pooling with ceil_mode along an open size")
    sides: list[int] = []
    for axis, (width, step, before) in enumerate(zip(kernel, stride, padding, strict=True), 2):
        needed = (result.shape[axis] - 1) * step + width - x.shape[axis] - before if ceil else 0
        sides = [before, max(before, int(needed)), *sides]
    return sides


def _pooled(op: str, g: Builder, x: Value, kernel: Any, stride: Any) -> Value:
    window: dict[str, Any]
    if x.ndim == 4:
        lead = () if op == "AvgPool" else (1, 1)
        window = {"kernel_size": (*lead, *kernel), "strides": (*lead, *stride), "format": "NCHW"}
        return g(op, x, pad_mode="valid" if op == "AvgPool" else "VALID", **window)
    window = {"kernel_size": (1, 1, *kernel), "strides": (1, 1, *stride), "pad_list": (0,) * 6}
    if op == "AvgPool":
        window |= {"count_include_pad": True, "divisor_override": 0}
    return g(
        f"{op}3D",
        x,
        pad_mode="VALID",
        format="NCDHW",
        ceil_mode=False if op == "AvgPool" else 0,
        **window,
    )


def _batched(lower: Any, rank: int) -> Any:
    """torch also pools an input that has no batch axis."""

    def with_batch(g: Builder, x: Value, *args: Any, **keywords: Any) -> Any:
        if x.ndim > rank + 1:
            return lower(g, x, *args, **keywords)
        g.result = g.result[None]
        return arrays.squeeze(g, lower(g, arrays.unsqueeze(g, x, 0), *args, **keywords), 0)

    return with_batch


def _max_pool(
    g: Builder,
    x: Value,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Value:
    given = kernel_size, stride or kernel_size, padding
    kernel, step, widths = (_each(sizes, x.ndim - 2) for sizes in given)
    if set(_each(dilation, x.ndim - 2)) != {1}:
        raise Unwritable("max pooling with a dilation")
    x = arrays.pad(g, x, _sides(x, kernel, step, widths, ceil_mode, g.result), -math.inf)
    return _pooled("MaxPool", g, x, kernel, step)


def _avg_pool(
    g: Builder,
    x: Value,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    """The mean over zero padding is scaled by the share of each window that counts."""
    rank = x.ndim - 2
    kernel, step, widths = (_each(n, rank) for n in (kernel_size, stride or kernel_size, padding))
    sides = _sides(x, kernel, step, widths, ceil_mode, g.result)
    means = _pooled("AvgPool", g, arrays.pad(g, x, sides), kernel, step)
    if divisor_override:
        return LOWERINGS["mul"](g, means, math.prod(kernel) / divisor_override)
    counted = [width * count_include_pad for width in widths[::-1] for _ in "ab"]
    if counted == sides:
        return means
    ones = arrays.pad(g, arrays.full(g, [1, 1, *g.sizes(x)[2:]], 1), counted, 1)
    ones = arrays.pad(g, ones, [whole - own for whole, own in zip(sides, counted, strict=True)])
    return g("RealDiv", means, _pooled("AvgPool", g, ones, kernel, step))


def _adaptive_avg_pool(g: Builder, x: Value, size: Any) -> Value:
    """Each axis is averaged by a matrix, unless equal windows do."""
    size, axes = _each(size, x.ndim - 2), tuple(range(2, x.ndim))
    if set(size) == {1}:
        return g("ReduceMean", x, axes, keep_dims=True)
    if -1 in x.shape[2:]:
        raise Unwritable("adaptive pooling along an open size")
    for axis, count in zip(axes, size, strict=True):
        length, order = (
            x.shape[axis],
            [*range(axis), x.ndim - 1, *range(axis + 1, x.ndim - 1), axis],
        )
        order = order if axis < x.ndim - 1 else list(range(x.ndim))
        shares = torch.adaptive_avg_pool1d(torch.eye(length, device="cpu"), count).T.to(x.dtype)
        x = arrays.permute(g, linear(g, arrays.permute(g, x, order), g.value(shares)), order)
    return x


def _adaptive_max_pool(g: Builder, x: Value, size: Any) -> Value:
    size, lengths = _each(size, x.ndim - 2), x.shape[2:]
    if set(size) == {1}:
        return g("ReduceMax", x, tuple(range(2, x.ndim)), keep_dims=True)
    if -1 in lengths or any(length % count for length, count in zip(lengths, size, strict=True)):
        raise Unwritable("adaptive max pooling with unequal windows")
    kernel = tuple(length // count for length, count in zip(lengths, size, strict=True))
    return _pooled("MaxPool", g, x, kernel, kernel)


def _without_indices(lower: Any) -> Any:
    def values_alone(g: Builder, *args: Any, **keywords: Any) -> tuple[Any, Any]:
        g.result = g.result[0]
        return lower(g, *args, **keywords), Unwritable("the indices of max pooling")

    return values_alone


for _rank in (2, 3):
    LOWERINGS[f"max_pool{_rank}d_with_indices"] = _without_indices(_batched(_max_pool, _rank))
    LOWERINGS[f"adaptive_max_pool{_rank}d"] = _without_indices(_batched(_adaptive_max_pool, _rank))
    LOWERINGS[f"max_pool{_rank}d"] = _batched(_max_pool, _rank)
    LOWERINGS[f"avg_pool{_rank}d"] = _batched(_avg_pool, _rank)
    LOWERINGS[f"_adaptive_avg_pool{_rank}d"] = _batched(_adaptive_avg_pool, _rank)


def _or_filled(g: Builder, given: Value | None, fill: int, shape: Any, dtype: Any) -> Value:
    return arrays.full_in(g, dtype, shape, fill) if given is None else g.tensor(given, dtype)


@lowers("_native_batch_norm_legit_no_training")
def batch_norm(
    g: Builder, x: Value, weight: Any, bias: Any, mean: Value, var: Value, momentum: Any, eps: float
) -> tuple[Any, ...]:
    scales = [
        _or_filled(g, v, fill, mean.shape, mean.dtype) for v, fill in ((weight, 1), (bias, 0))
    ]
    image = x if x.ndim in (2, 4) else g.reshape(x, [g.size(x, 0), x.shape[1], -1, 1])
    normed = g.item(g("BatchNorm", image, *scales, mean, var, epsilon=eps), 0)
    return normed if image is x else g.reshape(normed, g.sizes(x)), _SAVED, _SAVED


@lowers("layer_norm")
def layer_norm(
    g: Builder,
    x: Value,
    shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    scales = [_or_filled(g, v, fill, shape, x.dtype) for v, fill in ((weight, 1), (bias, 0))]
    axis = x.ndim - len(shape)
    normed = g("LayerNorm", x, *scales, begin_norm_axis=axis, begin_params_axis=axis, epsilon=eps)
    return g.item(normed, 0)


@lowers("group_norm")
def group_norm(
    g: Builder,
    x: Value,
    groups: int,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *_: Any,
) -> Value:
    grouped = g.reshape(x, [g.size(x, 0), groups, -1])
    variance, mean = reductions.var_mean(g, grouped, [2], 0, True)
    scale = g("Rsqrt", LOWERINGS["add"](g, variance, eps))
    y = g.reshape(g("Mul", g("Sub", grouped, mean), scale), g.sizes(x))
    for op, vector in [(op, v) for op, v in (("Mul", weight), ("Add", bias)) if v is not None]:
        y = g(op, y, g.reshape(g.tensor(vector, x.dtype), [x.shape[1], *[1] * (x.ndim - 2)]))
    return y


def _softmax(op: str, g: Builder, x: Value, dim: int, half_to_float: bool) -> Value:
    flat, axis = g.tensor(x if x.ndim else g.reshape(x, [1]), g.result.dtype), dim % (x.ndim or 1)
    shares = g(op, flat, axis=(axis,) if op == "Softmax" else axis)
    return shares if x.ndim else g.reshape(shares, [])


LOWERINGS["_softmax"] = functools.partial(_softmax, "Softmax")
LOWERINGS["_log_softmax"] = functools.partial(_softmax, "LogSoftmax")


def _resized_to(g: Builder, x: Value, size: Any, factors: Any) -> Any:
    """MindSpore takes the scale from the sizes, so a factor must be a whole number."""
    if size is None and any(factor != int(factor) for factor in factors):
        raise Unwritable("resizing by a factor that is no whole number")
    pairs = zip(g.sizes(x)[2:], factors or (), strict=False)
    return tuple(size or [g.scalar("Mul", length, int(factor)) for length, factor in pairs])


@lowers("upsample_nearest2d.vec")
def resize_nearest(g: Builder, x: Value, size: Any, factors: Any) -> Value:
    return g("ResizeNearestNeighbor", x, size=_resized_to(g, x, size, factors))


@lowers("upsample_bilinear2d.vec")
def resize_bilinear(g: Builder, x: Value, size: Any, corners: bool, factors: Any) -> Value:
    size = _resized_to(g, x, size, factors)
    return g("ResizeBilinearV2", x, size, align_corners=corners, half_pixel_centers=not corners)


@lowers("grid_sampler_2d")
def grid_sample(g: Builder, x: Value, grid: Value, mode: int, padding: int, corners: bool) -> Value:
    if mode > 1:
        raise Unwritable("bicubic grid sampling")
    return g(
        "GridSampler2D",
        x,
        grid,
        interpolation_mode=("bilinear", "nearest")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=corners,
    )
