"""Precision that is chosen for each operation: `to_float` in PyNative mode, and amp's "auto"."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch

from ms2torch.commands.port.rules.stand_ins import environment

#: They convert a tensor, describe it or differentiate it, and are no arithmetic.
_EXEMPT = """
array as_tensor backward bfloat16 bool clone contiguous cpu detach dim double float format get grad
half index int item len long numel numpy register_hook repr set setitem size tensor to tolist type
type_as untyped_storage
""".split()  # noqa: SIM905


def is_float(value: Any) -> bool:
    return torch.is_tensor(value) and value.is_floating_point()


def cast_floats(value: Any, dtype: torch.dtype) -> Any:
    if type(value) in (tuple, list):
        return type(value)(cast_floats(item, dtype) for item in value)
    if type(value) is dict:
        return {key: cast_floats(item, dtype) for key, item in value.items()}
    return value.to(dtype) if is_float(value) else value


@contextlib.contextmanager
def _choosing(choose: Any) -> Iterator[None]:
    outer, environment.precision = environment.precision, choose
    try:
        yield
    finally:
        environment.precision = outer


def _run(function: Any, name: str, places: Any, args: Any, keywords: Any) -> Any:
    """What the operation does inside is not cast again."""
    if (choose := environment.precision) is None:
        return function(*args, **keywords)
    with _choosing(None):
        if dtype := choose(name, args):
            args = [cast_floats(x, dtype) if i in places else x for i, x in enumerate(args)]
        return function(*args, **keywords)


def casting(name: str, *places: int) -> Any:
    """The decorated function is one operation, whose inputs at these places may be cast."""

    def decorate(function: Any) -> Any:
        @functools.wraps(function)
        def operation(*args: Any, **keywords: Any) -> Any:
            return _run(function, name, places, args, keywords)

        return operation

    return decorate


class _TorchCalls(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "get")
        writes = name.endswith("_") and not name.endswith("__")
        is_exempt = writes or name.strip("_") in _EXEMPT
        # A normalization keeps its scale and bias in the precision of its statistics.
        places = () if is_exempt else range(1 if name == "batch_norm" else len(args))
        return _run(func, name, places, args, kwargs or {})


@contextlib.contextmanager
def operations_in(choose: Any) -> Iterator[None]:
    """`choose` gives the dtype for an operation's name and inputs, or None. None casts nothing."""
    is_first = choose is not None and environment.precision is None
    with _choosing(choose), _TorchCalls() if is_first else contextlib.nullcontext():
        yield
