"""The rectifying and shrinking activations that came after MindSpore 1.3."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arithmetic import maximum, minimum
from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS, INEXACT, REALS, as_tensor
from ops_map.registry import operation


@operation("CELU")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.celu(x, alpha)


@operation("SiLU")
def silu(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return F.silu(x)


@operation("Hardtanh")
def hardtanh(x: Tensor, *, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """The slope at either bound is that of a tie in Maximum; in torch it is 0."""
    expect_dtype(x, "x", REALS)
    return minimum(maximum(x, min_val), max_val).to(x.dtype)


@operation("Threshold")
def threshold(x: Tensor, *, threshold: float, value: float) -> Tensor:
    """Unlike in torch, NaN is replaced too."""
    expect_dtype(x, "x", REALS)
    return torch.where(x > threshold, x, as_tensor(value, x.dtype))


@operation("SoftShrink")
def soft_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.softshrink(x, lambd)


@operation("HShrink")
def hard_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.hardshrink(x, lambd)


@operation("RReLU")
def randomized_relu(x: Tensor, *, lower: float, upper: float, training: bool) -> Tensor:
    """Inference takes the middle slope, as documented. MindSpore keeps drawing slopes."""
    expect_dtype(x, "x", FLOATS)
    share = torch.rand_like(x) if training else 0.5
    return torch.where(x < 0, x * (lower + (upper - lower) * share), x)
