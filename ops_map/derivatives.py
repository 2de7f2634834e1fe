"""Deriving a `*Grad` primitive from its forward function."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def pullback(forward: Callable[..., Any], dy: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
    """The gradient for each of `inputs`, given the gradient `dy` of `forward(*inputs)`."""
    return torch.func.vjp(forward, *inputs)[1](dy)
