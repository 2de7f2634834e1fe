"""Every use of a private torch API. A new torch release is checked against this file.

Dynamo takes seconds to import, so it is imported only inside the functions that capture needs.
"""

import contextlib
import hashlib
import logging
import operator
import os
import platform
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, partial
from types import CodeType, FunctionType
from typing import Any, Literal, NamedTuple, TypeGuard, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])
Failure = Literal["graph break", "limit", "back end", "trace"]

device_assertion = torch._assert_async
#: Whether `vmap` or another of torch.func's transforms is running.
is_under_transform = torch._C._are_functorch_transforms_active
foreach_add = torch._foreach_add
foreach_add_ = torch._foreach_add_
foreach_addcdiv_ = torch._foreach_addcdiv_
foreach_addcmul_ = torch._foreach_addcmul_
foreach_copy_ = torch._foreach_copy_
foreach_div = torch._foreach_div
foreach_mul = torch._foreach_mul
foreach_mul_ = torch._foreach_mul_
foreach_norm = torch._foreach_norm
foreach_sqrt = torch._foreach_sqrt
foreach_sqrt_ = torch._foreach_sqrt_
foreach_sub_ = torch._foreach_sub_

_opaque: list[Callable[..., Any]] = []


def opaque(function: Function) -> Function:
    """`allow_in_graph`, put off until the first capture."""
    _opaque.append(function)
    return function


def at_trace_time(function: Function) -> Function:
    """`assume_constant_result`, without importing Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@at_trace_time
def is_exporting() -> bool:
    """Dynamo 2.11 takes torch's own function to be true in any trace."""
    return torch.compiler.is_exporting()


def leave_graph() -> None:
    """End the trace in progress, if any: what follows needs a tensor's value."""
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break()


def look_up_divergences(families: Iterable[type]) -> None:
    """torch searches for a KL formula at its first use, in code that Dynamo 2.14 cannot trace."""
    kl: Any = torch.distributions.kl
    for family in families:
        kl._KL_MEMOIZE[family, family] = kl._dispatch_kl(family, family)


def is_view(tensor: torch.Tensor) -> bool:
    return tensor._base is not None


def version(tensor: torch.Tensor) -> int:
    """It grows with each write to `tensor` or to a view of it."""
    return tensor._version


def is_plain(value: Any) -> TypeGuard[torch.Tensor]:
    """Whether `value` is a tensor with memory of its own, that no gradient or transform holds."""
    if type(value) is not torch.Tensor or value.requires_grad:
        return False
    return not is_transformed(value)


def is_transformed(tensor: torch.Tensor) -> bool:
    return torch._C._functorch.is_functorch_wrapped_tensor(tensor)


@contextlib.contextmanager
def for_real() -> Iterator[None]:
    """Make ordinary tensors, even in a trace, under a transform or in inference mode."""
    from torch.utils._python_dispatch import _disable_current_modes

    with contextlib.ExitStack() as stack:
        if torch._C._len_torch_dispatch_stack() or torch.compiler.is_compiling():
            stack.enter_context(_disable_current_modes())
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch._C.DisableTorchFunction())
        stack.enter_context(torch._C._DisableFuncTorch())
        yield


def traced_stack() -> list[Any]:
    """The frames that Dynamo is tracing, outermost first; empty when it is not."""
    context = torch._guards.TracingContext
    return [] if context.try_get() is None else list(context.extract_stack())


def prepare_dynamo(wrapper: type) -> None:
    """Make Dynamo ready to trace through instances of `wrapper`."""
    while _opaque:
        torch.compiler.allow_in_graph(_opaque.pop())
    _teach_operators(wrapper)
    _teach_loose_modules()
    _teach_uploads(wrapper)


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
        if not is_loose or "torch_package" in module:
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


@contextlib.contextmanager
def collecting_kernels(sources: list[str]) -> Iterator[None]:
    """Add the code that Inductor generates to `sources`, that of a backward pass too."""
    from torch._functorch import config
    from torch._inductor.graph import GraphLowering

    before, GraphLowering.save_output_code = GraphLowering.save_output_code, sources.append
    try:
        with config.patch(force_non_lazy_backward_lowering=True):
            yield
    finally:
        GraphLowering.save_output_code = before


def dynamo_settings(recompile_limit: int) -> Callable[[], Callable[[], None]]:
    """A cheap function that applies our Dynamo settings and returns the one that undoes them."""
    import torch._dynamo

    config: Any = torch._dynamo.config
    # In a deep network, writing these guards as Python and logging the writes take minutes.
    quicker = {"use_lamba_guard_for_object_aliasing": False, "side_effect_replay_policy": "silent"}
    quicker["record_runtime_overhead"] = False  # Two marks for the profiler, on every call.
    return config._make_closure_patcher(
        **{name: value for name, value in quicker.items() if hasattr(config, name)},
        trace_autograd_ops=True,
        trace_numpy=False,
        recompile_limit=recompile_limit,
        suppress_errors=False,
    )


class Shortcut:
    """Finds the graph of a compiled function that fits its arguments, by Dynamo's own guards.

    Going through `torch.compile` for that costs as much as a small graph.
    """

    def __init__(self, function: Any) -> None:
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


