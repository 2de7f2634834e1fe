"""Ways round the faults of Inductor's that give a wrong number. A number is that of an issue of
pytorch/pytorch; `tests/long/fused_sweep.py` found the others."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ms2torch.capture import dynamo_private

aten = torch.ops.aten

_UNSET = {torch.empty: torch.zeros, torch.empty_like: torch.zeros_like, "new_empty": "new_zeros"}
#: Inductor may make these in the memory of their first input.
_SCATTERS = (
    aten.index_put.default,
    aten._unsafe_index_put.default,
    aten.as_strided_scatter.default,
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
)
#: These run torch's eager kernels. Inductor's overflow early or lose digits (183763 to 183768,
#: 198133, 198134), step in float32, or sample at a place that is not finite.
_EAGER = (
    *(op.default for op in (aten.acosh, aten.asinh, aten.cosh, aten.sinh, aten.erfinv)),
    aten.nextafter.default,
    aten.grid_sampler_2d.default,
)
_CONVERT = torch.ops.prims.convert_element_type.default
_ARITHMETIC = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor)
_PRODUCTS = (aten.bmm.default, aten.mm.default)
#: Inductor takes the variance of a longer row as eager does.
_SUMMED_ROW = {"cpu": 1024}
_NARROW: dict[Any, Any] = {torch.float32: np.float32, torch.float16: np.float16}


def set_unset_memory(graph: Any) -> None:
    """Whatever it held, the two runs of a check would differ in it."""
    for node in graph.nodes:
        if node.op.startswith("call") and node.target in _UNSET:
            node.target = _UNSET[node.target]


def _is_varying_float(node: object) -> bool:
    return isinstance(getattr(node, "meta", {}).get("example_value"), torch.SymFloat)


def has_varying_float(graph: Any) -> bool:
    """Inductor may take such a float for a constant. Its first cache then forgets the guard, and
    gives that code for any value, to later programs too (194976, 197889)."""
    return any(map(_is_varying_float, graph.nodes))


def keep_floats_varying(graph: Any) -> None:
    """It would build again for each value that fills a tensor, but not for one that multiplies."""
    for node in graph.find_nodes(op="call_function", target=torch.full):
        like = node.meta["example_value"]
        if _is_varying_float(node.args[-1]) and like.dtype == torch.float32:
            shape, value = node.args
            with graph.inserting_before(node):
                ones = graph.call_function(torch.ones, (shape,), node.kwargs)
            node.target, node.args, node.kwargs = torch.mul, (ones, value), {}


def _place_of_extreme(op: Any, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """Over all axes, the place is counted in the order of the loops (193680, 197739)."""
    if dim is not None or x.ndim < 2:
        return _widened(op, x, dim, keepdim)
    return op(x.reshape(-1), 0).reshape((1,) * x.ndim if keepdim else ())


def _deviation(x: Tensor, *args: Any, **keywords: Any) -> Any:
    """Eager sums the squares in float64, where they neither overflow nor vanish (197089)."""
    if x.dtype != torch.float32 or not x.is_cpu:
        return NotImplemented
    return aten.var.correction(x.double(), *args, **keywords).sqrt().float()


def _deviation_and_mean(x: Tensor, *args: Any, **keywords: Any) -> Any:
    if x.dtype != torch.float32 or not x.is_cpu:
        return NotImplemented
    variance, mean = aten.var_mean.correction(x.double(), *args, **keywords)
    return variance.sqrt().float(), mean.float()


def _moments(x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
    """Of a short row it takes both by float32 sums, which overflow where eager's running values do
    not, and are not exact for a constant row (173793)."""
    axes = list(dim or range(x.ndim))
    count = math.prod(x.shape[axis] for axis in axes) if x.ndim else 0
    lost = 1 if correction is None else correction
    is_short = type(count) is int and lost < count <= _SUMMED_ROW.get(x.device.type, 8)
    if x.dtype not in (torch.float32, torch.bfloat16) or not is_short:
        return NotImplemented
    mean = x.double().mean(axes, keepdim=True).float()
    centred = x.float() - mean
    variance = (centred * (centred * (1 / (count - lost)))).sum(axes, keepdim=keepdim)
    return variance.to(x.dtype), mean.view_as(variance).to(x.dtype)


def _variance(x: Tensor, *args: Any, **keywords: Any) -> Any:
    found = _moments(x, *args, **keywords)
    return found if found is NotImplemented else found[0]


def _divided(x: Any, y: Any, *, rounding_mode: str | None = "floor") -> Any:
    """It floors the rounded quotient, which makes 1 // 0.1 ten (197895)."""
    if rounding_mode != "floor" or not torch.result_type(x, y).is_floating_point:
        return NotImplemented
    dtype = torch.result_type(x, y)
    wide = torch.promote_types(dtype, torch.float32)
    x, y = [v.to(dtype).to(wide) if isinstance(v, Tensor) else v for v in (x, y)]
    rest = torch.fmod(x, y)
    whole = ((x - rest) / y).round()
    whole = torch.where((rest != 0) & ((rest < 0) != (y < 0)), whole - 1, whole)
    quotient = x / y
    return torch.where(y == 0 * rest.new_ones(()), quotient, whole.copysign(quotient)).to(dtype)


