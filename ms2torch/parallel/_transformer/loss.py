"""The loss of a language model."""

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functional as F
from ms2torch.parallel._transformer.op_parallel_config import OpParallelConfig, default_dpmp_config

__all__ = ["CrossEntropyLoss"]


class CrossEntropyLoss(Cell):
    """The mean over the tokens that the mask keeps, in float32."""

    def __init__(self, parallel_config: OpParallelConfig = default_dpmp_config) -> None:
        super().__init__()

    def construct(self, logits: Tensor, label: Tensor, input_mask: Tensor) -> Tensor:
        # A masked token's label may be no class at all.
        is_label = label.reshape(-1, 1) == F.arange(logits.shape[-1])
        losses = -(F.log_softmax(logits.astype(mstype.float32), -1) * is_label).sum(-1)
        mask = input_mask.reshape(-1)
        return ((losses * mask).sum() / (mask.sum() + 1e-5)).reshape(1)
