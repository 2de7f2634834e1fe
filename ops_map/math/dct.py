"""Discrete cosine transforms. MindSpore has only the orthonormal one of type II."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ops_map.checks import as_int, as_ints, normalize_axes, normalize_axis
from ops_map.dtypes import as_inexact
from ops_map.math.fft import resized
from ops_map.registry import primitive
from ops_map.signatures import Int, Ints
from ops_map.surrogates import at_least_float32


def _weights(x: Tensor) -> Tensor:
    """What turns the Fourier terms of the zero-extended last axis into its cosine terms."""
    size = x.shape[-1]
    steps = torch.arange(size, dtype=x.dtype, device=x.device)
    scale = ((steps.sign() + 1) / size).sqrt()
    return torch.polar(scale, steps * (-torch.pi / 2 / size))


def _forward(x: Tensor) -> Tensor:
    return (torch.fft.rfft(x, 2 * x.shape[-1])[..., :-1] * _weights(x)).real


def _inverse(x: Tensor) -> Tensor:
    return torch.fft.fft(x * _weights(x), 2 * x.shape[-1])[..., : x.shape[-1]].real


def _transform(
    step: Callable[[Tensor], Tensor],
    x: Tensor,
    kind: int,
    sizes: Ints | None,
    axes: Ints | None,
    norm: str | None,
) -> Tensor:
    if kind != 2 or norm not in (None, "ortho"):
        raise ValueError(f"only type 2 with the norm 'ortho' exists, not {kind} with {norm!r}.")
    lengths = None if sizes is None else as_ints(sizes, "s")
    count = x.ndim if lengths is None else len(lengths)
    along = normalize_axes(tuple(range(-count, 0)) if axes is None else axes, x)
    if lengths is not None and (len(lengths) != len(along) or min(lengths) < 1):
        raise ValueError(f"the axes {along} need one positive length each, not {lengths}.")
    x = at_least_float32(as_inexact(x))
    for i, axis in enumerate(along):
        rows = (x if lengths is None else resized(x, axis, lengths[i])).movedim(axis, -1)
        rows = torch.complex(step(rows.real), step(rows.imag)) if x.is_complex() else step(rows)
        x = rows.movedim(-1, axis)
    return x.contiguous()


def _one(x: Tensor, n: Int | None, axis: Int) -> tuple[Sequence[int] | None, Sequence[int]]:
    return None if n is None else (as_int(n, "n"),), (normalize_axis(axis, x),)


@primitive("DCT", scipy_fft="dct")
def dct(
    x: Tensor, type: int = 2, n: Int | None = None, axis: Int = -1, norm: str | None = None
) -> Tensor:
    """Unlike in SciPy, no `norm` means "ortho"."""
    return _transform(_forward, x, type, *_one(x, n, axis), norm)


@primitive("IDCT", scipy_fft="idct")
def idct(
    x: Tensor, type: int = 2, n: Int | None = None, axis: Int = -1, norm: str | None = None
) -> Tensor:
    return _transform(_inverse, x, type, *_one(x, n, axis), norm)


@primitive("DCTN", scipy_fft="dctn")
def dctn(
    x: Tensor,
    type: int = 2,
    s: Ints | None = None,
    axes: Ints | None = None,
    norm: str | None = None,
) -> Tensor:
    return _transform(_forward, x, type, s, axes, norm)


@primitive("IDCTN", scipy_fft="idctn")
def idctn(
    x: Tensor,
    type: int = 2,
    s: Ints | None = None,
    axes: Ints | None = None,
    norm: str | None = None,
) -> Tensor:
    return _transform(_inverse, x, type, s, axes, norm)
