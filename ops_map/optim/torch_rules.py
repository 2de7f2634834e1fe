"""The rules of `experimental.optim` and `mint.optim`, which follow PyTorch's formulas.

They are written as `update_rules` says. Each takes the rate and the step's number, from 1.
"""

import torch
from torch import Tensor


def _moments(mean: Tensor, square: Tensor, grad: Tensor, beta1: Tensor, beta2: Tensor) -> None:
    mean.lerp_(grad, 1 - beta1)
    square.lerp_(grad * grad, 1 - beta2)


def sgd(
    var: Tensor,
    accum: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    *,
    momentum: float,
    dampening: float,
    nesterov: bool,
) -> None:
    if momentum:
        accum.copy_(torch.where(step == 1, grad, accum * momentum + grad * (1 - dampening)))
        grad = grad + accum * momentum if nesterov else accum
    var.sub_(lr * grad)


def adam(
    var: Tensor,
    mean: Tensor,
    square: Tensor,
    largest: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
    decoupled_decay: Tensor,
    *,
    amsgrad: bool,
) -> None:
    """Without `amsgrad`, it keeps to the methods of a TensorList."""
    mean.mul_(beta1).addcmul_(grad, 1 - beta1)
    square.mul_(beta2).addcmul_(grad * grad, 1 - beta2)
    square = largest.copy_(torch.maximum(largest, square)) if amsgrad else square
    spread = square.sqrt().mul_((1 - beta2**step).rsqrt()).add_(eps)
    var.mul_(1 - lr * decoupled_decay).sub_((mean / spread).mul_(lr / (1 - beta1**step)))


def adamax(
    var: Tensor,
    mean: Tensor,
    largest: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
) -> None:
    mean.lerp_(grad, 1 - beta1)
    largest.copy_(torch.maximum(largest * beta2, grad.abs() + eps))
    var.sub_(lr / (1 - beta1**step) * mean / largest)


def radam(
    var: Tensor,
    mean: Tensor,
    square: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
) -> None:
    _moments(mean, square, grad, beta1, beta2)
    limit, correction = 2 / (1 - beta2) - 1, 1 - beta2**step
    length = limit - 2 * step * beta2**step / correction
    share = (
        ((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)).abs().sqrt()
    )
    scale = torch.where(length > 5, share * correction.sqrt() / (square.sqrt() + eps), 1)
    var.sub_(lr * mean / (1 - beta1**step) * scale)


def nadam(
    var: Tensor,
    mean: Tensor,
    square: Tensor,
    product: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    eps: Tensor,
    momentum_decay: Tensor,
) -> None:
    now, then = [beta1 * (1 - 0.5 * 0.96 ** (n * momentum_decay)) for n in (step, step + 1)]
    _moments(mean, square, grad, beta1, beta2)
    product.mul_(now)
    direction = grad * (1 - now) / (1 - product) + mean * then / (1 - product * then)
    var.sub_(lr * direction / ((square / (1 - beta2**step)).sqrt() + eps))


def adadelta(
    var: Tensor,
    square: Tensor,
    moved: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    rho: Tensor,
    eps: Tensor,
) -> None:
    move = ((moved + eps) / (square.lerp_(grad * grad, 1 - rho) + eps)).sqrt() * grad
    moved.lerp_(move * move, 1 - rho)
    var.sub_(lr * move)


def adagrad(
    var: Tensor, total: Tensor, grad: Tensor, lr: Tensor, step: Tensor, decay: Tensor, eps: Tensor
) -> None:
    var.sub_(lr / (1 + (step - 1) * decay) * grad / (total.addcmul_(grad, grad).sqrt() + eps))


def rmsprop(
    var: Tensor,
    mean: Tensor,
    square: Tensor,
    moment: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    alpha: Tensor,
    eps: Tensor,
    momentum: Tensor,
    *,
    centered: bool,
) -> None:
    spread = square.lerp_(grad * grad, 1 - alpha)
    spread = spread - mean.lerp_(grad, 1 - alpha).square() if centered else spread
    var.sub_(lr * moment.mul_(momentum).add_(grad / (spread.sqrt() + eps)))


def asgd(
    var: Tensor,
    average: Tensor,
    grad: Tensor,
    lr: Tensor,
    step: Tensor,
    lambd: Tensor,
    alpha: Tensor,
    t0: Tensor,
) -> None:
    rate = lr / (1 + lambd * lr * (step - 1)) ** alpha
    var.mul_(1 - lambd * rate).sub_(rate * grad)
    average.lerp_(var, 1 / (step - 1 - t0).clamp(min=1))
