import numpy as np
from scipy import fft

from tests.ops.cases.math.complex_numbers import COMPLEX
from tests.ops.harness import (
    fixed,
    floats,
    one,
)

CASES = [
    one(
        "FFTWithSize",
        lambda x, **_: np.fft.irfft(x, 5).astype("f"),
        COMPLEX,
        signal_ndim=1,
        inverse=True,
        real=True,
        signal_sizes=(5,),
    ),
]


WAVES = (floats(2, 4) + 1j * floats(2, 4)).astype(np.complex64)


def short_time(x, size, hop, center):
    spectra = fft.rfft(x.reshape(-1, size)).T
    return np.stack([spectra.real, spectra.imag], -1)


CASES += [
    *[
        fixed(
            f"ops.{kind}{axes}",
            getattr(fft, kind + axes),
            floats(2, 4) if kind in ("rfft", "ihfft") else WAVES,
        )
        for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for axes in ("", "2", "n")
    ],
    *[one(f"ops.{name}", getattr(fft, name), floats(3, 5)) for name in ("fftshift", "ifftshift")],
    one("ops.fftfreq", lambda n, d: fft.fftfreq(n, d).astype("f"), 5, 0.5),
    one("ops.rfftfreq", lambda n, d: fft.rfftfreq(n, d).astype("f"), 5, 0.5),
    one("ops.stft", short_time, floats(8), 4, 4, center=False),
]


def frames(x, window, hop_length, **_):
    windows = np.lib.stride_tricks.sliding_window_view(x, len(window))[::hop_length]
    spectrum = fft.rfft(windows * window).T
    return np.stack([spectrum.real, spectrum.imag], -1)


CASES += [
    one("FFTShapeCopy", lambda x, _: np.pad(x[:, :2], ((0, 1), (0, 0))), floats(2, 3), (3, 2)),
    one("FFTOrtho", lambda x, _: x / np.sqrt(np.array([12, 6, 6], x.dtype)), floats(2, 3), (1,)),
    one("IRFFTDouble", lambda x, n: x * np.float32([1, 2, 2, 1]), WAVES, 6),
    one(
        "STFT",
        frames,
        floats(9),
        floats(4),
        n_fft=4,
        hop_length=2,
        win_length=4,
        normalized=False,
        onesided=True,
        return_complex=False,
    ),
]
