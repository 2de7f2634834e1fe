"""Roots: the calls that are compiled, and what is done when one cannot be."""

import logging
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ms2torch.capture import explaining, faults, saving
from ms2torch.capture.blocks import Blocks
from ms2torch.capture.clocks import Clock
from ms2torch.capture.dynamo_private import broken_objects, classify_failure
from ms2torch.capture.heat import Heat
from ms2torch.capture.inductor_private import lacks_cpp_compiler, lacks_triton
from ms2torch.capture.programs import RECOMPILE_LIMIT, NotTraced, Program, UntestedTorch, deep_stack
from ms2torch.capture.reasons import Reason, break_reason, first_line
from ms2torch.capture.verifying import Log
from ms2torch.core import notices
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located, user_line
from ms2torch.core.gradients import claims
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.tracing.deferring import run_deferred
from ms2torch.core.wrapping import TensorBase, tensors_in
from ms2torch.options import options
from ops_map.environment import current_device, environment

#: A child with fewer operations than this, on inputs with fewer elements, is faster run eagerly.
FEW_OPERATIONS, FEW_ELEMENTS = 16, 4096
#: Inside this many split calls, code with no graph yet is not traced. A recursion that makes new
#: Cells would otherwise pay for a trace at every level.
DEEPEST_TRACE = 16
#: If one call's repeated blocks need more graphs than this, their root is captured whole.
GRAPHS_PER_BLOCK = 3

_NO_CPP = (
    "fusing needs a C++ compiler, and none was found",
    "Install g++ or set CXX, or pass --fuse never.",
)
_NO_TRITON = (
    "fusing needs Triton, which is missing or does not support this GPU",
    "Install triton, or pass --fuse never.",
)

_log = logging.getLogger("ms2torch.capture")


class _Missing:
    """What this process has found that it lacks."""

    def __init__(self) -> None:
        #: What capture needs, and this torch has not.
        self.in_torch: str | None = None
        #: By kind of device, what Inductor needs, with the way out.
        self.compilers: dict[str, tuple[str, str]] = {}


missing = _Missing()


@dataclass
class _Shared:
    """What children that are built alike have in common."""

    programs: dict[bool, Program] = field(default_factory=dict)
    #: By the kind of call.
    heats: dict[Hashable, Heat] = field(default_factory=dict)


