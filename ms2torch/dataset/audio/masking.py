"""SpecAugment's masks. All the channels of an input are masked alike."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ms2torch.dataset import draws
from ms2torch.dataset.audio.base import SPECTROGRAM, AudioTensorOperation, NonNegative
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = ["FrequencyMasking", "MaskAlongAxis", "MaskAlongAxisIID", "TimeMasking"]

_FREQUENCY, _TIME = 1, 2


class _Mask(AudioTensorOperation):
    _axes = SPECTROGRAM
    is_costly = False

    def _masked(
        self, spectrogram: np.ndarray, axis: int, start: int | None, width: int, value: float
    ) -> np.ndarray:
        """With no `start` the mask is drawn, and `width` is its greatest."""
        masked = spectrogram.copy()
        lines = masked if axis == _TIME else masked.swapaxes(-1, -2)
        length = lines.shape[-1]
        self._fits(
            not width or (start or 0) + width <= length,
            f"a mask of {width} from {start or 0} does not fit in an axis of {length}.",
        )
        if start is None:
            width = draws.generator().randint(0, width)
            start = draws.generator().randint(0, length - width)
        lines[..., start : start + width] = value
        return masked


@dataclass(eq=False)
class MaskAlongAxis(_Mask):
    mask_start: NonNegativeInt
    mask_width: PositiveInt
    mask_value: float
    axis: Literal[1, 2]

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return self._masked(array, self.axis, self.mask_start, self.mask_width, self.mask_value)


@dataclass(eq=False)
class MaskAlongAxisIID(_Mask):
    mask_param: NonNegativeInt
    mask_value: float
    axis: Literal[1, 2]

    random = True

    def _apply(self, array: np.ndarray) -> np.ndarray:
        return self._masked(array, self.axis, None, self.mask_param, self.mask_value)


@dataclass(eq=False)
class FrequencyMasking(_Mask):
    iid_masks: bool = False
    freq_mask_param: NonNegativeInt = 0
    mask_start: NonNegativeInt = 0
    mask_value: NonNegative = 0.0
    #: The name of `freq_mask_param` in 1.5 and 1.6.
    frequency_mask_param: NonNegativeInt = field(default=0, kw_only=True)

    random = True

    def _apply(self, array: np.ndarray) -> np.ndarray:
        start = None if self.iid_masks else self.mask_start
        width = self.freq_mask_param or self.frequency_mask_param
        return self._masked(array, _FREQUENCY, start, width, self.mask_value)


@dataclass(eq=False)
class TimeMasking(_Mask):
    iid_masks: bool = False
    time_mask_param: NonNegativeInt = 0
    mask_start: NonNegativeInt = 0
    mask_value: NonNegative = 0.0

    random = True

    def _apply(self, array: np.ndarray) -> np.ndarray:
        start = None if self.iid_masks else self.mask_start
        return self._masked(array, _TIME, start, self.time_mask_param, self.mask_value)
