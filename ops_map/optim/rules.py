"""Optimizers' arithmetic, which dense primitives, sparse primitives and `nn` all share.

A rule takes a variable and its state, then a gradient, a learning rate and other 0-d settings, all
of one dtype. It updates the variable and the state in place. On an accelerator each of those is
a bucket of many tensors, so a rule works element by element unless it is marked `by_layer`. The
rules of Momentum, Adam, RMSProp and Adagrad also run on whole lists, so they keep to the methods of
`tensor_lists.TensorList`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from ops_map.buckets import Bucket, buckets
from ops_map.checks import expect_dtype, expect_shape
from ops_map.dtypes import FLOATS, REALS, as_tensor
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.registry import operation
from ops_map.signatures import Operand, Refs

Rule = Callable[..., Any]


def as_scalar(value: Operand, name: str, dtype: torch.dtype | None = None) -> Tensor:
    value = as_tensor(value, dtype)
    if value.numel() != 1:
        raise ValueError(f"'{name}' must be one number, but has shape {tuple(value.shape)}.")
    return value.reshape(()) if value.ndim else value


def working_dtype(variable: Tensor) -> torch.dtype:
    """Half precision is too narrow for a squared gradient or an epsilon."""
    return torch.float64 if variable.dtype == torch.float64 else torch.float32


def as_settings(variable: Tensor, settings: dict[str, Operand]) -> list[Tensor]:
    dtype = working_dtype(variable)
    return [as_scalar(value, name, dtype) for name, value in settings.items()]


def expect_state(state: dict[str, Tensor]) -> Tensor:
    """The first of `state`, whose shape the others have."""
    first = next(iter(state.values()))
    for name, tensor in state.items():
        expect_dtype(tensor, name, FLOATS)
        expect_shape(tensor, name, first.shape)
    return first


def run_rule(
    rule: Rule, state: Sequence[Tensor], gradient: Tensor, settings: Sequence[Tensor], **flags: Any
) -> Any:
    dtype = working_dtype(state[0])
    expect_dtype(gradient, "gradient", REALS)
    expect_shape(gradient, "gradient", state[0].shape)
    working = [as_tensor(tensor, dtype) for tensor in state]
    result = rule(*working, as_tensor(gradient, dtype), *settings, **flags)
    for tensor, updated in zip(state, working, strict=True):
        if tensor.dtype != dtype:
            tensor.copy_(updated)
    return result


def apply_rule(
    rule: Rule,
    state: dict[str, Tensor],
    gradient: Tensor,
    settings: dict[str, Operand],
    **flags: Any,
) -> Any:
    """Check a primitive's inputs, which are keyed by their names, and run `rule` on them."""
    scalars = as_settings(expect_state(state), settings)
    return run_rule(rule, list(state.values()), gradient, scalars, **flags)


@operation("Optimizer", differentiable=False)
def update_all(
    states: Refs,
    gradients: Sequence[Tensor],
    settings: Sequence[Operand],
    *,
    rule: Any,
    flags: Any,
) -> None:
    """Run `rule` on many variables. `states` holds the variables, then each kind of state."""
    lists: Any = states
    scalars: dict[torch.dtype, list[Tensor]] = {}
    for variable, gradient in zip(lists[0], gradients, strict=True):
        expect_shape(gradient, "gradient", variable.shape)
    layout = getattr(rule, "layout", None)
    for bucket in buckets(*lists, gradients, stacked=layout == "stacked"):
        state = [bucket.join(tensors) for tensors in lists]
        dtype = state[0].dtype
        if dtype not in scalars:
            expect_dtype(state[0], "parameter", FLOATS)
            wide = working_dtype(state[0])
            scalars[dtype] = [as_scalar(value, "learning_rate", wide) for value in settings]
        given = flags if layout is None else {**flags, "layers": bucket}
        run_rule(rule, state, bucket.join(gradients), scalars[dtype], **given)
        for tensors, updated in zip(lists, state, strict=True):
            bucket.write_back(tensors, updated)


