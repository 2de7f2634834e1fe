"""Sparse tensors given as coordinates, values and a shape. Indices have a row for each value."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arrays.gathering import coordinates_of
from ops_map.checks import (
    as_int,
    as_ints,
    as_shape,
    checked_indices,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
)
from ops_map.dtypes import WIDE_UNSIGNED, as_tensor, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Ints, Operand, PositiveInt
from ops_map.torch_private import leave_graph

Two = tuple[Tensor, Tensor]
Three = tuple[Tensor, Tensor, Tensor]


def places_of(indices: Tensor, shape: Sequence[int]) -> Tensor:
    """Each row's position in the flattened tensor."""
    expect_rank(indices, "indices", 2)
    expect_shape(indices, "indices", (indices.shape[0], len(shape)))
    places = indices.new_zeros(indices.shape[0], dtype=torch.int64)
    for axis, size in enumerate(shape):
        places = places * size + checked_indices(indices[:, axis], size)
    return places


def summed(groups: Tensor, values: Tensor, count: int) -> Tensor:
    expect_shape(values, "values", groups.shape)
    wide = widen(values, modular=True)
    return wide.new_zeros(count).index_add(0, groups, wide).to(values.dtype)


def distinct_rows(indices: Tensor) -> Two:
    """The rows in order, each once, and which of those each given row is."""
    leave_graph()
    expect_rank(indices, "indices", 2)
    return (
        (indices, indices[:, 0].long()) if not len(indices) else indices.unique(True, True, dim=0)
    )