class Root(explaining.Account):
    def __init__(self, title: str, shared: _Shared, *, is_child: bool) -> None:
        super().__init__(title, shared.programs)
        self.is_child, self._heats = is_child, shared.heats
        #: The break that a trace has met in it, until a run shows that the code is not at fault.
        self._suspected: Reason | None = None
        self._is_block = False
        self._blocks: Blocks | None = None
        #: By group, the root that all its blocks run through.
        self._block_roots: dict[int, Root] = {}
        #: How many graphs its blocks have needed in this call, once one of them has been called.
        self._block_graphs: int | None = None

    def run(self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], fuse: str) -> Any:
        if self.split_by is not None:
            return run_split(target, args, kwargs)
        if self._suspected is not None:
            result = run_split(target, args, kwargs)
            self._split(self._suspected)
            return result
        if (self.is_child or state.split_depth) and self._is_not_worth_a_graph(args, fuse):
            self.ran_eagerly = state.inline = True
            return target._forward_(*args, **kwargs)
        if missing.in_torch is not None:
            return _run_without_capture(target, args, kwargs)
        if fuse == "never":
            return self._run_captured(target, args, kwargs, False, None)
        if fuse == "always":
            return self._run_fused(target, args, kwargs)
        heat = self._heat(target, args)
        if heat.is_hot():
            return self._run_fused(target, args, kwargs)
        if heat.needs_profile():
            repeats = self._blocks_of(target).saving
            return heat.profiled(repeats, _run_inline, target, args, kwargs)
        if options.explain or options.captures_at_once or saving.is_wanted():
            return self._run_captured(target, args, kwargs, False, heat.clock)
        return heat.clock.timed(_run_inline, target, args, kwargs)

    def _heat(self, target: Target, args: tuple[Any, ...]) -> Heat:
        """Time is counted for each kind of input, since each kind has its own graph."""
        inputs = [(a._t.ndim, a._t.dtype) for a in args if isinstance(a, TensorBase)]
        kind = (getattr(target, "training", None), state.tape is None, *inputs)
        key = environment.device, kind
        if key not in self._heats:
            self._heats[key] = Heat(f"{self.title} {kind}")
        return self._heats[key]

    def _blocks_of(self, target: Target) -> Blocks:
        if self._blocks is None:
            # A CUDA graph is worth having only whole.
            is_whole = self._is_block or options.cuda_graphs
            self._blocks = Blocks(None if is_whole else target)
        return self._blocks

    def _run_fused(self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        blocks = self._blocks or self._blocks_of(target)
        if not blocks.group_of or state.forced is not None:  # `compare` taps each Cell.
            return self._run_captured(target, args, kwargs, True, None)
        self._block_graphs = None
        with state.changed(between_blocks=partial(self._run_part, blocks)):
            result = run_split(target, args, kwargs)
        self.ran_in_blocks = self._block_graphs is not None and self._may_trace_blocks()
        if not self.ran_in_blocks:
            self._blocks, self._block_roots = Blocks(None), {}
        return result

    def _may_trace_blocks(self) -> bool:
        """Blocks that were given different constants, say, need a graph each."""
        roots = self._block_roots.values()
        most = max([0, *[program.graphs for root in roots for program in root.programs.values()]])
        is_few = (self._block_graphs or 0) <= GRAPHS_PER_BLOCK * len(roots)
        return is_few and most < RECOMPILE_LIMIT

    def _run_part(
        self,
        blocks: Blocks,
        target: Target,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        fuse: str,
    ) -> Any:
        """A call inside a root that is fused block by block."""
        if id(target) in blocks.holders or not isinstance(target, Cell):
            return run_split(target, args, kwargs)
        group, between = blocks.group_of.get(id(target)), state.between_blocks
        state.between_blocks = None
        try:
            if group is None and fuse == "hot":
                return root_for(target).run(target, args, kwargs, fuse)
            if group is None or fuse == "never" or not self._may_trace_blocks():
                return _run_inline(target, args, kwargs)
            if group not in self._block_roots:
                self._block_roots[group] = Root(title(target), _Shared(), is_child=True)
                self._block_roots[group]._is_block = True
            made = Program.made
            result = self._block_roots[group].run(target, args, kwargs, "always")
            self._block_graphs = (self._block_graphs or 0) + Program.made - made
            return result
        finally:
            state.between_blocks = between

    def _run_captured(
        self,
        target: Target,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        fuses: bool,
        clock: Clock | None,
    ) -> Any:
        failure: str | None
        cause: Exception
        try:
            program = self._program(fuses)
            result = _run_compiled(program, target, args, kwargs, clock)
        except UntestedTorch as error:
            failure, cause = "torch", error
        except Exception as error:
            if isinstance(error, notices.SubstitutionError):
                raise
            failure = "trace" if isinstance(error, NotTraced) else classify_failure(error)
            if failure is None:
                raise _from_inside_graph(error) from None
            cause = error
        else:
            if state.deferred:
                run_deferred()
            while program.unsaved:
                saving.save(self.title, *program.unsaved.pop())
            if program.fused:
                faults.report(self.title, program.log)
            return result
        # Nothing has run yet. This is outside the handler, so the user's exception stands alone.
        if failure == "torch" or (failure == "back end" and not program.fused):
            missing.in_torch = first_line(cause)
            return _run_without_capture(target, args, kwargs)
        program.count_time()
        if failure == "back end":
            self._stop_fusing(cause)
            return self.run(target, args, kwargs, "never")
        return self._run_after_failure(failure, cause, target, args, kwargs)

    def _program(self, fuses: bool) -> Program:
        fused = fuses and self.not_fused_for is None
        if fused and missing.compilers and current_device().type in missing.compilers:
            _note_no_compiler()
            fused = False
        if fused not in self.programs:
            log = next((program.log for program in self.programs.values()), Log())
            self.programs[fused] = Program(self.title, log, fused=fused)
        return self.programs[fused]

    def _run_after_failure(
        self,
        failure: str,
        cause: Exception,
        target: Target,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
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
            state.splits += 1
            _log.info("%s is not one graph: %s, at %s", self.title, reason.words, reason.line)

    def _is_not_worth_a_graph(self, args: tuple[Any, ...], fuse: str) -> bool:
        if state.split_depth >= DEEPEST_TRACE and not any(p.graphs for p in self.programs.values()):
            return True
        may_skip = self.is_child and fuse != "always" and state.forced is None
        return may_skip and self._is_tiny(args)

    def _is_tiny(self, args: tuple[Any, ...]) -> bool:
        """Whether the cost of calling a graph would be more than it could save."""
        known: list[Program | Heat] = [*self.programs.values(), *self._heats.values()]
        operations = max([0, *[each.operations for each in known]])
        if not 0 < operations < FEW_OPERATIONS:
            return False
        return operations == 1 or sum([t._t.numel() for t in tensors_in(args)]) < FEW_ELEMENTS

    def _stop_fusing(self, cause: Exception) -> None:
        if lacks_cpp_compiler(cause) or lacks_triton(cause):
            missing.compilers[current_device().type] = (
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


def _run_inline(target: Target, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    state.inline = True
    with deep_stack():
        return target._forward_(*args, **kwargs)


def _is_ready_cell(value: object) -> bool:
    """A Cell that was made inside the trace has no attributes yet."""
    return isinstance(value, Cell) and hasattr(value, "_roots_")


def _note_no_compiler() -> None:
    what, way_out = missing.compilers[current_device().type]
    notices.substitute(what, "ran graphs unfused", way_out)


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


def _run_without_capture(target: Target, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    notices.substitute(
        f"graphs cannot be captured with torch {torch.__version__} ({missing.in_torch})",
        "ran them eagerly",
        "Install a torch that ms2torch has been tested with, or pass --mode pynative.",
    )
    return _run_inline(target, args, kwargs)


def _run_eagerly(
    target: Target, args: Sequence[Any], kwargs: dict[str, Any], clock: Clock | None
) -> Any:
    """A graph would meet the tensors of another thread's tape, and put back old ones."""
    return target._forward_(*args, **kwargs)


def _run_borrowing(stand_in: Tape, program: Program, *call: Any) -> Any:
    tape, state.tape = state.tape, stand_in
    try:
        return program(*call)
    finally:
        state.tape = tape


def _run_compiled(
    program: Program,
    target: Target,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    clock: Clock | None,
) -> Any:
    state.inline, tape = True, state.tape
    if tape is None:
        result = claims.undisturbed(None, _run_eagerly, program, target, args, kwargs, clock)
    else:
        stand_in = tape.borrow()
        result = claims.undisturbed(
            None,
            _run_eagerly,
            partial(_run_borrowing, stand_in, program),
            target,
            args,
            kwargs,
            clock,
        )
        tape.take_back(stand_in)
        for tensor in tensors_in(result):
            tape.track(tensor)
    if program.graphs and program.fused:
        state.fused_calls += 1
    elif program.graphs:
        state.unfused_calls += 1
    return result


def run_split(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    state.inline, state.split = False, True
    state.split_depth += 1
    try:
        with deep_stack():
            return target._forward_(*args, **kwargs)
    finally:
        state.split_depth -= 1


_function_roots: dict[Hashable, Root] = {}
_class_programs: "weakref.WeakKeyDictionary[type, dict[Hashable, _Shared]]" = (
    weakref.WeakKeyDictionary()
)


def _shared_with_alike(child: object) -> _Shared:
    """Blocks that are built differently can never use one graph. In one program they would only
    count towards its limit, and make sizes look dynamic that are fixed for each of them."""
    layout: Hashable = None
    if isinstance(child, Cell) and child._cells:
        classes = tuple(type(cell).__name__ for _, cell in child.cells_and_names())
        layout = classes, tuple(parameter.shape for parameter in child.get_parameters())
    return _class_programs.setdefault(type(child), {}).setdefault(layout, _Shared())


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
        shared = _shared_with_alike(target) if is_child else _Shared()
        roots[key] = Root(title(target), shared, is_child=is_child)
    return roots[key]