def by_layer(layout: Literal["end to end", "stacked"]) -> Callable[[Rule], Rule]:
    """Mark a rule that must tell one variable from the next. It is given their `layers`."""

    def mark(rule: Rule) -> Rule:
        rule.layout = layout  # type: ignore[attr-defined]
        return rule

    return mark


def _average(mean: Tensor, value: Tensor, decay: Tensor) -> Tensor:
    return mean.mul_(decay).addcmul_(value, 1 - decay)


def momentum_descent(
    var: Tensor, accum: Tensor, grad: Tensor, lr: Tensor, momentum: Tensor, *, nesterov: bool
) -> None:
    step = accum.mul_(momentum).add_(grad)
    var.sub_((grad.add(step.mul(momentum)) if nesterov else step).mul(lr))


def sgd(
    var: Tensor,
    accum: Tensor,
    stat: Tensor,
    grad: Tensor,
    lr: Tensor,
    decay: Tensor,
    momentum: Tensor,
    *,
    dampening: float,
    nesterov: bool,
    decays: bool,
) -> None:
    """Where `stat` is positive this is the first step, whose gradient is not dampened."""
    if decays:
        grad = torch.addcmul(grad, var, decay)
    moving = momentum > 0
    velocity = torch.where(stat > 0, grad, (accum * momentum).add_(grad, alpha=1 - dampening))
    accum.copy_(torch.where(moving, velocity, accum))
    stat.masked_fill_(moving, 0)
    step = torch.addcmul(grad, velocity, momentum) if nesterov else velocity
    var.sub_(torch.where(moving, step, grad).mul_(lr))


def rms_prop(
    var: Tensor,
    mean_square: Tensor,
    moment: Tensor,
    grad: Tensor,
    lr: Tensor,
    decay: Tensor,
    momentum: Tensor,
    epsilon: Tensor,
) -> None:
    spread = _average(mean_square, grad * grad, decay).add(epsilon)
    var.sub_(moment.mul_(momentum).addcdiv_(grad.mul(lr), spread.sqrt_()))


def centered_rms_prop(
    var: Tensor,
    mean_gradient: Tensor,
    mean_square: Tensor,
    moment: Tensor,
    grad: Tensor,
    lr: Tensor,
    decay: Tensor,
    momentum: Tensor,
    epsilon: Tensor,
) -> None:
    mean = _average(mean_gradient, grad, decay)
    spread = _average(mean_square, grad * grad, decay) - mean * mean + epsilon
    step = moment * momentum + grad * lr / spread.sqrt()
    skipped = spread <= 0
    moment.copy_(torch.where(skipped, moment, step))
    var.sub_(step.masked_fill_(skipped, 0))


@operation("Adam", differentiable=False)
def bias_corrected(lr: Operand, beta1_power: Operand, beta2_power: Operand) -> Tensor:
    """Adam's step size. Unlike in torch, epsilon is left out of the correction."""
    first = 1 - as_scalar(beta1_power, "beta1_power")
    return as_scalar(lr, "lr") * (1 - as_scalar(beta2_power, "beta2_power")).sqrt() / first


def adam_direction(
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    *,
    nesterov: bool = False,
    peak: Tensor | None = None,
) -> Tensor:
    """Update the moments. With `peak`, the largest second moment so far is the one used."""
    m, v = _average(m, grad, beta1), _average(v, grad * grad, beta2)
    if peak is not None:
        v = peak.copy_(torch.maximum(peak, v))
    if nesterov:
        m = _average(m.clone(), grad, beta1)
    return m / v.sqrt().add_(epsilon)


def adam(
    var: Tensor, m: Tensor, v: Tensor, grad: Tensor, lr: Tensor, *settings: Tensor, nesterov: bool
) -> None:
    var.sub_(adam_direction(m, v, grad, *settings, nesterov=nesterov).mul_(lr))


