"""`mint.nn.functional`."""

from typing import Any

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.tensor import Tensor
from ms2torch.mint.generated import broadcast_to, clamp, flatten, sigmoid, tanh
from ms2torch.mint.nn import generated
from ms2torch.mint.nn.generated import *  # noqa: F403
from ops_map.nn import activations
from ops_map.nn.batch_norm import normalize_batch, normalize_frozen
from ops_map.random import variates

__all__ = [
    "batch_norm", "broadcast_to", "clamp", "cross_entropy", "dropout", "dropout2d", "elu", "elu_",
    "flatten", "gelu", "hardtanh", "hardtanh_", "nll_loss", "one_hot", "relu", "relu6", "relu_",
    "sigmoid", "sigmoid_", "silu", "tanh", "threshold", "threshold_", "upsample",
]  # fmt: skip
__all__ += generated.__all__

upsample = generated.interpolate


def _given(input: Tensor, result: Any, inplace: bool) -> Any:
    return input.copy_(result) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _given(input, ops.relu(input), inplace)


def relu6(input: Tensor, inplace: bool = False) -> Any:
    return hardtanh(input, 0, 6, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _given(input, call(activations.silu, input), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Any:
    return _given(input, call(activations.elu_ext, input, alpha), inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Any:
    return _given(input, call(activations.hardtanh_ext, input, min_val, max_val), inplace)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Any:
    return _given(input, ops.threshold(input, threshold, value), inplace)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return _given(input, call(variates.dropout, input, p, training), inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return _given(input, ops.dropout2d(input, p, training), inplace)


def relu_(input: Tensor) -> Tensor:
    return relu(input, inplace=True)


def silu_(input: Tensor) -> Tensor:
    return silu(input, inplace=True)


def sigmoid_(input: Tensor) -> Tensor:
    return input.copy_(sigmoid(input))


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(input, alpha, inplace=True)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    return hardtanh(input, min_val, max_val, inplace=True)


def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    return input.copy_(ops.threshold(input, threshold, value))


def gelu(input: Tensor, *, approximate: str = "none") -> Any:
    return ops.gelu(input, approximate)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Any:
    depth = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, depth).astype(mstype.int64)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


cross_entropy = ops.cross_entropy


def batch_norm(
    input: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    dtype = mstype.float32 if running_mean is None else running_mean.dtype
    ones, zeros = ops.ones(input.shape[1], dtype), ops.zeros(input.shape[1], dtype)
    given = (weight, bias, running_mean, running_var)
    defaults = (ones, zeros, zeros.copy(), ones.copy())
    inputs = [defaults[i] if value is None else value for i, value in enumerate(given)]
    settings = {"epsilon": eps, "data_format": "NCHW"}
    if training:
        return call(normalize_batch, input, *inputs, momentum=momentum, **settings)
    return call(normalize_frozen, input, *inputs, **settings)
