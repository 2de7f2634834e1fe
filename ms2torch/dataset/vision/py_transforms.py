"""`vision.py_transforms`: the same transforms, on PIL images and on arrays with channels first."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.hints import DTypeLike
from ms2torch.dataset import vision
from ms2torch.dataset.vision.base import respelled
from ms2torch.dataset.vision.conversions import RgbToBgr
from ms2torch.dataset.vision.mixing import Cutout


class Decode(vision.Decode):
    def __init__(self) -> None:
        super().__init__(to_pil=True)


class Normalize(vision.Normalize):
    _keeps_dtype = True

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(_listed(mean), _listed(std), is_hwc=False)


class NormalizePad(vision.NormalizePad):
    _keeps_dtype = True

    def __init__(self, mean: Sequence[float], std: Sequence[float], dtype: str = "float32") -> None:
        super().__init__(_listed(mean), _listed(std), dtype, is_hwc=False)


class ToType(vision.ToType):
    def __init__(self, output_type: DTypeLike) -> None:
        super().__init__(output_type)


def _listed(values: object) -> Any:
    """This spelling also takes arrays."""
    return values.tolist() if hasattr(values, "tolist") else values


#: Pillow's number for each interpolation, which programs pass to Pillow themselves.
DE_PY_INTER_MODE = {mode: int(mode) for mode in vision.Inter if mode <= vision.Inter.CUBIC}

_ON_PIL = """
    AdjustGamma AutoContrast CenterCrop Equalize Invert Pad RandomAffine RandomColor
    RandomColorAdjust RandomCrop RandomHorizontalFlip RandomLighting RandomResizedCrop
    RandomRotation RandomSharpness RandomVerticalFlip Resize
"""
_UNCHANGED = """
    Border FiveCrop Grayscale HWC2CHW HsvToRgb Inter LinearTransformation MixUp RandomErasing
    RandomGrayscale RandomPerspective RgbToHsv TenCrop ToPIL ToTensor UniformAugment not_random
"""
globals().update({name: getattr(vision, name) for name in _UNCHANGED.split()})
globals().update(
    {name: respelled(getattr(vision, name), __name__, backend="pil") for name in _ON_PIL.split()}
)
__all__ = [
    "DE_PY_INTER_MODE",
    "Cutout",
    "Decode",
    "Normalize",
    "NormalizePad",
    "RgbToBgr",
    "ToType",
    *_ON_PIL.split(),
    *_UNCHANGED.split(),
]
