"""A replay buffer for reinforcement learning: a ring of rows in each of several Tensors."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hardware.residence import disown
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import unwrap
from ms2torch.ops import functional as F
from ops_map.arrays.assignment import assign
from ops_map.arrays.scattering import scatter_update
from ops_map.signatures import PositiveInt
from ops_map.torch_private import leave_graph

__all__ = ["BatchAssign", "BufferAppend", "BufferGetItem", "BufferSample"]


class BatchAssign(Primitive):
    """One thread writes at a time, so `lock` changes nothing."""

    def __init__(self, lock: bool = True) -> None:
        super().__init__("BatchAssign")
        self.lock = argument(self, "lock", lock, bool)

    def __call__(self, dst_model: Sequence[Tensor], source_model: Sequence[Tensor]) -> None:
        shapes = [[x.shape for x in model] for model in (dst_model, source_model)]
        if shapes[0] != shapes[1]:
            raise located(ValueError, f"BatchAssign: {shapes[1]} cannot replace {shapes[0]}.")
        for target, source in zip(dst_model, source_model, strict=True):
            call(assign, target, source)


class _Ring(Primitive):
    """`count` says how many rows are filled, and `head` which is the oldest."""

    def __init__(
        self, capacity: int, buffer_shape: object, buffer_dtype: Sequence[mstype.Type]
    ) -> None:
        super().__init__(type(self).__name__)
        self.capacity = argument(self, "capacity", capacity, PositiveInt)
        self.buffer_shape, self.buffer_dtype = buffer_shape, buffer_dtype


class BufferAppend(_Ring):
    """Takes one row or a batch for each Tensor. It reads the count, and so ends a graph."""

    def __call__(self, data: Any, exp: Any, count: Tensor, head: Tensor) -> Tensor:
        leave_graph()
        rows = [new.reshape(-1, *old.shape[1:]) for old, new in zip(data, exp, strict=True)]
        if len({len(new) for new in rows}) > 1 or len(rows[0]) > self.capacity:
            raise located(ValueError, "BufferAppend: the batches differ, or exceed the capacity.")
        total = int(count) + len(rows[0])
        places = Tensor([(int(head) + i) % self.capacity for i in range(int(count), total)])
        for old, new in zip(data, rows, strict=True):
            if isinstance(old, Parameter):
                call(scatter_update, old, places, new.astype(old.dtype))
            else:  # A graph takes a Tensor by value, but MindSpore's kernel writes to its memory.
                disown(old).detach()[unwrap(places)] = unwrap(new.astype(old.dtype)).detach()
        oldest = (int(head) + max(total - self.capacity, 0)) % self.capacity
        call(assign, head, Tensor(oldest, head.dtype).reshape(head.shape))
        return call(
            assign, count, Tensor(min(total, self.capacity), count.dtype).reshape(count.shape)
        )


class BufferGetItem(_Ring):
    """Counts from the oldest row. It reads the count, and so ends a graph."""

    def __call__(self, data: Any, count: Tensor, head: Tensor, index: Any) -> Any:
        if not -int(count) <= int(index) < int(count):
            raise located(IndexError, f"BufferGetItem: there is no row {index} among {count}.")
        place = (int(head) + int(index) % int(count)) % self.capacity
        return tuple([rows[place].copy() for rows in data])


class BufferSample(_Ring):
    """It reads the count, and so ends a graph."""

    def __init__(
        self,
        capacity: int,
        batch_size: int,
        buffer_shape: object,
        buffer_dtype: Sequence[mstype.Type],
        seed: int = 0,
        unique: bool = False,
    ) -> None:
        super().__init__(capacity, buffer_shape, buffer_dtype)
        self.batch_size = argument(self, "batch_size", batch_size, PositiveInt)
        self.seed, self.unique = seed or None, unique

    def __call__(self, data: Any, count: Tensor, head: Tensor) -> Any:
        if self.batch_size > int(count):
            raise located(ValueError, f"BufferSample: {count} rows give no {self.batch_size}.")
        if self.unique:
            places = F.rand(int(count), seed=self.seed).argsort()[: self.batch_size]
        else:
            shape = (self.batch_size,)
            places = F.randint(0, int(count), shape, self.seed, dtype=mstype.int32)
        return tuple([rows[places] for rows in data])
