"""`jit` and `ms_function`."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ms2torch.capture.running import with_graph_meaning
from ms2torch.core import context
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.placeholders import check_signature
from ms2torch.core.runner import identify, runner
from ms2torch.core.state import state
from ms2torch.core.wrapping import tensors_in

#: Options that tune MindSpore's own compiler or cache. None of them changes a result.
_TUNING = (
    "backend", "capture_mode", "mode", "dynamic", "fullgraph", "hash_args", "compile_once",
    "obj", "disable_format_transform", "exec_order", "infer_boost",
)  # fmt: skip


class _Jitted:
    _always_graph = True

    def __init__(
        self, function: Callable[..., Any], fuse: str | None, owner: object = None
    ) -> None:
        self.function = function
        self._fuse_ = fuse
        #: For a method, its Cell, which then keeps the compiled code.
        self.owner = owner

    def _forward_(self, /, *args: object, **kwargs: object) -> Any:
        return self.function(*args, **kwargs)

    def _identity_(self) -> tuple[Any, Any]:
        holder, key = identify(self.function)
        return (holder if self.owner is None else self.owner), ("jit", key)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    fn: Callable[..., Any] | None = None,
    jit_level: str = "",
    jit_config: context.JitConfig | None = None,
    input_signature: object = None,
    **tuning: object,
) -> Any:
    """Run a function as a graph, whatever the program's mode."""
    for name in tuning:
        if name not in _TUNING:
            raise located(TypeError, f"jit has no option {name!r}.")
    level = jit_config.jit_config_dict["jit_level"] if jit_config else jit_level
    fuse = context.fuse_at_level(argument("jit", "jit_level", level, context.JitLevel))

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(body, updated=())
        def jitted(*args: Any, **kwargs: Any) -> Any:
            if state.inline and state.graph_meaning:
                return body(*args, **kwargs)
            if torch.compiler.is_dynamo_compiling():
                return with_graph_meaning(body, args, kwargs)
            if input_signature is not None:
                check_signature(input_signature, args)
            owner = args[0] if args and isinstance(args[0], Cell) else None
            return runner.run(_Jitted(body, fuse, owner), args, kwargs)

        return jitted

    body = fn if function is None else function
    return decorate if body is None else decorate(body)


def lazy_inline(
    fn: Callable[..., Any] | None = None, attrs: object = None, policy: object = None
) -> Any:
    """Marks Cells for MindSpore's compiler to build once. It changes no result."""
    return lazy_inline if fn is None else fn


def no_inline(fn: Callable[..., Any] | None = None) -> Any:
    """Marks a function for MindSpore's compiler to build once. It changes no result."""
    return no_inline if fn is None else fn


def enable_dynamic(**inputs: object) -> Any:
    """A size becomes dynamic by itself once it has been seen to change."""
    for name, value in inputs.items():
        if not tensors_in(value):
            raise located(TypeError, f"enable_dynamic: {name!r} must be given Tensors.")
    return no_inline


def ms_function(
    fn: Callable[..., Any] | None = None,
    obj: object = None,
    input_signature: object = None,
    **options: Any,
) -> Any:
    """1.x's name for `jit`."""
    return jit(fn, input_signature=input_signature, **options)
