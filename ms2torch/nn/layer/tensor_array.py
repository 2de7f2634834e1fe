"""`TensorArray`: a list of Tensors of one dtype and shape."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.signatures import NonNegativeInt

__all__ = ["TensorArray"]


class TensorArray(Cell):
    """A place that was skipped holds zeros."""

    def __init__(
        self,
        dtype: mstype.Type,
        element_shape: tuple[int, ...],
        dynamic_size: bool = True,
        size: int = 0,
        name: str = "TA",
    ) -> None:
        super().__init__()
        self.dtype, self.element_shape = dtype, tuple(element_shape)
        self._limit = None if dynamic_size else argument(self, "size", size, NonNegativeInt)
        self._items: dict[int, Any] = {}

    def _length(self) -> int:
        return max(self._items, default=-1) + 1

    def write(self, index: Any, value: Operand) -> bool:
        index = int(index)
        if index < 0 or (self._limit is not None and index >= self._limit):
            raise located(ValueError, f"TensorArray: there is no place {index}.")
        item = value.astype(self.dtype) if isinstance(value, Tensor) else Tensor(value, self.dtype)
        self._items[index] = item.reshape(self.element_shape).copy()
        return True

    def read(self, index: Any) -> Tensor:
        if not 0 <= int(index) < self._length():
            raise located(ValueError, f"TensorArray: nothing was written at {index} or after it.")
        return self._items.get(int(index), P.Zeros()(self.element_shape, self.dtype)).copy()

    def stack(self) -> Tensor:
        blank = P.Zeros()(self.element_shape, self.dtype)
        items = [self._items.get(i, blank) for i in range(self._limit or self._length())]
        return P.Stack()(items) if items else P.Zeros()((0, *self.element_shape), self.dtype)

    def size(self) -> Tensor:
        return Tensor(self._length(), mstype.int64)

    def clear(self) -> bool:
        self._items = {}
        return True

    close = clear
