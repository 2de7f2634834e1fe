"""An update that is skipped on an overflow, with no branch."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map.optim import tensor_lists


class Undoable(Cell):
    """The base of both kinds of optimizer."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.skips_update is None:
            return Cell.__call__(self, *args, **kwargs)
        condition, state.skips_update = state.skips_update, None
        return self._update_unless_(condition, *args)

    def _can_undo_(self) -> bool:
        """True of the built-in optimizers. A program's own may keep state anywhere."""
        return type(self).__module__.startswith("ms2torch.")

    def _update_unless_(self, condition: Tensor, gradients: Sequence[Any]) -> Any:
        """A branch on data would split a graph, or wait for the device. So the update is made, and
        then taken back."""
        written = list(self.get_parameters())
        earlier = tensor_lists.save_all([parameter._t for parameter in written])
        result = self(gradients)
        call(tensor_lists.restore_if, written, earlier, condition)
        return result
