"""The mathematical functions."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.hints import ArrayLike, DTypeLike, Ints
from ms2torch.core.tensor import Tensor
from ms2torch.numpy.arguments import cast_to, to_tensor, to_tensors
from ms2torch.numpy.generated import floor_divide, remainder, trunc
from ops_map.numpy import (
    calculus,
    elementwise,
    statistics,
)

__all__ = ["arccos", "divmod", "fix", "gradient", "histogramdd", "isscalar"]


def histogramdd(
    sample: ArrayLike,
    bins: ArrayLike = 10,
    range: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    density: bool | int = False,
) -> tuple[Tensor, list[Tensor]]:
    weights = None if weights is None else to_tensor(weights)
    counts, *edges = call(statistics.histogramdd, to_tensors(sample), bins, range, weights, density)
    return counts, edges


def arccos(
    input: ArrayLike | None = None, dtype: DTypeLike | None = None, *, x: ArrayLike | None = None
) -> Tensor:
    """1.x calls the input `x`."""
    return cast_to(call(elementwise.arccos, to_tensor(input if x is None else x)), dtype)


def fix(x: ArrayLike) -> Tensor:
    return trunc(x)


def divmod(x1: ArrayLike, x2: ArrayLike, dtype: DTypeLike | None = None) -> tuple[Any, Any]:
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: Ints | None = None, edge_order: int = 1
) -> Any:
    slopes = call(calculus.gradient, to_tensor(f), to_tensors(varargs), axis, edge_order)
    return slopes[0] if len(slopes) == 1 else list(slopes)


def isscalar(element: object) -> bool:
    return isinstance(element, (bool, int, float, complex, str))
