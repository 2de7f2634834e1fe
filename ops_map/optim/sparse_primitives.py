"""Optimizers' primitives for gradients that are given as rows and their indices.

The `FusedSparse` ones sum the rows of a repeated index and drop those whose index is out of range,
which is how programs pad. They return the variables, where MindSpore 1.3 returns placeholders.
The `SparseApply` ones refuse an index that is out of range, but for FTRL's, which drop it too.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import INTEGERS, REALS
from ops_map.optim import rules
from ops_map.optim.dense_primitives import Three, Two, adam_settings
from ops_map.optim.rules import (
    Rule,
    apply_rule,
    as_scalar,
    as_settings,
    expect_state,
    working_dtype,
)
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Operand, Ref, Refs, non_negative, positive, within

Rate = Annotated[float, positive]
Penalty = Annotated[float, non_negative]
RatePower = Annotated[float, within(high=0)]


def _as_rows(var: Tensor, grad: Tensor, indices: Tensor) -> Tensor:
    expect_rank(var, "var", 1, 8)
    expect_rank(indices, "indices", 1)
    expect_dtype(indices, "indices", INTEGERS)
    expect_dtype(grad, "gradient", REALS)
    expect_shape(grad, "gradient", (*indices.shape, *var.shape[1:]))
    return grad.to(working_dtype(var))


def _per_row(flags: Tensor, var: Tensor) -> Tensor:
    return flags.reshape((flags.shape[0],) + (1,) * (var.ndim - 1))


def _without_strays(var: Tensor, grad: Tensor, indices: Tensor) -> Three:
    """Safe positions, the gradient with stray rows zeroed, and which rows are not strays."""
    indices = indices.to(torch.int64)
    positions = indices.clamp(0, var.shape[0] - 1)
    kept = positions == indices
    return positions, torch.where(_per_row(kept, var), grad, 0), kept


def _groups(positions: Tensor) -> Tensor:
    """A label below `len(positions)` for each position, shared by its repeats."""
    return torch.searchsorted(positions.sort().values, positions)


def _totals(values: Tensor, groups: Tensor) -> Tensor:
    """Each row replaced by its group's sum, so that repeats of an index all write one value."""
    return torch.zeros_like(values).index_add_(0, groups, values).index_select(0, groups)


def _update_rows(
    rule: Rule,
    state: dict[str, Tensor],
    grad: Tensor,
    indices: Tensor,
    settings: dict[str, Operand],
    *,
    fused: bool,
    **flags: Any,
) -> None:
    var = expect_state(state)
    grad = _as_rows(var, grad, indices)
    if fused:
        positions, grad, kept = _without_strays(var, grad, indices)
    else:
        positions = checked_indices(indices, var.shape[0])
    groups = _groups(positions)
    rows = {name: tensor.index_select(0, positions) for name, tensor in state.items()}
    apply_rule(rule, rows, _totals(grad, groups), settings, **flags)
    if fused:
        touched = _per_row(_totals(kept.to(torch.int32), groups) > 0, var)
        for name, tensor in state.items():
            rows[name] = torch.where(touched, rows[name], tensor.index_select(0, positions))
    for name, tensor in state.items():
        tensor.index_copy_(0, positions, rows[name])


