"""The private names that MindSpore's test harness and libraries use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from ms2torch import mint
from ms2torch.autodiff.executor import EagerExecutor
from ms2torch.capture import jit
from ms2torch.core.cell import Cell
from ms2torch.core.dtype import Type
from ms2torch.core.parameter import LIVE
from ms2torch.core.random.seeding import get_seed
from ms2torch.core.tensor import Tensor
from ms2torch.core.user_primitives import checking_only
from ms2torch.options import options

TensorPy = Tensor
ms_len = len
#: A Parameter is filled when it is made, so there is nothing to put off.
no_init_parameters = nullcontext
INT32_MAX = 2**31 - 1


def _framework_profiler_step_start() -> None:
    """It marks a step for the profiler of MindSpore's own host code."""


_framework_profiler_step_end = _framework_profiler_step_start


def pyboost_empty(arguments: Sequence[Any]) -> Tensor:
    """`mint.empty`, with its size, dtype and device in one list."""
    size, dtype, *_ = arguments
    return mint.empty(size, dtype=dtype)


def deprecated(version: str, substitute: str, use_substitute_name: bool = False) -> Any:
    """A decorator that would only warn."""
    return lambda function: function


def type_size_in_bytes(dtype: Type) -> int:
    return mint.empty(0, dtype=dtype).itemsize


def enable_security() -> bool:
    """Whether this is a build with the debugging features left out."""
    return False


def _convert_stub(value: object) -> Any:
    """Gives the Tensors behind results that are still being computed. Ours never are."""
    return value


def never() -> bool:
    """For questions about kinds of parallelism that there are none of."""
    return False


def destroy_allgather_cell() -> None:
    """No Cell is kept for gathering sliced Parameters."""


def set_cur_net(net: Cell) -> None:
    """MindSpore's device writes checkpoints for this network. Ours are written by callbacks."""


def _get_cache_prim(cls: Any) -> Any:
    """Primitives are cheap to make, so none is kept."""
    return cls


def _function_forbid_reuse(func: Callable[..., Any]) -> Any:
    """Each call of a function that draws random numbers draws its own anyway."""
    return func


def _get_graph_seed(op_seed: int | None, kernel_name: str) -> tuple[int, int]:
    """The two seeds of a random primitive. With neither given, it takes none."""
    return get_seed() or 0, op_seed or 0


class MSContext:
    @classmethod
    def get_instance(cls) -> MSContext:
        return cls()

    def get_ascend_soc_version(self) -> str:
        """Libraries choose Ascend's own kernels by this name. With none they take plain ones."""
        return ""


class _Executor:
    def compile(self, obj: Any, *args: object, phase: str = "predict", **tuning: object) -> Any:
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
_pynative_executor = EagerExecutor()
__version__ = options.version
