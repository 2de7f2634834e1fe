"""Kernels that are quicker, on a CPU, than those that torch would choose for a call.

Use one only under `if takes_shortcuts(x) and ...` or `if widens(...)`, which `port` leaves out.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.torch_private import is_exporting, is_observed, onednn_linear

#: With AVX-512, oneDNN's product is faster than MKL's from this many multiplications or weights.
_LARGE_PRODUCT, _LARGE_WEIGHT = 1 << 24, 1 << 21
#: With this many columns, that also pays for the copy of a transposed left side.
_WIDE = 128
_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
#: Products and convolutions of these take from ten to fifty times as long as those of float32.
_SLOW = (torch.float16,) if _HAS_ONEDNN else (torch.float16, torch.bfloat16)


def widens(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    if x.dtype not in _SLOW or not x.is_cpu or is_exporting():
        return False
    return weight.dtype == x.dtype and (bias is None or bias.dtype == x.dtype)


def in_float32(
    native: Callable[..., Tensor], x: Tensor, weight: Tensor, bias: Tensor | None, *rest: object
) -> Tensor:
    bias = bias if bias is None else bias.float()
    return native(x.float(), weight.float(), bias, *rest).to(x.dtype)


def is_one_row(x: Tensor, weight: Tensor) -> bool:
    """torch has a kernel for that, which takes less time than widening the weight."""
    return x.numel() == x.shape[-1] and not (x.requires_grad or weight.requires_grad)


def takes_shortcuts(x: Tensor) -> bool:
    return not torch.compiler.is_dynamo_compiling() and x.is_cpu and x.dtype == torch.float32


def is_large_product(rows: int, inner: int, columns: int, *, is_transposed: bool) -> bool:
    if not _HAS_ONEDNN or not rows or (is_transposed and columns < _WIDE):
        return False
    return inner * columns >= _LARGE_WEIGHT or rows * inner * columns >= _LARGE_PRODUCT


def suits_onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    if not _HAS_ONEDNN or weight.ndim != 2 or x.ndim < 2:
        return False
    columns, inner = weight.shape
    if inner * columns < _LARGE_WEIGHT and x.numel() * columns < _LARGE_PRODUCT:
        return False
    if bias is not None and not (bias.shape == (columns,) and takes_shortcuts(bias)):
        return False
    return (
        takes_shortcuts(weight)
        and (weight.is_contiguous() or weight.t().is_contiguous())
        and is_large_product(x.numel() // inner, inner, columns, is_transposed=x.stride(-1) != 1)
        and bool(torch.backends.mkldnn.enabled)
        and not is_observed()
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        for_x, for_weight, _ = ctx.needs_input_grad
        ctx.save_for_backward(x if for_weight else None, weight if for_x else None)
        return onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        return (
            None if weight is None else _times(dy, weight),
            None if x is None else _times(dy.t(), x),
            dy.sum(0) if ctx.needs_input_grad[2] else None,
        )


def _times(x: Tensor, y: Tensor) -> Tensor:
    return linear(x, y.t()) if takes_shortcuts(x) and suits_onednn(x, y.t()) else x @ y


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    bias = bias if bias is None else bias.contiguous()
    if not (
        torch.is_grad_enabled()
        and any(t is not None and t.requires_grad for t in (x, weight, bias))
    ):
        return onednn_linear(x, weight, bias)
    rows = _Linear.apply(x.flatten(0, -2), weight, bias)
    return rows if x.ndim == 2 else rows.view(*x.shape[:-1], -1)


def suits_channels_last(x: Tensor) -> bool:
    """Only in that layout does torch pool several channels with one instruction."""
    is_large = x.ndim == 4 and x.shape[1] >= 16 and x.numel() >= 1 << 16
    return is_large and x.is_contiguous() and not is_observed()


def max_pool2d(x: Tensor, *window: Any) -> Tensor:
    turned = x.detach().contiguous(memory_format=torch.channels_last)
    largest, places = F.max_pool2d(turned, *window, return_indices=True)
    if not x.requires_grad:
        return largest.contiguous()
    return x.flatten(2).gather(2, places.contiguous().flatten(2)).view(places.shape)
