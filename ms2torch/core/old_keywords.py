"""The names that other releases gave to the parameters of functions, methods and layers."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

#: By `renamed`'s key: the function, and today's name for each old one.
_RENAMED: dict[str, tuple[Callable[..., Any], dict[str, str]]] = {}


def renamed(function: Callable[..., Any], names: dict[str, str]) -> Callable[..., Any]:
    """`function`, which also takes each key of `names` for the keyword that it maps to."""
    key = f"{function.__name__} {len(_RENAMED)}"
    _RENAMED[key] = function, names

    # Dynamo cannot trace a Tensor's method whose closure holds an object, so it holds the key.
    @functools.wraps(function)
    def either(*args: Any, **keywords: Any) -> Any:
        plain, current = _RENAMED[key]
        if not keywords:
            return plain(*args)
        given = {current.get(name, name): value for name, value in keywords.items()}
        if len(given) < len(keywords):
            raise TypeError(f"{plain.__name__}() got one argument under two names.")
        return plain(*args, **given)

    either.old_keywords = names  # type: ignore[attr-defined]
    return either


def also(**names: str) -> Callable[[Function], Function]:
    """`renamed`, as a decorator."""
    return lambda function: renamed(function, names)  # type: ignore[return-value]
