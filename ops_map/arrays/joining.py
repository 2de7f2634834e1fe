"""Joining, splitting, repeating and padding."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_ints,
    as_shape,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
    normalize_axis,
    read,
)
from ops_map.dtypes import NUMBERS, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Index, Int, Ints, Many, NonNegativeInt, PositiveInt, whole

MirrorMode: TypeAlias = Literal["REFLECT", "SYMMETRIC"]


def _joining_axis(tensors: Sequence[Tensor], axis: int) -> int:
    """`axis` from the front, once the tensors are seen to differ on no other."""
    expect_tensors(tensors, "tensors")
    first = tensors[0]
    expect_rank(first, "tensors", 1, 8)
    axis = normalize_axis(axis, first)
    for other in tensors[1:]:
        expect_same_dtype(first, other)
        if other.ndim != first.ndim or any(
            other.shape[i] != first.shape[i] for i in range(first.ndim) if i != axis
        ):
            raise ValueError(
                f"the shapes {tuple(first.shape)} and {tuple(other.shape)} "
                f"may differ only on axis {axis}."
            )
    return axis


@primitive("Concat", plain="torch.cat(tensors, dim=axis)")
def concat(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Dtypes are not promoted."""
    axis = _joining_axis(tensors, axis)
    return torch.cat(list(tensors), axis)


@primitive("ConcatOffset", differentiable=False)
def concat_offset(
    tensors: Sequence[Tensor], *, N: int = 2, axis: int = 0
) -> tuple[tuple[int, ...], ...]:
    """Where each input begins in the result of Concat. MindSpore does not read `N` either."""
    axis = _joining_axis(tensors, axis)
    offsets, start = [], 0
    for tensor in tensors:
        offsets.append(tuple([start if i == axis else 0 for i in range(tensor.ndim)]))
        start += tensor.shape[axis]
    return tuple(offsets)


@primitive("ConcatOffsetV1", differentiable=False)
def concat_offset_v1(axis: Int, x: Sequence[Index]) -> Many:
    """Like ConcatOffset, from the inputs' shapes as vectors."""
    sizes = stack(x)
    place = normalize_axis(axis, sizes.new_empty((0,) * sizes.shape[1]))
    is_joined = torch.arange(sizes.shape[1], device=sizes.device) == place
    return ((sizes.cumsum(0) - sizes) * is_joined).to(sizes.dtype).unbind()


@primitive("FlattenConcat")
def flatten_concat(tensors: Sequence[Tensor], *, fusion_size: NonNegativeInt = 0) -> Many:
    """Vectors of one dtype each, and of at most `fusion_size` bytes unless an input is larger."""
    expect_tensors(tensors, "tensors")
    groups: list[list[Tensor]] = []
    for dtype in dict.fromkeys([tensor.dtype for tensor in tensors]):
        groups.append([])
        for tensor in [tensor for tensor in tensors if tensor.dtype == dtype]:
            count = sum([member.numel() for member in groups[-1]]) + tensor.numel()
            if groups[-1] and 0 < fusion_size < count * dtype.itemsize:
                groups.append([])
            groups[-1].append(tensor.flatten())
    return tuple([torch.cat(group) for group in groups])


@primitive("ParallelConcat")
def parallel_concat(values: Sequence[Tensor]) -> Tensor:
    """Each input is one row."""
    expect_tensors(values, "values")
    for value in values:
        expect_shape(value, "values", (1, *values[0].shape[1:]))
    return concat(values)


