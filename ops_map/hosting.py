"""Running an operation on the host, for the dtypes that accelerators have no kernel for."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
from torch import Tensor


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def _moved(value: Any, device: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple([_moved(item, device) for item in value])
    return value.to(device) if isinstance(value, Tensor) else value


def on_host_for(dtypes: Sequence[torch.dtype], function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` writes to no input, and makes its tensors on the device of its inputs."""

    @wraps(function)
    def hosted(*inputs: Any, **attributes: Any) -> Any:
        if isinstance(inputs[0], Tensor) and inputs[0].is_cpu:
            return function(*inputs, **attributes)
        away = [x for x in _tensors(inputs) if x.dtype in dtypes and not (x.is_cpu or x.is_meta)]
        if not away:
            return function(*inputs, **attributes)
        return _moved(function(*_moved(inputs, "cpu"), **attributes), away[0].device)

    return hosted
