"""Factoring matrices, and solving with the factors."""

from typing import Annotated, Any

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype
from ops_map.derivatives import pullback
from ops_map.dtypes import INEXACT, INTEGERS, as_tensor
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Many, Operand, Two, one_of
from ops_map.surrogates import at_least_float32


def as_matrices(x: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_dtype(x, "x", INEXACT)
    return at_least_float32(x)


def as_square(x: Tensor) -> Tensor:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"the input must hold square matrices, but has shape {tuple(x.shape)}.")
    return as_matrices(x)


@primitive("CholeskyGrad", differentiable=False)
def cholesky_grad(x: Tensor, grad: Tensor) -> Tensor:
    """`x` is the lower factor, and the result is symmetric."""
    factor = as_square(x).tril()
    return pullback(torch.linalg.cholesky, grad.to(factor.dtype), factor @ factor.mH)[0].to(x.dtype)


@primitive(
    "CholeskyInverse",
    ops="cholesky_inverse(input_x, upper=False)",
    method="cholesky_inverse(upper=False)",
)
def cholesky_inverse(x: Tensor, *, upper: bool = False) -> Tensor:
    """It reads the whole factor; torch reads one triangle."""
    inverse = torch.linalg.inv(as_matrices(x))
    return (inverse @ inverse.mH if upper else inverse.mH @ inverse).to(x.dtype)


@primitive("CholeskySolve")
def cholesky_solve(x1: Tensor, x2: Tensor, *, upper: bool = False) -> Tensor:
    expect_same_dtype(x1, x2)
    return torch.cholesky_solve(as_matrices(x1), as_matrices(x2), upper).contiguous().to(x1.dtype)


@primitive("Qr")
def qr(x: Tensor, *, full_matrices: bool = False) -> tuple[Tensor, Tensor]:
    q, r = torch.linalg.qr(as_matrices(x), "complete" if full_matrices else "reduced")
    return q.to(x.dtype), r.to(x.dtype)


@primitive("QR")
def qr_by_mode(
    x: Tensor, *, full_matrices: bool = False, mode: str = "economic"
) -> tuple[Tensor, Tensor]:
    """The kernel behind SciPy's modes, of which only 'economic' gives the reduced factors."""
    if mode not in ("economic", "full", "r"):
        raise ValueError(f"'mode' must be 'economic', 'full' or 'r', not {mode!r}.")
    return qr(x, full_matrices=full_matrices or mode != "economic")


@primitive("Geqrf", differentiable=False)
def geqrf(x: Tensor) -> tuple[Tensor, Tensor]:
    reflectors, tau = torch.geqrf(as_matrices(x))
    return reflectors.to(x.dtype), tau.to(x.dtype)


@primitive("Orgqr")
def orgqr(x: Tensor, tau: Tensor) -> Tensor:
    return torch.orgqr(as_matrices(x), at_least_float32(tau)).to(x.dtype)


@primitive("Ormqr")
def ormqr(
    x: Tensor, tau: Tensor, other: Tensor, *, left: bool = True, transpose: bool = False
) -> Tensor:
    """Columns of x beyond the length of `tau` are not read."""
    wide = as_matrices(x)[..., : tau.shape[-1]], at_least_float32(tau), as_matrices(other)
    return torch.ormqr(*wide, left, transpose).to(x.dtype)


