"""Operations that make new tensors."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_tensors,
    normalize_axis,
    read,
)
from ops_map.dtypes import INTEGERS, REALS, as_tensor, constant
from ops_map.environment import current_device, environment
from ops_map.generations import is_before
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Ints, Number, Operand, PositiveInt


@primitive("Fill", differentiable=False, plain="torch.full(shape, value, dtype=dtype)")
def fill(dtype: torch.dtype, shape: Ints, value: Operand) -> Tensor:
    """The dtype comes first."""
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"the first input must be a dtype, not {dtype!r}.")
    return as_tensor(value, dtype).reshape(()).expand(as_shape(shape)).clone()


@operation("full")
def full(dtype: torch.dtype, shape: Ints, value: Operand) -> Tensor:
    """Unlike Fill's, its value gets a gradient."""
    return fill(dtype, shape, value)


@primitive("FillV2")
def fill_v2(shape: Ints, value: Operand) -> Tensor:
    """The value gives the dtype, and gets a gradient."""
    value = as_tensor(value)
    if value.numel() != 1:
        raise ValueError(f"'value' must be one number, but has shape {tuple(value.shape)}.")
    return value.reshape(()).expand(as_shape(shape)).clone()


@primitive("Zeros", differentiable=False, plain="torch.zeros(shape, dtype=dtype)")
def zeros(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive("Ones", differentiable=False, plain="torch.ones(shape, dtype=dtype)")
def ones(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive("ZerosLike", differentiable=False, plain="torch.zeros_like(x)")
def zeros_like(x: Operand) -> Tensor:
    return torch.zeros_like(as_tensor(x))


@primitive("OnesLike", differentiable=False, plain="torch.ones_like(x)")
def ones_like(x: Operand) -> Tensor:
    return torch.ones_like(as_tensor(x))


@primitive("ScalarToTensor", also=("ScalarToArray",), differentiable=False)
def scalar_to_tensor(x: Number, dtype: torch.dtype = torch.float32) -> Tensor:
    if isinstance(x, Tensor):
        raise TypeError("the input must be a number, not a Tensor.")
    return as_tensor(x, dtype)


@primitive(
    "TupleToArray",
    differentiable=False,
    plain="torch.tensor(x) if isinstance(x[0], float) else ...",
)
def tuple_to_array(x: Sequence[Number]) -> Tensor:
    """Ints give int32 and floats give float32."""
    if not x:
        raise ValueError("the input must hold at least one number.")
    if not all(type(item) is type(x[0]) for item in x):
        raise TypeError(f"the numbers must have one type, but are {x!r}.")
    dtype = torch.int32 if isinstance(x[0], int) else torch.float32
    return constant(x, dtype, current_device())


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


@primitive("Eye", differentiable=False, plain="torch.eye(n, m, dtype=t)")
def eye(n: Int, m: Int, t: torch.dtype) -> Tensor:
    if not isinstance(t, torch.dtype):
        raise TypeError(f"the third input must be a dtype, not {t!r}.")
    n, m = as_shape((as_int(n, "n"), as_int(m, "m")), "(n, m)")
    return torch.eye(n, m, dtype=torch.bool, device=current_device()).to(t)


@primitive("SequenceMask", differentiable=False)
def sequence_mask(lengths: Index, maxlen: Int) -> Tensor:
    expect_dtype(lengths, "lengths", REALS)
    expect_rank(lengths, "lengths", 1, 8)
    maxlen = as_int(maxlen, "maxlen")
    if maxlen <= 0:
        raise ValueError(f"'maxlen' must be positive, but is {maxlen}.")
    lengths = lengths.to(torch.float32 if lengths.is_floating_point() else torch.int64)
    return torch.arange(maxlen, device=lengths.device) < lengths.unsqueeze(-1)


@primitive("Meshgrid")
def meshgrid(
    tensors: Sequence[Tensor], *, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Tensor, ...]:
    """The default is "xy", and the grids own their memory."""
    expect_tensors(tensors, "tensors")
    if len(tensors) < 2:
        raise ValueError("a grid needs at least two Tensors, but got one.")
    for tensor in tensors:
        expect_rank(tensor, "tensors", 1)
        expect_same_dtype(tensors[0], tensor)
    return tuple([grid.clone() for grid in torch.meshgrid(*tensors, indexing=indexing)])


def _range_fault(start: float, limit: float, delta: float) -> str | None:
    if delta == 0:
        return "'delta' is 0, so the range would never end."
    if (limit - start) * delta < 0:
        return f"steps of {delta} lead from {start} away from the limit {limit}."
    return None


@primitive("Range", differentiable=False)
def range_(
    start: Operand, limit: Operand, delta: Operand, *, maxlen: PositiveInt = 1000000
) -> Tensor:
    """A last value that rounds to `limit` is left out. `maxlen` bounds only a range of Tensors."""
    given = (start, limit, delta)
    bounds = [as_tensor(bound) for bound in given]
    for name, bound in zip(("start", "limit", "delta"), bounds, strict=True):
        expect_rank(bound, name, 0)
        expect_dtype(bound, name, REALS)
        expect_same_dtype(bounds[0], bound)
    first, end, step = [read(bound) for bound in bounds]
    # In 1.x it is the kernel that finds these faults.
    error = RuntimeError if is_before("range_error") else ValueError
    if fault := _range_fault(first, end, step):
        raise error(fault)
    dtype, device = bounds[0].dtype, bounds[0].device
    count = math.ceil((end - first) / step) if dtype.is_floating_point else -((first - end) // step)
    if count > 1 and torch.tensor(first + step * (count - 1), dtype=dtype).item() == end:
        count -= 1
    if count > maxlen and any(isinstance(bound, Tensor) for bound in given):
        raise error(f"the range has {count} values, and 'maxlen' is {maxlen}.\nRaise 'maxlen'.")
    wide = environment.widest_float if dtype.is_floating_point else torch.int64
    return (torch.arange(count, dtype=wide, device=device) * step + first).to(dtype)


def _check_inner_range(start: float, limit: float | None, delta: float) -> None:
    start, limit = (0.0, start) if limit is None else (start, limit)
    if start == limit:
        raise ValueError(f"'start' and 'limit' must differ, but both are {start}.")
    if fault := _range_fault(start, limit, delta):
        raise ValueError(fault)


@primitive("InnerRange", differentiable=False, check=_check_inner_range)
def inner_range(
    x: Tensor, *, start: float, limit: float | None = None, delta: float = 1.0
) -> Tensor:
    """`_inner_ops.Range`: the values of a range at the positions x."""
    expect_dtype(x, "x", (torch.float32, torch.int32))
    return (x.to(torch.float32) * delta + (0.0 if limit is None else start)).to(x.dtype)
