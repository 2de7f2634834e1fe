"""Padding layers whose amounts start at the last axis. A negative amount cuts."""

from collections.abc import Sequence
from typing import Annotated

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ops_map.arrays import padding
from ops_map.signatures import non_negative, whole

__all__ = [
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad2d",
]


class _Padding(Cell):
    _axes: int

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        padding = argument(self, "padding", padding, Annotated[int | Sequence[int], whole])
        self.padding = (padding,) * 2 * self._axes if isinstance(padding, int) else padding
        if len(self.padding) % 2:
            raise located(
                ValueError, f"{self.cls_name}: 'padding' needs two ints an axis, not {padding}."
            )

    def extend_repr(self) -> str:
        return f"padding={self.padding}"


class _ConstantPad(_Padding):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = argument(self, "value", value, float | bool)
        if len(self.padding) > 2 * self._axes:
            raise located(
                ValueError,
                f"{self.cls_name}: 'padding' may hold {2 * self._axes} ints, but is {padding}.",
            )

    def construct(self, x: Tensor) -> Tensor:
        return call(padding.pad_with_constant, x, padding=self.padding, value=self.value)


class ConstantPad1d(_ConstantPad):
    _axes = 1


class ConstantPad2d(_ConstantPad):
    _axes = 2


class ConstantPad3d(_ConstantPad):
    _axes = 3


class ZeroPad2d(_ConstantPad):
    _axes = 2

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0)


class _ReflectionPad(_Padding):
    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding)
        argument(self, "padding", self.padding, Annotated[Sequence[int], non_negative])

    def construct(self, x: Tensor) -> Tensor:
        return call(padding.pad_with_reflection, x, padding=self.padding)


class ReflectionPad1d(_ReflectionPad):
    _axes = 1


class ReflectionPad2d(_ReflectionPad):
    _axes = 2


class ReflectionPad3d(_ReflectionPad):
    _axes = 3


class _ReplicationPad(_Padding):
    def construct(self, x: Tensor) -> Tensor:
        return call(padding.pad_with_edges, x, padding=self.padding)


class ReplicationPad1d(_ReplicationPad):
    _axes = 1


class ReplicationPad2d(_ReplicationPad):
    _axes = 2


class ReplicationPad3d(_ReplicationPad):
    _axes = 3
