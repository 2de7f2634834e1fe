"""MindSpore's dtype names and promotion rules, on torch's dtypes."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.environment import current_device, environment
from ops_map.generations import is_before, means_old
from ops_map.signatures import Number, Operand

NAMES = {
    torch.bool: "Bool",
    torch.int8: "Int8",
    torch.int16: "Int16",
    torch.int32: "Int32",
    torch.int64: "Int64",
    torch.uint8: "UInt8",
    torch.uint16: "UInt16",
    torch.uint32: "UInt32",
    torch.uint64: "UInt64",
    torch.float16: "Float16",
    torch.bfloat16: "BFloat16",
    torch.float32: "Float32",
    torch.float64: "Float64",
    torch.complex64: "Complex64",
    torch.complex128: "Complex128",
}

#: torch stores these but has few kernels for them, so they are computed in int64.
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, *WIDE_UNSIGNED)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INEXACT = (*FLOATS, torch.complex64, torch.complex128)
REALS = INTEGERS + FLOATS
NUMBERS = INTEGERS + INEXACT


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def number_dtype(number: Number) -> torch.dtype:
    """The dtype that a Python number takes by itself."""
    if isinstance(number, bool):
        return torch.bool
    if isinstance(number, int):
        return torch.int64
    if isinstance(number, float):
        return torch.float32
    if isinstance(number, complex):
        return torch.complex64
    raise TypeError(f"an input must be a Tensor or a number, not {type(number).__name__}.")


def _with_number(dtype: torch.dtype, number: Number) -> torch.dtype:
    own = number_dtype(number)
    if own.is_complex:
        return torch.promote_types(dtype, own)
    if dtype == torch.bool or (own.is_floating_point and not is_inexact(dtype)):
        return own
    return dtype


def result_dtype(x: Operand, y: Operand) -> torch.dtype:
    """Unlike in torch, a 0-d tensor counts as much as any other."""
    if not isinstance(x, Tensor):
        return _with_number(y.dtype if isinstance(y, Tensor) else number_dtype(y), x)
    if not isinstance(y, Tensor):
        return _with_number(x.dtype, y)
    if x.dtype == y.dtype:
        return x.dtype
    if x.dtype in WIDE_UNSIGNED or y.dtype in WIDE_UNSIGNED:
        raise TypeError(
            f"there is no implicit conversion between {NAMES[x.dtype]} and {NAMES[y.dtype]}.\n"
            "Convert one input with astype."
        )
    return torch.promote_types(x.dtype, y.dtype)


def _with_weak_scalar(x: Tensor, y: Tensor, change: str) -> torch.dtype:
    promoted = result_dtype(x, y)
    if (x.ndim == 0) == (y.ndim == 0):
        return promoted
    scalar, array = (x.dtype, y.dtype) if x.ndim == 0 else (y.dtype, x.dtype)
    same_kind = any(scalar in kind and array in kind for kind in (INTEGERS, FLOATS))
    return array if same_kind and array != promoted and not means_old(change) else promoted


def as_tensor(x: Operand, dtype: torch.dtype | None = None) -> Tensor:
    """`x` as a tensor of `dtype`. A number that does not fit wraps, as in a cast."""
    if isinstance(x, Tensor):
        return x if dtype is None or x.dtype == dtype else x.to(dtype)
    own = number_dtype(x)
    if dtype is None or dtype == own or dtype in (torch.float64, torch.complex128):
        return torch.full((), x, dtype=dtype or own, device=current_device())
    return torch.full((), x, dtype=own, device=current_device()).to(dtype)


def constant(data: Any, dtype: torch.dtype, device: Any) -> Tensor:
    """`torch.tensor` for nested Python numbers, except that the host does not wait for the copy."""
    if device is None or device.type == "cpu":
        return torch.tensor(data, dtype=dtype, device=device)
    dtype = environment.widest_float if dtype == torch.float64 else dtype
    if not isinstance(data, (tuple, list)):
        return torch.full((), data, dtype=dtype, device=device)
    if torch.compiler.is_compiling():
        return torch.tensor(data, dtype=dtype, device=device)
    return torch.tensor(data, dtype=dtype, device="cpu").to(device, non_blocking=True)


def true_divisor(x: Tensor, y: Any) -> Any:
    """`y` in the form by which `x` is truly divided.

    CUDA multiplies by the reciprocal of a number from the host, which makes 41 / 41 less than 1.
    Half precision is too coarse to show that.
    """
    if x.is_cpu or x.dtype in (torch.float16, torch.bfloat16):
        return y
    if not isinstance(y, Tensor):
        dtype = x.dtype if is_inexact(x.dtype) else torch.float32
        fits = abs(y) <= torch.finfo(dtype).max
        return torch.full((), y, dtype=dtype, device=x.device) if fits else y
    return y.to(x.device, non_blocking=True) if y.is_cpu and y.ndim == 0 else y


def quotient(x: Tensor, y: Any) -> Tensor:
    return torch.div(x, true_divisor(x, y))


def promote(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    dtype = result_dtype(x, y)
    return as_tensor(x, dtype), as_tensor(y, dtype)


def promote_all(tensors: Sequence[Tensor]) -> list[Tensor]:
    widest = tensors[0]
    for tensor in tensors[1:]:
        if result_dtype(widest, tensor) != widest.dtype:
            widest = widest.new_empty((), dtype=result_dtype(widest, tensor))
    return [as_tensor(tensor, widest.dtype) for tensor in tensors]


def as_inexact(x: Tensor) -> Tensor:
    """Integers become float32, whatever torch's default dtype is."""
    return x if is_inexact(x.dtype) else x.to(torch.float32)


