"""A module's Parameters as MindSpore lists and names them. Each gets its name as `ms_name`."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ms2torch.commands.port.rules.initializers import fill

_STATISTICS = {"running_mean": "moving_mean", "running_var": "moving_variance"}
_SCALES = {"weight": "gamma", "bias": "beta"}


def with_torch_names(layer: Any) -> Any:
    """A layer of `mint.nn`, whose Parameters have torch's names in MindSpore too."""
    layer.has_torch_names = True
    return layer


def _own(module: Any) -> Iterator[tuple[str, Any]]:
    """A BatchNorm's statistics are Parameters in MindSpore."""
    if hasattr(module, "own_names"):
        yield from ((name, getattr(module, str(i))) for i, name in enumerate(module.own_names))
        return
    held = dict(module.named_parameters(recurse=False))
    statistics = {key: x for key, x in module.named_buffers(recurse=False) if key in _STATISTICS}
    names: dict[str, str] = {}
    if getattr(module, "has_torch_names", False):
        held |= statistics
    elif statistics or isinstance(module, (nn.LayerNorm, nn.GroupNorm)):
        held, names = statistics | held, _STATISTICS | _SCALES
    elif isinstance(module, nn.RNNBase):
        held = dict(sorted(held.items(), key=lambda item: (item[0][0] == "b", "_hh" in item[0])))
    elif isinstance(module, (nn.Embedding, nn.PReLU)):
        names = {"weight": "w" if isinstance(module, nn.PReLU) else "embedding_table"}
    for key, tensor in held.items():
        if key in names:
            tensor.torch_name = key
        yield names.get(key, key), tensor


def parameters_and_names(module: Any, name_prefix: str = "", expand: bool = True) -> list[Any]:
    """By their paths from `module`. A shared one is listed once."""
    found: dict[int, tuple[str, Any]] = {}
    for path, part in module.named_modules(prefix=name_prefix) if expand else [("", module)]:
        path = path.rpartition(".")[0] if hasattr(part, "own_names") else path
        for key, tensor in _own(part):
            found.setdefault(id(tensor), (f"{path}.{key}".lstrip("."), tensor))
    return list(found.values())


def _prefix_names(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    is_compiled = name == "_orig_mod"  # torch.compile's wrapper is no part of the network.
    if child is not None and not is_compiled and getattr(parent, "auto_prefix", True):
        for path, tensor in parameters_and_names(child, name):
            tensor.ms_name = path


#: As in MindSpore, a name grows when its module is made a child of another.
_NAMING = nn.modules.module.register_module_module_registration_hook(_prefix_names)


def get_parameters(module: Any, expand: bool = True) -> list[Any]:
    assert _NAMING
    if isinstance(module, torch.optim.Optimizer):
        return module.get_parameters()  # type: ignore[attr-defined]
    found = parameters_and_names(module, expand=expand)
    for path, tensor in found:
        name = getattr(tensor, "ms_name", None)
        # A layer that was appended to a list has not heard of the list's own name.
        is_cut = name and path.endswith(f".{name}") and name[0].isdigit()
        tensor.ms_name = path if name is None or is_cut else name
    held = [value for part in module.modules() if expand for value in vars(part).values()]
    optimizers = [value for value in held if isinstance(value, torch.optim.Optimizer)]
    tensors = [tensor for _, tensor in found] + [p for o in optimizers for p in get_parameters(o)]
    return list({id(tensor): tensor for tensor in tensors}.values())


def trainable_params(module: nn.Module, recurse: bool = True) -> list[Any]:
    return [tensor for tensor in get_parameters(module, recurse) if tensor.requires_grad]


def untrainable_params(module: nn.Module, recurse: bool = True) -> list[Any]:
    return [tensor for tensor in get_parameters(module, recurse) if not tensor.requires_grad]


def parameters_dict(module: nn.Module, recurse: bool = True) -> dict[str, Any]:
    return {tensor.ms_name: tensor for tensor in get_parameters(module, recurse)}


def update_parameters_name(module: nn.Module, prefix: str = "", recurse: bool = True) -> None:
    for path, tensor in parameters_and_names(module, expand=recurse):
        tensor.ms_name = prefix + path


def named(parameter: Any, name: str) -> Any:
    parameter.ms_name = name
    return parameter


def set_attribute(module: Any, name: str, value: Any) -> None:
    """A tensor that is assigned to a Parameter gives it new values."""
    held = getattr(module, name, None)
    if isinstance(held, nn.Parameter) and type(value) is torch.Tensor:
        held.data = value.detach().to(held.dtype, copy=True)
    else:
        setattr(module, "ms_name" if name == "name" and torch.is_tensor(module) else name, value)


def _name_of(parameter: Any) -> str:
    return getattr(parameter, "ms_name", "Parameter")


def clone(x: Any, init: Any = "same") -> Any:
    """That of a Parameter is a new Parameter."""
    if not (isinstance(x, nn.Parameter) or hasattr(x, "ms_name")):
        return x.clone()
    twin = named(nn.Parameter(x.detach().clone(), x.requires_grad), _name_of(x))
    return twin if isinstance(init, str) and init == "same" else fill(twin, init)


class Parameters(tuple[Any, ...]):
    def clone(self, prefix: str, init: Any = "same") -> "Parameters":
        twins = [nn.Parameter(x.detach().clone(), x.requires_grad) for x in self]
        for twin, x in zip(twins, self, strict=True):
            named(twin if init == "same" else fill(twin, init), f"{prefix}.{_name_of(x)}")
        return Parameters(twins)


def hold_parameters(module: Any, name: str, parameters: Any) -> None:
    """Set an attribute to a tuple of Parameters, which go by their own names and not by its."""
    if not isinstance(parameters, tuple):  # It is the clone of one tensor.
        return setattr(module, name, parameters)
    parameters, present = Parameters(parameters), set(map(id, get_parameters(module)))
    new = [x for x in parameters if id(x) not in present]
    if all(getattr(x, "ms_name", ".").isidentifier() for x in new):
        for x in new:
            module.register_parameter(x.ms_name, x)
    else:
        holder: Any = nn.Module()
        holder.own_names = [getattr(x, "ms_name", f"{name}.{i}") for i, x in enumerate(parameters)]
        for i, x in enumerate(parameters):
            is_buffer = not isinstance(x, nn.Parameter)
            (holder.register_buffer if is_buffer else holder.register_parameter)(str(i), x)
        module._modules[name] = holder
    vars(module)[name] = parameters
    return None
