"""Making tensors, Parameters and dtypes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import initializer
from ms2torch.commands.port.rules.parameters import Parameters, named
from ms2torch.commands.port.rules.stand_ins import floats, known
from ops_map.generations import is_before


def _on_host(data: Any) -> Any:
    if isinstance(data, (tuple, list)):
        return [_on_host(item) for item in data]
    return data.numpy(force=True) if isinstance(data, Tensor) else data


def to_tensor(data: Any, dtype: Any = None) -> Tensor:
    """A copy of a tensor, an array, a number, or a list of those."""
    if isinstance(data, Tensor):
        return data.to(dtype=dtype, copy=True)
    if torch.compiler.is_compiling() and not is_before("python_float"):
        return torch.tensor(data, dtype=dtype)
    values = torch.as_tensor(np.array(_on_host(data), order="C"))
    is_python = not isinstance(data, (np.ndarray, np.generic))
    if is_python and values.dtype == torch.float64 and not is_before("python_float"):
        dtype = dtype or torch.float32
    return values.to(dtype=dtype)


def tensor(
    input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
) -> Tensor:
    if not known(init is None):
        return initializer(init, shape, dtype)
    if known(isinstance(input_data, Tensor)):
        return input_data.to(dtype=dtype, copy=True)
    if known(isinstance(input_data, (int, float, np.ndarray)) and isinstance(dtype, torch.dtype)):
        return torch.tensor(input_data, dtype=dtype)
    if known(isinstance(input_data, np.ndarray) and dtype is None):
        return torch.tensor(input_data)
    return to_tensor(input_data) if known(dtype is None) else to_tensor(input_data, dtype)


def new_parameter(
    data: Any,
    name: str | None = None,
    requires_grad: bool = True,
    *,
    parallel_optimizer: bool = True,
) -> nn.Parameter:
    values = to_tensor(data).detach()
    if isinstance(data, (float, list, tuple)) and values.is_floating_point():
        values = values.float()
    made = nn.Parameter(values, requires_grad and values.is_floating_point())
    return made if name is None else named(made, name)


def parameter(
    default_input: Any,
    name: Any = None,
    requires_grad: Any = True,
    *,
    parallel_optimizer: Any = True,
) -> nn.Parameter:
    if floats(default_input) and name is None:
        return nn.Parameter(default_input.clone(), requires_grad=requires_grad)
    return new_parameter(default_input, name=name, requires_grad=requires_grad)


def parse_dtype(spelling: Any) -> torch.dtype:
    """A dtype, its name, or a type of NumPy's or Python's."""
    if isinstance(spelling, torch.dtype):
        return spelling
    name = spelling if spelling == "bfloat16" else np.dtype(spelling).name
    return getattr(torch, name)


RULES: dict[str, Any] = {
    "Tensor tensor": tensor,
    "Tensor.from_numpy": lambda array: torch.as_tensor(array),
    "Parameter": parameter,
    "ParameterTuple": lambda iterable: Parameters(iterable),
    "dtype_to_nptype": lambda type_: torch.empty(0, dtype=type_, device="cpu").numpy().dtype,
    "pytype_to_dtype": lambda obj: parse_dtype(obj),
}
