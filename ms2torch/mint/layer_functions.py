"""`mint.nn.functional`."""

from typing import Any

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.tables import define
from ms2torch.mint import functions
from ops_map import normalization, rectifiers

_TABLE = """
    adaptive_avg_pool1d(input, output_size); adaptive_avg_pool2d(input, output_size)
    adaptive_avg_pool3d(input, output_size)
    adaptive_max_pool1d(input, output_size, return_indices=False)
    adaptive_max_pool2d(input, output_size, return_indices=False)
    avg_pool1d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True)
    avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True,
        divisor_override=None)
    avg_pool3d(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True,
        divisor_override=None)
    binary_cross_entropy(input, target, weight=None, reduction="mean")
    binary_cross_entropy_with_logits(input, target, weight=None, reduction="mean", pos_weight=None)
    conv1d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)
    conv2d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)
    conv3d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)
    conv_transpose2d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1,
        dilation=1)
    cosine_embedding_loss(input1, input2, target, margin=0.0, reduction="mean")
    embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0,
        scale_grad_by_freq=False)
    fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1); glu(input, dim=-1)
    grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=None)
    group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)
    interpolate(input, size=None, scale_factor=None, mode="nearest", align_corners=None,
        recompute_scale_factor=None)
    kl_div(input, target, reduction="mean", log_target=False)
    layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)
    leaky_relu(input, negative_slope=0.01); linear(input, weight, bias=None)
    log_softmax(input, dim=None, *, dtype=None); logsigmoid(input)
    max_pool2d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False,
        return_indices=False)
    max_unpool2d(input, indices, kernel_size, stride=None, padding=0, output_size=None)
    mse_loss(input, target, reduction="mean"); normalize(input, p=2.0, dim=1, eps=1e-12)
    pad(input, pad, mode="constant", value=None); pixel_shuffle(input, upscale_factor)
    prelu(input, weight); soft_margin_loss(input, target, reduction="mean")
    softmax(input, dim=None, dtype=None)
    unfold(input, kernel_size, dilation=1, padding=0, stride=1)
    hardshrink(input, lambd=0.5); hardsigmoid(input); hardswish(input); mish(input); selu(input)
    l1_loss(input, target, reduction="mean"); softplus(input, beta=1, threshold=20)
    smooth_l1_loss(input, target, reduction="mean", beta=1.0); softshrink(input, lambd=0.5)
    _dropout(input, p, training) = nn.functional.dropout; _elu(input, alpha) = nn.functional.elu
    _dropout2d(input, p, training) = nn.functional.dropout2d
    _hardtanh(input, low, high) = nn.functional.hardtanh
"""
_TORCH: dict[str, Any] = globals()
define(_TORCH, _TABLE, home="nn.functional")
sigmoid, tanh, flatten = [vars(functions)[name] for name in ("sigmoid", "tanh", "flatten")]
upsample = _TORCH["interpolate"]


def _given(input: Any, result: Any, inplace: bool) -> Any:
    return input.copy_(result) if inplace else result


def relu(input: Any, inplace: bool = False) -> Any:
    return _given(input, ops.relu(input), inplace)


def relu6(input: Any, inplace: bool = False) -> Any:
    return hardtanh(input, 0, 6, inplace)


def silu(input: Any, inplace: bool = False) -> Any:
    return _given(input, call(rectifiers.silu, input), inplace)


def elu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Any:
    return _given(input, _TORCH["_elu"](input, alpha), inplace)


def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Any:
    return _given(input, _TORCH["_hardtanh"](input, min_val, max_val), inplace)


def threshold(input: Any, threshold: float, value: float, inplace: bool = False) -> Any:
    return _given(input, ops.threshold(input, threshold, value), inplace)


def dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return _given(input, _TORCH["_dropout"](input, p, training), inplace)


def dropout2d(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    return _given(input, _TORCH["_dropout2d"](input, p, training), inplace)


def _in_place(name: str) -> Any:
    def function(*args: Any, **keywords: Any) -> Any:
        return _TORCH[name](*args, **keywords, inplace=True)

    return function


relu_, elu_, hardtanh_, threshold_ = map(_in_place, ("relu", "elu", "hardtanh", "threshold"))


def gelu(input: Any, *, approximate: str = "none") -> Any:
    return ops.gelu(input, approximate)


def one_hot(tensor: Any, num_classes: int = -1) -> Any:
    depth = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, depth).astype(mstype.int64)


def nll_loss(
    input: Any, target: Any, weight: Any = None, ignore_index: int = -100, reduction: str = "mean"
) -> Any:
    return ops.nll_loss(input, target, weight, ignore_index, reduction)


cross_entropy = ops.cross_entropy


def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    dtype = mstype.float32 if running_mean is None else running_mean.dtype
    ones, zeros = ops.ones(input.shape[1], dtype), ops.zeros(input.shape[1], dtype)
    given = (weight, bias, running_mean, running_var)
    defaults = (ones, zeros, zeros.copy(), ones.copy())
    inputs = [defaults[i] if value is None else value for i, value in enumerate(given)]
    settings = {"epsilon": eps, "data_format": "NCHW"}
    if training:
        return call(normalization.normalize_batch, input, *inputs, momentum=momentum, **settings)
    return call(normalization.normalize_frozen, input, *inputs, **settings)


__all__ = [
    name
    for name, value in list(_TORCH.items())
    if name[0] != "_"
    and getattr(value, "__module__", "").startswith(("ms2torch.mint", "ms2torch.ops."))
]
