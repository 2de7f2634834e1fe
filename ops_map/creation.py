"""Operations that make new tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.checks import as_int, as_shape, expect_dtype, expect_same_dtype, normalize_axis
from ops_map.dtypes import INTEGERS, as_tensor
from ops_map.environment import current_device
from ops_map.registry import primitive
from ops_map.signatures import Index, Int, Ints, Number, Operand


@primitive("Fill", differentiable=False)
def fill(dtype: torch.dtype, shape: Ints, value: Operand) -> Tensor:
    """The dtype comes first."""
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"the first input must be a dtype, not {dtype!r}.")
    return as_tensor(value, dtype).reshape(()).expand(as_shape(shape)).clone()


@primitive("Zeros", differentiable=False)
def zeros(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive("Ones", differentiable=False)
def ones(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive("ZerosLike", differentiable=False)
def zeros_like(x: Operand) -> Tensor:
    return torch.zeros_like(as_tensor(x))


@primitive("OnesLike", differentiable=False)
def ones_like(x: Operand) -> Tensor:
    return torch.ones_like(as_tensor(x))


@primitive("ScalarToTensor", also=("ScalarToArray",), differentiable=False)
def scalar_to_tensor(x: Number, dtype: torch.dtype = torch.float32) -> Tensor:
    if isinstance(x, Tensor):
        raise TypeError("the input must be a number, not a Tensor.")
    return as_tensor(x, dtype)


@primitive("TupleToArray", differentiable=False)
def tuple_to_array(x: Sequence[Number]) -> Tensor:
    """Ints give int32 and floats give float32."""
    if not x:
        raise ValueError("the input must hold at least one number.")
    if not all(type(item) is type(x[0]) for item in x):
        raise TypeError(f"the numbers must have one type, but are {x!r}.")
    dtype = torch.int32 if isinstance(x[0], int) else torch.float32
    return torch.tensor(x, dtype=dtype, device=current_device())


@primitive("OneHot", differentiable=False)
def one_hot(
    indices: Index, depth: Int, on_value: Tensor, off_value: Tensor, *, axis: int = -1
) -> Tensor:
    """An index out of range gives a row of `off_value`."""
    expect_dtype(indices, "indices", INTEGERS)
    expect_same_dtype(on_value, off_value)
    axis = normalize_axis(axis, indices, added=1)
    (depth,) = as_shape(as_int(depth, "depth"), "depth")
    classes = torch.arange(depth, device=indices.device)
    classes = classes.reshape((depth,) + (1,) * (indices.ndim - axis))
    return torch.where(indices.to(torch.int64).unsqueeze(axis) == classes, on_value, off_value)
