"""Shapes and indexing."""

import functools
from typing import Any

import torch

from ms2torch.mindir.lowering.builder import LOWERINGS, Builder, Unwritable, Value, lowers

_END = 2**63 - 1


@lowers("view _unsafe_view")
def view(g: Builder, x: Value, shape: Any) -> Value:
    if isinstance(shape, torch.dtype):
        raise Unwritable("a view as another dtype")
    return g.reshape(x, shape)


@lowers("permute")
def permute(g: Builder, x: Value, order: Any) -> Value:
    order = [axis % x.ndim for axis in order]
    return x if order == sorted(order) else g("Transpose", x, order)


@lowers("expand")
def expand(g: Builder, x: Value, shape: Any, implicit: bool = False) -> Value:
    shape = [g.size(x, i - len(shape)) if size == -1 else size for i, size in enumerate(shape)]
    return g.broadcast(x, shape)


@lowers("unsqueeze")
def unsqueeze(g: Builder, x: Value, dim: int) -> Value:
    sizes, dim = g.sizes(x), dim % (x.ndim + 1)
    return g.reshape(x, [*sizes[:dim], 1, *sizes[dim:]])


@lowers("squeeze")
def squeeze(g: Builder, x: Value, dim: Any = None) -> Value:
    axes = range(x.ndim) if dim is None else axes_of(x, dim)
    return g.reshape(x, [n for i, n in enumerate(g.sizes(x)) if not (n == 1 and i in axes)])


@lowers("cat")
def cat(g: Builder, tensors: Any, dim: int = 0) -> Value:
    parts = [g.tensor(x, g.result.dtype) for x in tensors if 0 not in x.shape] or tensors[:1]
    return parts[0] if len(parts) == 1 else g("Concat", parts, axis=dim % parts[0].ndim)


