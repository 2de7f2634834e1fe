"""Transforms that change each sample by itself: gain, decibels, companding and polar form."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from ms2torch.dataset.audio.base import (
    COMPLEX,
    SPECTROGRAM,
    AudioTensorOperation,
    NonNegative,
    Percent,
    Positive,
    spaced,
)
from ms2torch.dataset.audio.modes import FadeShape, GainType, ScaleType
from ops_map.signatures import NonNegativeInt, PositiveInt, within

__all__ = [
    "AmplitudeToDB", "Angle", "ComplexNorm", "Contrast", "DBToAmplitude", "DCShift", "Fade", "Gain",
    "Magphase", "MuLawDecoding", "MuLawEncoding", "Vol",
]  # fmt: skip


@dataclass(eq=False)
class AmplitudeToDB(AudioTensorOperation):
    """`top_db` counts down from the loudest value of the last three axes."""

    stype: ScaleType = ScaleType.POWER
    ref_value: Positive = 1.0
    amin: Positive = 1e-10
    top_db: Positive = 80.0

    _axes = SPECTROGRAM

    def _apply(self, spectrogram: np.ndarray) -> np.ndarray:
        bels = np.log10(spectrogram.clip(self.amin)) - math.log10(max(self.amin, self.ref_value))
        decibels = bels * (10 if self.stype == ScaleType.POWER else 20)
        loudest = decibels.max((-3, -2, -1)[-decibels.ndim :], keepdims=True)
        return np.maximum(decibels, loudest - self.top_db)


@dataclass(eq=False)
class DBToAmplitude(AudioTensorOperation):
    ref: float
    power: float

    def _apply(self, decibels: np.ndarray) -> np.ndarray:
        return self.ref * 10 ** (decibels.astype(np.float64) * (self.power / 10))


@dataclass(eq=False)
class Gain(AudioTensorOperation):
    gain_db: float = 1.0

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        return waveform * 10 ** (self.gain_db / 20)


@dataclass(eq=False)
class Vol(AudioTensorOperation):
    gain: float
    gain_type: GainType = GainType.AMPLITUDE

    def _prepare(self) -> None:
        if self.gain_type == GainType.DB:
            self._factor = 10 ** (self.gain / 20)
        elif self.gain_type == GainType.POWER:
            self._expect(self.gain > 0, f"a gain in power must be positive, not {self.gain}.")
            self._factor = math.sqrt(self.gain)
        else:
            self._expect(self.gain >= 0, f"a gain in amplitude cannot be {self.gain}.")
            self._factor = self.gain

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        return (waveform * self._factor).clip(-1, 1)


@dataclass(eq=False)
class Contrast(AudioTensorOperation):
    enhancement_amount: Percent = 75.0

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        angle = waveform * (math.pi / 2)
        return np.sin(angle + self.enhancement_amount / 750 * np.sin(4 * angle))


@dataclass(eq=False)
class DCShift(AudioTensorOperation):
    shift: Annotated[float, within(-2, 2)]
    limiter_gain: float | None = None

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        shifted = (waveform + self.shift).clip(-1, 1)
        if not self.shift or not self.limiter_gain or self.limiter_gain == self.shift:
            return shifted
        side, knee = math.copysign(1, self.shift), 1 - abs(self.shift) + self.limiter_gain
        excess = side * waveform - knee
        limited = np.minimum(excess * self.limiter_gain / (1 - knee) + abs(self.shift), 0) + knee
        return np.where(excess > 0, side * limited, shifted)


#: The gain of a fade in, as it goes from 0 to 1.
_FADES = {
    FadeShape.LINEAR: lambda part: part,
    FadeShape.EXPONENTIAL: lambda part: part * 2 ** (part - 1),
    FadeShape.LOGARITHMIC: lambda part: np.log10(part + 0.1) + 1,
    FadeShape.QUARTER_SINE: lambda part: np.sin(part * (math.pi / 2)),
    FadeShape.HALF_SINE: lambda part: np.sin(part * (math.pi / 2)) ** 2,
}


@dataclass(eq=False)
class Fade(AudioTensorOperation):
    fade_in_len: NonNegativeInt = 0
    fade_out_len: NonNegativeInt = 0
    fade_shape: FadeShape = FadeShape.LINEAR

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return computed if self.fade_in_len or self.fade_out_len else given

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        length, lengths = waveform.shape[-1], (self.fade_in_len, self.fade_out_len)
        self._fits(max(lengths) <= length, f"fades of {lengths} exceed the {length} samples.")
        rising, falling = (spaced(0, 1, count, np.float64) for count in lengths)
        gains = np.ones(length, waveform.dtype)
        gains[: len(rising)] *= _FADES[self.fade_shape](rising)
        gains[length - len(falling) :] *= _FADES[self.fade_shape](1 - falling)
        return waveform * gains


@dataclass(eq=False)
class MuLawEncoding(AudioTensorOperation):
    quantization_channels: PositiveInt = 256

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return np.int32

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        mu = self.quantization_channels - 1
        companded = np.sign(waveform) * np.log1p(mu * abs(waveform)) / math.log1p(mu)
        return (companded + 1) / 2 * mu + 0.5


@dataclass(eq=False)
class MuLawDecoding(AudioTensorOperation):
    quantization_channels: PositiveInt = 256

    def _apply(self, codes: np.ndarray) -> np.ndarray:
        mu = self.quantization_channels - 1
        self._fits(mu, "'quantization_channels' must be 2 or more.")
        companded = codes / mu * 2 - 1
        return np.sign(companded) * np.expm1(abs(companded) * math.log1p(mu)) / mu


class Angle(AudioTensorOperation):
    _axes = COMPLEX

    def _apply(self, pairs: np.ndarray) -> np.ndarray:
        return np.arctan2(pairs[..., 1], pairs[..., 0])


@dataclass(eq=False)
class ComplexNorm(AudioTensorOperation):
    power: NonNegative = 1.0

    _axes = COMPLEX

    def _apply(self, pairs: np.ndarray) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        return np.hypot(pairs[..., 0], pairs[..., 1]) ** self.power


class Magphase(ComplexNorm):
    def _apply(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(super()._apply(pairs), pairs.dtype), Angle()(pairs)
