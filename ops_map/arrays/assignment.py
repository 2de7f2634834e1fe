"""Writing a whole variable."""

from torch import Tensor

from ops_map.dtypes import NAMES, as_tensor, result_dtype
from ops_map.math.arithmetic import add, sub
from ops_map.registry import primitive
from ops_map.signatures import Operand, Ref


def fit_dtype(value: Operand, variable: Tensor, name: str) -> Tensor:
    """`value` in the dtype of `variable`, if that is the wider of the two."""
    dtype = result_dtype(variable, value)
    if dtype != variable.dtype:
        raise TypeError(
            f"'{name}' is {NAMES[dtype]}, and a variable of {NAMES[variable.dtype]} "
            "is never converted.\nConvert the value with astype."
        )
    return as_tensor(value, dtype)


def fit_variable(value: Operand, variable: Tensor, name: str = "value") -> Tensor:
    """`value` as it is stored in `variable`, which never changes its own dtype or shape."""
    return _fitted(value, variable, name).detach()


def _fitted(value: Operand, variable: Tensor, name: str = "value") -> Tensor:
    value = fit_dtype(value, variable, name)
    if value.numel() == 1 and variable.numel() == 1:
        return value.reshape(variable.shape)
    if value.shape != variable.shape:
        raise ValueError(
            f"'{name}' has shape {tuple(value.shape)}, "
            f"but the variable has shape {tuple(variable.shape)}."
        )
    return value


@primitive("Assign", plain="variable.data.copy_(value)", instance="assign")
def assign(variable: Ref, value: Operand) -> Tensor:
    """The value does not broadcast, and gets no gradient."""
    return variable.copy_(fit_variable(value, variable).clone())


@primitive("AssignAdd", plain="variable.data.add_(value)", instance="assign_add")
def assign_add(variable: Ref, value: Operand) -> Tensor:
    """The value does not broadcast. It gets a gradient from the result, not from later reads."""
    result = add(variable, _fitted(value, variable))
    variable.copy_(result.detach())
    return result


@primitive("AssignSub", plain="variable.data.sub_(value)", instance="assign_sub")
def assign_sub(variable: Ref, value: Operand) -> Tensor:
    """The value does not broadcast. It gets a gradient from the result, not from later reads."""
    result = sub(variable, _fitted(value, variable))
    variable.copy_(result.detach())
    return result


@primitive("CopyWithSlice", differentiable=False)
def copy_with_slice(x: Ref, y: Tensor) -> Tensor:
    """x is usually a view, and y broadcasts to it."""
    return x.copy_(y.clone())
