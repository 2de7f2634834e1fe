"""Measures of images, which have the axes (batch, channel, height, width)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.registry import operation


@operation("ImageGradients")
def image_gradients(images: Tensor) -> tuple[Tensor, Tensor]:
    """The step to the next row and to the next column; 0 at the last."""
    expect_rank(images, "images", 4)
    down = torch.diff(images, dim=2, append=images[:, :, -1:])
    return down, torch.diff(images, dim=3, append=images[..., -1:])


def _as_floats(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    expect_rank(first, "img1", 4)
    expect_same_dtype(first, second)
    expect_shape(second, "img2", first.shape)
    return first.float(), second.float()


@operation("PSNR")
def peak_signal_to_noise(first: Tensor, second: Tensor, *, peak: float) -> Tensor:
    first, second = _as_floats(first, second)
    return 10 * torch.log10(peak**2 / (first - second).square().mean((1, 2, 3)))


def _similarity(
    x: Tensor, y: Tensor, window: Tensor, floors: tuple[float, float]
) -> tuple[Tensor, Tensor]:
    """For each channel, the mean SSIM and the mean of its contrast term."""
    if min(x.shape[2:]) < window.shape[-1]:
        raise ValueError(
            f"an image of {tuple(x.shape[2:])} is smaller than the filter of {window.shape[-1]}.\n"
            "Pass larger images, or a smaller filter_size."
        )
    windows = window.expand(x.shape[1], -1, -1, -1)

    def blur(image: Tensor) -> Tensor:
        return F.conv2d(image, windows, groups=x.shape[1])

    mean_x, mean_y = blur(x), blur(y)
    product, squares = mean_x * mean_y, mean_x.square() + mean_y.square()
    contrast = (2 * (blur(x * y) - product) + floors[1]) / (
        blur(x * x) + blur(y * y) - squares + floors[1]
    )
    brightness = (2 * product + floors[0]) / (squares + floors[0])
    return (brightness * contrast).mean((2, 3)), contrast.mean((2, 3))


@operation("SSIM")
def structural_similarity(
    first: Tensor, second: Tensor, window: Tensor, *, floors: tuple[float, float]
) -> Tensor:
    expect_dtype(first, "img1", (torch.float16, torch.float32))
    return _similarity(*_as_floats(first, second), window, floors)[0].mean(1)


@operation("MSSSIM")
def multiscale_similarity(
    first: Tensor,
    second: Tensor,
    windows: Sequence[Tensor],
    *,
    floors: tuple[float, float],
    powers: Sequence[float],
) -> Tensor:
    x, y = _as_floats(first, second)
    factors = []
    for level, (window, power) in enumerate(zip(windows, powers, strict=True)):
        if level:
            x, y = F.avg_pool2d(x, 2), F.avg_pool2d(y, 2)
        whole, contrast = _similarity(x, y, window, floors)
        factors.append((whole if level == len(powers) - 1 else contrast).relu() ** power)
    return torch.stack(factors).prod(0).mean(1)
