"""Making the public functions from operations, whose annotations say how to read each argument."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase, wrap
from ms2torch.numpy.number_types import as_dtype
from ops_map.numpy_arrays import Arrays, as_array
from ops_map.shapes import cast
from ops_map.signatures import accepted_types

Function = Callable[..., Any]
_REQUIRED = inspect.Parameter.empty


class _Parameter(NamedTuple):
    name: str
    default: Any
    read: Function


def to_tensor(value: Any) -> Any:
    return value if isinstance(value, TensorBase) else call(as_array, value)


def to_tensors(values: Any) -> Any:
    if isinstance(values, (tuple, list)):
        return [to_tensor(value) for value in values]
    return to_tensor(values)


def cast_to(result: Any, dtype: Any) -> Any:
    return result if dtype is None else call(cast, result, as_dtype(dtype))


def _as_it_is(value: Any) -> Any:
    return value


def _or_none(read: Function) -> Function:
    return lambda value: None if value is None else read(value)


def _reader(hint: Any) -> Function:
    if hint == Arrays:
        return to_tensors
    kinds = accepted_types(hint)
    for kind, read in ((torch.Tensor, to_tensor), (torch.dtype, as_dtype)):
        if kinds in ((kind,), (kind, type(None))):
            return read if len(kinds) == 1 else _or_none(read)
    return _as_it_is


def _bind(
    title: str, parameters: tuple[_Parameter, ...], args: tuple[Any, ...], keywords: dict[str, Any]
) -> list[Any]:
    """Every argument, by position. Dynamo cannot trace `Signature.bind`."""
    if len(args) > len(parameters):
        raise located(TypeError, f"{title}: {len(args)} arguments are too many.")
    values = list(args)
    for name, default, _ in parameters[len(args) :]:
        if default is _REQUIRED and name not in keywords:
            raise located(TypeError, f"{title}: the argument '{name}' is missing.")
        values.append(keywords.pop(name, default))
    if keywords:
        raise located(
            TypeError,
            f"{title}: the arguments {list(keywords)} are unknown, or were given twice.\n"
            f"It takes: {', '.join([parameter.name for parameter in parameters])}.",
        )
    return [parameter.read(value) for parameter, value in zip(parameters, values, strict=True)]


def _described(public: Any, name: str, parameters: tuple[_Parameter, ...]) -> Function:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    shown = [inspect.Parameter(p.name, kind, default=p.default) for p in parameters]
    public.__signature__ = inspect.Signature(shown)
    public.__name__ = public.__qualname__ = name
    # With these names a function pickles by reference.
    public.__module__ = "ms2torch.numpy"
    return public


def spelled(operation: Any, finish: Function = _as_it_is) -> Function:
    """The function with the signature of `operation`. `finish` regroups its results."""
    title = operation.spec.name
    parameters = tuple(
        _Parameter(p.name, wrap(p.default), _reader(p.annotation))
        for p in inspect.signature(operation).parameters.values()
    )

    def public(*args: Any, **keywords: Any) -> Any:
        return finish(call(operation, *_bind(title, parameters, args, keywords)))

    public.__doc__ = operation.__doc__
    return _described(public, title.removeprefix("numpy."), parameters)


def ufunc(name: str, operation: Any, inputs: str = "x") -> Function:
    """The function of the arrays named in `inputs`, and of a `dtype` for its result."""
    arrays = [_Parameter(word, _REQUIRED, to_tensor) for word in inputs.split()]
    title, parameters = f"numpy.{name}", (*arrays, _Parameter("dtype", None, _as_it_is))

    def public(*args: Any, **keywords: Any) -> Any:
        *values, dtype = _bind(title, parameters, args, keywords)
        return cast_to(call(operation, *values), dtype)

    return _described(public, name, parameters)


def binary_ufunc(name: str, operation: Any) -> Function:
    return ufunc(name, operation, "x1 x2")
