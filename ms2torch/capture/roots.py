"""Roots: the calls that are compiled, and what is done when one cannot be."""

import logging
import weakref
from collections.abc import Hashable
from typing import Any

from ms2torch.capture import explaining, saving
from ms2torch.capture.programs import RECOMPILE_LIMIT, NotTraced, Program, deep_stack
from ms2torch.capture.reasons import Reason, break_reason, first_line
from ms2torch.core import notices
from ms2torch.core.cell import Cell
from ms2torch.core.deferring import run_deferred
from ms2torch.core.errors import located, user_line
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in
from ops_map.environment import current_device, environment
from ops_map.torch_private import broken_objects, classify_failure, lacks_cpp_compiler, lacks_triton

#: A child with fewer operations than this, on inputs with fewer elements, is faster run eagerly.
FEW_OPERATIONS, FEW_ELEMENTS = 16, 4096
#: Inside this many split calls, code with no graph yet is not traced. A recursion that makes new
#: Cells would otherwise pay for a trace at every level.
DEEPEST_TRACE = 16

_NO_CPP = (
    "fusing needs a C++ compiler, and none was found",
    "Install g++ or set CXX, or pass --fuse never.",
)
_NO_TRITON = (
    "fusing needs Triton, which is missing or does not support this GPU",
    "Install triton, or pass --fuse never.",
)

_log = logging.getLogger("ms2torch.capture")


class _Progress:
    #: How many calls have run a fused graph, and how many an unfused one.
    fused_calls = 0
    unfused_calls = 0
    #: How many split calls are running, one inside another.
    depth = 0
    #: How many roots have been split.
    splits = 0
    #: `compare` is making this call, and wants even the smallest Cells compiled.
    is_compared = False

    def __init__(self) -> None:
        #: By kind of device, what Inductor has found to be missing, with the way out.
        self.no_compiler: dict[str, tuple[str, str]] = {}


#: An instance, since a write to a class makes Python forget its cached look-ups.
Progress = _Progress()


