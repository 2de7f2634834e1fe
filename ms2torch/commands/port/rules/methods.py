"""Methods of Tensors and Cells."""

from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.conversions import to_tensor
from ms2torch.commands.port.rules.gradients import set_grad
from ms2torch.commands.port.rules.initializers import fill
from ms2torch.commands.port.rules.items import tensor_getitem, tensor_setitem
from ms2torch.commands.port.rules.parameters import (
    clone,
    get_parameters,
    parameters_and_names,
    parameters_dict,
    trainable_params,
    untrainable_params,
    update_parameters_name,
)
from ms2torch.commands.port.rules.precision import cast_in, to_float
from ms2torch.commands.port.rules.stand_ins import floats, known, stops_no_gradient
from ops_map.generations import is_before


def plain_transpose(x: Any, *axes: Any) -> Any:
    if len(axes) > 2 or known(len(axes) == 1 and isinstance(axes[0], (tuple, list))):
        return x.permute(*axes)
    if len(axes) == 2 and (known(x.ndim > 2) or known(axes in ((1, 0), (-1, -2)))):
        return x.transpose(*axes)
    return ...


def plain_extreme(x: Any, values: Any, axis: Any, keepdims: Any) -> Any:
    """At a tie, the gradient along an axis is shared only before 2.0."""
    if not floats(x):
        return ...
    if known(axis is None and not keepdims):
        return values()
    return values(dim=axis, keepdim=keepdims) if is_before("max_tie") else ...


def _reduced(x: Any, reduce: Any, axis: Any, keepdims: Any) -> Any:
    if not floats(x):
        return ...
    return reduce() if known(axis is None and not keepdims) else reduce(axis, keepdim=keepdims)


def add_flags(module: Any, **flags: Any) -> Any:
    """Each becomes an attribute."""
    vars(module).update(flags)
    dtypes = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32}
    chosen = [dtype for flag, dtype in dtypes.items() if flags.get(flag)]
    return cast_in(module, chosen[0]) if chosen else module


def add_flags_recursive(module: Any, **flags: Any) -> Any:
    for part in module.modules():
        add_flags(part, **flags)
    return module


def register_backward_hook(module: Any, hook_fn: Any) -> Any:
    """Before 2.4 a hook is given a label, and the gradients of the outputs first."""
    if not is_before("backward_hook"):
        return module.register_full_backward_hook(hook_fn)
    label = f"{type(module).__name__}({id(module)})"

    def hook(module: Any, of_inputs: Any, of_outputs: Any) -> Any:
        changed = hook_fn(label, of_outputs, of_inputs)
        return (changed,) if isinstance(changed, Tensor) else changed

    return module.register_full_backward_hook(hook)


def own_member(holder: Any, name: str) -> Any:
    """A module's member has a trailing underscore where torch has one of that name."""
    is_renamed = isinstance(holder, nn.Module) and hasattr(holder, f"{name}_")
    return getattr(holder, f"{name}_" if is_renamed else name)


def tensor_item(x: Any, index: Any = None) -> Any:
    if index is not None and index != ():
        return x[index] if isinstance(index, tuple) else x.reshape(-1)[index]
    return x.reshape(()) if is_before("item") else x.item()


def assign_value(x: Any, value: Any) -> Any:
    """x takes the shape and the dtype too."""
    x.data = to_tensor(value).detach()
    return x


