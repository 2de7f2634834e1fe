"""The update rules that have no primitive of their own. They are written as `update_rules` says."""

import torch
from torch import Tensor

from ops_map.buckets import Bucket
from ops_map.update_rules import by_layer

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
