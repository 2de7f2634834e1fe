"""`constexpr` functions that use NumPy. A trace cannot follow them, so it takes their result.

That is done only where the code shows that the result depends on nothing but the arguments and some
constant globals, on all of which the graph is guarded.
"""

import builtins
import dis
import functools
import math
import re
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from ms2torch.core.dtype import FROM_TORCH, Type
from ms2torch.core.precision import Precision
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors
from ms2torch.options import options
from ops_map.environment import current_device
from ops_map.torch_private import at_trace_time, is_fixed

_BUILTINS = """abs all any bool dict divmod enumerate filter float int isinstance len list map max
min pow range reversed round set slice sorted str sum tuple zip RuntimeError TypeError ValueError"""
_PURE = [Tensor, *[getattr(builtins, name) for name in _BUILTINS.split()]]
#: The functions and methods of NumPy and of Tensor that draw, or reach outside the process.
_IMPURE = re.compile(
    "rand|bernoulli|uniform|normal|multinomial|exponential|cauchy|geometric|load|save|dump|file|txt"
    "|regex|memmap|datetime|^[gs]et_?(err|print|buf)|^__"
)
_LEAVES = (bool, int, float, str, type(None))


class _Results:
    """Dynamo reads each as an input of the graph, under a name of its own."""

    def __init__(self) -> None:
        self.names: dict[tuple[Any, ...], str] = {}


_results = _Results()


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _codes(inner) if isinstance(inner, CodeType) else ()


def _reads(function: FunctionType) -> Iterator[tuple[str, Any, Any]]:
    """Each global that is read; what it leads to through modules; and the last of those."""
    scope = vars(builtins) | function.__globals__
    for code in _codes(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for i, step in enumerate(steps):
            if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "IMPORT_NAME"):
                yield step.argval, NotImplemented, scope
            if step.opname != "LOAD_GLOBAL":
                continue
            value, home = scope.get(step.argval, NotImplemented), None
            for later in steps[i + 1 :]:
                if later.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                if isinstance(value, ModuleType):
                    value, home = getattr(value, later.argval, NotImplemented), value
            yield step.argval, value, home


@at_trace_time
def _constant_globals(function: FunctionType) -> tuple[str, ...] | None:
    """The globals to guard on. None if it needs no folding, or may not be folded."""
    names = [name for code in _codes(function.__code__) for name in code.co_names]
    defaults = (function.__defaults__, *(function.__kwdefaults__ or {}).values())
    if function.__closure__ or any(map(_IMPURE.search, names)) or not _is_immutable(defaults):
        return None
    found, uses_numpy = [], False
    for name, value, home in _reads(function):
        if home in (np, np.linalg, np.fft) and not isinstance(value, ModuleType):
            uses_numpy = True
        elif home is math or any(value is known for known in _PURE):
            continue
        elif home is None:
            found.append(name)
        elif not (isinstance(value, Type) and re.match("ms2torch|mindspore", home.__name__)):
            return None
    return tuple(found) if uses_numpy and {*found} <= function.__globals__.keys() else None


def _is_immutable(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    return type(value) in _LEAVES or isinstance(value, Type)


def _as_constant(value: Any) -> Any:
    """`value` in the types that Dynamo can hand over, or `...` where there is none."""
    if type(value) in (tuple, list):
        items = [_as_constant(item) for item in value]
        return ... if any(item is ... for item in items) else type(value)(items)
    if isinstance(value, Type):
        return ... if value.torch is None else value.torch
    if type(value) in (int, float, bool):
        return value if is_fixed(value) else ...
    return value if value is None or isinstance(value, (str, np.number)) else ...


def _restored(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_restored, value))
    return FROM_TORCH[value] if isinstance(value, torch.dtype) else value


def _can_be_kept(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_can_be_kept, value))
    return type(value) in (Tensor, *_LEAVES) or isinstance(value, (Type, np.number))


@at_trace_time
def _result_name(function: FunctionType, given: Any, is_graph: bool, precision: Any) -> str | None:
    key = (function, repr(given), is_graph, precision, current_device(), options.version)
    if key not in _results.names:
        args, pairs, _ = inputs = _restored(given)
        before, casts = repr(inputs), precision and Precision(precision[0], precision[1], ())
        try:
            with state.changed(graph_meaning=is_graph, precision=casts, tape=None):
                result = function(*args, **dict(pairs))
        except Exception:  # The call is made again outside the graph, and raises there.
            return None
        if not _can_be_kept(result) or repr(inputs) != before:
            return None
        _results.names[key] = f"result_{len(_results.names)}"
        setattr(_results, _results.names[key], result)
    return _results.names[key]


def _copied(tensor: Tensor) -> Tensor:
    return tensor.copy()


def folded(function: Callable[..., Any]) -> Callable[..., Any]:
    if torch.compiler.is_dynamo_compiling() or not isinstance(function, FunctionType):
        return function
    scope = function.__globals__

    @functools.wraps(function)
    def evaluate(*args: object, **kwargs: object) -> Any:
        names = _constant_globals(function) if torch.compiler.is_dynamo_compiling() else None
        if names is not None:
            given = _as_constant((args, list(kwargs.items()), [scope[name] for name in names]))
            casts = state.precision
            precision = None if casts is None else (casts.dtype, casts.everything)
            if given is not ...:
                name = _result_name(function, given, state.graph_meaning, precision)
                if name is not None:
                    return map_tensors(_copied, getattr(_results, name))
        return function(*args, **kwargs)

    return evaluate
