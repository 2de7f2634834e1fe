"""`mindspore.scipy.linalg`. No input is overwritten or checked for NaN, whatever the flags say."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tables import define
from ms2torch.ops import block_diag

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "eigh", "inv", "lstsq", "lu", "lu_factor",
    "solve_triangular",
]  # fmt: skip

_TABLE = """
    inverse(a) = linalg.inv; root(a, upper=False) = linalg.cholesky
    solve_root(b, root, upper=False) = cholesky_solve; spectrum(a, UPLO="L") = linalg.eigh
    packed(a) = linalg.lu_factor; unpacked(a) = linalg.lu
    fit(a, b, rcond=None, driver=None) = linalg.lstsq
    substitute(a, b, upper=True, unitriangular=False) = linalg.solve_triangular
"""
_torch: dict[str, Any] = {"__file__": __file__, "__name__": __name__}
define(_torch, _TABLE)


def _inexact(a: Any) -> Any:
    return a if a.is_floating_point() or a.is_complex() else a.astype(mstype.float64)


def _as_columns(solve: Any, a: Any, b: Any) -> Any:
    """Calls `solve` on `b`, which may be a vector for each matrix of `a`."""
    return solve(b[..., None])[..., 0] if b.ndim == a.ndim - 1 else solve(b)


def inv(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    return _torch["inverse"](_inexact(a))


def cholesky(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    return _torch["root"](_inexact(a), not lower)


def cho_factor(
    a: Any, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, bool]:
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> Any:
    root, lower = c_and_lower
    return _as_columns(
        lambda b: _torch["solve_root"](b, _inexact(root), not lower), root, _inexact(b)
    )


def eigh(
    a: Any,
    b: Any = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: Any = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    if b is not None or eigvals is not None:
        raise located(ValueError, "eigh: 'b' and 'eigvals' must be None.")
    values, vectors = _torch["spectrum"](_inexact(a), "L" if lower else "U")
    return values if eigvals_only else (values, vectors)


def lu_factor(a: Any, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Any, Any]:
    factors, pivots = _torch["packed"](_inexact(a))
    return factors, pivots - 1


def lu(
    a: Any, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Any, ...]:
    order, lower, upper = _torch["unpacked"](_inexact(a))
    return (order @ lower, upper) if permute_l else (order.astype(mstype.int32), lower, upper)


def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: Any = None,
    check_finite: bool = True,
) -> Any:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise located(ValueError, f"solve_triangular: 'trans' is {trans!r}, not N, T or C.")
    a = _inexact(a).conj() if trans in (2, "C") else _inexact(a)
    if trans not in (0, "N"):
        a, lower = a.swapaxes(-1, -2), not lower
    return _as_columns(
        lambda b: _torch["substitute"](a, b, not lower, unit_diagonal), a, _inexact(b)
    )


def lstsq(A: Any, B: Any, rcond: float | None = None, driver: str | None = None) -> Any:
    return _torch["fit"](A, B, rcond, driver)
