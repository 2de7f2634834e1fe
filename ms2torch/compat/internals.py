"""The private names that MindSpore's test harness uses."""

from typing import Any

from ms2torch.capture import jit
from ms2torch.core.cell import Cell
from ms2torch.core.parameter import LIVE
from ms2torch.core.user_primitives import checking_only
from ms2torch.core.wrapping import TensorBase

Tensor = TensorPy = TensorBase
ms_len = len


def enable_security() -> bool:
    """Whether this is a build with the debugging features left out."""
    return False


def _convert_stub(value: Any) -> Any:
    """Gives the Tensors behind results that are still being computed. Ours never are."""
    return value


class _Executor:
    def compile(self, obj: Any, *args: Any, phase: str = "predict", **tuning: Any) -> Any:
        """Errors show only when code runs, so this runs it, and then restores all Parameters."""
        if isinstance(obj, Cell):
            obj.check_names()
        saved = [(parameter, parameter._t.clone()) for parameter in LIVE.values()]
        try:
            with checking_only():
                jit(obj)(*args)
        finally:
            for parameter, value in saved:
                parameter._t.copy_(value)
        return phase, True


_executor = _cell_graph_executor = _Executor()