def _dense(indices: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    return summed(places_of(indices, shape), values, math.prod(shape)).reshape(tuple(shape))


def _sizes(sizes: Sequence[int], like: Tensor) -> Tensor:
    return torch.tensor(sizes, dtype=torch.int64, device=like.device)


@primitive("Coalesce", instance="coalesce")
def coalesce(x_indices: Index, x_values: Tensor, x_shape: Index) -> Three:
    """Its indices have a column for each value."""
    rows, groups = distinct_rows(x_indices.T)
    return rows.T.contiguous(), summed(groups, x_values, len(rows)), x_shape.clone()


@primitive("SparseReorder", hosted=WIDE_UNSIGNED)
def sparse_reorder(indices: Index, values: Tensor, shape: Index) -> Two:
    order = distinct_rows(indices)[1].argsort(stable=True)
    expect_shape(values, "values", order.shape)
    return indices[order], widen(values, modular=True)[order].to(values.dtype)


@primitive("SparseReshape", differentiable=False)
def sparse_reshape(indices: Index, shape: Ints, new_shape: Ints) -> Two:
    old = as_shape(shape)
    new = torch.empty(old, device="meta").reshape(as_ints(new_shape, "new_shape")).shape
    return coordinates_of(places_of(indices, old), new), _sizes(new, indices)


def _aligned(first: Two, second: Two, shapes: Sequence[Ints]) -> tuple[Tensor, ...]:
    """All the indices, each side's values there, and how many sides have each."""
    expect_same_dtype(first[1], second[1])
    if as_shape(shapes[0]) != as_shape(shapes[1]):
        raise ValueError(f"the shapes {as_shape(shapes[0])} and {as_shape(shapes[1])} differ.")
    rows, groups = distinct_rows(torch.cat((first[0], second[0])))
    left, right = groups.split((len(first[0]), len(second[0])))
    sides = summed(left, first[1], len(rows)), summed(right, second[1], len(rows))
    return rows, *[widen(side) for side in sides], groups.bincount(minlength=len(rows))


@primitive("SparseAdd")
def sparse_add(
    x1_indices: Index,
    x1_values: Tensor,
    x1_shape: Index,
    x2_indices: Index,
    x2_values: Tensor,
    x2_shape: Index,
    thresh: Index,
) -> Three:
    """Where both have a value, a sum that is smaller than `thresh` is dropped."""
    sides = (x1_indices, x1_values), (x2_indices, x2_values)
    rows, left, right, counts = _aligned(*sides, (x1_shape, x2_shape))
    total = left + right
    kept = (counts < 2) | (total.abs() >= thresh)
    return rows[kept], total[kept].to(x1_values.dtype), x1_shape.clone()


def _chosen(choose: Callable[..., Tensor], first: Two, second: Two, *shapes: Ints) -> Two:
    rows, left, right, _ = _aligned(first, second, shapes)
    return rows, choose(left, right).to(first[1].dtype)


@primitive("SparseSparseMaximum")
def sparse_sparse_maximum(
    x1_indices: Index,
    x1_values: Tensor,
    x1_shape: Ints,
    x2_indices: Index,
    x2_values: Tensor,
    x2_shape: Ints,
) -> Two:
    sides = (x1_indices, x1_values), (x2_indices, x2_values)
    return _chosen(torch.maximum, *sides, x1_shape, x2_shape)


@primitive("SparseSparseMinimum")
def sparse_sparse_minimum(
    x1_indices: Index,
    x1_values: Tensor,
    x1_shape: Ints,
    x2_indices: Index,
    x2_values: Tensor,
    x2_shape: Ints,
) -> Two:
    sides = (x1_indices, x1_values), (x2_indices, x2_values)
    return _chosen(torch.minimum, *sides, x1_shape, x2_shape)


def _operands(indices: Tensor, values: Tensor, shape: Ints, dense: Tensor) -> Two:
    """The values, and the elements of the broadcast dense tensor that they meet."""
    expect_same_dtype(values, dense)
    expect_shape(values, "values", indices.shape[:1])
    sizes = as_shape(shape)
    at = coordinates_of(places_of(indices, sizes), sizes).unbind(1)
    return widen(values, modular=True), widen(dense, modular=True).expand(sizes)[at]


@primitive("SparseDenseCwiseAdd")
def sparse_dense_cwise_add(indices: Index, values: Tensor, shape: Ints, x2: Tensor) -> Tensor:
    """Like the other two, it gives only the values at the sparse tensor's indices."""
    return torch.add(*_operands(indices, values, shape, x2)).to(x2.dtype)


@primitive("SparseDenseCwiseMul")
def sparse_dense_cwise_mul(indices: Index, values: Tensor, shape: Ints, x2: Tensor) -> Tensor:
    return torch.mul(*_operands(indices, values, shape, x2)).to(x2.dtype)


@primitive("SparseDenseCwiseDiv")
def sparse_dense_cwise_div(indices: Index, values: Tensor, shape: Ints, x2: Tensor) -> Tensor:
    rounding = None if x2.is_floating_point() or x2.is_complex() else "trunc"
    return torch.div(*_operands(indices, values, shape, x2), rounding_mode=rounding).to(x2.dtype)


@primitive("SparseTensorDenseAdd")
def sparse_tensor_dense_add(indices: Index, values: Tensor, shape: Ints, x2: Tensor) -> Tensor:
    expect_same_dtype(values, x2)
    expect_shape(x2, "x2", as_shape(shape))
    return (widen(_dense(indices, values, x2.shape)) + widen(x2)).to(x2.dtype)


@primitive("SparseToDenseV2")
def sparse_to_dense_v2(
    indices: Index,
    output_shape: Ints,
    values: Tensor,
    default_value: Operand,
    *,
    validate_indices: bool = True,
) -> Tensor:
    shape = as_shape(output_shape, "output_shape")
    places = places_of(indices.reshape(-1, len(shape)), shape)
    if validate_indices and (places.diff() <= 0).any():
        raise ValueError("'indices' must be in order, and name each element once.")
    wide = widen(values, modular=True).expand(places.shape)
    start = as_tensor(default_value, wide.dtype).reshape(()).expand(math.prod(shape))
    return start.scatter(0, places, wide).reshape(shape).to(values.dtype)


@primitive("SparseSoftmax")
def sparse_softmax(indices: Index, values: Tensor, shape: Index) -> Tensor:
    """Over the values that each row has. The result is in the order of the sorted indices."""
    indices, values = sparse_reorder(indices, values, shape)
    rows, groups = distinct_rows(indices[:, :-1])
    peaks = values.new_zeros(len(rows))
    peaks = peaks.scatter_reduce(0, groups, values.detach(), "amax", include_self=False)
    powers = (values - peaks[groups]).exp()
    return powers / summed(groups, powers, len(rows))[groups]


@primitive("SparseSlice")
def sparse_slice(indices: Index, values: Tensor, shape: Index, start: Index, size: Index) -> Three:
    leave_graph()
    size = torch.minimum(size, shape - start).clamp(min=0)
    inside = ((indices >= start) & (indices < start + size)).all(1)
    return indices[inside] - start, widen(values, modular=True)[inside].to(values.dtype), size


@primitive("SparseSliceGrad")
def sparse_slice_grad(grad: Tensor, indices: Index, start: Index, new_indices: Index) -> Tensor:
    rows, groups = distinct_rows(torch.cat((indices, new_indices + start)))
    spread = widen(summed(groups[len(indices) :], grad, len(rows)), modular=True)
    return spread[groups[: len(indices)]].to(grad.dtype)


@primitive("SparseSplit")
def sparse_split(
    split_dim: Int, indices: Index, values: Tensor, shape: Index, *, num_split: PositiveInt = 1
) -> tuple[Tensor, ...]:
    """Every part's indices, then every part's values, then their shapes."""
    axis = as_int(split_dim, "split_dim")
    base, longer = divmod(as_shape(shape)[axis], num_split)
    parts = []
    for i in range(num_split):
        start, size = torch.zeros_like(shape), shape.clone()
        start[axis], size[axis] = i * base + min(i, longer), base + (i < longer)
        parts.append(sparse_slice(indices, values, shape, start, size))
    return tuple([part[field] for field in range(3) for part in parts])


@operation("coo_concat")
def join_coordinates(
    indices: Sequence[Index], values: Sequence[Tensor], *, sizes: Sequence[int], axis: int
) -> Two:
    """`sizes` holds each part's length along the axis."""
    moved = [part.clone() for part in indices]
    for i, part in enumerate(moved):
        expect_same_dtype(values[0], values[i])
        part[:, axis] += sum(sizes[:i])
    return sparse_reorder(torch.cat(moved), torch.cat(list(values)), moved[0])


@primitive("SparseConcat")
def sparse_concat(
    sp_input_indices: Sequence[Index],
    sp_input_values: Sequence[Tensor],
    sp_input_shapes: Sequence[Index],
    *,
    concat_dim: int = 0,
) -> Three:
    expect_tensors(sp_input_shapes, "sp_input_shapes")
    shapes = [list(as_shape(shape)) for shape in sp_input_shapes]
    if not -len(shapes[0]) <= concat_dim < len(shapes[0]):
        raise ValueError(f"shape {tuple(shapes[0])} has no axis {concat_dim}.")
    axis = concat_dim % len(shapes[0])
    sizes = [shape.pop(axis) for shape in shapes]
    if any(shape != shapes[0] for shape in shapes):
        raise ValueError(f"the shapes may differ only along axis {axis}.")
    indices, values = join_coordinates(sp_input_indices, sp_input_values, sizes=sizes, axis=axis)
    return indices, values, _sizes([*shapes[0][:axis], sum(sizes), *shapes[0][axis:]], indices)


@primitive("SparseAddGrad")
def sparse_add_grad(
    backprop_val_grad: Tensor, x1_indices: Index, x2_indices: Index, sum_indices: Index
) -> Two:
    origin = sum_indices.new_zeros(())
    return (
        sparse_slice_grad(backprop_val_grad, x1_indices, origin, sum_indices),
        sparse_slice_grad(backprop_val_grad, x2_indices, origin, sum_indices),
    )


@primitive("SparseFillEmptyRows")
def sparse_fill_empty_rows(
    indices: Index, values: Tensor, dense_shape: Ints, default_value: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The indices and values by row, which rows were empty, and where each given value went."""
    shape = as_shape(dense_shape)
    expect_same_dtype(values, default_value)
    expect_shape(values, "values", places_of(indices, shape).shape)
    is_empty = indices[:, 0].bincount(minlength=shape[0]) == 0
    added = F.pad(is_empty.nonzero(), (0, len(shape) - 1))
    filler = widen(default_value, modular=True).reshape(()).expand(len(added))
    cells = torch.cat((indices, added))
    order = cells[:, 0].argsort(stable=True)
    filled = torch.cat((widen(values, modular=True), filler))[order].to(values.dtype)
    return cells[order], filled, is_empty, order.argsort()[: len(values)]


@primitive("SparseFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(reverse_index_map: Index, grad_values: Tensor) -> Two:
    wide = widen(grad_values, modular=True)
    places = checked_indices(reverse_index_map, len(wide))
    rest = wide.index_fill(0, places, 0).sum()
    return wide[places].to(grad_values.dtype), rest.to(grad_values.dtype)


@operation("sparse matrix product")
def times_dense(indices: Index, values: Tensor, shape: Ints, dense: Tensor) -> Tensor:
    rows, inner = as_shape(shape)
    expect_rank(dense, "dense", 2)
    expect_shape(dense, "dense", (inner, dense.shape[1]))
    terms = widen(values).unsqueeze(1) * widen(dense)[checked_indices(indices[:, 1], inner)]
    start = terms.new_zeros((rows, dense.shape[1]))
    return start.index_add(0, checked_indices(indices[:, 0], rows), terms).to(values.dtype)


@primitive("SparseAddmm")
def sparse_addmm(
    indices: Index,
    values: Tensor,
    sparse_shape: Ints,
    x2_dense: Tensor,
    x3_dense: Tensor,
    alpha: Tensor,
    beta: Tensor,
) -> Tensor:
    product = times_dense(indices, values, sparse_shape, x2_dense)
    return (widen(alpha) * widen(product) + widen(beta) * widen(x3_dense)).to(values.dtype)


@primitive("Sspaddmm", hosted=WIDE_UNSIGNED)
def sspaddmm(
    x1_indices: Index,
    x1_values: Tensor,
    x1_shape: Index,
    x2_indices: Index,
    x2_values: Tensor,
    x2_shape: Ints,
    x3_dense: Tensor,
    alpha: Tensor,
    beta: Tensor,
) -> Three:
    """Its indices have a column for each value. The product's rows follow x1, unmerged."""
    product = times_dense(x2_indices.T, x2_values, x2_shape, x3_dense)
    rows = distinct_rows(x2_indices[:1].T)[0].flatten().long()
    cells = torch.cartesian_prod(rows, torch.arange(product.shape[1], device=rows.device))
    values = torch.cat((beta * x1_values, alpha * product[rows].flatten())).to(x1_values.dtype)
    return torch.cat((x1_indices.long(), cells.T), 1), values, x1_shape.to(torch.int64, copy=True)
