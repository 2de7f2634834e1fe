"""`mindspore.scipy.linalg`. No input is overwritten or checked for NaN, whatever the flags say."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops import block_diag
from ops_map.linalg import eigenproblems, factoring, least_squares, solving

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "inv", "lstsq", "lu",
    "lu_factor", "lu_solve", "solve_triangular",
]  # fmt: skip


def _inexact(a: Tensor) -> Tensor:
    return a if a.is_floating_point() or a.is_complex() else a.astype(mstype.float64)


def _as_columns(solve: Any, a: Tensor, b: Tensor) -> Tensor:
    """Calls `solve` on `b`, which may be a vector for each matrix of `a`."""
    return solve(b[..., None])[..., 0] if b.ndim == a.ndim - 1 else solve(b)


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return call(solving.inverse, _inexact(a))


def cholesky(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    return call(factoring.root, _inexact(a), not lower)


def cho_factor(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Tensor:
    root, lower = c_and_lower
    return _as_columns(
        lambda b: call(solving.cholesky_solve, b, _inexact(root), not lower), root, _inexact(b)
    )


def eigh(
    a: Tensor,
    b: Tensor | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: object = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    if b is not None or eigvals is not None:
        raise located(ValueError, "eigh: 'b' and 'eigvals' must be None.")
    return call(eigenproblems.eigh, _inexact(a), compute_eigenvectors=not eigvals_only, lower=lower)


def lu_factor(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, Any]:
    return call(factoring.packed_lu, _inexact(a))


def lu(
    a: Tensor, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, ...]:
    order, lower, upper = call(factoring.unpacked_lu, _inexact(a))
    return (order @ lower, upper) if permute_l else (order.astype(mstype.int32), lower, upper)


def lu_solve(
    lu_and_piv: tuple[Tensor, Tensor],
    b: Tensor,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    factors, pivots = lu_and_piv
    return _as_columns(
        lambda b: call(solving.solve_with_factors, _inexact(factors), pivots, b, trans), factors, b
    )


def det(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    return call(solving.determinant, _inexact(a))


def solve_triangular(
    a: Tensor,
    b: Tensor,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: object = None,
    check_finite: bool = True,
) -> Tensor:
    return call(solving.solve_triangular, a, b, trans, lower, unit_diagonal)


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, driver: str | None = None
) -> tuple[Tensor, ...]:
    """As in MindSpore, `rcond` is always the dtype's precision times the larger size."""
    return call(least_squares.lstsq_v2, A, B, driver)
