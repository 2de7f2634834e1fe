"""Primitives for variants of the common optimizers. Rows with a repeated index go in turn."""

from typing import Annotated

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_rank, expect_shape, read
from ops_map.optim import rules
from ops_map.optim.rules import Rule, apply_rule, as_scalar, expect_state
from ops_map.registry import primitive
from ops_map.signatures import Index, Operand, Probability, Ref, non_negative, positive

Many = tuple[Tensor, ...]


def _momentum(
    var: Tensor, accum: Tensor, grad: Tensor, lr: Tensor, momentum: Tensor, *, nesterov: bool
) -> None:
    accum.mul_(momentum).add_(grad)
    var.sub_(lr * (grad + accum * momentum if nesterov else accum))


def _keras_momentum(
    var: Tensor, accum: Tensor, grad: Tensor, lr: Tensor, momentum: Tensor, *, nesterov: bool
) -> None:
    accum.mul_(momentum).sub_(grad * lr)
    var.add_(accum * momentum - grad * lr if nesterov else accum)


def _dual_averaging(
    var: Tensor, sums: Tensor, squares: Tensor, grad: Tensor, *given: Tensor
) -> None:
    lr, l1, l2, step = given
    sums.add_(grad)
    shrunk = sums.sign() * (sums.abs() - l1.clamp(min=0) * step).clamp(min=0)
    var.copy_(-lr * shrunk / (l2 * step * lr + squares.addcmul_(grad, grad).sqrt()))


def _lazy_rms_prop(var: Tensor, ms: Tensor, mom: Tensor, grad: Tensor, *given: Tensor) -> None:
    """The mean square stays where the gradient is 0."""
    lr, rho, momentum, epsilon = given
    rules.rms_prop(var, ms, mom, grad, lr, torch.where(grad == 0, 1, rho), momentum, epsilon)


def _in_turn(
    rule: Rule,
    state: dict[str, Tensor],
    grad: Tensor,
    indices: Tensor,
    settings: dict[str, Operand],
    **flags: bool,
) -> Many:
    var = expect_state(state)
    expect_rank(var, "var", 1, 8)
    expect_rank(indices, "indices", 1)
    expect_shape(grad, "grad", (len(indices), *var.shape[1:]))
    positions, order = checked_indices(indices, len(var)).sort(stable=True)
    turns = torch.arange(len(order), device=var.device) - torch.searchsorted(positions, positions)
    for turn in read(turns.unique()):
        now = positions[turns == turn]
        rows = {name: tensor[now] for name, tensor in state.items()}
        apply_rule(rule, rows, grad[order[turns == turn]], settings, **flags)
        for name, tensor in state.items():
            tensor.index_copy_(0, now, rows[name])
    return tuple(state.values())