def _remainder(x: Any, y: Any) -> Any:
    """It subtracts a rounded multiple, which is wrong near one, and NaN for an infinite `y`."""
    dtype = torch.result_type(x, y)
    if not dtype.is_floating_point or not isinstance(x, Tensor):
        return NotImplemented
    rest = torch.fmod(x, y)
    return torch.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest).to(dtype)


def _widened(op: Any, x: Tensor, *args: Any, **keywords: Any) -> Any:
    """The unused lanes of a vector of small integers join a reduction as zeros (191543)."""
    if x.dtype not in (torch.uint8, torch.int8, torch.int16):
        return NotImplemented
    found = op(x.to(torch.int32), *args, **keywords)

    def narrowed(value: Tensor) -> Tensor:
        return value.to(x.dtype) if value.dtype == torch.int32 else value

    return tuple(map(narrowed, found)) if isinstance(found, tuple) else narrowed(found)


def _magnitude(x: Tensor) -> Any:
    """In C++ that of a uint8 is an int, with which the rest of the kernel may not compile."""
    return x.clone() if x.dtype == torch.uint8 else NotImplemented


def _cumsum(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    """The running sum of a constant loses its `dtype` (189518)."""
    return NotImplemented if dtype is None else aten.cumsum.default(x.to(dtype), dim).to(dtype)


def _product(x: Tensor, y: Tensor) -> Any:
    """A small product of integers becomes a sum, which is int64."""
    return NotImplemented if x.is_floating_point() or x.is_complex() else None


def _smooth_l1_slope(dy: Tensor, x: Tensor, y: Tensor, reduction: int, beta: float) -> Any:
    """NaN gets the slope 0, which would hide an overflow from a loss scale."""
    if not beta:
        return NotImplemented
    count = x.numel() if reduction == 1 else 1
    return dy * ((x - y) / beta).clamp(-1, 1) / count


def _class_slope(
    dy: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
    total_weight: Tensor,
) -> Any:
    """It multiplies by a one-hot row, so a slope that is not finite reaches the other classes."""
    if x.ndim < 2:
        return NotImplemented
    counts = target != ignored
    chosen = torch.where(counts, target, 0).long()
    slope = dy / total_weight if reduction == 1 else dy
    slope = torch.where(counts, -slope if weight is None else -slope * weight[chosen], 0)
    one_hot = torch.zeros_like(x).scatter(1, chosen.unsqueeze(1), 1.0)
    return torch.where(one_hot != 0, slope.unsqueeze(1), 0).to(x.dtype)


def _filled(size: object, value: object, **keywords: object) -> Any:
    """A constant keeps digits that its dtype has not, and they show once it is widened."""
    kind = _NARROW.get(keywords.get("dtype"))
    if kind is None or type(value) is not float or not abs(value) <= float(np.finfo(kind).max):
        return NotImplemented
    held = float(kind(value))
    return NotImplemented if held == value else aten.full.default(size, held, **keywords)


def _is_transposed(x: Tensor, axes: int) -> bool:
    strides = [dynamo_private.usual_value(stride) for stride in x.stride()[-axes:]]
    return strides != sorted(strides, reverse=True)


def _max_pool(axes: int, x: Tensor, *_: object) -> Any:
    """Large windows over a transposed map give the indices of another layout (197434)."""
    return None if _is_transposed(x, axes) else NotImplemented


_MAX_POOLS = {
    aten.adaptive_max_pool2d.default: 2,
    aten.max_pool2d_with_indices.default: 2,
    aten.max_pool3d_with_indices.default: 3,
}
_EXTREMES = (
    *(op.default for op in (aten.amin, aten.amax, aten.min, aten.max)),
    aten.min.dim,
    aten.max.dim,
)
#: Each gives NotImplemented for the inputs that Inductor is right about, or None for no change.
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **{op: partial(_max_pool, axes) for op, axes in _MAX_POOLS.items()},
    **{op.default: partial(_place_of_extreme, op.default) for op in (aten.argmin, aten.argmax)},
    aten.std.correction: _deviation,
    aten.std_mean.correction: _deviation_and_mean,
    aten.var.correction: _variance,
    aten.var_mean.correction: _moments,
    aten.div.Tensor_mode: _divided,
    aten.div.Scalar_mode: _divided,
    aten.floor_divide.default: _divided,
    aten.abs.default: _magnitude,
    aten.cumsum.default: _cumsum,
    **dict.fromkeys(_PRODUCTS, _product),
    aten.smooth_l1_loss_backward.default: _smooth_l1_slope,
    aten.nll_loss_backward.default: _class_slope,
    aten.nll_loss2d_backward.default: _class_slope,
    aten.full.default: _filled,
    aten.grid_sampler_2d.default: lambda *_: None,
    aten.remainder.Tensor: _remainder,
    aten.remainder.Scalar: _remainder,
    **{op: partial(_widened, op) for op in _EXTREMES},
}


