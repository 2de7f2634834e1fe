"""Adding up gradients across processes."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.gradients.row_gradients import as_dense, is_rows, marked, row_marks
from ms2torch.core.parallel import get_auto_parallel_context
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ops_map import collectives, process_groups
from ops_map.generations import means_old
from ops_map.signatures import PositiveInt

__all__ = ["DistributedGradReducer", "PipelineGradReducer"]


class DistributedGradReducer(Cell):
    """A Parameter marked `layerwise_parallel` differs by process, and keeps its own gradient."""

    def __init__(
        self,
        parameters: Sequence[Any],
        mean: bool | None = None,
        degree: int | None = None,
        fusion_type: int = 1,
        group: str = process_groups.WORLD,
    ) -> None:
        super().__init__(auto_prefix=False)
        if mean is None:
            mean = get_auto_parallel_context("gradients_mean") or means_old("reducer_mean")
        self.mean = argument(self, "mean", mean, bool)
        self.degree = None if degree is None else argument(self, "degree", degree, PositiveInt)
        self.group = group
        self.allreduce_filter = tuple(not weight.layerwise_parallel for weight in parameters)

    def construct(self, grads: Sequence[Any]) -> Any:
        pairs = list(zip(grads, self.allreduce_filter, strict=True))
        shared = [as_dense(gradient) for gradient, is_shared in pairs if is_shared]
        # The processes may have read different numbers of rows, so each sends the whole table.
        marks = [row_marks(g) for g, is_shared in pairs if is_shared and is_rows(g)]
        divisor = (self.degree or 0) if self.mean else 1
        sums = call(collectives.reduce_gradients, shared + marks, divisor=divisor, group=self.group)
        totals, all_marks = iter(sums), iter(sums[len(shared) :])

        def reduced(gradient: Any) -> Any:
            return marked(next(totals), next(all_marks)) if is_rows(gradient) else next(totals)

        return tuple(
            [reduced(gradient) if is_shared else gradient for gradient, is_shared in pairs]
        )


class PipelineGradReducer(Cell):
    """The gradients already are the sums over the micro-batches."""

    def __init__(
        self,
        parameters: Sequence[Parameter],
        scale_sense: float = 1.0,
        opt_shard: bool | None = None,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.scale_sense = Parameter(scale_sense, "scale_sense", requires_grad=False)

    def construct(self, grads: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple([(gradient / self.scale_sense).astype(gradient.dtype) for gradient in grads])
