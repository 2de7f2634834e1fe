"""Window functions, and evenly spaced powers."""

from typing import Any

import torch
from torch import Tensor

from ops_map.checks import as_int
from ops_map.environment import current_device, environment
from ops_map.registry import operation, primitive
from ops_map.signatures import Int, NonNegativeInt


def _window(make: Any, length: Int, dtype: torch.dtype, *settings: Any) -> Tensor:
    length = as_int(length, "length")
    if length < 0:
        raise ValueError(f"the length must not be negative, but is {length}.")
    return make(length, *settings, dtype=environment.widest_float, device=current_device()).to(
        dtype
    )


@primitive("BartlettWindow", differentiable=False)
def bartlett_window(
    window_length: Int, *, periodic: bool = True, dtype: torch.dtype = torch.float32
) -> Tensor:
    return _window(torch.bartlett_window, window_length, dtype, periodic)


@primitive("BlackmanWindow", differentiable=False)
def blackman_window(
    window_length: Int, *, periodic: bool = True, dtype: torch.dtype = torch.float32
) -> Tensor:
    return _window(torch.blackman_window, window_length, dtype, periodic)


@primitive("HammingWindow", differentiable=False)
def hamming_window(
    length: Int,
    *,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    return _window(torch.hamming_window, length, dtype, periodic, alpha, beta)


@primitive("LogSpace", differentiable=False)
def log_space(
    start: Tensor,
    end: Tensor,
    *,
    steps: NonNegativeInt = 10,
    base: NonNegativeInt = 10,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    wide = environment.widest_float
    shares = torch.linspace(0, 1, steps, dtype=wide, device=start.device)
    return (base ** torch.lerp(start.to(wide), end.to(wide), shares)).to(dtype)


@operation("bartlett_window", differentiable=False, ops="bartlett_window")
def bartlett_window_ext(
    window_length: Int, periodic: bool = True, *, dtype: torch.dtype | None = None
) -> Tensor:
    return bartlett_window(window_length, periodic=periodic, dtype=dtype or torch.float32)


@operation("blackman_window", differentiable=False, ops="blackman_window")
def blackman_window_ext(
    window_length: Int, periodic: bool = True, *, dtype: torch.dtype | None = None
) -> Tensor:
    return blackman_window(window_length, periodic=periodic, dtype=dtype or torch.float32)


@operation("hann_window", differentiable=False, ops="hann_window")
def hann_window(
    window_length: int, periodic: bool = True, *, dtype: torch.dtype | None = None
) -> Tensor:
    """The default dtype is float64."""
    dtype = dtype or environment.widest_float
    return torch.hann_window(window_length, periodic=periodic, dtype=dtype, device=current_device())


@operation("hamming_window", differentiable=False, ops="hamming_window")
def hamming_window_ext(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return torch.hamming_window(
        window_length,
        periodic=periodic,
        alpha=alpha,
        beta=beta,
        dtype=dtype,
        device=current_device(),
    )


@operation("kaiser_window", differentiable=False, ops="kaiser_window")
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """It is made on the host, since CUDA would first have to compile a kernel."""
    wanted = dtype or environment.widest_float
    window = torch.kaiser_window(window_length, periodic, beta, dtype=wanted, device="cpu")
    return window.to(current_device())


@operation("logspace", ops="logspace")
def logspace(
    start: float, end: float, steps: int, base: float = 10, *, dtype: torch.dtype = torch.float32
) -> Tensor:
    return torch.logspace(start, end, steps, base=base, dtype=dtype, device=current_device())