def _is_view(node: Any) -> bool:
    return bool(getattr(node.target, "is_view", False))


def _base(node: Any) -> Any:
    while _is_view(node):
        node = node.args[0]
    return node


def _scatters_into(target: Any, value: Any) -> set[Any]:
    """The scatters that lead from an input to its new value, if nothing else reads them."""
    chain, node = set(), value
    while node.target in _SCATTERS or _is_view(node):
        if len(node.users) > 1 and _base(node) is not target:
            return set()
        chain.add(node)
        node = node.args[0]
    return chain if node is target else set()


def _read_from_a_copy(graph: Any, node: Any) -> None:
    source = node.args[0]
    with graph.inserting_before(node):
        copy = graph.call_function(aten.clone.default, (source,))
    copy.meta["val"] = source.meta["val"].clone()
    node.args = (copy, *node.args[1:])


def _keep_from_written_inputs(graph: Any) -> None:
    """A scatter is made in an input that is overwritten later, even if the result is still needed
    then (198094, 198270), and a reader of the result may be run before the scatter. A view as
    another dtype may be read after the write (198101)."""
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    harmless = {write.args[0]: _scatters_into(*write.args[:2]) for write in writes}
    for node in list(graph.nodes):
        is_risky = node.target in _SCATTERS or node.target is aten.view.dtype
        if is_risky and node not in harmless.get(_base(node.args[0]), {node}):
            _read_from_a_copy(graph, node)


def _keep_from_broadcasts(graph: Any) -> None:
    """A scatter is made in a broadcast view, and so reaches all the elements that share a cell."""
    for node in list(graph.nodes):
        if node.target in _SCATTERS:
            strides = node.args[0].meta["val"].stride()
            if any(type(stride) is int and stride == 0 for stride in strides):
                _read_from_a_copy(graph, node)


def _wrap_into_bytes(graph: Any) -> None:
    """A vector of floats is clamped to the range of int8, where eager wraps round."""
    for node in graph.find_nodes(op="call_function", target=_CONVERT):
        source, dtype = node.args
        if dtype == torch.int8 and _dtype(source).is_floating_point and node.meta["val"].is_cpu:
            with graph.inserting_before(node):
                whole = graph.call_function(_CONVERT, (source, torch.int32))
            whole.meta["val"] = source.meta["val"].to(torch.int32)
            node.args = (whole, dtype)


