"""Mixed precision. MindSpore chooses by Cell, or by other lists than torch.autocast's."""

import functools
from typing import Any

import torch
from torch import nn

from ms2torch.commands.port.rules.casting import cast_floats, is_float, operations_in
from ms2torch.commands.port.rules.stand_ins import environment
from ms2torch.core.autocast import HALVED, PROMOTED, WIDENED, key_of
from ops_map.generations import is_before

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def _in_dtype(module: Any, forward: Any, *args: Any, **kwargs: Any) -> Any:
    """From 2.0, in PyNative mode, every operation casts its inputs, and the module none."""
    if is_before("to_float"):
        return _with_casts(module, forward, args, kwargs)
    is_step = any(isinstance(value, torch.optim.Optimizer) for value in vars(module).values())
    is_layer = not module._modules and type(module).__module__.startswith(("torch", __package__))
    if environment.graph_meaning or is_step or is_layer:
        with operations_in(None):
            return _with_casts(module, forward, args, kwargs)
    with operations_in(lambda name, inputs: module.float_type):
        return forward(*args, **kwargs)


def _with_casts(module: Any, forward: Any, args: Any, kwargs: Any) -> Any:
    """For this call, casts of the module's own tensors hide them. A BatchNorm's stay."""
    dtype, attributes = module.float_type, vars(module)
    weights = {} if isinstance(module, _NORMS) else module._parameters | module._buffers
    own = {k: x for k, x in (weights | attributes).items() if is_float(x) and x.dtype != dtype}
    attributes.update(casts := cast_floats(own, dtype))
    try:
        return forward(*cast_floats(args, dtype), **cast_floats(kwargs, dtype))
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
        return cast_floats(self._backbone(*args, **kwargs), self.dtype)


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


class Halvable:
    """A primitive that a module holds, and that amp's level O1 runs in half precision."""

    def __init__(self, function: Any) -> None:
        self.function, self.dtype = function, None

    def __call__(self, *args: Any) -> Any:
        if self.dtype is None:
            return self.function(*args)
        return cast_floats(self.function(*cast_floats(args, self.dtype)), torch.float32)


def _halve_layers(module: nn.Module, dtype: Any) -> None:
    for value in vars(module).values():
        if isinstance(value, Halvable):
            value.dtype = dtype
    listed = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Linear, nn.ReLU, nn.PReLU, nn.RNNCellBase)
    listed += (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)  # type: ignore[assignment]
    for child in [child for child in module.children() if not hasattr(child, "float_type")]:
        if isinstance(child, listed):
            to_float(child, dtype).register_forward_hook(_in_float32)
        else:
            _halve_layers(child, dtype)


def _in_float32(module: nn.Module, inputs: Any, output: Any) -> Any:
    return cast_floats(output, torch.float32)


def _listed_dtype(half: torch.dtype, name: str, inputs: Any) -> Any:
    key = key_of({"mm": "matmul", "bmm": "matmul"}.get(name, name))
    if key in map(key_of, PROMOTED):
        items = [
            x for value in inputs for x in (value if type(value) in (tuple, list) else [value])
        ]
        dtypes = [x.dtype for x in items if is_float(x)]
        return functools.reduce(torch.promote_types, dtypes) if dtypes else None
    if key in map(key_of, HALVED):
        return half
    return torch.float32 if key in map(key_of, WIDENED) else None


def auto_mixed_precision(
    network: Any, amp_level: str = "O0", dtype: torch.dtype = torch.float16
) -> Any:
    if amp_level in ("O2", "O3"):
        kept = norms_in_float32(network) if amp_level == "O2" else ()
        network = OutputAs(in_half(network, kept, dtype), torch.float32)
    elif amp_level == "O1":
        _halve_layers(network, dtype)
    elif amp_level == "auto":
        network.forward = operations_in(functools.partial(_listed_dtype, dtype))(network.forward)
    if amp_level != "O0":
        network._amp_level = amp_level
    return network


RULES: dict[str, Any] = {"amp.auto_mixed_precision": auto_mixed_precision}
