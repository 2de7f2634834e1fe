"""Dynamo's private APIs, and every change that we make to it.

Dynamo takes seconds to import, so it is imported only inside the functions that need it.
"""

import contextlib
import logging
import operator
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from types import CodeType, FunctionType
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from ms2torch.capture.inductor_private import lacks_triton
from ops_map.torch_private import not_yet_opaque

Failure = Literal["graph break", "limit", "back end", "trace"]
FORMATTED = "a Tensor in a formatted string"
_SCALARS = {
    np.dtype(code).type
    for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "?"]
}
_OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift"
_ON_NUMBERS = {range, divmod, operator.neg, operator.invert} | {
    getattr(operator, spelled)
    for name in _OPERATORS.split()
    for spelled in (name, f"i{name.rstrip('_')}")
}


def prepare_dynamo(wrapper: type) -> None:
    """Make Dynamo ready to trace through instances of `wrapper`."""
    while not_yet_opaque:
        torch.compiler.allow_in_graph(not_yet_opaque.pop())
    _teach_operators(wrapper)
    _teach_loose_modules()
    _teach_uploads(wrapper)
    _teach_formats(wrapper)


@cache
def _teach_formats(wrapper: type) -> None:
    """Dynamo puts off `format` until the graph has run. By then a wrapper may hold other values,
    and a new one holds none yet, so the trace ends instead."""
    from torch._dynamo.exc import Unsupported
    from torch._dynamo.variables import StringFormatVariable

    plain = StringFormatVariable.__init__

    def shows_wrapper(variable: Any) -> bool:
        held = vars(variable.realize())
        items = held.get("items") or ()
        parts = items.values() if isinstance(items, dict) else items
        return issubclass(type(held.get("value")), wrapper) or any(map(shows_wrapper, parts))

    def init(variable: Any, text: str, args: Any, named: Any, **kwargs: Any) -> None:
        if any(map(shows_wrapper, [*args, *named.values()])):
            raise Unsupported(FORMATTED)
        plain(variable, text, args, named, **kwargs)

    StringFormatVariable.__init__ = init  # type: ignore[method-assign, assignment]


@cache
def _teach_uploads(wrapper: type) -> None:
    """A wrapper may fill its `_t` when that is first read. Dynamo's guards and graphs do read it,
    but a trace only looks, so each wrapper that a trace meets is filled beforehand."""
    from torch._dynamo.variables import UserDefinedObjectVariable

    plain = UserDefinedObjectVariable.__init__

    def meet(variable: Any, value: Any, *args: Any, **kwargs: Any) -> None:
        if issubclass(type(value), wrapper) and value._host is not None:
            value._t  # noqa: B018
        plain(variable, value, *args, **kwargs)

    UserDefinedObjectVariable.__init__ = meet  # type: ignore[method-assign, assignment]


def _is_in_our_code(tracer: Any) -> bool:
    """Whether the traced function was reached through ms2torch."""
    while tracer is not None and not tracer.f_globals.get("__name__", "").startswith("ms2torch."):
        tracer = getattr(tracer, "parent", None)
    return tracer is not None


@cache
def _teach_loose_modules() -> None:
    """Dynamo finds a function's globals by its module's name, but a file that was loaded by path
    is not in `sys.modules`, and another module may have that name there."""
    from torch._dynamo.exc import Unsupported
    from torch._dynamo.symbolic_convert import InliningInstructionTranslator

    by_name = InliningInstructionTranslator.get_globals_source_and_value

    def find_globals(tracer: Any, name: str) -> Any:
        scope = tracer.f_globals
        module = scope.get("__name__")
        is_loose = module and getattr(sys.modules.get(module), "__dict__", None) is not scope
        if not is_loose or "torch_package" in module or not _is_in_our_code(tracer):
            return by_name(tracer, name)
        if tracer.current_instruction.opname == "STORE_GLOBAL":
            raise Unsupported("a write to a global of a file that was loaded by path")
        del scope["__name__"]
        try:
            return by_name(tracer, name)
        finally:
            scope["__name__"] = module

    InliningInstructionTranslator.get_globals_source_and_value = find_globals  # type: ignore[method-assign, assignment]


