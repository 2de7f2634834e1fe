"""Determinants, inverses and solutions of linear systems."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import INTEGERS, NUMBERS, is_inexact
from ops_map.linalg import products
from ops_map.linalg.factoring import as_square, truncated_inverse
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Operand, Two


@primitive("MatrixDeterminant")
def determinant(x: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return torch.linalg.det(x)


@primitive(
    "LogMatrixDeterminant",
    ops="slogdet log_matrix_determinant",
    method="slogdet log_matrix_determinant",
)
def log_matrix_determinant(x: Tensor) -> tuple[Tensor, Tensor]:
    """The sign comes first."""
    sign, size = torch.linalg.slogdet(x)
    return sign, size.to(x.dtype)


@primitive("MatrixSolve")
def matrix_solve(matrix: Tensor, rhs: Tensor, *, adjoint: bool = False) -> Tensor:
    return products.matrix_inverse(matrix, adjoint=adjoint) @ rhs


@primitive("MatrixTriangularSolve")
def matrix_triangular_solve(
    matrix: Tensor, rhs: Tensor, *, lower: bool = True, adjoint: bool = False
) -> Tensor:
    square = matrix.mH if adjoint else matrix
    return torch.linalg.solve_triangular(square, rhs, upper=lower == adjoint).contiguous()


@operation("cholesky_solve", ops="cholesky_solve", method="cholesky_solve")
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    return torch.cholesky_solve(input, input2, upper=upper)


@operation("logdet", ops="logdet", method="logdet")
def logdet(input: Tensor) -> Tensor:
    return torch.logdet(input)


@operation("lu_solve", ops="lu_solve", method="lu_solve")
def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Index) -> Tensor:
    return torch.lu_solve(b, LU_data, LU_pivots)


@operation("matrix_power", hosted=INTEGERS, ops="matrix_power", method="matrix_power")
def matrix_power(input: Tensor, n: int) -> Tensor:
    return torch.matrix_power(input, n)


@operation("inverse", mint="inverse", mint_linalg="inv")
def inverse(input: Tensor) -> Tensor:
    return torch.inverse(input)


@operation("triangular_solve", method="triangular_solve", mint="triangular_solve")
def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Two:
    return torch.triangular_solve(
        b, A, upper=upper, transpose=transpose, unitriangular=unitriangular
    )


@operation("matrix_solve", ops="matrix_solve")
def solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    return torch.linalg.solve(matrix.mH if adjoint else matrix, rhs)


@operation("pinv", ops="pinv(x, *, atol=None, rtol=None, hermitian=False)")
def pseudoinverse(x: Tensor, atol: Operand | None, rtol: Operand | None, hermitian: bool) -> Tensor:
    if atol is None and rtol is None:
        return torch.linalg.pinv(x, hermitian=hermitian)
    limits = [0.0 if limit is None else limit for limit in (atol, rtol)]
    return truncated_inverse(x, *limits, hermitian=hermitian)


@operation("lstsq", ops="lstsq", method="lstsq")
def least_squares(input: Tensor, A: Tensor) -> Tensor:
    return products.matmul(torch.linalg.pinv(input), A)


@primitive("SolveTriangular")
def solve_triangular(
    a: Tensor, b: Tensor, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> Tensor:
    """SciPy's, in which `b` may be a vector for each matrix. Only int64 gives float64."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"'trans' must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}.")
    expect_same_dtype(a, b)
    if not is_inexact(a.dtype):
        a, b = [x.double() if x.dtype == torch.int64 else x.float() for x in (a, b)]
    square, is_vector = as_square(a), b.ndim == a.ndim - 1
    if trans not in (0, "N"):
        square, lower = square.mH if trans in (2, "C") else square.mT, not lower
    columns = (b.unsqueeze(-1) if is_vector else b).to(square.dtype)
    if columns.shape[:-1] != a.shape[:-1]:
        raise ValueError(f"shapes {tuple(a.shape)} and {tuple(b.shape)} make no linear system.")
    x = torch.linalg.solve_triangular(square, columns, upper=not lower, unitriangular=unit_diagonal)
    return (x.squeeze(-1) if is_vector else x).to(a.dtype).contiguous()


@operation("scipy.linalg.lu_solve")
def solve_with_factors(factors: Tensor, pivots: Index, b: Tensor, trans: int) -> Tensor:
    """The pivots count from 0."""
    if trans not in (0, 1, 2):
        raise ValueError(f"'trans' must be 0, 1 or 2, not {trans!r}.")
    square = as_square(factors).conj() if trans == 1 else as_square(factors)
    return torch.linalg.lu_solve(square, pivots.int() + 1, b.to(square.dtype), adjoint=trans > 0)


@primitive("TridiagonalMatMul")
def tridiagonal_mat_mul(
    superdiag: Tensor, maindiag: Tensor, subdiag: Tensor, rhs: Tensor
) -> Tensor:
    """The last element above the diagonal and the first below it are not read."""
    expect_dtype(rhs, "rhs", NUMBERS)
    expect_rank(rhs, "rhs", 2, 8)
    for name, row in (("superdiag", superdiag), ("maindiag", maindiag), ("subdiag", subdiag)):
        expect_same_dtype(row, rhs)
        expect_shape(row, name, (*rhs.shape[:-2], 1, rhs.shape[-2]))
    above = F.pad(superdiag.mT[..., :-1, :] * rhs[..., 1:, :], (0, 0, 0, 1))
    below = F.pad(subdiag.mT[..., 1:, :] * rhs[..., :-1, :], (0, 0, 1, 0))
    return above + maindiag.mT * rhs + below


@primitive("TridiagonalSolve")
def tridiagonal_solve(diagonals: Tensor, rhs: Tensor, *, partial_pivoting: bool = True) -> Tensor:
    """The rows of `diagonals` lie above, on and below the diagonal. It always pivots."""
    expect_same_dtype(diagonals, rhs)
    expect_rank(rhs, "rhs", 2, 8)
    expect_shape(diagonals, "diagonals", (*rhs.shape[:-2], 3, rhs.shape[-2]))
    above, main, below = diagonals.unbind(-2)
    matrix = main.diag_embed() + above[..., :-1].diag_embed(1) + below[..., 1:].diag_embed(-1)
    return torch.linalg.solve(as_square(matrix), rhs).contiguous()