@primitive("ApplyAdamWithAmsgradV2", differentiable=False)
def apply_adam_with_amsgrad_v2(
    var: Ref,
    m: Ref,
    v: Ref,
    vhat: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    grad: Tensor,
    *,
    use_locking: bool = False,
) -> Many:
    rate = rules.bias_corrected(lr, beta1_power, beta2_power)
    settings = {"lr": rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
    apply_rule(rules.amsgrad, {"var": var, "m": m, "v": v, "vhat": vhat}, grad, settings)
    return var, m, v, vhat


@primitive("ApplyAdamWithAmsgrad", differentiable=False)
def apply_adam_with_amsgrad(
    var: Ref,
    m: Ref,
    v: Ref,
    vhat: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    grad: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    use_locking: bool = False,
) -> Many:
    settings = (beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    return apply_adam_with_amsgrad_v2(var, m, v, vhat, *settings, grad)


@primitive("ApplyKerasMomentum", differentiable=False)
def apply_keras_momentum(
    var: Ref,
    accum: Ref,
    lr: Operand,
    grad: Tensor,
    momentum: Operand,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Many:
    state, settings = {"var": var, "accum": accum}, {"lr": lr, "momentum": momentum}
    apply_rule(_keras_momentum, state, grad, settings, nesterov=use_nesterov)
    return var, accum


@primitive("ApplyAdagradDA", differentiable=False)
def apply_adagrad_da(
    var: Ref,
    gradient_accumulator: Ref,
    gradient_squared_accumulator: Ref,
    grad: Tensor,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    global_step: Operand,
    *,
    use_locking: bool = False,
) -> Tensor:
    state = {"var": var, "sums": gradient_accumulator, "squares": gradient_squared_accumulator}
    settings = {"lr": lr, "l1": l1, "l2": l2, "global_step": as_scalar(global_step, "global_step")}
    apply_rule(_dual_averaging, state, grad, settings)
    return var


@primitive("SparseApplyAdagradDA", differentiable=False)
def sparse_apply_adagrad_da(
    var: Ref,
    grad_accum: Ref,
    grad_square_accum: Ref,
    grad: Tensor,
    indices: Index,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    global_step: Operand,
    *,
    use_locking: bool = False,
) -> Tensor:
    state = {"var": var, "grad_accum": grad_accum, "grad_square_accum": grad_square_accum}
    settings = {"lr": lr, "l1": l1, "l2": l2, "global_step": global_step}
    return _in_turn(_dual_averaging, state, grad, indices, settings)[0]


@primitive("SparseApplyRMSProp", differentiable=False)
def sparse_apply_rms_prop(
    var: Ref,
    ms: Ref,
    mom: Ref,
    lr: Operand,
    grad: Tensor,
    indices: Index,
    *,
    rho: Probability,
    momentum: Annotated[float, non_negative],
    epsilon: Annotated[float, positive],
    use_locking: bool = False,
) -> Many:
    """The mean square stays where the gradient is 0."""
    settings = {"lr": lr, "rho": rho, "momentum": momentum, "epsilon": epsilon}
    return _in_turn(_lazy_rms_prop, {"var": var, "ms": ms, "mom": mom}, grad, indices, settings)


@primitive("SparseApplyCenteredRMSProp", differentiable=False)
def sparse_apply_centered_rms_prop(
    var: Ref,
    mg: Ref,
    ms: Ref,
    mom: Ref,
    lr: Operand,
    rho: Operand,
    momentum: Operand,
    epsilon: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
) -> Tensor:
    state = {"var": var, "mg": mg, "ms": ms, "mom": mom}
    settings = {"lr": lr, "rho": rho, "momentum": momentum, "epsilon": epsilon}
    return _in_turn(rules.centered_rms_prop, state, grad, indices, settings)[0]


@primitive("SparseApplyMomentum", differentiable=False)
def sparse_apply_momentum(
    var: Ref,
    accum: Ref,
    lr: Operand,
    grad: Tensor,
    indices: Index,
    momentum: Operand,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensor:
    state, settings = {"var": var, "accum": accum}, {"lr": lr, "momentum": momentum}
    return _in_turn(_momentum, state, grad, indices, settings, nesterov=use_nesterov)[0]


@primitive("SparseApplyProximalGradientDescent", differentiable=False)
def sparse_apply_proximal_gradient_descent(
    var: Ref,
    alpha: Operand,
    l1: Operand,
    l2: Operand,
    grad: Tensor,
    indices: Index,
    *,
    use_locking: bool = False,
) -> Tensor:
    settings = {"alpha": alpha, "l1": l1, "l2": l2}
    return _in_turn(rules.proximal_gradient_descent, {"var": var}, grad, indices, settings)[0]


@primitive("SparseApplyAdadelta", differentiable=False)
def sparse_apply_adadelta(
    var: Ref,
    accum: Ref,
    accum_update: Ref,
    lr: Operand,
    rho: Operand,
    grad: Tensor,
    indices: Index,
    *,
    epsilon: Annotated[float, non_negative],
    use_locking: bool = False,
) -> Many:
    state = {"var": var, "accum": accum, "accum_update": accum_update}
    settings = {"lr": lr, "rho": rho, "epsilon": epsilon}
    return _in_turn(rules.adadelta, state, grad, indices, settings)
