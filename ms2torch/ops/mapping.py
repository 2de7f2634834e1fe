"""Functions that are chosen by type, mapped over sequences, or meant for compile time."""

import functools
from collections.abc import Callable
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor

__all__ = ["HyperMap", "Map", "MultitypeFuncGraph", "constexpr"]

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "Number": (bool, int, float),
    "Bool": (bool,),
    "Int": (int,),
    "Float": (float,),
    "String": (str,),
    "Tuple": (tuple,),
    "List": (list,),
    "Dictionary": (dict,),
    "Slice": (slice,),
    "None": (type(None),),
    "TypeType": (mstype.Type,),
}


def _matches(name: str, value: Any) -> bool:
    if name == "Function":
        return callable(value)
    return name in _TYPES and isinstance(value, _TYPES[name])


class MultitypeFuncGraph:
    """A function with one body for each registered list of argument types."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[str, ...], Callable[..., Any]]] = []

    def register(self, *type_names: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        names = tuple(str(name) for name in type_names)
        names = tuple(n.rstrip("0123456789") if n[:3] in ("Int", "Flo") else n for n in names)

        def add(body: Callable[..., Any]) -> Callable[..., Any]:
            self.entries.append((names, body))
            # A bool is also a Number, and the narrower type must win.
            self.entries.sort(key=lambda entry: entry[0].count("Number"))
            return body

        return add

    def __call__(self, *args: Any) -> Any:
        if len(self.entries) == 1:
            return self.entries[0][1](*args)
        for names, body in self.entries:
            if len(names) == len(args) and all(map(_matches, names, args)):
                return body(*args)
        given = tuple(type(arg).__name__ for arg in args)
        raise located(
            ValueError,
            f"{self.name} has no body for the types {given}.\n"
            f"It has: {[names for names, _ in self.entries]}.",
        )


class Map:
    """Applies a function to the items of sequences of one length."""

    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops = ops
        self.reverse = reverse

    def __call__(self, *args: Any) -> Any:
        if self.ops is None:
            return self._over(args[0], args[1:])
        return self._over(self.ops, args)

    def _item(self, function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
        return function(*items)

    def _over(self, function: Callable[..., Any], sequences: tuple[Any, ...]) -> Any:
        first = sequences[0]
        if not isinstance(first, (tuple, list)):
            return function(*sequences)
        for other in sequences:
            if not isinstance(other, (tuple, list)) or len(other) != len(first):
                raise located(
                    ValueError,
                    f"{type(self).__name__} needs sequences of one length, {len(first)}.",
                )
        order = range(len(first) - 1, -1, -1) if self.reverse else range(len(first))
        results = [self._item(function, tuple([s[i] for s in sequences])) for i in order]
        results = results[::-1] if self.reverse else results
        return results if isinstance(first, list) else tuple(results)


class HyperMap(Map):
    """A Map that also goes into nested sequences."""

    def _item(self, function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
        return self._over(function, items)


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Any Python runs inside construct, so the function is simply called each time."""
    if fn is None:
        return functools.partial(constexpr, get_instance=get_instance)
    return fn if get_instance else lambda: fn
