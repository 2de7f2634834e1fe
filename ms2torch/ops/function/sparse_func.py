"""Functions of COO and CSR tensors."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.sparse import COOTensor, CSRTensor, RowTensor, Sparse
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.sparse import coo

__all__ = [
    "coo_add", "coo_concat", "coo_tensor_get_dense_shape", "coo_tensor_get_indices",
    "coo_tensor_get_values", "csr_add", "csr_div", "csr_mm", "csr_mul", "csr_mv", "csr_reduce_sum",
    "csr_softmax", "csr_tensor_get_dense_shape", "csr_tensor_get_indices", "csr_tensor_get_indptr",
    "csr_tensor_get_values", "csr_to_coo", "csr_to_dense", "dense_to_sparse_coo",
    "dense_to_sparse_csr", "make_coo_tensor", "make_csr_tensor", "make_row_tensor",
    "make_row_tensor_inner", "make_sparse_tensor", "row_tensor_add",
]  # fmt: skip

make_coo_tensor = make_sparse_tensor = COOTensor
make_row_tensor = make_row_tensor_inner = RowTensor
make_csr_tensor = CSRTensor


def coo_tensor_get_indices(x: Sparse) -> Tensor:
    return x.indices


def coo_tensor_get_values(x: Sparse) -> Tensor:
    return x.values


def coo_tensor_get_dense_shape(x: Sparse) -> tuple[int, ...]:
    return x.dense_shape


def csr_tensor_get_indptr(x: CSRTensor) -> Tensor:
    return x.indptr


csr_tensor_get_indices = coo_tensor_get_indices
csr_tensor_get_values = coo_tensor_get_values
csr_tensor_get_dense_shape = coo_tensor_get_dense_shape


def row_tensor_add(x: RowTensor, y: Tensor) -> Tensor:
    return x + y


def coo_add(x1: COOTensor, x2: COOTensor, thresh: Tensor) -> COOTensor:
    return x1.add(x2, thresh)


def csr_add(a: CSRTensor, b: CSRTensor, alpha: Operand, beta: Operand) -> CSRTensor:
    return a.add(b, alpha, beta)


def _scaled(found: CSRTensor, by: Operand) -> CSRTensor | Tensor:
    """For a single number MindSpore gives the values alone."""
    return found if isinstance(by, Tensor) and by.size != 1 else found.values


def csr_mul(x: CSRTensor, y: Operand) -> CSRTensor | Tensor:
    return _scaled(x * y, y)


def csr_div(x: CSRTensor, y: Operand) -> CSRTensor | Tensor:
    return _scaled(x / y, y)


def csr_mv(csr_tensor: CSRTensor, dense: Tensor) -> Tensor:
    return csr_tensor.mv(dense)


def csr_mm(
    a: CSRTensor,
    b: CSRTensor,
    trans_a: bool = False,
    trans_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> CSRTensor:
    return argument("csr_mm", "a", a, CSRTensor)._times_sparse(
        argument("csr_mm", "b", b, CSRTensor),
        transpose_a=trans_a,
        transpose_b=trans_b,
        adjoint_a=adjoint_a,
        adjoint_b=adjoint_b,
    )


def csr_reduce_sum(csr_tensor: CSRTensor, axis: int) -> Tensor:
    return csr_tensor.sum(axis)


def csr_to_coo(tensor: CSRTensor) -> COOTensor:
    return tensor.to_coo()


def csr_to_dense(csr_tensor: CSRTensor) -> Tensor:
    return csr_tensor.to_dense()


def csr_softmax(logits: CSRTensor, dtype: mstype.Type) -> CSRTensor:
    return logits._with_values(P.SparseMatrixSoftmax(dtype)(*logits._as_batch())[4])


def dense_to_sparse_coo(tensor: Tensor) -> COOTensor:
    return argument("dense_to_sparse_coo", "tensor", tensor, Tensor).to_coo()


def dense_to_sparse_csr(tensor: Tensor) -> CSRTensor:
    return dense_to_sparse_coo(tensor).to_csr()


def coo_concat(sp_input: Any, concat_dim: int = 0) -> COOTensor:
    if len(argument("coo_concat", "sp_input", sp_input, list | tuple)) < 2:
        raise located(ValueError, "coo_concat takes at least two COOTensors.")
    shape = list(sp_input[0].shape)
    if not -len(shape) <= argument("coo_concat", "concat_dim", concat_dim, int) < len(shape):
        raise located(IndexError, f"coo_concat: shape {tuple(shape)} has no axis {concat_dim}.")
    axis, shapes = concat_dim % len(shape), [part.shape for part in sp_input]
    if len({sizes[:axis] + sizes[axis + 1 :] for sizes in shapes}) > 1:
        raise located(RuntimeError, f"coo_concat: {shapes} may differ only along axis {axis}.")
    sizes = [sizes[axis] for sizes in shapes]
    shape[axis] = sum(sizes)
    parts = [part.indices for part in sp_input], [part.values for part in sp_input]
    indices, values = call(coo.join_coordinates, *parts, sizes=sizes, axis=axis)
    return COOTensor(indices, values, tuple(shape))
