"""Python's work on tuples and lists, as the primitives that MindSpore's compiler has for it.

None changes its input.
"""

import math
from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.operations import _scalar_ops
from ms2torch.ops.operations.instances import NamedPrimitive

__all__ = [
    "InSequence", "ListAppend", "ListAppendAndInsertGrad", "ListInsert", "ListToTensor",
    "ListToTuple",
    "SequenceAdd", "SequenceAddN", "SequenceAddOffset", "SequenceCount", "SequenceIndex",
    "SequenceMax", "SequenceMin", "SequenceMul", "SequenceSlice", "SequenceSliceGrad",
    "SequenceSliceSetItem", "SequenceStack", "SequenceUnstack", "SequenceZerosLike", "ShapeMulGrad",
    "SliceGetItem", "TileSize", "TupleToList", "TupleToTensor",
]  # fmt: skip

Items = tuple[Any, ...] | list[Any]

SequenceAdd, SequenceMul = _scalar_ops.ScalarAdd, _scalar_ops.ScalarMul
SequenceStack, SequenceUnstack = P.Stack, P.Unstack
tuple_equal = list_equal = _scalar_ops.ScalarEq
tuple_greater_than = list_greater_than = _scalar_ops.ScalarGt
tuple_greater_equal = list_greater_equal = _scalar_ops.ScalarGe
tuple_lt = list_lt = _scalar_ops.ScalarLt
tuple_le = list_le = _scalar_ops.ScalarLe


class ListAppend(NamedPrimitive):
    def __call__(self, input_data: Items, target: object) -> list[Any]:
        return [*input_data, target]


class ListInsert(NamedPrimitive):
    def __call__(self, input_data: Items, index: int, target: object) -> list[Any]:
        return [*input_data[:index], target, *input_data[index:]]


class ListAppendAndInsertGrad(NamedPrimitive):
    def __call__(self, input_data: Items, index: int) -> list[Any]:
        rest = list(input_data)
        del rest[index]
        return rest


class SequenceSlice(NamedPrimitive):
    def __call__(self, sequence: Items, start: int, stop: int, step: int) -> Items:
        return sequence[start:stop:step]


class SequenceSliceSetItem(NamedPrimitive):
    def __call__(self, seq: Items, target: Items, start: int, stop: int, step: int) -> Items:
        changed = list(seq)
        changed[start:stop:step] = target
        return type(seq)(changed)


class SequenceZerosLike(NamedPrimitive):
    def __call__(self, sequence: Items) -> Items:
        zeros = [P.ZerosLike()(x) if isinstance(x, Tensor) else type(x)(0) for x in sequence]
        return type(sequence)(zeros)


class SequenceSliceGrad(NamedPrimitive):
    def __call__(self, dy: Items, x: Items, start: int, stop: int, step: int) -> Items:
        return SequenceSliceSetItem()(SequenceZerosLike()(x), dy, start, stop, step)


class SequenceAddOffset(NamedPrimitive):
    def __call__(self, shape_0: Items, shape_1: Items) -> tuple[int, int]:
        return 0, len(shape_0)


class InSequence(NamedPrimitive):
    def __call__(self, target: object, sequence: Items) -> bool:
        return target in sequence


class SequenceCount(NamedPrimitive):
    def __call__(self, sequence: Items, target: object) -> int:
        return sequence.count(target)


class SequenceIndex(NamedPrimitive):
    def __call__(
        self, sequence: Items, target: object, start: int | None = None, end: int | None = None
    ) -> int:
        return sequence.index(target, start or 0, len(sequence) if end is None else end)


class SequenceMax(NamedPrimitive):
    def __call__(self, sequence: Items) -> Any:
        return max(sequence)


class SequenceMin(NamedPrimitive):
    def __call__(self, sequence: Items) -> Any:
        return min(sequence)


class SequenceAddN(NamedPrimitive):
    def __call__(self, inputs: Items) -> Any:
        return sum(inputs[1:], inputs[0])


class sequence_len(NamedPrimitive):
    def __call__(self, x: Items) -> int:
        return len(x)


class make_range(NamedPrimitive):
    def __call__(self, start: int, limit: int, delta: int) -> range:
        return range(start, limit, delta)


class shape_mul(NamedPrimitive):
    def __call__(self, input_data: Sequence[int]) -> int:
        return math.prod(input_data)


class ShapeMulGrad(NamedPrimitive):
    def __call__(self, input_data: Sequence[int], dout: int) -> tuple[int, ...]:
        others = [(*input_data[:i], *input_data[i + 1 :]) for i in range(len(input_data))]
        return tuple([dout * math.prod(sizes) for sizes in others])


class TileSize(NamedPrimitive):
    """The counts for Tile that broadcast one shape to another."""

    def __call__(
        self, shape: Sequence[int], out_shape: Sequence[int], ndim: int
    ) -> tuple[int, ...]:
        counts = [1 if have == want else want for have, want in zip(shape, out_shape, strict=False)]
        return (*counts, *[1] * (ndim - len(counts)))


class SliceGetItem(NamedPrimitive):
    def __call__(self, slice_value: slice, value: str) -> Any:
        bound = getattr(slice_value, value)
        return int(bound) if isinstance(bound, Tensor) and bound.ndim == 1 else bound


class TupleToList(NamedPrimitive):
    def __call__(self, input: Items) -> list[Any]:
        return list(input)


class ListToTuple(NamedPrimitive):
    def __call__(self, input: Items) -> tuple[Any, ...]:
        return tuple(input)


class TupleToTensor(NamedPrimitive):
    def __call__(self, x: Items, dtype: mstype.Type | None = None) -> Tensor:
        return Tensor(tuple(x), dtype)


ListToTensor = TupleToTensor