@cache
def _teach_operators(wrapper: type) -> None:
    """On a plain object Dynamo misses `@` and `~`; torch 2.11 also `2 < x`, `2 & x`.

    It also misses `not` on a tuple of such objects.
    """
    from torch._dynamo import symbolic_convert
    from torch._dynamo.variables import (
        BuiltinVariable,
        ConstantVariable,
        TupleVariable,
        UserDefinedObjectVariable,
    )

    def is_ours(variable: Any) -> bool:
        return isinstance(variable, UserDefinedObjectVariable) and isinstance(
            variable.value, wrapper
        )

    methods: dict[Any, tuple[str, str | None]] = {
        operator.matmul: ("__matmul__", "__rmatmul__"),
        operator.imatmul: ("__matmul__", "__rmatmul__"),
        operator.and_: ("__and__", "__rand__"),
        operator.or_: ("__or__", "__ror__"),
        operator.xor: ("__xor__", "__rxor__"),
        operator.iand: ("__and__", "__rand__"),
        operator.ior: ("__or__", "__ror__"),
        operator.ixor: ("__xor__", "__rxor__"),
        operator.invert: ("__invert__", None),
        operator.lt: ("__lt__", "__gt__"),
        operator.le: ("__le__", "__ge__"),
        operator.gt: ("__gt__", "__lt__"),
        operator.ge: ("__ge__", "__le__"),
        operator.eq: ("__eq__", "__eq__"),
        operator.ne: ("__ne__", "__ne__"),
    }
    original = BuiltinVariable.call_function

    def call_function(self: Any, tx: Any, args: Any, kwargs: Any) -> Any:
        if self.fn is operator.not_ and type(args[0].realize()) is TupleVariable:
            items = args[0].realize().items
            if any(is_ours(item.realize()) for item in items):
                return ConstantVariable.create(False)
        if self.fn in methods:
            direct, reflected = methods[self.fn]
            first, *rest = [arg.realize() for arg in args]
            if is_ours(first):
                return first.call_method(tx, direct, rest, {})
            if reflected and is_ours(rest[0]) and first.is_python_constant():
                return rest[0].call_method(tx, reflected, [first], {})
        return original(self, tx, args, kwargs)

    BuiltinVariable.call_function = call_function  # type: ignore[method-assign]
    # The comparisons were bound to the old method when Dynamo was imported.
    handlers = getattr(symbolic_convert, "compare_op_handlers", {})
    for symbol, handler in handlers.items():
        if getattr(handler, "__func__", None) is original:
            handlers[symbol] = handler.__self__.call_function


class Turn(NamedTuple):
    """The end of one turn of a loop that Dynamo is unrolling."""

    loop: Hashable
    file: str
    #: It is a `for` over something other than a range.
    over_items: bool
    #: How many turns are known to follow.
    left: int
    #: The size of the graph so far.
    operations: int


def _turn(tracer: Any) -> Turn:
    is_for = tracer.instructions[tracer.instruction_pointer].opname == "FOR_ITER"
    left = getattr(tracer.stack[-1], "len", None) if is_for else 0
    return Turn(
        loop=(tracer, tracer.instruction_pointer),
        file=tracer.f_code.co_filename,
        over_items=not isinstance(left, int),
        left=left if isinstance(left, int) else 0,
        operations=len(tracer.output.graph.nodes),
    )


def watch_traces(
    entry_file: str, new_judge: Callable[[], Callable[[Turn], str | None]], printer: Any
) -> None:
    """Follow the traces that start in `entry_file`; all others are left alone.

    Each gets a judge of its loops, which may end it with a reason. `print` is traced as `printer`.
    A break remembers the objects whose methods it passed through, for `broken_objects`.
    """
    from torch._dynamo.exc import Unsupported
    from torch._dynamo.symbolic_convert import InstructionTranslatorBase
    from torch._dynamo.variables import BuiltinVariable, UserFunctionVariable

    plain_step, plain_call = InstructionTranslatorBase.step, BuiltinVariable.call_function

    def is_watched(tracer: Any) -> bool:
        return tracer.output.root_tx.f_code.co_filename == entry_file

    def step(tracer: Any) -> bool:
        before = tracer.instruction_pointer
        try:
            goes_on = plain_step(tracer)
            jumped_back = goes_on and (tracer.instruction_pointer or before) < before
            if jumped_back and "JUMP" in tracer.current_instruction.opname and is_watched(tracer):
                judge = vars(tracer.output).setdefault("ms2torch_judge", new_judge())
                if reason := judge(_turn(tracer)):
                    raise Unsupported(reason)
        except Unsupported as error:
            if is_watched(tracer) and "self" in tracer.symbolic_locals:
                owner = getattr(tracer.symbolic_locals["self"], "value", None)
                vars(error).setdefault("ms2torch_objects", []).append(owner)
            raise
        return goes_on

    def call_function(builtin: Any, tracer: Any, args: Any, kwargs: Any) -> Any:
        if builtin.fn is print and is_watched(tracer):
            return UserFunctionVariable(printer).call_function(tracer, args, kwargs)
        return plain_call(builtin, tracer, args, kwargs)

    InstructionTranslatorBase.step = step  # type: ignore[method-assign, assignment]
    BuiltinVariable.call_function = call_function  # type: ignore[method-assign, assignment]


