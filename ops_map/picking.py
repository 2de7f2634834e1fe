"""Picking, repeating, masking and cutting, as Tensor methods and 2.x's functions do them."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_ints,
    as_shape,
    checked_indices,
    expect_dtype,
    expect_rank,
    normalize_axes,
    normalize_axis,
)
from ops_map.dtypes import INTEGERS, as_tensor, promote, promote_all, widen
from ops_map.gathering import flat_positions
from ops_map.registry import operation
from ops_map.scattering import reducing, scatter
from ops_map.shapes import broadcast_to
from ops_map.signatures import Index, Int, Ints, Operand, one_of

#: What is done with an index that is out of range.
Mode: TypeAlias = Literal["raise", "wrap", "clip"]


def _within(indices: Tensor, size: int, mode: str, *, negative: bool) -> Tensor:
    expect_dtype(indices, "indices", (*INTEGERS, torch.bool))
    indices = indices.to(torch.int64)
    mode = one_of("raise", "wrap", "clip")("mode", mode)
    if mode == "raise":
        return checked_indices(indices, size, negative=negative)
    if mode == "wrap":
        return indices % size
    if negative:
        indices = torch.where(indices < 0, indices + size, indices)
    return indices.clamp(0, size - 1)


@operation("take")
def take(x: Tensor, indices: Index, axis: Int | None, *, mode: Mode) -> Tensor:
    """Unlike in NumPy, a negative index counts from the end even when clipping."""
    if axis is None:
        x, axis = x.flatten(), 0
    axis = normalize_axis(axis, x)
    positions = _within(indices, x.shape[axis], mode, negative=True)
    picked = widen(x, modular=True).index_select(axis, positions.flatten()).to(x.dtype)
    return picked.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@operation("choose")
def choose(indices: Index, choices: Tensor | Sequence[Operand], *, mode: Mode) -> Tensor:
    """Floats keep their fractions, as documented; MindSpore passes them through int32."""
    options = [as_tensor(choice) for choice in choices]
    positions = _within(indices, len(options), mode, negative=False)
    positions, *options = torch.broadcast_tensors(positions, *promote_all(options))
    return torch.stack(options).gather(0, positions.unsqueeze(0)).squeeze(0)


@operation("diagonal")
def diagonal(x: Tensor, offset: Int, first: Int, second: Int) -> Tensor:
    """A copy, not a view."""
    expect_rank(x, "x", 2, 8)
    axes = normalize_axes((first, second), x)
    return torch.diagonal(x, as_int(offset, "offset"), *axes).clone()


@operation("tril or triu")
def triangle(x: Tensor, offset: Int, *, upper: bool) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return (torch.triu if upper else torch.tril)(x, as_int(offset, "diagonal"))


@operation("repeat")
def repeat(x: Tensor, repeats: Ints, axis: Int | None) -> Tensor:
    """NumPy's repeat: one count for all elements along the axis, or one for each."""
    if axis is None:
        x, axis = x.flatten(), 0
    axis, counts = normalize_axis(axis, x), as_shape(repeats, "repeats")
    x = torch.atleast_1d(x)
    if len(counts) == 1:
        return torch.repeat_interleave(x, counts[0], axis)
    if len(counts) != x.shape[axis]:
        raise ValueError(f"{len(counts)} counts do not fit axis {axis} of shape {tuple(x.shape)}.")
    each = torch.tensor(counts, device=x.device)
    return torch.repeat_interleave(x, each, axis, output_size=sum(counts))


@operation("resize")
def resize(x: Tensor, shape: Ints) -> Tensor:
    """The elements in order, cut short or filled up with zeros."""
    sizes = as_shape(shape)
    count = math.prod(sizes)
    kept = x.flatten()[:count]
    return torch.cat([kept, x.new_zeros(count - kept.shape[0])]).reshape(sizes)


@operation("split", view=True)
def split_by_size(x: Tensor, sizes: Ints, axis: Int) -> tuple[Tensor, ...]:
    """One size for all parts, of which the last may be smaller, or a size for each."""
    expect_rank(x, "x", 1, 8)
    axis, parts = normalize_axis(axis, x), as_shape(sizes, "split_size_or_sections")
    length = x.shape[axis]
    if not isinstance(sizes, (tuple, list)):
        if parts[0] == 0:
            raise ValueError("the size of a part must be at least 1.")
        starts = range(0, max(length, 1), parts[0])
        parts = tuple([min(parts[0], length - start) for start in starts])
    if sum(parts) != length:
        raise ValueError(f"the sizes {parts} do not add up to axis {axis} of {tuple(x.shape)}.")
    # The results of torch.split could not be written to under a gradient.
    return tuple([x.narrow(axis, sum(parts[:i]), size) for i, size in enumerate(parts)])


