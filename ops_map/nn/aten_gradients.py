"""The `*Grad` primitives behind `mint`, which are PyTorch's own backward kernels by other names."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, Number, Reduction
from ops_map.surrogates import at_least_float32
from ops_map.windows import spatial_sizes

aten = torch.ops.aten
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@primitive("EluGradExt")
def elu_grad_ext(
    dout: Tensor, x_or_out: Tensor, alpha: float = 1.0, is_result: bool = False
) -> Tensor:
    return aten.elu_backward(dout, alpha, 1, 1, is_result, x_or_out)


@primitive("SeluGrad")
def selu_grad(gradient: Tensor, result: Tensor) -> Tensor:
    return aten.elu_backward(gradient, _SELU_ALPHA, _SELU_SCALE, 1, True, result)


@primitive("GeluGradExt")
def gelu_grad_ext(
    grad: Tensor, input: Tensor, approximate: Literal["none", "tanh"] = "none"
) -> Tensor:
    return aten.gelu_backward(grad, input, approximate=approximate)


@primitive("GluGrad")
def glu_grad(grads: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return aten.glu_backward(grads, x, axis)


@primitive("HardtanhGrad")
def hardtanh_grad(dout: Tensor, input: Tensor, min_val: Number = -1, max_val: Number = 1) -> Tensor:
    return aten.hardtanh_backward(dout, input, min_val, max_val)


@primitive("HShrinkGrad")
def h_shrink_grad(gradients: Tensor, features: Tensor, *, lambd: float = 0.5) -> Tensor:
    return aten.hardshrink_backward(gradients, features, lambd)


@primitive("LeakyReLUGradExt")
def leaky_relu_grad_ext(
    dy: Tensor, input: Tensor, negative_slope: Number = 0.01, is_result: bool = False
) -> Tensor:
    return torch.where(input > 0, dy, dy * negative_slope)


@primitive("LogSigmoidGrad")
def log_sigmoid_grad(dy: Tensor, input: Tensor, buffer: Index) -> Tensor:
    return dy * torch.sigmoid(-input)


@primitive("MishGradExt")
def mish_grad_ext(dout: Tensor, x: Tensor) -> Tensor:
    bend = F.softplus(x).tanh()
    return dout * (bend + x * x.sigmoid() * (1 - bend * bend))


@primitive("SiLUGrad")
def silu_grad(dout: Tensor, x: Tensor) -> Tensor:
    gate = x.sigmoid()
    return dout * gate * (1 + x * (1 - gate))


@primitive("SoftmaxBackward")
def softmax_backward(dout: Tensor, out: Tensor, dim: int = -1) -> Tensor:
    return (dout - (dout * out).sum(dim, keepdim=True)) * out


@primitive("SoftplusGradExt")
def softplus_grad_ext(dout: Tensor, x: Tensor, beta: Number = 1, threshold: Number = 20) -> Tensor:
    return aten.softplus_backward(dout, x, beta, threshold)


@primitive("ThresholdGrad")
def threshold_grad(grad_output: Tensor, input: Tensor, threshold: float) -> Tensor:
    return aten.threshold_backward(grad_output, input, threshold)


@primitive("BinaryCrossEntropyWithLogitsBackward", differentiable=False)
def binary_cross_entropy_with_logits_backward(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    posWeight: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    def loss(x: Tensor) -> Tensor:
        weights = {"weight": weight, "pos_weight": posWeight}
        return F.binary_cross_entropy_with_logits(x, target, reduction=reduction, **weights)  # type: ignore[arg-type]

    return pullback(loss, grad_output, input)[0]


def _through_reduction(slopes: Tensor, dy: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"'reduction' is 'none', 'mean' or 'sum', not {reduction!r}.")
    return slopes * dy / slopes.numel() if reduction == "mean" else slopes * dy


@primitive("KLDivGrad", differentiable=False)
def kl_div_grad(
    grad_output: Tensor,
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    slopes = torch.broadcast_tensors(-target.exp() if log_target else -target, input)[0]
    if reduction == "batchmean":
        grad_output, reduction = grad_output / len(input), "sum"
    return _through_reduction(slopes, grad_output, reduction).sum_to_size(input.shape)


@primitive("L1LossBackwardExt", differentiable=False)
def l1_loss_backward_ext(
    grad_output: Tensor, input: Tensor, target: Tensor, reduction: Reduction = "mean"
) -> Tensor:
    return _through_reduction((input - target).sign(), grad_output, reduction)


@primitive("MSELossGradExt")
def mse_loss_grad_ext(
    dout: Tensor, x: Tensor, target: Tensor, reduction: Reduction = "mean"
) -> Tensor:
    return _through_reduction(2 * (x - target), dout, reduction)


@primitive("NLLLoss2dGrad", differentiable=False)
def nll_loss_2d_grad(
    loss_grad: Tensor,
    input: Tensor,
    target: Index,
    weight: Tensor,
    reduction: Reduction,
    ignore_index: int,
    total_weight: Tensor,
) -> Tensor:
    def loss(x: Tensor) -> Tensor:
        return F.nll_loss(x, target.long(), weight, ignore_index=ignore_index, reduction=reduction)

    return pullback(loss, loss_grad, input)[0]


@primitive("AdaptiveAvgPool2DGradExt", differentiable=False)
def adaptive_avg_pool_2d_grad_ext(grad_output: Tensor, x: Tensor) -> Tensor:
    sizes = (grad_output.shape[-2], grad_output.shape[-1])
    return pullback(lambda x: F.adaptive_avg_pool2d(x, sizes), grad_output, x)[0]


@primitive("AdaptiveAvgPool3DGradExt", differentiable=False)
def adaptive_avg_pool_3d_grad_ext(input_grad: Tensor, input: Tensor) -> Tensor:
    sizes = (input_grad.shape[-3], input_grad.shape[-2], input_grad.shape[-1])
    return pullback(lambda x: F.adaptive_avg_pool3d(x, sizes), input_grad, input)[0]


@primitive("AvgPool2DGrad", differentiable=False)
def avg_pool_2d_grad(
    grad: Tensor,
    image: Tensor,
    kernel_size: Ints,
    stride: Ints,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    expect_dtype(image, "image", FLOATS)
    given = [as_ints(sizes, "the window") for sizes in (kernel_size, stride, padding)]
    window = [sizes * 2 if len(sizes) == 1 else sizes for sizes in given]
    counting = ceil_mode, count_include_pad, divisor_override
    return aten.avg_pool2d_backward(grad, image, *window, *counting)


@primitive("AvgPool3DGradExt", differentiable=False)
def avg_pool_3d_grad_ext(
    grad: Tensor,
    input: Tensor,
    kernel_size: int | Sequence[int],
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    window = [spatial_sizes(sizes, 3) for sizes in (kernel_size, stride or kernel_size, padding)]
    wide = at_least_float32(grad), at_least_float32(input)
    counting = ceil_mode, count_include_pad, divisor_override
    return aten.avg_pool3d_backward(*wide, *window, *counting).to(grad.dtype)


@primitive(
    "ReflectionPad1DGrad", also=("ReflectionPad2DGrad", "ReflectionPad3DGrad"), differentiable=False
)
def reflection_pad_grad(grad_output: Tensor, input: Tensor, padding: Ints) -> Tensor:
    sides = as_ints(padding, "padding")
    return pullback(lambda x: F.pad(x, sides, "reflect"), grad_output, input)[0]


@primitive(
    "ReplicationPad1DGrad",
    also=("ReplicationPad2DGrad", "ReplicationPad3DGrad"),
    differentiable=False,
)
def replication_pad_grad(grad_output: Tensor, input: Tensor, padding: Ints) -> Tensor:
    sides = as_ints(padding, "padding")
    return pullback(lambda x: F.pad(x, sides, "replicate"), grad_output, input)[0]


@primitive("EmbeddingDenseBackward", differentiable=False)
def embedding_dense_backward(
    grad: Tensor,
    indices: Index,
    num_weights: int,
    padding_idx: int | None = None,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    skipped = -1 if padding_idx is None else padding_idx % num_weights
    return aten.embedding_dense_backward(grad, indices, num_weights, skipped, scale_grad_by_freq)
