"""Joining, splitting, repeating and padding."""

from collections.abc import Sequence
from typing import Annotated, Any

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
)
from ops_map.registry import primitive
from ops_map.signatures import Ints, PositiveInt, non_negative, whole


@primitive("Concat")
def concat(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Dtypes are not promoted."""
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
    return torch.cat(list(tensors), axis)


@primitive("Stack", also=("Pack",))
def stack(tensors: Sequence[Tensor], *, axis: int = 0) -> Tensor:
    """Dtypes are not promoted."""
    expect_tensors(tensors, "tensors")
    for other in tensors[1:]:
        expect_same_dtype(tensors[0], other)
        expect_shape(other, "tensors", tensors[0].shape)
    return torch.stack(list(tensors), normalize_axis(axis, tensors[0], added=1))


@primitive("Split", view=True)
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


@primitive("Tile")
def tile(x: Tensor, multiples: Ints) -> Tensor:
    return torch.tile(x, as_shape(multiples, "multiples"))


def _paddings(name: str, value: Sequence[Any]) -> tuple[tuple[int, int], ...]:
    if not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in value):
        raise ValueError(f"'{name}' must hold a (before, after) pair per axis, but is {value!r}.")
    return tuple([non_negative(name, whole(name, pair)) for pair in value])


@primitive("Pad")
def pad(x: Tensor, *, paddings: Annotated[Sequence[Any], _paddings]) -> Tensor:
    """The first axis is listed first."""
    expect_rank(x, "x", len(paddings))
    return F.pad(x, [amount for pair in reversed(paddings) for amount in pair])
