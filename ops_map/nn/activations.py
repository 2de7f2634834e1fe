"""Activation functions."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.bit_masks import pack_bits
from ops_map.checks import expect_dtype, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS, INEXACT, REALS, as_inexact, as_tensor
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.math.arithmetic import maximum, minimum, mul
from ops_map.math.unary import at_least_float32
from ops_map.registry import operation, primitive
from ops_map.signatures import AxisTuple, non_negative, one_of
from ops_map.torch_private import is_exporting, is_under_transform

#: Up to this size, one call of a slow kernel takes less than two of fast ones.
_FEW = 256
_ZERO = torch.zeros((), dtype=torch.float32, device="cpu")
_SELU_SCALE = 1.0507009873554805


@primitive("ReLU", also=("ReLUV3",), plain="F.relu(x)", instance="relu(x|input)", sparse="relu")
def relu(x: Tensor) -> Tensor:
    """NaN becomes 0 on the CPU target, and on GPU before 2.0. Published networks rely on it."""
    if not x.dtype.is_floating_point:
        return torch.relu(x) if x.dtype.is_signed else x.clone()
    target = environment.target or ("CPU" if x.is_cpu else "GPU" if x.is_cuda else None)
    if not (target == "CPU" or (target == "GPU" and is_before("relu_nan"))) or is_exporting():
        return torch.relu(x)
    if torch.compiler.is_dynamo_compiling() or is_under_transform():
        return torch.where(x > 0, x, 0)
    if x.ndim and x.numel() <= _FEW and x.is_cpu and not x.requires_grad:
        return torch.fmax(_ZERO, x)
    # Eagerly `where` is ten times slower. The gradient reads this result, and so follows it.
    result = torch.relu(x)
    (result.data if result.requires_grad else result).nan_to_num_(0, math.inf)
    return result


@primitive(
    "Sigmoid",
    plain="torch.sigmoid(x)",
    instance="sigmoid(input|input_x)",
    method="sigmoid",
    sparse="sigmoid",
)
def sigmoid(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.sigmoid(x)


@primitive(
    "Tanh", plain="torch.tanh(x)", instance="tanh(input|input_x)", method="tanh", sparse="tanh"
)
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


@primitive("LogSoftmax", plain="logits.log_softmax(dim=axis)", ops="log_softmax(logits, axis=-1)")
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


@primitive("ReLU6", instance="relu6", sparse="relu6")
def relu6(x: Tensor) -> Tensor:
    """The slope at exactly 6 is 1. In torch, and for MindSpore's GPU target, it is 0."""
    expect_dtype(x, "x", FLOATS)
    if environment.target == "GPU":
        return F.relu6(x)
    return torch.where(x == 6, x, F.relu6(x))


@operation("LeakyReLU", ops="leaky_relu(input, alpha=0.2)")
def leaky_relu(x: Tensor, *, alpha: float = 0.2) -> Tensor:
    """`alpha` is first cast to the dtype of `x`, and the slope at 0 is that of a tie in Maximum."""
    expect_dtype(x, "x", REALS)
    scaled = mul(x, as_tensor(alpha, x.dtype))
    return maximum(scaled, x) if alpha <= 1 else minimum(scaled, x)


@primitive("PReLU", instance="prelu(input, weight)")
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


@primitive("SeLU", instance="selu(input_x)")
def selu(x: Tensor) -> Tensor:
    """The slope at 0 is the one from the right. For integers the result is truncated.

    MindSpore's CPU kernel truncates the constants too, which leaves a ReLU.
    """
    expect_dtype(x, "x", (*FLOATS, torch.int8, torch.int32))
    if not x.is_floating_point():
        return F.selu(x.to(environment.widest_float)).to(torch.int64).to(x.dtype)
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


