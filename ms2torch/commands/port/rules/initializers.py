"""An initializer becomes a function that fills a tensor, as those of `torch.nn.init` do."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.stand_ins import known
from ops_map.generations import is_before


def truncated_normal(sigma: Any = 0.01, mean: Any = 0.0, a: Any = -2.0, b: Any = 2.0) -> Any:
    if is_before("truncated_normal") and (mean, a, b) == (0, -2, 2):
        return partial(nn.init.trunc_normal_, std=sigma, a=-2 * sigma, b=2 * sigma)
    return partial(nn.init.trunc_normal_, mean=mean, std=sigma, a=a, b=b)


def named_initializer(name: str) -> Any:
    return {
        "zero": nn.init.zeros_,
        "zeros": nn.init.zeros_,
        "one": nn.init.ones_,
        "ones": nn.init.ones_,
        "normal": partial(nn.init.normal_, std=0.01),
        "uniform": partial(nn.init.uniform_, a=-0.07, b=0.07),
        "truncatednormal": truncated_normal(),
        "xavieruniform": nn.init.xavier_uniform_,
        "xaviernormal": nn.init.xavier_normal_,
        "heuniform": nn.init.kaiming_uniform_,
        "henormal": nn.init.kaiming_normal_,
    }[name.lower().replace("_", "")]


def fill(tensor: Any, init: Any) -> Any:
    """Initialise `tensor` by a name, a number, another tensor or a function."""
    if isinstance(init, str):
        return named_initializer(init)(tensor)
    if isinstance(init, (int, float)):
        return nn.init.constant_(tensor, init)
    if isinstance(init, Tensor):
        return tensor.data.copy_(init.reshape(tensor.shape) if init.ndim else init)
    return init(tensor)


def initializer(init: Any, shape: Any = None, dtype: Any = None) -> Any:
    if isinstance(init, Tensor):
        return init
    return fill(torch.empty(shape, dtype=dtype), init)


def initialized(layer: Any, weight: Any = None, bias: Any = None) -> Any:
    if weight is not None:
        fill(layer.weight, weight)
    if bias is not None and layer.bias is not None:
        fill(layer.bias, bias)
    return layer


def given_or(value: Any, default: Any) -> Any:
    return default if value is None else value


def started(layer: Any, weight_init: Any, bias_init: Any, has_bias: Any) -> Any:
    """From 2.1 the defaults of a dense or convolution layer are torch's."""
    if is_before("layer_init"):
        weight_init = given_or(weight_init, "normal")
        bias_init = given_or(bias_init, "zeros")
    return initialized(layer, weight=weight_init, bias=None if known(not has_bias) else bias_init)


class Initializer:
    """Subclasses fill an array in `_initialize`."""

    def __init__(self, **kwargs: Any) -> None:
        vars(self).update(kwargs)

    def __call__(self, tensor: Tensor) -> Tensor:
        self._initialize(tensor.detach().numpy())  # type: ignore[attr-defined]
        return tensor


def fans(shape: Any) -> Any:
    return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])


RULES: dict[str, Any] = {
    "initializer": initializer,
    "Initializer": Initializer,
    "_calculate_fan_in_and_fan_out": fans,
    "Zero": lambda: nn.init.zeros_,
    "One": lambda: nn.init.ones_,
    "Constant": lambda value: partial(nn.init.constant_, val=value),
    "Normal": lambda sigma=0.01, mean=0.0: partial(nn.init.normal_, mean=mean, std=sigma),
    "Uniform": lambda scale=0.07: partial(nn.init.uniform_, a=-scale, b=scale),
    "TruncatedNormal": truncated_normal,
    "XavierUniform": lambda gain=1: partial(nn.init.xavier_uniform_, gain=gain),
    "XavierNormal": lambda gain=1: partial(nn.init.xavier_normal_, gain=gain),
    "HeUniform": lambda negative_slope=0, mode="fan_in", nonlinearity="leaky_relu": partial(
        nn.init.kaiming_uniform_, a=negative_slope, mode=mode, nonlinearity=nonlinearity
    ),
    "HeNormal": lambda negative_slope=0, mode="fan_in", nonlinearity="leaky_relu": partial(
        nn.init.kaiming_normal_, a=negative_slope, mode=mode, nonlinearity=nonlinearity
    ),
}
