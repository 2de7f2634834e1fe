"""Loops over functions. Each is Python's own loop, so `unroll` changes nothing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ms2torch.core.errors import located
from ms2torch.core.hints import Int
from ms2torch.ops.operations.instances import NamedPrimitive

__all__ = ["ForiLoop", "Reusing", "Scan", "WhileLoop"]

Carried = TypeVar("Carried")


class WhileLoop(NamedPrimitive):
    def __call__(
        self,
        cond_func: Callable[[Carried], object],
        loop_func: Callable[[Carried], Carried],
        init_val: Carried,
    ) -> Carried:
        value = init_val
        while cond_func(value):
            value = loop_func(value)
        return value


class ForiLoop(NamedPrimitive):
    def __call__(
        self,
        lower: Int,
        upper: Int,
        loop_func: Callable[[int, Carried], Carried],
        init_val: Carried,
        unroll: bool = True,
    ) -> Carried:
        value = init_val
        for turn in range(lower, upper):
            value = loop_func(turn, value)
        return value


class Scan(NamedPrimitive):
    def __call__(
        self,
        loop_func: Callable[[Carried, Any], tuple[Carried, Any]],
        init: Carried,
        xs: Sequence[Any] | None,
        length: int | None = None,
        unroll: bool = True,
    ) -> tuple[Carried, list[Any]]:
        if xs is None and length is not None:
            xs = [None] * length
        if not isinstance(xs, (tuple, list)):
            raise located(TypeError, "Scan: pass a tuple or list as 'xs', or None and a 'length'.")
        carry, results = init, []
        for item in xs:
            carry, result = loop_func(carry, item)
            results.append(result)
        return carry, results


class Reusing(NamedPrimitive):
    """It only tells MindSpore's compiler not to inline a function."""

    def __call__(self, x: Carried) -> Carried:
        return x
