"""Making torch tensors from NumPy arrays and Python data."""

import numpy as np
import torch

from ms2torch.core.errors import located
from ms2torch.core.hardware import devices
from ops_map.dtypes import constant
from ops_map.environment import current_device
from ops_map.generations import means_old
from ops_map.torch_private import at_trace_time, leave_graph


def from_array(array: np.ndarray, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A copy of `array` on the current device."""
    return _on_device(host_array(array, dtype))


def _on_device(values: torch.Tensor) -> torch.Tensor:
    device = current_device()
    stored = values.to(devices.storable(values.dtype, device))
    return devices.upload(stored, device, overlapped=False)


def host_array(array: np.ndarray, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A copy of `array` on the host."""
    if array.dtype.name == "bfloat16":
        return host_array(array.astype(np.float32), dtype or torch.bfloat16)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise located(
            TypeError,
            f"Tensor: an array of dtype {array.dtype} cannot become a Tensor.\n"
            "Pass bools or numbers of at most 64 bits, in rows of equal length.",
        )
    # Naming the dtype by kind and size also makes longlong the int64 that torch knows.
    native = np.dtype(f"{array.dtype.kind}{array.dtype.itemsize}")
    tensor = torch.from_numpy(np.array(array, dtype=native, order="C").view(native))
    return tensor.to(dtype or tensor.dtype)


def _python_dtype(data: object) -> torch.dtype | None:
    """The widest dtype for nested Python numbers, or None if there is anything else among them."""
    if isinstance(data, (list, tuple)):
        found = [_python_dtype(item) for item in data] or [torch.float64]
        order = (None, torch.float64, torch.int64, torch.bool)
        return next(dtype for dtype in order if dtype in found)
    return {bool: torch.bool, int: torch.int64, float: torch.float64}.get(type(data))


def _narrowed(dtype: torch.dtype) -> torch.dtype:
    if dtype == torch.float64 and not means_old("python_float"):
        return torch.float32
    return dtype


@at_trace_time
def _scalar_dtype(scalar: np.generic) -> torch.dtype:
    return host_data(scalar).dtype


def from_data(data: object, dtype: torch.dtype | None = None) -> torch.Tensor:
    """What `Tensor(data, dtype)` holds, on the current device."""
    if torch.compiler.is_dynamo_compiling():
        if isinstance(data, np.generic):
            kind = _scalar_dtype(data)
            return constant(data.item(), kind, current_device()).to(dtype or kind)
        own = _python_dtype(data)
        if own is not None:
            return constant(data, own, current_device()).to(dtype or _narrowed(own))
        leave_graph()
    return _on_device(host_data(data, dtype))


def host_data(data: object, dtype: torch.dtype | None = None) -> torch.Tensor:
    """What `Tensor(data, dtype)` holds, on the host."""
    if isinstance(data, (np.ndarray, np.generic)):
        return host_array(np.asarray(data), dtype)
    if not isinstance(data, (list, tuple, bool, int, float, complex)):
        raise located(
            TypeError,
            f"Tensor: {type(data).__name__} cannot become a Tensor.\n"
            "Pass a NumPy array, a Tensor, a number, or a list or tuple of those.",
        )
    try:
        array = np.array(data)
    except ValueError:
        raise located(TypeError, "Tensor: the rows of the input differ in length.") from None
    if dtype is None and array.dtype == np.float64:
        dtype = _narrowed(torch.float64)
    return host_array(array, dtype)
