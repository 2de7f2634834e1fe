"""The gradient of a table that was read only by `EmbeddingLookup` or `SparseGatherV2`.

In MindSpore it is a RowTensor. Here the rows that were read become leaves of their own, so nothing
of the table's size is made unless the program asks for the dense gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ms2torch.core.dispatch import call
from ms2torch.core.dtype import FROM_TORCH
from ms2torch.core.sparse import RowTensor
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map.optim import sparse_primitives, tensor_lists
from ops_map.torch_private import version


class RowGradient(Tensor):
    """Has a RowTensor's `indices`, `values` and `dense_shape`, and is also the dense Tensor."""

    __slots__ = ()

    _dense: torch.Tensor | None = None
    #: The version of `_dense` while it equals the rows; None once it was replaced.
    _version: int | None = 0
    indices: Any
    values: Any
    dense_shape: tuple[int, ...]

    @property
    def _t(self) -> torch.Tensor:
        if self._dense is None:
            self._dense = sparse_primitives.dense(self.indices._t, self.values._t, self.dense_shape)
            self._version = 0 if torch.compiler.is_dynamo_compiling() else version(self._dense)
        return self._dense

    @_t.setter
    def _t(self, tensor: torch.Tensor) -> None:
        self._dense, self._version = tensor, None

    @property
    def _is_rows(self) -> bool:  # type: ignore[override]
        if self._dense is None or self._version is None:
            return self._version is not None
        return torch.compiler.is_dynamo_compiling() or version(self._dense) == self._version

    @property
    def shape(self) -> tuple[int, ...]:
        return self.dense_shape if self._dense is None else tuple(self._dense.shape)

    @property
    def dtype(self) -> Any:
        return self.values.dtype if self._dense is None else FROM_TORCH[self._dense.dtype]

    def _with_values(self, values: Tensor) -> RowGradient:
        return row_gradient(self.indices, values, self.dense_shape)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return wrap_tensor(self._t).__reduce_ex__(protocol)


def row_gradient(indices: Tensor, values: Tensor, shape: Sequence[int]) -> RowGradient:
    gradient = object.__new__(RowGradient)
    gradient.indices, gradient.values, gradient.dense_shape = indices, values, tuple(shape)
    return gradient


def is_rows(gradient: Tensor) -> bool:
    return isinstance(gradient, (TensorBase, RowTensor)) and gradient._is_rows


def stored(gradients: Sequence[Any]) -> list[Any]:
    """The numbers that each gradient holds."""
    return [gradient.values if is_rows(gradient) else gradient for gradient in gradients]


def restored(gradients: Sequence[Any], numbers: Sequence[Any]) -> tuple[Any, ...]:
    """`gradients`, holding other `numbers`."""
    pairs = zip(gradients, numbers, strict=True)
    return tuple([old._with_values(new) if is_rows(old) else new for old, new in pairs])


def scaled(gradients: Sequence[Any], factor: object) -> tuple[Any, ...]:
    return restored(gradients, call(tensor_lists.scale_all, stored(gradients), factor))


def as_dense(gradient: Tensor) -> Any:
    if not is_rows(gradient):
        return gradient
    return wrap_tensor(row_gradient(gradient.indices, gradient.values, gradient.dense_shape)._t)


def row_marks(gradient: Tensor) -> Any:
    return call(sparse_primitives.row_marks, gradient.indices, size=gradient.dense_shape[0])


def marked(dense: Tensor, marks: Tensor) -> RowGradient:
    """The rows of `dense` that `marks` has."""
    return row_gradient(call(sparse_primitives.marked_rows, marks), dense, dense.shape)


def joined(table: TensorBase, pieces: list[tuple[torch.Tensor, torch.Tensor]]) -> RowGradient:
    """`pieces` holds each lookup's indices, and the gradient of what it gave."""
    like = table._t
    indices = torch.cat([indices.flatten() for indices, _ in pieces])
    values = torch.cat([rows.reshape(-1, *like.shape[1:]).to(like.dtype) for _, rows in pieces])
    return row_gradient(wrap_tensor(indices), wrap_tensor(values), like.shape)