def take_numpy_scalars(entry_file: str, when: Callable[[], bool]) -> None:
    """In the traces that start in `entry_file`, a NumPy scalar is a constant of its own type.

    It ends the trace if not `when()`, or if it has changed, since each value would need a graph.
    """
    from torch._dynamo.exc import Unsupported
    from torch._dynamo.guards import GuardBuilder
    from torch._dynamo.variables import BuiltinVariable, ConstantVariable
    from torch._dynamo.variables.builder import VariableBuilder

    plain_wrap, plain_init = VariableBuilder._wrap, ConstantVariable.__init__
    plain_proxy, plain_call = ConstantVariable.as_proxy, ConstantVariable.call_method
    plain_builtin = BuiltinVariable.call_function
    first_values: dict[Hashable, str] = {}

    def wrap(builder: Any, value: Any) -> Any:
        root = builder.tx.output.root_tx.f_code
        if type(value) not in _SCALARS or root.co_filename != entry_file:
            return plain_wrap(builder, value)
        first = first_values.setdefault((root.co_name, builder.source), repr(value))
        if first != repr(value) or not when():
            raise Unsupported("a NumPy scalar")
        builder.install_guards(GuardBuilder.TYPE_MATCH, GuardBuilder.EQUALS_MATCH)
        return ConstantVariable(value, source=builder.source)

    def init(variable: Any, value: Any, **kwargs: Any) -> None:
        plain_init(variable, value, **kwargs)
        if type(value) in _SCALARS:
            variable.value = value

    def as_proxy(variable: Any) -> Any:
        return variable.value.item() if type(variable.value) in _SCALARS else plain_proxy(variable)

    def call_method(variable: Any, tracer: Any, name: str, args: Any, kwargs: Any) -> Any:
        if type(variable.value) in _SCALARS and name == "item" and not args:
            return ConstantVariable.create(variable.value.item())
        return plain_call(variable, tracer, name, args, kwargs)

    def call_builtin(builtin: Any, tracer: Any, args: Any, kwargs: Any) -> Any:
        """Dynamo would answer by the rules of Python's own numbers."""
        is_ours = tracer.output.root_tx.f_code.co_filename == entry_file
        given = [arg.realize() for arg in args] if is_ours and builtin.fn in _ON_NUMBERS else []
        values = [arg.value for arg in given if type(arg) is ConstantVariable]
        if kwargs or len(values) < len(given) or _SCALARS.isdisjoint(map(type, values)):
            return plain_builtin(builtin, tracer, args, kwargs)
        try:
            result = builtin.fn(*values)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise Unsupported(f"a NumPy scalar: {error}") from None
        if builtin.fn is range:
            return plain_builtin(builtin, tracer, args, kwargs)
        return ConstantVariable.create(result)

    BuiltinVariable.call_function = call_builtin  # type: ignore[method-assign, assignment]
    ConstantVariable.call_method = call_method  # type: ignore[method-assign, assignment]
    VariableBuilder._wrap = wrap  # type: ignore[method-assign, assignment]
    ConstantVariable.__init__ = init  # type: ignore[method-assign, assignment]
    ConstantVariable.as_proxy = as_proxy  # type: ignore[method-assign, assignment]


@contextlib.contextmanager
def with_numpy_constants() -> Iterator[None]:
    from torch._dynamo.utils import common_constant_types

    added = _SCALARS - common_constant_types
    common_constant_types.update(added)
    try:
        yield
    finally:
        common_constant_types.difference_update(added)


def broken_objects(error: BaseException) -> list[Any]:
    """The objects whose methods were being traced when `error` ended a watched trace."""
    return vars(error).get("ms2torch_objects", [])


def failed_stack(error: BaseException) -> list[Any]:
    """The frames that were being traced when `error` was raised, outermost first."""
    return list(getattr(error, "real_stack", None) or [])


def take_guard_failures(code: CodeType) -> list[str]:
    """Why the graphs of `code` did not fit its latest call, for the last used graph first."""
    from torch._dynamo.utils import guard_failures

    return guard_failures.pop(code, [])


