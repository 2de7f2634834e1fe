"""Sparse tensors: records of indices and values, which operations take apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ops_map.arrays import creation, gathering, joining, scattering
from ops_map.dtypes import INTEGERS
from ops_map.sparse import coo, csr

if TYPE_CHECKING:
    from ms2torch.core.hints import Ints, Operand

__all__ = ["COOTensor", "CSRTensor", "RowTensor", "SparseTensor"]


class Sparse:
    indices: Any
    values: Any
    dense_shape: tuple[int, ...]

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Ints | None = None,
        *,
        dense_shape: Any = None,
    ) -> None:
        shape = dense_shape if shape is None else shape
        name = type(self).__name__
        if not (isinstance(indices, Tensor) and isinstance(values, Tensor)):
            raise located(TypeError, f"{name}: the indices and the values must be Tensors.")
        if not isinstance(shape, tuple):
            raise located(TypeError, f"{name}: the shape must be a tuple, not {shape!r}.")
        if indices._t.dtype not in INTEGERS:
            raise located(TypeError, f"{name}: the indices must be integers, not {indices.dtype}.")
        needed = self._part_shapes(values.shape[0] if values.ndim else 0, shape)
        if (indices.shape, values.shape) != needed:
            raise located(
                TypeError,
                f"{name}: a shape of {shape} needs indices of shape {needed[0]} and values of "
                f"shape {needed[1]}, not {indices.shape} and {values.shape}.",
            )
        self.indices, self.values, self.dense_shape = indices, values, shape

    def _part_shapes(self, count: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
        raise NotImplementedError

    def _with_values(self, values: Tensor) -> Any:
        return type(self)(self.indices, values, self.dense_shape)

    def _added_to(self, dense: Tensor) -> Any:
        positions = self.indices if self.indices.ndim == 2 else self.indices.reshape(-1, 1)
        return call(scattering.tensor_scatter_add, dense, positions, self.values)

    def to_dense(self) -> Any:
        return self._added_to(call(creation.zeros, self.dense_shape, self.values.dtype))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={list(self.dense_shape)}, dtype={self.values.dtype}, "
            f"indices={self.indices!r}, values={self.values!r})"
        )


class RowTensor(Sparse):
    """Some rows of a tensor. Rows with the same index add up."""

    _is_rows = True

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Ints | None = None,
        row_tensor: RowTensor | None = None,
        *,
        dense_shape: Ints | None = None,
    ) -> None:
        if row_tensor is not None:
            indices, values, shape = row_tensor.indices, row_tensor.values, row_tensor.dense_shape
        super().__init__(indices, values, shape, dense_shape=dense_shape)

    def _part_shapes(self, count: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
        return (count,), (count, *shape[1:])

    def __add__(self, other: Any) -> Any:
        return self._added_to(other.to_dense() if isinstance(other, Sparse) else other)


class SparseTensor(Sparse):
    """Some elements of a tensor, each with its coordinates."""

    def _part_shapes(self, count: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
        return (count, len(shape)), (count,)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dense_shape


class _Elements(Sparse):
    """What COO and CSR tensors share."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dense_shape

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def itemsize(self) -> int:
        return self.values.itemsize

    @property
    def ndim(self) -> int:
        return len(self.dense_shape)

    def astype(self, dtype: object) -> Any:
        return self._with_values(self.values.astype(dtype))

    def abs(self) -> Any:
        return self._with_values(self.values.abs())

    def __neg__(self) -> Any:
        return self._with_values(-self.values)


class COOTensor(SparseTensor, _Elements):
    """2.x's SparseTensor, with arithmetic against dense tensors."""

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Ints | None = None,
        coo_tensor: COOTensor | None = None,
        *,
        dense_shape: Ints | None = None,
    ) -> None:
        if coo_tensor is not None:
            indices, values, shape = coo_tensor.to_tuple()
        super().__init__(indices, values, shape, dense_shape=dense_shape)

    def to_tuple(self) -> tuple[Any, Any, tuple[int, ...]]:
        return self.indices, self.values, self.dense_shape

    def coalesce(self) -> COOTensor:
        parts = call(coo.coalesce, self.indices.T, self.values, Tensor(self.shape))
        return COOTensor(parts[0].T, parts[1], self.shape)

    def to_csr(self) -> CSRTensor:
        parts = (self.indices, self.values, Tensor(self.shape))
        found = call(csr.sparse_tensor_to_csr_sparse_matrix, *parts)
        return CSRTensor(found[2], found[3], found[4], self.shape)

    def add(self, other: COOTensor, thresh: Tensor) -> COOTensor:
        sides = [part for x in (self, other) for part in (x.indices, x.values, Tensor(x.shape))]
        indices, values, _ = call(coo.sparse_add, *sides, thresh)
        return COOTensor(indices, values, self.shape)

    def _dense_operand(self, other: object) -> Any:
        if not isinstance(other, Tensor):
            raise located(
                TypeError,
                f"a COOTensor combines with a Tensor, not {type(other).__name__}.\n"
                "Convert one operand with to_dense.",
            )
        if other.shape != self.shape:
            raise located(ValueError, f"the shapes {self.shape} and {other.shape} differ.")
        return other

    def _matching(self, other: object) -> Any:
        return call(gathering.gather_nd, self._dense_operand(other), self.indices)

    def __add__(self, other: object) -> Any:
        return self._added_to(self._dense_operand(other))

    def __sub__(self, other: object) -> Any:
        return self._added_to(-self._dense_operand(other))

    def __mul__(self, other: object) -> COOTensor:
        return self._with_values(self.values * self._matching(other))

    def __truediv__(self, other: object) -> COOTensor:
        return self._with_values(self.values / self._matching(other))


