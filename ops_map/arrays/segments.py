"""Reducing rows that share an id, and tensors given as coordinates and values."""

import math
from typing import Annotated

import torch
from torch import Tensor

from ops_map.arrays.gathering import flat_positions
from ops_map.arrays.scattering import (
    Combine,
    add_rows,
    positions_or_strays,
    reducing,
    replace_rows,
    scatter,
)
from ops_map.assertions import assert_async
from ops_map.checks import (
    as_int,
    as_shape,
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    read,
)
from ops_map.dtypes import INTEGERS, NAMES, REALS, widen
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Ints, PositiveInt, one_of

_BY_NAME = {NAMES[dtype].lower(): dtype for dtype in REALS}


def _reduce(combine: Combine, start: float, x: Tensor, ids: Tensor, num_segments: Int) -> Tensor:
    """A negative id drops its row. So does one that is too large, in 1.x or on the GPU target."""
    count = as_int(num_segments, "num_segments")
    if count <= 0:
        raise ValueError(f"'num_segments' must be positive, but is {count}.")
    expect_rank(x, "x", 1, 8)
    expect_shape(ids, "segment_ids", x.shape[: max(ids.ndim, 1)])
    positions = positions_or_strays(ids, count)
    if environment.target != "GPU" and not is_before("segment_strays"):
        assert_async((ids.to(torch.int64) < count).all(), "a segment id is out of range.")
    initial = x.new_full((count, *x.shape[ids.ndim :]), start)
    return scatter(combine, initial, positions, x, strays=True)


def _limits(x: Tensor) -> torch.finfo | torch.iinfo:
    expect_dtype(x, "x", [dtype for dtype in REALS if dtype != torch.uint64])
    return torch.finfo(x.dtype) if x.is_floating_point() else torch.iinfo(x.dtype)


@primitive(
    "UnsortedSegmentSum", instance="unsorted_segment_sum(input_x, segment_ids, num_segments)"
)
def unsorted_segment_sum(x: Tensor, segment_ids: Index, num_segments: Int) -> Tensor:
    return _reduce(add_rows, 0, x, segment_ids, num_segments)


@primitive("UnsortedSegmentMax")
def unsorted_segment_max(x: Tensor, segment_ids: Index, num_segments: Int) -> Tensor:
    """An empty segment gives the dtype's lowest finite value. Ties share the gradient."""
    return _reduce(reducing("amax"), _limits(x).min, x, segment_ids, num_segments)


@primitive("UnsortedSegmentMin")
def unsorted_segment_min(x: Tensor, segment_ids: Index, num_segments: Int) -> Tensor:
    """An empty segment gives the dtype's highest finite value. Ties share the gradient."""
    return _reduce(reducing("amin"), _limits(x).max, x, segment_ids, num_segments)


@primitive("UnsortedSegmentProd")
def unsorted_segment_prod(x: Tensor, segment_ids: Index, num_segments: Int) -> Tensor:
    return _reduce(reducing("prod"), 1, x, segment_ids, num_segments)


def _expect_coordinates(indices: Tensor, values: Tensor, rank: int) -> None:
    expect_dtype(indices, "indices", INTEGERS)
    expect_rank(values, "values", 1)
    expect_shape(indices, "indices", (values.shape[0], rank))


@primitive("SparseToDense")
def sparse_to_dense(indices: Index, values: Tensor, sparse_shape: Ints) -> Tensor:
    """Of repeated coordinates the last wins; torch adds them."""
    shape = as_shape(sparse_shape, "sparse_shape")
    _expect_coordinates(indices, values, len(shape))
    positions = flat_positions(indices, shape)
    return scatter(replace_rows, values.new_zeros(shape), positions, values, depth=len(shape))


