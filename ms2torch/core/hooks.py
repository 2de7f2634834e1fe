"""Hooks: how they are kept and removed, and those that a Cell runs round its `construct`."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from ms2torch.core.errors import located

__all__ = ["HookHandle"]

_numbers = itertools.count()


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class HookHandle:
    """Removes a hook, when asked or at the end of a `with` block."""

    def __init__(self, hooks: list[Hook] | None = None, hook: Hook | None = None) -> None:
        self.handle_id = next(_numbers)
        self._hooks = [] if hooks is None else hooks
        self._hook = hook

    def remove(self) -> None:
        self._hooks[:] = [hook for hook in self._hooks if hook is not self._hook]

    def __enter__(self) -> "HookHandle":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(hooks: list[Hook], hook: Hook, *, prepend: bool = False) -> HookHandle:
    if not callable(hook.function):
        raise located(TypeError, f"a hook must be a function, not {hook.function!r}.")
    hooks.insert(0 if prepend else len(hooks), hook)
    return HookHandle(hooks, hook)


class CellHooks:
    """The part of `Cell` that keeps hooks."""

    #: By kind. The class's table stays empty; a Cell gets its own with its first hook.
    _hooks: dict[str, list[Hook]] = {}  # noqa: RUF012
    _is_plain: bool

    def _hooks_of(self, kind: str) -> list[Hook]:
        return list(self._hooks.get(kind, ()))

    def _add_hook(self, kind: str, hook: Hook, *, prepend: bool = False) -> HookHandle:
        self._is_plain = False
        hooks = vars(self).setdefault("_hooks", {}).setdefault(kind, [])
        return add_hook(hooks, hook, prepend=prepend)

    def register_forward_pre_hook(
        self, hook_fn: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """`hook_fn(cell, inputs)` runs before `construct`, and may return other inputs."""
        return self._add_hook("before", Hook(hook_fn, with_kwargs), prepend=prepend)

    def register_forward_hook(
        self,
        hook_fn: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        """`hook_fn(cell, inputs, output)` runs after `construct`, and may return another output."""
        return self._add_hook("after", Hook(hook_fn, with_kwargs, always_call), prepend=prepend)


def run_pre_hooks(cell: CellHooks, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    for hook in cell._hooks_of("before"):
        changed = hook.function(cell, args, *([kwargs] if hook.with_kwargs else []))
        if changed is None:
            continue
        if not hook.with_kwargs:
            args = changed if isinstance(changed, tuple) else (changed,)
        elif isinstance(changed, tuple) and len(changed) == 2:
            args, kwargs = changed
        else:
            raise located(
                RuntimeError,
                f"a forward pre-hook with with_kwargs=True returned {type(changed).__name__}.\n"
                "Return None, or the pair (args, kwargs).",
            )
    return args, kwargs


def run_forward_hook(hook: Hook, cell: CellHooks, args: Any, kwargs: Any, output: Any) -> Any:
    changed = hook.function(cell, args, *([kwargs] if hook.with_kwargs else []), output)
    return output if changed is None else changed
