"""Primitives that work on Python values, and have no arithmetic."""

import functools
from collections.abc import Callable
from typing import Any

from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor

__all__ = ["Depend", "Partial", "Print"]


class Depend(Primitive):
    """Side effects happen in program order already, so this gives its first input."""

    def __init__(self) -> None:
        super().__init__("Depend")

    def __call__(self, value: Any, expr: Any) -> Any:
        return value


class Partial(Primitive):
    def __init__(self) -> None:
        super().__init__("Partial")

    def __call__(self, function: Callable[..., Any], *args: Any) -> Any:
        return functools.partial(function, *args)


class Print(Primitive):
    """Prints each input on a line of its own."""

    def __init__(self) -> None:
        super().__init__("Print")

    def __call__(self, *args: Any) -> None:
        for value in args:
            print(Tensor.__repr__(value) if isinstance(value, Tensor) else value)
