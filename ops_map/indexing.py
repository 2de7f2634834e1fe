"""Subscripts, with NumPy's rules where torch's differ.

torch has no negative steps, and does not count an integer as an array index when it decides where
the indexed axes go.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.checks import as_int, checked_indices
from ops_map.dtypes import INTEGERS, NAMES, WIDE_UNSIGNED, as_tensor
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


def _as_item(item: Any, device: torch.device) -> Any:
    if isinstance(item, (bool, list, tuple, range)):
        items = list(item) if isinstance(item, range) else item
        item = torch.tensor(items, device=device, dtype=torch.int64 if items in ([], ()) else None)
    if isinstance(item, Tensor):
        if item.dtype != torch.bool and item.dtype not in INTEGERS:
            raise IndexError(f"an index must hold integers or bools, not {NAMES[item.dtype]}.")
    elif not (item is None or item is Ellipsis or isinstance(item, (int, slice))):
        raise IndexError(
            f"{type(item).__name__} {item!r} is not an index.\n"
            "Use an int, a slice, ..., None, a list or a Tensor of integers or bools."
        )
    return item


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype == torch.bool


def _axes_used(item: Any) -> int:
    if _is_mask(item):
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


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
    items = [_as_item(item, x.device) for item in (index if isinstance(index, tuple) else (index,))]
    spare = x.ndim - sum([_axes_used(item) for item in items])
    if spare < 0:
        raise IndexError(f"too many indices for a tensor of shape {tuple(x.shape)}.")
    if len([item for item in items if item is Ellipsis]) > 1:
        raise IndexError("an index may hold only one ellipsis (...).")
    tensors = [item for item in items if isinstance(item, Tensor)]
    scalar = all(t.ndim == 0 and not _is_mask(t) for t in tensors)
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
        elif _is_mask(item):
            if item.shape != x.shape[axis : axis + item.ndim]:
                raise IndexError(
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
    return _Selection(x[tuple(basic)], flips, tuple(arrays) if tensors else None, scalar)


def _scalar_axis(arrays: tuple[Any, ...]) -> int:
    """Where the one axis that 0-d indices were given lies in the result."""
    at = [i for i, item in enumerate(arrays) if isinstance(item, Tensor)]
    return at[0] if at[-1] - at[0] == len(at) - 1 else 0


@operation("Tensor[index]", view=True)
def getitem(x: Tensor, index: Any) -> Tensor:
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
