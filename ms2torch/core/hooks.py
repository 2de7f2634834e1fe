"""Hooks: how they are kept and removed, and how Cells and Tensors run them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ms2torch.core.errors import located
from ms2torch.core.gradients.integer_gradients import carrier
from ms2torch.core.gradients.tape import is_taped
from ms2torch.core.runner import runner
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in
from ops_map.generations import means_old
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.tensor import Tensor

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

    def __enter__(self) -> HookHandle:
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

    def register_backward_pre_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """`hook_fn(cell, grad_output)` may return other gradients for the outputs."""
        return self._add_hook("before backward", Hook(hook_fn))

    def register_backward_hook(self, hook_fn: Callable[..., Any]) -> HookHandle:
        """`hook_fn(cell, grad_input, grad_output)` may return other gradients for the inputs."""
        return self._add_hook("after backward", Hook(hook_fn))


def run_pre_hooks(
    cell: CellHooks, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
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


def run_forward_hook(
    hook: Hook, cell: CellHooks, args: tuple[Any, ...], kwargs: dict[str, Any], output: object
) -> Any:
    changed = hook.function(cell, args, *([kwargs] if hook.with_kwargs else []), output)
    return output if changed is None else changed


class _GradientFilter:
    """Gives its Tensors back, and passes their gradients together through `change`."""

    cls_name = "a backward hook"

    def __init__(self, change: Callable[[tuple[Any, ...]], Any]) -> None:
        self.change = change

    def construct(self, *tensors: Any) -> tuple[Any, ...]:
        return tensors

    def bprop(self, *inputs_out_dout: Any) -> Any:
        return self.change(inputs_out_dout[-1])

    def _all_parameters(self) -> list[Any]:
        return []

    def __call__(self, value: object) -> Any:
        remaining = iter(runner.call_with_bprop(self, tuple(tensors_in(value)), {}))
        return map_tensors(lambda _: next(remaining), value)


def _replaced(gradients: tuple[Any, ...], changed: object) -> tuple[Any, ...]:
    if changed is None:
        return gradients
    changed = changed if isinstance(changed, tuple) else (changed,)
    if len(changed) != len(gradients):
        raise located(
            TypeError, f"a backward hook returned {len(changed)} gradients for {len(gradients)}."
        )
    return changed


class BackwardHooks:
    """The backward hooks of one call of a Cell."""

    def __init__(self, cell: CellHooks) -> None:
        self.cell = cell
        self.taped_inputs: list[bool] = []
        self.grad_output: tuple[Any, ...] = ()

    def entered(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.taped_inputs = [is_taped(carrier(tensor)) for tensor in tensors_in(args)]
        return _GradientFilter(self._at_inputs)(args) if any(self.taped_inputs) else args

    def left(self, output: object) -> Any:
        return _GradientFilter(self._at_outputs)(output)

    def _at_outputs(self, gradients: tuple[Any, ...]) -> tuple[Any, ...]:
        for hook in self.cell._hooks_of("before backward"):
            gradients = _replaced(gradients, hook.function(self.cell, gradients))
        self.grad_output = gradients
        if not any(self.taped_inputs) and not means_old("backward_hook"):
            self._at_inputs(tuple([None for _ in self.taped_inputs]))
        return gradients

    def _at_inputs(self, gradients: tuple[Any, ...]) -> tuple[Any, ...]:
        cell = self.cell
        pairs = zip(gradients, self.taped_inputs, strict=True)
        gradients = tuple([gradient if taped else None for gradient, taped in pairs])
        for hook in cell._hooks_of("after backward"):
            if means_old("backward_hook"):
                label = f"{type(cell).__name__}({id(cell)})"
                changed = hook.function(label, self.grad_output, gradients)
            else:
                changed = hook.function(cell, gradients, self.grad_output)
            gradients = _replaced(gradients, changed)
        return gradients


def backward_hooks(cell: CellHooks) -> BackwardHooks | None:
    has_any = cell._hooks_of("before backward") or cell._hooks_of("after backward")
    if not has_any or state.tape is None:
        return None
    # One hook hands gradients to another, which a captured backward pass cannot do.
    leave_graph()
    return BackwardHooks(cell)


def _through(hooks: list[Hook], gradient: object) -> Any:
    for hook in list(hooks):
        changed = hook.function(gradient)
        if changed is not None and not isinstance(changed, TensorBase):
            raise located(
                TypeError, f"a Tensor's hook must return a Tensor or None, not {changed!r}."
            )
        gradient = gradient if changed is None else changed
    return gradient


def register_tensor_hook(tensor: TensorBase, function: Callable[[Any], Any]) -> HookHandle:
    """`function(gradient)` sees the gradient of `tensor`, and may return another."""
    leave_graph()
    if state.tape is None or tensor._is_parameter:
        return add_hook(vars(tensor).setdefault("_hooks", []), Hook(function))
    hooks: list[Hook] = []
    handle = add_hook(hooks, Hook(function))
    if is_taped(carrier(tensor)):
        runner.hook_taped_tensor(tensor, lambda gradient: _through(hooks, gradient))
    return handle


def run_tensor_hooks(owner: TensorBase, gradient: Tensor) -> Any:
    """The gradient of an input or a Parameter, as its hooks leave it."""
    hooks = getattr(owner, "_hooks", None)
    return _through(hooks, gradient) if hooks else gradient
