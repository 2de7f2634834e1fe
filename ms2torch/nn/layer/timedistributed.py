"""Applying a layer to every step of a sequence."""

from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P

__all__ = ["TimeDistributed"]


def _expect_tensor(value: object, role: str) -> Any:
    if not isinstance(value, Tensor):
        raise located(
            TypeError, f"TimeDistributed: {role} must be a Tensor, not {type(value).__name__}."
        )
    return value


class TimeDistributed(Cell):
    """With `reshape_with_axis`, the steps are folded into that axis and the layer runs once. As in
    MindSpore, axes that were moved to fold them are not moved back."""

    def __init__(self, layer: Cell, time_axis: int, reshape_with_axis: int | None = None) -> None:
        super().__init__()
        self.layer = argument(self, "layer", layer, Cell | Primitive)
        self.time_axis = argument(self, "time_axis", time_axis, int)
        self.reshape_with_axis = argument(self, "reshape_with_axis", reshape_with_axis, int | None)

    def construct(self, inputs: Tensor) -> Any:
        rank = _expect_tensor(inputs, "the input").ndim
        if rank < 3:
            raise located(
                ValueError,
                f"TimeDistributed: the input must have 3 or more axes, not shape {inputs.shape}.",
            )
        time = self.time_axis % rank
        if self.reshape_with_axis is not None:
            return self._folded(inputs, time, self.reshape_with_axis % rank)
        # torch rounds a strided step differently from the same values given by themselves.
        steps = [self._apply_layer(step.copy()) for step in P.Unstack(time)(inputs)]
        return P.Stack(time)(steps)

    def _apply_layer(self, x: Tensor) -> Any:
        return _expect_tensor(self.layer(x), "the layer's result")

    def _folded(self, x: Tensor, time: int, batch: int) -> Any:
        neighbour = batch + 1 if time > batch else batch - 1
        order = list(range(x.ndim))
        order.insert(min(time, neighbour), order.pop(max(time, neighbour)))
        x, at = P.Transpose()(x, tuple(order)), min(batch, neighbour)
        first, second = x.shape[at : at + 2]
        y = self._apply_layer(x.reshape((*x.shape[:at], first * second, *x.shape[at + 2 :])))
        if at >= y.ndim or y.shape[at] != first * second:
            raise located(
                ValueError,
                f"TimeDistributed: the layer's result, of shape {y.shape}, does not keep axis {at} "
                f"at size {first * second}.\nLeave out reshape_with_axis.",
            )
        return y.reshape((*y.shape[:at], first, second, *y.shape[at + 1 :]))