@primitive("FastGeLU", also=("FastGelu",), instance="fast_gelu")
def fast_gelu(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    wide = at_least_float32(x)
    return (wide * torch.sigmoid(1.702 * wide)).to(x.dtype)


@primitive("Softplus", plain="F.softplus(x)")
def softplus(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    # Past torch's default threshold of 20, float64 can still tell the result from x.
    return F.softplus(x, threshold=40)


@primitive("Softsign", instance="softsign", sparse="softsign")
def softsign(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.softsign(x)


@primitive("Mish", instance="mish", mint_nn="mish")
def mish(x: Tensor) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.mish(x)


@primitive(
    "HSigmoid", plain="F.hardsigmoid(x)", instance="hardsigmoid(input)", mint_nn="hardsigmoid"
)
def h_sigmoid(x: Tensor) -> Tensor:
    """Unlike torch's hardsigmoid, it has a second derivative."""
    expect_dtype(x, "x", FLOATS)
    return ((F.hardtanh(at_least_float32(x), -3.0, 3.0) + 3) / 6).to(x.dtype)


@primitive("HSwish", instance="hardswish(input)")
def h_swish(x: Tensor) -> Tensor:
    """From 2.7 the slopes at -3 and 3 are the inner ones; in torch they are the outer ones."""
    expect_dtype(x, "x", FLOATS)
    if not (x.requires_grad or is_under_transform()) or is_before("hswish_kink"):
        return F.hardswish(x)
    wide = x.float() if x.element_size() == 2 else x
    return (wide * (wide + 3).clamp(0, 6) / 6).to(x.dtype)


@operation("LogSigmoid", ops="logsigmoid(x)", mint_nn="logsigmoid")
def log_sigmoid(x: Tensor) -> Tensor:
    """Stays finite for very negative inputs, where MindSpore overflows."""
    return -softplus(-x)


@operation(
    "softplus",
    ops="softplus(input, beta=1, threshold=20)",
    mint_nn="softplus(input, beta=1, threshold=20)",
)
def softplus_ext(x: Tensor, *, beta: float, threshold: float) -> Tensor:
    expect_dtype(x, "input", FLOATS)
    return F.softplus(x, beta, threshold)


@primitive("CeLU", ops="celu(x, alpha=1.0)")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.celu(x, alpha)


@primitive("SiLU", plain="F.silu(x)")
def silu(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return F.silu(x)


@operation("silu", ops="silu(input|x)", method="silu")
def promoting_silu(x: Tensor) -> Tensor:
    """Unlike the layer, the function takes integers."""
    return F.silu(as_inexact(x))


@operation("Hardtanh", ops="hardtanh(input, min_val=-1.0, max_val=1.0)")
def hardtanh(x: Tensor, *, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """The slope at either bound is that of a tie in Maximum; in torch it is 0."""
    expect_dtype(x, "x", REALS)
    return minimum(maximum(x, min_val), max_val).to(x.dtype)


@operation("Threshold", ops="threshold(input, thr, value)")
def threshold(x: Tensor, *, threshold: float, value: float) -> Tensor:
    """Unlike in torch, NaN is replaced too."""
    expect_dtype(x, "x", REALS)
    return torch.where(x > threshold, x, as_tensor(value, x.dtype))


@primitive("SoftShrink")
def soft_shrink(x: Tensor, *, lambd: Annotated[float, non_negative] = 0.5) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.softshrink(x, lambd)


@primitive("HShrink")
def hard_shrink(x: Tensor, *, lambd: float = 0.5) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.hardshrink(x, lambd)


@operation("RReLU")
def randomized_relu(x: Tensor, *, lower: float, upper: float, training: bool) -> Tensor:
    """Inference takes the middle slope, as documented. MindSpore keeps drawing slopes."""
    expect_dtype(x, "x", FLOATS)
    share = torch.rand_like(x) if training else 0.5
    return torch.where(x < 0, x * (lower + (upper - lower) * share), x)


@operation("tanhshrink", ops="tanhshrink")
def tanhshrink(input: Tensor) -> Tensor:
    return F.tanhshrink(input)


@operation("gumbel_softmax", ops="gumbel_softmax")
def gumbel_softmax(logits: Tensor, tau: float = 1.0, hard: bool = False, dim: int = -1) -> Tensor:
    """torch's own draws by `exponential_`, which gives other numbers once it is fused."""
    expect_dtype(logits, "logits", FLOATS)
    wide = at_least_float32(logits)
    uniform = torch.rand(wide.shape, dtype=wide.dtype, device=wide.device)
    noise = -(-uniform.clamp(min=torch.finfo(wide.dtype).tiny).log()).log()
    soft = ((wide + noise) / tau).softmax(dim)
    if hard:
        chosen = torch.zeros_like(soft).scatter(dim, soft.argmax(dim, keepdim=True), 1.0)
        soft = chosen + (soft - soft.detach())
    return soft.to(logits.dtype)


@operation("softmin", ops="softmin(x, axis=-1, *, dtype=None)")
def softmin(x: Tensor, axis: int = -1, *, dtype: torch.dtype | None = None) -> Tensor:
    return F.softmin(x, dim=axis, dtype=dtype)


@operation("sigmoid", mint="sigmoid")
def sigmoid_ext(input: Tensor) -> Tensor:
    return torch.sigmoid(input)


@operation("tanh", mint="tanh")
def tanh_ext(input: Tensor) -> Tensor:
    return torch.tanh(input)


@operation("softmax", mint="softmax")
def softmax_ext(input: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Tensor:
    return torch.softmax(input, dim, dtype=dtype)


@operation("glu", mint_nn="glu")
def glu(input: Tensor, dim: int = -1) -> Tensor:
    return F.glu(input, dim=dim)


@operation("leaky_relu", mint_nn="leaky_relu")
def leaky_relu_ext(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    return F.leaky_relu(input, negative_slope=negative_slope)


@operation("log_softmax", mint_nn="log_softmax")
def log_softmax_ext(
    input: Tensor, dim: int | None = None, *, dtype: torch.dtype | None = None
) -> Tensor:
    return F.log_softmax(input, dim=dim, dtype=dtype)


@operation("prelu", mint_nn="prelu")
def prelu_ext(input: Tensor, weight: Tensor) -> Tensor:
    return F.prelu(input, weight)


@operation("softmax", mint_nn="softmax")
def implicit_softmax(
    input: Tensor, dim: int | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    return F.softmax(input, dim=dim, dtype=dtype)


@operation("hardshrink", mint_nn="hardshrink")
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return F.hardshrink(input, lambd=lambd)


@operation("hardswish", mint_nn="hardswish")
def hardswish(input: Tensor) -> Tensor:
    return F.hardswish(input)


@operation("selu", mint_nn="selu")
def selu_ext(input: Tensor) -> Tensor:
    return F.selu(input)


@operation("softshrink", mint_nn="softshrink")
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    return F.softshrink(input, lambd=lambd)


@operation("elu")
def elu_ext(input: Tensor, alpha: float) -> Tensor:
    return F.elu(input, alpha)


@operation("hardtanh")
def hardtanh_ext(input: Tensor, min_val: float, max_val: float) -> Tensor:
    return F.hardtanh(input, min_val, max_val)
