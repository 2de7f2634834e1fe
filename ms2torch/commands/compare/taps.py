"""Watching the tensors that cross the borders of Cells, eagerly and in a compiled graph alike.

A tap is an operation that the compiler cannot see into. It hands its tensor to the listener and
gives a copy; its gradient does the same.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import torch
from torch import Tensor

from ms2torch.core.cell import Cell
from ms2torch.core.errors import user_line
from ms2torch.core.hooks import Hook
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, wrap_tensor
from ops_map.torch_private import at_trace_time

INPUT, OUTPUT = -1, -2


class Listener:
    #: Told the Cell's number, the border or the primitive's number, whether it is a gradient, the
    #: call that the tensor belongs to, and the tensor.
    hear: Callable[[int, int, bool, int, Tensor], None]
    #: In an eager run, told of each Cell that is entered and left. It gives the call a number.
    enter: Callable[[Cell, tuple[Any, ...], dict[str, Any]], int]
    leave: Callable[[], int]
    #: The number of each primitive, by its name and the user's line.
    primitives: dict[tuple[str, str], int] = {}  # noqa: RUF012


@torch.library.custom_op("ms2torch::tap", mutates_args=())
def _tap(x: Tensor, cell: Tensor, border: int, is_gradient: bool, visit: int) -> Tensor:
    Listener.hear(int(cell), border, is_gradient, visit, x)
    return x.clone()


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.border, ctx.visit = inputs[2], inputs[4]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    return _tap(gradient, ctx.saved_tensors[0], ctx.border, True, ctx.visit), None, None, None, None


_tap.register_fake(lambda x, *_: torch.empty_like(x))
_tap.register_autograd(_backward, setup_context=_keep)
_NO_CELL = torch.tensor(-1, device="cpu")


def _tapped(value: object, cell: Tensor, border: int, visit: int) -> Any:
    def tap(tensor: TensorBase) -> Any:
        if tensor._is_parameter or tensor._shadow is not None:
            return tensor
        return wrap_tensor(torch.ops.ms2torch.tap(tensor._t, cell, border, False, visit))

    return map_tensors(tap, value)


def _before(cell: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    visit = -1 if torch.compiler.is_dynamo_compiling() else Listener.enter(cell, args, kwargs)
    return _tapped((args, kwargs), cell._tap_, INPUT, visit)


def _after(cell: Any, args: tuple[Any, ...], output: object) -> Any:
    visit = -1 if torch.compiler.is_dynamo_compiling() else Listener.leave()
    return _tapped(output, cell._tap_, OUTPUT, visit)


def hook_cells(cells: Iterable[Any], before: Callable[..., Any], after: Callable[..., Any]) -> None:
    """Outside their own hooks, until a snapshot is restored."""
    for cell in cells:
        hooks = dict(cell._hooks)
        hooks["before"] = [Hook(before, with_kwargs=True), *hooks.get("before", [])]
        hooks["after"] = [*hooks.get("after", []), Hook(after)]
        vars(cell).update(_hooks=hooks, _is_plain=False)


def tap_cells(cells: Collection[Any]) -> None:
    """The number is a tensor, so Cells still share their graphs."""
    hook_cells(cells, _before, _after)
    for number, cell in enumerate(cells):
        vars(cell)["_tap_"] = torch.tensor(number, device="cpu")


@at_trace_time
def _number(name: str) -> int:
    return Listener.primitives.setdefault((name, str(user_line() or "")), len(Listener.primitives))


def _after_primitive(name: str, result: object) -> Any:
    return _tapped(result, _NO_CELL, _number(name), -1)


def tap_primitives(wanted: bool) -> None:
    state.watcher = _after_primitive if wanted else None
