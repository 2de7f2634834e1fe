"""Loss scales: the managers that `Model` takes, and the scalers of a hand-written step."""

from abc import ABC, abstractmethod
from typing import Annotated, Any

from ms2torch.autodiff.recording import refilled
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.row_gradients import scaled
from ms2torch.core.hints import Nested
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import tensors_in
from ms2torch.nn.wrap.loss_scale import (
    DynamicLossScaleUpdateCell,
    FixedLossScaleUpdateCell,
    all_finite,
)
from ms2torch.ops import functional as F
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


class _Settled:
    """An attribute that first takes in the steps whose overflow has not been read yet."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, manager: Any, owner: type) -> Any:
        if manager is None:
            return self
        manager._settle()
        return vars(manager)[self._name]

    def __set__(self, manager: Any, value: object) -> None:
        manager._settle()
        vars(manager)[self._name] = value


class DynamicLossScaleManager(LossScaleManager):
    loss_scale, cur_iter, last_overflow_iter, bad_step = (_Settled() for _ in range(4))
    #: Whether each of the latest steps overflowed, as Tensors that are still on the device.
    _unread: tuple[Any, ...] = ()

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

    def _settle(self) -> None:
        unread, self._unread = self._unread, ()
        for overflow in unread:
            self.update_loss_scale(bool(overflow))

    def get_update_cell(self) -> Cell:
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)


def tell_of_step(manager: Any, overflow: object) -> None:
    """`update_loss_scale`. The built-in managers do not make the host wait for the device."""
    is_away = type(overflow) is Tensor and not overflow._t.is_cpu
    if type(manager) is DynamicLossScaleManager and is_away:
        manager._unread += (overflow,)
        # It raises an error after this many bad steps in a row, so it must look that often.
        if len(manager._unread) > manager.bad_step_max - vars(manager)["bad_step"]:
            manager._settle()
    elif type(manager) is not FixedLossScaleManager:
        manager.update_loss_scale(bool(overflow))


class LossScaler(ABC):
    @abstractmethod
    def scale(self, inputs: Nested) -> Any: ...

    @abstractmethod
    def unscale(self, inputs: Nested) -> Any: ...

    @abstractmethod
    def adjust(self, grads_finite: Any) -> Any: ...


def _scaled(inputs: Nested, factor: object) -> Any:
    return refilled(inputs, scaled(tensors_in(inputs), factor))


class _ScalerWithValue(LossScaler):
    def __init__(self, scale_value: float) -> None:
        argument(self, "scale_value", scale_value, Annotated[float, within(1)])
        self.scale_value = Parameter(float(scale_value), "scale_value")

    def scale(self, inputs: Nested) -> Any:
        return _scaled(inputs, self.scale_value)

    def unscale(self, inputs: Nested) -> Any:
        return _scaled(inputs, F.reciprocal(self.scale_value))


class StaticLossScaler(_ScalerWithValue):
    def adjust(self, grads_finite: object) -> bool:
        return False


class DynamicLossScaler(_ScalerWithValue):
    def __init__(self, scale_value: float, scale_factor: int, scale_window: int) -> None:
        super().__init__(scale_value)
        self.scale_window = argument(self, "scale_window", scale_window, PositiveInt)
        self.scale_factor = argument(self, "scale_factor", scale_factor, PositiveInt)
        #: The finite steps since the scale last changed.
        self.counter = Parameter(0, "counter")

    def adjust(self, grads_finite: Tensor) -> bool:
        scale, count = self.scale_value, (self.counter + 1) % self.scale_window
        raised = scale * self.scale_factor
        grows = F.logical_and(count == 0, F.isfinite(raised))
        lowered = F.maximum(scale / self.scale_factor, 1)
        F.assign(scale, F.select(grads_finite, F.select(grows, raised, scale), lowered))
        F.assign(self.counter, count * grads_finite)
        return True


def _grad_scale_map(scale_value: Tensor, inputs: Nested) -> Any:
    return _scaled(inputs, scale_value)


def _grad_unscale_map(scale_value: Tensor, inputs: Nested) -> Any:
    return _scaled(inputs, F.reciprocal(scale_value))
