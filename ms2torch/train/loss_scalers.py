"""Loss scales: the managers that `Model` takes, and the scalers of a hand-written step."""

from abc import ABC, abstractmethod
from typing import Annotated, Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.wrapping import map_tensors
from ms2torch.nn.loss_scaling import (
    DynamicLossScaleUpdateCell,
    FixedLossScaleUpdateCell,
    all_finite,
)
from ms2torch.nn.optimizer_base import scale_gradient
from ms2torch.ops import functions as F
from ops_map.signatures import PositiveInt, positive, within

__all__ = [
    "DynamicLossScaleManager",
    "DynamicLossScaler",
    "FixedLossScaleManager",
    "LossScaleManager",
    "LossScaler",
    "StaticLossScaler",
    "all_finite",
]

_Scale = Annotated[Any, within(1)]


class LossScaleManager:
    """Subclasses answer these three."""

    def get_loss_scale(self) -> Any:
        return None

    def update_loss_scale(self, overflow: bool) -> None:
        """Told after each step whether its gradients overflowed."""

    def get_update_cell(self) -> Cell | None:
        """The Cell that adjusts the scale inside the step. With None, no update is skipped."""
        return None


class FixedLossScaleManager(LossScaleManager):
    """With `drop_overflow_update=False`, the optimizer must be given the same `loss_scale`."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = argument(self, "loss_scale", loss_scale, _Scale)
        self._drop_overflow_update = drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_drop_overflow_update(self) -> bool:
        return self._drop_overflow_update

    def get_update_cell(self) -> Cell | None:
        return FixedLossScaleUpdateCell(self._loss_scale) if self._drop_overflow_update else None


class DynamicLossScaleManager(LossScaleManager):
    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        self.loss_scale = argument(self, "init_loss_scale", init_loss_scale, _Scale)
        self.scale_window = argument(self, "scale_window", scale_window, PositiveInt)
        self.scale_factor = argument(self, "scale_factor", scale_factor, Annotated[Any, positive])
        self.increase_ratio, self.decrease_ratio = scale_factor, 1 / scale_factor
        self.cur_iter, self.last_overflow_iter = 1, 0
        #: How many steps in a row have overflowed, and how many may.
        self.bad_step, self.bad_step_max = 0, 1000

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def get_drop_overflow_update(self) -> bool:
        return True

    def update_loss_scale(self, overflow: bool) -> None:
        self.bad_step = self.bad_step + 1 if overflow else 0
        if overflow:
            self.last_overflow_iter = self.cur_iter
            self.loss_scale = max(1, self.loss_scale * self.decrease_ratio)
        elif not (self.cur_iter - self.last_overflow_iter) % self.scale_window:
            self.loss_scale *= self.increase_ratio
        if self.bad_step > self.bad_step_max:
            raise located(
                RuntimeError,
                f"the gradients have overflowed in {self.bad_step} steps in a row.\n"
                "Look for a NaN or an infinity in the data or the loss, or train in float32.",
            )
        self.cur_iter += 1

    def get_update_cell(self) -> Cell:
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)


class LossScaler(ABC):
    @abstractmethod
    def scale(self, inputs: Any) -> Any: ...

    @abstractmethod
    def unscale(self, inputs: Any) -> Any: ...

    @abstractmethod
    def adjust(self, grads_finite: Any) -> Any: ...


class _ScalerWithValue(LossScaler):
    def __init__(self, scale_value: float) -> None:
        argument(self, "scale_value", scale_value, Annotated[float, within(1)])
        self.scale_value = Parameter(float(scale_value), "scale_value")

    def scale(self, inputs: Any) -> Any:
        return map_tensors(lambda x: scale_gradient(self.scale_value, x), inputs)

    def unscale(self, inputs: Any) -> Any:
        factor = F.reciprocal(self.scale_value)
        return map_tensors(lambda x: scale_gradient(factor, x), inputs)


class StaticLossScaler(_ScalerWithValue):
    def adjust(self, grads_finite: Any) -> bool:
        return False


class DynamicLossScaler(_ScalerWithValue):
    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_window = argument(self, "scale_window", scale_window, PositiveInt)
        self.scale_factor = argument(self, "scale_factor", scale_factor, PositiveInt)
        #: The finite steps since the scale last changed.
        self.counter = Parameter(0, "counter")

    def adjust(self, grads_finite: Any) -> bool:
        scale, count = self.scale_value, (self.counter + 1) % self.scale_window
        raised = scale * self.scale_factor
        grows = F.logical_and(count == 0, F.isfinite(raised))
        lowered = F.maximum(scale / self.scale_factor, 1)
        F.assign(scale, F.select(grads_finite, F.select(grows, raised, scale), lowered))
        F.assign(self.counter, count * grads_finite)
        return True
