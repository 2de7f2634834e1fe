"""Making, reading and replacing diagonals.

The `Matrix*` primitives take `assist`, which weights each element: programs pass identity matrices.
"""

import math

import torch
from torch import Tensor

from ops_map.checks import expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import widen
from ops_map.registry import primitive


@primitive("Diag")
def diag(x: Tensor) -> Tensor:
    """The result has every axis of x twice, so a matrix gives four axes."""
    expect_rank(x, "x", 1, 4)
    return torch.diag_embed(widen(x, modular=True).flatten()).reshape(x.shape + x.shape).to(x.dtype)


@primitive("DiagPart")
def diag_part(x: Tensor) -> Tensor:
    """The inverse of Diag."""
    half = x.shape[: x.ndim // 2]
    if not x.ndim or x.shape != half + half:
        raise ValueError(f"the shape must be some sizes given twice, but is {tuple(x.shape)}.")
    count = math.prod(half)
    return x.reshape(count, count).diagonal().reshape(half).clone()


def _weighted(x: Tensor, weights: Tensor) -> Tensor:
    """A weight of 0 also removes an infinity or NaN."""
    expect_same_dtype(x, weights)
    weights = weights.detach()
    return torch.where(weights == 0, x.new_zeros(()), x * weights)


def _across(x: Tensor) -> int:
    """The matrix axis that a diagonal does not span."""
    return -1 if x.shape[-2] < x.shape[-1] else -2


@primitive("MatrixDiag")
def matrix_diag(x: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 7)
    expect_rank(assist, "assist", x.ndim + 1, 8)
    sizes = zip(reversed(x.shape), reversed(assist.shape[:-1]), strict=False)
    if assist.shape[-2] != assist.shape[-1] or any(a != 1 and a != b for a, b in sizes):
        raise ValueError(
            f"'assist' must hold a square matrix for each row of shape {tuple(x.shape)}, "
            f"but has shape {tuple(assist.shape)}."
        )
    return _weighted(x.unsqueeze(-2), assist)


@primitive("MatrixDiagPart")
def matrix_diag_part(x: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_shape(assist, "assist", x.shape)
    return _weighted(x, assist).sum(_across(x)).to(x.dtype)


@primitive("MatrixSetDiag")
def matrix_set_diag(x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_shape(assist, "assist", x.shape)
    expect_shape(diagonal, "diagonal", (*x.shape[:-2], min(x.shape[-2], x.shape[-1])))
    return _weighted(x, 1 - assist) + _weighted(diagonal.unsqueeze(_across(x)), assist)
