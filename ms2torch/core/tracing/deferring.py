"""Output that need not end a graph, because it can wait until the graph has run."""

from collections.abc import Callable
from typing import Any

import torch

from ms2torch.core.dtype import Type
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, wrap_tensor
from ops_map.torch_private import leave_graph


def _can_wait(value: Any) -> bool:
    """Whether a copy of `value` can be made that reads as it does."""
    if type(value) in (tuple, list, dict):
        return all(map(_can_wait, value.values() if type(value) is dict else value))
    if isinstance(value, TensorBase):
        return not value._is_parameter
    return value is None or isinstance(value, (str, int, float, Type))


def _frozen(tensor: TensorBase) -> Any:
    return wrap_tensor(tensor._t.detach().clone())


def after_graph(function: Callable[..., None], /, *args: object, **kwargs: object) -> None:
    """Call `function` with what the arguments hold now: at once, or when this graph has run."""
    if not torch.compiler.is_dynamo_compiling():
        function(*args, **kwargs)
    elif _can_wait(args):
        state.deferred.append((function, map_tensors(_frozen, args), kwargs))
    else:
        leave_graph()


def print_after_graph(*args: object, **kwargs: object) -> None:
    after_graph(print, *args, **kwargs)


def run_deferred() -> None:
    waiting, state.deferred = state.deferred, []
    for function, args, kwargs in waiting:
        function(*args, **kwargs)
