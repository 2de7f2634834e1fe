"""`mindspore.numpy.pad`. Axes are padded in turn, so a corner is made from earlier margins."""

from typing import Any

import torch
from torch import Tensor

from ops_map.arrays.shapes import broadcast_to
from ops_map.checks import as_shape, read
from ops_map.dtypes import widen
from ops_map.math.reductions import reduce_max, reduce_mean, reduce_min
from ops_map.numpy.arrays import ArrayLike, as_array
from ops_map.numpy.creation import linspace
from ops_map.registry import operation
from ops_map.signatures import Ints

_STATISTICS = {"maximum": reduce_max, "minimum": reduce_min, "mean": reduce_mean}
_REPEATING = ("edge", "wrap", "reflect", "symmetric")
_MODES = ("constant", "empty", "linear_ramp", *_STATISTICS, *_REPEATING)


@operation("numpy.pad", differentiable=False)
def size_pairs(sizes: Ints, rank: int, name: str) -> tuple[tuple[int, ...], ...]:
    """A (before, after) pair for each axis, from one size, one pair or all the pairs."""
    given: Any = read(sizes) if isinstance(sizes, Tensor) else sizes
    nested = isinstance(given, (tuple, list)) and any(isinstance(v, (tuple, list)) for v in given)
    pairs = [as_shape(pair, name) for pair in (given if nested else [given])]
    if len(pairs) not in (1, rank) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(f"'{name}' must broadcast to the shape ({rank}, 2), but is {given!r}.")
    return tuple([(pair[0], pair[-1]) for pair in (pairs * rank)[:rank]])


def _repeated(x: Tensor, before: int, after: int, mode: str, odd: bool) -> Tensor:
    size = x.shape[0]
    places = torch.arange(-before, size + after, device=x.device)
    if mode == "edge" or size == 1:
        return x[places.clamp(0, size - 1)]
    if mode == "wrap":
        return x[places % size]
    edge = int(mode == "symmetric")
    period = 2 * (size - 1 + edge)
    phase = places % period
    mirrored = phase >= size
    picked = x[torch.where(mirrored, period - edge - phase, phase)]
    if not odd:
        return picked
    # An odd reflection turns round the last value, and climbs by the same amount in each period.
    column = (-1,) + (1,) * (x.ndim - 1)
    climb = (places // period).reshape(column) * 2 * (x[-1] - x[0])
    return (torch.where(mirrored.reshape(column), 2 * x[-1] - picked, picked) + climb).to(x.dtype)


def _between(first: Tensor, x: Tensor, last: Tensor, before: int, after: int) -> Tensor:
    return torch.cat([first.expand(before, *x.shape[1:]), x, last.expand(after, *x.shape[1:])])


def _ramps(x: Tensor, before: int, after: int, ends: Tensor) -> Tensor:
    rise = linspace(ends[0], x[0], before, endpoint=False, dtype=x.dtype)
    fall = linspace(x[-1], ends[1], after + 1, dtype=x.dtype)
    return torch.cat([rise, x, fall[1:]])


def _check(mode: str, reflect_type: str) -> None:
    if mode == "median":
        raise NotImplementedError("the mode 'median' is not supported, as in MindSpore.")
    if mode not in _MODES:
        raise ValueError(f"'mode' must be a function or one of {list(_MODES)}, not {mode!r}.")
    if reflect_type not in ("even", "odd"):
        raise ValueError(f"'reflect_type' must be 'even' or 'odd', not {reflect_type!r}.")


@operation("numpy.pad")
def pad(
    arr: Tensor,
    pad_width: Ints,
    mode: Any = "constant",
    stat_length: Ints | None = None,
    constant_values: ArrayLike = 0,
    end_values: ArrayLike = 0,
    reflect_type: str = "even",
) -> Tensor:
    """A mean of integers is rounded towards zero. The mode "empty" pads with zeros."""
    _check(mode, reflect_type)
    lengths = size_pairs(
        arr.numel() if stat_length is None else stat_length, arr.ndim, "stat_length"
    )
    result = widen(arr, modular=True)
    if mode == "linear_ramp":
        values = as_array(end_values)
    else:
        values = as_array(constant_values if mode == "constant" else 0, result.dtype)
    values = broadcast_to(values, shape=(arr.ndim, 2))
    for axis, (before, after) in enumerate(size_pairs(pad_width, arr.ndim, "pad_width")):
        if before == after == 0:
            continue
        x = result.movedim(axis, 0)
        if mode in ("constant", "empty"):
            x = _between(values[axis, 0], x, values[axis, 1], before, after)
        elif x.shape[0] == 0:
            raise ValueError(f"axis {axis} is empty, so the mode {mode!r} has nothing to extend.")
        elif mode == "linear_ramp":
            x = _ramps(x, before, after, values[axis])
        elif mode in _STATISTICS:
            head, tail = x[: lengths[axis][0]], x[max(x.shape[0] - lengths[axis][1], 0) :]
            x = _between(_STATISTICS[mode](head, 0), x, _STATISTICS[mode](tail, 0), before, after)
        else:
            x = _repeated(x, before, after, mode, reflect_type == "odd")
        result = x.movedim(0, axis)
    return result.to(arr.dtype, copy=result is arr).contiguous()
