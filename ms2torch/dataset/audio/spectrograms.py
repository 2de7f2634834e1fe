"""The short-time Fourier transform, and the ways back from it."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from ms2torch.dataset import draws
from ms2torch.dataset.audio.base import (
    COMPLEX,
    SPECTROGRAM,
    AudioTensorOperation,
    NonNegative,
    OptionalCount,
    OptionalLength,
    Positive,
    as_complex,
    as_pairs,
    of_length,
    padded,
)
from ms2torch.dataset.audio.modes import BorderType, WindowType
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = ["GriffinLim", "InverseSpectrogram", "SpectralCentroid", "Spectrogram"]

_WINDOWS = {
    WindowType.BARTLETT: np.bartlett,
    WindowType.BLACKMAN: np.blackman,
    WindowType.HAMMING: np.hamming,
    WindowType.HANN: np.hanning,
    WindowType.KAISER: lambda length: np.kaiser(length, 12),
}


class Framed(AudioTensorOperation):
    """A transform that cuts a waveform into windowed frames, or joins them."""

    n_fft: int
    win_length: int | None
    hop_length: int | None

    def _frame(self, window: WindowType, hops_in_window: int = 2) -> None:
        """Fills in the default lengths, and makes the periodic window."""
        self.win_length = length = self.win_length or self.n_fft
        self.hop_length = self._hop = self.hop_length or length // hops_in_window
        self._expect(length <= self.n_fft, f"win_length {length} exceeds n_fft {self.n_fft}.")
        weights = _WINDOWS[window](length + 1)[:-1] if length > 1 else np.ones(1)
        spare = self.n_fft - length
        self._window = padded(weights, spare // 2, spare - spare // 2)

    def _stft(
        self,
        waveform: np.ndarray,
        border: BorderType | None = BorderType.REFLECT,
        onesided: bool = True,
    ) -> np.ndarray:
        """Complex, of shape (..., freq, time). With no `border` the frames are not centred."""
        if border:
            waveform = padded(waveform, self.n_fft // 2, self.n_fft // 2, border.value)
        *leading, length = waveform.shape
        self._fits(self.n_fft <= length, f"n_fft {self.n_fft} exceeds the {length} samples.")
        self._fits(self._hop, "'hop_length' must be positive.")
        spectra = torch.stft(
            torch.from_numpy(np.require(waveform, requirements=("C", "W")).reshape(-1, length)),
            self.n_fft,
            self._hop,
            window=torch.from_numpy(self._window.astype(waveform.dtype)),
            center=False,
            onesided=onesided,
            return_complex=True,
        )
        return spectra.numpy().reshape(*leading, *spectra.shape[1:])

    def _istft(self, spectra: np.ndarray, length: int | None, center: bool = True) -> np.ndarray:
        """Unlike `torch.istft`, it allows samples that no window covers, and leaves them 0."""
        bins = self.n_fft // 2 + 1
        self._fits(
            spectra.shape[-2] == bins,
            f"n_fft {self.n_fft} makes {bins} frequencies, but there are {spectra.shape[-2]}.",
        )
        self._fits(self._hop, "'hop_length' must be positive.")
        margin, window = self.n_fft // 2 * center, self._window[:, None]
        if length:
            spectra = spectra[..., : math.ceil((length + 2 * margin) / self._hop)]
        frames = np.fft.irfft(spectra, self.n_fft, axis=-2) * window
        waveform = self._overlapped(frames)
        cover = self._overlapped(np.tile(window**2, spectra.shape[-1]))
        waveform /= np.where(cover > 1e-30, cover, 1)
        return of_length(waveform[..., margin:], length or len(cover) - 2 * margin)

    def _overlapped(self, frames: np.ndarray) -> np.ndarray:
        """The sum of frames of shape (..., n_fft, time), each a hop after the last."""
        length = self.n_fft + self._hop * (frames.shape[-1] - 1)
        columns = torch.from_numpy(frames.reshape(-1, *frames.shape[-2:]))
        summed = torch.nn.functional.fold(columns, (1, length), (1, self.n_fft), 1, 0, self._hop)
        return summed.numpy().reshape(*frames.shape[:-2], length)


@dataclass(eq=False)
class Spectrogram(Framed):
    """With `power=0` the result is complex."""

    n_fft: PositiveInt = 400
    win_length: OptionalCount = None
    hop_length: OptionalCount = None
    pad: NonNegativeInt = 0
    window: WindowType = WindowType.HANN
    power: NonNegative = 2.0
    normalized: bool = False
    center: bool = True
    pad_mode: BorderType = BorderType.REFLECT
    onesided: bool = True

    def _prepare(self) -> None:
        self._frame(self.window)

    def _accepted(self, array: object) -> np.ndarray:
        return super()._accepted(np.asarray(array))

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        border = self.pad_mode if self.center else None
        spectra = self._stft(padded(waveform, self.pad, self.pad), border, self.onesided)
        if self.normalized:
            spectra /= np.linalg.norm(self._window)
        return abs(spectra) ** self.power if self.power else as_pairs(spectra)


@dataclass(eq=False)
class SpectralCentroid(Framed):
    sample_rate: NonNegativeInt
    n_fft: PositiveInt = 400
    win_length: OptionalCount = None
    hop_length: OptionalCount = None
    pad: NonNegativeInt = 0
    window: WindowType = WindowType.HANN

    def _prepare(self) -> None:
        self._frame(self.window)

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        magnitudes = abs(self._stft(padded(waveform, self.pad, self.pad)))
        frequencies = np.linspace(0, self.sample_rate // 2, magnitudes.shape[-2])
        return frequencies[None] @ magnitudes / magnitudes.sum(-2, keepdims=True)


@dataclass(eq=False)
class InverseSpectrogram(Framed):
    length: OptionalLength = None
    n_fft: PositiveInt = 400
    win_length: OptionalCount = None
    hop_length: OptionalCount = None
    pad: NonNegativeInt = 0
    window: WindowType = WindowType.HANN
    normalized: bool = False
    center: bool = True
    pad_mode: BorderType = BorderType.REFLECT
    onesided: bool = True

    _axes = SPECTROGRAM + COMPLEX

    def _prepare(self) -> None:
        self._frame(self.window)

    def _apply(self, pairs: np.ndarray) -> np.ndarray:
        spectra = as_complex(pairs if self.onesided else pairs[..., : self.n_fft // 2 + 1, :, :])
        if self.normalized:
            spectra = spectra * np.linalg.norm(self._window)
        length = self.length + 2 * self.pad if self.length else (spectra.shape[-1] - 1) * self._hop
        return self._istft(spectra, length, self.center)[..., self.pad : length - self.pad]


@dataclass(eq=False)
class GriffinLim(Framed):
    """Finds phases for a spectrogram, by the fast algorithm of Perraudin and others."""

    n_fft: PositiveInt = 400
    n_iter: PositiveInt = 32
    win_length: OptionalLength = None
    hop_length: OptionalLength = None
    window_type: WindowType = WindowType.HANN
    power: Positive = 2.0
    momentum: NonNegative = 0.99
    length: OptionalLength = None
    rand_init: bool = True

    _axes = SPECTROGRAM
    random = True

    def _prepare(self) -> None:
        self._frame(self.window_type)

    def _apply(self, spectrogram: np.ndarray) -> np.ndarray:
        magnitudes = spectrogram ** (1 / self.power)
        phases, last = np.ones(magnitudes.shape, complex), np.zeros(())
        if self.rand_init:
            phases = as_complex(draws.array_generator().random((*magnitudes.shape, 2)))
        # The paper has m / (1 + m). MindSpore takes that twice.
        inertia = self.momentum / (1 + 2 * self.momentum)
        for _ in range(self.n_iter):
            rebuilt = self._stft(self._istft(magnitudes * phases, self.length))
            self._fits(
                rebuilt.shape == magnitudes.shape,
                f"a length of {self.length} makes {rebuilt.shape[-1]} frames, "
                f"but there are {magnitudes.shape[-1]}.",
            )
            pushed, last = rebuilt - inertia * last, rebuilt
            phases = pushed / (abs(pushed) + 1e-16)
        waveform = self._istft(magnitudes * phases, self.length)
        return waveform.reshape(-1, waveform.shape[-1]) if waveform.ndim > 1 else waveform
