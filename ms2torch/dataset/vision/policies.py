"""Learned and drawn augmentation: AutoAugment (Cubuk and others, 2019), RandAugment (Cubuk and
others, 2020) and TrivialAugment (Müller and Hutter, 2021)."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from ms2torch.dataset import draws
from ms2torch.dataset.transforms.declared import Declared
from ms2torch.dataset.vision import colours, warps
from ms2torch.dataset.vision.base import ArrayTransform, Colour, backend_for
from ms2torch.dataset.vision.modes import AutoAugmentPolicy, Inter
from ops_map.signatures import NonNegativeInt, within

__all__ = ["AutoAugment", "RandAugment", "TrivialAugmentWide"]

_FACTORS = {
    "Brightness": colours.adjust_brightness,
    "Color": colours.adjust_saturation,
    "Contrast": colours.adjust_contrast,
    "Sharpness": colours.adjust_sharpness,
}
_FIXED = {
    "AutoContrast": colours.AutoContrast(),
    "Equalize": colours.Equalize(),
    "Invert": colours.Invert(),
    "Identity": np.copy,
}
_WARPS = ("Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY")
#: What RandAugment and TrivialAugment draw from.
_DRAWN = (*_FACTORS, *_WARPS, "Posterize", "Solarize", "AutoContrast", "Equalize", "Identity")

#: The paper's 25 pairs of steps for each dataset. A step is an operation, its probability in
#: tenths, and its magnitude from 0 to 9.
_POLICIES = {
    AutoAugmentPolicy.IMAGENET: """
        Posterize 4 8 Rotate 6 9, Solarize 6 5 AutoContrast 6 0, Equalize 8 0 Equalize 6 0,
        Posterize 6 7 Posterize 6 6, Equalize 4 0 Solarize 2 4, Equalize 4 0 Rotate 8 8,
        Solarize 6 3 Equalize 6 0, Posterize 8 5 Equalize 10 0, Rotate 2 3 Solarize 6 8,
        Equalize 6 0 Posterize 4 6, Rotate 8 8 Color 4 0, Rotate 4 9 Equalize 6 0,
        Equalize 0 0 Equalize 8 0, Invert 6 0 Equalize 10 0, Color 6 4 Contrast 10 8,
        Rotate 8 8 Color 10 2, Color 8 8 Solarize 8 7, Sharpness 4 7 Invert 6 0,
        ShearX 6 5 Equalize 10 0, Color 4 0 Equalize 6 0, Equalize 4 0 Solarize 2 4,
        Solarize 6 5 AutoContrast 6 0, Invert 6 0 Equalize 10 0, Color 6 4 Contrast 10 8,
        Equalize 8 0 Equalize 6 0
    """,
    AutoAugmentPolicy.CIFAR10: """
        Invert 1 0 Contrast 2 6, Rotate 7 2 TranslateX 3 9, Sharpness 8 1 Sharpness 9 3,
        ShearY 5 8 TranslateY 7 9, AutoContrast 5 0 Equalize 9 0, ShearY 2 7 Posterize 3 7,
        Color 4 3 Brightness 6 7, Sharpness 3 9 Brightness 7 9, Equalize 6 0 Equalize 5 0,
        Contrast 6 7 Sharpness 6 5, Color 7 7 TranslateX 5 8, Equalize 3 0 AutoContrast 4 0,
        TranslateY 4 3 Sharpness 2 6, Brightness 9 6 Color 2 8, Solarize 5 2 Invert 0 0,
        Equalize 2 0 AutoContrast 6 0, Equalize 2 0 Equalize 6 0, Color 9 9 Equalize 6 0,
        AutoContrast 8 0 Solarize 2 8, Brightness 1 3 Color 7 0, Solarize 4 5 AutoContrast 9 0,
        TranslateY 9 9 TranslateY 7 9, AutoContrast 9 0 Solarize 8 3, Equalize 8 0 Invert 1 0,
        TranslateY 7 9 AutoContrast 9 0
    """,
    AutoAugmentPolicy.SVHN: """
        ShearX 9 4 Invert 2 0, ShearY 9 8 Invert 7 0, Equalize 6 0 Solarize 6 6,
        Invert 9 0 Equalize 6 0, Equalize 6 0 Rotate 9 3, ShearX 9 4 AutoContrast 8 0,
        ShearY 9 8 Invert 4 0, ShearY 9 5 Solarize 2 6, Invert 9 0 AutoContrast 8 0,
        Equalize 6 0 Rotate 9 3, ShearX 9 4 Solarize 3 3, ShearY 8 8 Invert 7 0,
        Equalize 9 0 TranslateY 6 6, Invert 9 0 Equalize 6 0, Contrast 3 3 Rotate 8 4,
        Invert 8 0 TranslateY 0 2, ShearY 7 6 Solarize 4 8, Invert 6 0 Rotate 8 4,
        ShearY 3 7 TranslateX 9 3, ShearX 1 6 Invert 6 0, Solarize 7 2 TranslateY 6 7,
        ShearY 8 4 Invert 8 0, ShearX 7 9 TranslateY 8 3, ShearY 8 5 AutoContrast 7 0,
        ShearX 7 2 Invert 1 0
    """,
}


class _Limits(NamedTuple):
    """What the operations do at the greatest magnitude."""

    shear: float = 0.3
    #: In pixels; None is 150/331 of the image's side.
    shift: float | None = None
    degrees: float = 30
    factor: float = 0.9
    dropped_bits: int = 4
    #: Solarize's threshold at the least magnitude.
    threshold: int = 255


Bins = Annotated[int, within(2)]


class _Policy(Declared, ArrayTransform):
    interpolation: Inter
    fill_value: Colour

    random = True
    _limits = _Limits()

    def _prepare(self) -> None:
        backend_for(self, self.interpolation)
        self._fill = np.ravel(self.fill_value).tolist()

    def _steps(self) -> list[tuple[str, float]]:
        """Operations, each with its strength from 0 to 1."""
        raise NotImplementedError

    def _warped(self, image: np.ndarray, name: str, amount: float) -> np.ndarray:
        limits, axis = self._limits, np.eye(2)[int(name.endswith("Y"))]
        if name == "Rotate":  # It takes its colour in the order blue, green, red.
            degrees, fill = amount * limits.degrees, self._fill[::-1]
            return warps.Rotate(degrees, self.interpolation, fill_value=fill)(image)
        shear = shift = 0 * axis
        if name.startswith("Shear"):
            shear = axis * math.degrees(amount * limits.shear)
        else:
            shift = axis * amount * (limits.shift or np.multiply(image.shape[1::-1], 150 / 331))
        return warps.Affinity(self.interpolation, self._fill).moved(image, 0, shift, 1, shear)

    def _step(self, image: np.ndarray, name: str, strength: float) -> np.ndarray:
        signed = strength * draws.generator().choice((-1, 1))
        if name in _WARPS:
            return self._warped(image, name, signed)
        if name in _FACTORS:
            return _FACTORS[name](image, 1 + signed * self._limits.factor)
        if name == "Posterize":
            return colours.posterize(image, int(8.5 - strength * self._limits.dropped_bits))
        if name == "Solarize":
            threshold = (1 - strength) * self._limits.threshold
            return colours.solarize(image, threshold, threshold)
        return _FIXED[name](image)  # type: ignore[operator]

    def _apply(self, image: np.ndarray) -> np.ndarray:
        if image.shape[2:] != (3,) or image.dtype != np.uint8:
            found = f"{image.dtype} {image.shape}"
            raise RuntimeError(f"{type(self).__name__} takes uint8 in three channels, not {found}.")
        for name, strength in self._steps():
            image = self._step(image, name, strength)
        return image


@dataclass(eq=False)
class AutoAugment(_Policy):
    policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET
    interpolation: Inter = Inter.NEAREST
    fill_value: Colour = 0

    _limits = _Limits(threshold=256)

    def _steps(self) -> list[tuple[str, float]]:
        pair = draws.generator().choice(_POLICIES[self.policy].split(",")).split()
        steps = (pair[:3], pair[3:])
        return [(name, int(size) / 9) for name, odds, size in steps if draws.chance(int(odds) / 10)]


@dataclass(eq=False)
class RandAugment(_Policy):
    num_ops: NonNegativeInt = 2
    magnitude: NonNegativeInt = 9
    num_magnitude_bins: Bins = 31
    interpolation: Inter = Inter.NEAREST
    fill_value: Colour = 0

    def _prepare(self) -> None:
        super()._prepare()
        bins = self.num_magnitude_bins
        self._expect(self.magnitude < bins, f"'magnitude' must be below the {bins} bins.")

    def _steps(self) -> list[tuple[str, float]]:
        strength = self.magnitude / (self.num_magnitude_bins - 1)
        return [(name, strength) for name in draws.generator().choices(_DRAWN, k=self.num_ops)]


@dataclass(eq=False)
class TrivialAugmentWide(_Policy):
    num_magnitude_bins: Bins = 31
    interpolation: Inter = Inter.NEAREST
    fill_value: Colour = 0

    _limits = _Limits(shear=0.99, shift=32, degrees=135, factor=0.99, dropped_bits=6)

    def _steps(self) -> list[tuple[str, float]]:
        draw, last = draws.generator(), self.num_magnitude_bins - 1
        return [(draw.choice(_DRAWN), draw.randint(0, last) / last)]
