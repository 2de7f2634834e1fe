"""Strided slices, and writing into a slice."""

from typing import Annotated, Any, TypeAlias

import torch
from torch import Tensor

from ops_map.arrays.indexing import getitem, setitem
from ops_map.arrays.joining import slice_
from ops_map.checks import (
    as_int,
    as_ints,
    as_shape,
    expect_same_dtype,
    expect_shape,
    normalize_axis,
)
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Ints, NonNegativeInt, non_negative


def _one_bit(name: str, mask: int) -> int:
    if mask & (mask - 1):
        raise ValueError(f"'{name}' may mark one position only, but is {mask:#b}.")
    return mask


EllipsisMask: TypeAlias = Annotated[int, non_negative, _one_bit]


def _subscript(
    x: Tensor, begin: Ints, end: Ints, strides: Ints, masks: tuple[int, ...] = (0, 0, 0, 0, 0)
) -> tuple[Any, ...]:
    """The NumPy subscript that these bounds stand for. `masks` are in StridedSlice's order."""
    for name, bounds in (("begin", begin), ("end", end), ("strides", strides)):
        if not isinstance(bounds, (tuple, list, Tensor)):
            raise TypeError(f"'{name}' must be a tuple of ints, not {bounds!r}.")
    starts, stops, steps = as_ints(begin, "begin"), as_ints(end, "end"), as_ints(strides, "strides")
    if not len(starts) == len(stops) == len(steps):
        raise ValueError(f"begin {starts}, end {stops} and strides {steps} differ in length.")
    if any(step == 0 for step in steps):
        raise ValueError(f"'strides' must hold no 0, but is {steps}.")
    items: list[Any] = []
    used = 0
    for i, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        open_start, open_stop, ellipsis, new, shrink = [mask // 2**i % 2 for mask in masks]
        if ellipsis or new:
            items.append(Ellipsis if ellipsis else None)
            continue
        used += 1
        if not shrink:
            items.append(slice(None if open_start else start, None if open_stop else stop, step))
        elif step < 0:
            raise IndexError(f"position {i} is shrunk, so its stride must be positive, not {step}.")
        else:
            items.append(0 if open_start else start)
    if used > x.ndim:
        raise ValueError(f"{used} axes are sliced, but the input has shape {tuple(x.shape)}.")
    return tuple(items)


def _fill(x: Tensor, subscript: tuple[Any, ...], value: Tensor, name: str) -> Tensor:
    """Write `value` into x. It does not broadcast, but may lack or add axes of size 1."""
    shape = getitem(x, subscript).shape
    if [n for n in value.shape if n != 1] != [n for n in shape if n != 1]:
        expect_shape(value, name, shape)
    setitem(x, subscript, value.reshape(shape))
    return x


@primitive(
    "StridedSlice",
    view=True,
    plain="... if begin_mask or end_mask or ellipsis_mask or new_axis_mask or shrink_axis_mask"
    " or min(strides) < 0 else x[tuple(map(slice, begin, end, strides))]",
)
def strided_slice(
    x: Tensor,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: NonNegativeInt = 0,
    end_mask: NonNegativeInt = 0,
    ellipsis_mask: EllipsisMask = 0,
    new_axis_mask: NonNegativeInt = 0,
    shrink_axis_mask: NonNegativeInt = 0,
) -> Tensor:
    """Bit i of each mask applies to position i of the bounds. Strides may be negative."""
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return getitem(x, _subscript(x, begin, end, strides, masks))


@primitive("StridedSliceGrad")
def strided_slice_grad(
    dy: Tensor,
    shapex: Ints,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: NonNegativeInt = 0,
    end_mask: NonNegativeInt = 0,
    ellipsis_mask: EllipsisMask = 0,
    new_axis_mask: NonNegativeInt = 0,
    shrink_axis_mask: NonNegativeInt = 0,
) -> Tensor:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    dx = dy.new_zeros(as_shape(shapex, "shapex"))
    return _fill(dx, _subscript(dx, begin, end, strides, masks), dy, "dy")


@primitive("SliceGrad")
def slice_grad(dy: Tensor, x: Index, begin: Ints, size: Ints) -> Tensor:
    """Only the shape of x is used."""
    dx = dy.new_zeros(x.shape)
    part = slice_(dx, begin, size)
    expect_shape(dy, "dy", part.shape)
    part.copy_(dy)
    return dx


@primitive("TensorCopySlices")
def tensor_copy_slices(x: Tensor, value: Tensor, begin: Ints, end: Ints, strides: Ints) -> Tensor:
    """A copy of x, with `value` in place of the slice."""
    expect_same_dtype(x, value)
    return _fill(x.clone(), _subscript(x, begin, end, strides), value, "value")


@operation("narrow", view=True)
def narrow(x: Tensor, axis: Int, start: Int, length: Int) -> Tensor:
    axis, start, length = normalize_axis(axis, x), as_int(start, "start"), as_int(length, "length")
    size = x.shape[axis]
    first = start + size if start < 0 else start
    if first < 0 or length < 0 or first + length > size:
        raise ValueError(f"{length} items from {start} do not lie in axis {axis} of size {size}.")
    return x.narrow(axis, first, length)


@primitive("SelectView", view=True)
def select_view(input_tensor: Tensor, input_indices: Int, axis: Int) -> Tensor:
    axis = normalize_axis(axis, input_tensor)
    return getitem(input_tensor, (slice(None),) * axis + (as_int(input_indices, "input_indices"),))


@operation("select_scatter", ops="select_scatter", method="select_scatter")
def select_scatter(input: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
    return torch.select_scatter(input, src, axis, index)


@operation("slice_scatter", ops="slice_scatter", method="slice_scatter")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    return torch.slice_scatter(input, src, dim=axis, start=start, end=end, step=step)


@operation("narrow", view=True, mint="narrow")
def narrow_ext(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    return torch.narrow(input, dim, start, length)


@operation("select", view=True, mint="select")
def select(input: Tensor, dim: int, index: int) -> Tensor:
    return torch.select(input, dim, index)
