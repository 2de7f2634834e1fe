"""The functions that make arrays."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.dtype import float32, float_type, int32, int_type
from ms2torch.core.errors import located
from ms2torch.core.hints import ArrayLike, DTypeLike, Ints
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import TensorBase
from ms2torch.numpy.arguments import cast_to, to_tensor, to_tensors
from ms2torch.numpy.arranging import apply_along_axis
from ms2torch.numpy.generated import zeros, zeros_like
from ms2torch.numpy.number_types import as_dtype
from ops_map.arrays import shapes
from ops_map.numpy import creation, padding
from ops_map.numpy.arranging import at_least
from ops_map.numpy.arrays import as_array
from ops_map.random import sampling

__all__ = [
    "array", "asarray", "asfarray", "copy", "empty", "empty_like", "indices", "ix_", "meshgrid",
    "mgrid", "ogrid", "pad", "rand", "randint", "randn",
]  # fmt: skip


def indices(
    dimensions: Sequence[int], dtype: DTypeLike = int32, sparse: bool = False
) -> list[Tensor]:
    return list(call(creation.indices, dimensions, as_dtype(dtype), sparse))


def asarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    dtype = None if dtype is None else as_dtype(dtype)
    if not isinstance(a, TensorBase):
        return call(as_array, a, dtype)
    return a if dtype is None or dtype.torch == a._t.dtype else cast_to(a, dtype)


def asfarray(a: ArrayLike, dtype: DTypeLike = float32) -> Tensor:
    return asarray(a, dtype if dtype is None or as_dtype(dtype) in float_type else float32)


def array(obj: ArrayLike, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    result = asarray(obj, dtype)
    if ndmin > result.ndim:
        result = call(at_least, result, ndmin)
    return call(shapes.identity, result) if copy and isinstance(obj, TensorBase) else result


def copy(a: ArrayLike) -> Tensor:
    return array(a)


def empty(shape: Ints, dtype: DTypeLike = float32) -> Tensor:
    return zeros(shape, dtype)


def empty_like(
    prototype: ArrayLike, dtype: DTypeLike | None = None, shape: Ints | None = None
) -> Tensor:
    return zeros_like(prototype, dtype, shape)


def meshgrid(*xi: ArrayLike, sparse: bool = False, indexing: str = "xy") -> list[Any]:
    return list(call(creation.meshgrid, to_tensors(xi), sparse, indexing))


def ix_(*args: object) -> tuple[Any, ...]:
    return call(creation.open_mesh, to_tensors(args))


class _Grid:
    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, keys: object) -> Any:
        slices = keys if isinstance(keys, (tuple, list)) else (keys,)
        result = call(creation.grid, slices, self.sparse)
        return list(result) if isinstance(result, tuple) else result


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def pad(
    arr: ArrayLike,
    pad_width: ArrayLike,
    mode: object = "constant",
    stat_length: ArrayLike | None = None,
    constant_values: ArrayLike = 0,
    end_values: ArrayLike = 0,
    reflect_type: str = "even",
    **kwargs: object,
) -> Any:
    """A function as `mode` is given each padded vector, and returns it filled."""
    arr = to_tensor(arr)
    if callable(mode):
        arr = call(padding.pad, arr, pad_width)
        for axis, pair in enumerate(call(padding.size_pairs, pad_width, arr.ndim, "pad_width")):
            arr = apply_along_axis(mode, axis, arr, pair, axis, kwargs)
        return arr
    if kwargs:
        raise located(TypeError, f"numpy.pad: the mode {mode!r} does not take {list(kwargs)}.")
    settings = (mode, stat_length, constant_values, end_values, reflect_type)
    return call(padding.pad, arr, pad_width, *settings)


def _drawn_as(name: str, draws: Tensor, dtype: DTypeLike, allowed: tuple[Any, ...]) -> Tensor:
    if as_dtype(dtype) not in allowed:
        raise located(ValueError, f"numpy.{name}: 'dtype' must be one of {allowed}, not {dtype!r}.")
    return cast_to(draws, dtype)


def _sizes(given: tuple[Any, ...]) -> Any:
    """Sizes given one by one or as one sequence. None at all gives one draw, in a vector."""
    return given[0] if len(given) == 1 else given or (1,)


def rand(*shape: Ints, dtype: DTypeLike = float32) -> Tensor:
    return _drawn_as("rand", call(sampling.uniform_real, _sizes(shape)), dtype, float_type)


def randn(*shape: Ints, dtype: DTypeLike = float32) -> Tensor:
    return _drawn_as("randn", call(sampling.standard_normal, _sizes(shape)), dtype, float_type)


def randint(
    minval: int, maxval: int | None = None, shape: Ints | None = None, dtype: DTypeLike = int32
) -> Tensor:
    low, high = (0, minval) if maxval is None else (minval, maxval)
    for name, bound in (("minval", low), ("maxval", high)):
        if not isinstance(bound, int):
            raise located(TypeError, f"numpy.randint: '{name}' must be an int, not {bound!r}.")
    if low >= high:
        raise located(ValueError, f"numpy.randint: no integer lies in [{low}, {high}).")
    draws = call(sampling.uniform_int, (1,) if shape is None else shape, low, high)
    return _drawn_as("randint", draws, dtype, int_type)
