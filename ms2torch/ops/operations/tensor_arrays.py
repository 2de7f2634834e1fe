"""The primitives of TensorArray, a list of Tensors, and of TensorsQueue, a queue of tuples."""

from collections import deque
from collections.abc import Sequence

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Int, Operand
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.operations.handles import Handles
from ops_map.signatures import NonNegativeInt

__all__ = [
    "TensorArray", "TensorArrayClear", "TensorArrayClose", "TensorArrayGather", "TensorArrayRead",
    "TensorArraySize", "TensorArrayStack", "TensorArrayWrite", "TensorsQueueClear",
    "TensorsQueueClose", "TensorsQueueCreate", "TensorsQueueGet", "TensorsQueuePut",
    "TensorsQueueSize",
]  # fmt: skip

Shapes = Sequence[Sequence[int]]


class Slots:
    """Tensors of one dtype and shape. A place that was skipped holds zeros."""

    def __init__(self, dtype: mstype.Type, shape: Sequence[int], limit: int | None) -> None:
        self.dtype, self.element_shape, self._limit = dtype, tuple(shape), limit
        self._items: dict[int, Tensor] = {}

    def _length(self) -> int:
        return max(self._items, default=-1) + 1

    def write(self, index: Int, value: Operand) -> bool:
        index = int(index)
        if index < 0 or (self._limit is not None and index >= self._limit):
            raise located(ValueError, f"TensorArray: there is no place {index}.")
        item = value.astype(self.dtype) if isinstance(value, Tensor) else Tensor(value, self.dtype)
        self._items[index] = item.reshape(self.element_shape).copy()
        return True

    def clear(self) -> bool:
        self._items = {}
        return True

    def read(self, index: Int) -> Tensor:
        if not 0 <= int(index) < self._length():
            raise located(ValueError, f"TensorArray: nothing was written at {index} or after it.")
        return self._items.get(int(index), P.Zeros()(self.element_shape, self.dtype)).copy()

    def stack(self) -> Tensor:
        blank = P.Zeros()(self.element_shape, self.dtype)
        items = [self._items.get(i, blank) for i in range(self._limit or self._length())]
        return P.Stack()(items) if items else P.Zeros()((0, *self.element_shape), self.dtype)


_arrays: Handles[Slots] = Handles("TensorArray")
_queues: Handles[tuple[deque[tuple[Tensor, ...]], int]] = Handles("TensorsQueue")


class _Plain(Primitive):
    def __init__(self) -> None:
        super().__init__(type(self).__name__)


class _OfElements(_Plain):
    def __init__(self, dtype: mstype.Type, element_shape: Sequence[int]) -> None:
        super().__init__()
        self.dtype, self.element_shape = dtype, tuple(element_shape)


class TensorArray(_OfElements):
    def __init__(
        self,
        dtype: mstype.Type,
        element_shape: Sequence[int],
        dynamic_size: bool = True,
        size: int = 0,
        name: str = "TA",
    ) -> None:
        super().__init__(dtype, element_shape)
        self.dynamic_size, self.size = dynamic_size, argument(self, "size", size, NonNegativeInt)

    def __call__(self) -> Tensor:
        limit = None if self.dynamic_size else self.size
        return _arrays.open(Slots(self.dtype, self.element_shape, limit))


class TensorArrayWrite(_Plain):
    def __call__(self, handle: Tensor, index: Int, value: Operand) -> None:
        _arrays[handle].write(index, value)


class TensorArrayRead(_OfElements):
    def __call__(self, handle: Tensor, index: Int) -> Tensor:
        return _arrays[handle].read(index)


class TensorArrayGather(_OfElements):
    def __call__(self, handle: Tensor, indices: Tensor) -> Tensor:
        return P.Stack()([_arrays[handle].read(index) for index in indices.tolist()])


class TensorArrayStack(_OfElements):
    def __init__(
        self, dtype: mstype.Type, element_shape: Sequence[int], dynamic_size: bool, size: int
    ) -> None:
        super().__init__(dtype, element_shape)

    def __call__(self, handle: Tensor) -> Tensor:
        return _arrays[handle].stack()


class TensorArraySize(_Plain):
    def __call__(self, handle: Tensor) -> Tensor:
        return Tensor(_arrays[handle]._length(), mstype.int64)


class TensorArrayClear(_Plain):
    def __call__(self, handle: Tensor) -> None:
        _arrays[handle].clear()


class TensorArrayClose(_Plain):
    def __call__(self, handle: Tensor) -> None:
        _arrays.close(handle)


class _OfTuples(_Plain):
    def __init__(self, dtype: mstype.Type, shapes: Shapes) -> None:
        super().__init__()
        self.dtype, self.shapes = dtype, [tuple(shape) for shape in shapes]


class TensorsQueueCreate(_OfTuples):
    def __init__(self, dtype: mstype.Type, shapes: Shapes, size: int = 0, name: str = "Q") -> None:
        super().__init__(dtype, shapes)
        self.size = argument(self, "size", size, NonNegativeInt)

    def __call__(self) -> Tensor:
        return _queues.open((deque(), self.size))


class TensorsQueuePut(_OfTuples):
    """A full queue is an error: nothing else runs that could make room."""

    def __call__(self, handle: Tensor, elements: Sequence[Tensor]) -> None:
        queue, size = _queues[handle]
        if (shapes := [element.shape for element in elements]) != self.shapes:
            raise located(ValueError, f"{self.name} takes shapes {self.shapes}, not {shapes}.")
        if len(queue) >= size:
            raise located(RuntimeError, f"{self.name}: the queue is full, with {size} items.")
        queue.append(tuple([element.astype(self.dtype).copy() for element in elements]))


class TensorsQueueGet(_OfTuples):
    def __init__(self, dtype: mstype.Type, shapes: Shapes, pop_after_get: bool = False) -> None:
        super().__init__(dtype, shapes)
        self.pop_after_get = pop_after_get

    def __call__(self, handle: Tensor) -> tuple[Tensor, ...]:
        queue = _queues[handle][0]
        if not queue:
            raise located(RuntimeError, f"{self.name}: the queue is empty.")
        return queue.popleft() if self.pop_after_get else tuple([x.copy() for x in queue[0]])


class TensorsQueueSize(_Plain):
    def __call__(self, handle: Tensor) -> Tensor:
        return Tensor(len(_queues[handle][0]), mstype.int64)


class TensorsQueueClear(_Plain):
    def __call__(self, handle: Tensor) -> None:
        _queues[handle][0].clear()


class TensorsQueueClose(_Plain):
    def __call__(self, handle: Tensor) -> None:
        _queues.close(handle)
