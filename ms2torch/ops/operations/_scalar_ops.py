"""Python's arithmetic on numbers, as the primitives that MindSpore's compiler has for it."""

import math

from ms2torch.core.errors import located
from ms2torch.ops.operations.instances import NamedPrimitive

__all__ = [
    "BoolNot", "ScalarAdd", "ScalarBool", "ScalarDiv", "ScalarEq", "ScalarFloorDiv", "ScalarGe",
    "ScalarGt", "ScalarLe", "ScalarLog", "ScalarLt", "ScalarMax", "ScalarMin", "ScalarMod",
    "ScalarMul", "ScalarPow", "ScalarSub", "ScalarUadd", "ScalarUsub",
]  # fmt: skip


def _divisor(y: float) -> float:
    if y == 0:
        raise located(ValueError, "a number was divided by zero.")
    return y


class ScalarAdd(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x + y


class ScalarSub(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x - y


class ScalarMul(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x * y


class ScalarDiv(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x / _divisor(y)


class ScalarFloorDiv(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x // _divisor(y)


class ScalarMod(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x % _divisor(y)


class ScalarPow(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return x**y


class ScalarMax(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return max(x, y)


class ScalarMin(NamedPrimitive):
    def __call__(self, x: float, y: float) -> float:
        return min(x, y)


class ScalarEq(NamedPrimitive):
    def __call__(self, x: float, y: float) -> bool:
        return x == y


class ScalarGt(NamedPrimitive):
    def __call__(self, x: float, y: float) -> bool:
        return x > y


class ScalarGe(NamedPrimitive):
    def __call__(self, x: float, y: float) -> bool:
        return x >= y


class ScalarLt(NamedPrimitive):
    def __call__(self, x: float, y: float) -> bool:
        return x < y


class ScalarLe(NamedPrimitive):
    def __call__(self, x: float, y: float) -> bool:
        return x <= y


class ScalarLog(NamedPrimitive):
    def __call__(self, x: float) -> float:
        return math.log(x)


class ScalarUadd(NamedPrimitive):
    def __call__(self, x: float) -> float:
        return +x


class ScalarUsub(NamedPrimitive):
    def __call__(self, x: float) -> float:
        return -x


class ScalarBool(NamedPrimitive):
    def __call__(self, x: float) -> bool:
        return bool(x)


class BoolNot(NamedPrimitive):
    def __call__(self, x: float) -> bool:
        return not x


class bit_and(NamedPrimitive):
    def __call__(self, x: int, y: int) -> int:
        return x & y


class bit_or(NamedPrimitive):
    def __call__(self, x: int, y: int) -> int:
        return x | y


bool_not = BoolNot
