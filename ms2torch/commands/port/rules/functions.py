"""Tensors, Parameters and functions. A function that only calls a Tensor's method has no row."""

import inspect
import random
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import initializer
from ms2torch.commands.port.rules.layers import last_first
from ms2torch.commands.port.rules.stand_ins import known
from ops_map.generations import is_before


def tensor(
    input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
) -> Tensor:
    if not known(init is None):
        return initializer(init, shape, dtype)
    if known(isinstance(input_data, Tensor)):
        return input_data.detach().to(dtype=dtype, copy=True)
    is_plain = known(dtype is None and isinstance(input_data, (float, list, tuple)))
    if is_plain and is_before("python_float"):
        return torch.tensor(np.array(input_data))
    return torch.tensor(input_data, dtype=dtype)


def parameter(default_input: Any, name: Any = None, requires_grad: Any = True) -> nn.Parameter:
    if isinstance(default_input, Tensor):
        return nn.Parameter(default_input.clone(), requires_grad=requires_grad)
    data = torch.tensor(default_input)
    return nn.Parameter(data, requires_grad=requires_grad and data.is_floating_point())


def named(parameter: Any, name: str) -> Any:
    parameter.ms_name = name
    return parameter


def parameter_tuple(module: nn.Module, parameters: Any) -> Any:
    """Each new Parameter is registered under its own name, as in MindSpore's checkpoints."""
    parameters, present = tuple(parameters), set(map(id, module.parameters()))
    new = [parameter for parameter in parameters if id(parameter) not in present]
    if not all(getattr(parameter, "ms_name", ".").isidentifier() for parameter in new):
        return nn.ParameterList(parameters)
    for parameter in new:
        module.register_parameter(parameter.ms_name, parameter)
    return parameters


def set_seed(seed: int) -> None:
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def get_context(attr_key: str) -> Any:
    if attr_key == "device_target":
        return "GPU" if torch.cuda.is_available() else "CPU"
    if attr_key == "mode":
        return 1
    if attr_key in ("enable_ge", "enable_graph_kernel", "enable_sparse"):
        return False
    raise NotImplementedError("of the context, only the device and the mode are translated")


def depend(value: Any, expr: Any) -> Any:
    del expr  # It has been computed by now.
    return value


def pad_tensor(
    input_x: Any,
    padding: Any = None,
    mode: Any = "constant",
    value: Any = None,
    paddings: Any = None,
) -> Any:
    padding = paddings if padding is None else padding
    if isinstance(padding[0], (tuple, list)):
        return F.pad(input_x, last_first(padding), mode=mode, value=value)
    return F.pad(input_x, padding, mode=mode, value=value)


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    if known(isinstance(clip_value_min, (int, float)) and isinstance(clip_value_max, (int, float))):
        return x.clamp(clip_value_min, clip_value_max)
    if clip_value_min is not None:
        x = x.clamp(min=clip_value_min)
    return x if clip_value_max is None else x.clamp(max=clip_value_max)


def split(
    tensor: Any, split_size_or_sections: Any = None, axis: Any = None, output_num: Any = None
) -> Any:
    if not known(output_num is None):
        return tensor.chunk(output_num, dim=0 if axis is None else axis)
    if is_before("split"):
        return tensor.chunk(1 if axis is None else axis, dim=split_size_or_sections)
    return tensor.split(split_size_or_sections, dim=0 if known(axis is None) else axis)


def functional_dropout(input: Any, p: Any = 0.5, training: Any = True) -> Any:
    if is_before("dropout_pair"):
        raise NotImplementedError("before 2.0 it also returns a mask")
    return F.dropout(input, p, training=training)


def numpy_arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    values = torch.arange(start) if known(stop is None) else torch.arange(start, stop, step)
    if not known(dtype is None):
        return values.to(dtype)
    return values if values.is_floating_point() else values.int()