@lowers("slice")
def slice_(
    g: Builder, x: Value, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Value:
    """The masks stand for the axes before `dim`, and for an end that is left open."""
    dim, is_to_end = dim % x.ndim, end in (None, _END)
    if start in (None, 0) and is_to_end and step == 1:
        return x
    bounds = [0] * dim + [start or 0], [0] * dim + [0 if is_to_end else end], [1] * dim + [step]
    whole = (1 << dim) - 1
    return g("StridedSlice", x, *bounds, begin_mask=whole, end_mask=whole | is_to_end << dim)


@lowers("select")
def select(g: Builder, x: Value, dim: int, index: Any) -> Value:
    end = None if index == -1 else g.scalar("Add", index, 1)
    return squeeze(g, slice_(g, x, dim, index, end), dim)


@lowers("split_with_sizes")
def split(g: Builder, x: Value, sizes: Any, dim: int = 0) -> tuple[Value, ...]:
    parts, start = [], 0
    for size in sizes:
        parts.append(slice_(g, x, dim, start, end := g.scalar("Add", start, size)))
        start = end
    return tuple(parts)


@lowers("roll")
def roll(g: Builder, x: Value, shifts: Any, dims: Any = ()) -> Value:
    if not dims:
        return g.reshape(roll(g, g.reshape(x, [-1]), shifts, [0]), g.sizes(x))
    for shift, dim in zip(shifts, dims, strict=True):
        cut = g.scalar("Mod", g.scalar("Usub", shift), g.size(x, dim))
        x = cat(g, [slice_(g, x, dim, cut), slice_(g, x, dim, 0, cut)], dim)
    return x


@lowers("flip")
def flip(g: Builder, x: Value, dims: Any) -> Value:
    return g("ReverseV2", x, axis=axes_of(x, dims)) if dims and x.ndim else x


@lowers("repeat")
def repeat(g: Builder, x: Value, repeats: Any) -> Value:
    return g("Tile", x, repeats)


@lowers("copy")
def copy(g: Builder, x: Value, source: Value, non_blocking: bool = False) -> Value:
    return g.broadcast(g.tensor(source, x.dtype), g.sizes(x))


def full_in(g: Builder, dtype: torch.dtype, shape: Any, fill_value: Any) -> Value:
    return g.broadcast(g.tensor(fill_value, dtype), shape)


@lowers("full")
def full(g: Builder, shape: Any, fill_value: Any, **_: Any) -> Value:
    return full_in(g, g.result.dtype, shape, fill_value)


@lowers("full_like")
def full_like(g: Builder, x: Value, fill_value: Any, **_: Any) -> Value:
    return full(g, g.sizes(x), fill_value)


@lowers("empty")
def empty(g: Builder, shape: Any, **_: Any) -> Value:
    return full(g, shape, 0)


@lowers("scalar_tensor")
def scalar_tensor(g: Builder, value: Any, **_: Any) -> Value:
    return g.tensor(value, g.result.dtype)


@lowers("arange")
def arange(g: Builder, start: Any, end: Any, step: Any = 1, **_: Any) -> Value:
    bounds = [
        [b.examples[i] if isinstance(b, Value) else b for b in (start, end, step)] for i in (0, 1)
    ]
    if float in map(type, bounds[0]):
        raise Unwritable("a range of floats whose length is open")
    examples = [torch.arange(*own, device="meta") for own in bounds]
    return g.tensor(
        g("Range", start, end, step, maxlen=2**31 - 1, examples=examples), g.result.dtype
    )


@lowers("constant_pad_nd")
def pad(g: Builder, x: Value, padding: Any, value: Any = 0) -> Value:
    """Zeros of a fixed width are a Pad. Anything else is joined on, and a negative width cuts."""
    pairs = [(0, 0)] * (x.ndim - len(padding) // 2)
    pairs += [tuple(padding[i - 2 : i]) for i in range(len(padding), 0, -2)]
    is_fixed = all(type(width) is int and width >= 0 for width in padding)
    if is_fixed and value == 0 and x.dtype in (torch.float16, torch.float32):
        return g("Pad", x, paddings=tuple(pairs)) if any(padding) else x
    for axis, widths in enumerate(pairs):
        start, end = (min(width, 0) if type(width) is int else 0 for width in widths)
        parts = [x := slice_(g, x, axis, -start, end or None)]
        for place, width in zip((0, 2), widths, strict=True):
            if type(width) is not int or width > 0:
                shape = [width if i == axis else size for i, size in enumerate(g.sizes(x))]
                parts.insert(place, full_in(g, x.dtype, shape, value))
        x = g("Concat", parts, axis=axis) if len(parts) > 1 else x
    return x


@lowers("slice_scatter")
def slice_scatter(
    g: Builder,
    x: Value,
    part: Value,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> Value:
    if step != 1:
        places = slice_(g, _counting(g, x, dim), 0, start, end, step)
        return index_put(g, x, [None] * (dim % x.ndim) + [places], part)
    before = [slice_(g, x, dim, 0, start)] if start else []
    after = [] if end in (None, _END) else [slice_(g, x, dim, end)]
    return x if 0 in part.shape else cat(g, [*before, part, *after], dim)


@lowers("select_scatter")
def select_scatter(g: Builder, x: Value, part: Value, dim: int, index: Any) -> Value:
    end = None if index == -1 else g.scalar("Add", index, 1)
    return slice_scatter(g, x, unsqueeze(g, part, dim % x.ndim), dim, index, end)


def _counting(g: Builder, x: Value, axis: int) -> Value:
    if x.shape[axis] >= 0:
        return g.value(torch.arange(x.shape[axis], device="cpu"))
    examples = [torch.arange(example.shape[axis], device="meta") for example in x.examples]
    return g("Range", 0, g.size(x, axis), 1, maxlen=2**31 - 1, examples=examples)


@lowers("index_select")
def index_select(g: Builder, x: Value, dim: int, index: Value) -> Value:
    return g("Gather", x, g.reshape(index, [-1]), dim) if x.ndim else x


def _rearranged(g: Builder, x: Value, rearrange: Any) -> Value:
    """Its elements at the places where `rearrange` puts their numbers."""
    if -1 in x.shape:
        raise Unwritable("a diagonal or a sliding window along an open size")
    places = torch.arange(x.examples[0].numel(), device="cpu").reshape(x.shape)
    return g("Gather", g.reshape(x, [-1]), rearrange(places).contiguous(), 0)


@lowers("diagonal")
def diagonal(g: Builder, x: Value, *settings: int) -> Value:
    return _rearranged(g, x, lambda places: places.diagonal(*settings))


@lowers("unfold")
def unfold(g: Builder, x: Value, *settings: int) -> Value:
    return _rearranged(g, x, lambda places: places.unfold(*settings))


@lowers("embedding")
def embedding(g: Builder, table: Value, index: Value, *_: Any) -> Value:
    return g("Gather", table, index, 0)


@lowers("gather")
def gather(g: Builder, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    """MindSpore wants the other axes of both to be equally long."""
    for axis in [i for i in range(x.ndim) if i != dim % x.ndim and x.shape[i] != index.shape[i]]:
        x = slice_(g, x, axis, 0, g.size(index, axis))
    return g("GatherD", x, dim, index)


def _from_start(g: Builder, index: Value, x: Value, axis: int) -> Value:
    index = g.tensor(index, torch.int64)
    moved = g("Add", index, g.tensor(g.size(x, axis), torch.int64))
    return g("Select", g("Less", index, g.tensor(0, torch.int64)), moved, index)


def _without_masks(g: Builder, indices: Any) -> list[Value | None]:
    """A mask stands for the places of its true elements, along each of its axes."""
    found: list[Value | None] = []
    for index in indices:
        if index is None or index.dtype not in (torch.bool, torch.uint8):
            found.append(index)
        else:
            places = nonzero(g, index)
            found += [select(g, places, 1, axis) for axis in range(index.ndim)]
    return found


def _points(g: Builder, x: Value, indices: Any) -> tuple[list[int], Value, int]:
    """The order that puts the indexed axes first, the indices side by side, and their place."""
    axes = [axis for axis, index in enumerate(indices) if index is not None]
    parts = [_from_start(g, indices[axis], x, axis) for axis in axes]
    if len({part.shape for part in parts}) > 1 or -1 in parts[0].shape:
        total = functools.reduce(functools.partial(g, "Add"), parts)
        parts = [g.broadcast(part, g.sizes(total)) for part in parts]
    parts = [unsqueeze(g, part, -1) for part in parts]
    points = g("Concat", parts, axis=parts[0].ndim - 1) if len(parts) > 1 else parts[0]
    place = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    return [*axes, *[axis for axis in range(x.ndim) if axis not in axes]], points, place


@lowers("index _unsafe_index")
def index_(g: Builder, x: Value, indices: Any) -> Value:
    indices = _without_masks(g, indices)
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) == 1:
        return g("Gather", x, _from_start(g, given[0][1], x, given[0][0]), given[0][0])
    order, points, place = _points(g, x, indices)
    found, count = g("GatherNd", permute(g, x, order), points), points.ndim - 1
    ahead = range(count, count + place)
    return permute(g, found, [*ahead, *range(count), *range(count + place, found.ndim)])


@lowers("index_put")
def index_put(g: Builder, x: Value, indices: Any, values: Value, accumulate: bool = False) -> Value:
    order, points, place = _points(g, x, _without_masks(g, indices))
    moved, lead = permute(g, x, order), g.sizes(points)[:-1]
    rest = g.sizes(moved)[points.shape[-1] :]
    values = g.broadcast(g.tensor(values, x.dtype), [*rest[:place], *lead, *rest[place:]])
    count = place + len(lead)
    values = permute(g, values, [*range(place, count), *range(place), *range(count, values.ndim)])
    points, values = g.reshape(points, [-1, points.shape[-1]]), g.reshape(values, [-1, *rest])
    op = "TensorScatterAdd" if accumulate else "TensorScatterUpdate"
    written = g(op, moved, points, values, examples=moved.examples)
    return permute(g, written, [order.index(axis) for axis in range(x.ndim)])


def _scatter(reduction: str, g: Builder, x: Value, dim: int, index: Value, source: Any) -> Value:
    source = g.tensor(source, x.dtype)
    for axis in [i for i in range(source.ndim) if source.shape[i] != index.shape[i]]:
        source = slice_(g, source, axis, 0, g.size(index, axis))
    inputs = x, index, g.broadcast(source, g.sizes(index))
    return g("TensorScatterElements", *inputs, axis=dim, reduction=reduction, examples=x.examples)


LOWERINGS["scatter"] = functools.partial(_scatter, "none")
LOWERINGS["scatter_add"] = functools.partial(_scatter, "add")


def _of_any_length(dtype: torch.dtype, *rest: int) -> list[torch.Tensor]:
    return [torch.empty(length, *rest, dtype=dtype, device="meta") for length in (2, 3)]


@lowers("nonzero")
def nonzero(g: Builder, x: Value) -> Value:
    return g("NonZero", x, examples=_of_any_length(torch.int64, x.ndim))


@lowers("masked_select")
def masked_select(g: Builder, x: Value, mask: Value) -> Value:
    return g("MaskedSelect", x, mask, examples=_of_any_length(x.dtype))


def axes_of(x: Value, dim: Any) -> tuple[int, ...]:
    given = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return tuple(axis % x.ndim for axis in given) if x.ndim else ()
