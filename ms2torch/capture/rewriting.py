"""Changes to a captured graph that make its fused code faster, and keep its results."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F

from ms2torch.capture import dynamo_private, inductor_private
from ops_map import shortcuts, torch_private

aten = torch.ops.aten

#: x + x and x * x, as functions of x and 2.
_ONE_OPERAND = {"add": torch.mul, "mul": torch.pow}
_LSTM_PASSES = (aten.mkldnn_rnn_layer.default, aten.mkldnn_rnn_layer_backward.default)


def _name(node: Any) -> Any:
    is_call = getattr(node, "op", "").startswith("call")
    return getattr(node.target, "__name__", node.target) if is_call else None


def _value(node: object) -> Any:
    """The stand-in for a node's result, which has its shape and dtype."""
    meta = getattr(node, "meta", {})
    return meta.get("example_value", meta.get("val"))


def _size(node: object) -> int:
    return dynamo_private.usual_value(_value(node).numel())


def read_operands_once(graph: Any) -> None:
    """Inductor expands x for each side of x + x, so a chain of those takes exponential time."""
    for node in graph.nodes:
        form = _ONE_OPERAND.get(_name(node)) if node.op == "call_function" else None
        if form is None or len(node.args) != 2 or node.kwargs:
            continue
        # Two nodes may stand for one tensor, as after a cast to its own dtype.
        x, y = map(_value, node.args)
        if x is y and isinstance(x, torch.Tensor) and x.dtype != torch.bool:
            node.target, node.args = form, (node.args[0], 2)


def may_hold_attention(module: Any) -> bool:
    """Inductor's rewrite of attention takes any permutation for the one that it expects, and then
    gives wrong numbers or fails. It would also change what a dropout draws."""
    graphs = [part.graph for part in module.modules() if hasattr(part, "graph")]
    names = {_name(node) for graph in graphs for node in graph.nodes}
    return "softmax" in names and bool(names & {"matmul", "bmm", "baddbmm", "einsum"})


def _only_use(node: Any, *names: str) -> bool:
    return _name(node) in names and len(node.users) == 1 and not node.kwargs


def _positive(operand: Any) -> float | None:
    """Its value, if it is such a number. On an accelerator a divisor is a tensor full of one."""
    is_full = _name(operand) == "full" and operand.args[:1] == ((),)
    number = operand.args[-1] if is_full else operand
    return number if type(number) in (int, float) and number > 0 else None


def _attention_inputs(node: Any) -> tuple[Any, ...] | None:
    """q, k transposed, v and the scale, if `node` is softmax(q @ k * scale) @ v."""
    if _name(node) != "matmul" or len(node.args) != 2 or not _only_use(node.args[0], "softmax"):
        return None
    (scores, *axis), scale = node.args[0].args, 1.0
    if _only_use(scores, "mul", "div") and (factor := _positive(scores.args[1])):
        scores, scale = scores.args[0], factor if _name(scores) == "mul" else 1 / factor
    if axis not in ([-1], [3]) or not _only_use(scores, "matmul"):
        return None
    inputs = (*scores.args, node.args[1])
    values = [_value(each) for each in inputs]
    # Half precision would be rounded at other points. As text, sizes are compared with no guard.
    fits = all(value.ndim == 4 and value.dtype == torch.float32 for value in values)
    return (*inputs, scale) if fits and len({str(v.shape[:2]) for v in values}) == 1 else None


def fuse_attention(graph: Any) -> None:
    """The fused kernel has no second derivative, and reads q and k later than the program did."""
    if any(
        node.kwargs.get("create_graph")
        or "vmap" in str(_name(node))
        or "_grad_" in str(_name(node))
        for node in graph.nodes
        if _name(node) != "_set_grad_enabled"
    ):
        return
    for node in list(graph.nodes):
        if found := _attention_inputs(node):
            query, keys, value, scale = found
            if any(dynamo_private.was_written(_value(each)) for each in (query, keys)):
                continue
            unused = node.args[0]
            with graph.inserting_before(node):
                key = graph.call_method("transpose", (keys, -1, -2))
            node.op, node.target = "call_function", F.scaled_dot_product_attention
            node.args, node.kwargs = (query, key, value), {"scale": scale}
            while unused is not query:
                unused, last = unused.args[0], unused
                graph.erase_node(last)


def prefers_channels_last(graph: Any) -> bool:
    """On a CPU, Inductor copies each weight into that layout on every call. That pays only when
    the images are much larger than the weights, and most have the channels to fill a vector."""
    convolutions = [node for node in graph.nodes if _name(node) == "conv2d"]
    if not convolutions or not all(_size(node) and _value(node).is_cpu for node in convolutions):
        return True
    images = [image for node in convolutions for image in (node, node.args[0])]
    channels = [dynamo_private.usual_value(_value(image).shape[-3]) for image in images]
    wide = sum(_size(image) for image, count in zip(images, channels, strict=True) if count >= 16)
    weights = sum(_size(node.args[1]) for node in convolutions)
    return wide > 3 * weights and 2 * wide > sum(map(_size, images))


