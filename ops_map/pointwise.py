"""Elementwise functions that later releases added, beyond those of the primitives."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import arithmetic
from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS, INEXACT, as_tensor, promote, result_dtype
from ops_map.generations import means_old
from ops_map.registry import operation
from ops_map.signatures import Operand

#: Functions of one float that are torch's own.
OF_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {
    "deg2rad": torch.deg2rad,
    "digamma": torch.digamma,
    "erfinv": torch.erfinv,
    "exp2": torch.exp2,
    "frac": torch.frac,
    "lgamma": torch.lgamma,
    "log10": torch.log10,
    "log2": torch.log2,
    "rad2deg": torch.rad2deg,
    "silu": F.silu,
    "sinc": torch.sinc,
    "trunc": torch.trunc,
}
#: Functions of two promoted inputs that are torch's own.
OF_PAIRS = {
    "bitwise_left_shift": torch.bitwise_left_shift,
    "bitwise_right_shift": torch.bitwise_right_shift,
    "copysign": torch.copysign,
    "fmax": torch.fmax,
    "fmin": torch.fmin,
    "hypot": torch.hypot,
    "logaddexp": torch.logaddexp,
    "logical_xor": torch.logical_xor,
}


@operation("elementwise function")
def of_floats(x: Tensor, *, name: str) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return OF_FLOATS[name](x)


@operation("elementwise function")
def of_pair(x: Operand, y: Operand, *, name: str) -> Tensor:
    return OF_PAIRS[name](*promote(x, y))


@operation("clamp")
def clamp(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    """Where the bounds cross, the upper one wins. Before 2.0 they take the dtype of x."""
    if low is None and high is None:
        raise ValueError("at least one of the two bounds must be given.")
    dtype = x.dtype
    for bound in (low, high):
        if bound is not None and result_dtype(x, bound) != x.dtype and not means_old("clip_dtype"):
            dtype = torch.promote_types(dtype, result_dtype(x, bound))
    lower, upper = [None if bound is None else as_tensor(bound, dtype) for bound in (low, high)]
    return torch.clamp(x.to(dtype), lower, upper)


@operation("isclose", differentiable=False)
def is_close(x: Tensor, y: Tensor, *, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    return torch.isclose(*promote(x, y), rtol, atol, equal_nan)


@operation("nan_to_num")
def nan_to_num(
    x: Tensor, *, nan: float | None, posinf: float | None, neginf: float | None
) -> Tensor:
    return torch.nan_to_num(x, nan, posinf, neginf)


@operation("lerp")
def lerp(start: Tensor, end: Tensor, weight: Operand) -> Tensor:
    expect_dtype(start, "start", FLOATS)
    return torch.lerp(start, as_tensor(end, start.dtype), as_tensor(weight, start.dtype))


@operation("logit")
def logit(x: Tensor, *, eps: float | None) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.logit(x, None if eps is None or eps < 0 else eps)


@operation("round", differentiable=False)
def round_to(x: Tensor, *, decimals: int) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return torch.round(x, decimals=decimals)


@operation("hardshrink or softshrink")
def shrink(x: Tensor, *, lambd: float, soft: bool) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return (F.softshrink if soft else F.hardshrink)(x, lambd)


DIVISIONS = {None: arithmetic.div, "floor": arithmetic.floor_div, "trunc": arithmetic.truncate_div}
