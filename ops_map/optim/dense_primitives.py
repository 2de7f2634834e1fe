"""Optimizers' primitives for dense gradients.

Updates happen one at a time, so `use_locking` changes nothing. Half precision is computed in
float32 and rounded once.
"""

import torch
from torch import Tensor

from ops_map.checks import expect_shape
from ops_map.generations import means_old
from ops_map.optim import rules
from ops_map.optim.rules import apply_rule, as_scalar, as_settings
from ops_map.registry import primitive
from ops_map.signatures import Operand, Ref

Two = tuple[Tensor, Tensor]
Three = tuple[Tensor, Tensor, Tensor]


@primitive("ApplyMomentum", differentiable=False)
def apply_momentum(
    variable: Ref,
    accumulation: Ref,
    learning_rate: Operand,
    gradient: Tensor,
    momentum: Operand,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> Tensor:
    """`use_nesterov` works as documented, though MindSpore's CPU kernel ignores it.

    No kernel of MindSpore 1.x reads `gradient_scale`, so there it changes nothing.
    """
    if gradient_scale != 1 and not means_old("gradient_scale"):
        raise NotImplementedError(
            "'gradient_scale' is not supported: MindSpore's own kernels disagree on it.\n"
            "Multiply the gradient yourself."
        )
    expect_shape(accumulation, "accumulation", variable.shape)
    expect_shape(gradient, "gradient", variable.shape)
    settings = as_scalar(learning_rate, "learning_rate"), as_scalar(momentum, "momentum")
    rules.momentum_descent(variable, accumulation, gradient, *settings, nesterov=use_nesterov)
    return variable


@primitive("FusedWeightScaleApplyMomentum", differentiable=False)
def fused_weight_scale_apply_momentum(
    weight_decay: Operand,
    scale: Operand,
    variable: Ref,
    accumulation: Ref,
    learning_rate: Operand,
    gradient: Tensor,
    momentum: Operand,
) -> Tensor:
    """The scale applies to the decay as well as to the gradient."""
    expect_shape(gradient, "gradient", variable.shape)
    decay, factor = as_settings(variable, {"weight_decay": weight_decay, "scale": scale})
    gradient = (variable * decay + gradient) * factor
    return apply_momentum(variable, accumulation, learning_rate, gradient, momentum)


def _check_sgd(*, dampening: float, weight_decay: float, nesterov: bool) -> None:
    if nesterov and dampening != 0:
        raise ValueError(f"with 'nesterov', 'dampening' must be 0, not {dampening}.")


@primitive("SGD", differentiable=False, check=_check_sgd)
def sgd(
    parameters: Ref,
    gradient: Tensor,
    learning_rate: Operand,
    accum: Ref,
    momentum: Operand,
    stat: Ref,
    *,
    dampening: float = 0.0,
    weight_decay: float = 0.0,
    nesterov: bool = False,
) -> Tensor:
    """`stat` marks the first step. With no momentum, it and `accum` stay as they are."""
    state = {"parameters": parameters, "accum": accum, "stat": stat}
    settings = {"learning_rate": learning_rate, "weight_decay": weight_decay, "momentum": momentum}
    flags = {"dampening": dampening, "nesterov": nesterov, "decays": weight_decay > 0}
    apply_rule(rules.sgd, state, gradient, settings, **flags)
    return parameters


@primitive("ApplyRMSProp", differentiable=False)
def apply_rms_prop(
    var: Ref,
    mean_square: Ref,
    moment: Ref,
    learning_rate: Operand,
    grad: Tensor,
    decay: Operand,
    momentum: Operand,
    epsilon: Operand,
    *,
    use_locking: bool = False,
) -> Tensor:
    """Unlike in torch, epsilon is under the root and the moment includes the learning rate."""
    state = {"var": var, "mean_square": mean_square, "moment": moment}
    settings = {"lr": learning_rate, "decay": decay, "momentum": momentum, "epsilon": epsilon}
    apply_rule(rules.rms_prop, state, grad, settings)
    return var


@primitive("ApplyCenteredRMSProp", differentiable=False)
def apply_centered_rms_prop(
    var: Ref,
    mean_gradient: Ref,
    mean_square: Ref,
    moment: Ref,
    grad: Tensor,
    learning_rate: Operand,
    decay: Operand,
    momentum: Operand,
    epsilon: Operand,
    *,
    use_locking: bool = False,
) -> Tensor:
    """As in the CPU kernel, an element whose variance is not positive stays where it is."""
    state = {"var": var, "mean_grad": mean_gradient, "mean_square": mean_square, "moment": moment}
    settings = {"lr": learning_rate, "decay": decay, "momentum": momentum, "epsilon": epsilon}
    apply_rule(rules.centered_rms_prop, state, grad, settings)
    return var


def adam_settings(
    var: Tensor,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
) -> dict[str, Operand]:
    given = {"lr": lr, "beta1_power": beta1_power, "beta2_power": beta2_power}
    rate = rules.bias_corrected(*as_settings(var, given))
    return {"lr": rate, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}


@primitive("Adam", differentiable=False)
def adam(
    var: Ref,
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    gradient: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Three:
    """`use_nesterov` works as documented, though MindSpore's GPU kernel ignores it."""
    settings = adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    apply_rule(rules.adam, {"var": var, "m": m, "v": v}, gradient, settings, nesterov=use_nesterov)
    return var, m, v


@primitive("AdamNoUpdateParam", differentiable=False)
def adam_no_update_param(
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    gradient: Tensor,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
) -> Tensor:
    """Updates the moments, and gives what Adam would add to the variable."""
    settings = adam_settings(m, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    change = torch.zeros_like(m)
    state = {"m": m, "v": v}
    rules.expect_state(state)
    apply_rule(rules.adam, {"change": change, **state}, gradient, settings, nesterov=use_nesterov)
    return change


@primitive("AdamWeightDecay", differentiable=False)
def adam_weight_decay(
    var: Ref,
    m: Ref,
    v: Ref,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    decay: Operand,
    gradient: Tensor,
    *,
    use_locking: bool = False,
) -> Three:
    """Unlike torch's AdamW, it has no bias correction."""
    settings = {"lr": lr, "decay": decay, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
    apply_rule(rules.adam_weight_decay, {"var": var, "m": m, "v": v}, gradient, settings)
    return var, m, v


@primitive("ApplyAdaMax", differentiable=False)
def apply_ada_max(
    var: Ref,
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    grad: Tensor,
) -> Three:
    """Unlike in torch, epsilon is not kept in `v`."""
    settings = {"lr": lr, "beta1_power": beta1_power, "beta1": beta1, "beta2": beta2}
    apply_rule(rules.ada_max, {"var": var, "m": m, "v": v}, grad, {**settings, "epsilon": epsilon})
    return var, m, v


@primitive("ApplyAdadelta", differentiable=False)
def apply_adadelta(
    var: Ref,
    accum: Ref,
    accum_update: Ref,
    lr: Operand,
    rho: Operand,
    epsilon: Operand,
    grad: Tensor,
) -> Three:
    state = {"var": var, "accum": accum, "accum_update": accum_update}
    apply_rule(rules.adadelta, state, grad, {"lr": lr, "rho": rho, "epsilon": epsilon})
    return var, accum, accum_update


@primitive("ApplyAdagrad", differentiable=False)
def apply_adagrad(
    var: Ref, accum: Ref, lr: Operand, grad: Tensor, *, update_slots: bool = True
) -> Two:
    """Only on the CPU target is there an epsilon, which is under the root."""
    flags = {"update_slots": update_slots, "floor": rules.adagrad_floor()}
    apply_rule(rules.adagrad, {"var": var, "accum": accum}, grad, {"lr": lr}, **flags)
    return var, accum


@primitive("ApplyAdagradV2", differentiable=False)
def apply_adagrad_v2(
    var: Ref, accum: Ref, lr: Operand, grad: Tensor, *, epsilon: float, update_slots: bool = True
) -> Two:
    flags = {"update_slots": update_slots, "epsilon": epsilon}
    apply_rule(rules.adagrad, {"var": var, "accum": accum}, grad, {"lr": lr}, **flags)
    return var, accum


@primitive("ApplyProximalAdagrad", differentiable=False)
def apply_proximal_adagrad(
    var: Ref,
    accum: Ref,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    grad: Tensor,
    *,
    use_locking: bool = False,
) -> Two:
    """As in every MindSpore kernel, l1 and l2 are scaled by the adapted rate, not by `lr`."""
    settings = {"lr": lr, "l1": l1, "l2": l2}
    apply_rule(rules.proximal_adagrad, {"var": var, "accum": accum}, grad, settings)
    return var, accum


@primitive("ApplyAddSign", differentiable=False)
def apply_add_sign(
    var: Ref, m: Ref, lr: Operand, alpha: Operand, sign_decay: Operand, beta: Operand, grad: Tensor
) -> Two:
    settings = {"lr": lr, "alpha": alpha, "sign_decay": sign_decay, "beta": beta}
    apply_rule(rules.sign_descent, {"var": var, "m": m}, grad, settings, power=False)
    return var, m


@primitive("ApplyPowerSign", differentiable=False)
def apply_power_sign(
    var: Ref,
    m: Ref,
    lr: Operand,
    logbase: Operand,
    sign_decay: Operand,
    beta: Operand,
    grad: Tensor,
) -> Two:
    settings = {"lr": lr, "logbase": logbase, "sign_decay": sign_decay, "beta": beta}
    apply_rule(rules.sign_descent, {"var": var, "m": m}, grad, settings, power=True)
    return var, m


@primitive("ApplyGradientDescent", differentiable=False)
def apply_gradient_descent(var: Ref, alpha: Operand, delta: Tensor) -> Tensor:
    apply_rule(rules.gradient_descent, {"var": var}, delta, {"alpha": alpha})
    return var


@primitive("ApplyProximalGradientDescent", differentiable=False)
def apply_proximal_gradient_descent(
    var: Ref, alpha: Operand, l1: Operand, l2: Operand, delta: Tensor
) -> Tensor:
    settings = {"alpha": alpha, "l1": l1, "l2": l2}
    apply_rule(rules.proximal_gradient_descent, {"var": var}, delta, settings)
    return var


@primitive("ApplyFtrl", differentiable=False)
def apply_ftrl(
    var: Ref,
    accum: Ref,
    linear: Ref,
    grad: Tensor,
    lr: Operand,
    l1: Operand,
    l2: Operand,
    lr_power: Operand,
    *,
    use_locking: bool = False,
) -> Tensor:
    """`l1` shrinks toward zero as documented. MindSpore's CPU kernel loses its sign."""
    settings = {"lr": lr, "l1": l1, "l2": l2, "lr_power": lr_power}
    apply_rule(rules.ftrl, {"var": var, "accum": accum, "linear": linear}, grad, settings)
    return var
