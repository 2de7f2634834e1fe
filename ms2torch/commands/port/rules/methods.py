"""Methods of Tensors and Cells."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import fill
from ms2torch.commands.port.rules.stand_ins import known
from ops_map.generations import is_before


def method(x: Any, name: str, for_tensor: Any) -> Any:
    """The source did not tell whether `x` is a tensor, or has its own method of this name."""
    return functools.partial(for_tensor, x) if isinstance(x, Tensor) else getattr(x, name)


def tensor_astype(x: Any, dtype: Any) -> Any:
    return x.to(getattr(torch, dtype) if known(isinstance(dtype, str)) else dtype)


def tensor_transpose(x: Any, *axes: Any) -> Any:
    if len(axes) == 0:
        return x.permute(*range(x.ndim - 1, -1, -1))
    if len(axes) != 2:
        return x.permute(*axes)
    if is_before("transpose_pair") and known(axes == (0, 1)):
        return x if x.ndim == 2 else x.transpose(0, 1)
    return x.transpose(*axes)


def tensor_repeat(x: Any, *repeats: Any, axis: Any = None) -> Any:
    if not known(axis is None):
        return x.repeat_interleave(repeats[0], dim=axis)
    if is_before("repeat") and len(repeats) <= 2:
        return x.repeat_interleave(*repeats)
    return x.repeat(*repeats)


def tensor_split(
    x: Any, split_size: Any = None, dim: Any = None, *, axis: Any = None, output_num: Any = None
) -> Any:
    axis = dim if known(axis is None) else axis
    if not known(output_num is None):
        return x.chunk(output_num, dim=0 if known(axis is None) else axis)
    if is_before("split") and not isinstance(split_size, (tuple, list)):
        return x.chunk(1 if dim is None else dim, dim=split_size)
    return x.split(split_size, dim=0 if known(axis is None) else axis)


def _extreme(ways: Any, first: Any, axis: Any, dim: Any, keepdims: Any) -> Any:
    """`ways` gives the values alone, or them with their indices."""
    if not known(dim is None):
        return ways[1](dim=dim, keepdim=keepdims)
    if known(first is None):
        return ways[0]() if known(axis is None) else ways[0](dim=axis, keepdim=keepdims)
    way = ways[0] if is_before("max_with_axis") else ways[1]
    return way(dim=first, keepdim=keepdims)


def tensor_max(
    x: Any, first: Any = None, keepdims: Any = False, *, axis: Any = None, dim: Any = None
) -> Any:
    return _extreme((x.amax, x.max), first, axis, dim, keepdims)


def tensor_min(
    x: Any, first: Any = None, keepdims: Any = False, *, axis: Any = None, dim: Any = None
) -> Any:
    return _extreme((x.amin, x.min), first, axis, dim, keepdims)


def _reduced(reduce: Any, axis: Any, keepdims: Any) -> Any:
    if known(axis is None and not keepdims):
        return reduce()
    return reduce(axis, keepdim=keepdims)


def _cast_inputs(dtype: torch.dtype, module: nn.Module, inputs: Any) -> Any:
    return tuple(x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs)


def _in_autocast(forward: Any, dtype: torch.dtype, *args: Any, **kwargs: Any) -> Any:
    device = next((x.device.type for x in args if torch.is_tensor(x)), "cpu")
    with torch.autocast(device, dtype):
        return forward(*args, **kwargs)


def to_float(module: Any, dst_type: torch.dtype) -> Any:
    """Note: to_float casts a module's inputs. Half precision runs under torch.autocast."""
    module.register_forward_pre_hook(functools.partial(_cast_inputs, dst_type))
    if dst_type != torch.float32:
        module.forward = functools.partial(_in_autocast, module.forward, dst_type)
    return module


def get_parameters(module: nn.Module, expand: bool = True) -> list[Any]:
    """Each has MindSpore's name for it as `ms_name`."""
    found = []
    for path, parameter in module.named_parameters(recurse=expand):
        owner, _, last = path.rpartition(".")
        if "Norm" in type(module.get_submodule(owner)).__name__:
            path = path.removesuffix(last) + {"weight": "gamma", "bias": "beta"}.get(last, last)
        parameter.ms_name = path  # type: ignore[attr-defined]
        found.append(parameter)
    return found


