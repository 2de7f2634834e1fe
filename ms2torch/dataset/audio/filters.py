"""Recursive filters. The biquads are those of Bristow-Johnson's Audio EQ Cookbook, and of SoX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ms2torch.core.arguments import argument
from ms2torch.dataset.audio.base import AudioTensorOperation, NonZero, NonZeroInt
from ms2torch.dataset.libraries import signal
from ops_map.signatures import within

__all__ = [
    "AllpassBiquad", "BandBiquad", "BandpassBiquad", "BandrejectBiquad", "BassBiquad", "Biquad",
    "DeemphBiquad", "EqualizerBiquad", "Filtfilt", "HighpassBiquad", "LFilter", "LowpassBiquad",
    "RiaaBiquad", "TrebleBiquad",
]  # fmt: skip

Quality: TypeAlias = Annotated[float, within(0, 1, ends="(]")]
#: The numerator and the denominator of a transfer function.
Coefficients: TypeAlias = tuple[ArrayLike, ArrayLike]


class _Filter(AudioTensorOperation):
    #: Whether the result is kept within [-1, 1].
    _clamps = True

    def _coefficients(self) -> Coefficients:
        raise NotImplementedError

    def _accepted(self, array: object) -> np.ndarray:
        array = super()._accepted(array)
        self._fits(array.dtype.kind == "f", f"the waveform must hold floats, not {array.dtype}.")
        return array

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return given

    def _filtered(self, waveform: np.ndarray) -> np.ndarray:
        # The coefficients are rounded as in MindSpore, since that moves a pole near the circle.
        above, below = (np.array(part, waveform.dtype) for part in self._coefficients())
        self._fits(below.size and below[0], "the first of 'a_coeffs' must not be 0.")
        above, below = ((part / below[0]).astype(np.float64) for part in (above, below))
        return signal.lfilter(above, below, waveform).astype(waveform.dtype)

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        filtered = self._filtered(waveform)
        return filtered.clip(-1, 1) if self._clamps else filtered


@dataclass(eq=False)
class LFilter(_Filter):
    a_coeffs: Sequence[float]
    b_coeffs: Sequence[float]
    clamp: bool = True

    def _prepare(self) -> None:
        for value in (*self.a_coeffs, *self.b_coeffs):
            argument(self, "a coefficient", value, float)
        sizes = len(self.a_coeffs), len(self.b_coeffs)
        self._expect(sizes[0] == sizes[1], f"'a_coeffs' and 'b_coeffs' have the lengths {sizes}.")
        self._clamps = self.clamp

    def _coefficients(self) -> Coefficients:
        return self.b_coeffs, self.a_coeffs


class Filtfilt(LFilter):
    """Forwards and then backwards. Unlike SciPy's, it starts both passes at rest."""

    def _filtered(self, waveform: np.ndarray) -> np.ndarray:
        return super()._filtered(super()._filtered(waveform)[..., ::-1])[..., ::-1]


@dataclass(eq=False)
class Biquad(_Filter):
    b0: float
    b1: float
    b2: float
    a0: NonZero
    a1: float
    a2: float

    def _coefficients(self) -> Coefficients:
        return (self.b0, self.b1, self.b2), (self.a0, self.a1, self.a2)


def _resonance(frequency: float, sample_rate: int, quality: float) -> tuple[float, float]:
    """The cookbook's cos(w0) and alpha."""
    angle = 2 * math.pi * frequency / sample_rate
    return math.cos(angle), math.sin(angle) / (2 * quality)


def _poles(cosine: float, alpha: float) -> tuple[float, float, float]:
    return 1 + alpha, -2 * cosine, 1 - alpha


def _shelf(cosine: float, alpha: float, gain: float, *, high: bool) -> Coefficients:
    level, side = 10 ** (gain / 40), 1 if high else -1
    slope = 2 * math.sqrt(level) * alpha

    def half(sign: int) -> np.ndarray:
        outer = level + 1 + sign * (level - 1) * cosine
        middle = -2 * (sign * (level - 1) + (level + 1) * cosine)
        return np.array([outer + slope, middle, outer - slope])

    below = half(-side)
    return level * half(side) / below[0], below / below[0]


@dataclass(eq=False)
class _Centred(_Filter):
    sample_rate: NonZeroInt
    central_freq: float
    Q: Quality = 0.707

    def _resonance(self) -> tuple[float, float]:
        return _resonance(self.central_freq, self.sample_rate, self.Q)


