"""The training step that scales its loss, and skips an update whose gradients overflow."""

from collections.abc import Sequence
from typing import Any

import torch

from ms2torch.autodiff.engine import differentiate
from ms2torch.core import context
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients.row_gradients import scaled, stored
from ms2torch.core.hardware import overflow as status_register
from ms2torch.core.hints import Nested
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.core.tracing.skipped_updates import can_undo
from ms2torch.core.wrapping import map_tensors, tensors_in, wrap_tensor
from ms2torch.nn.optim.optimizer import scale_gradient
from ms2torch.nn.wrap.cell_wrapper import TrainOneStepCell
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ms2torch.ops.composite.mapping import HyperMap
from ops_map.math import finiteness
from ops_map.optim import tensor_lists

__all__ = [
    "DynamicLossScaleUpdateCell",
    "FixedLossScaleUpdateCell",
    "TrainOneStepWithLossScaleCell",
]


def all_finite(inputs: object) -> Any:
    """A bool Tensor: whether no Tensor in `inputs` holds an infinity or a NaN."""
    return call(tensor_lists.all_finite, stored(tensors_in(inputs)))


def unscale_gradient(scale: Any, grad: Tensor) -> Any:
    return scale_gradient(F.reciprocal(scale), grad)


def gradient_overflow(grad: Tensor) -> Any:
    return call(finiteness.float_status, *stored([grad]))


class FixedLossScaleUpdateCell(Cell):
    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        return self.loss_scale_value

    def construct(self, loss_scale: Tensor, overflow: object) -> Any:
        return overflow


class DynamicLossScaleUpdateCell(Cell):
    """Lowers the scale at an overflow, to 1 at least, and raises it after a window without one."""

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value
        self.scale_factor = Tensor(scale_factor, mstype.float32)
        self.scale_window = Tensor(scale_window, mstype.int32)
        self.minimum_loss_scale = Tensor(1.0, mstype.float32)
        self.cur_iter = Parameter(1, "current_iterator_step")
        self.last_overflow_iter = Parameter(0, "last_overflow_iterator_step")

    def get_loss_scale(self) -> float:
        return self.loss_scale_value

    def construct(self, loss_scale: Tensor, overflow: Tensor) -> Any:
        overflowed = F.cast(overflow, mstype.bool_).reshape(())
        window_over = self.cur_iter - self.last_overflow_iter >= self.scale_window
        scale = loss_scale.reshape(())
        lowered = F.maximum(scale * F.reciprocal(self.scale_factor), self.minimum_loss_scale)
        kept_or_raised = F.select(window_over, scale * self.scale_factor, scale)
        F.assign(loss_scale, F.select(overflowed, lowered, kept_or_raised))
        restart = F.logical_or(overflowed, window_over)
        F.assign(self.last_overflow_iter, F.select(restart, self.cur_iter, self.last_overflow_iter))
        F.assign_add(self.cur_iter, 1)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """Gives the loss, whether the gradients overflowed, and the loss scale."""

    def __init__(self, network: Cell, optimizer: Cell, scale_sense: Tensor) -> None:
        super().__init__(network, optimizer)
        argument(self, "scale_sense", scale_sense, Cell | Tensor)
        self.loss_scaling_manager: Any = None
        if isinstance(scale_sense, Cell):
            self.loss_scaling_manager = scale_sense
            scale_sense = Tensor(self.loss_scaling_manager.get_loss_scale(), mstype.float32)
        elif scale_sense.shape not in ((), (1,)):
            raise located(
                ValueError,
                f"{self.cls_name}: 'scale_sense' must be one number, "
                f"but has shape {scale_sense.shape}.",
            )
        self.scale_sense = Parameter(scale_sense, "scale_sense")
        # Subclasses that write their own construct use these.
        self.hyper_map = HyperMap()
        self.base, self.base0 = Tensor(1, mstype.float32), Tensor(0, mstype.int32)
        self.reduce_sum, self.reduce_all = P.ReduceSum(), P.ReduceAll()
        self.less_equal, self.equal, self.logic_not = P.LessEqual(), P.Equal(), P.LogicalNot()
        self.allreduce = P.AllReduce()
        self.is_distributed = self.reducer_flag
        self.gpu_target = context.get_context("device_target") == "GPU"

    def _scaled_and_plain_loss(self, *inputs: Nested) -> tuple[Any, Any]:
        loss = self.network(*inputs)
        return map_tensors(lambda x: scale_gradient(self.scale_sense, x), loss), loss

    def construct(self, *inputs: Any) -> Any:
        status_register.read()  # What another step left there is not this one's.
        found = differentiate(self._scaled_and_plain_loss, inputs, {}, (), self.weights, 1, True)
        factor = F.reciprocal(self.scale_sense)
        if self.reducer_flag and all(own.dtype == mstype.float32 for own in found.weights):
            # Scaling waits for all gradients, so no reduction after it overlaps the backward pass.
            gradients = scaled(self.grad_reducer(found.weights), factor)
        else:
            gradients = self.grad_reducer(scaled(found.weights, factor))
        overflow = self.get_overflow_status(F.zeros((8,), mstype.int32), gradients)
        self._update_unless(self.process_loss_scale(overflow), gradients)
        return found.output[1], overflow, self.scale_sense

    def _update_unless(self, overflow: Tensor, gradients: Sequence[Any]) -> None:
        would_wait = torch.compiler.is_dynamo_compiling() or not self.scale_sense._t.is_cpu
        if would_wait and can_undo(self.optimizer):
            self.optimizer._update_unless_(overflow, gradients)
        elif not overflow:
            self.optimizer(gradients)

    def set_sense_scale(self, sens: Tensor) -> None:
        self.scale_sense.set_data(argument(self, "sens", sens, Tensor))

    def start_overflow_check(self, pre_cond: object, compute_input: Tensor) -> tuple[Any, Any]:
        """Except on the GPU target, an overflow then counts even if clipping hides it later."""
        if not self.gpu_target:
            status_register.clear()
        return F.zeros((8,), mstype.int32), compute_input

    def get_overflow_status(self, status: Tensor, compute_output: object) -> Any:
        overflow = F.logical_not(all_finite(compute_output))
        earlier = status_register.read()
        if earlier is not None:
            overflow = F.logical_or(overflow, wrap_tensor(earlier))
        if self.is_distributed:
            overflow = self.allreduce(F.cast(overflow, mstype.float32)) >= self.base
        return overflow

    def process_loss_scale(self, overflow: Tensor) -> Any:
        if self.loss_scaling_manager is None:
            return overflow
        return self.loss_scaling_manager(self.scale_sense, overflow)
