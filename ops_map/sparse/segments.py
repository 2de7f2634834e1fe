"""Reducing chosen rows by segment."""

import torch
from torch import Tensor

from ops_map.arrays.segments import segment_sum, unsorted_segment_sum
from ops_map.checks import as_int, checked_indices, expect_rank
from ops_map.registry import primitive
from ops_map.signatures import Index, Int


@primitive("SparseSegmentSumGrad")
def sparse_segment_sum_grad(
    grad: Tensor, indices: Index, segment_ids: Index, output_dim0: Int
) -> Tensor:
    rows = grad.index_select(0, checked_indices(segment_ids, len(grad)))
    return unsorted_segment_sum(rows, indices, as_int(output_dim0, "output_dim0"))


@primitive("SparseSegmentSqrtNGrad")
def sparse_segment_sqrt_n_grad(
    grad: Tensor, indices: Index, segment_ids: Index, output_dim0: Int
) -> Tensor:
    counts = unsorted_segment_sum(grad.new_ones(segment_ids.shape), segment_ids, len(grad))
    scaled = grad / counts.clamp(min=1).sqrt().reshape((-1,) + (1,) * (grad.ndim - 1))
    return sparse_segment_sum_grad(scaled, indices, segment_ids, output_dim0)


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
