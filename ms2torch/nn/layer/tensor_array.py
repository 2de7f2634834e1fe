"""`TensorArray`, a list of Tensors of one dtype and shape, and reinforcement learning's helpers."""

from collections.abc import Sequence

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.ops.operations import tensor_arrays
from ms2torch.ops.operations.replay import BatchAssign
from ops_map.signatures import NonNegativeInt

__all__ = ["BatchRead", "BatchWrite", "TensorArray", "TensorsQueue"]


class TensorArray(Cell, tensor_arrays.Slots):
    """A place that was skipped holds zeros."""

    def __init__(
        self,
        dtype: mstype.Type,
        element_shape: tuple[int, ...],
        dynamic_size: bool = True,
        size: int = 0,
        name: str = "TA",
    ) -> None:
        Cell.__init__(self)
        limit = None if dynamic_size else argument(self, "size", size, NonNegativeInt)
        tensor_arrays.Slots.__init__(self, dtype, element_shape, limit)

    def size(self) -> Tensor:
        return Tensor(self._length(), mstype.int64)

    def close(self) -> bool:
        return self.clear()


class TensorsQueue(Cell):
    def __init__(
        self, dtype: mstype.Type, shapes: Sequence[Sequence[int]], size: int = 0, name: str = "TQ"
    ) -> None:
        super().__init__()
        self.dtype, self.shapes = dtype, shapes
        self.handle_ = tensor_arrays.TensorsQueueCreate(dtype, shapes, size, name)()

    def put(self, element: Sequence[Tensor]) -> bool:
        tensor_arrays.TensorsQueuePut(self.dtype, self.shapes)(self.handle_, element)
        return True

    def get(self) -> tuple[Tensor, ...]:
        return tensor_arrays.TensorsQueueGet(self.dtype, self.shapes)(self.handle_)

    def pop(self) -> tuple[Tensor, ...]:
        return tensor_arrays.TensorsQueueGet(self.dtype, self.shapes, True)(self.handle_)

    def size(self) -> Tensor:
        return tensor_arrays.TensorsQueueSize()(self.handle_)

    def clear(self) -> bool:
        tensor_arrays.TensorsQueueClear()(self.handle_)
        return True

    def close(self) -> bool:
        tensor_arrays.TensorsQueueClose()(self.handle_)
        return True


class BatchWrite(Cell):
    def construct(self, dst: Sequence[Parameter], src: Sequence[Tensor]) -> bool:
        BatchAssign()(dst, src)
        return True


class BatchRead(BatchWrite):
    pass
