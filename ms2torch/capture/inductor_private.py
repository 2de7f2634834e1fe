"""Inductor's private APIs, and every change that we make to it."""

import contextlib
import platform
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any

import torch

from ms2torch.capture.toolchain_private import compiling_together
from ops_map.torch_private import is_under_transform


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


@contextlib.contextmanager
def _using_larger() -> Iterator[None]:
    """x86 has one instruction for `where(a > b, a, b)`, NaN included; Inductor writes four."""
    from torch._inductor.codegen.cpp import CppVecOverrides
    from torch._inductor.virtualized import V

    plain, entry = CppVecOverrides.where, vars(CppVecOverrides)["where"]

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
    try:
        yield
    finally:
        CppVecOverrides.where = entry  # type: ignore[method-assign]


def _divides_evenly(node: Any) -> bool:
    from torch.utils._sympy.functions import FloorDiv

    if not hasattr(node.node, "get_default_sizes_body"):
        return False
    _, body, _ = node.node.get_default_sizes_body()
    indices = [index for index in body.indexing_exprs.values() if hasattr(index, "find")]
    divisions = [part.args for index in indices for part in index.find(FloorDiv)]
    return all(body.var_ranges[i] % k == 0 for i, k in divisions if i in body.var_ranges)


@contextlib.contextmanager
def _mending_cpp() -> Iterator[None]:
    """The vector `expm1` is written as `exp(x) - 1`, which loses a small x. And a reduction that is
    tiled along two axes stores a whole vector in its last block, past its buffer (196681). A
    tiled scatter that adds has its row's offset added twice, if there are several threads. A loop
    over `i // k` is split into blocks of k, and a last, shorter block is never written."""
    from unittest import mock

    from torch._inductor.codegen.cpp import (
        CppKernelProxy,
        CppScheduling,
        CppTile2DKernel,
        CppVecOverrides,
    )

    split = CppScheduling.try_loop_split
    plain, offset = CppKernelProxy.aggregate_reduction_buffers, CppTile2DKernel.transform_indexing

    def aggregate(kernel: Any, by_block: bool, outer: Any) -> None:
        reduces = any(loop.is_reduction for loop in kernel.loop_nest.loops or ())
        plain(kernel, by_block or (outer is not None and not outer.is_reduction and reduces), outer)

    def offset_once(kernel: Any, index: Any) -> Any:
        return index if index.has(kernel.inner_itervar()) else offset(kernel, index)

    def split_evenly(scheduling: Any, nodes: list[Any]) -> Any:
        return split(scheduling, nodes) if all(map(_divides_evenly, nodes)) else nodes

    def expm1(x: Any) -> str:  # For a scalar, Inductor finds the other code by this name.
        return f"{x}.expm1()"

    with (
        mock.patch.object(CppScheduling, "try_loop_split", split_evenly),
        mock.patch.object(CppTile2DKernel, "transform_indexing", offset_once),
        mock.patch.object(CppVecOverrides, "expm1", staticmethod(expm1)),
        mock.patch.object(CppKernelProxy, "aggregate_reduction_buffers", aggregate),
    ):
        yield


@contextlib.contextmanager
def _keeping_order() -> Iterator[None]:
    """To fuse a loop with one of another shape, Inductor finds its reads anew, and forgets which
    writes they must follow. It may then join a scatter's loop and read what is not yet written."""
    from unittest import mock

    from torch._inductor.dependencies import StarDep, WeakDep
    from torch._inductor.scheduler import SchedulerNode

    plain = SchedulerNode.recompute_size_and_body

    def recompute(node: Any, *args: Any, **named: Any) -> None:
        orders = [read for read in node.read_writes.reads if isinstance(read, (StarDep, WeakDep))]
        plain(node, *args, **named)
        found = reduce(lambda accesses, read: accesses.with_read(read), orders, node.read_writes)
        node.set_read_writes(found.rename(node.mutation_renames))

    with mock.patch.object(SchedulerNode, "recompute_size_and_body", recompute):
        yield


def _keeping_lists_apart() -> Any:
    """On a GPU the parts of a foreach kernel run at once. Inductor fuses into one part what another
    must wait for, such as a kernel that makes two weights' gradients."""
    from unittest import mock

    from torch._inductor.scheduler import ForeachKernelSchedulerNode as Foreach

    plain = Foreach.can_fuse

    def can_fuse(producer: Any, consumer: Any) -> bool:
        if not plain(producer, consumer):
            return False
        if producer.is_foreach() and consumer.is_foreach():
            firsts, seconds = producer.snodes, consumer.snodes
        elif consumer.is_foreach():
            joined, seconds = consumer.get_consumer_subnode_for(producer), consumer.snodes
            firsts = [producer if part is joined else None for part in seconds]
        else:
            joined, firsts = producer.get_producer_subnode_for(consumer), producer.snodes
            seconds = [consumer if part is joined else None for part in firsts]
        places = {n: i for i, x in enumerate(firsts) if x for n in x.get_operation_names()}
        awaited = [(i, places.keys() & x.ancestors) for i, x in enumerate(seconds) if x]
        return all(places[name] == i for i, names in awaited for name in names)

    return mock.patch.object(Foreach, "can_fuse", staticmethod(can_fuse))