@primitive("SparseTensorDenseMatmul")
def sparse_tensor_dense_matmul(
    indices: Index,
    values: Tensor,
    sparse_shape: Ints,
    dense: Tensor,
    *,
    adjoint_st: bool = False,
    adjoint_dt: bool = False,
) -> Tensor:
    """Repeated coordinates add up."""
    shape = as_shape(sparse_shape, "sparse_shape")
    _expect_coordinates(indices, values, 2)
    expect_same_dtype(values, dense)
    expect_rank(dense, "dense", 2)
    if adjoint_st:
        shape, indices, values = shape[::-1], indices.flip(1), values.conj()
    dense = dense.mH if adjoint_dt else dense
    if len(shape) != 2 or shape[1] != dense.shape[0]:
        raise ValueError(f"the shapes {shape} and {tuple(dense.shape)} cannot be multiplied.")
    rows, columns = [checked_indices(indices[:, axis], shape[axis]) for axis in (0, 1)]
    terms = values.unsqueeze(1) * dense.index_select(0, columns)
    return add_rows(terms.new_zeros((shape[0], dense.shape[1])), rows, terms)


@primitive("ConfusionMatrix", differentiable=False)
def confusion_matrix(
    labels: Index,
    predictions: Index,
    weights: Tensor | None = None,
    *,
    num_classes: PositiveInt,
    dtype: Annotated[str, one_of(*_BY_NAME)] = "int32",
) -> Tensor:
    """Rows are labels. The result has `dtype`, as documented; MindSpore infers that of `labels`."""
    expect_rank(labels, "labels", 1)
    expect_shape(predictions, "predictions", labels.shape)
    expect_same_dtype(labels, predictions)
    pairs = torch.stack([labels, predictions], 1).to(torch.int64)
    shape = (num_classes, num_classes)
    positions = flat_positions(pairs, shape)
    weights = torch.ones_like(positions) if weights is None else weights
    expect_shape(weights, "weights", labels.shape)
    weights = weights.to(environment.widest_float if weights.is_floating_point() else torch.int64)
    totals = scatter(add_rows, weights.new_zeros(shape), positions, weights, depth=2)
    return totals.to(_BY_NAME[dtype])


