"""Activation functions."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS, INEXACT
from ops_map.registry import primitive
from ops_map.signatures import Axes


@primitive("ReLU")
def relu(x: Tensor) -> Tensor:
    """NaN stays NaN, as documented; MindSpore's CPU kernel turns it into 0."""
    return torch.relu(x) if x.dtype.is_signed else x.clone()


@primitive("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.sigmoid(x)


@primitive("Tanh")
def tanh(x: Tensor) -> Tensor:
    expect_dtype(x, "x", INEXACT)
    return torch.tanh(x)


@primitive("Softmax")
def softmax(logits: Tensor, *, axis: Axes = -1) -> Tensor:
    expect_dtype(logits, "logits", FLOATS)
    axes = normalize_axes(axis, logits)
    if len(axes) != 1:
        raise ValueError(f"'axis' must name one axis, but is {axis}.")
    return torch.softmax(logits, axes[0])


@primitive("LogSoftmax")
def log_softmax(logits: Tensor, *, axis: int = -1) -> Tensor:
    expect_dtype(logits, "logits", FLOATS)
    return torch.log_softmax(logits, normalize_axis(axis, logits))