def _interpolated(x: Any, sizes: list[int], aligned: bool, scales: list[float | None]) -> Any:
    """Inductor adds a share of the difference of two cells, which is NaN beside an infinity, and
    reads the next cell along an axis that keeps its size. This weighs the cells as eager does."""
    from torch._prims_common import suggest_memory_format

    found = x.to(torch.promote_types(x.dtype, torch.float32))
    for axis in reversed(range(2, x.ndim)):
        old, new, scale = x.shape[axis], sizes[axis - 2], scales[axis - 2]
        places = torch.arange(new, device=x.device).to(found.dtype)
        if aligned:
            places = places * ((old - 1) / (new - 1) if new > 1 else 0)
        else:
            places = ((places + 0.5) * (1 / scale if scale else old / new) - 0.5).clamp(min=0)
        low = places.long().clamp(max=old - 1)
        high = low if old == new else (low + 1).clamp(max=old - 1)
        share = (places - low).clamp(0, 1).reshape(new, *[1] * (x.ndim - 1 - axis))
        first, second = [
            torch.ops.aten._unsafe_index(found, [*[None] * axis, cells]) for cells in (low, high)
        ]
        found = first * (1 - share) + second * share
    found = found if x.is_floating_point() else found.round()
    return found.to(x.dtype).contiguous(memory_format=suggest_memory_format(x))


def _interpolating_as_eager() -> Any:
    """This one is decomposed before autograd, where no table of ours is read."""
    from unittest import mock

    from torch._decomp import decompositions

    return mock.patch.object(decompositions, "_upsample_linear", _interpolated)


def lower_elementwise(op: object, formula: Callable[..., Any]) -> None:
    """Have Inductor fuse `op` as `formula(ops, *elements)`, in which `ops` is its arithmetic."""
    from torch._inductor.lowering import make_pointwise, register_lowering
    from torch._inductor.virtualized import ops

    register_lowering(op, type_promotion_kind=None)(make_pointwise(partial(formula, ops)))


@cache
def as_pass(*rewrites: Callable[[Any], None]) -> Any:
    """`rewrites` as a pass of Inductor's, whose caches then follow their files and this one."""
    from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

    class Pass(CustomGraphPass):
        def __call__(self, graph: Any) -> None:
            for rewrite in rewrites:
                rewrite(graph)

        def uuid(self) -> bytes:
            files = [rewrite.__code__.co_filename for rewrite in rewrites]
            return get_hash_for_files((*files, __file__))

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


def build_with_inductor(
    graph: Any,
    inputs: list[Any],
    settings: dict[str, Any],
    decompositions: dict[Any, Callable[..., Any]],
    *,
    caches_trace: bool,
) -> Any:
    """Where one of `decompositions` gives NotImplemented, Inductor does as it would have; where it
    gives None, the operation stays whole."""
    from torch._functorch import config
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.decomposition import select_decomp_table
    from torch._inductor.lowering import lowerings, make_fallback

    def first_of(ours: Any, theirs: Any, *args: Any, **keywords: Any) -> Any:
        found = ours(*args, **keywords)
        if found is None:
            return NotImplemented
        return theirs(*args, **keywords) if theirs and found is NotImplemented else found

    # Inductor always decomposes it, and so has no other way to run it.
    if (sampler := torch.ops.aten.grid_sampler_2d.default) not in lowerings:
        make_fallback(sampler, warn=False, override_decomp=True)
    table = dict(select_decomp_table())
    table |= {op: partial(first_of, ours, table.get(op)) for op, ours in decompositions.items()}
    # torch takes oneDNN's LSTM only for an input with no gradient, and else unrolls every step.
    # Under torch.func, that kernel's gradient cannot be traced.
    choosing = _choosing_lstm(
        lambda plain, x, *rest: plain(x if is_under_transform() else x.detach(), *rest)
    )
    # A backward pass that was built at its first use would miss what is changed here for a while.
    patches = {"force_non_lazy_backward_lowering": True}
    patches |= {} if caches_trace else {"enable_autograd_cache": False}
    with (
        choosing,
        _using_larger(),
        _mending_cpp(),
        _keeping_order(),
        _keeping_lists_apart(),
        _interpolating_as_eager(),
        compiling_together(),
        config.patch(patches),
        warnings.catch_warnings(),
    ):
        # Its advice is for torch's switch, where the program has MindSpore's.
        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")
        built: Any = compile_fx(graph, inputs, config_patches=settings, decompositions=table)
    while getattr(built, "_torchdynamo_disable", False):  # Dynamo shields what we make of it.
        built = built._torchdynamo_orig_callable
    return built


def mark_unmoving(placeholder: Any) -> None:
    """A CUDA graph may use this input's memory directly, and is recorded again if it does move."""
    placeholder.meta.setdefault("tensor_dict", {})["_dynamo_static_input_type"] = "unguarded"


def lacks_triton(error: BaseException) -> bool:
    from torch._inductor.exc import GPUTooOldForTriton, TritonMissing

    cause = getattr(error, "inner_exception", error)
    return isinstance(cause, (GPUTooOldForTriton, TritonMissing))


def lacks_cpp_compiler(error: BaseException) -> bool:
    from torch._inductor.exc import InvalidCxxCompiler

    return isinstance(getattr(error, "inner_exception", None), InvalidCxxCompiler)