@operation("narrow", view=True)
def narrow(x: Tensor, axis: Int, start: Int, length: Int) -> Tensor:
    axis, start, length = normalize_axis(axis, x), as_int(start, "start"), as_int(length, "length")
    size = x.shape[axis]
    first = start + size if start < 0 else start
    if first < 0 or length < 0 or first + length > size:
        raise ValueError(f"{length} items from {start} do not lie in axis {axis} of size {size}.")
    return x.narrow(axis, first, length)


@operation("movedim", view=True)
def move_axes(x: Tensor, source: Ints, destination: Ints) -> Tensor:
    old, new = normalize_axes(source, x), normalize_axes(destination, x)
    if len(old) != len(new):
        raise ValueError(f"the axes {old} cannot move to the places {new}.")
    return torch.movedim(x, old, new)


@operation("view", differentiable=False, view=True)
def reinterpret(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.view(dtype)


@operation("roll")
def roll(x: Tensor, shifts: Ints, axes: Ints | None) -> Tensor:
    steps = as_ints(shifts, "shifts")
    dims = () if axes is None else [normalize_axis(axis, x) for axis in as_ints(axes, "dims")]
    if len(steps) != max(len(dims), 1):
        raise ValueError(f"the shifts {steps} need one axis each, but the axes are {axes}.")
    return torch.roll(widen(x, modular=True), steps, dims).to(x.dtype)


@operation("masked_fill")
def masked_fill(x: Tensor, mask: Index, value: Operand) -> Tensor:
    """The value is cast to the dtype of x, and x may also broadcast to the mask."""
    expect_dtype(mask, "mask", (torch.bool,))
    return torch.where(mask, as_tensor(value, x.dtype), x)


@operation("nonzero", differentiable=False)
def nonzero(x: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    return torch.nonzero(widen(x, modular=True))


@operation("tensor_scatter_elements")
def scatter_elements(
    x: Tensor, indices: Index, updates: Operand, axis: Int, *, reduction: str
) -> Tensor:
    axis = normalize_axis(axis, x)
    positions = checked_indices(indices, x.shape[axis], negative=True)
    values = as_tensor(updates, x.dtype)
    values = values if values.ndim else values.expand(indices.shape)
    how = one_of("none", "add", "multiply")("reduction", reduction)
    if how == "multiply":
        return torch.scatter_reduce(x, axis, positions, values, "prod")
    return (torch.scatter_add if how == "add" else torch.scatter)(x, axis, positions, values)


@operation("searchsorted", differentiable=False)
def insertion_points(
    x: Tensor, values: Operand, sorter: Index | None, *, side: str, out_int32: bool
) -> Tensor:
    """Unlike the primitive SearchSorted, this promotes its inputs."""
    expect_rank(x, "x", 1, 8)
    right = one_of("left", "right")("side", side) == "right"
    if sorter is not None:
        if sorter.shape != x.shape:
            raise ValueError(f"'sorter' is {tuple(sorter.shape)}, but must be {tuple(x.shape)}.")
        x = x.gather(-1, checked_indices(sorter, x.shape[-1]))
    x, wanted = [widen(part).contiguous() for part in promote(x, values)]
    return torch.searchsorted(x, wanted, right=right, out_int32=out_int32)


@operation("tensor_scatter")
def scatter_reducing(x: Tensor, indices: Index, updates: Tensor, *, how: str) -> Tensor:
    """Like TensorScatterAdd, with one of the reductions of torch.scatter_reduce."""
    positions = flat_positions(indices, tuple(x.shape))
    return scatter(reducing(how), x, positions, updates, depth=indices.shape[-1])


@operation("broadcast_to", view=True)
def expand(x: Tensor, shape: Ints) -> Tensor:
    """BroadcastTo with the shape as an input, so that it may hold Tensors."""
    return broadcast_to(x, shape=shape)


@operation("contiguous")
def contiguous(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)
