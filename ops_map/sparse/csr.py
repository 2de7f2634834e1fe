"""Sparse matrices in CSR form. `SparseMatrix` primitives take a batch of them as five tensors."""

import heapq
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arrays.gathering import coordinates_of
from ops_map.checks import (
    as_shape,
    checked_indices,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    read,
)
from ops_map.dtypes import WIDE_UNSIGNED, widen
from ops_map.registry import primitive
from ops_map.signatures import Index, Int, Ints
from ops_map.sparse.coo import (
    distinct_rows,
    places_of,
    sparse_add,
    sparse_softmax,
    summed,
    times_dense,
)

#: The shape, where each matrix starts, where each of its rows starts, the columns and the values.
Five = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


@primitive("CSR2COO", differentiable=False, ops="csr2coo(indptr, nnz)")
def rows_of(pointers: Index, count: Int) -> Tensor:
    """The row of each of `count` values."""
    places = torch.arange(int(count), dtype=pointers.dtype, device=pointers.device)
    return torch.searchsorted(pointers[1:].contiguous(), places, right=True).to(pointers.dtype)


@primitive("COO2CSR", differentiable=False, ops="coo2csr(row_indices, height)")
def pointers_of(rows: Index, height: Int) -> Tensor:
    """`rows` is sorted."""
    bounds = torch.arange(int(height) + 1, dtype=rows.dtype, device=rows.device)
    return torch.searchsorted(rows.contiguous(), bounds).to(rows.dtype)


def _batched(shape: Tensor) -> tuple[int, ...]:
    sizes = as_shape(shape)
    if len(sizes) not in (2, 3):
        raise ValueError(f"the shape must have 2 or 3 sizes, but is {sizes}.")
    return (1, *sizes)[-3:]


