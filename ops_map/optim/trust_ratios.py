"""The primitives of LARS and LAMB, which size each layer's step by the norm of its weights."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.buckets import Bucket, map_buckets
from ops_map.checks import expect_dtype, expect_same_dtype, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.optim.rules import apply_rule, as_settings, gradient_descent, working_dtype
from ops_map.registry import operation, primitive
from ops_map.signatures import Operand, Ref


@primitive("LARSUpdate", differentiable=False)
def lars_update(
    weight: Tensor,
    gradient: Tensor,
    norm_weight: Tensor,
    norm_gradient: Tensor,
    weight_decay: Operand,
    learning_rate: Operand,
    *,
    epsilon: float = 1e-05,
    hyperpara: float = 0.001,
    use_clip: bool = False,
) -> Tensor:
    """Gives a new gradient, and writes nothing. The two norms are sums of squares."""
    expect_dtype(weight, "weight", FLOATS)
    expect_same_dtype(weight, gradient)
    expect_shape(gradient, "gradient", weight.shape)
    norms = as_settings(weight, {"norm_weight": norm_weight, "norm_gradient": norm_gradient})
    decay, lr = as_settings(weight, {"weight_decay": weight_decay, "learning_rate": learning_rate})
    ratio = _lars_ratio(norms[0].sqrt(), norms[1].sqrt(), decay, lr, epsilon, hyperpara, use_clip)
    return (ratio * (gradient + decay * weight.to(working_dtype(weight)))).to(weight.dtype)


def _lars_ratio(
    size: Tensor,
    slope: Tensor,
    decay: Tensor,
    lr: Tensor,
    epsilon: float,
    hyperpara: float,
    use_clip: bool,
) -> Tensor:
    ratio = hyperpara * size / (slope + decay * size + epsilon)
    return (ratio / lr).clamp(0, 1) if use_clip else ratio


@operation("LARS", differentiable=False)
def lars_all(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    weight_decay: Operand,
    learning_rate: Operand,
    *,
    epsilon: float,
    hyperpara: float,
    use_clip: bool,
) -> list[Tensor]:
    """`lars_update` for many weights."""
    for weight, gradient in zip(weights, gradients, strict=True):
        expect_dtype(weight, "weight", FLOATS)
        expect_same_dtype(weight, gradient)
        expect_shape(gradient, "gradient", weight.shape)
    settings = {"weight_decay": weight_decay, "learning_rate": learning_rate}

    def adapted(layers: Bucket, weight: Tensor, gradient: Tensor) -> Tensor:
        decay, lr = as_settings(weight, settings)
        var, grad = weight.to(decay.dtype), gradient.to(decay.dtype)
        ratio = _lars_ratio(
            layers.norms(var), layers.norms(grad), decay, lr, epsilon, hyperpara, use_clip
        )
        return (layers.spread(ratio) * (grad + decay * var)).to(weight.dtype)

    return map_buckets(adapted, weights, gradients)


def _lamb_direction(v: Tensor, m: Tensor, grad: Tensor, *settings: Tensor) -> Tensor:
    beta1, sub1, beta2, sub2, epsilon, steps = settings
    mean = m.mul_(beta1).addcmul_(grad, sub1) / (1 - beta1**steps)
    square = v.mul_(beta2).addcmul_(grad * grad, sub2) / (1 - beta2**steps)
    return mean / (square.sqrt() + epsilon)


@primitive("LambApplyOptimizerAssign", differentiable=False)
def lamb_apply_optimizer_assign(
    grad: Tensor,
    v: Ref,
    m: Ref,
    var: Tensor,
    beta1: Operand,
    sub1: Operand,
    beta2: Operand,
    sub2: Operand,
    eps: Operand,
    steps: Operand,
    use_weight: Operand,
    weight_decay: Operand,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the direction and the new moments. `sub1` and `sub2` are one minus each beta."""
    expect_shape(var, "var", v.shape)
    expect_same_dtype(var, v)
    settings = {"beta1": beta1, "sub1": sub1, "beta2": beta2, "sub2": sub2, "eps": eps}
    used, decay = as_settings(var, {"use_weight": use_weight, "weight_decay": weight_decay})
    direction = apply_rule(_lamb_direction, {"v": v, "m": m}, grad, {**settings, "steps": steps})
    return (direction + used * decay * var.to(direction.dtype)).to(var.dtype), v, m


@primitive("LambApplyWeightAssign", differentiable=False)
def lamb_apply_weight_assign(
    w_norm: Operand, g_norm: Operand, lr: Operand, update: Tensor, var: Ref
) -> Tensor:
    """Where either norm is zero, their ratio counts as 1."""
    size, slope, rate = as_settings(var, {"w_norm": w_norm, "g_norm": g_norm, "lr": lr})
    ratio = torch.where((size > 0) & (slope > 0), size / slope, 1)
    apply_rule(gradient_descent, {"var": var}, update, {"lr": ratio * rate})
    return var
