"""Joining, splitting, repeating and padding."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    as_ints,
    as_shape,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
    normalize_axis,
    read,
)
from ops_map.dtypes import widen
from ops_map.registry import primitive
from ops_map.signatures import Ints, PositiveInt, whole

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


@primitive("Slice", view=True)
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


@primitive("Tile", plain="x.tile(multiples)")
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


@primitive("Padding")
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


@primitive("MirrorPad")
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
