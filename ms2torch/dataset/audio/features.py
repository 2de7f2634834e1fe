"""Features of speech: deltas, mean normalisation, pitch, and where the voice starts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from ms2torch.dataset.audio.base import (
    SPECTROGRAM,
    AudioTensorOperation,
    NonNegative,
    Positive,
    of_length,
    padded,
    unless_none,
)
from ms2torch.dataset.audio.modes import BorderType
from ops_map.signatures import NonNegativeInt, PositiveInt, non_negative, within

__all__ = ["ComputeDeltas", "DetectPitchFrequency", "SlidingWindowCmn", "Vad"]


@dataclass(eq=False)
class ComputeDeltas(AudioTensorOperation):
    win_length: Annotated[int, within(3)] = 5
    pad_mode: BorderType = BorderType.EDGE

    _axes = SPECTROGRAM

    def _apply(self, spectrogram: np.ndarray) -> np.ndarray:
        reach = (self.win_length - 1) // 2
        ramp = np.arange(-reach, reach + 1, dtype=spectrogram.dtype)
        lines = padded(spectrogram, reach, reach, self.pad_mode.value)
        return sliding_window_view(lines, len(ramp), -1) @ ramp / (ramp @ ramp)


@dataclass(eq=False)
class SlidingWindowCmn(AudioTensorOperation):
    """Kaldi's cepstral mean normalisation. Here time is the last axis but one."""

    cmn_window: NonNegativeInt = 600
    min_cmn_window: NonNegativeInt = 100
    center: bool = False
    norm_vars: bool = False

    _axes = ("time", "freq")

    def _windows(self, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each frame's window starts and ends. One that would overhang is moved back."""
        times = np.arange(frames)
        starts = (times - self.cmn_window // (2 if self.center else 1)).clip(0)
        ends = starts + self.cmn_window if self.center else (times + 1).clip(self.min_cmn_window)
        return (starts - (ends - frames).clip(0)).clip(0), ends.clip(None, frames)

    def _apply(self, features: np.ndarray) -> np.ndarray:
        starts, ends = self._windows(features.shape[-2])
        counts = ends - starts
        self._fits(counts.all(), "a centred 'cmn_window' cannot be 0.")

        def means(values: np.ndarray) -> np.ndarray:
            totals = padded(values.cumsum(-1), 1, 0)
            return (totals[..., ends] - totals[..., starts]) / counts

        lines = features.swapaxes(-1, -2).astype(np.float64)
        centred = lines - (mean := means(lines))
        if self.norm_vars:
            centred = np.where(counts == 1, 0, centred / np.sqrt(means(lines**2) - mean**2))
        result = centred.swapaxes(-1, -2)
        return result.squeeze() if result.ndim == 2 else result


@dataclass(eq=False)
class DetectPitchFrequency(AudioTensorOperation):
    """The lag of the best normalised cross-correlation in each frame, smoothed by a median."""

    sample_rate: PositiveInt
    frame_time: Positive = 0.01
    win_length: PositiveInt = 30
    freq_low: Positive = 85
    freq_high: Positive = 3400

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return np.float32

    def _correlations(self, waveform: np.ndarray) -> np.ndarray:
        """Of shape (..., frame, lag), for lags from 1."""
        lags = math.ceil(self.sample_rate / self.freq_low)
        size = math.ceil(np.float32(self.sample_rate) * np.float32(self.frame_time))
        frames = math.ceil(waveform.shape[-1] / size)
        spans = sliding_window_view(of_length(waveform, frames * size + lags), size + lags, -1)
        shifted = sliding_window_view(spans[..., ::size, :], size, -1)
        products = np.einsum("...s,...ls->...l", shifted[..., 0, :], shifted[..., 1:, :])
        energies = np.einsum("...s,...s->...", shifted, shifted)
        return np.nan_to_num(products / energies[..., :1] / energies[..., 1:])

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        scores, first = self._correlations(waveform), math.ceil(self.sample_rate / self.freq_high)
        self._fits(first < scores.shape[-1], "'freq_high' must be above 'freq_low'.")
        # A period's multiples score about as well as it does, so a short lag is preferred.
        every, short = (
            scores[..., first:],
            scores[..., first : max(first + 1, scores.shape[-1] // 2)],
        )
        is_short = short.max(-1) > 0.99 * every.max(-1)
        lags = np.where(is_short, short.argmax(-1), every.argmax(-1)) + first + 1
        middle = (self.win_length - 1) // 2
        lags = padded(lags, middle, 0, "edge")
        self._fits(
            self.win_length <= lags.shape[-1],
            f"{scores.shape[-2]} frames are too few for a win_length of {self.win_length}.",
        )
        return (
            self.sample_rate / np.sort(sliding_window_view(lags, self.win_length, -1))[..., middle]
        )


def _scaled_hann(length: int) -> np.ndarray:
    return np.hanning(length + 1)[:-1] * (2 / math.sqrt(length))


@dataclass(eq=False)
class Vad(AudioTensorOperation):
    """SoX's voice activity detector, which cuts what comes before the voice. If there is none, the
    end of the waveform is left."""

    sample_rate: PositiveInt
    trigger_level: float = 7.0
    trigger_time: NonNegative = 0.25
    search_time: NonNegative = 1.0
    allowed_gap: NonNegative = 0.25
    pre_trigger_time: NonNegative = 0.0
    boot_time: NonNegative = 0.35
    noise_up_time: NonNegative = 0.1
    noise_down_time: NonNegative = 0.01
    noise_reduction_amount: NonNegative = 1.35
    measure_freq: Positive = 20.0
    measure_duration: Annotated[float | None, unless_none(non_negative)] = None
    measure_smooth_time: NonNegative = 0.4
    hp_filter_freq: Positive = 50.0
    lp_filter_freq: Positive = 6000.0
    hp_lifter_freq: Positive = 150.0
    lp_lifter_freq: Positive = 2000.0

    def _prepare(self) -> None:
        is_slower = self.noise_up_time >= self.noise_down_time
        self._expect(is_slower, "'noise_up_time' must not be less than 'noise_down_time'.")
        self._span = self._samples(self.measure_duration or 2 / self.measure_freq)
        self._period = self._samples(1 / self.measure_freq)

    def _samples(self, seconds: float) -> int:
        return int(seconds * self.sample_rate + 0.5)

    def _kept(self, seconds: float) -> float:
        """The share of a running average that one measurement leaves, for a time constant."""
        return math.exp(-1 / (seconds * self.measure_freq)) if seconds else 0

    def _measures(self, channels: np.ndarray) -> Iterator[np.ndarray]:
        """Each channel's cepstral power, from the spectrum less its noise, once a period."""
        rate, size = self.sample_rate, max(16, 1 << (self._span - 1).bit_length())
        low = max(1, int(self.hp_filter_freq / rate * size + 0.5))
        high = min(size // 2, int(self.lp_filter_freq / rate * size + 0.5))
        self._fits(low < high, "no frequency lies between 'hp_filter_freq' and 'lp_filter_freq'.")
        first = math.ceil(rate / 2 / self.lp_lifter_freq)
        last = min(size // 4, int(rate / 2 / self.hp_lifter_freq))
        self._fits(first < last, "no pitch lies between 'hp_lifter_freq' and 'lp_lifter_freq'.")
        window, lifter = _scaled_hann(self._span), _scaled_hann(high - low)
        spectrum = noise = np.zeros((len(channels), high - low))
        for count, end in enumerate(range(self._span, channels.shape[-1] + 1, self._period)):
            is_booting = count <= int(self.boot_time * self.measure_freq - 0.5)
            heard = abs(np.fft.rfft(channels[:, end - self._span : end] * window, size))
            kept = count / (count + 1) if is_booting else self._kept(self.measure_smooth_time)
            spectrum = kept * spectrum + (1 - kept) * heard[:, low:high]
            power, up, down = spectrum**2, self.noise_up_time, self.noise_down_time
            stays = 0 if is_booting else np.where(power > noise, self._kept(up), self._kept(down))
            noise = stays * noise + (1 - stays) * power
            clean = np.sqrt((power - self.noise_reduction_amount * noise).clip(0))
            cepstrum = np.fft.rfft(padded(clean * lifter, low, 0), size // 2)[:, first:last]
            yield (21 + np.log(np.mean(abs(cepstrum) ** 2, -1))).clip(0)

    def _burst(self, measures: list[float]) -> int:
        """How many periods the activity goes back, by the measures from the latest backwards."""
        gap = int(self.allowed_gap * self.measure_freq + 0.5)
        loud = silent = len(measures)
        for age, measure in enumerate(measures):
            if measure >= self.trigger_level and age <= loud + gap:
                loud = silent = age
            elif measure == 0 and loud >= silent:
                silent = age
        return silent

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        searched = math.ceil(np.float32(self.search_time) * np.float32(self.measure_freq))
        self._fits(searched and self._span and self._period, "one of its times is too short.")
        lead = self._samples(self.pre_trigger_time)
        channels = waveform.reshape(-1, waveform.shape[-1])
        recent, level = np.zeros((len(channels), searched)), np.zeros(len(channels))
        for count, measures in enumerate(self._measures(channels)):
            recent = np.column_stack([measures, recent[:, :-1]])
            level += (1 - self._kept(self.trigger_time)) * (measures - level)
            if (is_voiced := level >= self.trigger_level).any():
                back = max(self._burst(row) for row in recent[is_voiced.argmax() :].tolist())
                return waveform[..., max(0, (count - back) * self._period - lead) :]
        return waveform[..., waveform.shape[-1] - searched * self._period - self._span - lead :]
