"""Reversing axes, and moving blocks of space to the channel or batch axis and back."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import torch
from torch import Tensor

from ops_map.arrays.joining import Pairs, pad
from ops_map.checks import (
    as_ints,
    checked_indices,
    expect_rank,
    expect_shape,
    normalize_axes,
    normalize_axis,
    read,
)
from ops_map.dtypes import WIDE_UNSIGNED, as_tensor, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Index, Ints, Operand, non_negative, positive, whole, within

BlockSize: TypeAlias = Annotated[int, within(2)]
BlockShape: TypeAlias = Annotated[int | Sequence[int], whole, positive]


def _non_negative_pairs(name: str, pairs: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([non_negative(name, pair) for pair in pairs])


Margins: TypeAlias = Annotated[Pairs, _non_negative_pairs]


@primitive("ReverseV2")
def reverse_v2(x: Tensor, *, axis: Annotated[Sequence[int], whole]) -> Tensor:
    return torch.flip(widen(x, modular=True), normalize_axes(axis, x)).to(x.dtype)


@primitive(
    "ReverseSequence",
    ops="reverse_sequence(x, seq_lengths, seq_dim=0, batch_dim=0)",
    method="reverse_sequence(seq_lengths, seq_dim=0, batch_dim=0)",
)
def reverse_sequence(x: Tensor, seq_lengths: Index, *, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverses the first `seq_lengths[i]` steps of item i, and keeps the rest."""
    along, batch = normalize_axis(seq_dim, x), normalize_axis(batch_dim, x)
    if along == batch:
        raise ValueError(f"'seq_dim' and 'batch_dim' must differ, but both name axis {along}.")
    expect_shape(seq_lengths, "seq_lengths", (x.shape[batch],))
    lengths = checked_indices(seq_lengths, x.shape[along] + 1)
    lengths = lengths.reshape([x.shape[i] if i == batch else 1 for i in range(x.ndim)])
    steps = torch.arange(x.shape[along], device=x.device)
    steps = steps.reshape([x.shape[i] if i == along else 1 for i in range(x.ndim)])
    sources = torch.where(steps < lengths, lengths - 1 - steps, steps)
    return torch.gather(widen(x, modular=True), along, sources.expand(x.shape)).to(x.dtype)


def _quotient(size: int, block: int, what: str) -> int:
    if size % block:
        raise ValueError(f"{what} has size {size}, which is no multiple of {block}.")
    return size // block


def _regrouped(x: Tensor, order: Sequence[int], shape: Sequence[int]) -> Tensor:
    """A permuted and reshaped copy; reshape alone gives a view for some sizes."""
    return x.permute(*order).clone(memory_format=torch.contiguous_format).reshape(shape)


@primitive("SpaceToDepth")
def space_to_depth(x: Tensor, *, block_size: BlockSize) -> Tensor:
    """The old channel varies fastest among the new ones; in pixel_unshuffle it varies slowest."""
    expect_rank(x, "x", 4)
    n, c = x.shape[:2]
    h, w = [_quotient(x.shape[axis], block_size, f"axis {axis}") for axis in (2, 3)]
    blocks = x.reshape(n, c, h, block_size, w, block_size)
    return _regrouped(blocks, (0, 3, 5, 1, 2, 4), (n, c * block_size**2, h, w))


@primitive("DepthToSpace")
def depth_to_space(x: Tensor, *, block_size: BlockSize) -> Tensor:
    """The new channel varies fastest among the old ones; in pixel_shuffle it varies slowest."""
    expect_rank(x, "x", 4)
    n, depth, h, w = x.shape
    c = _quotient(depth, block_size**2, "the channel axis")
    blocks = x.reshape(n, block_size, block_size, c, h, w)
    return _regrouped(blocks, (0, 3, 4, 1, 5, 2), (n, c, h * block_size, w * block_size))


def _block_sizes(block_shape: int | Sequence[int], pairs: Sequence[Any]) -> tuple[int, ...]:
    sizes = (block_shape,) * len(pairs) if isinstance(block_shape, int) else tuple(block_shape)
    if not sizes or len(sizes) != len(pairs):
        raise ValueError(f"the blocks {sizes} need one (before, after) pair each, not {pairs}.")
    return sizes


def _check_blocks(**attributes: Any) -> None:
    block, pairs = attributes.values()
    _block_sizes((block, block) if "block_size" in attributes else block, pairs)


@primitive(
    "SpaceToBatchND", check=_check_blocks, ops="space_to_batch_nd(input_x, block_size, paddings)"
)
def space_to_batch_nd(x: Tensor, *, block_shape: BlockShape, paddings: Margins) -> Tensor:
    """The blocks divide the last axes. The old batch varies fastest in the new one."""
    blocks = _block_sizes(block_shape, paddings)
    expect_rank(x, "x", len(blocks) + 1, 8)
    lead = x.ndim - len(blocks)
    x = pad(x, paddings=((0, 0),) * lead + tuple(paddings))
    counts = [
        _quotient(x.shape[lead + i], block, f"axis {lead + i} with its padding")
        for i, block in enumerate(blocks)
    ]
    pairs = [size for pair in zip(counts, blocks, strict=True) for size in pair]
    split = x.reshape((*x.shape[:lead], *pairs))
    order = (*range(lead + 1, split.ndim, 2), *range(lead), *range(lead, split.ndim, 2))
    return _regrouped(split, order, (x.shape[0] * math.prod(blocks), *x.shape[1:lead], *counts))


