"""The runner, which every outermost call goes through. `capture` supplies it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Target(Protocol):
    """A Cell, a gradient function or a `jit` function.

    The names end in an underscore, since users' Cells have their own `_forward` and `_identity`.
    """

    #: It runs as a graph even when the program is in PyNative mode.
    _always_graph: bool
    #: always or never, if it has a `jit_level` of its own.
    _fuse_: str | None

    def _forward_(self, *args: object, **kwargs: object) -> Any:
        """Do the work, with no runner."""

    def _identity_(self) -> tuple[Any, Any]:
        """The Cell, if any, that keeps its compiled code, and its key there."""


class Slots:
    """What the layers above supply."""

    run: Callable[[Target, tuple[Any, ...], dict[str, Any]], Any]
    #: Calls a Cell that defines `bprop`, under a gradient.
    call_with_bprop: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
    #: Calls a function under a gradient, keeping its inputs and not its intermediate values.
    call_recomputed: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]
    #: Calls a Cell that has had `set_grad`, and records the call.
    call_for_later_gradient: Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]
    #: Passes the gradient of a taped Tensor through a function.
    hook_taped_tensor: Callable[[Any, Callable[[Any], Any]], None]
    saved_tensors_hooks: Callable[..., AbstractContextManager[None]]


runner = Slots()


def identify(function: Any) -> tuple[Any, Any]:
    """`Target._identity_` for any callable. A closure that is made anew keeps its identity."""
    if hasattr(type(function), "_identity_"):
        return function._identity_()
    owner = getattr(function, "__self__", None)
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    key = (code.co_filename, code) if code else type(function)
    return (owner if hasattr(type(owner), "_identity_") else None), key
