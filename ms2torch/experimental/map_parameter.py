"""`MapParameter`: a table of Tensors by integer keys, which grows as it is read."""

import sys
from collections import Counter

import numpy as np

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.hints import Init, Sizes
from ms2torch.core.random.initializers import initializer
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import leave_graph

__all__ = ["MapParameter"]


class MapParameter:
    """It cannot be trained or saved in a checkpoint, and using it ends a graph."""

    def __init__(
        self,
        key_dtype: mstype.Type | None = None,
        value_dtype: mstype.Type | None = None,
        value_shape: Sizes | None = None,
        key_tensor: Tensor | None = None,
        value_tensor: Tensor | None = None,
        default_value: Init = "normal",
        permit_filter_value: int = 1,
        evict_filter_value: int = sys.maxsize,
        name: str | None = None,
        requires_grad: bool = True,
    ) -> None:
        if evict_filter_value != sys.maxsize:
            raise located(
                NotImplementedError, "MapParameter: 'evict_filter_value' is not supported."
            )
        self.name, self.requires_grad, self.default_value = name, requires_grad, default_value
        self.permit_filter_value, self.evict_filter_value = permit_filter_value, evict_filter_value
        self.key_dtype, self.value_dtype = key_dtype or mstype.int32, value_dtype or mstype.float32
        shape = (1,) if value_shape is None else value_shape
        self.value_shape = (shape,) if isinstance(shape, int) else tuple(shape)
        self._rows: dict[int, Tensor] = {}
        self._reads: Counter[int] = Counter()
        if key_tensor is not None and value_tensor is not None:
            self.key_dtype, self.value_dtype = key_tensor.dtype, value_tensor.dtype
            self.value_shape = value_tensor.shape[key_tensor.ndim :]
            self.put(key_tensor, value_tensor)

    def _keys(self, key_tensor: Tensor) -> list[int]:
        leave_graph()
        return key_tensor.reshape(-1).tolist()

    def _stacked(self, rows: list[Tensor]) -> Tensor:
        return ops.stack(rows) if rows else ops.zeros((0, *self.value_shape), self.value_dtype)

    def _row(self, key: int, is_kept: bool) -> Tensor:
        if key in self._rows:
            return self._rows[key]
        row = initializer(self.default_value, self.value_shape, self.value_dtype)
        self._reads[key] += is_kept
        if is_kept and self._reads[key] >= self.permit_filter_value:
            self._rows[key] = row
        return row

    def get(self, key_tensor: Tensor, insert_default_value: bool = True) -> Tensor:
        if self.requires_grad and state.tape is not None:
            raise located(
                NotImplementedError,
                "a MapParameter cannot be trained.\nUse nn.Embedding, or pass requires_grad=False.",
            )
        rows = [self._row(key, insert_default_value) for key in self._keys(key_tensor)]
        return self._stacked(rows).reshape(key_tensor.shape + self.value_shape)

    def put(self, key_tensor: Tensor, value_tensor: Tensor) -> "MapParameter":
        keys = self._keys(key_tensor)
        rows = ops.stop_gradient(value_tensor).reshape(len(keys), *self.value_shape)
        self._rows.update(zip(keys, rows.astype(self.value_dtype).copy(), strict=True))
        return self

    __getitem__, __setitem__ = get, put

    def erase(self, key_tensor: Tensor) -> "MapParameter":
        for key in self._keys(key_tensor):
            self._rows.pop(key, None)
            del self._reads[key]
        return self

    def get_keys(self) -> Tensor:
        return Tensor(np.array(list(self._rows), np.int64), self.key_dtype)

    def get_values(self) -> Tensor:
        return self._stacked(list(self._rows.values()))

    def get_data(self) -> tuple[Tensor, Tensor]:
        return self.get_keys(), self.get_values()

    def clone(self, init: Init = "same") -> "MapParameter":
        """An empty table of the same kind."""
        default = self.default_value if isinstance(init, str) and init == "same" else init
        kind = (self.key_dtype, self.value_dtype, self.value_shape, None, None, default)
        return MapParameter(*kind, self.permit_filter_value, requires_grad=self.requires_grad)