@primitive("SparseTensorToCSRSparseMatrix")
def sparse_tensor_to_csr_sparse_matrix(indices: Index, values: Tensor, shape: Index) -> Five:
    batch, height, width = _batched(shape)
    places, order = places_of(indices, as_shape(shape)).sort(stable=True)
    expect_shape(values, "values", order.shape)
    starts = pointers_of(places // width, batch * height)
    firsts = starts[::height]
    rows = F.pad(starts[1:].reshape(batch, height) - firsts[:-1, None], (1, 0))
    parts = [part.to(indices.dtype, copy=True) for part in (shape, firsts, rows.flatten())]
    ordered = widen(values, modular=True)[order].to(values.dtype)
    return parts[0], parts[1], parts[2], (places % width).to(indices.dtype), ordered


@primitive("DenseToCSRSparseMatrix", hosted=WIDE_UNSIGNED)
def dense_to_csr_sparse_matrix(dense: Tensor, indices: Index) -> Five:
    shape = torch.tensor(dense.shape, device=dense.device)
    values = dense.flatten()[places_of(indices, dense.shape)]
    return sparse_tensor_to_csr_sparse_matrix(indices, values, shape)


@primitive("CSRSparseMatrixToSparseTensor")
def csr_sparse_matrix_to_sparse_tensor(
    shape: Index, batch_pointers: Index, row_pointers: Index, col_indices: Index, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    batch, height, width = _batched(shape)
    expect_shape(batch_pointers, "batch_pointers", (batch + 1,))
    expect_shape(row_pointers, "row_pointers", (batch * (height + 1),))
    ends = row_pointers.reshape(batch, -1)[:, 1:] + batch_pointers[:-1, None]
    rows = rows_of(F.pad(ends.flatten(), (1, 0)), len(values)).long()
    indices = coordinates_of(rows * width + checked_indices(col_indices, width), as_shape(shape))
    return indices.to(shape.dtype), values.clone(), shape.clone()


@primitive("CSRSparseMatrixToDense")
def csr_sparse_matrix_to_dense(
    shape: Index, batch_pointers: Index, row_pointers: Index, col_indices: Index, values: Tensor
) -> Tensor:
    parts = (shape, batch_pointers, row_pointers, col_indices, values)
    at = csr_sparse_matrix_to_sparse_tensor(*parts)[0].long().unbind(1)
    return values.new_zeros(as_shape(shape)).index_put(at, values, accumulate=True)


@primitive("SparseMatrixNNZ", differentiable=False)
def sparse_matrix_nnz(
    shape: Index, batch_pointers: Index, row_pointers: Index, col_indices: Index, values: Tensor
) -> Tensor:
    return batch_pointers.diff().to(torch.int32)


def _swapped(indices: Tensor) -> Tensor:
    return torch.cat((indices[..., :-2], indices[..., -2:].flip(-1)), -1)


@primitive("SparseMatrixTranspose")
def sparse_matrix_transpose(
    shape: Index,
    batch_pointers: Index,
    row_pointers: Index,
    col_indices: Index,
    values: Tensor,
    *,
    conjugate: bool = False,
) -> Five:
    parts = (shape, batch_pointers, row_pointers, col_indices, values)
    indices = _swapped(csr_sparse_matrix_to_sparse_tensor(*parts)[0])
    values = values.conj_physical() if conjugate else values
    return sparse_tensor_to_csr_sparse_matrix(indices, values, _swapped(shape))


@primitive("SparseMatrixMatMul")
def sparse_matrix_mat_mul(
    shape: Index,
    batch_pointers: Index,
    row_pointers: Index,
    col_indices: Index,
    values: Tensor,
    x2_dense: Tensor,
    *,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    adjoint_x1: bool = False,
    adjoint_x2: bool = False,
    transpose_output: bool = False,
    conjugate_output: bool = False,
) -> Tensor:
    parts: Any = (shape, batch_pointers, row_pointers, col_indices, values)
    if transpose_x1 or adjoint_x1:
        parts = sparse_matrix_transpose(*parts, conjugate=adjoint_x1)
    right = x2_dense.mH if adjoint_x2 else x2_dense.mT if transpose_x2 else x2_dense
    indices, values, shape = csr_sparse_matrix_to_sparse_tensor(*parts)
    batch, height, inner = _batched(shape)
    # The batch is one block-diagonal matrix.
    item = indices[:, 0] * (len(shape) == 3)
    cells = torch.stack((item * height + indices[:, -2], item * inner + indices[:, -1]), 1)
    flat = times_dense(cells, values, (batch * height, batch * inner), right.flatten(0, -2))
    product = flat.reshape(*right.shape[:-2], height, -1)
    product = product.mT if transpose_output else product
    return product.conj_physical() if conjugate_output else product


@primitive("SparseMatrixSoftmax")
def sparse_matrix_softmax(
    shape: Index,
    batch_pointers: Index,
    row_pointers: Index,
    col_indices: Index,
    values: Tensor,
    *,
    dtype: torch.dtype,
) -> Five:
    """Over the values that each row has."""
    rows = rows_of(row_pointers, len(values))
    if len(shape) == 3:
        parts = (shape, batch_pointers, row_pointers, col_indices, values)
        rows = places_of(csr_sparse_matrix_to_sparse_tensor(*parts)[0][:, :2], as_shape(shape)[:2])
    in_order = torch.stack((rows.long(), torch.arange(len(values), device=values.device)), 1)
    found = sparse_softmax(in_order, values, shape).to(dtype)
    return shape.clone(), batch_pointers.clone(), row_pointers.clone(), col_indices.clone(), found


@primitive("SparseMatrixAdd")
def sparse_matrix_add(
    x1_dense_shape: Index,
    x1_batch_pointers: Index,
    x1_row_pointers: Index,
    x1_col_indices: Index,
    x1_values: Tensor,
    x2_dense_shape: Index,
    x2_batch_pointers: Index,
    x2_row_pointers: Index,
    x2_col_indices: Index,
    x2_values: Tensor,
    alpha: Tensor,
    beta: Tensor,
) -> Five:
    left = csr_sparse_matrix_to_sparse_tensor(
        x1_dense_shape, x1_batch_pointers, x1_row_pointers, x1_col_indices, alpha * x1_values
    )
    right = csr_sparse_matrix_to_sparse_tensor(
        x2_dense_shape, x2_batch_pointers, x2_row_pointers, x2_col_indices, beta * x2_values
    )
    keep_all = x1_dense_shape.new_zeros(())
    return sparse_tensor_to_csr_sparse_matrix(*sparse_add(*left, *right, keep_all))


def _factor(parts: Five, transpose: bool, adjoint: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Indices, values and shape, all with a batch axis."""
    if transpose and adjoint:
        raise ValueError("a matrix may be transposed or adjointed, but not both.")
    if transpose or adjoint:
        parts = sparse_matrix_transpose(*parts, conjugate=adjoint)
    indices, values, shape = csr_sparse_matrix_to_sparse_tensor(*parts)
    return F.pad(indices.long(), (3 - len(shape), 0)), values, shape.new_tensor(_batched(shape))


@primitive("SparseMatrixSparseMatMul")
def sparse_matrix_sparse_mat_mul(
    x1_dense_shape: Index,
    x1_batch_pointers: Index,
    x1_row_pointers: Index,
    x1_col_indices: Index,
    x1_values: Tensor,
    x2_dense_shape: Index,
    x2_batch_pointers: Index,
    x2_row_pointers: Index,
    x2_col_indices: Index,
    x2_values: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Five:
    """The result has a value wherever two values meet, even if their sum is 0."""
    expect_same_dtype(x1_values, x2_values)
    first = (x1_dense_shape, x1_batch_pointers, x1_row_pointers, x1_col_indices, x1_values)
    second = (x2_dense_shape, x2_batch_pointers, x2_row_pointers, x2_col_indices, x2_values)
    left, left_values, left_shape = _factor(first, transpose_a, adjoint_a)
    right, right_values, right_shape = _factor(second, transpose_b, adjoint_b)
    (batch, height, inner), sizes = as_shape(left_shape), as_shape(right_shape)
    if sizes[:2] != (batch, inner):
        raise ValueError(
            f"matrices of shapes {(batch, height, inner)} and {sizes} do not multiply."
        )
    # Each value on the left meets all those of one row on the right.
    starts = pointers_of(right[:, 0] * inner + right[:, 1], batch * inner)
    met = left[:, 0] * inner + left[:, 2]
    offsets = F.pad(starts.diff()[met].cumsum(0), (1, 0))
    i = rows_of(offsets, read(offsets[-1]))
    j = starts[met[i]] + torch.arange(len(i), device=i.device) - offsets[i]
    cells, groups = distinct_rows(torch.cat((left[i, :2], right[j, 2:]), 1))
    values = summed(groups, left_values[i] * right_values[j], len(cells))
    rank = len(x1_dense_shape)
    shape = left_shape.new_tensor((batch, height, sizes[2])[-rank:])
    return sparse_tensor_to_csr_sparse_matrix(cells[:, -rank:].to(shape.dtype), values, shape)


def _least_degree_first(neighbors: list[set[int]]) -> list[int]:
    """Each node that is taken leaves its neighbours joined to one another."""
    waiting = sorted((len(near), node) for node, near in enumerate(neighbors))
    order: dict[int, None] = {}
    while waiting:
        degree, node = heapq.heappop(waiting)
        if node not in order and degree == len(neighbors[node]):
            order[node] = None
            for other in neighbors[node]:
                neighbors[other] = (neighbors[other] | neighbors[node]) - {node, other}
                heapq.heappush(waiting, (len(neighbors[other]), other))
    return list(order)


@primitive("SparseMatrixOrderingAMD", differentiable=False)
def sparse_matrix_ordering_amd(
    shape: Index, batch_pointers: Index, row_pointers: Index, col_indices: Index, values: Tensor
) -> Tensor:
    """The degrees are exact and ties go to the first row, so the order may not be MindSpore's."""
    batch, height, width = _batched(shape)
    if height != width:
        raise ValueError(f"the matrices must be square, but are {height} by {width}.")
    graphs: list[list[set[int]]] = [[set() for _ in range(height)] for _ in range(batch)]
    parts = (shape, batch_pointers, row_pointers, col_indices, values)
    for item, row, column in read(_factor(parts, False, False)[0]):
        if row > column:
            graphs[item][row].add(column)
            graphs[item][column].add(row)
    orders = shape.new_tensor([_least_degree_first(graph) for graph in graphs], dtype=torch.int32)
    return orders if len(shape) == 3 else orders[0]


def _cells(indptr: Tensor, indices: Tensor) -> Tensor:
    expect_rank(indices, "indices", 1)
    return torch.stack((rows_of(indptr, len(indices)).long(), indices.long()), 1)


@primitive("CSRGather", ops="csr_gather(indptr, indices, dense, sparse_shape)")
def csr_gather(indptr: Index, indices: Index, dense: Tensor, sparse_shape: Ints) -> Tensor:
    """The elements of `dense`, once broadcast, at the places of a matrix's values."""
    shape = as_shape(sparse_shape)
    expect_shape(indptr, "indptr", (shape[0] + 1,))
    rows, columns = _cells(indptr, indices).unbind(1)
    at = checked_indices(rows, shape[0]), checked_indices(columns, shape[1])
    return dense.expand(*shape, *dense.shape[len(shape) :])[at]


@primitive("CSRMul")
def csr_mul(indptr: Index, indices: Index, values: Tensor, shape: Ints, dense: Tensor) -> Tensor:
    """Like CSRDiv, it gives only the values."""
    return values * csr_gather(indptr, indices, dense, shape)


@primitive("CSRDiv")
def csr_div(indptr: Index, indices: Index, values: Tensor, shape: Ints, dense: Tensor) -> Tensor:
    return (values / csr_gather(indptr, indices, dense, shape)).to(values.dtype)


@primitive("CSRMM", also=("CSRMV",))
def csr_mm(indptr: Index, indices: Index, values: Tensor, shape: Ints, dense: Tensor) -> Tensor:
    return times_dense(_cells(indptr, indices), values, shape, dense)


@primitive("CSRReduceSum")
def csr_reduce_sum(indptr: Index, indices: Index, values: Tensor, shape: Ints, axis: int) -> Tensor:
    sizes = as_shape(shape)
    if axis not in (1, 1 - len(sizes)):
        raise ValueError(f"a CSR matrix is summed along axis 1, not {axis}.")
    rows = checked_indices(rows_of(indptr, len(indices)), sizes[0])
    return values.new_zeros((sizes[0], *sizes[2:])).index_add(0, rows, values).unsqueeze(1)