def widen(x: Tensor, *, modular: bool = False) -> Tensor:
    """`x` in a dtype that torch has kernels for. `modular` work is right even past 2**63."""
    if x.dtype not in WIDE_UNSIGNED:
        return x
    wide = x.to(torch.int64)
    if x.dtype == torch.uint64 and not modular:
        assert_async((wide >= 0).all(), "UInt64 values from 2**63 up are not supported here.")
    return wide


def _fits(value: Operand, dtype: torch.dtype) -> bool:
    if type(value) is not int or dtype not in INTEGERS or dtype.itemsize == 8:
        return True
    return torch.iinfo(dtype).min <= value <= torch.iinfo(dtype).max


def promoting(
    *,
    number_second: bool = True,
    modular: bool = False,
    weak_scalars: str | None = None,
    whole_numbers: bool | str = False,
) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Give a function of two inputs MindSpore's implicit casts.

    It receives a tensor, and a tensor of the same dtype or, with `number_second`, a number. From
    the change that `weak_scalars` names, a 0-d tensor gives way to one of its kind that has axes.
    With `whole_numbers`, or from the change that it names, an int that does not fit is not wrapped.
    """

    def decorate(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        @wraps(function)
        def promoted(x: Operand, y: Operand, **attributes: Any) -> Tensor:
            dtype = result_dtype(x, y)
            if weak_scalars and isinstance(x, Tensor) and isinstance(y, Tensor):
                dtype = dtype if x.dtype == y.dtype else _with_weak_scalar(x, y, weak_scalars)
            if whole_numbers and not (_fits(x, dtype) and _fits(y, dtype)):
                is_wrapped = isinstance(whole_numbers, str) and is_before(whole_numbers)
                dtype = dtype if is_wrapped else torch.int64
            if dtype in WIDE_UNSIGNED:
                x, y = (widen(as_tensor(v, dtype), modular=modular) for v in (x, y))
                result = function(x, y, **attributes)
                return result.to(dtype) if result.dtype == torch.int64 else result
            if not (number_second and dtype.is_floating_point and type(y) in (int, float)):
                y = as_tensor(y, dtype)
            return function(as_tensor(x, dtype), y, **attributes)

        annotations = {**function.__annotations__}
        annotations.update(dict.fromkeys(list(annotations)[:2], Operand))
        function.__annotations__ = promoted.__annotations__ = annotations
        promoted.unpromoted = function  # type: ignore[attr-defined]
        return promoted

    return decorate
