"""2.x's primitives that pick, count or list elements."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor

from ops_map import picking
from ops_map.checks import as_int, checked_indices, expect_rank, normalize_axis, read
from ops_map.dtypes import WIDE_UNSIGNED
from ops_map.environment import current_device
from ops_map.later_scattering import segment_sum
from ops_map.registry import primitive
from ops_map.segments import unsorted_segment_sum
from ops_map.signatures import Index, Int, NonNegativeInt, Operand, one_of
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph

IndexType = Annotated[torch.dtype, one_of(torch.int32, torch.int64)]


@primitive("MaskedFill")
def masked_fill(x: Tensor, mask: Index, value: Operand) -> Tensor:
    return picking.masked_fill(x, mask, value)


@primitive("NonZero", differentiable=False)
def non_zero(x: Tensor) -> Tensor:
    return picking.nonzero(x)


@primitive("IdentityN")
def identity_n(x: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple([item.clone() for item in x])


@primitive("NthElement", hosted=WIDE_UNSIGNED)
def nth_element(x: Tensor, n: Int, *, reverse: bool = False) -> Tensor:
    expect_rank(x, "x", 1, 8)
    n = as_int(n, "n")
    if not 0 <= n < x.shape[-1]:
        raise ValueError(f"'n' must lie in [0, {x.shape[-1]}), but is {n}.")
    return x.sort(-1, reverse).values[..., n]


@primitive("UpperBound", differentiable=False)
def upper_bound(sorted_x: Tensor, values: Tensor, *, out_type: IndexType = torch.int32) -> Tensor:
    return torch.searchsorted(sorted_x.contiguous(), values.contiguous(), right=True).to(out_type)


@primitive("LowerBound", differentiable=False)
def lower_bound(sorted_x: Tensor, values: Tensor, *, out_type: IndexType = torch.int32) -> Tensor:
    return torch.searchsorted(sorted_x.contiguous(), values.contiguous()).to(out_type)


@primitive("ListDiff", differentiable=False, hosted=WIDE_UNSIGNED)
def list_diff(x: Tensor, y: Tensor, *, out_idx: IndexType = torch.int32) -> tuple[Tensor, Tensor]:
    """The elements of x that y lacks, and their places."""
    expect_rank(x, "x", 1)
    expect_rank(y, "y", 1)
    places = picking.nonzero((x.unsqueeze(1) != y).all(1)).flatten()
    return x[places], places.to(out_idx)


@primitive("Bincount", differentiable=False)
def bincount(array: Index, size: Int, weights: Tensor) -> Tensor:
    """Values from `size` up are left out."""
    size, flat = as_int(size, "size"), array.flatten()
    return unsorted_segment_sum(weights.flatten(), torch.where(flat < size, flat, -1), size)


@primitive("CumulativeLogsumexp")
def cumulative_logsumexp(
    x: Tensor, axis: Int, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """An empty sum gives the dtype's lowest value."""
    axis = normalize_axis(axis, x)
    sums = at_least_float32(x.flip(axis) if reverse else x).logcumsumexp(axis).to(x.dtype)
    if exclusive:
        lowest = torch.full_like(sums.narrow(axis, 0, 1), torch.finfo(x.dtype).min)
        sums = torch.cat((lowest, sums.narrow(axis, 0, x.shape[axis] - 1)), axis)
    return sums.flip(axis) if reverse else sums


@primitive("TrilIndices", differentiable=False)
def tril_indices(
    *, row: NonNegativeInt, col: NonNegativeInt, offset: int = 0, dtype: IndexType = torch.int32
) -> Tensor:
    return torch.tril_indices(row, col, offset, dtype=dtype, device=current_device())


@primitive("TriuIndices", differentiable=False)
def triu_indices(
    *, row: NonNegativeInt, col: NonNegativeInt, offset: int = 0, dtype: IndexType = torch.int32
) -> Tensor:
    return torch.triu_indices(row, col, offset, dtype=dtype, device=current_device())


@primitive("RaggedRange", differentiable=False)
def ragged_range(
    starts: Tensor, limits: Tensor, deltas: Tensor, *, Tsplits: IndexType
) -> tuple[Tensor, Tensor]:
    """Where each range begins among the values, and the values of all the ranges."""
    leave_graph()
    first, last, step = [x.flatten() for x in torch.broadcast_tensors(starts, limits, deltas)]
    if read((step == 0).any()):
        raise ValueError("'deltas' holds 0, so a range would never end.")
    lengths = ((last - first).double() / step).ceil().clamp(min=0).long()
    splits = torch.cat((lengths.new_zeros(1), lengths.cumsum(0)))
    rows = torch.repeat_interleave(lengths)
    turns = torch.arange(len(rows), device=rows.device) - splits[rows]
    return splits.to(Tsplits), first[rows] + turns.to(first.dtype) * step[rows]


def _rows(x: Tensor, indices: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    expect_rank(indices, "indices", 1)
    return x.index_select(0, checked_indices(indices, x.shape[0]))


@primitive("SparseSegmentSum")
def sparse_segment_sum(x: Tensor, indices: Index, segment_ids: Index) -> Tensor:
    return segment_sum(_rows(x, indices), segment_ids)


@primitive("SparseSegmentSqrtN")
def sparse_segment_sqrt_n(x: Tensor, indices: Index, segment_ids: Index) -> Tensor:
    counts = sparse_segment_sum(torch.ones_like(x), indices, segment_ids)
    return sparse_segment_sum(x, indices, segment_ids) / counts.clamp(min=1).sqrt()


@primitive("SparseSegmentSumWithNumSegments")
def sparse_segment_sum_with_num_segments(
    x: Tensor, indices: Index, segment_ids: Index, num_segments: Int
) -> Tensor:
    return unsorted_segment_sum(_rows(x, indices), segment_ids, num_segments)


@primitive("SparseSegmentSqrtNWithNumSegments")
def sparse_segment_sqrt_n_with_num_segments(
    x: Tensor, indices: Index, segment_ids: Index, num_segments: Int
) -> Tensor:
    totals, counts = [
        sparse_segment_sum_with_num_segments(rows, indices, segment_ids, num_segments)
        for rows in (x, torch.ones_like(x))
    ]
    return totals / counts.clamp(min=1).sqrt()