def _sequences(indices: Tensor, values: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """A row for each sequence, with its gaps closed; and the sequences' lengths."""
    _expect_coordinates(indices, values, len(shape))
    positions, values = flat_positions(indices, shape), widen(values, modular=True)
    rows = (math.prod(shape[:-1]), shape[-1])
    dense = replace_rows(values.new_zeros(math.prod(rows)), positions, values).reshape(rows)
    gaps = positions.new_ones(math.prod(rows)).index_fill(0, positions, 0).reshape(rows)
    return dense.gather(1, gaps.argsort(dim=1, stable=True)), shape[-1] - gaps.sum(1)


@primitive("EditDistance", differentiable=False)
def edit_distance(
    hypothesis_indices: Index,
    hypothesis_values: Tensor,
    hypothesis_shape: Ints,
    truth_indices: Index,
    truth_values: Tensor,
    truth_shape: Ints,
    *,
    normalize: bool = True,
) -> Tensor:
    """The Levenshtein distance along the last axis. `normalize` divides by the truth's length."""
    expect_same_dtype(hypothesis_values, truth_values)
    first = as_shape(hypothesis_shape, "hypothesis_shape")
    second = as_shape(truth_shape, "truth_shape")
    if len(first) != len(second) or len(first) < 2:
        raise ValueError(f"the shapes {first} and {second} need one rank, of at least 2.")
    shape = tuple([max(sizes) for sizes in zip(first, second, strict=True)])
    guess, guess_lengths = _sequences(hypothesis_indices, hypothesis_values, shape)
    truth, truth_lengths = _sequences(truth_indices, truth_values, shape)
    steps = torch.arange(shape[-1] + 1, device=truth.device)
    costs = steps.expand(truth.shape[0], -1)
    for i in range(shape[-1]):
        replaced = costs[:, :-1] + (guess[:, i : i + 1] != truth)
        best = torch.cat([costs[:, :1] + 1, torch.minimum(costs[:, 1:] + 1, replaced)], 1)
        # Insertions cost 1 a step, so a running minimum finds the best run of them.
        best = (best - steps).cummin(1).values + steps
        costs = torch.where((i < guess_lengths).unsqueeze(1), best, costs)
    distances = costs.gather(1, truth_lengths.unsqueeze(1)).squeeze(1).to(torch.float32)
    if normalize:
        distances = torch.where(distances == 0, distances, distances / truth_lengths)
    return distances.reshape(shape[:-1])


def _by_segment(how: str, empty: int, x: Tensor, segment_ids: Tensor) -> Tensor:
    """There are as many segments as the last id says."""
    expect_rank(x, "x", 1, 8)
    expect_shape(segment_ids, "segment_ids", x.shape[:1])
    ids = read(segment_ids)
    if ids != sorted(ids) or (ids and ids[0] < 0):
        raise ValueError("'segment_ids' must be sorted, and not negative.")

    def combine(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
        places = positions.reshape((-1,) + (1,) * (updates.ndim - 1)).expand_as(updates)
        return rows.scatter_reduce(0, places, updates, how, include_self=False)

    start = x.new_full((ids[-1] + 1 if ids else 0, *x.shape[1:]), empty)
    reduce: Combine = add_rows if how == "sum" else combine
    return scatter(reduce, start, segment_ids.long(), x)


@primitive("SegmentSum")
def segment_sum(x: Tensor, segment_ids: Index) -> Tensor:
    return _by_segment("sum", 0, x, segment_ids)


@primitive("SegmentMean")
def segment_mean(x: Tensor, segment_ids: Index) -> Tensor:
    total = segment_sum(x, segment_ids)
    counts = segment_sum(torch.ones_like(x), segment_ids)
    rounding = None if x.is_floating_point() or x.is_complex() else "trunc"
    return torch.div(total, torch.where(counts == 0, 1, counts), rounding_mode=rounding)


@primitive("SegmentProd")
def segment_prod(x: Tensor, segment_ids: Index) -> Tensor:
    return _by_segment("prod", 1, x, segment_ids)


@primitive("SegmentMax")
def segment_max(x: Tensor, segment_ids: Index) -> Tensor:
    """An empty segment gives 0."""
    return _by_segment("amax", 0, x, segment_ids)


@primitive("SegmentMin")
def segment_min(x: Tensor, segment_ids: Index) -> Tensor:
    """An empty segment gives 0."""
    return _by_segment("amin", 0, x, segment_ids)


@primitive("Bincount", differentiable=False)
def bincount(array: Index, size: Int, weights: Tensor) -> Tensor:
    """Values from `size` up are left out."""
    size, flat = as_int(size, "size"), array.flatten()
    return unsorted_segment_sum(weights.flatten(), torch.where(flat < size, flat, -1), size)


@operation("MultiFieldEmbeddingLookup")
def merge_fields(
    rows: Tensor, weights: Tensor, field_ids: Index, *, field_size: int, operator: str
) -> Tensor:
    """Each field's weighted rows as one. A weight of 0 leaves its row out; no rows give zeros."""
    batch = len(rows)
    firsts = torch.arange(batch, device=rows.device).unsqueeze(1) * field_size
    segments, count = (field_ids + firsts).flatten(), batch * field_size
    weights = weights.reshape(-1, 1)
    weighted = rows.flatten(0, 1) * weights
    total = unsorted_segment_sum(weights.abs(), segments, count)
    if operator == "MAX":
        weighted = torch.where(weights == 0, torch.finfo(weighted.dtype).min, weighted)
        merged = torch.where(total == 0, 0, unsorted_segment_max(weighted, segments, count))
    else:
        merged = unsorted_segment_sum(weighted, segments, count)
    if operator == "MEAN":
        merged = torch.where(total == 0, 0, merged / torch.where(total == 0, 1, total))
    return merged.unflatten(0, (batch, field_size))
