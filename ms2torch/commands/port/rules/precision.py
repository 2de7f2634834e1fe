"""Mixed precision, on torch.autocast."""

import functools
from typing import Any

import torch
from torch import nn


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_cast(item, dtype) for item in value)
    return value.to(dtype) if torch.is_tensor(value) and value.is_floating_point() else value


def _in_dtype(forward: Any, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Any:
    device = next((x.device.type for x in args if torch.is_tensor(x)), "cpu")
    is_half = dtype != torch.float32
    with torch.autocast(device, dtype if is_half else None, enabled=is_half):
        return forward(*_cast(args, dtype), **kwargs)


def to_float(module: Any, dst_type: torch.dtype) -> Any:
    """Note: to_float casts a module's inputs. Half precision runs under torch.autocast."""
    plain = vars(module).setdefault("uncast_forward", module.forward)
    module.forward = functools.partial(_in_dtype, plain, dst_type)
    return module


class _InFloat32(nn.Module):
    auto_prefix = False

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self._backbone = backbone

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _cast(self._backbone(*args, **kwargs), torch.float32)


def _under_autocast(forward: Any, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast(torch.get_default_device().type, dtype):
        return _cast(forward(*args, **kwargs), torch.float32)


def auto_mixed_precision(
    network: Any, amp_level: str = "O0", dtype: torch.dtype = torch.float16
) -> Any:
    """Note: every amp level but O0 runs under torch.autocast, whose lists are its own."""
    if amp_level in ("O2", "O3"):
        return _InFloat32(to_float(network, dtype))
    if amp_level != "O0":
        network.forward = functools.partial(_under_autocast, network.forward, dtype)
    return network


RULES: dict[str, Any] = {"amp.auto_mixed_precision": auto_mixed_precision}
