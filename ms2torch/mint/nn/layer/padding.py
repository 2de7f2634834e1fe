"""mint's padding layers."""

from typing import Any

from ms2torch.core.cell import Cell
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.mint.nn import functional as F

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
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Cell):
    _sides: int
    _mode = "constant"
    value: Any = None

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = (padding,) * self._sides if isinstance(padding, int) else padding

    def construct(self, input: Tensor) -> Any:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    _sides = 2


class ConstantPad2d(_ConstantPad):
    _sides = 4


class ConstantPad3d(_ConstantPad):
    _sides = 6


class ZeroPad1d(_Pad):
    _sides = 2


class ZeroPad2d(_Pad):
    _sides = 4


class ZeroPad3d(_Pad):
    _sides = 6


class ReflectionPad1d(_Pad):
    _sides, _mode = 2, "reflect"


class ReflectionPad2d(_Pad):
    _sides, _mode = 4, "reflect"


class ReflectionPad3d(_Pad):
    _sides, _mode = 6, "reflect"


class ReplicationPad1d(_Pad):
    _sides, _mode = 2, "replicate"


class ReplicationPad2d(_Pad):
    _sides, _mode = 4, "replicate"


class ReplicationPad3d(_Pad):
    _sides, _mode = 6, "replicate"
