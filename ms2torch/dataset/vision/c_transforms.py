"""`vision.c_transforms`: the same transforms, always on arrays."""

from typing import Any

from ms2torch.core.errors import located
from ms2torch.dataset import vision
from ms2torch.dataset.vision.base import ImageTransform, respelled


class Decode(vision.Decode):
    def __init__(self, rgb: bool = True) -> None:
        if rgb is not True:
            raise located(ValueError, f"Decode: as in MindSpore, 'rgb' must be True, not {rgb!r}.")
        super().__init__()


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
"""
globals().update({name: _on_arrays(getattr(vision, name)) for name in _NAMES.split()})
__all__ = ["Decode", *_NAMES.split()]
