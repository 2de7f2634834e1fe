"""The functions that make arrays."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.dtype import float32, float_type, int32, int_type
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase
from ms2torch.numpy.arranging import apply_along_axis
from ms2torch.numpy.number_types import as_dtype
from ms2torch.numpy.spelling import cast_to, spelled, to_tensor, to_tensors
from ops_map import (
    numpy_creation,
    numpy_padding,
    numpy_reductions,
    numpy_statistics,
    sampling,
    shapes,
)
from ops_map.numpy_arranging import at_least
from ops_map.numpy_arrays import as_array

__all__ = [
    "arange", "array", "asarray", "asfarray", "bartlett", "blackman", "copy", "diag",
    "diag_indices", "diagflat", "diagonal", "empty", "empty_like", "eye", "full", "full_like",
    "geomspace", "hamming", "hanning", "histogram_bin_edges", "identity", "indices", "ix_",
    "linspace", "logspace", "meshgrid", "mgrid", "ogrid", "ones", "ones_like", "pad", "rand",
    "randint", "randn", "trace", "tri", "tril", "tril_indices", "tril_indices_from", "triu",
    "triu_indices", "triu_indices_from", "vander", "zeros", "zeros_like",
]  # fmt: skip

zeros = spelled(numpy_creation.zeros)
ones = spelled(numpy_creation.ones)
full = spelled(numpy_creation.full)
zeros_like = spelled(numpy_creation.zeros_like)
ones_like = spelled(numpy_creation.ones_like)
full_like = spelled(numpy_creation.full_like)
arange = spelled(numpy_creation.arange)
linspace = spelled(numpy_creation.linspace)
logspace = spelled(numpy_creation.logspace)
geomspace = spelled(numpy_creation.geomspace)
eye = spelled(numpy_creation.eye)
identity = spelled(numpy_creation.identity)
tri = spelled(numpy_creation.tri)
tril = spelled(numpy_creation.tril)
triu = spelled(numpy_creation.triu)
tril_indices = spelled(numpy_creation.tril_indices)
triu_indices = spelled(numpy_creation.triu_indices)
tril_indices_from = spelled(numpy_creation.tril_indices_from)
triu_indices_from = spelled(numpy_creation.triu_indices_from)
diag_indices = spelled(numpy_creation.diag_indices)
diagonal = spelled(numpy_creation.diagonal)
diagflat = spelled(numpy_creation.diagflat)
diag = spelled(numpy_creation.diag)
vander = spelled(numpy_creation.vander)
bartlett = spelled(numpy_creation.bartlett)
blackman = spelled(numpy_creation.blackman)
hamming = spelled(numpy_creation.hamming)
hanning = spelled(numpy_creation.hanning)
indices = spelled(numpy_creation.indices, list)
trace = spelled(numpy_reductions.trace)
histogram_bin_edges = spelled(numpy_statistics.histogram_bin_edges)


def asarray(a: Any, dtype: Any = None) -> Any:
    dtype = None if dtype is None else as_dtype(dtype)
    if not isinstance(a, TensorBase):
        return call(as_array, a, dtype)
    return a if dtype is None or dtype.torch == a._t.dtype else cast_to(a, dtype)


def asfarray(a: Any, dtype: Any = float32) -> Any:
    return asarray(a, dtype if dtype is None or as_dtype(dtype) in float_type else float32)


def array(obj: Any, dtype: Any = None, copy: Any = True, ndmin: int = 0) -> Any:
    result = asarray(obj, dtype)
    if ndmin > result.ndim:
        result = call(at_least, result, ndmin)
    return call(shapes.identity, result) if copy and isinstance(obj, TensorBase) else result


def copy(a: Any) -> Any:
    return array(a)


def empty(shape: Any, dtype: Any = float32) -> Any:
    return zeros(shape, dtype)


def empty_like(prototype: Any, dtype: Any = None, shape: Any = None) -> Any:
    return zeros_like(prototype, dtype, shape)


def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> list[Any]:
    return list(call(numpy_creation.meshgrid, to_tensors(xi), sparse, indexing))


def ix_(*args: Any) -> tuple[Any, ...]:
    return call(numpy_creation.open_mesh, to_tensors(args))


class _Grid:
    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse

    def __getitem__(self, keys: Any) -> Any:
        slices = keys if isinstance(keys, (tuple, list)) else (keys,)
        result = call(numpy_creation.grid, slices, self.sparse)
        return list(result) if isinstance(result, tuple) else result


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def pad(
    arr: Any,
    pad_width: Any,
    mode: Any = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
    **kwargs: Any,
) -> Any:
    """A function as `mode` is given each padded vector, and returns it filled."""
    arr = to_tensor(arr)
    if callable(mode):
        arr = call(numpy_padding.pad, arr, pad_width)
        for axis, pair in enumerate(
            call(numpy_padding.size_pairs, pad_width, arr.ndim, "pad_width")
        ):
            arr = apply_along_axis(mode, axis, arr, pair, axis, kwargs)
        return arr
    if kwargs:
        raise located(TypeError, f"numpy.pad: the mode {mode!r} does not take {list(kwargs)}.")
    settings = (mode, stat_length, constant_values, end_values, reflect_type)
    return call(numpy_padding.pad, arr, pad_width, *settings)


def _drawn_as(name: str, draws: Any, dtype: Any, allowed: tuple[Any, ...]) -> Any:
    if as_dtype(dtype) not in allowed:
        raise located(ValueError, f"numpy.{name}: 'dtype' must be one of {allowed}, not {dtype!r}.")
    return cast_to(draws, dtype)


def _sizes(given: tuple[Any, ...]) -> Any:
    """Sizes given one by one or as one sequence. None at all gives one draw, in a vector."""
    return given[0] if len(given) == 1 else given or (1,)


def rand(*shape: Any, dtype: Any = float32) -> Any:
    return _drawn_as("rand", call(sampling.uniform_real, _sizes(shape)), dtype, float_type)


def randn(*shape: Any, dtype: Any = float32) -> Any:
    return _drawn_as("randn", call(sampling.standard_normal, _sizes(shape)), dtype, float_type)


def randint(minval: int, maxval: int | None = None, shape: Any = None, dtype: Any = int32) -> Any:
    low, high = (0, minval) if maxval is None else (minval, maxval)
    for name, bound in (("minval", low), ("maxval", high)):
        if not isinstance(bound, int):
            raise located(TypeError, f"numpy.randint: '{name}' must be an int, not {bound!r}.")
    if low >= high:
        raise located(ValueError, f"numpy.randint: no integer lies in [{low}, {high}).")
    draws = call(sampling.uniform_int, (1,) if shape is None else shape, low, high)
    return _drawn_as("randint", draws, dtype, int_type)
