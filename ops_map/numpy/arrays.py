"""How `mindspore.numpy` reads array-likes, and its promotion rule, which is not the operators'.

The operations in the `numpy_*` modules have the signatures of the public functions.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ops_map.dtypes import WIDE_UNSIGNED, as_tensor, constant, is_inexact, number_dtype
from ops_map.environment import current_device, environment
from ops_map.registry import operation
from ops_map.signatures import Operand, converter

ArrayLike: TypeAlias = Operand | Sequence[Any]
#: Several arrays, which may be the rows of one.
Arrays: TypeAlias = Tensor | Sequence[Tensor]
#: MindSpore takes any int for a switch such as `keepdims`.
Flag: TypeAlias = bool | int
#: Checks a switch that must be a bool.
switch = converter(bool)

_NARROWED = {torch.int64: torch.int32, torch.float64: torch.float32}
_HOLDS_UNSIGNED = {
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.float64,
}


def promote_types(first: torch.dtype, second: torch.dtype) -> torch.dtype:
    """NumPy's rule, except that any float wins over any integer."""
    if first == second:
        return first
    if first not in WIDE_UNSIGNED and second not in WIDE_UNSIGNED:
        return torch.promote_types(first, second)
    unsigned, other = (first, second) if first in WIDE_UNSIGNED else (second, first)
    if (unsigned, other) == (torch.uint16, torch.float64):
        return torch.float32  # So says MindSpore's table.
    if is_inexact(other):
        return other
    if other.is_signed:
        return torch.promote_types(_HOLDS_UNSIGNED[unsigned], other)
    return other if other.itemsize > unsigned.itemsize else unsigned


def common(*arrays: Tensor) -> list[Tensor]:
    """The arrays in the dtype that they promote to."""
    if not arrays:
        raise ValueError("at least one array is needed, but none was given.")
    dtype = arrays[0].dtype
    for array in arrays[1:]:
        dtype = promote_types(dtype, array.dtype)
    return [as_tensor(array, dtype) for array in arrays]


def rows_of(arrays: Arrays) -> Sequence[Tensor]:
    if isinstance(arrays, Tensor) and arrays.ndim == 0:
        raise ValueError("a sequence of arrays is needed, but a 0-d Tensor was given.")
    return arrays.unbind() if isinstance(arrays, Tensor) else arrays


def half_or_single(x: Tensor) -> Tensor:
    """Several functions give float32 for every wider float, and for integers."""
    return x if x.dtype in (torch.float16, torch.bfloat16) else x.to(torch.float32)


def _shape_and_dtypes(data: Any) -> tuple[tuple[int, ...], set[torch.dtype | None]]:
    """The dtypes are those of the Python numbers in `data`, and None for any tensor."""
    if isinstance(data, Tensor):
        return tuple(data.shape), {None}
    if not isinstance(data, (list, tuple)):
        return (), {number_dtype(data)}
    rows = [_shape_and_dtypes(row) for row in data] or [((), {torch.float32})]
    for shape, _ in rows:
        if shape != rows[0][0]:
            raise ValueError(f"the rows must have one shape, but have {rows[0][0]} and {shape}.")
    return (len(data), *rows[0][0]), {dtype for _, dtypes in rows for dtype in dtypes}


def _exact(data: Any) -> Tensor:
    if isinstance(data, Tensor):
        return data
    _, dtypes = _shape_and_dtypes(data)
    if None in dtypes:
        return torch.stack(common(*[_exact(row) for row in data]))
    order = (torch.complex64, torch.float32, torch.int64, torch.bool)
    dtype = next(dtype for dtype in order if dtype in dtypes)
    dtype = environment.widest_float if dtype == torch.float32 else dtype
    if isinstance(data, (list, tuple)):
        return constant(data, dtype, current_device())
    return torch.full((), data, dtype=dtype, device=current_device())


@operation("numpy.asarray", view=True)
def as_array(a: ArrayLike, dtype: torch.dtype | None = None) -> Tensor:
    """Numbers and lists, of Tensors too, give int32 and float32 where NumPy gives 64 bits."""
    if isinstance(a, Tensor):
        return as_tensor(a, dtype)
    exact = _exact(a)
    return exact.to(dtype or _NARROWED.get(exact.dtype, exact.dtype))


def as_long_array(a: ArrayLike) -> Tensor:
    """A few functions leave Python's ints at 64 bits."""
    exact = _exact(a)
    return as_array(a) if exact.is_floating_point() else exact
