"""The `*Grad` primitives of elementwise functions and activations.

One that is given the forward input `x` is derived from the forward function. One that is given
only the forward output `y` cannot be, and states its formula. The order of inputs varies.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.bit_masks import unpack_bits
from ops_map.checks import (
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    normalize_axis,
)
from ops_map.derivatives import pullback
from ops_map.dtypes import INEXACT, NUMBERS, WIDE_UNSIGNED, is_inexact, widen
from ops_map.environment import environment
from ops_map.math import arithmetic, unary
from ops_map.nn import activations
from ops_map.registry import primitive
from ops_map.signatures import Index, Many


def _expect_alike(x: Tensor, dy: Tensor) -> None:
    expect_dtype(dy, "dy", NUMBERS)
    expect_same_dtype(x, dy)
    expect_shape(dy, "dy", x.shape)


def _as_float(x: Tensor) -> Tensor:
    return unary.at_least_float32(x) if is_inexact(x.dtype) else x.to(environment.widest_float)


def _from_input(forward: Callable[[Tensor], Tensor], x: Tensor, dy: Tensor) -> Tensor:
    _expect_alike(x, dy)
    return pullback(forward, _as_float(dy), _as_float(x))[0].to(x.dtype)


def _from_output(formula: Callable[[Tensor, Tensor], Tensor], y: Tensor, dy: Tensor) -> Tensor:
    _expect_alike(y, dy)
    return formula(_as_float(y), _as_float(dy)).to(y.dtype)


@primitive("AbsGrad")
def abs_grad(x: Tensor, dy: Tensor) -> Tensor:
    return _from_input(unary.abs_, x, dy)


@primitive("ACosGrad")
def acos_grad(x: Tensor, dy: Tensor) -> Tensor:
    return _from_input(unary.acos, x, dy)


@primitive("AsinGrad")
def asin_grad(x: Tensor, dy: Tensor) -> Tensor:
    return _from_input(unary.asin, x, dy)


@primitive("AtanGrad")
def atan_grad(x: Tensor, dy: Tensor) -> Tensor:
    return _from_input(unary.atan, x, dy)


@primitive("ReLU6Grad")
def relu6_grad(dy: Tensor, x: Tensor) -> Tensor:
    return _from_input(activations.relu6, x, dy)


@primitive("FastGeLUGrad")
def fast_gelu_grad(dy: Tensor, x: Tensor) -> Tensor:
    return _from_input(activations.fast_gelu, x, dy)


@primitive("HSwishGrad")
def h_swish_grad(dy: Tensor, x: Tensor) -> Tensor:
    return _from_input(activations.h_swish, x, dy)


@primitive("HSigmoidGrad")
def h_sigmoid_grad(dy: Tensor, x: Tensor) -> Tensor:
    return _from_input(activations.h_sigmoid, x, dy)


@primitive("SoftplusGrad")
def softplus_grad(dy: Tensor, x: Tensor) -> Tensor:
    return _from_input(activations.softplus, x, dy)


@primitive("GeLUGrad")
def gelu_grad(dy: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`y` is the forward output, which the gradient does not depend on."""
    return _from_input(activations.gelu, x, dy)


@primitive("PReLUGrad")
def prelu_grad(dy: Tensor, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    expect_dtype(x, "x", INEXACT)
    _expect_alike(x, dy)
    dx, dweight = pullback(activations.prelu, _as_float(dy), _as_float(x), _as_float(weight))
    return dx.to(x.dtype), dweight.to(weight.dtype)


def _of_extreme(
    forward: Callable[..., Tensor], x: Tensor, y: Tensor, dy: Tensor, grad_x: bool, grad_y: bool
) -> tuple[Tensor, Tensor]:
    expect_same_dtype(x, y)
    expect_shape(dy, "dy", torch.broadcast_shapes(x.shape, y.shape))
    first, second = _as_float(x), _as_float(y)
    for_x, for_y = pullback(forward, dy.to(first.dtype), first, second)
    return (
        for_x.to(x.dtype) if grad_x else torch.zeros_like(x),
        for_y.to(y.dtype) if grad_y else torch.zeros_like(y),
    )


@primitive("MaximumGrad")
def maximum_grad(
    x: Tensor, y: Tensor, dy: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> tuple[Tensor, Tensor]:
    """A gradient that is not asked for is zero."""
    return _of_extreme(arithmetic.maximum, x, y, dy, grad_x, grad_y)


@primitive("MinimumGrad")
def minimum_grad(
    x: Tensor, y: Tensor, dy: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> tuple[Tensor, Tensor]:
    """A gradient that is not asked for is zero."""
    return _of_extreme(arithmetic.minimum, x, y, dy, grad_x, grad_y)


@primitive("AcoshGrad")
def acosh_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: dy / torch.sinh(y).conj(), y, dy)


@primitive("AsinhGrad")
def asinh_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: dy / torch.cosh(y).conj(), y, dy)


@primitive("ReciprocalGrad")
def reciprocal_grad(y: Tensor, dy: Tensor) -> Tensor:
    return inv_grad(y.conj(), dy)


@primitive("InvGrad")
def inv_grad(y: Tensor, dy: Tensor) -> Tensor:
    """Unlike ReciprocalGrad, it does not conjugate a complex `y`."""
    return _from_output(lambda y, dy: -dy * y * y, y, dy)


@primitive("RsqrtGrad")
def rsqrt_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: -0.5 * dy * y.conj() * y.conj() * y.conj(), y, dy)