#: A Tensor's methods as torch's own calls. `...` is where that is not known to be right.
PLAIN: dict[str, Any] = {
    "astype to": lambda x, dtype: (
        x.to(dtype)
        if known(isinstance(dtype, torch.dtype)) and stops_no_gradient(x, dtype)
        else ...
    ),
    "int": lambda x: x.int() if stops_no_gradient(x, None) else ...,
    "long": lambda x: x.long() if stops_no_gradient(x, None) else ...,
    "bool": lambda x: x.bool() if stops_no_gradient(x, None) else ...,
    "type_as": lambda x, other: x.type_as(other) if floats(other) else ...,
    "masked_fill": lambda x, mask, value: torch.where(mask, value, x) if floats(x, value) else ...,
    "copy": lambda x: x.clone(),
    "view": lambda x, *shape: x.reshape(*shape),
    "transpose": plain_transpose,
    "swapaxes": lambda x, axis0, axis1: x.swapaxes(axis0, axis1),
    "expand_dims": lambda x, axis: x.unsqueeze(axis),
    "gather_elements": lambda x, dim, index: x.gather(dim, index.long()),
    "equal": lambda x, other: x == other if floats(x, other) else ...,
    "max": lambda x, *, axis=None, keepdims=False: plain_extreme(x, x.amax, axis, keepdims),
    "min": lambda x, *, axis=None, keepdims=False: plain_extreme(x, x.amin, axis, keepdims),
    "sum": lambda x, axis=None, *, keepdims=False: _reduced(x, x.sum, axis, keepdims),
    "mean": lambda x, axis=None, keep_dims=False: _reduced(x, x.mean, axis, keep_dims),
    "softmax": lambda x, axis: x.softmax(axis) if floats(x) else ...,
    "item": lambda x: ... if is_before("item") else x.item(),
    "asnumpy numpy": lambda x: x.numpy(force=True),
    "set_data": lambda x, data, slice_shape=False: (
        x.data.copy_(data) if known(isinstance(data, Tensor)) else fill(x, data)
    ),
    "init_data to_tensor": lambda x: x,
}
#: Members of `careful(x)` that are not the runtime's own code.
CAREFUL: dict[str, Any] = {
    "name": lambda x: x.ms_name,
    "item": tensor_item,
    "clone": clone,
    "asnumpy numpy": lambda x: x.numpy(force=True),
    "set_data": lambda x, data, slice_shape=False: fill(x, data),
    "assign_value": assign_value,
    "init_data to_tensor": lambda x: x,
    "__getitem__": tensor_getitem,
    "__setitem__": tensor_setitem,
}
#: Given positional arguments, these mean the same in torch for every dtype.
SAME = """
abs bfloat16 broadcast_to contiguous copy_ detach dim double expand_as fill_ float half is_complex
is_contiguous is_floating_point isfinite isinf isnan ndimension nelement new_ones new_zeros normal_
numel permute register_hook requires_grad_ reshape reshape_as tile tolist unbind uniform_ unsqueeze
zero_
""".split()  # noqa: SIM905
#: These do where every operand is a number, or a tensor of one float dtype.
SAME_ON_FLOATS = """
acos add add_ asin atan ceil cos cosh div erf exp flatten floor ge gt le log log10 log1p log2 lt
matmul mul mul_ neg pow reciprocal rsqrt sigmoid sin sinh sqrt square sub sub_ t tan tanh
""".split()  # noqa: SIM905
#: A Cell's methods.
OF_CELLS: dict[str, Any] = {
    "set_train": lambda cell, mode=True: cell.eval() if known(not mode) else cell.train(mode=mode),
    "set_grad": set_grad,
    "register_backward_hook": register_backward_hook,
    "register_backward_pre_hook": lambda cell, hook_fn: cell.register_full_backward_pre_hook(
        hook_fn
    ),
    "set_comm_fusion": lambda cell, fusion_type, recurse=True: cell,
    "set_jit_config": lambda cell, jit_config: cell,
    "set_inputs": lambda cell, *inputs: cell,
    "set_auto_parallel set_data_parallel check_names update_cell_prefix": lambda cell: cell,
    "recompute": lambda cell, mp_comm_recompute=True, parallel_optimizer_comm_recompute=False: cell,
    "init_parameters_data": lambda cell, auto_parallel_mode=False: cell,
    "add_flags": add_flags,
    "add_flags_recursive": add_flags_recursive,
    "to_float": to_float,
    "cells": lambda cell: cell.children(),
    "cells_and_names": lambda cell: cell.named_modules(),
    "name_cells": lambda cell: dict(cell.named_children()),
    "insert_child_to_cell": lambda cell, child_name, child_cell: cell.add_module(
        child_name, child_cell
    ),
    "insert_param_to_cell": lambda cell, param_name, param: cell.register_parameter(
        param_name, param
    ),
    "get_parameters": get_parameters,
    "trainable_params": trainable_params,
    "untrainable_params": untrainable_params,
    "parameters_and_names": parameters_and_names,
    "parameters_dict": parameters_dict,
    "update_parameters_name": update_parameters_name,
}