def dynamo_settings(recompile_limit: int) -> Callable[[], Callable[[], None]]:
    """A cheap function that applies our Dynamo settings and returns the one that undoes them."""
    import torch._dynamo

    config: Any = torch._dynamo.config
    # In a deep network, writing these guards as Python and logging the writes take minutes.
    quicker = {"use_lamba_guard_for_object_aliasing": False, "side_effect_replay_policy": "silent"}
    quicker["record_runtime_overhead"] = False  # Two marks for the profiler, on every call.
    return config._make_closure_patcher(
        **{name: value for name, value in quicker.items() if hasattr(config, name)},
        # Else torch 2.11 uses the graph of `lambda x, k=k: x * k` for every k.
        skip_guards_on_constant_func_defaults=False,
        trace_autograd_ops=True,
        trace_numpy=False,
        recompile_limit=recompile_limit,
        suppress_errors=False,
    )


class Shortcut:
    """Finds the graph of a compiled function that fits its arguments, by Dynamo's own guards.

    Going through `torch.compile` for that costs as much as a small graph.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._code, self._scope = function.__code__, function.__globals__
        self._entries = torch._C._dynamo.eval_frame._debug_get_cache_entry_list
        self._functions: dict[int, FunctionType] = {}
        #: The guards that last fitted, their check and their graph.
        self._last: tuple[Any, Any, Any] | None = None

    def find(self, arguments: dict[str, Any]) -> Callable[..., Any] | None:
        tried = None
        if self._last is not None:
            tried, check, graph = self._last
            # Dynamo drops an entry when an object in it dies.
            if tried.cache_entry is not None and check(arguments):
                return graph
            self._last = None
        for entry in self._entries(self._code):
            code, guards = entry.code, entry.guard_manager
            if code is not None and guards is not tried and guards.root.check(arguments):
                graph = self._functions.get(id(code)) or self._prepared(code)
                self._last = guards, guards.root.check, graph
                return graph
        return None

    def _prepared(self, code: CodeType) -> FunctionType:
        """Dynamo is not watching this call, so the graph needs no shield from it."""
        scope = {name: self._scope[name] for name in code.co_names if name in self._scope}
        for name in [name for name in scope if name.startswith("__compiled_fn")]:
            while getattr(scope[name], "_torchdynamo_disable", False):
                scope[name] = scope[name]._torchdynamo_orig_callable
        self._functions[id(code)] = FunctionType(code, scope)
        return self._functions[id(code)]


def checkpoints_in(graph: Any) -> list[Any]:
    """The nodes that call a graph, their first argument, and call it again in the backward pass."""
    names = [(node, getattr(node.target, "__name__", "")) for node in graph.nodes]
    return [node for node, name in names if name == "tag_activation_checkpoint"]


def draws(module: Any, examples: list[Any]) -> bool:
    """Whether it takes a random number, on these fake inputs."""
    found = []

    class Watching(TorchDispatchMode):
        supports_higher_order_operators = True

        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()):
                names = [argument.name for argument in op._schema.arguments]
                given = dict(zip(names, args, strict=False)) | (kwargs or {})
                found.append("dropout_p" not in names or given.get("dropout_p"))
            return op(*args, **(kwargs or {}))

    modes = [example.fake_mode for example in examples if hasattr(example, "fake_mode")]
    with modes[0] if modes else FakeTensorMode(), torch.no_grad(), Watching():
        module(*examples)
    return any(found)


def usual_value(size: Any) -> int:
    """A size, or for one that varies the value it had when traced. This adds no guard."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def classify_failure(error: BaseException) -> Failure | None:
    """Why a compiled function did not start. None means that it ran, and raised `error`."""
    from torch._dynamo import exc
    from torch._inductor.exc import InductorError

    if isinstance(error, exc.FailOnRecompileLimitHit):
        return "limit"
    if isinstance(error, (exc.BackendCompilerFailed, InductorError)) or lacks_triton(error):
        return "back end"
    if isinstance(error, (exc.Unsupported, exc.UserError)):
        return "graph break"
    return "trace" if isinstance(error, exc.TorchDynamoException) else None


def mute_trace_failures(when: Callable[[], bool]) -> None:
    """Besides raising, torch logs at length when a trace fails or reaches the limit."""
    for name in ("torch._subclasses.fake_tensor", "torch._dynamo.convert_frame"):
        logging.getLogger(name).addFilter(lambda r: r.levelno < logging.WARNING or not when())


def shield_trace_log() -> None:
    """Keep pytest's handler off torch's trace log, which any handler switches on at great cost."""
    if not os.environ.get("TORCH_TRACE"):
        log: Any = logging.getLogger("torch.__trace")
        log.addHandler = lambda handler: None


def compiler_counters() -> Any:
    """Dynamo's and Inductor's own counts of graphs, breaks and builds."""
    from torch._dynamo.utils import counters

    return counters


def was_written(value: object) -> bool:
    """Whether an input of a graph was written to while the graph was traced."""
    return isinstance(value, torch.Tensor) and value._version > 0
