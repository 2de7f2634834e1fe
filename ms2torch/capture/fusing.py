"""Handing a captured graph to the device's compiler, and keeping its results right."""

from collections.abc import Callable
from typing import Any

import torch

from ms2torch.capture import (
    cuda,
    dynamo_private,
    inductor_private,
    npu,
    overlapping,
    repairs,
    rewriting,
)
from ms2torch.core.hardware import devices
from ops_map.environment import current_device

#: Fusing must not change a seeded run, or round half-precision values differently.
_INDUCTOR_SETTINGS = {"fallback_random": True, "emulate_precision_casts": True}
# Folding takes x * 0 for 0 even if x is NaN, and returns x itself for x * 1 (186379, 197893).
_INDUCTOR_SETTINGS["joint_graph_constant_folding"] = False
if torch.__version__ < "2.13":
    # These passes did not yet keep random draws in order.
    _INDUCTOR_SETTINGS.update(reorder_for_locality=False, reorder_for_peak_memory=False)


def fused(graph: Any, inputs: list[Any]) -> Any:
    if devices.KINDS[current_device().type].backend == "npu":
        return npu.built(graph, inputs)
    rewriting.read_operands_once(graph.graph)
    rewriting.fuse_attention(graph.graph)
    repairs.keep_floats_varying(graph.graph)
    graph.recompile()
    settings: dict[str, Any] = _INDUCTOR_SETTINGS | {
        "pattern_matcher": not rewriting.may_hold_attention(graph),
        "layout_optimization": rewriting.prefers_channels_last(graph.graph),
    }
    if current_device().type == "cpu":
        passes = rewriting.cpu_passes()
        if rewriting.trains_lstm(graph.graph):  # The size of its workspace is not known beforehand.
            settings["size_asserts"] = False
    else:
        passes = [cuda.keep_from_triton, cuda.divide_truly]
        settings |= cuda.settings(graph.graph)
    if overlapping.has_reductions(graph.graph):
        passes = [*passes, overlapping.start_early]
        settings |= {"reorder_for_peak_memory": False, "triton.cudagraphs": False}
    settings["post_grad_custom_post_pass"] = inductor_private.as_pass(repairs.last_pass, *passes)
    if settings.get("triton.cudagraphs"):
        cuda.pin_parameters(graph.graph, inputs)
    pairs, varies = _lookalikes(graph), repairs.has_varying_float(graph.graph)
    built = inductor_private.build_with_inductor(
        graph, inputs, settings, repairs.DECOMPOSITIONS, caches_trace=not varies
    )
    if settings.get("triton.cudagraphs"):
        built = cuda.with_own_results(built)
    return _with_own_memory(built, pairs) if pairs else built


def _lookalikes(graph: Any) -> list[tuple[int, int]]:
    """Each result that could be mistaken for an input that the graph writes to, with that input."""
    nodes = list(graph.graph.nodes)
    given = [node.meta.get("example_value") for node in nodes if node.op == "placeholder"]
    written = [(i, x) for i, x in enumerate(given) if dynamo_private.was_written(x)]
    results = [getattr(node, "meta", {}).get("example_value") for node in nodes[-1].args[0]]
    return [
        (place, i)
        for place, result in enumerate(results)
        if isinstance(result, torch.Tensor)
        for i, x in written
        if result.dtype == x.dtype
        and str(result.numel()) == str(x.numel())  # As text, since comparing sizes adds a guard.
        and result.untyped_storage() is not x.untyped_storage()
    ]


def _with_own_memory(built: Callable[..., Any], pairs: list[tuple[int, int]]) -> Any:
    """After a scatter, Inductor returns the variable itself in place of a copy of it."""

    def run(*inputs: Any) -> list[Any]:
        results = list(built(*inputs))
        for place, i in pairs:
            if results[place].data_ptr() == inputs[i].data_ptr():
                results[place] = results[place].clone()
        return results

    return run
