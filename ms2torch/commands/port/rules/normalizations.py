"""Normalisation layers."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import fill, initialized
from ms2torch.commands.port.rules.stand_ins import known
from ms2torch.commands.port.rules.windows import _channels_first


def _scaled(layer: Any, gamma_init: Any, beta_init: Any, affine: Any) -> Any:
    """Without `affine`, MindSpore's layer still has its weights, and does not train them."""
    weight = None if known(gamma_init in ("ones", 1)) else gamma_init
    bias = None if known(beta_init in ("zeros", 0)) else beta_init
    layer = initialized(layer, weight=weight, bias=bias)
    return layer if known(affine) else layer.requires_grad_(affine)


def with_statistics(layer: Any, mean: Any, variance: Any) -> Any:
    fill(layer.running_mean, mean)
    fill(layer.running_var, variance)
    return layer


def _normalize(layer: Any, is_by_batch: bool, x: Tensor) -> Tensor:
    is_alone = is_by_batch and x.numel() == x.shape[1]  # One value has no variance to keep.
    kept: Any = (None, None) if is_alone else (layer.running_mean, layer.running_var)
    settings: Any = (is_by_batch, layer.momentum, layer.eps, torch.backends.cudnn.enabled)
    return torch.batch_norm(x, layer.weight, layer.bias, *kept, *settings)


def pinned(layer: Any, use_batch_statistics: bool | None) -> Any:
    """True or False chooses the statistics whatever the mode."""
    if use_batch_statistics is not None:
        layer.forward = partial(_normalize, layer, use_batch_statistics)
    return layer


def _batch_norm(layer: Any, affine: Any, inits: Any, use_batch_statistics: Any) -> Any:
    layer = _scaled(layer, inits[0], inits[1], affine)
    if not known(inits[2] in ("zeros", 0) and inits[3] in ("ones", 1)):
        layer = with_statistics(layer, inits[2], inits[3])
    return pinned(layer, use_batch_statistics)


def batch_norm1d(
    num_features: Any,
    eps: Any = 1e-5,
    momentum: Any = 0.9,
    affine: Any = True,
    gamma_init: Any = "ones",
    beta_init: Any = "zeros",
    moving_mean_init: Any = "zeros",
    moving_var_init: Any = "ones",
    use_batch_statistics: Any = None,
) -> nn.BatchNorm1d:
    inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
    layer = nn.BatchNorm1d(num_features, eps=eps, momentum=1 - momentum).eval()
    return _batch_norm(layer, affine, inits, use_batch_statistics)


def batch_norm2d(
    num_features: Any,
    eps: Any = 1e-5,
    momentum: Any = 0.9,
    affine: Any = True,
    gamma_init: Any = "ones",
    beta_init: Any = "zeros",
    moving_mean_init: Any = "zeros",
    moving_var_init: Any = "ones",
    use_batch_statistics: Any = None,
    data_format: Any = "NCHW",
) -> nn.BatchNorm2d:
    inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
    layer = nn.BatchNorm2d(num_features, eps=eps, momentum=1 - momentum).eval()
    return _batch_norm(_channels_first(layer, data_format), affine, inits, use_batch_statistics)


class LayerNormFrom(nn.LayerNorm):
    """Normalises over the axes from `begin` on, which its weights need not cover."""

    def __init__(self, shape: Any, begin: int, eps: float) -> None:
        super().__init__(shape, eps)
        self.begin = begin

    def forward(self, x: Tensor) -> Tensor:
        y = nn.functional.layer_norm(x, x.shape[self.begin :], eps=self.eps)
        return y * self.weight + self.bias


def layer_norm(
    normalized_shape: Any,
    begin_norm_axis: Any = -1,
    begin_params_axis: Any = -1,
    gamma_init: Any = "ones",
    beta_init: Any = "zeros",
    epsilon: Any = 1e-7,
) -> nn.LayerNorm:
    if known(begin_norm_axis == begin_params_axis):
        return _scaled(nn.LayerNorm(normalized_shape, eps=epsilon), gamma_init, beta_init, True)
    layer = LayerNormFrom(normalized_shape, begin_norm_axis, epsilon)
    return _scaled(layer, gamma_init, beta_init, True)


def group_norm(
    num_groups: Any,
    num_channels: Any,
    eps: Any = 1e-5,
    affine: Any = True,
    gamma_init: Any = "ones",
    beta_init: Any = "zeros",
) -> nn.GroupNorm:
    return _scaled(nn.GroupNorm(num_groups, num_channels, eps=eps), gamma_init, beta_init, affine)


def batch_norm3d(num_features: Any, eps: Any = 1e-5, momentum: Any = 0.9) -> nn.BatchNorm3d:
    return nn.BatchNorm3d(num_features, eps=eps, momentum=1 - momentum).eval()


def sync_batch_norm(num_features: Any, eps: Any = 1e-5, momentum: Any = 0.9) -> nn.SyncBatchNorm:
    return nn.SyncBatchNorm(num_features, eps=eps, momentum=1 - momentum).eval()


RULES: dict[str, Any] = {
    "BatchNorm1d": batch_norm1d,
    "BatchNorm2d": batch_norm2d,
    "BatchNorm3d": batch_norm3d,
    "SyncBatchNorm": sync_batch_norm,
    "LayerNorm": layer_norm,
    "GroupNorm": group_norm,
}
