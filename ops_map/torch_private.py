"""The private APIs of torch's that operations and Tensors use.

Those of capture are in `ms2torch/capture/*_private.py`. A new torch is checked against them all.
"""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType
from typing import Any, TypeGuard, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


def _waiting_assertion(condition: torch.Tensor, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def _foreach(name: str) -> Callable[..., Any]:
    """torch's kernel for lists of tensors, or a loop if it has none."""

    def loop(tensors: Sequence[torch.Tensor], *args: Any, **named: Any) -> list[torch.Tensor]:
        columns = [a if isinstance(a, (tuple, list)) else [a] * len(tensors) for a in args]
        rows = zip(tensors, *columns, strict=True)
        return [getattr(x, name)(*rest, **named) for x, *rest in rows]

    return getattr(torch, f"_foreach_{name}", loop)


device_assertion = getattr(torch, "_assert_async", _waiting_assertion)
#: Whether `vmap` or another of torch.func's transforms is running. "Yes" only forgoes short cuts.
is_under_transform = getattr(torch._C, "_are_functorch_transforms_active", lambda: True)
foreach_add = _foreach("add")
foreach_add_ = _foreach("add_")
foreach_addcdiv_ = _foreach("addcdiv_")
foreach_addcmul_ = _foreach("addcmul_")
foreach_copy_ = _foreach("copy_")
foreach_div = _foreach("div")
foreach_mul = _foreach("mul")
foreach_mul_ = _foreach("mul_")
foreach_norm = _foreach("norm")
foreach_sqrt = _foreach("sqrt")
foreach_sqrt_ = _foreach("sqrt_")
foreach_sub_ = _foreach("sub_")

#: What `opaque` was given, until Dynamo is told.
not_yet_opaque: list[Callable[..., Any]] = []


def opaque(function: Function) -> Function:
    """`allow_in_graph`, put off until the first capture."""
    not_yet_opaque.append(function)
    return function


def at_trace_time(function: Function) -> Function:
    """`assume_constant_result`, without importing Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@at_trace_time
def is_exporting() -> bool:
    """Dynamo 2.11 takes torch's own function to be true in any trace."""
    return torch.compiler.is_exporting()


def is_observed() -> bool:
    """Whether a transform, a tracer or autocast is following torch's operations."""
    return bool(
        is_under_transform()
        or getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)()
        or getattr(torch.autograd.forward_ad, "_current_level", 0) >= 0
        or torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch.is_autocast_enabled("cpu")
    )


def onednn_linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def leave_graph() -> None:
    """End the trace in progress, if any: what follows needs a tensor's value."""
    if torch.compiler.is_dynamo_compiling():
        torch._dynamo.graph_break()


def look_up_divergences(families: Iterable[type]) -> None:
    """torch searches for a KL formula at its first use, in code that Dynamo 2.14 cannot trace."""
    kl: Any = torch.distributions.kl
    for family in families:
        kl._KL_MEMOIZE[family, family] = kl._dispatch_kl(family, family)


def keep_in_order(*operations: Any) -> None:
    """A compiler then neither drops these operations of ours nor changes their order."""
    from torch._library.effects import EffectType

    for operation in operations:
        operation.register_effect(EffectType.ORDERED)


def dispatch_mode() -> Any:
    """The base of a context that is told of each aten operation."""
    from torch.utils._python_dispatch import TorchDispatchMode

    return TorchDispatchMode


def flatten_mesh(mesh: Any) -> None:
    """DTensor then sends one message over all its axes, and not one for each."""
    mesh._flatten()


def drop_groups(mesh: Any) -> None:
    """DTensors and torch's caches keep a DeviceMesh for good, and it would keep its groups."""
    getattr(mesh, "_pg_registry", {}).clear()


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


@contextlib.contextmanager
def recording_in_kernel() -> Iterator[None]:
    """Switch autograd on again, inside an operation of our own."""
    keys: Any = torch._C.DispatchKey
    with contextlib.ExitStack() as stack:
        for key in (keys.AutogradFunctionality, keys.AutogradOther, keys.ADInplaceOrView):
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        with torch.enable_grad():
            yield


def traced_stack() -> list[Any]:
    """The frames that Dynamo is tracing, outermost first; empty when it is not."""
    context = torch._guards.TracingContext
    return [] if context.try_get() is None else list(context.extract_stack())


def traced_codes() -> list[tuple[CodeType, int]]:
    """The functions that Dynamo is tracing, innermost first, each with the line that it is at."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    tracer: Any = InstructionTranslator.current_tx().output.current_tx
    found = []
    while tracer is not None:
        found.append((tracer.f_code, tracer.lineno))
        tracer = getattr(tracer, "parent", None)
    return found


def is_fixed(number: float) -> bool:
    """In a trace: whether it is one value, and has not been seen to vary."""
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return has_static_value(number)


def _tracers(context: Any) -> tuple[Any, Any]:
    """The tracer of the calling helper, and that of the innermost frame of the helper's `file`."""
    own = theirs = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
    file = own.symbolic_locals["file"].as_python_constant()
    while theirs is not None and theirs.f_code.co_filename != file:
        theirs = getattr(theirs, "parent", None)
    return own, theirs