@cache
def _teach_larger() -> None:
    """x86 has one instruction for `where(a > b, a, b)`, NaN included; Inductor writes four."""
    from torch._inductor.codegen.cpp import CppVecOverrides
    from torch._inductor.virtualized import V

    plain = CppVecOverrides.where

    def where(mask: Any, a: Any, b: Any) -> Any:
        known = V.kernel.cse.try_get
        if all(getattr(operand, "dtype", None) == torch.float32 for operand in (a, b)):
            wide = b if b.is_vec else known(f"at::vec::Vectorized<float>({b})")
            if a.is_vec and known(f"at::vec::VecMask<float,1>({a} > {wide})") is mask:
                return V.kernel.cse.generate(
                    V.kernel.compute,
                    f"at::vec::clamp_min({wide}, {a})",
                    dtype=a.dtype,
                    shape=a.shape,
                )
        return plain(mask, a, b)

    if platform.machine() in ("x86_64", "AMD64"):
        CppVecOverrides.where = staticmethod(where)  # type: ignore[method-assign, assignment]


def lower_elementwise(op: Any, formula: Callable[..., Any]) -> None:
    """Have Inductor fuse `op` as `formula(ops, *elements)`, in which `ops` is its arithmetic."""
    from torch._inductor.lowering import make_pointwise, register_lowering
    from torch._inductor.virtualized import ops

    register_lowering(op, type_promotion_kind=None)(make_pointwise(partial(formula, ops)))


def usual_value(size: Any) -> int:
    """A size, or for one that varies the value it had when traced. This adds no guard."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def signature_of(op: Any) -> str:
    return "(" + str(op._schema).partition("(")[2]


def onednn_linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


@cache
def as_pass(rewrite: Callable[[Any], None]) -> Any:
    """`rewrite` as a pass of Inductor's, whose cache then follows its file and this one."""
    from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

    class Pass(CustomGraphPass):
        def __call__(self, graph: Any) -> None:
            rewrite(graph)

        def uuid(self) -> bytes:
            return get_hash_for_files((rewrite.__code__.co_filename, __file__))

    return Pass()


@contextlib.contextmanager
def _choosing_lstm(choose: Callable[..., Any]) -> Iterator[None]:
    from torch._decomp import decompositions

    plain = decompositions.select_one_layer_lstm_function
    decompositions.select_one_layer_lstm_function = partial(choose, plain)
    try:
        yield
    finally:
        decompositions.select_one_layer_lstm_function = plain


def sound_lstm() -> contextlib.AbstractContextManager[None]:
    """For a trace and its build. Before 2.13, oneDNN's LSTM gives wrong gradients when fused, so
    every step is unrolled; and torch's unrolled one leaves an axis too many in the state."""
    if torch.__version__ >= "2.13":
        return contextlib.nullcontext()
    from torch._decomp.decompositions import one_layer_lstm

    def layer(x: Any, hidden: Any, *rest: Any, **named: Any) -> Any:
        output, state = one_layer_lstm(x, hidden, *rest, **named)
        return output, tuple(new.reshape(old.shape) for new, old in zip(state, hidden, strict=True))

    return _choosing_lstm(lambda *_: layer)


def build_with_inductor(graph: Any, inputs: list[Any], settings: dict[str, Any]) -> Any:
    from torch._inductor.compile_fx import compile_fx

    _teach_larger()
    # torch takes oneDNN's LSTM only for an input with no gradient, and else unrolls every step.
    choosing = _choosing_lstm(lambda plain, x, *rest: plain(x.detach(), *rest))
    with choosing, warnings.catch_warnings():
        # Its advice is for torch's switch, where the program has MindSpore's.
        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")
        return compile_fx(graph, inputs, config_patches=settings)


def mark_unmoving(placeholder: Any) -> None:
    """A CUDA graph may use this input's memory directly, and is recorded again if it does move."""
    placeholder.meta.setdefault("tensor_dict", {})["_dynamo_static_input_type"] = "unguarded"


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


def lacks_triton(error: BaseException) -> bool:
    from torch._inductor.exc import GPUTooOldForTriton, TritonMissing

    cause = getattr(error, "inner_exception", error)
    return isinstance(cause, (GPUTooOldForTriton, TritonMissing))


def lacks_cpp_compiler(error: BaseException) -> bool:
    from torch._inductor.exc import InvalidCxxCompiler

    return isinstance(getattr(error, "inner_exception", None), InvalidCxxCompiler)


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


def was_written(value: Any) -> bool:
    """Whether an input of a graph was written to while the graph was traced."""
    return isinstance(value, torch.Tensor) and value._version > 0


def computing_in(dtype: torch.dtype) -> Any:
    """A context in which every float is made, and computed with, in `dtype`.

    Random numbers are drawn in float32, so that they are those of an ordinary run.
    """
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_map

    def converted(value: Any, to: torch.dtype) -> Any:
        if isinstance(value, torch.dtype) and value.is_floating_point:
            return to
        return value.to(to) if torch.is_tensor(value) and value.is_floating_point() else value

    class Mode(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            to = torch.float32 if torch.Tag.nondeterministic_seeded in op.tags else dtype
            given, named = tree_map(lambda value: converted(value, to), (args, kwargs or {}))
            result = op(*given, **named)
            if op._schema.is_mutable and given and result is given[0]:
                return result if result is args[0] else args[0].copy_(result)
            return tree_map(lambda value: converted(value, dtype), result)

    return Mode()


_groups_made: Counter[tuple[int, ...]] = Counter()


def new_local_group(ranks: list[int]) -> Any:
    """A process group that only its members make.

    torch names one after how many groups this rank has, so members of overlapping groups would
    wait for one another under different names.
    """
    c10d: Any = torch.distributed.distributed_c10d
    members = tuple(sorted(ranks))
    _groups_made[members] += 1
    name = hashlib.sha256(repr((members, _groups_made[members])).encode()).hexdigest()[:40]
    theirs, c10d._hash_ranks_to_str = c10d._hash_ranks_to_str, lambda _: name
    try:
        return c10d.new_group(ranks, use_local_synchronization=True)
    finally:
        c10d._hash_ranks_to_str = theirs