def amsgrad(
    var: Tensor, m: Tensor, v: Tensor, peak: Tensor, grad: Tensor, lr: Tensor, *settings: Tensor
) -> None:
    var.sub_(adam_direction(m, v, grad, *settings, peak=peak).mul_(lr))


def adam_weight_decay(
    var: Tensor, m: Tensor, v: Tensor, grad: Tensor, lr: Tensor, decay: Tensor, *settings: Tensor
) -> None:
    var.sub_(adam_direction(m, v, grad, *settings).addcmul_(var, decay).mul_(lr))


def ada_max(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    lr: Tensor,
    beta1_power: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
) -> None:
    v.copy_(torch.maximum(v * beta2, grad.abs()))
    var.sub_(lr / (1 - beta1_power) * _average(m, grad, beta1) / (v + epsilon))


def adadelta(
    var: Tensor,
    accum: Tensor,
    accum_update: Tensor,
    grad: Tensor,
    lr: Tensor,
    rho: Tensor,
    epsilon: Tensor,
) -> None:
    _average(accum, grad * grad, rho)
    step = (accum_update + epsilon).sqrt() * grad / (accum + epsilon).sqrt()
    _average(accum_update, step * step, rho)
    var.sub_(lr * step)


def adagrad_floor() -> float:
    """What the dense CPU kernel adds under the root, so that a zero accumulator gives no NaN."""
    if environment.target in ("GPU", "Ascend"):
        return 0.0
    return 1e-6 if is_before("adagrad_floor") else 1e-8


def adagrad(
    var: Tensor,
    accum: Tensor,
    grad: Tensor,
    lr: Tensor,
    *,
    update_slots: bool,
    floor: float = 0.0,
    epsilon: float = 0.0,
) -> None:
    if update_slots:
        accum.addcmul_(grad, grad)
    root = accum.add(floor).sqrt_()
    var.addcdiv_(grad.mul(-lr), root.add_(epsilon) if epsilon else root)


def gradient_descent(var: Tensor, grad: Tensor, lr: Tensor) -> None:
    var.sub_(lr * grad)


def proximal_gradient_descent(
    var: Tensor, grad: Tensor, lr: Tensor, l1: Tensor, l2: Tensor
) -> None:
    moved = var - lr * grad
    shrunk = moved.sign() * (moved.abs() - lr * l1.clamp(min=0)).clamp(min=0)
    var.copy_(shrunk / (1 + lr * l2))


def proximal_adagrad(
    var: Tensor, accum: Tensor, grad: Tensor, lr: Tensor, l1: Tensor, l2: Tensor
) -> None:
    proximal_gradient_descent(var, grad, lr * accum.addcmul_(grad, grad).rsqrt(), l1, l2)


def sign_descent(
    var: Tensor,
    m: Tensor,
    grad: Tensor,
    lr: Tensor,
    base: Tensor,
    sign_decay: Tensor,
    beta: Tensor,
    *,
    power: bool,
) -> None:
    agreement = sign_decay * grad.sign() * _average(m, grad, beta).sign()
    var.sub_(lr * ((base * agreement).exp() if power else base + agreement) * grad)


def ftrl(
    var: Tensor,
    accum: Tensor,
    linear: Tensor,
    grad: Tensor,
    lr: Tensor,
    l1: Tensor,
    l2: Tensor,
    lr_power: Tensor,
    *,
    l2_shrinkage: float = 0.0,
) -> None:
    before = accum.pow(-lr_power)
    after = accum.addcmul_(grad, grad).pow(-lr_power)
    if l2_shrinkage:
        grad = grad + 2 * l2_shrinkage * var
    linear.add_(grad - (after - before) / lr * var)
    solved = (linear.sign() * l1 - linear) / (after / lr + 2 * l2)
    var.copy_(torch.where(linear.abs() > l1, solved, 0))


#: The least that AdaFactor divides by, and keeps as a mean square.
_TINY = 1e-30


