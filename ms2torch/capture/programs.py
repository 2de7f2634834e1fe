"""Compiled code: one function for Dynamo to trace, with a cache of graphs that is its own."""

import contextlib
import copy
import itertools
import sys
import time
import types
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch

from ms2torch.autodiff.set_grad import scoped
from ms2torch.capture import checks, dynamo_private, inductor_private, repairs, saving
from ms2torch.capture.clocks import Clock
from ms2torch.capture.fusing import fused
from ms2torch.capture.loops import LoopJudge
from ms2torch.capture.progress import Progress
from ms2torch.capture.reasons import Reason, recompile_words
from ms2torch.capture.verifying import Log, Verifier
from ms2torch.core.errors import user_line
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.tracing.deferring import print_after_graph
from ms2torch.core.wrapping import TensorBase
from ops_map import torch_private
from ops_map.environment import environment

#: The most graphs that one program may hold. Past it, a root is no longer captured whole.
RECOMPILE_LIMIT = 32

#: Python's recursion limit in a trace or a split call. Tracing one Cell inside another takes 60
#: frames, and a call that is split takes ten.
_FRAMES = 10_000
_READ_ONLY = ("detach", "view_as", getattr)
#: What a private name raises that has gone, or takes other arguments.
_CHANGED = (AttributeError, ImportError, KeyError, TypeError)
_numbers = itertools.count()


class NotTraced(Exception):
    """Dynamo is switched off, so nothing was run."""


class UntestedTorch(Exception):
    """Something private that capture needs has gone or changed, so nothing was run."""


@contextlib.contextmanager
def _using_private_names() -> Iterator[None]:
    try:
        yield
    except _CHANGED as error:
        raise UntestedTorch(error) from None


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
    dynamo_private.mute_trace_failures(when=lambda: state.inline)
    dynamo_private.watch_traces(_enter.__code__.co_filename, LoopJudge, print_after_graph)
    dynamo_private.take_numpy_scalars(_enter.__code__.co_filename, lambda: state.graph_meaning)
    return dynamo_private.dynamo_settings(RECOMPILE_LIMIT)


class Program:
    #: How many graphs all programs have captured.
    made = 0

    def __init__(self, title: str, log: Log, *, fused: bool) -> None:
        self.title, self.log, self.fused = title, log, fused
        #: How many graphs have been captured, and the operations in the largest.
        self.graphs = 0
        self.operations = 0
        #: The time spent on tracing and building, in traces that failed too.
        self.seconds = 0.0
        self.recompiles: list[Reason] = []
        #: For `save_graphs`: the text of each new graph, with its kernels.
        self.unsaved: list[tuple[str, list[str]]] = []
        self._called_at = 0.0
        self._progress: Progress | None = None
        # Dynamo keeps graphs by code object, and which sizes vary by that object's name.
        name = f"root_{next(_numbers)}"
        self._code = _enter.__code__.replace(co_name=name)
        entry = types.FunctionType(self._code, globals(), name)
        with _using_private_names():
            dynamo_private.prepare_dynamo(TensorBase)
            _settings()
            self._compiled = torch.compile(entry, backend=self._build, fullgraph=True)
            self._shortcut = dynamo_private.Shortcut(entry)

    def __call__(
        self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any], clock: Clock | None
    ) -> Any:
        self.log.calls += 1
        try:
            graph = self._shortcut.find({"target": target, "args": args, "kwargs": kwargs})
        except _CHANGED as error:
            raise UntestedTorch(error) from None
        if graph is not None:
            if clock is None:
                return graph(target, args, kwargs)
            return clock.timed(graph, target, args, kwargs)
        with _using_private_names():
            lstm, undo = inductor_private.sound_lstm(), _settings()()
        self._called_at = time.perf_counter()
        progress = self._progress = Progress(self.title)
        try:
            with deep_stack(), lstm, dynamo_private.with_numpy_constants():
                return self._compiled(target, args, kwargs)
        finally:
            undo()
            progress.end()

    def count_time(self) -> None:
        """The call in progress has been compiling until now."""
        now = time.perf_counter()
        self.seconds += now - self._called_at
        self._called_at = now

    def _build(self, graph: Any, inputs: list[Any]) -> Any:
        _drop_unused_aliases(graph)
        _keep_draws(graph)
        messages = [] if environment.checks == "on the device" else checks.as_outputs(graph)
        operations = sum(node.op.startswith("call") for node in graph.graph.nodes)
        with contextlib.ExitStack() as stack:
            if saving.is_wanted():
                kernels: list[str] = []
                self.unsaved.append((graph.print_readable(print_output=False), kernels))
                stack.enter_context(inductor_private.collecting_kernels(kernels))
            built = self._fused(graph, inputs) if self.fused else _unfused(graph)
        if failures := dynamo_private.take_guard_failures(self._code):
            self.recompiles.append(Reason(recompile_words(failures), user_line()))
        self.graphs += 1
        Program.made += 1
        self.operations = max(self.operations, operations)
        self.count_time()
        if self._progress is not None:
            self._progress.end()
        return checks.checked(built, messages) if messages else built

    def _fused(self, graph: Any, inputs: list[Any]) -> Any:
        repairs.set_unset_memory(graph.graph)
        twin = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))
        verifier = Verifier(twin, _unfused(twin), self.log)
        verifier.fused = fused(graph, inputs)
        return verifier


def _drop_unused_aliases(module: Any) -> None:
    """The end of a gradient detaches every tensor made under it, and would keep them all alive."""
    for node in reversed(module.graph.nodes):
        if node.op.startswith("call") and node.target in _READ_ONLY and not node.users:
            module.graph.erase_node(node)
    module.recompile()


def _keep_draws(module: Any) -> None:
    """A graph would draw anew when it recomputes, so what draws is computed once."""
    for node in dynamo_private.checkpoints_in(module.graph):
        name, *inputs = node.args
        _keep_draws(inner := module.get_submodule(name.target))
        examples = torch.fx.map_arg(inputs, lambda own: own.meta["example_value"])
        if dynamo_private.draws(inner, list(examples)):
            node.op, node.target, node.args, node.kwargs = (
                "call_module",
                name.target,
                (*inputs,),
                {},
            )
            module.graph.erase_node(name)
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
