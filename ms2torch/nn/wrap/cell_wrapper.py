"""Cells that wrap a network for training or evaluation."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ms2torch.autodiff import GradOperation
from ms2torch.autodiff.engine import differentiate
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.hints import Nested
from ms2torch.core.parallel import _is_in_auto_parallel_mode, get_auto_parallel_context
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.precision import cast_floats
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors
from ms2torch.nn.wrap.grad_reducer import DistributedGradReducer
from ms2torch.ops import functional as F
from ms2torch.ops.composite.mapping import HyperMap
from ms2torch.ops.generated import StridedSlice
from ops_map.signatures import PositiveInt

__all__ = [
    "GradAccumulationCell",
    "MicroBatchInterleaved",
    "ParameterUpdate",
    "PipelineCell",
    "TrainOneStepCell",
    "VirtualDatasetCellTriple",
    "WithEvalCell",
    "WithGradCell",
    "WithLossCell",
]


class WithLossCell(Cell):
    def __init__(self, backbone: Cell, loss_fn: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone
        self._loss_fn = loss_fn

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)

    @property
    def backbone_network(self) -> Cell:
        return self._backbone


class WithEvalCell(Cell):
    """Gives the loss, the network's output and the label."""

    def __init__(
        self, network: Cell, loss_fn: Callable[..., Any], add_cast_fp32: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self._network = network
        self._loss_fn = loss_fn
        self.add_cast_fp32 = argument(self, "add_cast_fp32", add_cast_fp32, bool)

    def construct(self, data: Nested, label: Tensor) -> Any:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs = map_tensors(lambda x: F.cast(x, mstype.float32), outputs)
            label = cast_floats(label, torch.float32)
        return self._loss_fn(outputs, label), outputs, label


class WithGradCell(Cell):
    """Gives the gradients of the network's trainable Parameters, and puts it in training mode."""

    def __init__(
        self, network: Cell, loss_fn: Callable[..., Any] | None = None, sens: Tensor | None = None
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.loss_fn = loss_fn
        self.weights = ParameterTuple(network.trainable_params())
        self.grad = GradOperation(get_by_list=True, sens_param=sens is not None)
        self.sens = sens
        self.network_with_loss = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.network_with_loss.set_train()

    def construct(self, *inputs: Any) -> Any:
        sens = () if self.sens is None else (self.sens,)
        return self.grad(self.network_with_loss, self.weights)(*inputs, *sens)


def _unreduced(gradients: object) -> Any:
    return gradients


class _Accumulating:
    """A GradOperation that also adds its results to `totals`."""

    def __init__(self, plain: Callable[..., Any], totals: Sequence[Parameter]) -> None:
        self.plain, self.totals = plain, totals

    def __call__(self, network: Cell, weights: Sequence[Parameter]) -> Callable[..., Any]:
        def accumulated(*inputs: object) -> Any:
            gradients = self.plain(network, weights)(*inputs)
            for total, gradient in zip(self.totals, gradients, strict=True):
                F.assign_add(total, gradient.astype(total.dtype))
            return gradients

        return accumulated


class TrainOneStepCell(Cell):
    """Gives the loss from before the update."""

    def __init__(
        self, network: Cell, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        if sens == 0:
            raise located(ValueError, "TrainOneStepCell: 'sens' cannot be 0.")
        self.network = network
        network.set_grad()
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.sens = 1.0 if sens is None else sens
        self.sense_flag = sens is not None
        self.return_grad = return_grad
        self.weights_name = [weight.name for weight in self.weights]
        # Subclasses that write their own construct use these.
        self.grad = GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = GradOperation(get_by_list=True)
        self.parallel_mode = get_auto_parallel_context("parallel_mode")
        self.reducer_flag = self.parallel_mode in ("data_parallel", "hybrid_parallel")
        self.grad_reducer: Any = _unreduced
        if self.reducer_flag:
            self.mean = get_auto_parallel_context("gradients_mean")
            self.degree = get_auto_parallel_context("device_num")
            self.grad_reducer = DistributedGradReducer(self.weights, self.mean, self.degree)
        self.use_grad_accumulation = self.use_graceful_exit = False

    def __setattr__(self, name: str, value: Any) -> None:
        """In an automatic mode, MindSpore's compiler adds the gradients of micro-batches into the
        Parameters that a subclass keeps as `accu_grads`, and the subclass reads them there."""
        super().__setattr__(name, value)
        if name in ("grad", "accu_grads") and hasattr(self, "accu_grads"):
            parts = [cell for _, cell in self.network.cells_and_names()]
            is_cut = any(isinstance(cell, (_MicroBatch, _MicroBatches)) for cell in parts)
            is_cut &= get_auto_parallel_context("pipeline_stages") == 1  # Else `clone` sees to it.
            if is_cut and _is_in_auto_parallel_mode():
                plain = getattr(self.grad, "plain", self.grad)
                super().__setattr__("grad", _Accumulating(plain, self.accu_grads))

    def construct(self, *inputs: Any) -> Any:
        found = differentiate(self.network, inputs, {}, (), self.weights, self.sens)
        gradients = self.grad_reducer(found.weights)
        loss = F.depend(found.output, self.optimizer(gradients))
        if self.return_grad:
            return loss, {w.name: g for w, g in zip(self.weights, gradients, strict=True)}
        return loss


class ParameterUpdate(Cell):
    def __init__(self, param: Parameter) -> None:
        super().__init__(auto_prefix=False)
        self._param = argument(self, "param", param, Parameter)

    def construct(self, x: Tensor) -> Any:
        F.assign(self._param, x)
        return x


class VirtualDatasetCellTriple(Cell):
    """Marks the inputs for automatic sharding, which an outermost call does by itself."""

    def __init__(self, backbone: Cell) -> None:
        super().__init__(auto_prefix=False)
        self._backbone = backbone

    def construct(self, *inputs: Any) -> Any:
        return self._backbone(*inputs)


def _micro_batch(owner: Any, batch: Tensor, number: int) -> Tensor:
    size = batch.shape[0] // owner.micro_size
    if size * owner.micro_size != batch.shape[0]:
        raise located(
            ValueError,
            f"{owner.cls_name} cannot cut a batch of {batch.shape[0]} "
            f"into {owner.micro_size} equal parts.",
        )
    return batch[number * size : (number + 1) * size]


class _MicroBatch(Cell):
    """Gives part `i` of each input."""

    def __init__(self, micro_size: int) -> None:
        super().__init__()
        self.micro_size = argument(self, "micro_size", micro_size, PositiveInt)
        #: Libraries label it for MindSpore's compiler.
        self.strided_slice = StridedSlice()

    def construct(self, i: int, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple([_micro_batch(self, batch, i) for batch in inputs])


class _MicroBatches(Cell):
    """Cuts a batch into equal parts, and adds up the network's results for them."""

    def __init__(self, network: Cell, micro_size: int) -> None:
        super().__init__(auto_prefix=False)
        self.network = argument(self, "network", network, Cell)
        self.micro_size = argument(self, "micro_size", micro_size, PositiveInt)

    def _part(self, batch: Tensor, number: int) -> Tensor:
        return _micro_batch(self, batch, number)

    def construct(self, *inputs: Any) -> Any:
        total = self.network(*[self._part(batch, 0) for batch in inputs])
        for number in range(1, self.micro_size):
            total = F.add(total, self.network(*[self._part(batch, number) for batch in inputs]))
        return total


class GradAccumulationCell(_MicroBatches):
    pass


class PipelineCell(_MicroBatches):
    """`stage_config` gives Cells, by name, their `pipeline_stage`. Segments are not interleaved."""

    def __init__(
        self,
        network: Cell,
        micro_size: int,
        stage_config: dict[str, int] | None = None,
        segment_config: dict[str, int] | None = None,
    ) -> None:
        super().__init__(network, micro_size)
        cells = dict(network.cells_and_names())
        cells |= {
            name.partition(".")[2]: x
            for name, x in cells.items()
            if name.partition(".")[2] not in cells
        }
        for name, stage in (stage_config or {}).items():
            if name not in cells:
                raise located(KeyError, f"PipelineCell: the network has no Cell named {name!r}.")
            cells[name].pipeline_stage = stage

    def construct(self, *inputs: Any) -> Any:
        if switches.sharding is not None:
            parts = [[self._part(x, number) for x in inputs] for number in range(self.micro_size)]
            if (total := switches.sharding.pipelined(self.network, parts)) is not None:
                return total
        return super().construct(*inputs)


class MicroBatchInterleaved(_MicroBatches):
    def __init__(self, network: Cell, interleave_num: int = 2) -> None:
        super().__init__(network, interleave_num)
        self.interleave_num = interleave_num


def gradient_accumulation_op(accumulation_step: int, cumulative_grad: Tensor, grad: Tensor) -> Any:
    F.assign_add(cumulative_grad, grad / accumulation_step)
    return cumulative_grad


def gradient_clear_op(cumulative_grad: Tensor) -> Any:
    return F.assign(cumulative_grad, F.zeros_like(cumulative_grad))


class GradientAccumulation(Cell):
    """Averages the gradients of `max_accumulation_step` calls, and then runs the optimizer."""

    def __init__(self, max_accumulation_step: int, optimizer: Any) -> None:
        super().__init__()
        self._max_accumulation_step = argument(
            self, "max_accumulation_step", max_accumulation_step, PositiveInt
        )
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.hyper_map = HyperMap()
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(0, "accumulation_step")

    def construct(self, loss: Any, grads: Sequence[Any]) -> Any:
        for total, gradient in zip(self._grad_accumulation, grads, strict=True):
            gradient_accumulation_op(self._max_accumulation_step, total, gradient)
        if F.assign_add(self._accumulation_step, 1) >= self._max_accumulation_step:
            self.optimizer(self._grad_accumulation)
            self.hyper_map(gradient_clear_op, (self._accumulation_step, self._grad_accumulation))
        return loss