class CSRTensor(_Elements):
    """A matrix by rows: where each row starts, then each value's column."""

    def __init__(
        self,
        indptr: Tensor | None = None,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Any = None,
        csr_tensor: CSRTensor | None = None,
    ) -> None:
        if csr_tensor is not None:
            indptr, indices, values, shape = csr_tensor.to_tuple()
        super().__init__(indices, values, shape)
        if not isinstance(indptr, Tensor) or indptr._t.dtype not in INTEGERS:
            raise located(TypeError, "CSRTensor: 'indptr' must be a Tensor of integers.")
        if len(shape) < 2 or indptr.shape != (shape[0] + 1,):
            raise located(
                ValueError, f"CSRTensor: 'indptr' of shape {indptr.shape} does not fit {shape}."
            )
        self.indptr = indptr

    def _part_shapes(self, count: int, shape: tuple[int, ...]) -> tuple[Any, Any]:
        return (count,), (count, *shape[2:])

    def _with_values(self, values: Tensor) -> CSRTensor:
        return CSRTensor(self.indptr, self.indices, values, self.shape)

    def _cells(self) -> Any:
        rows = call(csr.rows_of, self.indptr, len(self.indices))
        return call(joining.stack, (rows.astype(self.indices.dtype), self.indices), axis=1)

    def _added_to(self, dense: Tensor) -> Any:
        return call(scattering.tensor_scatter_add, dense, self._cells(), self.values)

    def _matching(self, other: Operand) -> Any:
        if not isinstance(other, Tensor):
            return other
        return call(csr.csr_gather, self.indptr, self.indices, other, self.shape)

    def _as_batch(self) -> tuple[Tensor, ...]:
        """The five tensors that the SparseMatrix primitives take."""
        dtype = self.indices.dtype
        bounds = Tensor([0, len(self.indices)], dtype)
        return Tensor(self.shape, dtype), bounds, self.indptr, self.indices, self.values

    def _times_sparse(self, other: CSRTensor, **transposes: bool) -> CSRTensor:
        parts = (*self._as_batch(), *other._as_batch())
        shape, _, *found = call(csr.sparse_matrix_sparse_mat_mul, *parts, **transposes)
        return CSRTensor(found[0], found[1], found[2], tuple(shape.tolist()))

    def to_tuple(self) -> tuple[Any, Any, Any, tuple[int, ...]]:
        return self.indptr, self.indices, self.values, self.shape

    def to_coo(self) -> COOTensor:
        return COOTensor(self._cells(), self.values, self.shape)

    def mm(self, matrix: Tensor | CSRTensor) -> Tensor | CSRTensor:
        if isinstance(matrix, CSRTensor):
            return self._times_sparse(matrix)
        return self.mv(matrix)

    def mv(self, dense_vector: Tensor) -> Tensor:
        return call(csr.csr_mm, *self.to_tuple(), dense_vector)

    def sum(self, axis: int) -> Any:
        return call(csr.csr_reduce_sum, *self.to_tuple(), axis)

    def add(self, b: CSRTensor, alpha: Operand, beta: Operand) -> CSRTensor:
        return (self * alpha).to_coo().add((b * beta).to_coo(), Tensor(0)).to_csr()

    def __mul__(self, other: Operand) -> CSRTensor:
        return self._with_values(self.values * self._matching(other))

    def __truediv__(self, other: Any) -> CSRTensor:
        return self._with_values(self.values / self._matching(other))

    def __add__(self, other: Any) -> Any:
        return self.add(other, 1, 1) if isinstance(other, CSRTensor) else self._added_to(other)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __repr__(self) -> str:
        return super().__repr__().replace("indices=", f"indptr={self.indptr!r}, indices=")