def _read_local(context: Any) -> None:
    own, theirs = _tracers(context)
    name = own.symbolic_locals["name"].as_python_constant()
    if theirs is not None and name in theirs.symbolic_locals:
        value = theirs.symbolic_locals[name]
        is_cell = name in theirs.cell_and_freevars()
        own.symbolic_locals["found"] = (
            own.output.side_effects.load_cell(value) if is_cell else value
        )


def _read_name(context: Any) -> None:
    from torch._dynamo.bytecode_transformation import create_instruction

    own, theirs = _tracers(context)
    name = own.symbolic_locals["name"].as_python_constant()
    if name in theirs.symbolic_locals:
        _read_local(context)
    elif name in theirs.f_globals:
        theirs._load_global(create_instruction("LOAD_GLOBAL", argval=name))
        own.symbolic_locals["found"] = theirs.pop()


def _write_local(context: Any) -> None:
    own, theirs = _tracers(context)
    name, value = own.symbolic_locals["name"].as_python_constant(), own.symbolic_locals["value"]
    if name in theirs.cell_and_freevars():
        own.output.side_effects.store_cell(theirs.symbolic_locals[name], value)
    else:
        theirs.symbolic_locals[name] = value


def traced_local(file: str, name: str) -> Any:
    """In a trace: a variable of the innermost function from `file`, or None."""
    from torch._dynamo.comptime import comptime

    found = None
    comptime(_read_local)
    return found


def traced_name(file: str, name: str) -> Any:
    """`traced_local`, for a global too."""
    from torch._dynamo.comptime import comptime

    found = None
    comptime(_read_name)
    return found


def bind_traced_local(file: str, name: str, value: Any) -> None:
    """In a trace: assign to a variable that `traced_local` has found."""
    from torch._dynamo.comptime import comptime

    comptime(_write_local)


def signature_of(op: Any) -> str:
    return "(" + str(op._schema).partition("(")[2]


def intercepting(handle: Callable[[Any, str, Any, dict[str, Any]], Any]) -> Any:
    """A context in which `handle(op, name, args, kwargs)` runs each of aten's operations."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Mode(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return handle(op, op.overloadpacket.__name__, args, kwargs or {})

    return Mode()


def computing_in(dtype: torch.dtype) -> Any:
    """A context in which every float is made, and computed with, in `dtype`.

    Random numbers are drawn in float32, so that they are those of an ordinary run.
    """
    from torch.utils._pytree import tree_map

    def converted(value: Any, to: torch.dtype) -> Any:
        if isinstance(value, torch.dtype) and value.is_floating_point:
            return to
        return value.to(to) if torch.is_tensor(value) and value.is_floating_point() else value

    def compute(op: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        to = torch.float32 if torch.Tag.nondeterministic_seeded in op.tags else dtype
        given, named = tree_map(lambda value: converted(value, to), (args, kwargs))
        result = op(*given, **named)
        if op._schema.is_mutable and given and result is given[0]:
            return result if result is args[0] else args[0].copy_(result)
        return tree_map(lambda value: converted(value, dtype), result)

    return intercepting(compute)


def group_store() -> Any:
    return torch.distributed.distributed_c10d._get_default_store()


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


def join_imaginary_group(size: int) -> None:
    """As its first process. Collectives then return at once, and exchange nothing."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=size, store=FakeStore())


def all_decompositions() -> dict[Any, Any]:
    """Beyond the core set: those of normalisations and paddings that `export` needs."""
    from torch._decomp import get_decompositions

    names = """
        _native_batch_norm_legit_functional _native_batch_norm_legit
        native_layer_norm linalg_vector_norm elu reflection_pad1d reflection_pad2d reflection_pad3d
        replication_pad1d replication_pad2d replication_pad3d
    """.split()  # noqa: SIM905
    return get_decompositions([getattr(torch.ops.aten, name) for name in names])


def tracing_error() -> type[Exception]:
    """What `torch.export` raises for code that Dynamo cannot trace as asked."""
    from torch._dynamo.exc import TorchDynamoException

    return TorchDynamoException


def assumptions_about(sizes: list[Any]) -> Callable[[list[int]], bool]:
    """Whether all that a trace assumed of these symbolic sizes holds of some numbers."""
    guards = [guard.expr for guard in sizes[0].node.shape_env.guards]
    symbols = [size.node._expr for size in sizes]

    def holds(numbers: list[int]) -> bool:
        given = dict(zip(symbols, numbers, strict=True))
        try:
            return all(guard.subs(given) != False for guard in guards)  # noqa: E712 (sympy's)
        except (ZeroDivisionError, AssertionError):
            return False

    return holds


def place_in_checkpoint(x: torch.Tensor) -> int | None:
    """Where the storage of a plain tensor that `torch.load` put on `meta` starts in its file."""
    is_plain = x.is_meta and x.layout == torch.strided and not (x.is_conj() or x.is_neg())
    return getattr(x.untyped_storage(), "_checkpoint_offset", None) if is_plain else None
