"""A Tensor's methods that work element by element."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.methods.operators import sequence_as_tensor
from ms2torch.core.old_keywords import also
from ms2torch.core.wrapping import TensorBase
from ops_map.arrays import masking, shapes
from ops_map.math import arithmetic, clipping, comparison, finiteness, special_functions, unary
from ops_map.nn import activations

if TYPE_CHECKING:
    from ms2torch.core import dtype as mstype
    from ms2torch.core.hints import Operand
    from ms2torch.core.tensor import Tensor


def _scaled(value: Any, factor: Any, like: TensorBase) -> Any:
    if isinstance(value, (list, tuple)):
        value = sequence_as_tensor(value, like)
    return value if isinstance(factor, int) and factor == 1 else value * factor


class TensorElementwise(TensorBase):
    __slots__ = ()

    @also(y="other")
    def add(self, other: Operand, *, alpha: Operand = 1) -> Tensor:
        return call(arithmetic.add, self, _scaled(other, alpha, self))

    @also(y="other")
    def sub(self, other: Operand, *, alpha: Operand = 1) -> Tensor:
        return call(arithmetic.sub, self, _scaled(other, alpha, self))

    subtract = sub

    @also(value="other")
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        if rounding_mode not in arithmetic.DIVISIONS:
            raise located(
                ValueError,
                f"div: 'rounding_mode' must be None, 'floor' or 'trunc', not {rounding_mode!r}.",
            )
        return call(arithmetic.DIVISIONS[rounding_mode], self, other)

    divide = div

    @in_ops()
    @also(x1="tensor1", x2="tensor2")
    def addcmul(self, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
        return self.add(tensor1 * tensor2, alpha=value)

    @in_ops()
    @also(x1="tensor1", x2="tensor2")
    def addcdiv(self, tensor1: Tensor, tensor2: Tensor, value: Operand = 1) -> Tensor:
        return self.add(tensor1 / tensor2, alpha=value)

    @in_ops()
    def lerp(self, end: Tensor, weight: Tensor) -> Tensor:
        return call(arithmetic.lerp, self, end, weight)

    @in_ops()
    def round(self, decimals: int = 0) -> Tensor:
        return call(unary.round_, self, decimals)

    @in_ops()
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        return call(clipping.clamp, self, min, max)

    @in_ops()
    def clip(
        self,
        min: Operand | None = None,
        max: Operand | None = None,
        dtype: mstype.Type | None = None,
        *,
        xmin: Operand | None = None,
        xmax: Operand | None = None,
    ) -> Tensor:
        clipped = self.clamp(xmin if min is None else min, xmax if max is None else max)
        return clipped if dtype is None else call(shapes.cast, clipped, dtype)

    @in_ops()
    def logit(self, eps: float | None = None) -> Tensor:
        return call(special_functions.logit, self, eps=-1.0 if eps is None else eps)

    @in_ops()
    def nan_to_num(
        self, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
    ) -> Tensor:
        return call(finiteness.nan_to_num, self, nan=nan, posinf=posinf, neginf=neginf)

    @in_ops()
    def hardshrink(self, lambd: float = 0.5) -> Tensor:
        return call(activations.hard_shrink, self, lambd=lambd)

    @in_ops("soft_shrink softshrink")
    def soft_shrink(self, lambd: float = 0.5) -> Tensor:
        return call(activations.soft_shrink, self, lambd=lambd)

    @in_ops()
    @also(x2="other")
    def isclose(
        self, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Tensor:
        return call(comparison.is_close, self, other, rtol=rtol, atol=atol, equal_nan=equal_nan)

    def allclose(
        self, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    @in_ops(first="input_x")
    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        return call(masking.masked_fill, self, mask, value)

    def where(self, condition: Tensor, y: Tensor) -> Any:
        return call(comparison.select, condition, self, y)
