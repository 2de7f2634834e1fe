"""`vision.c_transforms`: the same transforms, always on arrays."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.dataset import vision
from ms2torch.dataset.vision import conversions
from ms2torch.dataset.vision.base import ImageTransform, respelled


class Decode(vision.Decode):
    def __init__(self, rgb: bool = True) -> None:
        if rgb is not True:
            raise located(ValueError, f"Decode: as in MindSpore, 'rgb' must be True, not {rgb!r}.")
        super().__init__()


class RgbToBgr(conversions.RgbToBgr):
    is_python = False

    def __init__(self) -> None:
        super().__init__(is_hwc=True)


class SoftDvppDecodeResizeJpeg(vision.Resize):
    """MindSpore imitates Ascend's decoder here. This decodes and resizes as the others do."""

    def __init__(self, size: Sizes) -> None:
        super().__init__(size)

    def __call__(self, encoded: Any) -> Any:
        return super().__call__(conversions.decode(encoded))


class SoftDvppDecodeRandomCropResizeJpeg(vision.RandomCropDecodeResize):
    def __init__(
        self,
        size: Sizes,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3.0 / 4.0, 4.0 / 3.0),
        max_attempts: int = 10,
    ) -> None:
        super().__init__(size, scale, ratio, max_attempts=max_attempts)


def _on_arrays(value: Any) -> Any:
    takes_both = isinstance(value, type) and issubclass(value, ImageTransform) and not value.backend
    return respelled(value, __name__, backend="array") if takes_both else value


_NAMES = """
    AdjustGamma AutoContrast Border BoundingBoxAugment CenterCrop ConvertColor ConvertMode Crop
    CutMixBatch CutOut Equalize GaussianBlur HWC2CHW HorizontalFlip ImageBatchFormat Inter Invert
    MixUpBatch Normalize NormalizePad Pad RandomAdjustSharpness RandomAffine RandomAutoContrast
    RandomColor RandomColorAdjust RandomCrop RandomCropDecodeResize RandomCropWithBBox
    RandomEqualize RandomHorizontalFlip RandomHorizontalFlipWithBBox RandomInvert RandomLighting
    RandomPosterize RandomResize RandomResizeWithBBox RandomResizedCrop RandomResizedCropWithBBox
    RandomRotation RandomSelectSubpolicy RandomSharpness RandomSolarize RandomVerticalFlip
    RandomVerticalFlipWithBBox Rescale Resize ResizeWithBBox Rotate UniformAugment VerticalFlip
    AutoAugment AutoAugmentPolicy ImageTensorOperation SliceMode SlicePatches
"""
globals().update({name: _on_arrays(getattr(vision, name)) for name in _NAMES.split()})
__all__ = [
    "Decode",
    "RgbToBgr",
    "SoftDvppDecodeRandomCropResizeJpeg",
    "SoftDvppDecodeResizeJpeg",
    *_NAMES.split(),
]
