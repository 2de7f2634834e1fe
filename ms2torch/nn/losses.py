"""Loss layers."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ops_map.signatures import Reduction

__all__ = ["L1Loss", "LossBase", "MSELoss", "SoftmaxCrossEntropyWithLogits", "_Loss"]


class LossBase(Cell):
    def __init__(self, reduction: str | None = "mean") -> None:
        super().__init__()
        reduction = argument(self, "reduction", reduction or "none", Reduction)
        self.average = reduction != "sum"
        self.reduce = reduction != "none"
        self.reduce_mean, self.reduce_sum = P.ReduceMean(), P.ReduceSum()
        self.mul, self.cast = P.Mul(), P.Cast()

    def get_axis(self, x: Any) -> tuple[int, ...]:
        return tuple(range(x.ndim))

    def get_loss(self, x: Any, weights: Any = 1.0) -> Any:
        """Weigh and reduce `x` in float32, and give the result the dtype of `x`."""
        loss = F.cast(x, mstype.float32)
        if not (isinstance(weights, float) and weights == 1):
            loss = F.cast(weights, mstype.float32) * loss
        if self.reduce:
            loss = (self.reduce_mean if self.average else self.reduce_sum)(loss, self.get_axis(x))
        return F.cast(loss, x.dtype)

    def _expect_tensors(self, *inputs: Any) -> None:
        for value in inputs:
            if not isinstance(value, Tensor):
                raise located(
                    TypeError,
                    f"{self.cls_name} takes Tensors, not {type(value).__name__}.\n"
                    "Wrap it with Tensor(...).",
                )


_Loss = LossBase


class L1Loss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        self._expect_tensors(logits, labels)
        return self.get_loss(F.abs(logits - labels))


class MSELoss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        self._expect_tensors(logits, labels)
        return self.get_loss(F.square(logits - labels))


class SoftmaxCrossEntropyWithLogits(LossBase):
    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = argument(self, "sparse", sparse, bool)
        self.reduction = reduction
        self.softmax_cross_entropy = P.SoftmaxCrossEntropyWithLogits()
        self.sparse_softmax_cross_entropy = P.SparseSoftmaxCrossEntropyWithLogits()
        self.one_hot = P.OneHot()

    def construct(self, logits: Any, labels: Any) -> Any:
        self._expect_tensors(logits, labels)
        if self.sparse and self.reduction == "mean":
            return self.sparse_softmax_cross_entropy(logits, labels)
        if self.sparse:
            on, off = F.cast(1, logits.dtype), F.cast(0, logits.dtype)
            labels = self.one_hot(labels, logits.shape[-1], on, off)
        return self.get_loss(self.softmax_cross_entropy(logits, labels)[0])
