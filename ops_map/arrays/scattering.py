"""Writing or combining rows by index, in a copy or in a variable.

Where indices repeat, the updates apply in order. A variable's primitives take `use_locking`, which
changes nothing here: operations run one after another.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from ops_map.arrays.assignment import fit_dtype
from ops_map.arrays.gathering import (
    as_rows,
    flat_positions,
    flat_positions_or_strays,
    in_range,
    skips_strays,
)
from ops_map.assertions import assert_async
from ops_map.checks import (
    as_ints,
    as_shape,
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
    normalize_axis,
    read,
)
from ops_map.dtypes import NUMBERS, as_tensor, constant, is_inexact, widen
from ops_map.environment import environment
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Index, Int, Ints, Operand, Ref, one_of

#: `combine(rows, positions, updates)` gives new rows. There is one position for each update.
Combine: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


def _per_row(values: Tensor, rows: Tensor) -> Tensor:
    return values.reshape(values.shape + (1,) * (rows.ndim - 1)).expand(rows.shape)


def _zeros_with_gradient(x: Tensor) -> Tensor:
    """Zeros whose gradient goes to the finite elements of x."""
    finite = torch.where(x.isfinite(), x, 0)
    return finite - finite.detach()


def replace_rows(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
    """The last update of a row wins on every device, and the others get its gradient too."""
    if positions.shape[0] == 1:
        return rows.index_copy(0, positions, updates)
    order = torch.arange(positions.shape[0], device=positions.device)
    last = order.new_zeros(rows.shape[0]).scatter_reduce(0, positions, order, "amax")[positions]
    winners = updates.detach().index_select(0, last)
    if is_inexact(updates.dtype):
        overwritten = winners + _zeros_with_gradient(updates)
        winners = torch.where(_per_row(last == order, updates), updates, overwritten)
    return rows.index_copy(0, positions, winners)


def add_rows(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
    return rows.index_add(0, positions, updates)


def subtract_rows(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
    return rows.index_add(0, positions, -updates)


def reducing(how: str) -> Combine:
    """Combines by one of the reductions of torch.scatter_reduce."""

    def combine(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
        if rows.is_complex() and not rows.is_cpu:  # CUDA has no kernel for their product.
            return combine(rows.cpu(), positions.cpu(), updates.cpu()).to(rows.device)
        return rows.scatter_reduce(0, _per_row(positions, updates), updates, how)

    return combine


def _extreme(how: str) -> Combine:
    """Every update gets its row's gradient, whether or not it is the extreme."""

    def combine(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
        result = reducing(how)(rows, positions, updates.detach())
        if not is_inexact(updates.dtype):
            return result
        return add_rows(result, positions, _zeros_with_gradient(updates))

    return combine


def divide_rows(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
    """Dividing by each update in turn is dividing by their product, also when truncating."""

    def product(dtype: torch.dtype) -> Tensor:
        return reducing("prod")(torch.ones_like(rows, dtype=dtype), positions, updates.to(dtype))

    if is_inexact(rows.dtype):
        wide = torch.promote_types(rows.dtype, environment.widest_float)
        return (rows / product(wide)).to(rows.dtype)
    assert_async((updates != 0).all(), "an integer is divided by an update of 0.")
    exact = product(torch.int64)
    unusable = (product(environment.widest_float).abs() >= 2.0**63) | (exact == 0)
    quotient = torch.div(rows, torch.where(unusable, 1, exact), rounding_mode="trunc")
    return torch.where(unusable, 0, quotient).to(rows.dtype)


def scatter(
    combine: Combine,
    x: Tensor,
    positions: Tensor,
    updates: Tensor,
    *,
    depth: int = 1,
    strays: bool = False,
) -> Tensor:
    """A copy of x with `updates` combined in at `positions` among its first `depth` axes, merged.

    With `strays`, an update whose position is -1 is dropped.
    """
    expect_same_dtype(x, updates)
    expect_shape(updates, "updates", positions.shape + x.shape[depth:])
    if combine is not replace_rows:
        expect_dtype(x, "x", NUMBERS)
    rows, updates = as_rows(x, depth), as_rows(updates, positions.ndim)
    if strays:
        spare = rows.new_zeros((1, *rows.shape[1:]))
        rows = combine(torch.cat([spare, rows]), positions.flatten() + 1, updates)[1:]
    else:
        rows = combine(rows, positions.flatten(), updates)
    return rows.reshape(x.shape).to(x.dtype)


def positions_or_strays(indices: Tensor, size: int) -> Tensor:
    safe, valid = in_range(indices, size)
    return torch.where(valid, safe, -1)


def combine_nd(combine: Combine, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    positions = flat_positions_or_strays(indices, tuple(x.shape))
    return scatter(combine, x, positions, updates, depth=indices.shape[-1], strays=skips_strays())


@primitive("ScatterNd", instance="scatter_nd")
def scatter_nd(indices: Index, updates: Tensor, shape: Ints) -> Tensor:
    """Updates are added to zeros, so repeated indices give a sum."""
    combine = replace_rows if updates.dtype == torch.bool else add_rows
    return combine_nd(combine, updates.new_zeros(as_shape(shape)), indices, updates)


@primitive("TensorScatterUpdate", instance="tensor_scatter_update")
def tensor_scatter_update(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(replace_rows, x, indices, updates)


@primitive("TensorScatterAdd", instance="tensor_scatter_add(input_x, indices, updates)")
def tensor_scatter_add(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(add_rows, x, indices, updates)


def _at_fixed_rows(combine: Combine, x: Tensor, v: Tensor, indices: Axes) -> Tensor:
    expect_rank(x, "x", 1, 8)
    rows = as_ints(indices, "indices")
    if not all(0 <= row < x.shape[0] for row in rows):
        raise ValueError(f"'indices' must lie in [0, {x.shape[0]}), but are {rows}.")
    return scatter(combine, x, constant(rows, torch.int64, x.device), v)


@primitive("InplaceUpdate")
def inplace_update(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """Despite the name, x is unchanged."""
    return _at_fixed_rows(replace_rows, x, v, indices)


@primitive("InplaceAdd", ops="inplace_add(x, v, indices)")
def inplace_add(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """Despite the name, x is unchanged."""
    return _at_fixed_rows(add_rows, x, v, indices)


@primitive("InplaceSub", ops="inplace_sub(x, v, indices)")
def inplace_sub(x: Tensor, v: Tensor, *, indices: Axes) -> Tensor:
    """Despite the name, x is unchanged."""
    return _at_fixed_rows(subtract_rows, x, v, indices)


@primitive("DynamicStitch")
def dynamic_stitch(indices: Sequence[Index], data: Sequence[Tensor]) -> Tensor:
    """Row `indices[m][i]` is `data[m][i]`, and a row that no index names is zeros."""
    expect_tensors(indices, "indices")
    expect_tensors(data, "data")
    if len(indices) != len(data):
        raise ValueError(f"there are {len(indices)} Tensors of indices and {len(data)} of data.")
    row = data[0].shape[indices[0].ndim :]
    for places, values in zip(indices, data, strict=True):
        expect_same_dtype(data[0], values)
        expect_dtype(places, "indices", (torch.int32, torch.int64))
        expect_shape(values, "data", places.shape + row)
    positions = torch.cat([places.flatten() for places in indices])
    updates = torch.cat([as_rows(v, i.ndim) for i, v in zip(indices, data, strict=True)])
    count = max(read(positions.max()) + 1, 1) if positions.numel() else 0
    zeros = updates.new_zeros((count, *row))
    return replace_rows(zeros, checked_indices(positions, count), updates).to(data[0].dtype)


def _store(variable: Tensor, value: Tensor) -> Tensor:
    """Gives `value` and not the variable, so that a gradient reaches the updates."""
    variable.copy_(value.detach())
    return value


def _update_rows(combine: Combine, x: Tensor, indices: Tensor, updates: Operand) -> Tensor:
    if x.ndim == 0 and indices.ndim == 0:
        return _update_rows(combine, x.unsqueeze(0), indices, updates).reshape(())
    expect_rank(x, "x", 1, 8)
    values = fit_dtype(updates, x, "updates")
    if values.ndim == 0:
        values = values.expand(indices.shape + x.shape[1:])
    return _store(x, scatter(combine, x, checked_indices(indices, x.shape[0]), values))


def _expect_ordered(x: Tensor, updates: Operand) -> None:
    """Refuse UInt64 values that would compare or divide as negative once they are int64."""
    widen(x)
    widen(fit_dtype(updates, x, "updates"))


def update_nd(combine: Combine, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return _store(x, combine_nd(combine, x, indices, fit_dtype(updates, x, "updates")))


@primitive("ScatterUpdate", instance="scatter_update(input_x, indices, updates)")
def scatter_update(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = True) -> Tensor:
    return _update_rows(replace_rows, x, indices, updates)


@primitive("ScatterAdd", instance="scatter_add(input_x, indices, updates)")
def scatter_add(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    return _update_rows(add_rows, x, indices, updates)


@primitive("ScatterSub")
def scatter_sub(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    return _update_rows(subtract_rows, x, indices, updates)


@primitive("ScatterMul", differentiable=False, instance="scatter_mul(input_x, indices, updates)")
def scatter_mul(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    """MindSpore defines no gradient."""
    return _update_rows(reducing("prod"), x, indices, updates)


@primitive("ScatterDiv", differentiable=False, instance="scatter_div(input_x, indices, updates)")
def scatter_div(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    """Integers truncate. MindSpore defines no gradient."""
    _expect_ordered(x, updates)
    return _update_rows(divide_rows, x, indices, updates)


@primitive("ScatterMax", instance="scatter_max(input_x, indices, updates)")
def scatter_max(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    _expect_ordered(x, updates)
    return _update_rows(_extreme("amax"), x, indices, updates)


@primitive("ScatterMin", instance="scatter_min(input_x, indices, updates)")
def scatter_min(x: Ref, indices: Index, updates: Operand, *, use_locking: bool = False) -> Tensor:
    _expect_ordered(x, updates)
    return _update_rows(_extreme("amin"), x, indices, updates)


@primitive("ScatterNdUpdate", instance="scatter_nd_update")
def scatter_nd_update(
    x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = True
) -> Tensor:
    return update_nd(replace_rows, x, indices, updates)


@primitive("ScatterNdAdd", ops="scatter_nd_add(input_x|x, indices, updates, use_locking=False)")
def scatter_nd_add(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(add_rows, x, indices, updates)


@primitive("ScatterNdSub", ops="scatter_nd_sub(input_x|x, indices, updates, use_locking=False)")
def scatter_nd_sub(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(subtract_rows, x, indices, updates)


@primitive("ScatterNonAliasingAdd")
def scatter_non_aliasing_add(x: Ref, indices: Index, updates: Tensor) -> Tensor:
    """Updates the variable, as documented."""
    return update_nd(add_rows, x, indices, updates)


@primitive("IndexAdd", ops="index_add(x, indices, y, axis, use_lock=True, check_index_bound=True)")
def index_add(
    x: Ref,
    indices: Index,
    y: Tensor,
    *,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    """Without `check_index_bound`, an index out of range is skipped."""
    expect_rank(x, "x", 1, 8)
    expect_rank(indices, "indices", 1)
    axis = normalize_axis(axis, x)
    y = fit_dtype(y, x, "y")
    expect_shape(y, "y", (*x.shape[:axis], indices.shape[0], *x.shape[axis + 1 :]))
    strays = skips_strays() or not check_index_bound
    positions = (positions_or_strays if strays else checked_indices)(indices, x.shape[axis])
    result = scatter(add_rows, x.movedim(axis, 0), positions, y.movedim(axis, 0), strays=strays)
    return _store(x, result.movedim(0, axis))


@primitive("Scatter", also=("ScatterValue",))
def scatter_along(
    input: Tensor, dim: Int, index: Index, src: Operand, reduce: str = "none"
) -> Tensor:
    return scatter_elements(input, index, src, dim, reduction=reduce)


@primitive("TensorScatterSub")
def tensor_scatter_sub(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(subtract_rows, x, indices, updates)


@primitive("TensorScatterMul")
def tensor_scatter_mul(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("prod"), x, indices, updates)


@primitive("TensorScatterDiv")
def tensor_scatter_div(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(divide_rows, x, indices, updates)


@primitive("TensorScatterMax")
def tensor_scatter_max(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("amax"), x, indices, updates)


@primitive("TensorScatterMin")
def tensor_scatter_min(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("amin"), x, indices, updates)


@primitive("TensorScatterElements")
def tensor_scatter_elements(
    x: Tensor,
    indices: Index,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: Literal["none", "add"] = "none",
) -> Tensor:
    return scatter_elements(x, indices, updates, axis, reduction=reduction)


@primitive("InplaceUpdateV2")
def inplace_update_v2(x: Tensor, indices: Ints, v: Tensor) -> Tensor:
    """Despite the name, x is unchanged."""
    return inplace_update(x, v, indices=as_ints(indices, "indices"))


@primitive(
    "ScatterNdMul",
    differentiable=False,
    ops="scatter_nd_mul(input_x, indices, updates, use_locking=False)",
)
def scatter_nd_mul(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("prod"), x, indices, updates)


@primitive(
    "ScatterNdDiv",
    differentiable=False,
    ops="scatter_nd_div(input_x, indices, updates, use_locking=False)",
)
def scatter_nd_div(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(divide_rows, x, indices, updates)


@primitive(
    "ScatterNdMax",
    differentiable=False,
    ops="scatter_nd_max(input_x, indices, updates, use_locking=False)",
)
def scatter_nd_max(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("amax"), x, indices, updates)


@primitive(
    "ScatterNdMin",
    differentiable=False,
    ops="scatter_nd_min(input_x, indices, updates, use_locking=False)",
)
def scatter_nd_min(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("amin"), x, indices, updates)


@operation(
    "tensor_scatter_elements",
    ops='tensor_scatter_elements(input_x, indices, updates, axis=0, reduction="none")',
)
def scatter_elements(
    x: Tensor, indices: Index, updates: Operand, axis: Int, *, reduction: str
) -> Tensor:
    axis = normalize_axis(axis, x)
    positions = checked_indices(indices, x.shape[axis] if x.ndim else 1, negative=True)
    values = as_tensor(updates, x.dtype)
    values = values if values.ndim else values.expand(indices.shape)
    how = one_of("none", "add", "multiply")("reduction", reduction)
    if how == "multiply":
        return torch.scatter_reduce(x, axis, positions, values, "prod")
    return (torch.scatter_add if how == "add" else torch.scatter)(x, axis, positions, values)


@operation("tensor_scatter")
def scatter_reducing(x: Tensor, indices: Index, updates: Tensor, *, how: str) -> Tensor:
    """Like TensorScatterAdd, with one of the reductions of torch.scatter_reduce."""
    positions = flat_positions(indices, tuple(x.shape))
    return scatter(reducing(how), x, positions, updates, depth=indices.shape[-1])


@primitive("InplaceIndexAdd", ops="inplace_index_add(var, indices, updates, axis)")
def inplace_index_add(var: Ref, indices: Index, updates: Tensor, *, axis: int) -> Tensor:
    return index_add(var, indices, updates, axis=axis)


@primitive("ScatterAddWithAxis")
def scatter_add_with_axis(
    input_x: Tensor, indices: Index, updates: Tensor, *, axis: int = 0
) -> Tensor:
    return scatter_elements(input_x, indices, updates, axis, reduction="add")
