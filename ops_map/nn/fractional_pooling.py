"""Pooling by a ratio that need not be whole, over windows whose places are drawn at random."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import torch
from torch import Tensor

from ops_map.checks import as_shape, expect_dtype, expect_rank, expect_shape, read
from ops_map.derivatives import pullback
from ops_map.dtypes import REALS
from ops_map.environment import environment
from ops_map.nn.unpooling import VolumeFormat, unpooled
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Ints, Many, Pair, Two, within
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph
from ops_map.windows import Triple


def _window_cells(sample: Tensor, size: int, kernel: int, count: int) -> Tensor:
    """(..., count, kernel): the cells of each window along one axis. The last ends at the edge."""
    if count + kernel - 1 > size:
        raise ValueError(f"{count} windows of {kernel} do not fit in a size of {size}.")
    step, steps = (size - kernel) / max(count - 1, 1), torch.arange(count, device=sample.device)
    sample = at_least_float32(sample).unsqueeze(-1)
    starts = ((steps + sample) * step).long() - (sample * step).long()
    starts = torch.where(steps == count - 1, size - kernel, starts).clamp(0, size - kernel)
    return starts.unsqueeze(-1) + torch.arange(kernel, device=sample.device)


@operation("FractionalMaxPool")
def fractional_max(
    x: Tensor, samples: Index | None, *, kernel_size: Sequence[int], output_size: Sequence[int]
) -> Two:
    """`samples` holds a number from 0 to 1 for each batch item, channel and spatial axis.

    For images the width's comes first. Unlike torch's, it takes integers.
    """
    axes = len(kernel_size)
    expect_rank(x, "x", axes + 1, axes + 2)
    expect_dtype(x, "x", REALS)
    planes = x.reshape(-1, math.prod(x.shape[-axes:]))
    samples = torch.rand(len(planes), axes, device=x.device) if samples is None else samples
    if samples.numel() != len(planes) * axes:
        wanted = (*(1, *x.shape[:-axes])[-2:], axes)
        raise ValueError(f"the samples must have shape {wanted}, not {tuple(samples.shape)}.")
    draws = samples.detach().reshape(-1, axes)
    places = torch.zeros((len(planes), 1, 1), dtype=torch.int64, device=x.device)
    for axis, draw in enumerate((draws.flip(1) if axes == 2 else draws).unbind(1)):
        size = x.shape[axis - axes]
        cells = _window_cells(draw, size, kernel_size[axis], output_size[axis])
        places = (places[:, :, None, :, None] * size + cells[:, None, :, None]).flatten(3)
        places = places.flatten(1, 2)
    windows = planes.detach().gather(1, places.flatten(1)).reshape(places.shape)
    best = places.gather(2, windows.argmax(2, keepdim=True)).squeeze(2)
    shape = (*x.shape[:-axes], *output_size)
    return planes.gather(1, best).reshape(shape), best.reshape(shape)


@primitive("FractionalMaxPoolWithFixedKsize")
def fractional_max_pool_with_fixed_ksize(
    input_x: Tensor,
    random_samples: Index,
    *,
    ksize: Pair,
    output_shape: Pair,
    data_format: Literal["NCHW"] = "NCHW",
) -> Two:
    expect_rank(input_x, "input_x", 4)
    sizes = {"kernel_size": as_shape(ksize), "output_size": as_shape(output_shape)}
    return fractional_max(input_x, random_samples, **sizes)


@primitive("FractionalMaxPool3DWithFixedKsize")
def fractional_max_pool_3d_with_fixed_ksize(
    x: Tensor,
    random_samples: Index,
    *,
    ksize: Triple,
    output_shape: Triple,
    data_format: VolumeFormat = "NCDHW",
) -> Two:
    sizes = {"kernel_size": as_shape(ksize), "output_size": as_shape(output_shape)}
    if data_format == "NCDHW":
        return fractional_max(x, random_samples, **sizes)
    values, places = fractional_max(x.movedim(-1, -4), random_samples, **sizes)
    return values.movedim(-4, -1), places.movedim(-4, -1)


@primitive("FractionalMaxPoolGradWithFixedKsize")
def fractional_max_pool_grad_with_fixed_ksize(
    origin_input: Index,
    out_backprop: Tensor,
    argmax: Index,
    *,
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return unpooled(origin_input, out_backprop, argmax, 2)


@primitive("FractionalMaxPool3DGradWithFixedKsize")
def fractional_max_pool_3d_grad_with_fixed_ksize(
    origin_input: Index, out_backprop: Tensor, argmax: Index, *, data_format: VolumeFormat = "NCDHW"
) -> Tensor:
    if data_format == "NCDHW":
        return unpooled(origin_input, out_backprop, argmax, 3)
    x, dy, places = [t.movedim(-1, -4) for t in (origin_input, out_backprop, argmax)]
    return unpooled(x, dy, places, 3).movedim(-4, -1)


def _four_ratios(name: str, ratios: Sequence[float]) -> tuple[float, ...]:
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1:
        raise ValueError(f"'{name}' must be (1.0, rows, columns, 1.0), but is {ratios}.")
    return tuple(ratios)


Ratios = Annotated[Sequence[float], within(1), _four_ratios]


def _bounds(size: int, ratio: float, pseudo_random: bool, source: torch.Generator | None) -> Tensor:
    """Where each window starts, and then `size`. Their lengths differ by 1 at most."""
    count = int(torch.tensor(size, device="cpu") / torch.tensor(ratio, device="cpu"))
    if count < 1:
        raise ValueError(f"a ratio of {ratio} leaves nothing of a size of {size}.")
    least, longer = divmod(size, count)
    if pseudo_random and longer:
        step = size / count
        room = min((least + 2) / step - 1, (size + 1 - least) / step - (count - 1))
        shift = room * torch.rand((), generator=source, dtype=torch.float64, device="cpu")
        inner = (step * (torch.arange(1, count, device="cpu") + shift)).ceil().long() - 1
    else:
        is_longer = torch.randperm(count, generator=source, device="cpu") < longer
        inner = (least + is_longer).cumsum(0)[:-1]
    return torch.cat((inner.new_zeros(1), inner, inner.new_full((1,), size)))


def _drawn_bounds(
    x: Tensor, ratios: Sequence[float], pseudo_random: bool, is_fixed: bool, *seeds: int
) -> list[Tensor]:
    leave_graph()
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", REALS)
    if any(seeds) and not is_fixed:
        raise ValueError("'seed' and 'seed2' need deterministic=True.")
    source = torch.Generator("cpu").manual_seed(hash(seeds) % 2**63) if is_fixed else None
    return [_bounds(x.shape[i], ratios[i], pseudo_random, source).to(x.device) for i in (1, 2)]


def _pooled(x: Tensor, bounds: Sequence[Tensor], overlapping: bool, is_mean: bool) -> Tensor:
    """Channels are last. A short window repeats its last cell, which a mean does not count."""
    for axis, edges in ((2, bounds[1]), (1, bounds[0])):
        ends = (edges[1:, None] + overlapping).clamp(max=x.shape[axis])
        widest = read(edges.diff().max()) + overlapping
        cells = edges[:-1, None] + torch.arange(widest, device=x.device)
        windows = x.movedim(axis, -1)[..., torch.minimum(cells, ends - 1)]
        if is_mean:
            x = torch.where(cells < ends, windows, 0).sum(-1).movedim(-1, axis)
        else:
            x = windows.gather(-1, windows.argmax(-1, keepdim=True))[..., 0].movedim(-1, axis)
    return x


def _means(x: Tensor, bounds: Sequence[Tensor], overlapping: bool) -> Tensor:
    counts = _pooled(torch.ones_like(x[:1, :, :, :1]), bounds, overlapping, True)
    return _pooled(x, bounds, overlapping, True) / counts


def _as_float(x: Tensor) -> Tensor:
    return at_least_float32(x) if x.is_floating_point() else x.to(environment.widest_float)


@primitive("FractionalMaxPool")
def fractional_max_pool(
    x: Tensor,
    *,
    pooling_ratio: Ratios,
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
) -> Many:
    """Channels are last. Also gives the windows' bounds. A seed draws others than MindSpore's."""
    bounds = _drawn_bounds(x, pooling_ratio, pseudo_random, deterministic, seed, seed2)
    return _pooled(x, bounds, overlapping, False), *bounds


@primitive("FractionalAvgPool")
def fractional_avg_pool(
    x: Tensor,
    *,
    pooling_ratio: Ratios,
    pseudo_random: bool = False,
    overlapping: bool = False,
    deterministic: bool = False,
    seed: int = 0,
    seed2: int = 0,
) -> Many:
    bounds = _drawn_bounds(x, pooling_ratio, pseudo_random, deterministic, seed, seed2)
    return _means(_as_float(x), bounds, overlapping).to(x.dtype), *bounds


@primitive("FractionalMaxPoolGrad", differentiable=False)
def fractional_max_pool_grad(
    orig_input: Tensor,
    orig_output: Tensor,
    out_backprop: Tensor,
    row_pooling_sequence: Index,
    col_pooling_sequence: Index,
    *,
    overlapping: bool = False,
) -> Tensor:
    leave_graph()
    expect_shape(out_backprop, "out_backprop", orig_output.shape)
    bounds = row_pooling_sequence, col_pooling_sequence
    dy, x = _as_float(out_backprop), _as_float(orig_input)
    return pullback(lambda x: _pooled(x, bounds, overlapping, False), dy, x)[0].to(orig_input.dtype)


@primitive("FractionalAvgPoolGrad", differentiable=False)
def fractional_avg_pool_grad(
    orig_input_tensor_shape: Ints,
    out_backprop: Tensor,
    row_pooling_sequence: Index,
    col_pooling_sequence: Index,
    *,
    overlapping: bool = False,
) -> Tensor:
    leave_graph()
    bounds, dy = (row_pooling_sequence, col_pooling_sequence), _as_float(out_backprop)
    x = dy.new_zeros(as_shape(orig_input_tensor_shape))
    return pullback(lambda x: _means(x, bounds, overlapping), dy, x)[0].to(out_backprop.dtype)
