"""The private names that MindSpore's test harness uses."""

from collections.abc import Callable
from typing import Any

from ms2torch.capture import jit
from ms2torch.core import notices
from ms2torch.core.parameter import LIVE
from ms2torch.core.wrapping import TensorBase
from ops_map.registry import PRIMITIVES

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
        saved = [(parameter, parameter._t.clone()) for parameter in LIVE.values()]
        try:
            jit(obj)(*args)
        finally:
            for parameter, value in saved:
                parameter._t.copy_(value)
        return phase, True


_executor = _cell_graph_executor = _Executor()


class _Registry(dict[str, Any]):
    def register(self, primitive: Any) -> Callable[[Any], Any]:
        def add(function: Any) -> Any:
            self[getattr(primitive, "__name__", primitive)] = function
            return function

        return add


class _Gradients(_Registry):
    def register(self, primitive: Any) -> Callable[[Any], Any]:
        name = getattr(primitive, "__name__", primitive)
        if (name in PRIMITIVES and not isinstance(primitive, type)) or hasattr(primitive, "_spec"):
            notices.substitute(
                f"replacing the gradient of {name} is not supported",
                "used its own",
                "Wrap it in a Cell that defines bprop.",
            )
        return super().register(primitive)


#: NumPy stand-ins for kernels, which MindSpore uses only when built with no back end.
vm_impl_registry = _Registry()
bprop_getters = _Gradients()
