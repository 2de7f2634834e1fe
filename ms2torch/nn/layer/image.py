"""Layers that measure or crop images."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.container import CellList
from ms2torch.nn.layer.conv import Conv2d
from ops_map.image import measures
from ops_map.signatures import PositiveInt, positive, within

__all__ = ["MSSSIM", "PSNR", "SSIM", "CentralCrop", "ImageGradients"]

_Positive = Annotated[float, positive]


class ImageGradients(Cell):
    def construct(self, images: Tensor) -> Any:
        return call(measures.image_gradients, images)


class PSNR(Cell):
    def __init__(self, max_val: float = 1.0) -> None:
        super().__init__()
        self.max_val = argument(self, "max_val", max_val, _Positive)

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        return call(measures.peak_signal_to_noise, img1, img2, peak=self.max_val)


class _Similarity(Cell):
    def __init__(
        self, max_val: float, filter_size: int, filter_sigma: float, k1: float, k2: float
    ) -> None:
        super().__init__()
        self.max_val = argument(self, "max_val", max_val, _Positive)
        self.filter_size = argument(self, "filter_size", filter_size, PositiveInt)
        self.filter_sigma = argument(self, "filter_sigma", filter_sigma, _Positive)
        self.k1, self.k2 = argument(self, "k1", k1, float), argument(self, "k2", k2, float)
        self._floors = ((k1 * max_val) ** 2, (k2 * max_val) ** 2)

    def _blur(self) -> Conv2d:
        """The Gaussian window is a layer's weight, since checkpoints list it."""
        size = self.filter_size
        bell = np.exp(-((np.arange(size) - (size - 1) // 2) ** 2) / (2 * self.filter_sigma**2))
        window = Tensor(np.outer(bell, bell)[None, None] / bell.sum() ** 2, mstype.float32)
        layer = Conv2d(1, 1, size, pad_mode="valid", weight_init=window)
        layer.weight.requires_grad = False
        return layer


class SSIM(_Similarity):
    def __init__(
        self,
        max_val: float = 1.0,
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self.conv = self._blur()

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        similarity = measures.structural_similarity
        return call(similarity, img1, img2, self.conv.weight, floors=self._floors)


class MSSSIM(_Similarity):
    def __init__(
        self,
        max_val: float = 1.0,
        power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
        filter_size: int = 11,
        filter_sigma: float = 1.5,
        k1: float = 0.01,
        k2: float = 0.03,
    ) -> None:
        super().__init__(max_val, filter_size, filter_sigma, k1, k2)
        self._powers = tuple(argument(self, "power_factors", power_factors, tuple | list))
        self.level = len(self._powers)
        self.multi_convs_list: Any = CellList([self._blur() for _ in self._powers])

    def construct(self, img1: Tensor, img2: Tensor) -> Tensor:
        windows = [layer.weight for layer in self.multi_convs_list]
        similarity = measures.multiscale_similarity
        return call(similarity, img1, img2, windows, floors=self._floors, powers=self._powers)


class CentralCrop(Cell):
    def __init__(self, central_fraction: float) -> None:
        super().__init__()
        share = Annotated[float, within(0, 1, ends="(]")]
        self.central_fraction = argument(self, "central_fraction", central_fraction, share)
        # As a ratio of ints, so that 0.6 of 10 is exactly 6.
        self._margin = ((1 - Fraction(central_fraction).limit_denominator()) / 2).as_integer_ratio()

    def construct(self, image: Tensor) -> Tensor:
        if image.ndim not in (3, 4):
            raise located(ValueError, f"CentralCrop takes 3 or 4 axes, not shape {image.shape}.")
        height, width = image.shape[-2:]
        top, left = [size * self._margin[0] // self._margin[1] for size in (height, width)]
        return image[..., top : height - top, left : width - left].copy()