@primitive(
    "BatchToSpaceND", check=_check_blocks, ops="batch_to_space_nd(input_x, block_shape, crops)"
)
def batch_to_space_nd(x: Tensor, *, block_shape: BlockShape, crops: Margins) -> Tensor:
    """The inverse of SpaceToBatchND."""
    blocks = _block_sizes(block_shape, crops)
    count = len(blocks)
    expect_rank(x, "x", count + 1, 8)
    lead = x.ndim - count
    batch = _quotient(x.shape[0], math.prod(blocks), "the batch axis")
    order = [*range(count, x.ndim), *[axis for i in range(count) for axis in (x.ndim + i, i)]]
    sizes = [x.shape[lead + i] * block for i, block in enumerate(blocks)]
    split = x.reshape((*blocks, batch, *x.shape[1:]))
    result = _regrouped(split, order, (batch, *x.shape[1:lead], *sizes))
    for i, (before, after) in enumerate(crops):
        if before + after >= sizes[i]:
            raise ValueError(f"crops {(before, after)} leave nothing of an axis of {sizes[i]}.")
        result = result.narrow(lead + i, before, sizes[i] - before - after)
    return result


@primitive("BatchToSpaceNDV2")
def batch_to_space_nd_v2(
    input_x: Tensor, block_shape: Ints, crops: Index | Sequence[Any]
) -> Tensor:
    """BatchToSpaceND with inputs for its attributes."""
    pairs = read(crops) if isinstance(crops, Tensor) else crops
    sizes = block_shape if isinstance(block_shape, int) else as_ints(block_shape, "block_shape")
    margins = _non_negative_pairs("crops", pairs)
    return batch_to_space_nd(input_x, block_shape=positive("block_shape", sizes), crops=margins)


@primitive("SpaceToBatch", check=_check_blocks)
def space_to_batch(x: Tensor, *, block_size: BlockSize, paddings: Margins) -> Tensor:
    expect_rank(x, "x", 4)
    return space_to_batch_nd(x, block_shape=block_size, paddings=paddings)


@primitive("BatchToSpace", check=_check_blocks)
def batch_to_space(x: Tensor, *, block_size: BlockSize, crops: Margins) -> Tensor:
    expect_rank(x, "x", 4)
    return batch_to_space_nd(x, block_shape=block_size, crops=crops)


@primitive("Roll", renamed={"shift": "shifts", "axis": "dims"})
def roll(x: Tensor, *, shift: Axes, axis: Axes | None = None) -> Tensor:
    return roll_along(x, shift, axis)


@primitive("Shift")
def shift(x: Tensor, fill_value: Operand, *, periods: int = 1, axis: int = -1) -> Tensor:
    """Like a roll, but what comes round is replaced."""
    axis = normalize_axis(axis, x)
    sources = torch.arange(x.shape[axis], device=x.device) - periods
    kept = ((sources >= 0) & (sources < x.shape[axis])).reshape((-1,) + (1,) * (x.ndim - axis - 1))
    return torch.where(kept, x.roll(periods, axis), as_tensor(fill_value, x.dtype))


@operation("Roll")
def rotate(x: Tensor, *, shift: Sequence[int], axis: Sequence[int]) -> Tensor:
    return torch.roll(x, shift, [normalize_axes(one, x)[0] for one in axis])


@operation("roll")
def roll_along(x: Tensor, shifts: Ints, axes: Ints | None) -> Tensor:
    steps = as_ints(shifts, "shifts")
    dims = () if axes is None else [normalize_axis(axis, x) for axis in as_ints(axes, "dims")]
    if len(steps) != max(len(dims), 1):
        raise ValueError(f"the shifts {steps} need one axis each, but the axes are {axes}.")
    return torch.roll(widen(x, modular=True), steps, dims).to(x.dtype)


@operation("channel_shuffle", ops="channel_shuffle(x, groups)")
def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    return torch.channel_shuffle(x, groups)


@operation("fliplr", ops="fliplr", method="fliplr")
def fliplr(input: Tensor) -> Tensor:
    return torch.fliplr(input)


@operation("flipud", ops="flipud", method="flipud")
def flipud(input: Tensor) -> Tensor:
    return torch.flipud(input)


@operation("rot90", ops="rot90(input|x, k, dims)", method="rot90")
def rot90(input: Tensor, k: int, dims: Sequence[int]) -> Tensor:
    return torch.rot90(input, k, dims)  # type: ignore[arg-type]


@operation("flip", mint="flip")
def flip(input: Tensor, dims: Sequence[int]) -> Tensor:
    return torch.flip(input, dims)  # type: ignore[arg-type]


@operation("roll", hosted=WIDE_UNSIGNED, mint="roll")
def roll_ext(
    input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None
) -> Tensor:
    return torch.roll(input, shifts, () if dims is None else dims)  # type: ignore[arg-type]
