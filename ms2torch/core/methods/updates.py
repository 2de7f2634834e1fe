"""The methods that change a Tensor in place. Each is a write to all of it, `x[...] = value`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ms2torch.core.dispatch import call
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.methods.memory import TensorMemory
from ms2torch.core.old_keywords import also
from ops_map.arrays import indexing

if TYPE_CHECKING:
    from ms2torch.core.hints import Number, Operand
    from ms2torch.core.tensor import Tensor


class TensorUpdates(TensorMemory):
    __slots__ = ()

    def copy_(self, src: Operand, non_blocking: bool = False) -> Any:
        call(indexing.setitem, self, ..., src)
        return self

    def fill_(self, value: Any) -> Any:
        return self.copy_(value)

    @in_ops()
    def zero_(self) -> Tensor:
        return self.copy_(0)

    @also(y="other")
    def add_(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        return self.copy_(self.add(other, alpha=alpha))

    def addmm_(
        self: Any, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
    ) -> Tensor:
        return self.copy_(self.addmm(mat1, mat2, beta=beta, alpha=alpha))

    @in_ops()
    def clamp_(self: Any, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        return self.copy_(self.clamp(min, max))

    @also(value="other")
    def div_(self: Any, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        return self.copy_(self.div(other, rounding_mode=rounding_mode))

    @in_ops()
    def erfinv_(self: Any) -> Tensor:
        return self.copy_(self.erfinv())

    def exp_(self: Any) -> Tensor:
        return self.copy_(self.exp())

    def fill_diagonal_(self: Any, fill_value: float, wrap: bool = False) -> Tensor:
        return self.copy_(self.fill_diagonal(fill_value, wrap))

    def floor_(self: Any) -> Tensor:
        return self.copy_(self.floor())

    def floor_divide_(self: Any, other: Operand) -> Tensor:
        return self.copy_(self.floor_divide(other))

    def index_add_(
        self: Any, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
    ) -> Tensor:
        return self.copy_(self.index_add(dim, index, source, alpha=alpha))

    def index_copy_(self: Any, dim: int, index: Tensor, tensor: Tensor) -> Tensor:
        return self.copy_(self.index_copy(dim, index, tensor))

    @also(axis="dim")
    def index_fill_(self: Any, dim: int, index: Tensor, value: Operand) -> Tensor:
        return self.copy_(self.index_fill(dim, index, value))

    def index_put_(
        self: Any, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
    ) -> Tensor:
        return self.copy_(self.index_put(indices, values, accumulate))

    def log_(self: Any) -> Tensor:
        return self.copy_(self.log())

    def masked_fill_(self: Any, mask: Tensor, value: Operand) -> Tensor:
        return self.copy_(self.masked_fill(mask, value))

    @also(tensor="source")
    def masked_scatter_(self: Any, mask: Tensor, source: Tensor) -> Tensor:
        return self.copy_(self.masked_scatter(mask, source))

    @also(value="other")
    def mul_(self: Any, other: Operand) -> Tensor:
        return self.copy_(self.mul(other))

    @in_ops()
    def put_(self: Any, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
        return self.copy_(self.put(index, source, accumulate))

    @also(divisor="other")
    def remainder_(self: Any, other: Operand) -> Tensor:
        return self.copy_(self.remainder(other))

    def scatter_(
        self: Any,
        axis: int | None = None,
        index: Tensor | None = None,
        src: Operand | None = None,
        *,
        dim: int | None = None,
        value: Operand | None = None,
        reduce: str = "none",
    ) -> Tensor:
        return self.copy_(self.scatter(axis, index, src, dim=dim, value=value, reduce=reduce))

    def scatter_add_(self: Any, dim: int, index: Tensor, src: Tensor) -> Tensor:
        return self.copy_(self.scatter_add(dim, index, src))

    @in_ops("inplace_sigmoid")
    def sigmoid_(self: Any) -> Tensor:
        return self.copy_(self.sigmoid())

    def sign_(self: Any) -> Tensor:
        return self.copy_(self.sign())

    @also(y="other")
    def sub_(self: Any, other: Operand, *, alpha: Number = 1) -> Tensor:
        return self.copy_(self.sub(other, alpha=alpha))

    @in_ops()
    def tanh_(self: Any) -> Tensor:
        return self.copy_(self.tanh())
