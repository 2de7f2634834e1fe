"""Least-squares solutions."""

import torch
from torch import Tensor

from ops_map.checks import expect_rank, expect_same_dtype
from ops_map.derivatives import pullback
from ops_map.linalg.factoring import as_matrices
from ops_map.registry import primitive
from ops_map.signatures import Index, Many, one_of


def _expect_rows(matrix: Tensor, rhs: Tensor) -> None:
    expect_same_dtype(matrix, rhs)
    expect_rank(rhs, "rhs", 2, 8)
    if matrix.shape[-2] != rhs.shape[-2]:
        raise ValueError(f"shapes {tuple(matrix.shape)} and {tuple(rhs.shape)} differ in rows.")


@primitive("MatrixSolveLs")
def matrix_solve_ls(
    matrix: Tensor, rhs: Tensor, l2_regularizer: Index, *, fast: bool = True
) -> Tensor:
    """Only the fast way, by the normal equations, reads `l2_regularizer`."""
    _expect_rows(as_matrices(matrix), rhs)
    if not fast:
        return torch.linalg.pinv(matrix) @ rhs
    is_tall = matrix.shape[-2] >= matrix.shape[-1]
    gram = matrix.mH @ matrix if is_tall else matrix @ matrix.mH
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    gram = gram + l2_regularizer.detach().to(gram.dtype) * identity
    if is_tall:
        return torch.linalg.solve(gram, matrix.mH @ rhs)
    return matrix.mH @ torch.linalg.solve(gram, rhs)


def _is_vector(A: Tensor, B: Tensor) -> bool:
    return B.ndim == 1 or B.shape == A.shape[:-1]


def _solution(A: Tensor, B: Tensor) -> Tensor:
    columns = B.unsqueeze(-1) if _is_vector(A, B) else B
    _expect_rows(as_matrices(A), columns)
    found = torch.linalg.pinv(A) @ columns
    return found.squeeze(-1) if _is_vector(A, B) else found


@primitive("LstsqV2")
def lstsq_v2(A: Tensor, B: Tensor, driver: str | None = None) -> Many:
    """The solution, residuals, rank and singular values, on any device.

    The driver only says which of the last three are empty.
    """
    driver = one_of("gels", "gelsy", "gelsd", "gelss")("driver", driver or "gelsy")
    solution, values = _solution(A, B), torch.linalg.svdvals(A.detach())
    limit = values[..., :1] * torch.finfo(values.dtype).eps * max(A.shape[-2:])
    rank, residuals = (values > limit).sum(-1), values.new_empty(0)
    if driver != "gelsy" and A.shape[-2] > A.shape[-1]:
        x, b = (solution.unsqueeze(-1), B.unsqueeze(-1)) if _is_vector(A, B) else (solution, B)
        residuals = (A @ x - b).detach().abs().square().sum(-2)
    rank = rank.new_empty(0) if driver == "gels" else rank
    return (
        solution,
        residuals,
        rank,
        values if driver in ("gelsd", "gelss") else values.new_empty(0),
    )


@primitive("LstsqV2Grad", differentiable=False)
def lstsq_v2_grad(gX: Tensor, A: Tensor, B: Tensor) -> Many:
    return pullback(_solution, gX, A, B)