def signature_with(*names: str) -> Any:
    """Programs read MindSpore's signatures to learn its release."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(name, kind) for name in names])


RULES: dict[str, Any] = {
    "Tensor tensor": tensor,
    "Tensor.from_numpy": lambda array: torch.from_numpy(array),
    "Parameter": parameter,
    "ParameterTuple": lambda iterable: tuple(iterable),
    "set_seed": set_seed,
    "get_context": get_context,
    "dtype_to_nptype": lambda type_: torch.empty(0, dtype=type_).numpy().dtype,
    "jit ms_function ops.constexpr": lambda fn: fn,
    "_no_grad": lambda: torch.no_grad(),
    "ops.stop_gradient": lambda value: value.detach(),
    "ops.depend": depend,
    "ops.identity": lambda x: x,
    "ops.make_range": lambda *bounds: tuple(range(*bounds)),
    "ops.tuple_len": lambda items: len(items),
    "ops.concat ops.cat": lambda tensors, axis=0: torch.cat(tensors, dim=axis),
    "ops.stack": lambda tensors, axis=0: torch.stack(tensors, dim=axis),
    "ops.unstack": lambda input_x, axis=0: input_x.unbind(axis),
    "ops.split": split,
    "ops.matmul": lambda input, other: input @ other,
    "ops.einsum": lambda equation, *operands: torch.einsum(equation, *operands),
    "ops.div": lambda input, other, *, rounding_mode=None: torch.div(
        input, other, rounding_mode=rounding_mode
    ),
    "ops.sum": lambda input, dim=None, keepdim=False, *, dtype=None: input.sum(
        dim=dim, keepdim=keepdim, dtype=dtype
    ),
    "ops.cumsum": lambda x, axis, dtype=None: x.cumsum(axis, dtype=dtype),
    "ops.flatten": lambda input, *, start_dim=1, end_dim=-1: input.flatten(start_dim, end_dim),
    "ops.squeeze": lambda input, axis=None: (
        input.squeeze() if known(axis is None) else input.squeeze(axis)
    ),
    "ops.broadcast_to": lambda input, shape: input.expand(shape),
    "ops.repeat_elements": lambda x, rep, axis=0: x.repeat_interleave(rep, dim=axis),
    "ops.where numpy.where": lambda condition, input, other: torch.where(condition, input, other),
    "ops.imag": lambda input: input.imag if input.is_complex() else torch.zeros_like(input),
    "ops.cond": lambda A, p=None: torch.linalg.cond(A, p),
    "ops.cartesian_prod": lambda *inputs: torch.cartesian_prod(*inputs).reshape(-1, len(inputs)),
    "ops.cholesky_inverse": lambda input_x, upper=False: torch.linalg.inv(
        input_x.mH @ input_x if upper else input_x @ input_x.mH
    ),
    "ops.softmax": lambda input, axis=-1, *, dtype=None: input.softmax(dim=axis, dtype=dtype),
    "ops.log_softmax": lambda logits, axis=-1: logits.log_softmax(dim=axis),
    "ops.gelu": lambda input, approximate="none": F.gelu(input, approximate=approximate),
    "ops.silu": lambda input: F.silu(input),
    "ops.dropout": functional_dropout,
    "ops.pad": pad_tensor,
    "ops.clip_by_value": clip_by_value,
    "ops.interpolate": lambda x, size=None, scale_factor=None, mode="nearest", *, align_corners=None, recompute_scale_factor=None: (  # noqa: E501
        F.interpolate(
            x,
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            recompute_scale_factor=recompute_scale_factor,
        )
    ),
    "ops.cross_entropy": lambda input, target, weight=None, ignore_index=-100, reduction="mean": (
        F.cross_entropy(
            input,
            target if target.is_floating_point() else target.long(),
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
        )
    ),
    "ops.zeros numpy.zeros": lambda size, dtype=None: torch.zeros(size, dtype=dtype),
    "ops.ones numpy.ones": lambda shape, dtype=None: torch.ones(shape, dtype=dtype),
    "ops.full": lambda size, fill_value, *, dtype=None: torch.full(size, fill_value, dtype=dtype),
    "ops.zeros_like": lambda input, *, dtype=None: torch.zeros_like(input, dtype=dtype),
    "ops.ones_like": lambda input, *, dtype=None: torch.ones_like(input, dtype=dtype),
    "ops.eye": lambda n, m=None, dtype=None: (
        torch.eye(n, dtype=dtype) if known(m is None) else torch.eye(n, m, dtype=dtype)
    ),
    "ops.arange": lambda start=0, end=None, step=1, *, dtype=None: (
        torch.arange(start, dtype=dtype)
        if known(end is None)
        else torch.arange(start, end, step, dtype=dtype)
    ),
    "ops.linspace": lambda start, end, steps: torch.linspace(start, end, steps),
    "ops.randn": lambda *size, dtype=None: torch.randn(*size, dtype=dtype),
    "ops.rand": lambda *size, dtype=None: torch.rand(*size, dtype=dtype),
    "numpy.arange": numpy_arange,
    "numpy.roll": lambda a, shift, axis=None: torch.roll(a, shift, axis),
    "numpy.tile": lambda a, reps: a.tile(reps),
    "numpy.tensordot": lambda a, b, axes=2: torch.tensordot(a, b, dims=axes),
    "numpy.split": lambda x, indices_or_sections, axis=0: x.tensor_split(
        indices_or_sections, dim=axis
    ),
}
