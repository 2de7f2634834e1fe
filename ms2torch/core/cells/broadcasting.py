"""`parameter_broadcast`: a network starts from the first process's Parameters."""

from typing import Any
from weakref import WeakValueDictionary

import torch.distributed as dist

from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.state import state
from ops_map import collectives

#: By id, the Cells and Parameters that have been dealt with.
_done: "WeakValueDictionary[int, Any]" = WeakValueDictionary()


def before_call(target: Any) -> None:
    """As in MindSpore, each process must make a network's first call, or the others wait."""
    if not dist.is_initialized() or state.tape is not None or state.split:
        return
    holder = target._identity_()[0]
    parameters: list[Any] = []
    if isinstance(holder, Cell) and id(holder) not in _done:
        _done[id(holder)] = holder
        parameters += holder.get_parameters()
    if not isinstance(target, Cell):
        parameters += getattr(target, "weights", ())
    for parameter in parameters:
        if id(parameter) not in _done and not parameter.layerwise_parallel:
            _done[id(parameter)] = parameter
            parameter.set_data(call(collectives.broadcast, [parameter], root_rank=0)[0])
