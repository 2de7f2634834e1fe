"""`mindspore.scipy.optimize`, on SciPy's solvers. They run on the CPU, outside any graph."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ms2torch.autodiff import grad, value_and_grad
from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.errors import located
from ms2torch.core.hints import Int
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import leave_graph

__all__ = ["line_search", "linear_sum_assignment", "minimize"]

#: SciPy's name for each method, its options under SciPy's names, and MindSpore's defaults.
_METHODS: dict[str, tuple[str, dict[str, str | None], dict[str, Any]]] = {
    "bfgs": ("BFGS", {"norm": "norm", "line_search_maxiter": None}, {}),
    "lbfgs": (
        "L-BFGS-B",
        {"history_size": "maxcor", "line_search_maxiter": "maxls"},
        {"maxcor": 20, "ftol": 0, "maxfun": 2**31 - 1},
    ),
}


class OptimizeResults(NamedTuple):
    x: Tensor
    success: bool
    status: int
    fun: float
    jac: Tensor
    hess_inv: Tensor | None
    nfev: int
    njev: int
    nit: int


class LineSearchResults(NamedTuple):
    failed: bool
    nit: int
    nfev: int
    ngev: int
    k: int
    a_k: float
    f_k: float
    g_k: Tensor
    status: int


def _solvers() -> Any:
    leave_graph()
    try:
        from scipy import optimize
    except ImportError:
        raise located(
            ImportError, "mindspore.scipy.optimize needs SciPy.\nInstall scipy."
        ) from None
    return optimize


def linear_sum_assignment(
    cost_matrix: Tensor, maximize: bool, dimension_limit: Int = sys.maxsize
) -> tuple[Tensor, Tensor]:
    """Only the columns below `dimension_limit` are assigned, and -1 fills up the results."""
    if cost_matrix.ndim != 2 or int(dimension_limit) < 1:
        raise located(ValueError, "linear_sum_assignment takes a matrix and a positive limit.")
    costs = cost_matrix.asnumpy()[:, : int(dimension_limit)]
    found = np.stack(_solvers().linear_sum_assignment(costs, maximize))
    missing = min(cost_matrix.shape) - found.shape[1]
    rows, columns = np.pad(found, ((0, 0), (0, missing)), constant_values=-1)
    return Tensor(rows, mstype.int64), Tensor(columns, mstype.int64)


def line_search(
    f: Callable[[Tensor], Tensor],
    xk: Tensor,
    pk: Tensor,
    jac: Callable[[Tensor], Tensor] | None = None,
    gfk: Tensor | None = None,
    old_fval: Tensor | float | None = None,
    old_old_fval: Tensor | float | None = None,
    c1: float = 1e-4,
    c2: float = 0.9,
    maxiter: int = 20,
) -> LineSearchResults:
    """A step that meets the strong Wolfe conditions. `status` is 1 if none was found in a bracket,
    and 3 if the turns ran out before there was one."""
    slope, turns = jac or grad(f), [0.0]
    start, direction = [x.asnumpy().astype(np.float64) for x in (xk, pk)]

    def value_at(point: np.ndarray) -> float:
        step = float((point - start) @ direction / (direction @ direction))
        if step > turns[-1] * 1.5:  # Each turn doubles the step. Other points lie in a bracket.
            turns.append(step)
        return float(f(Tensor(point, xk.dtype)))

    def slope_at(point: np.ndarray) -> np.ndarray:
        return slope(Tensor(point, xk.dtype)).asnumpy()

    is_known = gfk is not None and old_fval is not None
    first_slope = np.asarray(gfk) if is_known else slope_at(start)
    before = [None if value is None else float(value) for value in (old_fval, old_old_fval)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The line search|Rounding errors")  # `failed` says so.
        step, calls, _, value, _, last_slope = _solvers().line_search(
            value_at, slope_at, start, direction, first_slope, *before, (), c1, c2, maxiter=maxiter
        )
    count = min(len(turns) - 1, maxiter)
    status = 0 if last_slope is not None else 3 if len(turns) > maxiter else 1
    end = xk + float(step or 0) * pk
    value = float(f(end) if step is None else value)
    return LineSearchResults(
        status > 0, count, calls, calls, count + 1, float(step or 0), value, slope(end), status
    )


def minimize(
    func: Callable[..., Any],
    x0: Tensor,
    args: tuple[Any, ...] = (),
    method: str | None = None,
    jac: Callable[[Any], Any] | None = None,
    hess: Callable[..., Any] | None = None,
    hessp: Callable[..., Any] | None = None,
    bounds: object = None,
    constraints: object = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: dict[str, Any] | None = None,
) -> OptimizeResults:
    """As in MindSpore, these methods read none of the arguments from `hess` to `callback`."""
    if str(method).lower() not in _METHODS:
        raise located(ValueError, f"minimize: 'method' must be BFGS or LBFGS, not {method!r}.")
    name, spellings, defaults = _METHODS[str(method).lower()]
    spellings = spellings | {"maxiter": "maxiter", "gtol": "gtol"}
    settings = defaults | {"maxiter": 200 * x0.size}
    for key, value in (options or {}).items():
        if key not in spellings:
            raise located(TypeError, f"minimize: {method} has no option {key!r}.")
        if value is not None and (spelling := spellings[key]):
            settings[spelling] = value

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        x = Tensor(point.reshape(x0.shape), x0.dtype)
        value, slope = (func(x, *args), jac(x)) if jac else value_and_grad(func)(x, *args)
        return float(value), slope.asnumpy().astype(np.float64).ravel()

    solvers = _solvers()
    found = solvers.minimize(evaluate, x0.asnumpy().ravel(), (), name, True, options=settings)
    if not found.success:
        notices.substitute(
            "minimize stopped before it converged",
            "gave the point that SciPy's line search reached, which is not MindSpore's",
            "Raise maxiter or gtol.",
        )
    x, slope = (Tensor(array.reshape(x0.shape), x0.dtype) for array in (found.x, found.jac))
    curvature = Tensor(found.hess_inv, x0.dtype) if name == "BFGS" else None
    counts = found.nfev, found.njev, found.nit
    return OptimizeResults(
        x, bool(found.success), found.status, float(found.fun), slope, curvature, *counts
    )
