"""Compiled code: one function for Dynamo to trace, with a cache of graphs that is its own."""

import contextlib
import itertools
import sys
import time
import types
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any

import torch

from ms2torch.autodiff.earlier_calls import scoped
from ms2torch.capture import checks, saving
from ms2torch.capture.clocks import Clock
from ms2torch.capture.fusing import fused
from ms2torch.capture.loops import LoopJudge
from ms2torch.capture.reasons import Reason, recompile_words
from ms2torch.core.deferring import print_after_graph
from ms2torch.core.errors import user_line
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map import torch_private
from ops_map.environment import current_device, environment

#: The most graphs that one program may hold. Past it, a root is no longer captured whole.
RECOMPILE_LIMIT = 32
#: A build is taken to last this many seconds, and this many times as long as the capture did.
BUILD_SECONDS, BUILD_PER_CAPTURE = 5.0, 8.0
#: However large a graph is, a run that has spent this long in it is taken to be a long one.
LONGEST_WAIT = 120.0

#: Python's recursion limit in a trace or a split call. Tracing one Cell inside another takes 60
#: frames, and a call that is split takes ten.
_FRAMES = 10_000
_READ_ONLY = ("detach", "view_as", getattr)
_numbers = itertools.count()


class NotTraced(Exception):
    """Dynamo is switched off, so nothing was run."""


@contextlib.contextmanager
def deep_stack() -> Iterator[None]:
    frames = sys.getrecursionlimit()
    sys.setrecursionlimit(max(frames, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(frames)


def _enter(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # Naming torch also keeps Dynamo from skipping a frame that holds only wrappers.
    if not torch.compiler.is_dynamo_compiling():
        raise NotTraced("torch.compile is disabled")
    return scoped(target._forward_, args, kwargs)


@cache
def _settings() -> Callable[[], Callable[[], None]]:
    torch_private.mute_trace_failures(when=lambda: state.inline)
    torch_private.watch_traces(_enter.__code__.co_filename, LoopJudge, print_after_graph)
    return torch_private.dynamo_settings(RECOMPILE_LIMIT)


class Program:
    #: How many graphs all programs have captured.
    made = 0

    def __init__(self, *, fused: bool) -> None:
        self.fused = fused
        #: How many graphs have been captured, and the operations in the largest.
        self.graphs = 0
        self.operations = 0
        #: The time spent on tracing and building, in traces that failed too.
        self.seconds = 0.0
        self.recompiles: list[Reason] = []
        #: For `save_graphs`: the text of each new graph, with its kernels.
        self.unsaved: list[tuple[str, list[str]]] = []
        self._called_at = 0.0
        #: The time spent running graphs, by the kind of call.
        self._used: defaultdict[Hashable, Clock] = defaultdict(lambda: Clock(current_device()))
        torch_private.prepare_dynamo(TensorBase)
        # Dynamo keeps graphs by code object, and which sizes vary by that object's name.
        name = f"root_{next(_numbers)}"
        self._code = _enter.__code__.replace(co_name=name)
        entry = types.FunctionType(self._code, globals(), name)
        self._compiled = torch.compile(entry, backend=self._build, fullgraph=True)
        self._shortcut = torch_private.Shortcut(entry)

    def would_pay(self, kind: Hashable) -> bool:
        """Whether calls of this kind have taken as long as fusing would. A program that has run so
        long will probably go on, and one that does not has lost at most half of its time."""
        build = BUILD_SECONDS + BUILD_PER_CAPTURE * self.seconds / (self.graphs or 1)
        return self._used[kind].seconds > min(build, LONGEST_WAIT)

    def __call__(
        self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], kind: Hashable
    ) -> Any:
        graph = self._shortcut.find({"target": target, "args": args, "kwargs": kwargs})
        if graph is not None:
            if kind is None:
                return graph(target, args, kwargs)
            return self._used[kind].timed(graph, target, args, kwargs)
        undo = _settings()()
        self._called_at = time.perf_counter()
        try:
            with deep_stack(), torch_private.sound_lstm():
                return self._compiled(target, args, kwargs)
        finally:
            undo()

    def count_time(self) -> None:
        """The call in progress has been compiling until now."""
        now = time.perf_counter()
        self.seconds += now - self._called_at
        self._called_at = now

    def _build(self, graph: Any, inputs: list[Any]) -> Any:
        _drop_unused_aliases(graph)
        messages = [] if environment.checks == "on the device" else checks.as_outputs(graph)
        operations = sum(node.op.startswith("call") for node in graph.graph.nodes)
        with contextlib.ExitStack() as stack:
            if saving.is_wanted():
                kernels: list[str] = []
                self.unsaved.append((graph.print_readable(print_output=False), kernels))
                stack.enter_context(torch_private.collecting_kernels(kernels))
            built = fused(graph, inputs) if self.fused else _unfused(graph)
        if failures := torch_private.take_guard_failures(self._code):
            self.recompiles.append(Reason(recompile_words(failures), user_line()))
        self.graphs += 1
        Program.made += 1
        self.operations = max(self.operations, operations)
        self.count_time()
        return checks.checked(built, messages) if messages else built


def _drop_unused_aliases(module: Any) -> None:
    """The end of a gradient detaches every tensor made under it, and would keep them all alive."""
    for node in reversed(module.graph.nodes):
        if node.op.startswith("call") and node.target in _READ_ONLY and not node.users:
            module.graph.erase_node(node)
    module.recompile()


def _unfused(module: Any) -> Any:
    """An accelerator would wait, on every call, for each constant to be copied from the host."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.tensor):
        if not node.all_input_nodes and not node.meta["example_value"].is_cpu:
            with torch_private.for_real(), graph.inserting_before(node):
                module.register_buffer(f"kept_{node.name}", torch.tensor(*node.args, **node.kwargs))
                kept = graph.get_attr(f"kept_{node.name}")
            node.target, node.args, node.kwargs = torch.clone, (kept,), {}
            module.recompile()
    return module.forward
