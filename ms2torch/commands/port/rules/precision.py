"""Mixed precision. torch.autocast chooses by operation, and MindSpore by Cell."""

import functools
from typing import Any

import torch
from torch import nn

from ops_map.generations import is_before

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def _is_float(value: Any) -> bool:
    return torch.is_tensor(value) and value.is_floating_point()


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_cast(item, dtype) for item in value)
    if type(value) is dict:
        return {key: _cast(item, dtype) for key, item in value.items()}
    return value.to(dtype) if _is_float(value) else value


def _in_dtype(module: Any, forward: Any, *args: Any, **kwargs: Any) -> Any:
    """For this call, casts of the module's own tensors hide them. A BatchNorm's stay."""
    dtype, attributes = module.float_type, vars(module)
    weights = {} if isinstance(module, _NORMS) else dict(module.named_parameters(recurse=False))
    own = {k: x for k, x in (weights | attributes).items() if _is_float(x) and x.dtype != dtype}
    attributes.update(casts := _cast(own, dtype))
    try:
        return forward(*_cast(args, dtype), **_cast(kwargs, dtype))
    finally:
        may_write = not (
            type(module).__module__.startswith("torch") or torch.compiler.is_compiling()
        )
        for name in [name for name in own if attributes.get(name) is casts[name]]:
            if may_write and not torch.equal(casts[name], own[name].to(dtype)):
                own[name].data.copy_(casts[name].data)
            attributes[name] = own[name]
            if name in weights:
                del attributes[name]


def cast_in(module: Any, dtype: torch.dtype) -> Any:
    """At each call the module casts its inputs, weights and constants."""
    if not hasattr(module, "float_type"):
        module.forward = functools.partial(_in_dtype, module, module.forward)
    module.float_type = dtype
    return module


def to_float(module: Any, dst_type: torch.dtype) -> Any:
    for part in module.modules():
        cast_in(part, dst_type)
    return module


class OutputAs(nn.Module):
    auto_prefix = False

    def __init__(self, backbone: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self._backbone, self.dtype = backbone, dtype

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _cast(self._backbone(*args, **kwargs), self.dtype)


def norms_in_float32(network: nn.Module) -> tuple[type, ...]:
    return _NORMS[:2] if is_before("amp_norms") else (*_NORMS, nn.LayerNorm)


def in_half(network: nn.Module, kept: Any, dtype: torch.dtype) -> Any:
    """Layers of the classes in `kept` compute in float32."""
    for parent in list(to_float(network, dtype).modules()):
        for name, child in parent.named_children():
            if isinstance(child, tuple(kept)):
                # Setting the attribute would rename its Parameters.
                parent._modules[name] = OutputAs(to_float(child, torch.float32), dtype)
    return network


def _halve_layers(module: nn.Module, dtype: torch.dtype) -> None:
    listed = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Linear, nn.ReLU, nn.PReLU, nn.RNNCellBase)
    listed += (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)  # type: ignore[assignment]
    for child in [child for child in module.children() if not hasattr(child, "float_type")]:
        if isinstance(child, listed):
            to_float(child, dtype).register_forward_hook(_in_float32)
        else:
            _halve_layers(child, dtype)


def _in_float32(module: nn.Module, inputs: Any, output: Any) -> Any:
    return _cast(output, torch.float32)


def auto_mixed_precision(
    network: Any, amp_level: str = "O0", dtype: torch.dtype = torch.float16
) -> Any:
    """Note: level O1 halves layers, but no primitive. Level "auto" is torch.autocast."""
    if amp_level in ("O2", "O3"):
        kept = norms_in_float32(network) if amp_level == "O2" else ()
        network = OutputAs(in_half(network, kept, dtype), torch.float32)
    elif amp_level == "O1":
        _halve_layers(network, dtype)
    elif amp_level == "auto":
        network.forward = torch.autocast(torch.get_default_device().type, dtype)(network.forward)
    if amp_level != "O0":
        network._amp_level = amp_level
    return network


RULES: dict[str, Any] = {"amp.auto_mixed_precision": auto_mixed_precision}
