"""Subscripts, with NumPy's rules where torch's differ.

torch has no negative steps, and does not count an integer as an array index when it decides where
the indexed axes go.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.checks import as_int, checked_indices
from ops_map.dtypes import INTEGERS, NAMES, WIDE_UNSIGNED, as_tensor, constant, promote_all
from ops_map.generations import is_before
from ops_map.registry import operation
from ops_map.signatures import Operand, Ref

_ALL = slice(None)
_SAME_BITS = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


class _Selection(NamedTuple):
    #: What the integers and slices select. It shares memory with the input.
    view: Tensor
    #: Axes of `view` that a negative step reverses.
    reversed: list[int]
    #: The array indices to apply to `view` after that, if there are any.
    arrays: tuple[Any, ...] | None
    #: Whether those are all 0-d, and were given one axis so that torch does not read them.
    scalar: bool


class MisfitIndexError(IndexError, ValueError):
    """Index arrays that do not fit together, or their axes. Releases differ on the type."""


class _Constant(NamedTuple):
    """A list of ints or bools. Its values are known, so the shape that it selects is too."""

    positions: Tensor
    #: The least and the greatest position.
    span: tuple[int, int]
    #: For a list of bools, its length.
    length: int | None = None


def _leaves(items: Any) -> list[Any]:
    if not isinstance(items, (list, tuple)):
        return [items]
    return [leaf for item in items for leaf in _leaves(item)]


def _stacked(items: Any) -> Tensor:
    if not isinstance(items, (list, tuple)):
        return as_tensor(items)
    return torch.stack(promote_all([_stacked(item) for item in items]))


def _from_list(items: Any, device: torch.device) -> Tensor | _Constant:
    leaves = _leaves(items)
    if any(isinstance(leaf, Tensor) for leaf in leaves):
        return _stacked(items)
    for leaf in leaves:
        if not isinstance(leaf, int):
            raise TypeError(f"a list of indices must hold ints or bools, not {leaf!r}.")
    length = None
    if leaves and all(isinstance(leaf, bool) for leaf in leaves):
        if not isinstance(items[0], bool):
            return torch.tensor(items, device=device)
        length = len(items)
        items = leaves = [i for i in range(length) if items[i]]
    span = (min(leaves), max(leaves)) if leaves else (0, -1)
    return _Constant(constant(items, torch.int64, device), span, length)


def _as_item(item: Any, device: torch.device) -> Any:
    if isinstance(item, (list, tuple, range)):
        item = _from_list(list(item), device)
    if isinstance(item, Tensor):
        if item.dtype != torch.bool and item.dtype not in INTEGERS:
            raise IndexError(f"an index must hold integers or bools, not {NAMES[item.dtype]}.")
    elif not (item is None or item is Ellipsis or isinstance(item, (int, slice, _Constant))):
        raise IndexError(
            f"{type(item).__name__} {item!r} is not an index.\n"
            "Use an int, a slice, ..., None, a list or a Tensor of integers or bools."
        )
    return item


def _parts(index: Any) -> tuple[Any, ...]:
    """As in NumPy before 1.23, a list that holds more than numbers stands for a tuple."""
    if isinstance(index, list) and not all(isinstance(item, (int, float)) for item in index):
        return tuple(index)
    return index if isinstance(index, tuple) else (index,)


def _positions(item: _Constant, axis: int, size: int) -> Tensor:
    if item.length not in (None, size):
        raise IndexError(f"{item.length} bools do not fit axis {axis} of size {size}.")
    if item.span[0] < -size or item.span[1] >= size:
        stray = item.span[0] if item.span[0] < -size else item.span[1]
        raise IndexError(f"index {stray} is out of range for axis {axis} of size {size}.")
    return item.positions if item.span[0] >= 0 else item.positions % size


def _expect_broadcastable(arrays: list[Any]) -> None:
    shapes = [tuple(a.shape) for a in arrays if isinstance(a, Tensor) and not _is_mask(a)]
    for i, first in enumerate(shapes):
        for second in shapes[:i]:
            for a, b in zip(reversed(first), reversed(second), strict=False):
                if a != b and a != 1 and b != 1:
                    raise MisfitIndexError(f"indices of the shapes {shapes} do not broadcast.")


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype == torch.bool


def _axes_used(item: Any) -> int:
    if _is_mask(item):
        return item.ndim
    return 0 if item is None or item is Ellipsis or isinstance(item, bool) else 1


def _forward_slice(item: slice, size: int) -> tuple[slice, bool]:
    """The same elements in rising order, and whether `item` lists them falling."""
    start, stop, step = [
        None if part is None else as_int(part, "a slice's bound")
        for part in (item.start, item.stop, item.step)
    ]
    if step is None or step > 0:
        return slice(start, stop, step), False
    if step == 0:
        raise ValueError("a slice's step cannot be 0.")
    first = size - 1 if start is None else min(start + size if start < 0 else start, size - 1)
    end = -1 if stop is None else max(stop + size if stop < 0 else stop, -1)
    if first <= end:
        return slice(0, 0), False
    return slice(first - (first - end - 1) // -step * -step, first + 1, -step), True


def _select(x: Tensor, index: Any) -> _Selection:
    items = [_as_item(item, x.device) for item in _parts(index)]
    spare = x.ndim - sum([_axes_used(item) for item in items])
    if spare < 0:
        raise IndexError(f"too many indices for a tensor of shape {tuple(x.shape)}.")
    if len([item for item in items if item is Ellipsis]) > 1:
        raise IndexError("an index may hold only one ellipsis (...).")
    tensors = [item for item in items if isinstance(item, (Tensor, _Constant, bool))]
    scalar = all(isinstance(t, Tensor) and t.ndim == 0 and not _is_mask(t) for t in tensors)
    basic: list[Any] = []
    arrays: list[Any] = []
    flips: list[int] = []
    axis = kept = 0
    for item in items:
        if item is Ellipsis:
            basic.append(item)
            arrays.extend([_ALL] * spare)
            axis, kept = axis + spare, kept + spare
            continue
        if item is None:
            basic.append(None)
            arrays.append(_ALL)
            kept += 1
        elif isinstance(item, slice):
            forward, falling = _forward_slice(item, x.shape[axis])
            basic.append(forward)
            arrays.append(_ALL)
            flips.extend([kept] if falling else [])
            kept += 1
        elif isinstance(item, bool):
            basic.append(None)
            arrays.append(torch.zeros(1 if item else 0, dtype=torch.int64, device=x.device))
            kept += 1
        elif isinstance(item, _Constant):
            basic.append(_ALL)
            arrays.append(_positions(item, axis, x.shape[axis]))
            kept += 1
        elif _is_mask(item):
            if item.shape != x.shape[axis : axis + item.ndim]:
                raise MisfitIndexError(
                    f"a mask of shape {tuple(item.shape)} does not fit {tuple(x.shape)} "
                    f"at axis {axis}."
                )
            basic.extend([_ALL] * item.ndim if item.ndim else [None])
            arrays.append(item if item.ndim else item.reshape(1))
            kept += max(item.ndim, 1)
        else:
            size = x.shape[axis]
            if isinstance(item, int) and not -size <= item < size:
                raise IndexError(f"index {item} is out of range for axis {axis} of size {size}.")
            if isinstance(item, int) and scalar:
                basic.append(item)
            else:
                positions = checked_indices(as_tensor(item), size, negative=True)
                basic.append(_ALL)
                arrays.append(positions if positions.ndim else positions.reshape(1))
                kept += 1
        axis += _axes_used(item)
    if len(tensors) > 1:
        _expect_broadcastable(arrays)
    return _Selection(x[tuple(basic)], flips, tuple(arrays) if tensors else None, scalar)


def _scalar_axis(arrays: tuple[Any, ...]) -> int:
    """Where the one axis that 0-d indices were given lies in the result."""
    at = [i for i, item in enumerate(arrays) if isinstance(item, Tensor)]
    return at[0] if at[-1] - at[0] == len(at) - 1 else 0


@operation("Tensor[index]", view=True)
def getitem(x: Tensor, index: Any) -> Tensor:
    if index is False and is_before("false_index"):
        raise IndexError("False selects nothing, and is no index in MindSpore.")
    if isinstance(index, list) and not index:
        raise IndexError("an empty list is no index in MindSpore.\nUse the slice 0:0.")
    view, flips, arrays, scalar = _select(x, index)
    if x.dtype in WIDE_UNSIGNED and (flips or arrays is not None):
        return getitem(x.view(_SAME_BITS[x.dtype]), index).view(x.dtype)
    result = torch.flip(view, flips) if flips else view
    if arrays is None:
        return result
    return result[arrays].squeeze(_scalar_axis(arrays)).clone() if scalar else result[arrays]


@operation("Tensor[index] = value")
def setitem(x: Ref, index: Any, value: Operand) -> None:
    """The value is cast to the dtype of x."""
    value = as_tensor(value, x.dtype)
    if x.dtype in WIDE_UNSIGNED:
        x, value = x.view(_SAME_BITS[x.dtype]), value.view(_SAME_BITS[x.dtype])
    # The value may be a view of x, and torch refuses or garbles an overlapping copy.
    value = value.clone() if value.ndim else value
    view, flips, arrays, scalar = _select(x, index)
    target = torch.flip(view, flips) if flips else view
    if arrays is None:
        target.copy_(_fitted(value, tuple(target.shape)))
    elif value.ndim == 0 or any(_is_mask(item) for item in arrays):
        target[arrays] = value
    elif scalar:
        shape = tuple(
            [n for n, item in zip(target.shape, arrays, strict=False) if isinstance(item, slice)]
        )
        shape += tuple(target.shape[len(arrays) :])
        target[arrays] = _fitted(value, shape).unsqueeze(_scalar_axis(arrays))
    else:
        target[arrays] = _fitted(value, tuple(target[arrays].shape))
    if flips:
        view.copy_(torch.flip(target, flips))


def _fitted(value: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`value` broadcast to `shape`. Leading axes of size 1 may be left over."""
    given = tuple(value.shape)
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    if value.ndim > len(shape) or not all(
        have == 1 or have == want
        for have, want in zip(reversed(value.shape), reversed(shape), strict=False)
    ):
        raise ValueError(f"a value of shape {given} does not fit a selection of shape {shape}.")
    return value.expand(shape)