@by_layer("end to end")
def lamb(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    lr: Tensor,
    decay: Tensor,
    decay_in_ratio: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    step: Tensor,
    *,
    ascend: bool,
    layers: Bucket,
) -> None:
    """Except on Ascend, the trust ratio is at most 10 and has its epsilon under the root."""
    mean = m.lerp_(grad, 1 - beta1) / (1 - beta1**step)
    square = v.lerp_(grad * grad, 1 - beta2) / (1 - beta2**step)
    direction = mean / (square.sqrt() + epsilon) + decay * var
    size = layers.norms(var)
    if ascend:
        slope = layers.norms(direction)
        ratio = torch.where((size > 0) & (slope > 0), size / slope, 1)
    else:
        slope = layers.norms(mean * (square + epsilon).rsqrt() + decay_in_ratio * var)
        ratio = torch.where((size > 0) & (layers.norms(grad) > 0), size / slope, 1).clamp(0, 10)
    var.sub_(layers.spread(ratio * lr) * direction)


@by_layer("end to end")
def asgd(
    var: Tensor,
    mu: Tensor,
    eta: Tensor,
    average: Tensor,
    grad: Tensor,
    lr: Tensor,
    lambd: Tensor,
    alpha: Tensor,
    t0: Tensor,
    step: Tensor,
    *,
    layers: Bucket,
) -> None:
    """`eta` and `mu` are left as the next step will use them."""
    rate, share = layers.spread(torch.where(step == 1, lr, eta)), layers.spread(mu)
    var.mul_(1 - lambd * rate).sub_(rate * grad)
    average.copy_(torch.where(share == 1, var, average + (var - average) * share))
    eta.copy_(lr / (1 + lambd * lr * step) ** alpha)
    mu.copy_(1 / (step - t0).clamp(min=1))


def rprop(
    var: Tensor,
    previous: Tensor,
    size: Tensor,
    grad: Tensor,
    lr: Tensor,
    shrink: Tensor,
    grow: Tensor,
    smallest: Tensor,
    largest: Tensor,
    step: Tensor,
) -> None:
    """An element whose gradient has changed its sign rests for this step."""
    agreement = grad * previous
    factor = torch.where(agreement > 0, grow, torch.where(agreement < 0, shrink, 1))
    size.copy_((torch.where(step == 1, lr, size) * factor).clamp(smallest, largest))
    previous.copy_(torch.where(agreement < 0, 0, grad))
    var.sub_(previous.sign() * size)


def _root_mean_square(x: Tensor, layers: Bucket) -> Tensor:
    axes = list(range(layers.leading, x.ndim))
    return x.square().mean(axes, keepdim=True).sqrt() if axes else x.abs()


@by_layer("stacked")
def ada_factor(
    var: Tensor,
    moment: Tensor,
    rows: Tensor,
    columns: Tensor,
    squares: Tensor,
    grad: Tensor,
    lr: Tensor,
    decay: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    least_scale: Tensor,
    threshold: Tensor,
    *,
    scale_parameter: bool,
    first_moment: bool,
    layers: Bucket,
) -> None:
    """With two axes or more, only the means over each of the last two are kept."""
    square = grad * grad + epsilon

    def blend(mean: Tensor, value: Tensor) -> Tensor:
        return mean.mul_(beta2).addcmul_(value, 1 - beta2)

    if var.ndim - layers.leading > 1:
        blend(rows, square.mean(-1))
        blend(columns, square.mean(-2)).clamp_(min=_TINY)
        shares = rows / rows.mean(-1, keepdim=True).clamp(min=_TINY)
        spread = (shares.sqrt().unsqueeze(-1) * columns.sqrt().unsqueeze(-2)).clamp(min=_TINY)
    else:
        spread = blend(squares, square).clamp_(min=_TINY).sqrt()
    if scale_parameter:
        lr = lr * torch.maximum(least_scale, _root_mean_square(var, layers))
    update = grad / spread
    update = update * (lr / (_root_mean_square(update, layers) / threshold).clamp(min=1))
    if first_moment:
        update = moment.mul_(beta1).addcmul_(update, 1 - beta1)
    var.sub_(update + var * decay * lr)
