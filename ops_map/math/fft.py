"""Fourier transforms."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, as_shape, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import WIDE_UNSIGNED, as_inexact
from ops_map.environment import current_device
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Ints, PositiveInt
from ops_map.surrogates import at_least_float32


@primitive("FFTWithSize")
def fft_with_size(
    x: Tensor,
    *,
    signal_ndim: Literal[1, 2, 3],
    inverse: bool,
    real: bool,
    norm: Literal["backward", "forward", "ortho"] = "backward",
    onesided: bool = True,
    signal_sizes: Axes = (),
) -> Tensor:
    expect_rank(x, "x", signal_ndim, 8)
    axes = tuple(range(-signal_ndim, 0))
    if real and onesided:
        sizes = (as_ints(signal_sizes, "signal_sizes") or None) if inverse else None
        if inverse and sizes is None and x.shape[-1] == 1:
            raise ValueError("a last axis of size 1 is the spectrum of no signal of even length.")
        return (torch.fft.irfftn if inverse else torch.fft.rfftn)(x, sizes, axes, norm)
    result = (torch.fft.ifftn if inverse else torch.fft.fftn)(x, None, axes, norm).resolve_conj()
    return result.real.clone() if real and inverse else result


@operation("fftfreq", differentiable=False, ops="fftfreq", numpy_fft="fftfreq")
def fftfreq(n: int, d: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    return torch.fft.fftfreq(n, d=d, dtype=dtype, device=current_device())


@operation("rfftfreq", differentiable=False, ops="rfftfreq", numpy_fft="rfftfreq")
def rfftfreq(n: int, d: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    return torch.fft.rfftfreq(n, d=d, dtype=dtype, device=current_device())


@operation("fftshift", hosted=WIDE_UNSIGNED, ops="fftshift", numpy_fft="fftshift(x, axes=None)")
def fftshift(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    return torch.fft.fftshift(input, dim=dim)


@operation("ifftshift", hosted=WIDE_UNSIGNED, ops="ifftshift", numpy_fft="ifftshift(x, axes=None)")
def ifftshift(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    return torch.fft.ifftshift(input, dim=dim)


@operation("fft", ops="fft", numpy_fft="fft")
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.fft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("fft2", ops="fft2", numpy_fft="fft2(a, s=None, axes=(-2, -1), norm=None)")
def fft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.fft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("fftn", ops="fftn", numpy_fft="fftn(a, s=None, axes=None, norm=None)")
def fftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.fftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ifft", ops="ifft", numpy_fft="ifft")
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.ifft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("ifft2", ops="ifft2", numpy_fft="ifft2(a, s=None, axes=(-2, -1), norm=None)")
def ifft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ifft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ifftn", ops="ifftn", numpy_fft="ifftn(a, s=None, axes=None, norm=None)")
def ifftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ifftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("rfft", ops="rfft", numpy_fft="rfft")
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.rfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("rfft2", ops="rfft2", numpy_fft="rfft2(a, s=None, axes=(-2, -1), norm=None)")
def rfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.rfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("rfftn", ops="rfftn", numpy_fft="rfftn(a, s=None, axes=None, norm=None)")
def rfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.rfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("irfft", ops="irfft", numpy_fft="irfft")
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.irfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("irfft2", ops="irfft2", numpy_fft="irfft2(a, s=None, axes=(-2, -1), norm=None)")
def irfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.irfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("irfftn", ops="irfftn", numpy_fft="irfftn(a, s=None, axes=None, norm=None)")
def irfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.irfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("hfft", ops="hfft", numpy_fft="hfft")
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.hfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("hfft2", ops="hfft2", numpy_fft="hfft2(a, s=None, axes=(-2, -1), norm=None)")
def hfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.hfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("hfftn", ops="hfftn", numpy_fft="hfftn(a, s=None, axes=None, norm=None)")
def hfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.hfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ihfft", ops="ihfft", numpy_fft="ihfft")
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.ihfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("ihfft2", ops="ihfft2", numpy_fft="ihfft2(a, s=None, axes=(-2, -1), norm=None)")
def ihfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ihfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ihfftn", ops="ihfftn", numpy_fft="ihfftn(a, s=None, axes=None, norm=None)")
def ihfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ihfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


def _wide(x: Tensor) -> Tensor:
    return at_least_float32(as_inexact(x))


def resized(x: Tensor, axis: int, size: int) -> Tensor:
    """Cut short, or filled up with zeros."""
    return F.pad(x, [0, 0] * (x.ndim - axis - 1) + [0, size - x.shape[axis]])


@primitive("FFTShapeCopy")
def fft_shape_copy(dout: Tensor, shape: Ints) -> Tensor:
    sizes = as_shape(shape)
    expect_rank(dout, "dout", len(sizes))
    for axis, size in enumerate(sizes):
        dout = resized(dout, axis, size)
    return dout


@primitive("FFTOrtho")
def fft_ortho(input: Tensor, axes: Ints | None = None, forward: bool = True) -> Tensor:
    """Scales a cosine transform's terms so that it is orthonormal, or takes that back."""
    factor = input.new_ones(())
    for axis in normalize_axes(() if axes is None else axes, input):
        steps = torch.arange(input.shape[axis], dtype=input.dtype, device=input.device)
        along = (4 - 2 * steps.sign()) * input.shape[axis]
        factor = factor * along.reshape((-1,) + (1,) * (input.ndim - axis - 1))
    return input / factor.sqrt() if forward else input * factor.sqrt()


@primitive("IRFFTDouble")
def irfft_double(input: Tensor, n: int, dim: int = -1) -> Tensor:
    """Doubles the terms that stand for two in the spectrum of a real signal of length `n`."""
    axis = normalize_axis(dim, input)
    steps = torch.arange(input.shape[axis], device=input.device)
    is_paired = (steps > 0) & (steps < n - n // 2)
    return input * (1 + is_paired).reshape((-1,) + (1,) * (input.ndim - axis - 1))


@operation(
    "stft",
    ops="stft(x, n_fft, hop_length=None, win_length=None, window=None, center=True, "
    'pad_mode="REFLECT", normalized=False, onesided=None, return_complex=None)',
)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
) -> Tensor:
    """By default a real signal gives the real and imaginary parts along a last axis."""
    window = x.abs().new_ones(win_length or n_fft) if window is None else window
    settings = (window, center, pad_mode.lower(), normalized, onesided, True)
    spectrum = torch.stft(x, n_fft, hop_length, win_length, *settings)
    is_complex = x.is_complex() or window.is_complex() if return_complex is None else return_complex
    return spectrum if is_complex else torch.view_as_real(spectrum)


@primitive("STFT")
def uncentred_stft(
    x: Tensor,
    window: Tensor,
    *,
    n_fft: PositiveInt,
    hop_length: PositiveInt,
    win_length: PositiveInt,
    normalized: bool,
    onesided: bool,
    return_complex: bool,
) -> Tensor:
    """The signal is not padded."""
    settings = (False, "constant", normalized, onesided, return_complex)
    return stft(x, n_fft, hop_length, win_length, window, *settings)