@primitive("Svd")
def svd(
    a: Tensor, *, full_matrices: bool = False, compute_uv: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives s, u and v. Without `compute_uv` the last two are a zero each."""
    if compute_uv:
        return singular_values_first(a, full_matrices=full_matrices)
    return torch.linalg.svdvals(as_matrices(a)).to(a.dtype), a.new_zeros(1), a.new_zeros(1)


@primitive("Lu", differentiable=False)
def lu(
    x: Tensor, *, output_idx_type: Annotated[torch.dtype, one_of(torch.int32, torch.int64)]
) -> tuple[Tensor, Tensor]:
    """The second result is the order of the rows, not LAPACK's swaps."""
    p, lower, upper = torch.linalg.lu(as_matrices(x))
    return (lower.tril(-1) + upper).to(x.dtype), p.real.argmax(-2).to(output_idx_type)


@primitive("LU", differentiable=False)
def lu_with_permutation(x: Tensor) -> Many:
    """The packed factors, LAPACK's swaps counted from 0, and the swaps as an int32 matrix."""
    factors, pivots, _ = torch.linalg.lu_factor_ex(as_matrices(x))
    return factors.to(x.dtype), pivots - 1, torch.lu_unpack(factors, pivots)[0].real.int()


@primitive("LuUnpack")
def lu_unpack(
    LU_data: Tensor, LU_pivots: Index, *, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, ...]:
    """It always unpacks both."""
    wide = LU_data if LU_data.dtype in INEXACT else LU_data.double()
    parts = torch.lu_unpack(as_matrices(wide), LU_pivots.int().contiguous())
    return tuple([part.to(LU_data.dtype) for part in parts])


@primitive("LuUnpackGrad", differentiable=False)
def lu_unpack_grad(
    L_grad: Tensor, U_grad: Tensor, LU_data: Tensor, *, L_grad_flag: bool, U_grad_flag: bool
) -> tuple[Tensor, Tensor]:
    def spread(part: Tensor) -> Tensor:
        missing: Any = [LU_data.shape[axis] - part.shape[axis] for axis in (-1, -2)]
        return torch.nn.functional.pad(part, (0, missing[0], 0, missing[1]))

    return spread(L_grad.tril(-1)) * L_grad_flag, spread(U_grad.triu()) * U_grad_flag


@primitive("LuSolve")
def lu_solve(x: Tensor, lu_data: Tensor, lu_pivots: Index) -> Tensor:
    return torch.linalg.lu_solve(as_matrices(lu_data), lu_pivots.int(), as_matrices(x)).to(x.dtype)


@primitive("MatrixExp", ops="matrix_exp")
def matrix_exp(x: Tensor) -> Tensor:
    return torch.linalg.matrix_exp(as_matrices(x)).to(x.dtype)


@primitive("MatrixPower", hosted=INTEGERS)
def matrix_power(x: Tensor, *, n: int) -> Tensor:
    wide = as_matrices(x) if x.dtype in INEXACT else x
    return torch.linalg.matrix_power(wide, n).to(x.dtype)


@primitive("Lstsq")
def lstsq(x: Tensor, a: Tensor, *, fast: bool = True, l2_regularizer: float = 0.0) -> Tensor:
    """The solution of least norm."""
    if l2_regularizer:
        raise ValueError("'l2_regularizer' must be 0, as in MindSpore.")
    return (torch.linalg.pinv(as_matrices(x)) @ at_least_float32(a)).to(x.dtype)


@operation("cond", ops="cond(A, p=None)")
def condition_number(x: Tensor, *, order: float | str | None) -> Tensor:
    """torch's has a gradient only for the orders that come from singular values."""
    if order in (None, 2, -2):
        return torch.linalg.cond(x, order)
    inverse = torch.linalg.inv_ex(x).inverse
    product = torch.linalg.matrix_norm(x, order) * torch.linalg.matrix_norm(inverse, order)
    return torch.where(product.isnan(), torch.inf, product)


@primitive("Trace")
def trace(x: Tensor) -> Tensor:
    expect_rank(x, "x", 2)
    return x.diagonal().sum().to(x.dtype)


@operation("pinv")
def truncated_inverse(x: Tensor, atol: Operand, rtol: Operand, *, hermitian: bool) -> Tensor:
    """torch's gradient is wrong once a singular value that is not 0 has been left out."""
    if hermitian:
        x = x.tril() + x.tril(-1).mH
    left, values, right = torch.linalg.svd(x, full_matrices=False)
    limit = torch.maximum(as_tensor(atol, values.dtype), rtol * values[..., 0].detach())
    kept = values > limit.unsqueeze(-1)
    return (right.mH * (kept / values.where(kept, 1)).unsqueeze(-2)) @ left.mH


@operation("svd")
def singular_values_first(x: Tensor, *, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The singular values come first, and V is not transposed."""
    expect_rank(x, "x", 2, 8)
    u, values, vh = torch.linalg.svd(x, full_matrices)
    return values, u, vh.mH


@operation("geqrf", ops="geqrf", method="geqrf")
def geqrf_ext(input: Tensor) -> Two:
    return torch.geqrf(input)


@operation("lu_unpack", ops="lu_unpack")
def lu_unpack_ext(
    LU_data: Tensor, LU_pivots: Index, unpack_data: bool = True, unpack_pivots: bool = True
) -> Many:
    return torch.lu_unpack(LU_data, LU_pivots, unpack_data=unpack_data, unpack_pivots=unpack_pivots)


@operation("orgqr", ops="orgqr", method="orgqr")
def orgqr_ext(input: Tensor, input2: Tensor) -> Tensor:
    return torch.orgqr(input, input2)


@operation(
    "ormqr", ops="ormqr", method="ormqr(input2|tau, input3|other, left=True, transpose=False)"
)
def ormqr_ext(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    return ormqr(input, tau, other, left=left, transpose=transpose)


@operation("qr", ops='qr(input, mode="reduced")', mint_linalg="qr")
def qr_ext(A: Tensor, mode: str = "reduced") -> Two:
    return torch.linalg.qr(A, mode=mode)


@operation("scipy.linalg.cholesky")
def root(a: Tensor, upper: bool) -> Tensor:
    return torch.linalg.cholesky(a, upper=upper)


@operation("scipy.linalg.lu_factor")
def packed_lu(a: Tensor) -> Two:
    """The pivots count from 0."""
    factors, pivots = torch.linalg.lu_factor(a)
    return factors, pivots - 1


@operation("scipy.linalg.lu")
def unpacked_lu(a: Tensor) -> Many:
    return torch.linalg.lu(a)