class AllpassBiquad(_Centred):
    def _coefficients(self) -> Coefficients:
        below = _poles(*self._resonance())
        return below[::-1], below


class BandrejectBiquad(_Centred):
    def _coefficients(self) -> Coefficients:
        below = _poles(*self._resonance())
        return (1, below[1], 1), below


@dataclass(eq=False)
class BandpassBiquad(_Centred):
    const_skirt_gain: bool = False

    def _coefficients(self) -> Coefficients:
        cosine, alpha = self._resonance()
        peak = alpha * self.Q if self.const_skirt_gain else alpha
        return (peak, 0, -peak), _poles(cosine, alpha)


@dataclass(eq=False)
class BandBiquad(_Centred):
    """SoX's resonator, which has two poles and no zero."""

    noise: bool = False

    def _coefficients(self) -> Coefficients:
        second = math.exp(-2 * math.pi * self.central_freq / self.Q / self.sample_rate)
        self._fits(second > 2**-52, "the band, central_freq / Q, is far wider than sample_rate.")
        first = -4 * second / (1 + second) * self._resonance()[0]
        if self.noise:
            power = ((1 + second) ** 2 - first**2) * (1 - second) / (1 + second)
        else:
            power = (1 - first**2 / (4 * second)) * (1 - second) ** 2
        return (np.sqrt(power), 0, 0), (1, first, second)


@dataclass(eq=False)
class LowpassBiquad(_Filter):
    sample_rate: NonZeroInt
    cutoff_freq: float
    Q: Quality = 0.707

    def _coefficients(self) -> Coefficients:
        cosine, alpha = _resonance(self.cutoff_freq, self.sample_rate, self.Q)
        return np.multiply((0.5, 1, 0.5), 1 - cosine), _poles(cosine, alpha)


class HighpassBiquad(LowpassBiquad):
    def _coefficients(self) -> Coefficients:
        cosine, alpha = _resonance(self.cutoff_freq, self.sample_rate, self.Q)
        return np.multiply((0.5, -1, 0.5), 1 + cosine), _poles(cosine, alpha)


@dataclass(eq=False)
class EqualizerBiquad(_Filter):
    sample_rate: NonZeroInt
    center_freq: float
    gain: float
    Q: Quality = 0.707

    def _coefficients(self) -> Coefficients:
        cosine, alpha = _resonance(self.center_freq, self.sample_rate, self.Q)
        level = 10 ** (self.gain / 40)
        return _poles(cosine, alpha * level), _poles(cosine, alpha / level)


@dataclass(eq=False)
class BassBiquad(_Filter):
    sample_rate: NonZeroInt
    gain: float
    central_freq: float = 100.0
    Q: Quality = 0.707

    def _coefficients(self) -> Coefficients:
        cosine, alpha = _resonance(self.central_freq, self.sample_rate, self.Q)
        return _shelf(cosine, alpha, self.gain, high=isinstance(self, TrebleBiquad))


@dataclass(eq=False)
class TrebleBiquad(BassBiquad):
    central_freq: float = 3000


@dataclass(eq=False)
class DeemphBiquad(_Filter):
    """The de-emphasis of compact discs and of digital audio tape."""

    sample_rate: Literal[44100, 48000]

    def _coefficients(self) -> Coefficients:
        shelves = {44100: (5283, 0.4845, -9.477), 48000: (5356, 0.479, -9.62)}
        frequency, slope, gain = shelves[self.sample_rate]
        level = 10 ** (gain / 40)
        quality = ((level + 1 / level) * (1 / slope - 1) + 2) ** -0.5
        return _shelf(*_resonance(frequency, self.sample_rate, quality), gain, high=True)


#: SoX's zeros and poles of the RIAA curve, by sample rate.
_RIAA = {
    44100: ((-0.2014898, 0.9233820), (0.7083149, 0.9924091)),
    48000: ((-0.1766069, 0.9321590), (0.7396325, 0.9931330)),
    88200: ((-0.1168735, 0.9648312), (0.8590646, 0.9964002)),
    96000: ((-0.1141486, 0.9676817), (0.8699137, 0.9966946)),
}


@dataclass(eq=False)
class RiaaBiquad(_Filter):
    """The playback curve of gramophone records, with no gain at 1 kHz."""

    sample_rate: Literal[44100, 48000, 88200, 96000]

    def _coefficients(self) -> Coefficients:
        above, below = (np.poly(np.array(roots, np.float32)) for roots in _RIAA[self.sample_rate])
        response = signal.freqz(above, below, [1000], fs=self.sample_rate)[1]
        return above / abs(response), below
