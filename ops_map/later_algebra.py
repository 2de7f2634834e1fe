"""2.x's primitives for matrices, distances and Fourier transforms."""

from collections.abc import Sequence
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import arithmetic, composed, linear_algebra, statistics
from ops_map.checks import as_ints, expect_dtype, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.shapes import transpose
from ops_map.signatures import Axes, Ints, positive, within
from ops_map.surrogates import at_least_float32


@primitive("Dense")
def dense(x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
    return linear_algebra.dense(x, w, b)


@primitive("Ger")
def ger(x1: Tensor, x2: Tensor) -> Tensor:
    return composed.outer(x1, x2)


@primitive("Einsum")
def einsum(x: Sequence[Tensor], *, equation: str) -> Tensor:
    return composed.einsum(x, equation=equation)


@primitive("MatrixDeterminant")
def matrix_determinant(x: Tensor) -> Tensor:
    return composed.determinant(x)


@primitive("LogMatrixDeterminant")
def log_matrix_determinant(x: Tensor) -> tuple[Tensor, Tensor]:
    """The sign comes first."""
    sign, size = torch.linalg.slogdet(x)
    return sign, size.to(x.dtype)


@primitive("MatrixSolve")
def matrix_solve(matrix: Tensor, rhs: Tensor, *, adjoint: bool = False) -> Tensor:
    return linear_algebra.matrix_inverse(matrix, adjoint=adjoint) @ rhs


@primitive("MatrixTriangularSolve")
def matrix_triangular_solve(
    matrix: Tensor, rhs: Tensor, *, lower: bool = True, adjoint: bool = False
) -> Tensor:
    square = matrix.mH if adjoint else matrix
    return torch.linalg.solve_triangular(square, rhs, upper=lower == adjoint).contiguous()


@primitive("ConjugateTranspose")
def conjugate_transpose(x: Tensor, perm: Ints) -> Tensor:
    return torch.conj_physical(transpose(x, perm)).clone()


@primitive("Renorm")
def renorm(x: Tensor, *, p: Annotated[float, positive], dim: int, maxnorm: float) -> Tensor:
    return torch.renorm(x, p, normalize_axis(dim, x), maxnorm)


@primitive("EuclideanNorm")
def euclidean_norm(x: Tensor, axes: Ints, *, keep_dims: bool = False) -> Tensor:
    wide = x if x.is_floating_point() or x.is_complex() else x.double()
    return torch.linalg.vector_norm(wide, 2, normalize_axes(axes, x), keep_dims).to(x.dtype)


@primitive("Cdist")
def cdist(x1: Tensor, x2: Tensor, *, p: Annotated[float, within(0)] = 2.0) -> Tensor:
    expect_dtype(x1, "x1", FLOATS)
    wide = [at_least_float32(x) for x in (x1, x2)]
    return torch.linalg.vector_norm(wide[0].unsqueeze(-2) - wide[1].unsqueeze(-3), p, -1).to(
        x1.dtype
    )


@primitive("Cummax")
def cummax(x: Tensor, *, axis: int) -> tuple[Tensor, Tensor]:
    return statistics.running_extreme(x, axis, largest=True)


@primitive("Cummin")
def cummin(x: Tensor, *, axis: int) -> tuple[Tensor, Tensor]:
    return statistics.running_extreme(x, axis, largest=False)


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


@primitive("GridSampler2D", also=("GridSampler3D",))
def grid_sampler(
    x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Tensor:
    expect_rank(x, "x", 4, 5)
    wide, grid = at_least_float32(x), at_least_float32(grid)
    return F.grid_sample(wide, grid, interpolation_mode, padding_mode, align_corners).to(x.dtype)


@primitive("GridSampler2DGrad", also=("GridSampler3DGrad",), differentiable=False)
def grid_sampler_grad(
    dy: Tensor,
    x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> tuple[Tensor, Tensor]:
    modes = (
        ("bilinear", "nearest", "bicubic").index(interpolation_mode),
        ("zeros", "border", "reflection").index(padding_mode),
    )
    aten = torch.ops.aten
    backward = aten.grid_sampler_2d_backward if x.ndim == 4 else aten.grid_sampler_3d_backward
    wide = [at_least_float32(tensor) for tensor in (dy, x, grid)]
    dx, d_grid = backward(*wide, *modes, align_corners, (True, True))
    return dx.to(x.dtype), d_grid.to(x.dtype)


@primitive("CdistGrad", differentiable=False)
def cdist_grad(
    grad: Tensor, x1: Tensor, x2: Tensor, distances: Tensor, *, p: Annotated[float, within(0)] = 2.0
) -> Tensor:
    """The gradient for x1, from the distances that are given."""
    wide = [at_least_float32(x).contiguous() for x in (grad, x1, x2, distances)]
    gap, size = wide[1].unsqueeze(-2) - wide[2].unsqueeze(-3), wide[3].unsqueeze(-1)
    if p in (0, 1):
        slope = gap.sign() * p
    elif p == torch.inf:
        slope = gap.sign() * (gap.abs() == size)
    else:
        slope = torch.where((size == 0) | (gap == 0), 0, gap.sign() * (gap.abs() / size) ** (p - 1))
    return (wide[0].unsqueeze(-1) * slope).sum(-2).to(x1.dtype)


@primitive("Addcdiv")
def addcdiv(x: Tensor, x1: Tensor, x2: Tensor, value: Tensor) -> Tensor:
    return arithmetic.add(x, arithmetic.real_div(arithmetic.mul(value, x1), x2))


@primitive("Addcmul")
def addcmul(x: Tensor, x1: Tensor, x2: Tensor, value: Tensor) -> Tensor:
    return arithmetic.add(x, arithmetic.mul(arithmetic.mul(value, x1), x2))
