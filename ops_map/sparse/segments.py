"""Reducing chosen rows by segment."""

from torch import Tensor

from ops_map.arrays.segments import segment_sum, unsorted_segment_sum
from ops_map.checks import as_int, checked_indices, expect_dtype, expect_rank
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Index, Int


def _counts(totals: Tensor, segment_ids: Tensor) -> Tensor:
    """The size of each segment, at least 1, shaped to divide `totals`."""
    counts = unsorted_segment_sum(totals.new_ones(segment_ids.shape), segment_ids, len(totals))
    return counts.clamp(min=1).reshape((-1,) + (1,) * (totals.ndim - 1))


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
    scaled = grad / _counts(grad, segment_ids).sqrt()
    return sparse_segment_sum_grad(scaled, indices, segment_ids, output_dim0)


@primitive("SparseSegmentMeanGrad")
def sparse_segment_mean_grad(
    x: Tensor, indices: Index, segment_ids: Index, output_dim0: Int
) -> Tensor:
    return sparse_segment_sum_grad(x / _counts(x, segment_ids), indices, segment_ids, output_dim0)


def _rows(x: Tensor, indices: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    expect_rank(indices, "indices", 1)
    return x.index_select(0, checked_indices(indices, x.shape[0]))


@primitive("SparseSegmentSum")
def sparse_segment_sum(x: Tensor, indices: Index, segment_ids: Index) -> Tensor:
    return segment_sum(_rows(x, indices), segment_ids)


@primitive("SparseSegmentSqrtN")
def sparse_segment_sqrt_n(x: Tensor, indices: Index, segment_ids: Index) -> Tensor:
    totals = sparse_segment_sum(x, indices, segment_ids)
    return totals / _counts(totals, segment_ids).sqrt()


@primitive("SparseSegmentMean", ops="sparse_segment_mean(x, indices, segment_ids)")
def sparse_segment_mean(x: Tensor, indices: Index, segment_ids: Index) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    totals = sparse_segment_sum(x, indices, segment_ids)
    return totals / _counts(totals, segment_ids)


@primitive("SparseSegmentSumWithNumSegments")
def sparse_segment_sum_with_num_segments(
    x: Tensor, indices: Index, segment_ids: Index, num_segments: Int
) -> Tensor:
    return unsorted_segment_sum(_rows(x, indices), segment_ids, num_segments)


@primitive("SparseSegmentSqrtNWithNumSegments")
def sparse_segment_sqrt_n_with_num_segments(
    x: Tensor, indices: Index, segment_ids: Index, num_segments: Int
) -> Tensor:
    totals = sparse_segment_sum_with_num_segments(x, indices, segment_ids, num_segments)
    return totals / _counts(totals, segment_ids).sqrt()


@primitive("SparseSegmentMeanWithNumSegments")
def sparse_segment_mean_with_num_segments(
    x: Tensor, indices: Index, segment_ids: Index, num_segments: Int
) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    totals = sparse_segment_sum_with_num_segments(x, indices, segment_ids, num_segments)
    return totals / _counts(totals, segment_ids)