@cache
def _linear() -> Any:
    """An operation of our own, since Inductor takes oneDNN's only for weights that never change."""
    name = "ms2torch::linear"
    torch.library.define(name, "(Tensor x, Tensor weight, Tensor? bias) -> Tensor")
    torch.library.impl(name, "cpu", torch_private.onednn_linear)
    torch.library.register_fake(name, lambda x, weight, _: x.new_empty(x.shape[0], weight.shape[0]))
    return torch.ops.ms2torch.linear.default


def _use_onednn_products(graph: Any) -> None:
    """It runs on the graph of aten operations, in which the backward pass is spelled out."""
    for node in graph.nodes:
        if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs:
            continue
        *bias, x, y = node.args
        left, right = _value(x), _value(y)
        rows, inner, columns, step = map(
            dynamo_private.usual_value, (*left.shape, right.shape[1], left.stride(1))
        )
        is_large = shortcuts.is_large_product(rows, inner, columns, is_transposed=step != 1)
        has_plain_bias = all(_value(b).ndim == 1 and _size(b) == columns > 1 for b in bias)
        if left.is_cpu and left.dtype == torch.float32 and is_large and has_plain_bias:
            with graph.inserting_before(node):
                weight = graph.call_function(aten.permute.default, (y, [1, 0]))
            weight.meta["val"] = right.permute(1, 0)
            node.target, node.args = _linear(), (x, weight, *(bias or [None]))


@cache
def _elementwise(formula: Callable[[Any, Any], Any]) -> Any:
    """An operation on float32 that Inductor fuses as `formula`, and that never runs alone."""
    name = formula.__name__.lstrip("_")
    torch.library.define(f"ms2torch::{name}", "(Tensor x) -> Tensor")
    torch.library.register_fake(f"ms2torch::{name}", lambda x: torch.empty_like(x))
    operation = getattr(torch.ops.ms2torch, name).default
    inductor_private.lower_elementwise(operation, formula)
    return operation


def _positive_part(ops: Any, x: object) -> Any:
    zero = ops.constant(0, torch.float32)
    return ops.where(ops.gt(x, zero), x, zero)


def _tanh_by_sigmoid(ops: Any, x: object) -> Any:
    half = ops.sigmoid(ops.add(x, x))
    return ops.sub(ops.add(half, half), ops.constant(1, torch.float32))


def _use_sigmoid_in_gelu(graph: Any) -> None:
    """It is faster than tanh. The digits that it loses near 0 are lost anyway in GELU, which needs
    only 1 + tanh and 1 - tanh ** 2."""
    for node in graph.find_nodes(op="call_function", target=aten.tanh.default):
        is_gelu = str(node.meta.get("original_aten")).startswith("aten.gelu")
        if is_gelu and _value(node).dtype == torch.float32:
            node.target = _elementwise(_tanh_by_sigmoid)


def _is_zero(node: Any) -> bool:
    """Whether it makes the one number +0.0."""
    if node.target is aten.scalar_tensor.default:
        return str(node.args[0]) in ("0", "0.0")
    is_single = node.target is aten.full.default and not node.args[0]
    return is_single and str(node.args[1]) in ("0", "0.0")


def _read_relu_operands_once(graph: Any) -> None:
    """ReLU is `where(x > 0, x, 0)`. As with x + x, a chain of those takes exponential time."""
    for node in graph.find_nodes(op="call_function", target=aten.where.self):
        test, x, other = node.args
        is_relu = test.target is aten.gt.Scalar and test.args == (x, 0) and _is_zero(other)
        if is_relu and _value(x).dtype == _value(node).dtype == torch.float32:
            node.target, node.args = _elementwise(_positive_part), (x,)
            for unused in (test, other):
                if not unused.users:
                    graph.erase_node(unused)


@cache
def _lstm_layer(plain: Any) -> Any:
    """oneDNN keeps what an LSTM's gradient needs only while gradients are on, and in a graph that
    holds the whole step they are off. It also takes any input for a contiguous one."""
    name = plain.name().replace("aten::mkldnn_rnn", "ms2torch::lstm")
    torch.library.define(name, torch_private.signature_of(plain))
    torch.library.impl(name, "cpu", torch.enable_grad()(lambda *given: plain(*map(_fixed, given))))
    torch.library.register_fake(name, lambda *given: plain(*given))
    return getattr(torch.ops.ms2torch, name.partition("::")[2]).default


def _fixed(value: object) -> Any:
    return value.detach().contiguous() if isinstance(value, torch.Tensor) else value


def trains_lstm(graph: Any) -> bool:
    return {"lstm", "grad"} <= {_name(node) for node in graph.nodes}


def _rewrite_for_cpu(graph: Any) -> None:
    _read_relu_operands_once(graph)
    _use_sigmoid_in_gelu(graph)
    if any(node.target is aten.mkldnn_rnn_layer_backward.default for node in graph.nodes):
        for node in graph.nodes:
            if node.target in _LSTM_PASSES:
                node.target = _lstm_layer(node.target)
    _use_onednn_products(graph)


def cpu_passes() -> list[Callable[[Any], None]]:
    """Inductor's last pass on a CPU, if torch has oneDNN."""
    if not torch.backends.mkldnn.is_available():
        return []
    _linear(), [*map(_lstm_layer, _LSTM_PASSES)]  # Code from the cache calls them too.
    return [_rewrite_for_cpu]
