"""A step that meets the strong Wolfe conditions, by Nocedal and Wright's algorithms 3.5 and 3.6.

SciPy's search does not give the count of its turns, nor say why it failed, and MindSpore's does.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ms2torch.autodiff import grad
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import leave_graph

_MOST_NARROWINGS = 10
_CONVERGED, _NOT_IN_BRACKET, _NO_BRACKET = 0, 1, 3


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


class _Point(NamedTuple):
    step: float
    value: float
    #: Along the direction of the search.
    slope: float
    gradient: Tensor


def _curvature(low: _Point, other: _Point) -> float:
    """That of the parabola which touches `low` and passes through `other`."""
    gap = other.step - low.step
    return (other.value - low.value - low.slope * gap) / gap**2


def _between(low: _Point, high: _Point, dropped: _Point | None) -> float:
    """The least of a cubic, or else of a parabola, if it is well inside; or else the middle."""
    width, bend = high.step - low.step, _curvature(low, high)
    guesses = [(-low.slope / (2 * bend), 0.1)] if bend else []
    if dropped is not None and dropped.step not in (low.step, high.step):
        cubic = (_curvature(low, dropped) - bend) / (dropped.step - high.step)
        square = bend - cubic * width
        if cubic and (radical := square**2 - 3 * cubic * low.slope) >= 0:
            guesses.insert(0, ((math.sqrt(radical) - square) / (3 * cubic), 0.2))
    inside = (offset for offset, margin in guesses if margin < offset / width < 1 - margin)
    return low.step + next(inside, width / 2)


class _Search:
    def __init__(self, at: Callable[[float], _Point], origin: _Point, c1: float, c2: float) -> None:
        self.at, self.origin, self.c1, self.c2 = at, origin, c1, c2

    def falls(self, point: _Point) -> bool:
        return point.value <= self.origin.value + self.c1 * point.step * self.origin.slope

    def is_flat(self, point: _Point) -> bool:
        return abs(point.slope) <= -self.c2 * self.origin.slope

    def narrow(self, low: _Point, high: _Point) -> _Point | None:
        dropped = None
        for _ in range(_MOST_NARROWINGS):
            if low.step == high.step:
                break
            point = self.at(_between(low, high, dropped))
            if not self.falls(point) or point.value >= low.value:
                dropped, high = high, point
            elif self.is_flat(point):
                return point
            elif point.slope * (high.step - low.step) >= 0:
                dropped, high, low = high, low, point
            else:
                dropped, low = low, point
        return None

    def run(self, step: float, most_turns: int) -> tuple[_Point, int, int]:
        """The point, the number of turns and the status. Each turn doubles the step."""
        last = self.origin
        for turn in range(1, most_turns + 1):
            point = self.at(step)
            if not self.falls(point) or (turn > 1 and point.value >= last.value):
                low, high = last, point
            elif self.is_flat(point):
                return point, turn, _CONVERGED
            elif point.slope >= 0:
                low, high = point, last
            else:
                last, step = point, 2 * step
                continue
            found = self.narrow(low, high)
            # After a failure MindSpore gives a step of 1, with the value at the lower end.
            failed = self.origin._replace(step=1.0, value=low.value)
            return (found, turn, _CONVERGED) if found else (failed, turn, _NOT_IN_BRACKET)
        return self.origin, most_turns, _NO_BRACKET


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
    leave_graph()
    gradient_of, tried = jac or grad(f), []

    def point(step: float, value: Tensor | float, gradient: Tensor) -> _Point:
        return _Point(step, float(value), float((gradient * pk).sum()), gradient)

    def at(step: float) -> _Point:
        tried.append(step)
        x = xk + step * pk
        return point(step, f(x), gradient_of(x))

    origin = at(0.0) if gfk is None or old_fval is None else point(0.0, old_fval, gfk)
    first = 1.0
    if old_old_fval is not None and origin.slope:
        guess = 2.02 * (origin.value - float(old_old_fval)) / origin.slope
        first = guess if 0 < guess < 1 else 1.0
    end, turns, status = _Search(at, origin, c1, c2).run(first, maxiter)
    counts = turns, len(tried), len(tried), turns + 1
    return LineSearchResults(status > 0, *counts, end.step, end.value, end.gradient, status)
