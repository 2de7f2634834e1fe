"""Banks of triangular filters, mel spectrograms, and cepstral coefficients."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import draws
from ms2torch.dataset.audio.base import (
    SPECTROGRAM,
    AudioTensorOperation,
    NonNegative,
    OptionalCount,
    OptionalPositive,
    Positive,
    spaced,
)
from ms2torch.dataset.audio.levels import AmplitudeToDB
from ms2torch.dataset.audio.modes import BorderType, MelType, NormMode, NormType, WindowType
from ms2torch.dataset.audio.spectrograms import Spectrogram
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = [
    "LFCC", "MFCC", "CreateDct", "InverseMelScale", "MelScale", "MelSpectrogram", "create_dct",
    "linear_fbanks", "melscale_fbanks",
]  # fmt: skip

#: Slaney's scale is linear up to 15 mels, at 1 kHz, and then logarithmic.
_KNEE_MEL, _KNEE_HZ, _LOG_STEP = 15, 1000, math.log(6.4) / 27


def _to_mel(hertz: float, scale: MelType) -> float:
    if scale == MelType.HTK:
        return 2595 * math.log10(1 + hertz / 700)
    ratio = hertz / _KNEE_HZ
    return _KNEE_MEL * ratio if ratio < 1 else _KNEE_MEL + math.log(ratio) / _LOG_STEP


def _to_hertz(mels: np.ndarray, scale: MelType) -> np.ndarray:
    if scale == MelType.HTK:
        return 700 * (10 ** (mels / 2595) - 1)
    above = np.exp((mels - _KNEE_MEL) * _LOG_STEP)
    return _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above)


def _triangles(corners: np.ndarray, n_freqs: int, sample_rate: int) -> np.ndarray:
    """A column for each three consecutive corners."""
    offsets = corners - spaced(0, sample_rate / 2, n_freqs, corners.dtype)[:, None]
    widths = np.diff(corners)
    with np.errstate(all="ignore"):
        return np.fmax(0, np.minimum(-offsets[:, :-2] / widths[:-1], offsets[:, 2:] / widths[1:]))


def _mel_bank(
    n_freqs: int,
    band: tuple[float, float],
    n_mels: int,
    sample_rate: int,
    norm: NormType,
    scale: MelType,
    dtype: DTypeLike,
) -> np.ndarray:
    mels = spaced(_to_mel(band[0], scale), _to_mel(band[1], scale), n_mels + 2, dtype)
    corners = _to_hertz(mels.astype(np.float64), scale).astype(dtype)
    bank = _triangles(corners, n_freqs, sample_rate)
    return bank * (2 / (corners[2:] - corners[:-2])) if norm == NormType.SLANEY else bank


def _check_bank(owner: str, n_freqs: int, f_min: float, f_max: float, sample_rate: int) -> None:
    argument(owner, "n_freqs", n_freqs, NonNegativeInt)
    argument(owner, "sample_rate", sample_rate, PositiveInt)
    if argument(owner, "f_min", f_min, NonNegative) > argument(owner, "f_max", f_max, Positive):
        raise located(ValueError, f"{owner}: f_min {f_min} exceeds f_max {f_max}.")


def melscale_fbanks(
    n_freqs: int,
    f_min: float,
    f_max: float,
    n_mels: int,
    sample_rate: int,
    norm: NormType = NormType.NONE,
    mel_type: MelType = MelType.HTK,
) -> np.ndarray:
    _check_bank("melscale_fbanks", n_freqs, f_min, f_max, sample_rate)
    argument("melscale_fbanks", "n_mels", n_mels, PositiveInt)
    argument("melscale_fbanks", "norm", norm, NormType)
    argument("melscale_fbanks", "mel_type", mel_type, MelType)
    return _mel_bank(n_freqs, (f_min, f_max), n_mels, sample_rate, norm, mel_type, np.float32)


def linear_fbanks(
    n_freqs: int, f_min: float, f_max: float, n_filter: int, sample_rate: int
) -> np.ndarray:
    _check_bank("linear_fbanks", n_freqs, f_min, f_max, sample_rate)
    argument("linear_fbanks", "n_filter", n_filter, PositiveInt)
    return _triangles(spaced(f_min, f_max, n_filter + 2, np.float32), n_freqs, sample_rate)


def create_dct(n_mfcc: int, n_mels: int, norm: NormMode = NormMode.NONE) -> np.ndarray:
    """The matrix of the DCT-II, of shape (n_mels, n_mfcc)."""
    argument("create_dct", "n_mfcc", n_mfcc, PositiveInt)
    argument("create_dct", "n_mels", n_mels, PositiveInt)
    angles = np.outer(math.pi / n_mels * (np.arange(n_mels) + 0.5), np.arange(n_mfcc))
    matrix = np.cos(angles.astype(np.float32))
    if argument("create_dct", "norm", norm, NormMode) == NormMode.NONE:
        return 2 * matrix
    matrix[:, 0] *= math.sqrt(0.5)
    return matrix * math.sqrt(2 / n_mels)


#: Its name in 1.6.
CreateDct = create_dct


class _OnMels(AudioTensorOperation):
    n_stft: int
    n_mels: int
    sample_rate: int
    f_min: float
    f_max: float | None
    norm: NormType
    mel_type: MelType

    _axes = SPECTROGRAM

    def _prepare(self) -> None:
        self.f_max = top = self.f_max or self.sample_rate // 2
        self._expect(self.f_min < top, f"f_min {self.f_min} must be below f_max {top}.")
        layout = self.n_stft, (self.f_min, top), self.n_mels, self.sample_rate
        self._banks = {
            np.dtype(dtype): _mel_bank(*layout, self.norm, self.mel_type, dtype)
            for dtype in (np.float32, np.float64)
        }


@dataclass(eq=False)
class MelScale(_OnMels):
    n_mels: PositiveInt = 128
    sample_rate: PositiveInt = 16000
    f_min: float = 0.0
    f_max: OptionalPositive = None
    n_stft: PositiveInt = 201
    norm: NormType = NormType.NONE
    mel_type: MelType = MelType.HTK

    def _apply(self, spectrogram: np.ndarray) -> np.ndarray:
        found = spectrogram.shape[-2]
        self._fits(found == self.n_stft, f"n_stft is {self.n_stft}, of {found} frequencies.")
        return self._banks[spectrogram.dtype].T @ spectrogram


@dataclass(eq=False)
class InverseMelScale(_OnMels):
    """Least squares by gradient descent, from a start that is drawn."""

    n_stft: PositiveInt
    n_mels: PositiveInt = 128
    sample_rate: PositiveInt = 16000
    f_min: float = 0.0
    f_max: OptionalPositive = None
    max_iter: PositiveInt = 100000
    tolerance_loss: Positive = 1e-5
    tolerance_change: Positive = 1e-8
    sgdargs: dict[str, float] | None = None
    norm: NormType = NormType.NONE
    mel_type: MelType = MelType.HTK

    random = True

    def _prepare(self) -> None:
        super()._prepare()
        given = {"sgd_lr": 0.1, "sgd_momentum": 0.9} if self.sgdargs is None else self.sgdargs
        self._rate = argument(self, "sgd_lr", given["sgd_lr"], NonNegative)
        self._momentum = argument(self, "sgd_momentum", given["sgd_momentum"], NonNegative)

    def _solved(self, mels: np.ndarray) -> np.ndarray:
        bank, frames = self._banks[mels.dtype], mels.shape[-1]
        guess = draws.array_generator().random((self.n_stft, frames), mels.dtype)
        velocity, last = np.zeros_like(guess), math.inf
        for _ in range(self.max_iter):
            errors = bank.T @ guess - mels
            loss = float(np.mean(errors**2))
            self._fits(math.isfinite(loss), "the descent diverges. Lower sgd_lr in 'sgdargs'.")
            if loss < self.tolerance_loss or abs(loss - last) < self.tolerance_change:
                break
            velocity, last = self._momentum * velocity + bank @ errors / frames, loss
            guess -= self._rate * velocity
        return guess.clip(0)

    def _apply(self, mels: np.ndarray) -> np.ndarray:
        *leading, found, frames = mels.shape
        self._fits(found == self.n_mels, f"n_mels is {self.n_mels}, but there are {found}.")
        channels = [self._solved(channel) for channel in mels.reshape(-1, found, frames)]
        return np.reshape(channels, (*(leading or [1]), self.n_stft, frames))


@dataclass(eq=False)
class MelSpectrogram(AudioTensorOperation):
    sample_rate: PositiveInt = 16000
    n_fft: PositiveInt = 400
    win_length: OptionalCount = None
    hop_length: OptionalCount = None
    f_min: NonNegative = 0.0
    f_max: OptionalPositive = None
    pad: NonNegativeInt = 0
    n_mels: PositiveInt = 128
    window: WindowType = WindowType.HANN
    power: Positive = 2.0
    normalized: bool = False
    center: bool = True
    pad_mode: BorderType = BorderType.REFLECT
    onesided: bool = True
    norm: NormType = NormType.NONE
    mel_scale: MelType = MelType.HTK

    def _prepare(self) -> None:
        shared = {field.name: vars(self)[field.name] for field in dataclasses.fields(Spectrogram)}
        self._spectrogram = Spectrogram(**shared)
        band, bins = (self.f_min, self.f_max), self.n_fft // 2 + 1
        self._mels = MelScale(self.n_mels, self.sample_rate, *band, bins, self.norm, self.mel_scale)

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        length = waveform.shape[-1]
        self._fits(self.n_fft < 2 * length, f"n_fft {self.n_fft} is too long for {length} samples.")
        return self._mels(self._spectrogram(waveform)[..., : self._mels.n_stft, :])


class _Cepstrum(AudioTensorOperation):
    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return np.float32

    def _cepstrum(self, bands: np.ndarray, count: int, norm: NormMode, log: bool) -> np.ndarray:
        levels = np.log(bands + 1e-6) if log else AmplitudeToDB()(bands)
        return create_dct(count, bands.shape[-2], norm).T @ levels


@dataclass(eq=False)
class MFCC(_Cepstrum):
    sample_rate: PositiveInt = 16000
    n_mfcc: PositiveInt = 40
    dct_type: Literal[2] = 2
    norm: NormMode = NormMode.ORTHO
    log_mels: bool = False
    melkwargs: dict[str, object] | None = None

    def _prepare(self) -> None:
        self._mels = MelSpectrogram(self.sample_rate, **_known(self.melkwargs, MelSpectrogram))

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        bands = self._mels.n_mels
        self._fits(self.n_mfcc <= bands, f"n_mfcc {self.n_mfcc} exceeds n_mels {bands}.")
        return self._cepstrum(self._mels(waveform), self.n_mfcc, self.norm, self.log_mels)


@dataclass(eq=False)
class LFCC(_Cepstrum):
    sample_rate: PositiveInt = 16000
    n_filter: PositiveInt = 128
    n_lfcc: PositiveInt = 40
    f_min: NonNegative = 0.0
    f_max: OptionalPositive = None
    dct_type: Literal[2] = 2
    norm: NormMode = NormMode.ORTHO
    log_lf: bool = False
    speckwargs: dict[str, object] | None = None

    def _prepare(self) -> None:
        self._spectrogram = Spectrogram(**_known(self.speckwargs, Spectrogram))
        n_fft, top = self._spectrogram.n_fft, self.f_max or self.sample_rate // 2
        self._expect(self.n_lfcc <= n_fft, f"n_lfcc {self.n_lfcc} exceeds n_fft {n_fft}.")
        self._expect(self._spectrogram.power, "'power' in 'speckwargs' must be positive.")
        self._bank = linear_fbanks(n_fft // 2 + 1, self.f_min, top, self.n_filter, self.sample_rate)

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        bands = self._bank.T @ self._spectrogram(waveform)[..., : len(self._bank), :]
        return self._cepstrum(bands, self.n_lfcc, self.norm, self.log_lf)


def _known(options: dict[str, object] | None, transform: type) -> dict[str, Any]:
    """MindSpore reads only the keys that it knows, and the sample rate is not one of them."""
    names = {field.name for field in dataclasses.fields(transform)} - {"sample_rate"}
    return {name: value for name, value in (options or {}).items() if name in names}
