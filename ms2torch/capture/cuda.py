"""What fusing for CUDA needs: ways round Triton's faults, and CUDA graphs."""

from collections.abc import Callable
from typing import Any

import torch

from ms2torch.capture import inductor_private
from ms2torch.core.hardware.residence import is_waiting
from ms2torch.core.parameter import LIVE
from ms2torch.options import options

aten = torch.ops.aten

#: A step whose operations give fewer elements than this, on average, is bound by its launches.
SMALL_OPERATION = 1 << 20
_SEARCHES = (aten.searchsorted.Tensor, aten.bucketize.Tensor)
_REMAINDERS = (aten.remainder.Tensor, aten.remainder.Scalar)
_DIVISIONS = (aten.div.Tensor, aten.div.Scalar, aten.div.Tensor_mode, aten.div.Scalar_mode)


def divide_truly(graph: Any) -> None:
    """Inductor multiplies by the reciprocal of a constant, which makes 41 / 41 less than 1. It
    does not know a constant that was negated twice, and Triton folds that away exactly."""
    varying: set[Any] = set()
    for node in list(graph.nodes):
        value = node.meta.get("val")
        is_input = node.op == "placeholder" and isinstance(value, torch.Tensor)
        if is_input or not varying.isdisjoint(node.all_input_nodes):
            varying.add(node)
        if node.target not in _DIVISIONS or value.dtype not in (torch.float32, torch.float64):
            continue
        x, y = node.args
        is_number = isinstance(y, (int, float))
        if not is_number and (y in varying or not isinstance(y.meta["val"], torch.Tensor)):
            continue
        with graph.inserting_before(node), value.fake_mode:
            if is_number:
                y = _added(graph, aten.full.default, [], y, dtype=value.dtype, device=value.device)
            elif not y.meta["val"].is_floating_point():
                y = _added(graph, torch.ops.prims.convert_element_type.default, y, value.dtype)
            y = _added(graph, aten.neg.default, _added(graph, aten.neg.default, y))
        node.target, node.args = aten.div.Tensor_mode if node.kwargs else aten.div.Tensor, (x, y)


def keep_from_triton(graph: Any) -> None:
    """Its search forgets where a slice of the boundaries starts. An index made by the remainder of
    a negative integer has come out of range. It negates a zero to +0."""
    for node in graph.nodes:
        dtype = getattr(node.meta.get("val"), "dtype", None)
        is_float = dtype is not None and dtype.is_floating_point
        if node.target in _SEARCHES or (node.target in _REMAINDERS and not is_float):
            node.meta["should_fallback"] = True
        elif node.target is aten.neg.default and is_float:
            node.target, node.args = aten.mul.Tensor, (node.args[0], -1.0)


def _added(graph: Any, op: Any, *args: Any, **keywords: Any) -> Any:
    node = graph.call_function(op, args, keywords)
    node.meta["val"] = op(*torch.fx.map_arg(args, lambda arg: arg.meta["val"]), **keywords)
    return node


def settings(graph: object) -> dict[str, Any]:
    """Inductor's settings for this graph."""
    return {
        "eager_numerics.division_rounding": True,
        "triton.cudagraphs": options.cuda_graphs and _suits_replay(graph),
    }


def _suits_replay(graph: Any) -> bool:
    """A small graph of fixed sizes, which no gradient will go back through."""
    values = [node.meta.get("example_value") for node in graph.nodes]
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    results = [node.meta.get("example_value") for node in graph.output_node().all_input_nodes]
    if any(getattr(result, "requires_grad", False) for result in results):
        return False
    sizes = [tensor.numel() for tensor in tensors]
    return all(type(size) is int for size in sizes) and sum(sizes) < SMALL_OPERATION * len(sizes)


def pin_parameters(graph: Any, inputs: list[Any]) -> None:
    """Inductor replays no graph that writes to an input which might move."""
    own = {id(parameter._t) for parameter in list(LIVE.values()) if not is_waiting(parameter)}
    for node, given in zip(graph.find_nodes(op="placeholder"), inputs, strict=True):
        if id(given) in own:
            inductor_private.mark_unmoving(node)


def with_own_results(built: Callable[..., Any]) -> Callable[..., Any]:
    """Each replay of a CUDA graph overwrites the results of the one before."""

    def run(*inputs: Any) -> list[Any]:
        torch.compiler.cudagraph_mark_step_begin()
        results = built(*inputs)
        given = {x.untyped_storage().data_ptr() for x in inputs if isinstance(x, torch.Tensor)}
        return [
            result.clone()
            if isinstance(result, torch.Tensor) and result.untyped_storage().data_ptr() not in given
            else result
            for result in results
        ]

    return run
