"""Activation functions."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arithmetic import maximum, minimum, mul
from ops_map.bit_masks import pack_bits
from ops_map.checks import expect_dtype, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS, INEXACT, REALS, as_tensor
from ops_map.environment import environment
from ops_map.registry import operation, primitive
from ops_map.signatures import AxisTuple, one_of
from ops_map.torch_private import is_exporting, is_under_transform
from ops_map.unary import at_least_float32

#: Up to this size, one call of a slow kernel takes less than two of fast ones.
_FEW = 256
_ZERO = torch.zeros((), dtype=torch.float32, device="cpu")
_SELU_SCALE = 1.0507009873554805


@primitive("ReLU", plain="F.relu(x)")
def relu(x: Tensor) -> Tensor:
    """On the CPU target NaN becomes 0, as in MindSpore; some published networks rely on it."""
    if not x.dtype.is_floating_point:
        return torch.relu(x) if x.dtype.is_signed else x.clone()
    target = environment.target
    if not (target == "CPU" or (target is None and x.is_cpu)) or is_exporting():
        return torch.relu(x)
    if torch.compiler.is_dynamo_compiling() or is_under_transform():
        return torch.where(x > 0, x, 0)
    if x.ndim and x.numel() <= _FEW and x.is_cpu and not x.requires_grad:
        return torch.fmax(_ZERO, x)
    # Eagerly `where` is ten times slower. The gradient reads this result, and so follows it.
    result = torch.relu(x)
    result.data.nan_to_num_(0, math.inf)
    return result


@primitive("Sigmoid", plain="torch.sigmoid(x)")
def sigmoid(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.sigmoid(x)


@primitive("Tanh", plain="torch.tanh(x)")
def tanh(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.tanh(x)


@primitive(
    "Softmax", plain="... if known(isinstance(axis, (tuple, list))) else logits.softmax(dim=axis)"
)
def softmax(logits: Tensor, *, axis: AxisTuple = -1) -> Tensor:
    """Several axes are normalised together, as on Ascend."""
    expect_dtype(logits, "logits", FLOATS)
    axes = normalize_axes(axis, logits)
    if not axes:
        raise ValueError("'axis' must name at least one axis.")
    if len(axes) == 1:
        return torch.softmax(logits, axes[0])
    wide = at_least_float32(logits)
    return torch.exp(wide - torch.logsumexp(wide, axes, keepdim=True)).to(logits.dtype)


@primitive("LogSoftmax", plain="logits.log_softmax(dim=axis)")
def log_softmax(logits: Tensor, *, axis: int = -1) -> Tensor:
    expect_dtype(logits, "logits", FLOATS)
    return torch.log_softmax(logits, normalize_axis(axis, logits))


def mask_block(x: Tensor) -> int:
    """How many channels share one block of ReLUV2's mask."""
    return 32 if x.element_size() == 1 else 16


@primitive("ReLUV2")
def relu_v2(x: Tensor) -> tuple[Tensor, Tensor]:
    """Also gives which inputs are positive, as bits in blocks of channels."""
    expect_rank(x, "x", 4)
    expect_dtype(x, "x", REALS)
    y = relu(x)
    block = mask_block(x)
    positive = F.pad(y.to(torch.bool), (0, 0, 0, 0, 0, -x.shape[1] % block))
    blocks = positive.unflatten(1, (positive.shape[1] // block, block))
    return y, pack_bits(blocks.movedim(2, -1))


@primitive("ReLU6", plain="F.relu6(x)")
def relu6(x: Tensor) -> Tensor:
    """The slope at exactly 6 is 1. In torch, and for MindSpore's GPU target, it is 0."""
    expect_dtype(x, "x", FLOATS)
    if environment.target == "GPU":
        return F.relu6(x)
    return torch.where(x == 6, x, F.relu6(x))


@operation("LeakyReLU")
def leaky_relu(x: Tensor, *, alpha: float = 0.2) -> Tensor:
    """`alpha` is first cast to the dtype of `x`, and the slope at 0 is that of a tie in Maximum."""
    expect_dtype(x, "x", REALS)
    scaled = mul(x, as_tensor(alpha, x.dtype))
    return maximum(scaled, x) if alpha <= 1 else minimum(scaled, x)


@primitive("PReLU")
def prelu(x: Tensor, weight: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    expect_dtype(weight, "weight", FLOATS)
    expect_rank(weight, "weight", 1)
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.shape[0] not in (1, channels):
        raise ValueError(
            f"'weight' has {weight.shape[0]} slopes for an input of shape {tuple(x.shape)}.\n"
            f"Give one slope, or one for each of the {channels} channels."
        )
    return F.prelu(x, weight.to(x.dtype))


@primitive("Elu")
def elu(x: Tensor, *, alpha: Annotated[float, one_of(1.0)] = 1.0) -> Tensor:
    """MindSpore allows no other `alpha` than 1."""
    expect_dtype(x, "x", FLOATS)
    return F.elu(x, alpha)


@primitive("SeLU")
def selu(x: Tensor) -> Tensor:
    """The slope at 0 is the one from the right."""
    expect_dtype(x, "x", FLOATS)
    return torch.where(x == 0, x * _SELU_SCALE, F.selu(x))


@primitive("GeLU", also=("Gelu",), plain="F.gelu(x, approximate='tanh')")
def gelu(x: Tensor) -> Tensor:
    """The tanh approximation, which is not torch's default."""
    expect_dtype(x, "x", FLOATS)
    return F.gelu(x, approximate="tanh")


@operation("GELU")
def exact_gelu(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.gelu(x)


@primitive("FastGeLU", also=("FastGelu",))
def fast_gelu(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    wide = at_least_float32(x)
    return (wide * torch.sigmoid(1.702 * wide)).to(x.dtype)


@primitive("Softplus", plain="F.softplus(x)")
def softplus(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    # Past torch's default threshold of 20, float64 can still tell the result from x.
    return F.softplus(x, threshold=40)


@primitive("Softsign")
def softsign(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.softsign(x)


@primitive("Mish")
def mish(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.mish(x)


@primitive("HSigmoid", plain="F.hardsigmoid(x)")
def h_sigmoid(x: Tensor) -> Tensor:
    """Unlike torch's hardsigmoid, it has a second derivative."""
    expect_dtype(x, "x", FLOATS)
    return ((F.hardtanh(at_least_float32(x), -3.0, 3.0) + 3) / 6).to(x.dtype)


@primitive("HSwish", plain="F.hardswish(x)")
def h_swish(x: Tensor) -> Tensor:
    """The slopes at -3 and 3 are the outer ones, 0 and 1. MindSpore 2.10 takes the inner ones."""
    expect_dtype(x, "x", FLOATS)
    return F.hardswish(x)


@operation("LogSigmoid")
def log_sigmoid(x: Tensor) -> Tensor:
    """Stays finite for very negative inputs, where MindSpore overflows."""
    return -softplus(-x)
