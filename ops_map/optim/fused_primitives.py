"""2.x's primitives that take a whole step of AdamW, LAMB or Adafactor."""

import torch
from torch import Tensor

from ops_map.buckets import Bucket
from ops_map.checks import expect_dtype, expect_shape
from ops_map.dtypes import FLOATS, as_tensor
from ops_map.environment import environment
from ops_map.optim import rules, torch_rules
from ops_map.optim.dense_primitives import Three, adam_weight_decay
from ops_map.optim.rules import apply_rule, as_scalar, as_settings, working_dtype
from ops_map.registry import primitive
from ops_map.signatures import Operand, Ref


def _alone(var: Tensor) -> Bucket:
    return Bucket([0], [var.numel()], stacked=False)


def _divided(gradient: Tensor, global_norm: Operand, least: float) -> Tensor:
    """A norm below `least` counts as 1."""
    norm = as_scalar(global_norm, "global_norm", torch.float32)
    return gradient.to(working_dtype(gradient)) / torch.where(norm < least, 1, norm)


@primitive("FusedCastAdamWeightDecay", differentiable=False)
def fused_cast_adam_weight_decay(
    var: Ref,
    m: Ref,
    v: Ref,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    decay: Operand,
    gradient: Tensor,
    global_norm: Operand = 1.0,
    *,
    use_locking: bool = False,
) -> Three:
    gradient = _divided(gradient, global_norm, 1e-10)
    return adam_weight_decay(var, m, v, lr, beta1, beta2, epsilon, decay, gradient)


@primitive("AdamW", differentiable=False)
def adam_w(
    var: Ref,
    m: Ref,
    v: Ref,
    max_v: Ref,
    gradient: Tensor,
    step: Operand,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    decay: Operand,
    eps: Operand,
    amsgrad: bool = False,
    maximize: bool = False,
) -> Three:
    """`step` counts the steps before this one."""
    # Without `amsgrad`, callers pass `v` or any other tensor for `max_v`.
    state = {"var": var, "m": m, "v": v, "max_v": max_v if amsgrad else torch.empty_like(v)}
    settings = {"lr": lr, "step": step + 1, "beta1": beta1, "beta2": beta2, "eps": eps}
    gradient = -gradient if maximize else gradient
    apply_rule(torch_rules.adam, state, gradient, {**settings, "decay": decay}, amsgrad=amsgrad)
    return var, m, v


@primitive("ApplyAdamW", differentiable=False)
def apply_adam_w(
    var: Ref,
    m: Ref,
    v: Ref,
    beta1_power: Operand,
    beta2_power: Operand,
    lr: Operand,
    weight_decay: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    grad: Tensor,
    max_grad_norm: Tensor | None = None,
    amsgrad: bool = False,
    maximize: bool = False,
) -> Three:
    """The powers are those of the step before this one."""
    if amsgrad:
        raise NotImplementedError("'amsgrad' must be False, as on Ascend.")

    def rule(var: Tensor, m: Tensor, v: Tensor, grad: Tensor, *settings: Tensor) -> None:
        power1, power2, lr, decay, beta1, beta2, epsilon = settings
        mean = m.lerp_(grad, 1 - beta1) / (1 - power1 * beta1)
        square = v.lerp_(grad * grad, 1 - beta2) / (1 - power2 * beta2)
        var.mul_(1 - lr * decay).sub_(lr * mean / (square.sqrt() + epsilon))

    settings = {"beta1_power": beta1_power, "beta2_power": beta2_power, "lr": lr}
    settings |= {"weight_decay": weight_decay, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
    apply_rule(rule, {"var": var, "m": m, "v": v}, -grad if maximize else grad, settings)
    return var, m, v


@primitive("Lamb", differentiable=False)
def lamb(
    var: Ref,
    m: Ref,
    v: Ref,
    lr: Operand,
    beta1: Operand,
    beta2: Operand,
    epsilon: Operand,
    decay: Operand,
    global_step: Operand,
    gradient: Tensor,
) -> Tensor:
    """`global_step` counts this step too."""
    settings = {"lr": lr, "decay": decay, "decay_in_ratio": decay, "beta1": beta1, "beta2": beta2}
    settings |= {"epsilon": epsilon, "global_step": global_step}
    state, ascend = {"var": var, "m": m, "v": v}, environment.target == "Ascend"
    apply_rule(rules.lamb, state, gradient, settings, ascend=ascend, layers=_alone(var))
    return var


@primitive("FusedAdaFactor", also=("FusedAdaFactorWithGlobalNorm",), differentiable=False)
def fused_ada_factor(
    epsilon: Tensor | tuple[float, float],
    clip_threshold: Operand,
    beta1: Operand,
    beta2: Operand,
    weight_decay: Operand,
    learning_rate: Operand,
    gradient: Tensor,
    param: Ref,
    exp_avg: Ref,
    exp_avg_sq_row: Ref,
    exp_avg_sq_col: Ref,
    exp_avg_sq: Ref,
    global_norm: Operand = 1.0,
    *,
    enable_scale_parameter: bool = False,
    enable_first_moment: bool = False,
    enable_weight_decay: bool = False,
) -> Tensor:
    """State that this parameter does not need may have any shape."""
    expect_dtype(param, "param", FLOATS)
    if param.ndim > 1:
        expect_shape(exp_avg_sq_row, "exp_avg_sq_row", param.shape[:-1])
        expect_shape(exp_avg_sq_col, "exp_avg_sq_col", param.shape[:-2] + param.shape[-1:])
    settings = {"learning_rate": learning_rate, "weight_decay": weight_decay * enable_weight_decay}
    settings |= {"beta1": beta1, "beta2": beta2, "epsilon[0]": epsilon[0], "epsilon[1]": epsilon[1]}
    rules.run_rule(
        rules.ada_factor,
        (param, exp_avg, exp_avg_sq_row, exp_avg_sq_col, exp_avg_sq),
        _divided(as_tensor(gradient), global_norm, 1e-30),
        as_settings(param, {**settings, "clip_threshold": clip_threshold}),
        scale_parameter=enable_scale_parameter,
        first_moment=enable_first_moment,
        layers=_alone(param),
    )
    return param
