"""`mindspore.numpy`'s functions that reshape, join, split and reorder."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ops_map.arrays import joining, shapes
from ops_map.checks import as_int, as_ints, as_shape, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import widen
from ops_map.numpy.arrays import Arrays, common, rows_of
from ops_map.numpy.creation import full
from ops_map.registry import operation
from ops_map.signatures import Int, Ints

#: An old spelling of `axis=None` is any axis from NumPy's greatest rank on.
_MAX_RANK = 32


def flat_or_axis(a: Tensor, axis: Int | None) -> tuple[Tensor, int]:
    """No axis means the only one of the flattened array."""
    return (a.flatten(), 0) if axis is None else (torch.atleast_1d(a), normalize_axis(axis, a))


@operation("numpy.size", differentiable=False, numpy="size")
def size(a: Tensor, axis: Int | None = None) -> int:
    return a.numel() if axis is None else a.shape[normalize_axis(axis, a)]


@operation("numpy.reshape", view=True, numpy="reshape")
def reshape(x: Tensor, new_shape: Ints) -> Tensor:
    return shapes.reshape(x, new_shape)


@operation("numpy.ravel", view=True, numpy="ravel")
def ravel(x: Tensor) -> Tensor:
    return x.reshape(x.numel())


@operation("numpy.expand_dims", view=True, numpy="expand_dims")
def expand_dims(a: Tensor, axis: Ints) -> Tensor:
    given = as_ints(axis, "axis")
    axes = [normalize_axis(one, a, added=len(given)) for one in given]
    if len(set(axes)) != len(axes):
        raise ValueError(f"the axes {given} name one axis twice.")
    for one in sorted(axes):
        a = a.unsqueeze(one)
    return a


@operation("numpy.squeeze", view=True, numpy="squeeze")
def squeeze(a: Tensor, axis: Ints | None = None) -> Tensor:
    return shapes.squeeze(a, axis=() if axis is None else as_ints(axis, "axis"))


@operation("numpy.atleast_nd", view=True)
def at_least(a: Tensor, rank: int) -> Tensor:
    """New axes go in front."""
    return a.reshape((1,) * (rank - a.ndim) + tuple(a.shape))


@operation("numpy.atleast_3d", view=True)
def at_least_3d(a: Tensor) -> Tensor:
    return torch.atleast_3d(a)


@operation("numpy.transpose", view=True, numpy="transpose")
def transpose(a: Tensor, axes: Ints | None = None) -> Tensor:
    return shapes.transpose(a, tuple(range(a.ndim - 1, -1, -1)) if axes is None else axes)


@operation("numpy.swapaxes", view=True, numpy="swapaxes")
def swapaxes(x: Tensor, axis1: Int, axis2: Int) -> Tensor:
    return shapes.swap_axes(x, axis1, axis2)


@operation("numpy.moveaxis", view=True, numpy="moveaxis")
def moveaxis(a: Tensor, source: Ints, destination: Ints) -> Tensor:
    origins, targets = normalize_axes(source, a), normalize_axes(destination, a)
    if len(origins) != len(targets):
        raise ValueError(f"'source' {origins} and 'destination' {targets} differ in length.")
    return a.movedim(origins, targets)


@operation("numpy.rollaxis", view=True, numpy="rollaxis")
def rollaxis(x: Tensor, axis: Int, start: Int = 0) -> Tensor:
    axis, start = normalize_axis(axis, x), as_int(start, "start")
    if abs(start) > x.ndim:
        raise ValueError(f"'start' must lie in [{-x.ndim}, {x.ndim}], but is {start}.")
    start = start + x.ndim if start < 0 else start
    return x.movedim(axis, start - 1 if start > axis else start)


@operation("numpy.broadcast_to", numpy="broadcast_to")
def broadcast_to(array: Tensor, shape: Ints) -> Tensor:
    """A copy, which may be written to."""
    return full(shape, array)


@operation("numpy.broadcast_arrays")
def broadcast_arrays(args: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple([full(tuple(view.shape), view) for view in torch.broadcast_tensors(*args)])


@operation("numpy.concatenate", numpy="concatenate")
def concatenate(arrays: Arrays, axis: Int | None = 0) -> Tensor:
    parts = common(*rows_of(arrays))
    if axis is None or as_int(axis, "axis") >= _MAX_RANK:
        return torch.cat([part.flatten() for part in parts])
    return joining.concat(parts, axis=as_int(axis, "axis"))


@operation("numpy.append", numpy="append")
def append(arr: Tensor, values: Tensor, axis: Int | None = None) -> Tensor:
    return concatenate((arr, values), axis)


@operation("numpy.stack", numpy="stack")
def stack(arrays: Arrays, axis: Int = 0) -> Tensor:
    return joining.stack(common(*rows_of(arrays)), axis=as_int(axis, "axis"))


def _stacked(tup: Arrays, lift: Callable[[Tensor], Tensor], axis: int) -> Tensor:
    """Unlike in NumPy, one Tensor is not taken for a sequence of rows: it is the result."""
    if isinstance(tup, Tensor):
        return tup
    parts = common(*[lift(part) for part in tup])
    return joining.concat(parts, axis=min(axis, parts[0].ndim - 1))


def _as_column(x: Tensor) -> Tensor:
    return x.reshape(x.numel(), 1) if x.ndim < 2 else x


@operation("numpy.vstack", view=True, numpy="vstack")
def vstack(tup: Arrays) -> Tensor:
    return _stacked(tup, torch.atleast_2d, 0)


@operation("numpy.hstack", view=True, numpy="hstack")
def hstack(tup: Arrays) -> Tensor:
    return _stacked(tup, torch.atleast_1d, 1)


@operation("numpy.dstack", view=True, numpy="dstack")
def dstack(tup: Arrays) -> Tensor:
    return _stacked(tup, torch.atleast_3d, 2)


@operation("numpy.column_stack", view=True, numpy="column_stack")
def column_stack(tup: Arrays) -> Tensor:
    return _stacked(tup, _as_column, 1)


@operation("numpy.array_split")
def array_split(x: Tensor, indices_or_sections: Ints, axis: Int = 0) -> tuple[Tensor, ...]:
    expect_rank(x, "x", 1, 8)
    cuts = as_ints(indices_or_sections, "indices_or_sections")
    counted = _is_count(indices_or_sections)
    if counted and cuts[0] < 1:
        raise ValueError(f"the number of sections must be at least 1, but is {cuts[0]}.")
    parts = torch.tensor_split(x, cuts[0] if counted else cuts, normalize_axis(axis, x))
    return tuple([part.clone() for part in parts])


def _is_count(value: Ints) -> bool:
    return value.ndim == 0 if isinstance(value, Tensor) else isinstance(value, int)


@operation("numpy.split")
def split(x: Tensor, indices_or_sections: Ints, axis: Int = 0) -> tuple[Tensor, ...]:
    parts = array_split(x, indices_or_sections, axis)
    if _is_count(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise ValueError(
            f"axis {axis} of shape {tuple(x.shape)} does not divide into {len(parts)} equal parts."
            "\nUse array_split, whose parts may differ."
        )
    return parts


@operation("numpy.tile", numpy="tile")
def tile(a: Tensor, reps: Ints) -> Tensor:
    return joining.tile(a, reps)


@operation("numpy.repeat", numpy="repeat")
def repeat(a: Tensor, repeats: Ints, axis: Int | None = None) -> Tensor:
    x, axis = flat_or_axis(widen(a, modular=True), axis)
    counts = as_shape(repeats, "repeats")
    if len(counts) == 1:
        return torch.repeat_interleave(x, counts[0], axis).to(a.dtype)
    if len(counts) != x.shape[axis]:
        raise ValueError(f"{len(counts)} repeats do not fit an axis of size {x.shape[axis]}.")
    each = torch.tensor(counts, dtype=torch.int64, device=x.device)
    return torch.repeat_interleave(x, each, axis, output_size=sum(counts)).to(a.dtype)


@operation("numpy.flip", numpy="flip")
def flip(m: Tensor, axis: Ints | None = None) -> Tensor:
    axes = tuple(range(m.ndim)) if axis is None else normalize_axes(axis, m)
    return torch.flip(widen(m, modular=True), axes).to(m.dtype)


@operation("numpy.flipud", numpy="flipud")
def flipud(m: Tensor) -> Tensor:
    return flip(m, 0)


@operation("numpy.fliplr", numpy="fliplr")
def fliplr(m: Tensor) -> Tensor:
    return flip(m, 1)


@operation("numpy.rot90", numpy="rot90")
def rot90(a: Tensor, k: Int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    if len(axes) != 2:
        raise ValueError(f"'axes' must name two axes, but is {axes}.")
    return torch.rot90(widen(a, modular=True), as_int(k, "k"), normalize_axes(axes, a)).to(a.dtype)


@operation("numpy.roll", numpy="roll")
def roll(a: Tensor, shift: Ints, axis: Ints | None = None) -> Tensor:
    """The shifts and the axes broadcast against one another."""
    x = widen(a.flatten() if axis is None else a, modular=True)
    shifts = as_ints(shift, "shift")
    axes = tuple([normalize_axis(one, x) for one in as_ints(0 if axis is None else axis, "axis")])
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    axes = axes * len(shifts) if len(axes) == 1 else axes
    if len(shifts) != len(axes):
        raise ValueError(f"the shifts {shifts} do not pair with the axes {axes}.")
    return torch.roll(x, shifts, axes).reshape(a.shape).to(a.dtype)
