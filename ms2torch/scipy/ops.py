"""`mindspore.scipy.ops`: primitives under the signatures that SciPy's functions gave them."""

from ms2torch import ops
from ms2torch.core.hints import Int
from ms2torch.core.tensor import Tensor
from ms2torch.ops import LU
from ms2torch.ops.operations.instances import NamedPrimitive
from ms2torch.scipy.optimize import linear_sum_assignment

__all__ = ["LU", "Eig", "LinearSumAssignment", "SolveTriangular"]


class Eig(ops.Eig):
    def __init__(self, compute_v: bool = True) -> None:
        super().__init__(compute_v)


class SolveTriangular(NamedPrimitive):
    def __init__(self, lower: bool = False, unit_diagonal: bool = False, trans: str = "N") -> None:
        super().__init__(lower=lower, unit_diagonal=unit_diagonal, trans=trans)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        settings = [self.attrs[key] for key in ("trans", "lower", "unit_diagonal")]
        return ops.SolveTriangular()(a, b, *settings)


class LinearSumAssignment(NamedPrimitive):
    def __call__(
        self, cost_matrix: Tensor, dimension_limit: Int, maximize: bool
    ) -> tuple[Tensor, Tensor]:
        return linear_sum_assignment(cost_matrix, maximize, dimension_limit)
