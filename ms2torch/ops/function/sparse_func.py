"""Functions of COO and CSR tensors."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.sparse import COOTensor, CSRTensor, RowTensor
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.sparse import coo

__all__ = [
    "coo_add", "coo_concat", "csr_add", "csr_div", "csr_mul", "csr_mv", "csr_reduce_sum",
    "csr_softmax", "csr_to_coo", "csr_to_dense", "dense_to_sparse_coo", "dense_to_sparse_csr",
    "make_coo_tensor", "make_csr_tensor", "make_row_tensor", "sparse_segment_mean",
]  # fmt: skip

make_coo_tensor, make_csr_tensor, make_row_tensor = COOTensor, CSRTensor, RowTensor
csr_to_coo, csr_to_dense = CSRTensor.to_coo, CSRTensor.to_dense
csr_mv, csr_mul, csr_reduce_sum = CSRTensor.mv, CSRTensor.__mul__, CSRTensor.sum
coo_add, csr_add = COOTensor.add, CSRTensor.add


def csr_div(x: Tensor, y: Tensor) -> Any:
    """It gives the values alone."""
    return (x / y).values


def csr_softmax(logits: Any, dtype: mstype.Type) -> Any:
    found = P.SparseSoftmax()(logits.to_coo().indices, logits.values, Tensor(logits.shape))
    return logits.to_coo().coalesce().to_csr()._with_values(found.astype(dtype))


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


def sparse_segment_mean(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Any:
    return P.SegmentMean()(P.Gather()(x, indices, 0), segment_ids)
