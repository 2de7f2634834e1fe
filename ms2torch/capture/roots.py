"""Roots: the calls that are compiled, and what is done when one cannot be."""

import logging
import weakref
from collections import Counter
from collections.abc import Hashable
from typing import Any

from ms2torch.capture.programs import RECOMPILE_LIMIT, NotTraced, Program
from ms2torch.core import notices
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in
from ops_map.torch_private import classify_failure, lacks_cpp_compiler

#: With `--fuse hot`, the call from which a graph is fused.
HOT_CALL = 3

_log = logging.getLogger("ms2torch.capture")


class Progress:
    #: How many calls have run a fused graph, and how many an unfused one.
    fused_calls = 0
    unfused_calls = 0
    #: Set once Inductor has found no C++ compiler.
    no_compiler = False


class Root:
    def __init__(self, programs: dict[bool, Program]) -> None:
        #: The unfused and the fused program. Children of one class share them.
        self.programs = programs
        #: Why its own code runs uncompiled and its children are roots, once they do.
        self.split_by: str | None = None
        self.can_fuse = True
        self._calls: Counter[Hashable] = Counter()

    def run(self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], fuse: str) -> Any:
        if self.split_by is not None:
            return run_split(target, args, kwargs)
        fused = self.can_fuse and (
            fuse == "always" or (fuse == "hot" and self._is_hot(target, args))
        )
        if fused and Progress.no_compiler:
            _note_no_compiler()
            fused = False
        if fused not in self.programs:
            self.programs[fused] = Program(fused=fused)
        try:
            return _run_compiled(self.programs[fused], target, args, kwargs)
        except Exception as error:
            failure = "trace" if isinstance(error, NotTraced) else classify_failure(error)
            if failure is None:
                raise _from_inside_graph(error) from None
            no_compiler, detail = lacks_cpp_compiler(error), _first_line(error)
            reason = str(error)
        # Nothing has run yet. This is outside the handler, so the user's exception stands alone.
        if failure == "back end":
            self._stop_fusing(target, no_compiler, detail)
            return self.run(target, args, kwargs, "never")
        if failure == "limit":
            notices.substitute(
                f"{title(target)} needed more than {RECOMPILE_LIMIT} graphs",
                "ran its own code uncompiled",
                "Pass values that change from call to call as Tensors.",
            )
        result = run_split(target, args, kwargs)
        # Only now is it known that the fault was not in the user's code or input.
        if failure == "trace":
            notices.substitute(
                f"capturing {title(target)} failed ({detail})",
                "ran its own code uncompiled",
                "Pass --mode pynative to capture nothing.",
            )
        self.split_by = reason
        _log.info("%s is not one graph: %s", title(target), reason)
        return result

    def _is_hot(self, target: Target, args: tuple[Any, ...]) -> bool:
        """Calls are counted for each kind of input, since each kind has its own graph."""
        kinds = [(a._t.ndim, a._t.dtype) for a in args if isinstance(a, TensorBase)]
        key = (getattr(target, "training", None), state.tape is None, *kinds)
        self._calls[key] += 1
        return self._calls[key] >= HOT_CALL

    def _stop_fusing(self, target: Target, no_compiler: bool, detail: str) -> None:
        if no_compiler:
            Progress.no_compiler = True
            _note_no_compiler()
        else:
            notices.substitute(
                f"fusing {title(target)} failed ({detail})",
                "ran it unfused",
                "Pass --fuse never to fuse nothing.",
            )
            self.can_fuse = False


def _note_no_compiler() -> None:
    notices.substitute(
        "fusing needs a C++ compiler, and none was found",
        "ran graphs unfused",
        "Install g++ or set CXX, or pass --fuse never.",
    )


def _first_line(error: Exception) -> str:
    inner = getattr(error, "inner_exception", error)
    return f"{type(inner).__name__}: {str(inner).strip().partition(chr(10))[0][:200]}"


def _from_inside_graph(error: Exception) -> Exception:
    """A check on the data failed, such as that of an index. A graph does not know its line."""
    if type(error) not in (RuntimeError, IndexError, ValueError):
        return error
    return located(
        type(error), f"in a captured graph: {error}\nPass --mode pynative to see the exact line."
    )


def title(target: Any) -> str:
    """What to call a target in a message."""
    inner = getattr(target, "function", None) if not isinstance(target, Cell) else None
    if inner is not None:
        return title(inner) if target._always_graph else f"grad({title(inner)})"
    return getattr(target, "__name__", type(target).__name__)


def _run_compiled(
    program: Program, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    tape = state.tape
    stand_in = None if tape is None else tape.borrow()
    state.inline, state.tape = True, stand_in
    try:
        result = program(target, args, kwargs)
    finally:
        state.tape = tape
    if tape is not None and stand_in is not None:
        tape.take_back(stand_in)
        for tensor in tensors_in(result):
            tape.track(tensor)
    if program.graphs and program.fused:
        Progress.fused_calls += 1
    elif program.graphs:
        Progress.unfused_calls += 1
    return result


def run_split(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    state.inline, state.split = False, True
    return target._forward(*args, **kwargs)


_function_roots: dict[Hashable, Root] = {}
_class_programs: "weakref.WeakKeyDictionary[type, dict[bool, Program]]" = (
    weakref.WeakKeyDictionary()
)


def root_for(target: Target) -> Root:
    holder, key = target._identity()
    if holder is not None and not hasattr(holder, "_roots"):
        raise located(
            AttributeError,
            f"{type(holder).__name__} was called before Cell.__init__ ran.\n"
            "Call super().__init__() in its __init__.",
        )
    roots = _function_roots if holder is None else holder._roots
    if key not in roots:
        is_child = state.split and holder is target
        roots[key] = Root(_class_programs.setdefault(type(target), {}) if is_child else {})
    return roots[key]
