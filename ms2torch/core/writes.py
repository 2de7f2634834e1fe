"""Writing to tensors, and what views see of it.

A write in place would trip autograd's version check, and with graph meaning would reach tensors
that must not change. There the wrapper is rebound to a clone, and the clone is written to.
"""

from typing import Any

import torch

from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in
from ops_map.generations import is_before, means_old
from ops_map.registry import Spec
from ops_map.torch_private import is_view


def views_share() -> bool:
    """Whether a write to a view reaches its base, and one to the base reaches its views."""
    return not state.graph_meaning and not is_before("views")


def note_views(
    spec: Spec, source: TensorBase, rest: list[Any], attributes: dict[str, Any], result: object
) -> None:
    """Make the views in `result` behave as they do in MindSpore."""
    tape = state.tape
    shared = views_share()
    if not (tape is not None if shared else source._is_parameter):
        return
    for position, view in enumerate(tensors_in(result)):
        if not shared:
            # A Parameter is written in place, so what was read from it must not alias it.
            if view._t.dtype == source._t.dtype:
                view._t = view._t.clone()
        elif tape is not None and (view._t is source._t or is_view(view._t)):
            _link(tape, view, (source, spec, rest, attributes, position))


def _link(tape: Tape, view: TensorBase, origin: tuple[Any, ...]) -> None:
    base = origin[0]
    if not base._views:
        tape.track(base)
    view._origin = origin
    base._views = (*base._views, view)


def take_place_of(wrapper: TensorBase, result: TensorBase) -> None:
    """Make `wrapper`, which is new, stand for an operation's `result`."""
    wrapper._t = result._t
    tape = state.tape
    if tape is not None:
        tape.track(wrapper)
        if result._shadow is not None:
            wrapper._shadow = result._shadow
        if result._origin is not None:
            _link(tape, wrapper, result._origin)


def _retake(base: TensorBase) -> None:
    """Take the views of `base` again, from the tensor that it now holds."""
    for view in base._views:
        assert view._origin is not None
        _, spec, rest, attributes, position = view._origin
        for slot in ("_t", "_shadow"):
            source = getattr(base, slot)
            if source is not None:
                taken = (
                    source if spec.name == "Cast" else spec.function(source, *rest, **attributes)
                )
                setattr(view, slot, taken[position] if isinstance(taken, tuple) else taken)
        _retake(view)


def unshare(view: TensorBase) -> None:
    """Give a broadcast view memory of its own."""
    if view._origin is not None:
        base = view._origin[0]
        base._views, view._origin = tuple(v for v in base._views if v is not view), None
    view._t = view._t.contiguous()
    if view._shadow is not None:
        view._shadow = view._shadow.contiguous()
    _retake(view)


def make_writable(
    target: TensorBase, shadow_dtype: torch.dtype | None = None, *, copying: bool = True
) -> None:
    """Leave `target` holding a tensor that may be written in place; with a dtype, a shadow too."""
    tape = state.tape
    if not state.graph_meaning and not target._is_parameter and is_view(target._t):
        means_old("views")
    while target._origin is not None:
        target = target._origin[0]
    if target._is_parameter:
        if tape is not None:
            tape.claim([target])
            tape.rebind(target, target._t.clone(), written=True)
    elif tape is not None or (copying and not views_share()):
        target._t = target._t.clone()
    if tape is not None:
        if target._shadow is not None:
            target._shadow = target._shadow.clone()
        elif shadow_dtype is not None:
            target._shadow = target._t.to(shadow_dtype)
        tape.track(target)
        _retake(target)
    residence.note_write(target)
