"""Changes of sample rate, of tempo and of pitch."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike

from ms2torch.dataset.audio.base import (
    COMPLEX,
    SPECTROGRAM,
    AudioTensorOperation,
    NonZeroInt,
    OptionalCount,
    OptionalPositive,
    Positive,
    as_complex,
    as_pairs,
    of_length,
    padded,
    spaced,
)
from ms2torch.dataset.audio.modes import ResampleMethod, WindowType
from ms2torch.dataset.audio.spectrograms import Framed
from ms2torch.dataset.libraries import signal
from ops_map.signatures import PositiveInt, within

__all__ = ["PhaseVocoder", "PitchShift", "Resample", "TimeStretch"]

_KAISER_BETA = 14.769656459379492


@dataclass(eq=False)
class Resample(AudioTensorOperation):
    """Interpolates with a windowed sinc of `lowpass_filter_width` zeros on each side."""

    orig_freq: Positive = 16000
    new_freq: Positive = 16000
    resample_method: ResampleMethod = ResampleMethod.SINC_INTERPOLATION
    lowpass_filter_width: PositiveInt = 6
    rolloff: Annotated[float, within(0, 1, ends="(]")] = 0.99
    beta: float | None = None

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return given if self.orig_freq == self.new_freq else computed

    def _taps(self, up: int, down: int) -> np.ndarray:
        """The filter, at the rate between upsampling and downsampling."""
        cutoff, zeros = self.rolloff / max(up, down), self.lowpass_filter_width
        reach = int(zeros / cutoff)
        times = np.arange(-reach, reach + 1) * cutoff
        if self.resample_method == ResampleMethod.KAISER_WINDOW:
            beta = _KAISER_BETA if self.beta is None else self.beta
            window = np.i0(beta * np.sqrt((1 - (times / zeros) ** 2).clip(0))) / np.i0(beta)
        else:
            window = np.cos(times / zeros * (math.pi / 2)) ** 2
        return cutoff * np.sinc(times) * window

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        return waveform if self.orig_freq == self.new_freq else self.filtered(waveform)

    def filtered(self, waveform: np.ndarray) -> np.ndarray:
        before, after = int(self.orig_freq), int(self.new_freq)
        self._fits(before and after, "the frequencies must be 1 or more.")
        up, down = (rate // math.gcd(before, after) for rate in (after, before))
        taps = self._taps(up, down)
        if up == down:  # SciPy would leave out the filter.
            return of_length(
                signal.upfirdn(taps, waveform)[..., len(taps) // 2 :], waveform.shape[-1]
            )
        return signal.resample_poly(waveform, up, down, axis=-1, window=taps)


def _stretched(spectra: np.ndarray, rate: float, advance: np.ndarray) -> np.ndarray:
    """The phase vocoder. `advance` is how far each frequency's phase turns in a hop. It only
    adds whole turns, but MindSpore's result depends on how they round."""
    if rate == 1:
        return spectra
    frames, advance = spectra.shape[-1], np.resize(advance, spectra.shape[:-1])[..., None]
    # In float32, as in MindSpore: the rounding decides which frames are read, and how many.
    times = np.arange(math.ceil(frames / rate) + 1, dtype=np.float32) * np.float32(rate)
    shares, whole = np.modf(times[times < frames])
    left, right = (padded(spectra, 0, 1)[..., whole.astype(int) + step] for step in (0, 1))
    turns = np.angle(right) - np.angle(left) - advance
    turns = (turns - 2 * math.pi * np.round(turns / (2 * math.pi)).astype(np.float64)) + advance
    steps = np.concatenate([np.angle(spectra[..., :1]), turns[..., :-1]], -1, dtype=advance.dtype)
    return (shares * abs(right) + (1 - shares) * abs(left)) * np.exp(1j * steps.cumsum(-1))


class _Vocoder(AudioTensorOperation):
    _axes = SPECTROGRAM + COMPLEX

    def _at_rate(self, pairs: np.ndarray, rate: float, advance: np.ndarray) -> np.ndarray:
        if rate == 1:  # MindSpore returns here, with the leading axes made one.
            return pairs.reshape(-1, *pairs.shape[-3:])
        return as_pairs(_stretched(as_complex(pairs), rate, advance.astype(pairs.dtype)))


@dataclass(eq=False)
class PhaseVocoder(_Vocoder):
    rate: Positive
    phase_advance: np.ndarray

    def _apply(self, pairs: np.ndarray) -> np.ndarray:
        given, bins = len(self.phase_advance), pairs.shape[-3]
        self._fits(given == bins, f"'phase_advance' has {given} frequencies, the input {bins}.")
        return self._at_rate(pairs, self.rate, self.phase_advance)


@dataclass(eq=False)
class TimeStretch(_Vocoder):
    hop_length: OptionalCount = None
    n_freq: PositiveInt = 201
    fixed_rate: OptionalPositive = None

    def _apply(self, pairs: np.ndarray) -> np.ndarray:
        hop = self.hop_length or self.n_freq - 1
        advance = spaced(0, math.pi * hop, self.n_freq, pairs.dtype)
        return self._at_rate(pairs, self.fixed_rate or 1, advance)


@dataclass(eq=False)
class PitchShift(Framed):
    sample_rate: PositiveInt
    n_steps: int
    bins_per_octave: NonZeroInt = 12
    n_fft: PositiveInt = 512
    win_length: OptionalCount = None
    hop_length: OptionalCount = None
    window: WindowType = WindowType.HANN

    def _prepare(self) -> None:
        self._frame(self.window, hops_in_window=4)

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        length, spectra = waveform.shape[-1], self._stft(waveform)
        rate = float(np.float32(2 ** (-self.n_steps / self.bins_per_octave)))
        advance = spaced(0, math.pi * self._hop, spectra.shape[-2], waveform.dtype)
        slowed = self._istft(_stretched(spectra, rate, advance), int(length / rate + 0.5))
        resample = Resample(int(self.sample_rate / rate), self.sample_rate)
        return of_length(resample.filtered(slowed), length)
