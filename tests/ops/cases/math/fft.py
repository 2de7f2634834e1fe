import numpy as np
from scipy import fft

from tests.ops.cases.math.complex_numbers import COMPLEX
from tests.ops.harness import fixed, floats, one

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