class Root:
    def __init__(self, title: str, programs: dict[bool, Program], *, is_child: bool) -> None:
        self.title = title
        #: The unfused and the fused program. Children that are built alike share them.
        self.programs = programs
        self.is_child = is_child
        #: Why its own code runs uncompiled and its children are roots, once they do.
        self.split_by: Reason | None = None
        self.not_fused_for: str | None = None
        self.ran_eagerly = False
        #: The break that a trace has met in it, until a run shows that the code is not at fault.
        self._suspected: Reason | None = None
        explaining.follow(self)

    def run(self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], fuse: str) -> Any:
        if self.split_by is not None:
            return run_split(target, args, kwargs)
        if self._suspected is not None:
            result = run_split(target, args, kwargs)
            self._split(self._suspected)
            return result
        if (self.is_child or Progress.depth) and self._is_not_worth_a_graph(args, fuse):
            self.ran_eagerly = state.inline = True
            return target._forward_(*args, **kwargs)
        kind = _kind_of_call(target, args) if fuse == "hot" else None
        program = self._program(fuse, kind)
        try:
            result = _run_compiled(program, target, args, kwargs, kind)
        except Exception as error:
            failure = "trace" if isinstance(error, NotTraced) else classify_failure(error)
            if failure is None:
                raise _from_inside_graph(error) from None
            cause = error
        else:
            if state.deferred:
                run_deferred()
            while program.unsaved:
                saving.save(self.title, *program.unsaved.pop())
            return result
        # Nothing has run yet. This is outside the handler, so the user's exception stands alone.
        program.count_time()
        if failure == "back end":
            self._stop_fusing(cause)
            return self.run(target, args, kwargs, "never")
        return self._run_after_failure(failure, cause, target, args, kwargs)

    def _program(self, fuse: str, kind: Hashable) -> Program:
        unfused = self.programs.get(False)
        is_hot = kind is not None and unfused is not None and unfused.would_pay(kind)
        fused = self.not_fused_for is None and (fuse == "always" or is_hot)
        if fused and Progress.no_compiler and current_device().type in Progress.no_compiler:
            _note_no_compiler()
            fused = False
        if fused not in self.programs:
            self.programs[fused] = Program(fused=fused)
        return self.programs[fused]

    def _run_after_failure(
        self, failure: str, cause: Exception, target: Target, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        reason = break_reason(cause)
        if failure == "limit":
            reason = Reason(f"more than {RECOMPILE_LIMIT} graphs", user_line())
            notices.substitute(
                f"{self.title} needed {reason.words}",
                "ran its own code uncompiled",
                "Pass values that change from call to call as Tensors.",
            )
        # The Cells on the way to the break are spared a trace that would only meet it again.
        state.split = True
        inside = broken_objects(cause) if reason.is_inherent else []
        suspects = [self, *[root_for(cell) for cell in inside if _is_ready_cell(cell)]]
        for root in suspects:
            root._suspected = reason
        try:
            result = run_split(target, args, kwargs)
        finally:
            for root in suspects:
                root._suspected = None
        # Only now is it known that the fault was not in the user's code or input.
        if failure == "trace":
            notices.substitute(
                f"capturing {self.title} failed ({first_line(cause)})",
                "ran its own code uncompiled",
                "Pass --mode pynative to capture nothing.",
            )
        self._split(reason)
        _log.debug("%s", cause)
        return result

    def _split(self, reason: Reason | None) -> None:
        if self.split_by is None and reason is not None:
            self.split_by = reason
            Progress.splits += 1
            _log.info("%s is not one graph: %s, at %s", self.title, reason.words, reason.line)

    def _is_not_worth_a_graph(self, args: tuple[Any, ...], fuse: str) -> bool:
        if Progress.depth >= DEEPEST_TRACE and not any(p.graphs for p in self.programs.values()):
            return True
        may_skip = self.is_child and fuse != "always" and not Progress.is_compared
        return may_skip and self._is_tiny(args)

    def _is_tiny(self, args: tuple[Any, ...]) -> bool:
        """Whether the cost of calling a graph would be more than it could save."""
        operations = max([0, *[program.operations for program in self.programs.values()]])
        if not 0 < operations < FEW_OPERATIONS:
            return False
        return operations == 1 or sum([t._t.numel() for t in tensors_in(args)]) < FEW_ELEMENTS

    def _stop_fusing(self, cause: Exception) -> None:
        if lacks_cpp_compiler(cause) or lacks_triton(cause):
            Progress.no_compiler[current_device().type] = (
                _NO_TRITON if lacks_triton(cause) else _NO_CPP
            )
            _note_no_compiler()
        else:
            notices.substitute(
                f"fusing {self.title} failed ({first_line(cause)})",
                "ran it unfused",
                "Pass --fuse never to fuse nothing.",
            )
        self.not_fused_for = first_line(cause)


def _kind_of_call(target: Target, args: tuple[Any, ...]) -> Hashable:
    """Time is counted for each kind of input, since each kind has its own graph."""
    kinds = [(a._t.ndim, a._t.dtype) for a in args if isinstance(a, TensorBase)]
    return (getattr(target, "training", None), state.tape is None, environment.device, *kinds)


def _is_ready_cell(value: Any) -> bool:
    """A Cell that was made inside the trace has no attributes yet."""
    return isinstance(value, Cell) and hasattr(value, "_roots_")


def _note_no_compiler() -> None:
    missing, way_out = Progress.no_compiler[current_device().type]
    notices.substitute(missing, "ran graphs unfused", way_out)


def _from_inside_graph(error: Exception) -> Exception:
    """A check on the data failed, such as that of an index. A graph does not know its line."""
    if type(error) not in (RuntimeError, IndexError, ValueError):
        return error
    # How many elements a mask selects is known only now.
    kind = ValueError if str(error).startswith("shape mismatch") else type(error)
    return located(
        kind, f"in a captured graph: {error}\nPass --mode pynative to see the exact line."
    )


def title(target: Any) -> str:
    """What to call a target in a message."""
    inner = getattr(target, "function", None) if not isinstance(target, Cell) else None
    if inner is not None:
        word = getattr(target, "_transform_", "grad")
        return title(inner) if target._always_graph else f"{word}({title(inner)})"
    return getattr(target, "__name__", type(target).__name__)


def _run_compiled(
    program: Program, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], kind: Hashable
) -> Any:
    state.inline, tape = True, state.tape
    if tape is None:
        result = program(target, args, kwargs, kind)
    else:
        state.tape = stand_in = tape.borrow()
        try:
            result = program(target, args, kwargs, kind)
        finally:
            state.tape = tape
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
    Progress.depth += 1
    try:
        with deep_stack():
            return target._forward_(*args, **kwargs)
    finally:
        Progress.depth -= 1


_function_roots: dict[Hashable, Root] = {}
_class_programs: "weakref.WeakKeyDictionary[type, dict[Hashable, dict[bool, Program]]]" = (
    weakref.WeakKeyDictionary()
)


def _shared_programs(child: Any) -> dict[bool, Program]:
    """Blocks that are built differently can never use one graph. In one program they would only
    count towards its limit, and make sizes look dynamic that are fixed for each of them."""
    layout: Hashable = None
    if isinstance(child, Cell) and child._cells:
        classes = tuple(type(cell).__name__ for _, cell in child.cells_and_names())
        layout = classes, tuple(parameter.shape for parameter in child.get_parameters())
    return _class_programs.setdefault(type(child), {}).setdefault(layout, {})


def root_for(target: Target) -> Root:
    holder, key = target._identity_()
    if holder is not None and not hasattr(holder, "_roots_"):
        raise located(
            AttributeError,
            f"{type(holder).__name__} was called before Cell.__init__ ran.\n"
            "Call super().__init__() in its __init__.",
        )
    roots = _function_roots if holder is None else holder._roots_
    if key not in roots:
        is_child = state.split and holder is target
        programs = _shared_programs(target) if is_child else {}
        roots[key] = Root(title(target), programs, is_child=is_child)
    return roots[key]
