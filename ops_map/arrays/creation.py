"""Operations that make new tensors."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    expect_device,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_tensors,
    normalize_axis,
    read,
)
from ops_map.dtypes import FLOATS, INTEGERS, REALS, as_tensor, constant, promote_all
from ops_map.environment import current_device, environment
from ops_map.generations import is_before, means_old
from ops_map.math.reductions import IndexType
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Ints, Number, Operand, PositiveInt
from ops_map.torch_private import leave_graph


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


@primitive("Fills", differentiable=False, ops="fills(x, value)")
def fills(x: Tensor, value: Operand) -> Tensor:
    """A new tensor: x gives only the shape and the dtype."""
    return fill(x.dtype, tuple(x.shape), value)


@primitive(
    "Zeros",
    differentiable=False,
    plain="torch.zeros(shape, dtype=dtype)",
    instance="zeros(size, dtype)",
)
def zeros(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive(
    "Ones",
    differentiable=False,
    plain="torch.ones(shape, dtype=dtype)",
    instance="ones(shape, dtype|type)",
)
def ones(shape: Ints, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones(as_shape(shape), dtype=dtype or torch.float32, device=current_device())


@primitive("ZerosLike", differentiable=False, plain="torch.zeros_like(x)")
def zeros_like(x: Operand) -> Tensor:
    return torch.zeros_like(as_tensor(x))


@primitive("OnesLike", differentiable=False, plain="torch.ones_like(x)")
def ones_like(x: Operand) -> Tensor:
    return torch.ones_like(as_tensor(x))


@primitive(
    "ScalarToTensor",
    also=("ScalarToArray",),
    differentiable=False,
    instance="scalar_to_tensor(input_x, dtype); scalar_to_array(input_x, dtype)",
)
def scalar_to_tensor(x: Number, dtype: torch.dtype = torch.float32) -> Tensor:
    if isinstance(x, Tensor):
        raise TypeError("the input must be a number, not a Tensor.")
    return as_tensor(x, dtype)


@primitive(
    "TupleToArray",
    differentiable=False,
    plain="torch.tensor(x) if isinstance(x[0], float) else ...",
    instance="tuple_to_array(input_x)",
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
    if dtype != wide and not dtype.is_floating_point and not means_old("range_dtype"):
        dtype = wide
    return (torch.arange(count, dtype=wide, device=device) * step + first).to(dtype)


@primitive("RangeV2", differentiable=False)
def range_v2(
    start: Tensor, limit: Tensor, delta: Tensor, *, maxlen: PositiveInt = 1000000
) -> Tensor:
    """Unlike in Range, integers always keep their dtype."""
    return range_(start, limit, delta, maxlen=maxlen).to(start.dtype)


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


@operation("arange", differentiable=False)
def arange(start: Operand, end: Operand, step: Operand) -> Tensor:
    """Unlike Range, this promotes its bounds, and reads nothing back if they are numbers."""
    given = (start, end, step)
    dtype = promote_all([as_tensor(bound) for bound in given])[0].dtype
    bounds: list[Any] = [read(b.reshape(())) if isinstance(b, Tensor) else b for b in given]
    first, last, delta = bounds
    if delta == 0 or (last - first) * delta < 0:
        raise ValueError(f"steps of {delta} do not lead from {first} to {last}.")
    if dtype not in FLOATS:
        if not any(isinstance(bound, Tensor) for bound in given):
            dtype = torch.int32 if means_old("arange_dtype") else dtype
        elif dtype != torch.int64 and not means_old("range_dtype"):
            dtype = torch.int64
        return torch.arange(first, last, delta, dtype=dtype, device=current_device())
    wide = environment.widest_float
    # A last value that only rounding keeps below the end is left out.
    count = math.ceil((last - first) / delta * (1 - torch.finfo(dtype).eps / 2))
    return (torch.arange(count, dtype=wide, device=current_device()) * delta + first).to(dtype)


@primitive("OnesLikeExt", differentiable=False, mint="ones_like(input, *, dtype=None)")
def ones_like_ext(input: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones_like(input, dtype=dtype)


@primitive("ZerosLikeExt", differentiable=False, mint="zeros_like(input, *, dtype=None)")
def zeros_like_ext(input: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros_like(input, dtype=dtype)


@primitive("RaggedRange", differentiable=False)
def ragged_range(
    starts: Tensor, limits: Tensor, deltas: Tensor, *, Tsplits: IndexType
) -> tuple[Tensor, Tensor]:
    """Where each range begins among the values, and the values of all the ranges."""
    for bound in (starts, limits, deltas):
        expect_rank(bound, "each bound", 0, 1)
        expect_same_dtype(starts, bound)
    if len({bound.shape for bound in (starts, limits, deltas) if bound.ndim}) > 1:
        raise ValueError("the bounds that are vectors must have one length.")
    leave_graph()
    first, last, step = [x.flatten() for x in torch.broadcast_tensors(starts, limits, deltas)]
    if read((step == 0).any()):
        raise ValueError("'deltas' holds 0, so a range would never end.")
    lengths = ((last - first).double() / step).ceil().clamp(min=0).long()
    splits = torch.cat((lengths.new_zeros(1), lengths.cumsum(0)))
    rows = torch.repeat_interleave(lengths)
    turns = torch.arange(len(rows), device=rows.device) - splits[rows]
    return splits.to(Tsplits), first[rows] + turns.to(first.dtype) * step[rows]


@operation("full_like", differentiable=False, mint="full_like")
def full_like(input: Tensor, fill_value: float, *, dtype: torch.dtype | None = None) -> Tensor:
    return torch.full_like(input, fill_value, dtype=dtype)


@operation("ones", differentiable=False, mint="ones")
def ones_ext(size: Sequence[int], *, dtype: torch.dtype | None = None) -> Tensor:
    return torch.ones(size, dtype=dtype, device=current_device())


@operation("zeros", differentiable=False, mint="zeros")
def zeros_ext(size: Sequence[int], *, dtype: torch.dtype | None = None) -> Tensor:
    return torch.zeros(size, dtype=dtype, device=current_device())


@operation("linspace", mint="linspace")
def linspace(start: float, end: float, steps: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return torch.linspace(start, end, steps, dtype=dtype, device=current_device())


@operation("arange", differentiable=False, mint="arange")
def arange_ext(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    bounds: Any = (0, start, step) if end is None else (start, end, step)
    return torch.arange(*bounds, dtype=dtype, device=current_device())


@operation("eye", differentiable=False, mint="eye")
def eye_ext(n: int, m: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return torch.eye(n, n if m is None else m, dtype=dtype, device=current_device())


@operation("full", differentiable=False)
def full_ext(size: Sequence[int], value: Number, dtype: torch.dtype | None) -> Tensor:
    return torch.full(size, value, dtype=dtype, device=current_device())


@operation("empty", differentiable=False)
def empty(size: Ints, dtype: torch.dtype | None, device: str | None) -> Tensor:
    expect_device(device)
    return zeros(size, dtype)
