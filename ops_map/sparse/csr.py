"""Sparse matrices in CSR form. The primitives take a batch of them as five tensors."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arrays.gathering import coordinates_of
from ops_map.checks import as_shape, checked_indices, expect_shape
from ops_map.dtypes import WIDE_UNSIGNED, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int
from ops_map.sparse.coo import places_of, times_dense

#: The shape, where each matrix starts, where each of its rows starts, the columns and the values.
Five = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]


@operation("csr2coo", differentiable=False, ops="csr2coo(indptr, nnz)")
def rows_of(pointers: Index, count: Int) -> Tensor:
    """The row of each of `count` values."""
    places = torch.arange(int(count), dtype=pointers.dtype, device=pointers.device)
    return torch.searchsorted(pointers[1:].contiguous(), places, right=True).to(pointers.dtype)


@operation("coo2csr", differentiable=False, ops="coo2csr(row_indices, height)")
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