@primitive("SqrtGrad")
def sqrt_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: dy / (2 * y.conj()), y, dy)


@primitive("SigmoidGrad")
def sigmoid_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: dy * y.conj() * (1 - y.conj()), y, dy)


@primitive("TanhGrad")
def tanh_grad(y: Tensor, dy: Tensor) -> Tensor:
    return _from_output(lambda y, dy: dy * (1 - y * y), y, dy)


@primitive("EluGrad")
def elu_grad(dy: Tensor, y: Tensor) -> Tensor:
    return _from_output(lambda y, dy: torch.where(y > 0, dy, dy * (y + 1)), y, dy)


@primitive("SoftmaxGrad")
def softmax_grad(y: Tensor, dy: Tensor) -> Tensor:
    """Along the last axis."""
    return _from_output(lambda y, dy: y * (dy - (y * dy).sum(-1, keepdim=True)), y, dy)


@primitive("LogSoftmaxGrad")
def log_softmax_grad(y: Tensor, dy: Tensor, *, axis: int = -1) -> Tensor:
    axis = normalize_axis(axis, y)
    return _from_output(lambda y, dy: dy - torch.exp(y) * dy.sum(axis, keepdim=True), y, dy)


@primitive("ReluGrad")
def relu_grad(dy: Tensor, y: Tensor) -> Tensor:
    _expect_alike(y, dy)
    return torch.where(widen(y) > 0, widen(dy, modular=True), 0).to(dy.dtype)


@primitive("ReluGradV2")
def relu_grad_v2(dy: Tensor, mask: Index) -> Tensor:
    """`mask` is the second result of ReLUV2."""
    expect_rank(dy, "dy", 4)
    expect_dtype(mask, "mask", (torch.uint8,))
    batch, channels, height, width = dy.shape
    block = activations.mask_block(dy)
    expect_shape(mask, "mask", (batch, (channels + block - 1) // block, height, width, block // 8))
    positive = unpack_bits(mask).flatten(-2).movedim(-1, 2).flatten(1, 2)[:, :channels]
    return relu_grad(dy, positive.to(dy.dtype))


def _choosing(takes_first: Tensor, x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor) -> Many:
    chosen = torch.where(takes_first, widen(dx1), widen(dx2)).to(dx1.dtype)
    return torch.zeros_like(x1), torch.zeros_like(x2), chosen


@primitive("MinimumGradGrad", differentiable=False, hosted=WIDE_UNSIGNED)
def minimum_grad_grad(x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor) -> Many:
    return _choosing(widen(x1) <= widen(x2), x1, x2, dx1, dx2)


@primitive("MaximumGradGrad", differentiable=False, hosted=WIDE_UNSIGNED)
def maximum_grad_grad(
    x1: Tensor, x2: Tensor, dx1: Tensor, dx2: Tensor, *, grad_x: bool = True, grad_y: bool = True
) -> Many:
    return _choosing(widen(x1) >= widen(x2), x1, x2, dx1 * grad_x, dx2 * grad_y)


@primitive("SoftShrinkGrad")
def soft_shrink_grad(dy: Tensor, x: Tensor, *, lambd: float = 0.5) -> Tensor:
    return torch.where(x.abs() > lambd, dy, 0)
