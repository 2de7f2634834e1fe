"""Primitives that stand for functions. In 1.x `F.add` is an instance of `Add`."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, ClassVar

from ms2torch.core.primitive import Primitive


class NamedPrimitive(Primitive):
    """One that has no operation of its own, and so only keeps its attributes."""

    def __init__(self, **attributes: object) -> None:
        super().__init__(type(self).__name__)
        for name, value in attributes.items():
            self.add_prim_attr(name, value)


class Instance(Primitive):
    """To `inspect` and `pickle` it looks like a function."""

    _public_name: ClassVar[str]

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return type(self).__call__

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.__call__)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"ms2torch.ops:{self._public_name}",)
