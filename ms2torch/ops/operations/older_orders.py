"""Primitives whose constructors took their positional arguments in another order in 1.x."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def older_order(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The first place where the orders differ tells which is meant, by its argument's type."""

    def decorate(init: Callable[..., None]) -> Callable[..., None]:
        current = inspect.signature(init).parameters
        place = next(i for i, name in enumerate(names) if name != list(current)[i + 1])
        kind = type(current[names[place]].default)

        @functools.wraps(init)
        def either(self: Any, *args: Any, **kwargs: Any) -> None:
            if place < len(args) <= len(names) and type(args[place]) is kind:
                init(self, **dict(zip(names, args, strict=False)), **kwargs)
            else:
                init(self, *args, **kwargs)

        return either

    return decorate
