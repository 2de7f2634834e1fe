"""Reading and writing a tensor's items, and which other tensors a write reaches."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from ms2torch.commands.port.rules.shadows import write_shadow
from ms2torch.commands.port.rules.stand_ins import environment
from ops_map.arrays.indexing import getitem, setitem
from ops_map.generations import follows_torch, is_before


def _in_graph(graph: bool | None) -> bool:
    """`graph` is None in code that a Cell calls, where the mode decides."""
    return environment.graph_meaning if graph is None else graph


def _has_views(graph: bool | None) -> bool:
    """Only PyNative mode, from 2.3 on, has views as torch has."""
    return not (is_before("views") or _in_graph(graph))


def _is_variable(x: Any) -> bool:
    return isinstance(x, Tensor) and not isinstance(x, nn.Parameter)


def copied_always(x: Any) -> Any:
    if not _is_variable(x):
        return x
    twin: Any = x.clone()
    if hasattr(x, "read_from"):
        twin.read_from = x.read_from
    return twin


def copied_unless_viewed(x: Any, graph: bool | None = None) -> Any:
    """Before a write to what has no second name."""
    return x if _has_views(graph) else copied_always(x)


def copied_in_graph(x: Any, graph: bool | None = None) -> Any:
    """Before a write that is seen under every name of x, except in a graph."""
    return copied_always(x) if _in_graph(graph) else apart(x, graph=graph)


def apart(result: Any, *operands: Any, graph: bool | None = None) -> Any:
    """A result that shares memory with its operands only where it does in MindSpore."""
    if not _is_variable(result) or _has_views(graph):
        return result
    is_shared = result._base is not None or any(result is x for x in operands)
    return result.clone() if is_shared else result


def _indexes_as_torch() -> bool:
    return follows_torch("index_order") and not environment.graph_meaning


def _has_step_back(index: Any) -> bool:
    items = index if isinstance(index, tuple) else (index,)
    return any(isinstance(item, slice) and (item.step or 1) < 0 for item in items)


def tensor_getitem(x: Any, index: Any) -> Any:
    """NumPy's rules. In torch an int beside an array moves no axis, and no step is negative."""
    return x[index] if _indexes_as_torch() and not _has_step_back(index) else getitem(x, index)


def _put(index: Any, x: Tensor, value: Any) -> None:
    value = value.to(x) if isinstance(value, Tensor) else x.new_tensor(value)
    value = value if value._base is None and value is not x else value.clone()  # They may overlap.
    if _indexes_as_torch() and not _has_step_back(index):
        x[index] = value
    else:
        setitem(x, index, value)


def tensor_setitem(x: Any, index: Any, value: Any) -> None:
    _put(index, x.detach() if isinstance(x, nn.Parameter) else x, value)
    if not (x.is_floating_point() or x.is_complex() or torch.compiler.is_compiling()):
        write_shadow(x, value, functools.partial(_put, index))
    if hasattr(x, "read_from"):
        whole, where = x.read_from
        tensor_setitem(whole, where, x)


def _is_whole_number(item: Any) -> bool:
    return isinstance(item, Tensor) and item.ndim == 0 and item.dtype != torch.bool


class _Linked:
    def __init__(self, whole: Tensor, has_views: bool, writes_back: bool) -> None:
        self.whole, self.has_views, self.writes_back = whole, has_views, writes_back

    def __getitem__(self, index: Any) -> Any:
        items = index if isinstance(index, tuple) else (index,)
        if self.has_views:
            index = items = tuple(int(item) if _is_whole_number(item) else item for item in items)
        part = tensor_getitem(self.whole, index)
        gathers = any(not (type(i) in (int, slice) or i is None or i is ...) for i in items)
        if self.has_views and not (gathers or hasattr(self.whole, "read_from")):
            return part
        part = part if self.has_views else part.clone()
        if self.writes_back:
            part.read_from = self.whole, index
        return part


def linked(x: Any, chained: bool = False, graph: bool | None = None) -> Any:
    """A write to `linked(x)[i]` reaches x wherever it does in MindSpore, even if i gathers.

    In graph mode only one that is `chained` does: `x[i][j] = v`.
    """
    if not isinstance(x, Tensor):
        return x
    writes_back = chained if _in_graph(graph) else not is_before("write_back")
    return _Linked(x, _has_views(graph), writes_back)


def in_place(x: Any, result: Any, graph: bool | None = None) -> Any:
    """For `x += y`, which in a graph changes x under its other names too."""
    is_written = _in_graph(graph) and isinstance(x, Tensor) and isinstance(result, Tensor)
    if not is_written or (result.shape, result.dtype) != (x.shape, x.dtype):
        return result
    if isinstance(x, nn.Parameter):
        x.detach().copy_(result.detach())
        return result
    return x.copy_(result)