def _copy_before_writes(graph: Any) -> None:
    """One input is copied to another after it has itself been overwritten (198131)."""
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    targets = {write.args[0] for write in writes}
    for write in writes:
        target, value = write.args[:2]
        if _base(value) in targets:
            with graph.inserting_after(_last_input(graph) if value.op == "placeholder" else value):
                copy = graph.call_function(aten.clone.default, (value,))
            copy.meta["val"] = value.meta["val"].clone()
            write.args = (target, copy, *write.args[2:])


def _keep_results_apart(graph: Any) -> None:
    """Results of equal value become one tensor, and all then take the gradient of the last."""
    output, seen = graph.output_node(), set()
    results = list(output.args[0])
    for place in output.meta.get("user_visible_output_idxs", ()):
        result = results[place]
        if result in seen and _dtype(result) is not None:
            with graph.inserting_before(output):
                results[place] = graph.call_function(aten.clone.default, (result,))
            results[place].meta["val"] = result.meta["val"].clone()
        seen.add(result)
    output.args = (type(output.args[0])(results),)


def _last_input(graph: Any) -> Any:
    return graph.find_nodes(op="placeholder")[-1]


def _dtype(node: object) -> Any:
    return getattr(getattr(node, "meta", {}).get("val"), "dtype", None)


def _is_faulty_pool(node: Any) -> bool:
    """The gradient of an average counts the cells that `ceil_mode` adds (198119)."""
    if node.target in _MAX_POOLS:
        return _is_transposed(node.args[0].meta["val"], _MAX_POOLS[node.target])
    pools = (aten.avg_pool2d_backward.default, aten.avg_pool3d_backward.default)
    return node.target in pools and bool(node.args[5])


def _is_found_again(node: Any) -> bool:
    """The gradient of a maximum looks for it among values that are computed a second time, perhaps
    by other instructions, and then finds none (186799)."""
    if node.target not in (aten.amax.default, aten.amin.default) or not node.meta["val"].is_cpu:
        return False
    tests = [user for user in node.args[0].users if user.target is aten.eq.Tensor]
    return any(_base(operand) is node for test in tests for operand in test.all_input_nodes)


def _is_integer_product(node: Any) -> bool:
    return node.target in _PRODUCTS and _product(*[x.meta["val"] for x in node.args]) is None


def _may_pass_32_bits(node: Any) -> bool:
    """A product of an int64 range and a constant is computed in int32 (175966, 183901)."""
    if node.target is not aten.mul.Tensor or _dtype(node) != torch.int64:
        return False
    count, factor = node.meta["val"].numel(), node.args[1]
    return not (type(count) is type(factor) is int and abs(count * factor) < 2**31)


def _shows_overflow(node: Any) -> bool:
    """C++ assumes that signed integers do not wrap, and so that x + 1 > x (190764)."""
    if node.target is aten.abs.default:
        return _dtype(node) in (torch.int8, torch.int16)
    if node.target not in _ARITHMETIC or _dtype(node) not in (torch.int32, torch.int64):
        return False
    operands = set(node.all_input_nodes)
    compares = any(_dtype(u) == torch.bool and operands & {*u.all_input_nodes} for u in node.users)
    return compares and node.meta["val"].is_cpu


def last_pass(graph: Any) -> None:
    """On the graph of aten operations, in which the backward pass is spelled out."""
    _keep_from_written_inputs(graph)
    _keep_from_broadcasts(graph)
    _wrap_into_bytes(graph)
    _copy_before_writes(graph)
    _keep_results_apart(graph)
    varying: set[Any] = set()
    for node in graph.nodes:
        is_input = node.op == "placeholder" and _dtype(node) is not None
        if is_input or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
        is_wide = node not in varying and _may_pass_32_bits(node)
        faults = (_is_faulty_pool, _shows_overflow, _is_integer_product, _is_found_again)
        if is_wide or node.target in _EAGER or any(has(node) for has in faults):
            node.meta["should_fallback"] = True