@primitive("Stack", also=("Pack",), plain="torch.stack(tensors, dim=axis)")
def stack(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Dtypes are not promoted."""
    expect_tensors(tensors, "tensors")
    for other in tensors[1:]:
        expect_same_dtype(tensors[0], other)
        expect_shape(other, "tensors", tensors[0].shape)
    return torch.stack(list(tensors), normalize_axis(axis, tensors[0], added=1))


@primitive("Unstack", also=("Unpack",), view=True, plain="x.unbind(axis)")
def unstack(x: Tensor, *, axis: int = 0, num: int | None = None) -> tuple[Tensor, ...]:
    expect_rank(x, "x", 1, 8)
    axis = normalize_axis(axis, x)
    if num is not None and num != x.shape[axis]:
        raise ValueError(f"'num' is {num}, but axis {axis} has size {x.shape[axis]}.")
    # torch refuses a write to a result of unbind under a gradient.
    return tuple([torch.select(x, axis, i) for i in range(x.shape[axis])])


@primitive("Split", view=True, plain="x.chunk(output_num, dim=axis)")
def split(x: Tensor, *, axis: int = 0, output_num: PositiveInt = 1) -> tuple[Tensor, ...]:
    """`output_num` counts the parts, which must be equal."""
    expect_rank(x, "x", 1, 8)
    axis = normalize_axis(axis, x)
    if x.shape[axis] % output_num:
        raise ValueError(
            f"axis {axis} of shape {tuple(x.shape)} does not divide into {output_num} equal parts."
        )
    part = x.shape[axis] // output_num
    return tuple([torch.narrow(x, axis, i * part, part) for i in range(output_num)])


@primitive(
    "Slice", view=True, instance="tensor_slice(input, begin, size); slice(input_x, begin, size)"
)
def slice_(x: Tensor, begin: Ints, size: Ints) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    starts, sizes = as_shape(begin, "begin"), as_ints(size, "size")
    if not len(starts) == len(sizes) == x.ndim:
        raise ValueError(f"'begin' and 'size' need one entry for each axis of {tuple(x.shape)}.")
    result = x
    for axis, (start, count) in enumerate(zip(starts, sizes, strict=True)):
        count = x.shape[axis] - start if count == -1 else count
        if count < 0 or start + count > x.shape[axis]:
            raise ValueError(f"begin {starts} and size {sizes} leave the shape {tuple(x.shape)}.")
        result = torch.narrow(result, axis, start, count)
    return result


@primitive("Tile", plain="x.tile(multiples)", instance="tile(input|input_x, dims)")
def tile(x: Tensor, multiples: Ints) -> Tensor:
    return torch.tile(x, as_shape(multiples, "multiples"))


def _pairs(name: str, value: Sequence[Any]) -> tuple[tuple[int, int], ...]:
    if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in value):
        raise ValueError(f"'{name}' must hold a (before, after) pair per axis, but is {value!r}.")
    return tuple([whole(name, pair) for pair in value])


#: A (before, after) pair of sizes for each axis.
Pairs: TypeAlias = Annotated[Sequence[Any], _pairs]


def _expect_margins(x: Tensor, paddings: Sequence[Any]) -> None:
    """MindSpore refuses a negative size only when the primitive is called."""
    expect_rank(x, "x", len(paddings))
    if any(amount < 0 for pair in paddings for amount in pair):
        raise ValueError(f"'paddings' must hold no negative size, but is {paddings}.")


@primitive("Pad", plain="F.pad(x, [side for pair in reversed(paddings) for side in pair])")
def pad(x: Tensor, *, paddings: Pairs) -> Tensor:
    """The first axis is listed first."""
    _expect_margins(x, paddings)
    return F.pad(x, [amount for pair in reversed(paddings) for amount in pair])


@primitive("Padding", ops="padding(x, pad_dim_size=8)")
def padding(x: Tensor, *, pad_dim_size: PositiveInt = 8) -> Tensor:
    """Zeros extend a last axis of size 1 to `pad_dim_size`."""
    expect_rank(x, "x", 2, 8)
    expect_shape(x, "x", (*x.shape[:-1], 1))
    return F.pad(x, [0, pad_dim_size - 1])


def _read_margins(paddings: Any, x: Tensor) -> tuple[tuple[int, int], ...]:
    if isinstance(paddings, Tensor):
        expect_shape(paddings, "paddings", (x.ndim, 2))
        paddings = read(paddings)
    pairs = _pairs("paddings", paddings)
    _expect_margins(x, pairs)
    return pairs


def _mirrored(size: int, pair: tuple[int, int], mode: str, device: torch.device) -> Tensor:
    """For each place on a padded axis, the place that it copies."""
    edge = int(mode == "SYMMETRIC")
    if max(pair) >= size + edge:
        raise ValueError(
            f"paddings {pair} are too wide for an axis of size {size}.\n"
            f"In {mode} mode, pad it by at most {size + edge - 1}."
        )
    places = torch.arange(-pair[0], size + pair[1], device=device)
    places = torch.where(places < 0, -places - edge, places)
    return torch.where(places >= size, 2 * size - 2 + edge - places, places)


@primitive("MirrorPad", ops="mirror_pad(input_x, paddings, mode)")
def mirror_pad(x: Tensor, paddings: Ints, *, mode: MirrorMode = "REFLECT") -> Tensor:
    """Any axis may be padded, and SYMMETRIC repeats the edge."""
    result = widen(x, modular=True)
    for axis, pair in enumerate(_read_margins(paddings, x)):
        if pair != (0, 0):
            result = result.index_select(axis, _mirrored(x.shape[axis], pair, mode, x.device))
    return result.to(x.dtype, copy=result is x)


@primitive("MirrorPadGrad")
def mirror_pad_grad(dy: Tensor, paddings: Ints, *, mode: MirrorMode = "REFLECT") -> Tensor:
    """Integers are summed too, which a pullback cannot do."""
    result = widen(dy, modular=True)
    for axis, pair in enumerate(_read_margins(paddings, dy)):
        if pair != (0, 0):
            size = dy.shape[axis] - sum(pair)
            places = _mirrored(size, pair, mode, dy.device)
            zeros = result.new_zeros((*result.shape[:axis], size, *result.shape[axis + 1 :]))
            result = zeros.index_add(axis, places, result)
    return result.to(dy.dtype, copy=result is dy)


@operation("repeat_elements", ops="repeat_elements(x, rep, axis=0)")
def repeat_elements(x: Tensor, rep: Int, axis: Int) -> Tensor:
    expect_dtype(x, "x", NUMBERS)
    rep = as_int(rep, "rep")
    if rep < 1:
        raise ValueError(f"'rep' must be at least 1, but is {rep}.")
    return torch.repeat_interleave(x, rep, normalize_axis(axis, x))


@primitive("SplitV", view=True)
def split_v(x: Tensor, *, size_splits: Axes, split_dim: int, num_split: int) -> tuple[Tensor, ...]:
    """One size may be -1."""
    sizes, axis = as_ints(size_splits, "size_splits"), normalize_axis(split_dim, x)
    if len(sizes) != num_split:
        raise ValueError(f"'size_splits' must hold {num_split} sizes, but is {sizes}.")
    rest = x.shape[axis] - sum(sizes) - 1
    return split_by_size(x, [rest if size == -1 else size for size in sizes], axis)


@operation("repeat", ops="repeat_interleave(input, repeats, axis=None)")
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


@operation("block_diag", ops="block_diag(*inputs)")
def block_diag(inputs: Sequence[Tensor]) -> Tensor:
    return torch.block_diag(*inputs)


@operation("column_stack", ops="column_stack")
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.column_stack(tuple(tensors))


@operation("dstack", ops="dstack(tensors|inputs)", mint="dstack")
def dstack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.dstack(tuple(tensors))


@operation("tensor_split", view=True, ops="tensor_split", method="tensor_split")
def tensor_split(input: Tensor, indices_or_sections: Ints, axis: int = 0) -> Many:
    cuts: Any = indices_or_sections
    return torch.tensor_split(input, read(cuts) if isinstance(cuts, Tensor) else cuts, axis)


@operation("cat", mint="cat concat")
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return torch.cat(tuple(tensors), dim=dim)


@operation("hstack", mint="hstack")
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    return torch.hstack(tuple(tensors))


@operation("stack", mint="stack")
def stack_ext(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return torch.stack(tuple(tensors), dim=dim)


@operation("tile", mint="tile")
def tile_ext(input: Tensor, dims: Sequence[int]) -> Tensor:
    return torch.tile(input, dims)


@operation("chunk", view=True, mint="chunk")
def chunk(input: Tensor, chunks: int, dim: int = 0) -> Many:
    return torch.chunk(input, chunks, dim=dim)


@operation("split", view=True, mint="split")
def split_ext(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> Many:
    return torch.split(tensor, split_size_or_sections, dim=dim)  # type: ignore[arg-type]


@operation("unbind", view=True, mint="unbind")
def unbind(input: Tensor, dim: int = 0) -> Many:
    return torch.unbind(input, dim=dim)


@operation("vsplit", view=True, ops="vsplit", method="vsplit")
def vsplit(input: Tensor, indices_or_sections: Ints) -> Many:
    """Unlike in torch, the parts may differ in size."""
    return tensor_split(input, indices_or_sections, 0)


@operation("hsplit", view=True, ops="hsplit", method="hsplit")
def hsplit(input: Tensor, indices_or_sections: Ints) -> Many:
    """Unlike in torch, the parts may differ in size."""
    return tensor_split(input, indices_or_sections, 0 if input.ndim == 1 else 1)


@operation("dsplit", view=True, ops="dsplit", method="dsplit")
def dsplit(input: Tensor, indices_or_sections: Ints) -> Many:
    """Unlike in torch, the parts may differ in size."""
    return tensor_split(input, indices_or_sections, 2)


@operation("cartesian_prod", ops="cartesian_prod(*inputs)")
def cartesian_prod(inputs: Sequence[Tensor]) -> Tensor:
    """Unlike in torch, one input gives a column."""
    return torch.cartesian_prod(*inputs).reshape(-1, len(inputs))
