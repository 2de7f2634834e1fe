"""Scaling and moving images through TensorFlow's resampling filters. Channels are last."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import expect_rank, expect_shape
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints
from ops_map.windows import as_sizes

Kernel = Literal[
    "lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"
]


def _lanczos(radius: int, x: Tensor) -> Tensor:
    return torch.where(x > radius, 0, x.sinc() * (x / radius).sinc())


def _cubic(b: float, c: float, x: Tensor) -> Tensor:
    """Mitchell and Netravali's family."""
    near = ((12 - 9 * b - 6 * c) * x + (12 * b + 6 * c - 18)) * x * x + 6 - 2 * b
    far = (((-b - 6 * c) * x + 6 * b + 30 * c) * x - 12 * b - 48 * c) * x + 8 * b + 24 * c
    return torch.where(x < 1, near, torch.where(x < 2, far, 0)) / 6


#: Each is a function of the distance.
_KERNELS: dict[str, Callable[[Tensor], Tensor]] = {
    **{f"lanczos{radius}": partial(_lanczos, radius) for radius in (1, 3, 5)},
    "gaussian": lambda x: torch.where(x < 1.5, torch.exp(-2 * x * x), 0),
    "box": lambda x: (1 + (0.5 - x).sign()) / 2,
    "triangle": lambda x: (1 - x).clamp(min=0),
    "keyscubic": partial(_cubic, 0, 0.5),
    "mitchellcubic": partial(_cubic, 1 / 3, 1 / 3),
}


def _weights(
    old: int, new: int, scale: Tensor, shift: Tensor, kernel_type: str, antialias: bool
) -> Tensor:
    """(new, old): each row sums to 1, or is 0 where it samples outside the image."""
    step = 1 / scale
    at = (torch.arange(new, device=scale.device).unsqueeze(1) + 0.5) * step - step * shift
    distances = (torch.arange(old, device=scale.device) + 0.5 - at).abs()
    weights = _KERNELS[kernel_type](distances / step.clamp(min=1) if antialias else distances)
    totals = weights.sum(1, keepdim=True)
    return torch.where((at >= 0) & (at <= old) & (totals != 0), weights / totals, 0)


def _both_axes(
    old: Tensor, new: tuple[int, ...], scale: Tensor, shift: Tensor, kernel: str, antialias: bool
) -> list[Tensor]:
    expect_rank(old, "images", 4)
    expect_shape(scale, "scale", (2,))
    expect_shape(shift, "translation", (2,))
    assert_async((scale > 0).all(), "'scale' must be positive.")
    scale, shift = scale.detach().float(), shift.detach().float()
    return [
        _weights(old.shape[1 + i], new[i], scale[i], shift[i], kernel, antialias) for i in (0, 1)
    ]


@primitive("ScaleAndTranslate")
def scale_and_translate(
    images: Tensor,
    size: Ints,
    scale: Index,
    translation: Index,
    *,
    kernel_type: Kernel = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    """The result is float32."""
    new = as_sizes(size, "size", 2)
    rows, columns = _both_axes(images, new, scale, translation, kernel_type, antialias)
    return torch.einsum("nhwc,ih,jw->nijc", images.float(), rows, columns)


@primitive("ScaleAndTranslateGrad", differentiable=False)
def scale_and_translate_grad(
    grads: Tensor,
    original_image: Tensor,
    scale: Index,
    translation: Index,
    *,
    kernel_type: Kernel = "lanczos3",
    antialias: bool = True,
) -> Tensor:
    new = tuple(grads.shape[1:3])
    rows, columns = _both_axes(original_image, new, scale, translation, kernel_type, antialias)
    return torch.einsum("nijc,ih,jw->nhwc", grads.float(), rows, columns)
