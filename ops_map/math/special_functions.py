"""Bessel's, the gamma and the other special functions."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, special

from ops_map.checks import as_int, expect_dtype, expect_same_dtype
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, as_inexact
from ops_map.environment import environment
from ops_map.math.arithmetic import of_widened
from ops_map.registry import operation, primitive
from ops_map.signatures import Int, Operand, PositiveInt
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import is_under_transform, leave_graph, opaque

Function = Callable[[Tensor], Tensor]


def _of_floats(function: Function, x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return function(at_least_float32(x)).to(x.dtype)


def _slope_of_j1(x: Tensor) -> Tensor:
    away = torch.where(x == 0, 1, x)
    return torch.where(
        x == 0, 0.5 - 3 / 16 * x * x, _bessel("j0", away) - _bessel("j1", away) / away
    )


#: The Bessel functions that torch cannot differentiate, each with its derivative.
_BESSELS: dict[str, tuple[Function, Function]] = {
    "j0": (special.bessel_j0, lambda x: -_bessel("j1", x)),
    "j1": (special.bessel_j1, _slope_of_j1),
    "y0": (special.bessel_y0, lambda x: -_bessel("y1", x)),
    "y1": (special.bessel_y1, lambda x: _bessel("y0", x) - _bessel("y1", x) / x),
    "k0": (special.modified_bessel_k0, lambda x: -_bessel("k1", x)),
    "k1": (special.modified_bessel_k1, lambda x: -_bessel("k0", x) - _bessel("k1", x) / x),
    "k0e": (special.scaled_modified_bessel_k0, lambda x: _bessel("k0e", x) - _bessel("k1e", x)),
    "k1e": (
        special.scaled_modified_bessel_k1,
        lambda x: _bessel("k1e", x) * (1 - 1 / x) - _bessel("k0e", x),
    ),
}


class _Bessel(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(name: str, x: Tensor) -> Tensor:
        # In float32 torch keeps only five digits near a root.
        return _BESSELS[name][0](x.to(environment.widest_float)).to(x.dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[str, Tensor], output: Tensor) -> None:
        ctx.kind = inputs[0]
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[None, Tensor]:
        return None, dy * _BESSELS[ctx.kind][1](*ctx.saved_tensors).nan_to_num(0, 0, 0)


@opaque
def _bessel(name: str, x: Tensor) -> Tensor:
    """Dynamo would give a backward pass that it traced no derivative of its own."""
    return _Bessel.apply(name, x)


@primitive("BesselI0")
def bessel_i0(x: Tensor) -> Tensor:
    return _of_floats(special.i0, x)


@primitive("BesselI1")
def bessel_i1(x: Tensor) -> Tensor:
    return _of_floats(special.i1, x)


@primitive("BesselJ0", instance="bessel_j0")
def bessel_j0(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("j0", wide), x)


@primitive("BesselJ1", instance="bessel_j1")
def bessel_j1(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("j1", wide), x)


@primitive("BesselY0", instance="bessel_y0")
def bessel_y0(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("y0", wide), x)


@primitive("BesselY1", instance="bessel_y1")
def bessel_y1(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("y1", wide), x)


@primitive("BesselK0", instance="bessel_k0")
def bessel_k0(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("k0", wide), x)


@primitive("BesselK1", instance="bessel_k1")
def bessel_k1(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("k1", wide), x)


@primitive("BesselK0e", instance="bessel_k0e")
def bessel_k0e(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("k0e", wide), x)


@primitive("BesselK1e", instance="bessel_k1e")
def bessel_k1e(x: Tensor) -> Tensor:
    return _of_floats(lambda wide: _bessel("k1e", wide), x)


@primitive("Erfinv", ops="erfinv", method="erfinv", mint="erfinv")
def erfinv(x: Tensor) -> Tensor:
    return torch.erfinv(as_inexact(x))


@primitive("Lgamma", ops="lgamma", method="lgamma")
def lgamma(x: Tensor) -> Tensor:
    return torch.lgamma(as_inexact(x))


@primitive("Digamma", ops="digamma", method="digamma")
def digamma(x: Tensor) -> Tensor:
    return torch.digamma(as_inexact(x))


@primitive("Mvlgamma")
def mvlgamma(x: Tensor, *, p: PositiveInt) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    halves = torch.arange(p, device=x.device, dtype=x.dtype) / 2
    return torch.lgamma(x.unsqueeze(-1) - halves).sum(-1) + p * (p - 1) * math.log(math.pi) / 4


@primitive("MvlgammaGrad", differentiable=False)
def mvlgamma_grad(y_grad: Tensor, x: Tensor, *, p: PositiveInt) -> Tensor:
    return pullback(lambda x: mvlgamma(x, p=p), y_grad, x)[0]


@primitive("IgammaGradA", differentiable=False)
def igamma_grad_a(a: Tensor, x: Tensor) -> Tensor:
    """By a central difference in float64, of whichever of Igamma and Igammac is the smaller."""
    expect_dtype(a, "a", FLOATS)
    shape, point = a.to(environment.widest_float), x.to(environment.widest_float)
    step = shape.sqrt().minimum(shape) * 1e-5
    below = special.gammainc(shape + step, point) - special.gammainc(shape - step, point)
    above = special.gammaincc(shape - step, point) - special.gammaincc(shape + step, point)
    return (torch.where(point < shape, below, above) / (2 * step)).to(a.dtype)


def _incomplete_gamma(a: Tensor, x: Tensor, sign: int) -> Tensor:
    """The lower one, or with a `sign` of -1 the upper. torch has no gradient for `a`."""
    value = (special.gammainc if sign > 0 else special.gammaincc)(a.detach(), x)
    if not (a.requires_grad or is_under_transform()):
        return value
    slope = igamma_grad_a(a.detach(), x.detach()).nan_to_num(0)
    return value + sign * slope * torch.where(a.isfinite(), a - a.detach(), 0)


#: The continued fraction needs about the root of the larger parameter.
_BETA_TERMS = 200


@primitive("Igamma", ops="igamma(input, other)", method="igamma(other)")
def igamma(a: Tensor, x: Tensor) -> Tensor:
    """Unlike in torch, `a` has a gradient."""
    return of_widened(lambda a, x: _incomplete_gamma(a, x, 1), a, x, FLOATS)


@primitive("Igammac", ops="igammac(input, other)", method="igammac(other)")
def igammac(a: Tensor, x: Tensor) -> Tensor:
    """Unlike in torch, `a` has a gradient."""
    return of_widened(lambda a, x: _incomplete_gamma(a, x, -1), a, x, FLOATS)


@primitive("Zeta")
def zeta(x: Tensor, q: Tensor) -> Tensor:
    """torch has no gradient for `x`."""
    return of_widened(special.zeta, x, q, FLOATS)


@primitive("Betainc")
def betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """By a continued fraction, which is exact for parameters up to about 10,000."""
    expect_dtype(x, "x", FLOATS)
    leave_graph()
    p, q, t = [tensor.to(environment.widest_float) for tensor in (a, b, x)]
    mirrored = t > (p + 1) / (p + q + 2)
    p, q, t = torch.where(mirrored, q, p), torch.where(mirrored, p, q), t.where(~mirrored, 1 - t)
    tail = _beta_fraction(p, q, t)
    log = special.xlogy(p, t) + special.xlog1py(q, -t) + (p + q).lgamma() - p.lgamma() - q.lgamma()
    share = log.exp() / p / tail
    return torch.where(mirrored, 1 - share, share).to(x.dtype)


def _beta_fraction(p: Tensor, q: Tensor, t: Tensor) -> Tensor:
    tail = torch.ones_like(t)
    for m in range(_BETA_TERMS, -1, -1):
        tail = 1 - (p + m) * (p + q + m) * t / ((p + 2 * m) * (p + 2 * m + 1)) / tail
        if m:
            tail = 1 + m * (q - m) * t / ((p + 2 * m - 1) * (p + 2 * m)) / tail
    return tail


@primitive("Polygamma")
def polygamma(a: Int, x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.polygamma(as_int(a, "a"), at_least_float32(x)).to(x.dtype)


@primitive("Sinc", ops="sinc", method="sinc", mint="sinc")
def sinc(x: Tensor) -> Tensor:
    return torch.sinc(as_inexact(x))


@primitive("Logit")
def logit(x: Tensor, *, eps: float = -1.0) -> Tensor:
    """A negative `eps` clamps nothing."""
    expect_dtype(x, "x", FLOATS)
    return torch.logit(at_least_float32(x), None if eps < 0 else eps).to(x.dtype)


@primitive("LogitGrad", differentiable=False)
def logit_grad(dy: Tensor, x: Tensor, *, eps: float = -1.0) -> Tensor:
    return pullback(lambda x: logit(x, eps=eps), dy, x)[0]


@operation("LGamma")
def log_gamma(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.lgamma(x)


@operation("DiGamma")
def log_gamma_slope(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.digamma(x)


@operation("IGamma")
def lower_incomplete_gamma(a: Tensor, x: Tensor) -> Tensor:
    """Regularised. Differentiating it for `a` raises NotImplementedError."""
    expect_dtype(a, "a", (torch.float32, torch.float64))
    expect_same_dtype(a, x)
    return torch.where(a > 0, torch.igamma(a, x), math.nan)


@operation("LBeta")
def log_beta(x: Tensor, y: Tensor) -> Tensor:
    """The three terms nearly cancel for large inputs, so they are summed in the widest float."""
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, y)
    a, b = x.to(environment.widest_float), y.to(environment.widest_float)
    return (a.lgamma() + b.lgamma() - (a + b).lgamma()).to(x.dtype)


@operation("mvlgamma", ops="mvlgamma", method="mvlgamma")
def mvlgamma_ext(input: Tensor, p: int) -> Tensor:
    return torch.mvlgamma(input, p)


@operation("i0", ops="i0; bessel_i0(x)", method="i0")
def i0(input: Tensor) -> Tensor:
    return torch.i0(input)


@operation("zeta", ops="zeta")
def zeta_ext(input: Operand, other: Operand) -> Tensor:
    return torch.special.zeta(input, other)


@operation("bessel_i0e", ops="bessel_i0e(x)")
def i0e(x: Tensor) -> Tensor:
    return torch.special.i0e(x)


@operation("bessel_i1", ops="bessel_i1(x)")
def i1(x: Tensor) -> Tensor:
    return torch.special.i1(x)


@operation("bessel_i1e", ops="bessel_i1e(x)")
def i1e(x: Tensor) -> Tensor:
    return torch.special.i1e(x)


@operation("polygamma", ops="polygamma")
def polygamma_ext(n: Int, input: Tensor) -> Tensor:
    """Unlike the primitive, this takes integers."""
    return torch.polygamma(as_int(n, "n"), input)
