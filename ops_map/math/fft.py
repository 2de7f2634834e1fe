"""Fourier transforms."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from ops_map.checks import as_ints, expect_rank
from ops_map.dtypes import WIDE_UNSIGNED
from ops_map.environment import current_device
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes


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
        return (torch.fft.irfftn if inverse else torch.fft.rfftn)(x, sizes, axes, norm)
    result = (torch.fft.ifftn if inverse else torch.fft.fftn)(x, None, axes, norm).resolve_conj()
    return result.real.clone() if real and inverse else result


@operation("fftfreq", differentiable=False, ops="fftfreq")
def fftfreq(n: int, d: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    return torch.fft.fftfreq(n, d=d, dtype=dtype, device=current_device())


@operation("rfftfreq", differentiable=False, ops="rfftfreq")
def rfftfreq(n: int, d: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
    return torch.fft.rfftfreq(n, d=d, dtype=dtype, device=current_device())


@operation("fftshift", hosted=WIDE_UNSIGNED, ops="fftshift")
def fftshift(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    return torch.fft.fftshift(input, dim=dim)


@operation("ifftshift", hosted=WIDE_UNSIGNED, ops="ifftshift")
def ifftshift(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    return torch.fft.ifftshift(input, dim=dim)


@operation("fft", ops="fft")
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.fft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("fft2", ops="fft2")
def fft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.fft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("fftn", ops="fftn")
def fftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.fftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ifft", ops="ifft")
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.ifft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("ifft2", ops="ifft2")
def ifft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ifft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ifftn", ops="ifftn")
def ifftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ifftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("rfft", ops="rfft")
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.rfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("rfft2", ops="rfft2")
def rfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.rfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("rfftn", ops="rfftn")
def rfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.rfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("irfft", ops="irfft")
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.irfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("irfft2", ops="irfft2")
def irfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.irfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("irfftn", ops="irfftn")
def irfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.irfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("hfft", ops="hfft")
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.hfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("hfft2", ops="hfft2")
def hfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.hfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("hfftn", ops="hfftn")
def hfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.hfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ihfft", ops="ihfft")
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
    return torch.fft.ihfft(_wide(input), n=n, dim=dim, norm=norm).resolve_conj()


@operation("ihfft2", ops="ihfft2")
def ihfft2(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] = (-2, -1),
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ihfft2(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


@operation("ihfftn", ops="ihfftn")
def ihfftn(
    input: Tensor,
    s: Sequence[int] | None = None,
    dim: Sequence[int] | None = None,
    norm: str | None = None,
) -> Tensor:
    return torch.fft.ihfftn(_wide(input), s=s, dim=dim, norm=norm).resolve_conj()


def _wide(x: Tensor) -> Tensor:
    return x.float() if x.dtype == torch.float16 else x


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
