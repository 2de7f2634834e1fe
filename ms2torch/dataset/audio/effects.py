"""SoX's effects: distortion, swept delays and dither."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike

from ms2torch.dataset import draws
from ms2torch.dataset.audio.base import AudioTensorOperation, Percent, padded
from ms2torch.dataset.audio.modes import DensityFunction, Interpolation, Modulation
from ms2torch.dataset.libraries import signal, sparse, sparse_linalg
from ops_map.signatures import PositiveInt, within

__all__ = ["Dither", "Flanger", "Overdrive", "Phaser"]


@dataclass(eq=False)
class Overdrive(AudioTensorOperation):
    gain: Percent = 20.0
    color: Percent = 20.0

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        driven = (waveform * 10 ** (self.gain / 20) + self.color / 200).clip(-1, 1)
        without_offset = signal.lfilter((1, -1), (1, -0.995), driven - driven**3 / 3)
        return (0.5 * waveform + 0.75 * without_offset).clip(-1, 1)


def _sweep(
    steps: np.ndarray, period: int, start: float, shape: Modulation, low: float, high: float
) -> np.ndarray:
    """A slow wave between `low` and `high`, which begins `start` of a turn after rising midway."""
    turns = (steps + int(start * period + 0.5)) % period / period
    if shape == Modulation.SINUSOIDAL:
        wave = (np.sin(2 * np.pi * turns) + 1) / 2
    else:
        wave = abs(2 * ((turns + 0.75) % 1) - 1)
    return wave.astype(np.float32) * np.float32(high - low) + np.float32(low)


def _delay(delays: np.ndarray, weights: np.ndarray | float) -> Any:
    """The sparse matrix that gives each sample a weighted earlier one."""
    rows = np.flatnonzero(delays <= np.arange(len(delays)))
    entries = np.broadcast_to(weights, delays.shape)[rows].astype(np.float64)
    return sparse.csr_matrix((entries, (rows, rows - delays[rows])), (len(delays),) * 2)


def _fed_back(loop: Any, columns: np.ndarray) -> np.ndarray:
    """Solves y = x + loop @ y. A delay that varies has no transfer function for `lfilter`."""
    system = sparse.identity(len(columns), format="csr") - loop
    return sparse_linalg.spsolve_triangular(system, columns.astype(np.float64))


@dataclass(eq=False)
class Phaser(AudioTensorOperation):
    sample_rate: PositiveInt
    gain_in: Annotated[float, within(0, 1)] = 0.4
    gain_out: Annotated[float, within(0, 1e9)] = 0.74
    delay_ms: Annotated[float, within(0, 5)] = 3.0
    decay: Annotated[float, within(0, 0.99)] = 0.4
    mod_speed: Annotated[float, within(0.1, 2)] = 0.5
    sinusoidal: bool = True

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        length, longest = waveform.shape[-1], int(self.delay_ms * 0.001 * self.sample_rate + 0.5)
        self._fits(longest, f"a delay of {self.delay_ms} ms is less than one sample.")
        shape = Modulation.SINUSOIDAL if self.sinusoidal else Modulation.TRIANGULAR
        period = int(self.sample_rate / self.mod_speed + 0.5)
        sweep = (_sweep(np.arange(length), period, 0.25, shape, 1, longest) + 0.5).astype(int)
        echoed = _fed_back(_delay(longest + 1 - sweep, self.decay), waveform.reshape(-1, length).T)
        return (echoed.T.reshape(waveform.shape) * self.gain_in * self.gain_out).clip(-1, 1)


@dataclass(eq=False)
class Flanger(AudioTensorOperation):
    sample_rate: PositiveInt
    delay: Annotated[float, within(0, 30)] = 0.0
    depth: Annotated[float, within(0, 10)] = 2.0
    regen: Annotated[float, within(-95, 95)] = 0.0
    width: Percent = 71.0
    speed: Annotated[float, within(0.1, 10)] = 0.5
    phase: Percent = 25.0
    modulation: Modulation = Modulation.SINUSOIDAL
    interpolation: Interpolation = Interpolation.LINEAR

    _axes = ("channel", "time")

    def _result_type(self, given: np.dtype, computed: np.dtype) -> DTypeLike:
        return given

    def _swept(self, channel: int, length: int) -> Any:
        """The matrix of a channel's delay, which falls between samples."""
        period = int(np.float32(self.sample_rate) / np.float32(self.speed))
        self._fits(period, "'speed' exceeds the sample rate.")
        steps = np.arange(length) + int(channel * period * self.phase / 100 + 0.5)
        low, high = (
            int(ms / 1000 * self.sample_rate + 0.5) for ms in (self.delay, self.delay + self.depth)
        )
        part, whole = np.modf(_sweep(steps, period, 0.75, self.modulation, low, high))
        weights = [1 - part, part]
        if self.interpolation == Interpolation.QUADRATIC:
            weights = [(1 - part) * (2 - part) / 2, part * (2 - part), part * (part - 1) / 2]
        return sum(_delay(whole.astype(int) + more, each) for more, each in enumerate(weights))

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        channels, length = waveform.shape[-2:]
        self._fits(channels <= 4, f"it takes up to 4 channels, not {channels}.")
        feedback, width = self.regen / 100, self.width / 100
        delayed = np.empty(waveform.shape)
        for channel in range(channels):
            swept, dry = self._swept(channel, length), waveform[..., channel, :]
            line = dry.reshape(-1, length).T
            if feedback:
                line = _fed_back(_delay(np.ones(length, int), feedback) @ swept, line)
            delayed[..., channel, :] = (swept @ line).T.reshape(dry.shape)
        return ((waveform + delayed * width * (1 - abs(feedback))) / (1 + width)).clip(-1, 1)


@dataclass(eq=False)
class Dither(AudioTensorOperation):
    """Rounds to 16 bits. As in torchaudio, what is added first is not noise: it is a triangle as
    long as the waveform, or the sum of some samples that are drawn."""

    density_function: DensityFunction = DensityFunction.TPDF
    noise_shaping: bool = False

    random = True

    def _apply(self, waveform: np.ndarray) -> np.ndarray:
        if self.density_function == DensityFunction.TPDF:
            added = np.bartlett(waveform.shape[-1] + 1)[:-1].astype(np.float32)
        else:
            count = 1 if self.density_function == DensityFunction.RPDF else 7
            added = draws.array_generator().choice(waveform.ravel(), count).sum()
        scaled = waveform * (2**15 - 2) + added
        rounded = np.copysign(np.floor(abs(scaled) + 0.5), scaled) / 2**15
        if self.noise_shaping:
            return rounded + padded(rounded - waveform, 1, 0)[..., :-1]
        return rounded
