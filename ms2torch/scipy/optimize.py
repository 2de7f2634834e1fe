"""`mindspore.scipy.optimize`, on SciPy's solvers. They run on the CPU, outside any graph."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ms2torch.autodiff import value_and_grad
from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.errors import located
from ms2torch.core.hints import Int
from ms2torch.core.tensor import Tensor
from ms2torch.scipy.line_searching import line_search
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