def dense(indices: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    total = values.new_zeros(shape)
    positions, values, _ = _without_strays(total, values, indices)
    return total.index_add_(0, positions, values)


@operation("Optimizer")
def decay_rows(grad: Tensor, indices: Index, var: Tensor, decay: Operand) -> Tensor:
    """As in MindSpore, a row that was read twice decays twice."""
    rows = var.index_select(0, indices.to(torch.int64).clamp(0, var.shape[0] - 1))
    return grad + rows * as_scalar(decay, "weight_decay", grad.dtype)


@operation("Optimizer", differentiable=False)
def update_rows(
    state: Refs, grad: Tensor, indices: Index, settings: Sequence[Operand], *, rule: Any, flags: Any
) -> None:
    """Run `rule` on the rows of a variable and its state that have a gradient."""
    named = {f"state {place}": tensor for place, tensor in enumerate(state)}
    numbers = {f"setting {place}": value for place, value in enumerate(settings)}
    _update_rows(rule, named, grad, indices, numbers, fused=True, **flags)


@operation("DistributedGradReducer", differentiable=False)
def row_marks(indices: Index, *, size: int) -> Tensor:
    """Above 0 for each of `size` rows that is among `indices`."""
    return dense(indices, torch.ones_like(indices, dtype=torch.float32), (size,))


@operation("DistributedGradReducer", differentiable=False)
def marked_rows(marks: Tensor) -> Tensor:
    """Each marked row's number, and for the others -1, which is out of range."""
    return torch.where(marks > 0, torch.arange(marks.shape[0], device=marks.device), -1)


def _earlier_sums(values: Tensor, positions: Tensor) -> Tensor:
    """For each row, the sum of the rows before it at the same position. `positions` is sorted.

    A difference of two cumulative sums would let one large or NaN row spoil all later ones.
    """

    def shifted(rows: Tensor, distance: int) -> Tensor:
        same = _per_row(positions[distance:] == positions[:-distance], rows)
        moved = torch.where(same, rows[:-distance], 0)
        return torch.cat([torch.zeros_like(rows[:distance]), moved])

    sums, distance = shifted(values, 1), 1
    while distance < len(positions):
        sums = sums + shifted(sums, distance)
        distance *= 2
    return sums


def _adagrad_rows(
    var: Tensor, accum: Tensor, grad: Tensor, indices: Tensor, lr: float, **flags: Any
) -> Two:
    expect_dtype(expect_state({"var": var, "accum": accum}), "var", (torch.float16, torch.float32))
    grad = _as_rows(var, grad, indices)
    positions, order = checked_indices(indices, var.shape[0]).sort(stable=True)
    grad = grad.index_select(0, order)
    seen = accum.index_select(0, positions).to(grad.dtype)
    if flags["update_slots"]:
        squares = grad * grad
        seen = seen + _earlier_sums(squares, positions)
        accum.index_add_(0, positions, squares.to(accum.dtype))
    change = torch.zeros_like(grad)
    rules.adagrad(change, seen, grad, *as_settings(var, {"lr": lr}), **flags)
    var.index_add_(0, positions, change.to(var.dtype))
    return var, accum


@primitive("SparseApplyAdagrad", differentiable=False)
def sparse_apply_adagrad(
    var: Ref,
    accum: Ref,
    grad: Tensor,
    indices: Index,
    *,
    lr: float,
    update_slots: bool = True,
    use_locking: bool = False,
) -> Two:
    """The rows of a repeated index are applied one after another."""
    return _adagrad_rows(var, accum, grad, indices, lr, update_slots=update_slots)


@primitive("SparseApplyAdagradV2", differentiable=False)
def sparse_apply_adagrad_v2(
    var: Ref,
    accum: Ref,
    grad: Tensor,
    indices: Index,
    *,
    lr: float,
    epsilon: float,
    use_locking: bool = False,
    update_slots: bool = True,
) -> Two:
    """The rows of a repeated index are applied one after another."""
    return _adagrad_rows(var, accum, grad, indices, lr, update_slots=update_slots, epsilon=epsilon)


@primitive("SparseApplyProximalAdagrad", differentiable=False)
def sparse_apply_proximal_adagrad(
    var: Ref,
    accum: Ref,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
) -> Two:
    """MindSpore leaves a repeated index undefined; here its rows are summed."""
    state, settings = {"var": var, "accum": accum}, {"lr": lr, "l1": l1, "l2": l2}
    _update_rows(rules.proximal_adagrad, state, grad, indices, settings, fused=False)
    return var, accum


@primitive("FusedSparseProximalAdagrad", differentiable=False)
def fused_sparse_proximal_adagrad(
    var: Ref,
    accum: Ref,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
) -> Two:
    state, settings = {"var": var, "accum": accum}, {"lr": lr, "l1": l1, "l2": l2}
    _update_rows(rules.proximal_adagrad, state, grad, indices, settings, fused=True)
    return var, accum


def _ftrl_rows(
    state: Three, grad: Tensor, indices: Tensor, numbers: tuple[float, ...], **flags: Any
) -> Three:
    named = {"var": state[0], "accum": state[1], "linear": state[2]}
    settings: dict[str, Operand] = dict(zip(("lr", "l1", "l2", "lr_power"), numbers, strict=True))
    _update_rows(rules.ftrl, named, grad, indices, settings, fused=True, **flags)
    return state


@primitive("SparseApplyFtrl", differentiable=False)
def sparse_apply_ftrl(
    var: Ref,
    accum: Ref,
    linear: Ref,
    grad: Tensor,
    indices: Index,
    *,
    lr: Rate,
    l1: Penalty,
    l2: Penalty,
    lr_power: RatePower,
    use_locking: bool = False,
) -> Three:
    """MindSpore leaves a repeated index undefined; here its rows are summed."""
    return _ftrl_rows((var, accum, linear), grad, indices, (lr, l1, l2, lr_power))


@primitive("SparseApplyFtrlV2", differentiable=False)
def sparse_apply_ftrl_v2(
    var: Ref,
    accum: Ref,
    linear: Ref,
    grad: Tensor,
    indices: Index,
    *,
    lr: Rate,
    l1: Penalty,
    l2: Penalty,
    l2_shrinkage: float,
    lr_power: RatePower,
    use_locking: bool = False,
) -> Three:
    """The shrinkage reaches `linear` and not `accum`. The rows of a repeated index are summed."""
    state, numbers = (var, accum, linear), (lr, l1, l2, lr_power)
    return _ftrl_rows(state, grad, indices, numbers, l2_shrinkage=l2_shrinkage)


@primitive("FusedSparseFtrl", differentiable=False)
def fused_sparse_ftrl(
    var: Ref,
    accum: Ref,
    linear: Ref,
    grad: Tensor,
    indices: Index,
    *,
    lr: Rate,
    l1: Penalty,
    l2: Penalty,
    lr_power: RatePower,
    use_locking: bool = False,
) -> Three:
    return _ftrl_rows((var, accum, linear), grad, indices, (lr, l1, l2, lr_power))


@primitive("FusedSparseLazyAdam", differentiable=False)
def fused_sparse_lazy_adam(
    var: Ref,
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Three:
    """Rows that have no gradient keep their moments too."""
    settings = adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    state = {"var": var, "m": m, "v": v}
    _update_rows(rules.adam, state, grad, indices, settings, fused=True, nesterov=use_nesterov)
    return var, m, v


@primitive("FusedSparseAdam", differentiable=False)
def fused_sparse_adam(
    var: Ref,
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Three:
    """Every row's moments decay. With `use_nesterov`, only rows that have a gradient move."""
    state = {"var": var, "m": m, "v": v}
    positions, grad, kept = _without_strays(var, _as_rows(var, grad, indices), indices)
    dense = grad.new_zeros(var.shape).index_add_(0, positions, grad)
    settings = adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    if not use_nesterov:
        apply_rule(rules.adam, state, dense, settings, nesterov=False)
        return var, m, v
    moved = var.clone()
    apply_rule(rules.adam, {**state, "var": moved}, dense, settings, nesterov=True)
    counts = positions.new_zeros(var.shape[0]).index_add_(0, positions, kept.to(torch.int64))
    var.copy_(torch.where(_per_row(counts > 0, var), moved, var))
    return var, m, v
