"""Functions of COO and CSR tensors."""

from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.sparse import COOTensor, CSRTensor, RowTensor
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map import compressed_rows, coordinates

#: Each is applied to the stored values alone.
_OF_VALUES = """
    Abs ACos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Exp Expm1 Floor Inv IsFinite IsInf IsNan Log
    Log1p Neg ReLU ReLU6 Round Sigmoid Sin Sinh Softsign Sqrt Square Tan Tanh
"""
_KINDS = {"coo": COOTensor, "csr": CSRTensor}

make_coo_tensor, make_csr_tensor, make_row_tensor = COOTensor, CSRTensor, RowTensor
csr_to_coo, csr_to_dense = CSRTensor.to_coo, CSRTensor.to_dense
csr_mv, csr_mul, csr_reduce_sum = CSRTensor.mv, CSRTensor.__mul__, CSRTensor.sum
coo_add, csr_add, coalesce = COOTensor.add, CSRTensor.add, P.Coalesce()


def _of_values(name: str, kind: type, primitive: Any) -> Any:
    def function(x: Any) -> Any:
        return x._with_values(primitive(argument(name, "x", x, kind).values))

    function.__name__ = function.__qualname__ = name
    return function


def csr_div(x: Any, y: Any) -> Any:
    """It gives the values alone."""
    return (x / y).values


def csr2coo(indptr: Any, nnz: int) -> Any:
    return call(compressed_rows.rows_of, indptr, nnz)


def coo2csr(row_indices: Any, height: int) -> Any:
    return call(compressed_rows.pointers_of, row_indices, height)


def csr_softmax(logits: Any, dtype: Any) -> Any:
    found = P.SparseSoftmax()(logits.to_coo().indices, logits.values, Tensor(logits.shape))
    return logits.to_coo().coalesce().to_csr()._with_values(found.astype(dtype))


def dense_to_sparse_coo(tensor: Any) -> COOTensor:
    if argument("dense_to_sparse_coo", "tensor", tensor, Tensor).ndim != 2:
        raise located(ValueError, f"only a matrix becomes sparse, not shape {tensor.shape}.")
    indices = tensor.nonzero().int()
    return COOTensor(indices, P.GatherNd()(tensor, indices), tensor.shape)


def dense_to_sparse_csr(tensor: Any) -> CSRTensor:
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
    indices, values = call(coordinates.join_coordinates, *parts, sizes=sizes, axis=axis)
    return COOTensor(indices, values, tuple(shape))


def sparse_segment_mean(x: Any, indices: Any, segment_ids: Any) -> Any:
    return P.SegmentMean()(P.Gather()(x, indices, 0), segment_ids)


for _prefix, _kind in _KINDS.items():
    for _name in _OF_VALUES.split():
        _full = f"{_prefix}_{_name.lower()}"
        globals()[_full] = _of_values(_full, _kind, getattr(P, _name)())

__all__ = [
    name
    for name in globals()
    if name.startswith(("co", "csr", "dense_", "make_", "sparse_"))
    and name not in ("coordinates", "compressed_rows")
]
