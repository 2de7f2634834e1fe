"""Norms and distances."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, normalize_axes, normalize_axis
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INEXACT
from ops_map.math import reductions
from ops_map.registry import operation, primitive
from ops_map.signatures import AxisTuple, Ints, Many, positive, within
from ops_map.surrogates import at_least_float32


@primitive("LpNorm")
def lp_norm(
    input: Tensor,
    *,
    axis: AxisTuple = (),
    p: int = 2,
    keep_dims: bool = False,
    epsilon: float = 1e-12,
) -> Tensor:
    """The result is at least `epsilon`."""
    expect_dtype(input, "input", FLOATS)
    axes = normalize_axes(axis, input) or None
    return torch.linalg.vector_norm(input, p, axes, keep_dims).clamp(min=epsilon)


@primitive("NuclearNorm")
def nuclear_norm(x: Tensor, *, dim: Sequence[int] | None = None, keepdim: bool = False) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    expect_rank(x, "x", 2, 2 if dim is None else 8)
    axes = normalize_axes((0, 1) if dim is None else dim, x)
    if len(axes) != 2:
        raise ValueError(f"'dim' must name two axes, but is {dim}.")
    return torch.linalg.matrix_norm(at_least_float32(x), "nuc", axes, keepdim).to(x.dtype)


@primitive("KMeansCentroids", differentiable=False)
def k_means_centroids(
    x: Tensor, y: Tensor, sum_square_y: Tensor, sum_square_x: Tensor, *, use_actual_distance: bool
) -> Many:
    """The sum and the count of the rows of x nearest to each row of y, and their total distance."""
    expect_dtype(x, "x", FLOATS)
    distances = sum_square_y - 2 * x @ y.T
    least, nearest = (distances + sum_square_x if use_actual_distance else distances).min(1)
    counts = y.new_zeros(len(y), 1).index_add(0, nearest, x.new_ones(len(x), 1))
    return torch.zeros_like(y).index_add(0, nearest, x), counts, least.sum().reshape(1)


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


@primitive("CdistGrad", differentiable=False)
def cdist_grad(
    grad: Tensor, x1: Tensor, x2: Tensor, distances: Tensor, *, p: Annotated[float, within(0)] = 2.0
) -> Tensor:
    """The gradient for x1, from the distances that are given."""
    expect_dtype(x1, "x1", FLOATS)
    wide = [at_least_float32(x).contiguous() for x in (grad, x1, x2, distances)]
    gap, size = wide[1].unsqueeze(-2) - wide[2].unsqueeze(-3), wide[3].unsqueeze(-1)
    if p in (0, 1):
        slope = gap.sign() * p
    elif p == torch.inf:
        slope = gap.sign() * (gap.abs() == size)
    else:
        slope = torch.where((size == 0) | (gap == 0), 0, gap.sign() * (gap.abs() / size) ** (p - 1))
    return (wide[0].unsqueeze(-1) * slope).sum(-2).to(x1.dtype)


Order = Annotated[float, within(0)]


@primitive("Pdist", ops="pdist(input|x, p=2.0)")
def pdist(x: Tensor, *, p: Order = 2.0) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_dtype(x, "x", FLOATS)
    matrices = at_least_float32(x).reshape(-1, *x.shape[-2:])
    found = torch.stack([F.pdist(matrix.contiguous(), p) for matrix in matrices.unbind()])
    return found.reshape(*x.shape[:-2], -1).to(x.dtype)


@primitive("PdistGrad", differentiable=False)
def pdist_grad(dy: Tensor, x: Tensor, y: Tensor, *, p: Order = 2.0) -> Tensor:
    """It computes the distances again, and so does not read `y`."""
    return pullback(lambda x: pdist(x, p=p), dy, x)[0]


@operation("norm")
def norm(x: Tensor, axis: Ints | None, *, order: Any, keep_dims: bool) -> Tensor:
    """A vector norm over one axis, and a matrix norm over two."""
    expect_dtype(x, "x", INEXACT)
    axes = None if axis is None else normalize_axes(axis, x)
    count = x.ndim if axes is None else len(axes)
    if order is None and (axes is None or count <= 2):
        return torch.linalg.vector_norm(x, 2, axes, keep_dims)
    if count not in (1, 2):
        raise ValueError(f"a norm of order {order} is taken over 1 or 2 axes, not {count}.")
    if count == 1 and isinstance(order, str):
        raise TypeError(f"a vector has no norm of order {order!r}.")
    return torch.linalg.norm(x, order, axes, keep_dims)


@operation("norm")
def floored_norm(x: Tensor, axis: Ints, *, p: float, keep_dims: bool, epsilon: float) -> Tensor:
    """1.x's norm: a vector norm over any axes, which is at least `epsilon`."""
    expect_dtype(x, "x", FLOATS)
    axes = reductions.reduced_axes(axis, x)
    return torch.linalg.vector_norm(x, p, axes, keep_dims).clamp(min=epsilon)


@operation("cdist", ops="cdist(x1|x, x2|y, p=2.0)", mint="cdist")
def cdist_ext(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    return torch.cdist(x1, x2, p=p, compute_mode=compute_mode)


@operation("dist", ops="dist")
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    return torch.dist(input, other, p=p)


@operation(
    "renorm",
    ops="renorm(input|input_x, p, axis|dim, maxnorm)",
    method="renorm(p, axis|dim, maxnorm)",
)
def renorm_ext(input: Tensor, p: float, axis: int, maxnorm: float) -> Tensor:
    return torch.renorm(input, p, axis, maxnorm)


@operation(
    "matrix_norm",
    ops='matrix_norm(A, ord="fro", axis=(-2, -1), keepdims=False, *, dtype=None)',
    mint_linalg="matrix_norm",
)
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return torch.linalg.matrix_norm(A, ord=ord, dim=dim, keepdim=keepdim, dtype=dtype)


@operation(
    "vector_norm",
    ops="vector_norm(x, ord=2, axis=None, keepdims=False, *, dtype=None)",
    mint_linalg="vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)",
)
def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return torch.linalg.vector_norm(x, ord=ord, dim=dim, keepdim=keepdim, dtype=dtype)


@operation("norm", mint="norm")
def norm_ext(
    input: Tensor,
    p: float | str = "fro",
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return torch.norm(input, p=p, dim=dim, keepdim=keepdim, dtype=dtype)


@operation("norm", mint_linalg="norm")
def linalg_norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    return torch.linalg.norm(A, ord=ord, dim=dim, keepdim=keepdim, dtype=dtype)


@operation("normalize", mint_nn="normalize")
def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    return F.normalize(input, p=p, dim=dim, eps=eps)
