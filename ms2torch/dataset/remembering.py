"""Objects that remember how they were made, so that `serialize` can describe them."""

import functools
import inspect
from typing import Any


class Remembered:
    #: What the outermost of our constructors was given.
    _given: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})

    def __init_subclass__(cls, remembers: bool = True) -> None:
        construct = vars(cls).get("__init__")
        if not remembers or construct is None or not cls.__module__.startswith("ms2torch."):
            return

        @functools.wraps(construct)
        def remember(self: Remembered, *args: Any, **keywords: Any) -> None:
            construct(self, *args, **keywords)
            self._given = args, keywords

        cls.__init__ = remember  # type: ignore[method-assign, assignment]

    def _arguments(self, kind: type | None = None) -> dict[str, Any]:
        """The constructor's arguments by name, defaults included."""
        bound = inspect.signature(kind or type(self)).bind(*self._given[0], **self._given[1])
        bound.apply_defaults()
        return dict(bound.arguments)

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> "Remembered":
        bound = inspect.signature(cls).bind_partial()
        bound.arguments.update(arguments)
        return cls(*bound.args, **bound.kwargs)
