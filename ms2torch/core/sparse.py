"""Sparse tensors: records of indices and values, which operations take apart."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ops_map import creation, gathering, scattering
from ops_map.dtypes import INTEGERS

__all__ = ["COOTensor", "RowTensor", "SparseTensor"]


class Sparse:
    indices: Any
    values: Any
    dense_shape: tuple[int, ...]

    def __init__(
        self, indices: Any = None, values: Any = None, shape: Any = None, *, dense_shape: Any = None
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

    def _with_values(self, values: Any) -> Any:
        return type(self)(self.indices, values, self.dense_shape)

    def _added_to(self, dense: Any) -> Any:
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


class COOTensor(SparseTensor):
    """2.x's SparseTensor, with arithmetic against dense tensors."""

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

    def to_tuple(self) -> tuple[Any, Any, tuple[int, ...]]:
        return self.indices, self.values, self.dense_shape

    def astype(self, dtype: Any) -> "COOTensor":
        return self._with_values(self.values.astype(dtype))

    def abs(self) -> "COOTensor":
        return self._with_values(self.values.abs())

    def _dense_operand(self, other: Any) -> Any:
        if not isinstance(other, Tensor):
            raise located(
                TypeError,
                f"a COOTensor combines with a Tensor, not {type(other).__name__}.\n"
                "Convert one operand with to_dense.",
            )
        if other.shape != self.shape:
            raise located(ValueError, f"the shapes {self.shape} and {other.shape} differ.")
        return other

    def _matching(self, other: Any) -> Any:
        return call(gathering.gather_nd, self._dense_operand(other), self.indices)

    def __neg__(self) -> "COOTensor":
        return self._with_values(-self.values)

    def __add__(self, other: Any) -> Any:
        return self._added_to(self._dense_operand(other))

    def __sub__(self, other: Any) -> Any:
        return self._added_to(-self._dense_operand(other))

    def __mul__(self, other: Any) -> "COOTensor":
        return self._with_values(self.values * self._matching(other))

    def __truediv__(self, other: Any) -> "COOTensor":
        return self._with_values(self.values / self._matching(other))