def trainable_params(module: nn.Module, recurse: bool = True) -> list[Any]:
    return [parameter for parameter in get_parameters(module, recurse) if parameter.requires_grad]


#: Methods that arrays, strings or torch's tensors have too, with another meaning or keywords.
SHARED: dict[str, Any] = {
    "astype": tensor_astype,
    "copy": lambda x: x.clone(),
    "transpose": tensor_transpose,
    "repeat": tensor_repeat,
    "split": tensor_split,
    "max": tensor_max,
    "min": tensor_min,
    "sum": lambda x, axis=None, *, keepdims=False: _reduced(x.sum, axis, keepdims),
    "mean": lambda x, axis=None, keep_dims=False: _reduced(x.mean, axis, keep_dims),
    "any": lambda x, axis=None, keep_dims=False: _reduced(x.any, axis, keep_dims),
    "all": lambda x, axis=None, keep_dims=False: _reduced(x.all, axis, keep_dims),
    "argmax": lambda x, axis=None, keepdims=False: _reduced(x.argmax, axis, keepdims),
    "argmin": lambda x, axis=None, keepdims=False: _reduced(x.argmin, axis, keepdims),
    "var": lambda x, axis=None, ddof=0, keepdims=False, *, dim=None, correction=1: (
        x.var(axis, correction=ddof, keepdim=keepdims)
        if known(dim is None)
        else x.var(dim, correction=correction, keepdim=keepdims)
    ),
    "std": lambda x, axis=None, ddof=0, keepdims=False, *, dim=None, correction=1: (
        x.std(axis, correction=ddof, keepdim=keepdims)
        if known(dim is None)
        else x.std(dim, correction=correction, keepdim=keepdims)
    ),
    "cumsum": lambda x, axis=None, dtype=None: (
        x.flatten().cumsum(0, dtype=dtype) if known(axis is None) else x.cumsum(axis, dtype=dtype)
    ),
    "view": lambda x, *shape: x.reshape(*shape),
    "equal": lambda x, other: x == other,
}
#: Methods that only MindSpore has.
OWN: dict[str, Any] = {
    "asnumpy": lambda x: x.numpy(force=True),
    "expand_dims": lambda x, axis: x.unsqueeze(axis),
    "gather_elements": lambda x, dim, index: x.gather(dim, index.long()),
    "set_data assign_value": lambda x, data, slice_shape=False: (
        x.data.copy_(data) if known(isinstance(data, Tensor)) else fill(x, data)
    ),
    "init_data to_tensor": lambda x: x,
    "set_train": lambda cell, mode=True: cell.eval() if known(not mode) else cell.train(mode=mode),
    "set_grad": lambda cell, requires_grad=True: cell,
    "set_comm_fusion": lambda cell, fusion_type, recurse=True: cell,
    "init_parameters_data": lambda cell, auto_parallel_mode=False: cell,
    "update_parameters_name": lambda cell, prefix="", recurse=True: cell,
    "add_flags add_flags_recursive": lambda cell, *, fp16=False, fp32=False, defer_inline=False: (
        to_float(cell, torch.float16 if fp16 else torch.float32) if fp16 or fp32 else cell
    ),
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
    "parameters_and_names": lambda cell: [(p.ms_name, p) for p in get_parameters(cell)],
}
#: A Tensor's methods that mean the same in torch, which also takes `axis` and `keepdims`.
SAME = """
abs acos add amax amin argsort asin atan atan2 bfloat16 bmm bool broadcast_to ceil chunk clamp
clip clone contiguous cos cosh detach dim div double eq erf exp expand expand_as flatten flip
float floor ge gt half index_select int isfinite isinf isnan item le log log10 log1p log2
logical_and logical_not logical_or long lt masked_fill masked_select matmul maximum minimum mm
movedim mul narrow ne neg new_ones new_zeros nonzero numel outer permute pow prod ravel reciprocal
repeat_interleave reshape reshape_as roll rsqrt sigmoid sign sin sinh softmax sort sqrt square
squeeze sub swapaxes t tan tanh tile to tolist topk tril triu type_as unbind unsqueeze view_as
""".split()  # noqa: SIM905
