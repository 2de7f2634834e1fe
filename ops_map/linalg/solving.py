"""Determinants, inverses and solutions of linear systems."""

import torch
from torch import Tensor

from ops_map.checks import expect_rank
from ops_map.dtypes import INTEGERS
from ops_map.linalg import products
from ops_map.linalg.factoring import truncated_inverse
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Many, Operand, Two


@primitive("MatrixDeterminant")
def determinant(x: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return torch.linalg.det(x)


@primitive("LogMatrixDeterminant", ops="slogdet", method="slogdet log_matrix_determinant")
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


@operation("triangular_solve", mint="triangular_solve")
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


@operation("scipy.linalg.solve_triangular")
def substitute(a: Tensor, b: Tensor, upper: bool, unitriangular: bool) -> Tensor:
    return torch.linalg.solve_triangular(a, b, upper=upper, unitriangular=unitriangular)


@operation("scipy.linalg.lstsq")
def fit(a: Tensor, b: Tensor, rcond: float | None, driver: str | None) -> Many:
    return torch.linalg.lstsq(a, b, rcond, driver=driver)
