"""A whole `torch.export` program as a MindIR model.

torch writes each operation that has no lowering as several. What does not depend on an input or a
weight is computed here, and written as a constant.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg

from ms2torch.core.state import state
from ms2torch.formats.mindir.graphs import Model
from ms2torch.mindir.lowering import elementwise, layers, reductions  # noqa: F401 (they register)
from ms2torch.mindir.lowering.builder import LOWERINGS, Builder, Unwritable, Value
from ops_map import torch_private
from ops_map.environment import environment

#: A larger result is computed by the graph, even if it is constant.
_MOST_FOLDED = 1 << 20
_ON_SIZES = {
    operator.add: "Add",
    operator.sub: "Sub",
    operator.mul: "Mul",
    operator.truediv: "Div",
    operator.floordiv: "FloorDiv",
    operator.mod: "Mod",
    operator.neg: "Usub",
    torch.sym_max: "Max",
    torch.sym_min: "Min",
}
#: Checks of what the trace assumed of sizes and dtypes, which the primitives make themselves.
_DROPPED = ("_assert_scalar", "_assert_tensor_metadata", "sym_constrain_range")


def _names(target: Any) -> list[str]:
    """With the overload, and without."""
    full = getattr(target, "__name__", str(target))
    return [full, full.partition(".")[0]]


def _lowering(target: Any) -> Any:
    return next((LOWERINGS[name] for name in _names(target) if name in LOWERINGS), None)


def _decomposed(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    table = {**torch_private.all_decompositions(), **torch.export.default_decompositions()}
    kept = {op: rule for op, rule in table.items() if not _is_written_whole(op)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # It is torch's own, about its own code.
        return program.run_decompositions(kept)


def _is_written_whole(op: Any) -> bool:
    """Some overloads only pass their arguments on to another, whose lowering it is."""
    passing = ("other", "ScalarSelf", "ScalarOther", "Scalar", "reduce", "value_reduce", "start")
    name, overload = _names(op)[1], _names(op)[0].partition(".")[2]
    is_passing = overload in passing and name in ("max", "min", "where", "scatter", "arange")
    is_short_range = name == "arange" and overload != "start_step"
    is_short_variance = name in ("var", "var_mean") and overload != "correction"
    return _lowering(op) is not None and not (is_passing or is_short_range or is_short_variance)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(value, found.append)
    return found


def _is_foldable(node: Node, given: list[Any]) -> bool:
    results = [x for x in _leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]
    is_small = all(type(x.numel()) is int and x.numel() <= _MOST_FOLDED for x in results)
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_small and not is_random and not any(isinstance(x, Value) for x in given)


def _lowered(g: Builder, node: Any, args: Any, keywords: Any) -> Any:
    """What cannot be written is an error only if the result needs it."""
    name, given = _names(node.target)[1], _leaves((args, keywords))
    if name == "getitem" and not isinstance(args[0], Unwritable):
        return args[0][args[1]]
    if failed := next((x for x in given if isinstance(x, Unwritable)), None):
        return failed
    if name.startswith(_DROPPED):
        return None
    if _is_foldable(node, given):
        keywords = {**keywords, "device": "cpu"} if "device" in keywords else keywords
        return node.target(*args, **keywords)
    if node.target in _ON_SIZES:
        return g.scalar(_ON_SIZES[node.target], *args)

    def held(x: Any) -> Any:
        return g.value(x) if isinstance(x, torch.Tensor) else x

    args, keywords = map_aggregate((args, keywords), held)
    if name == "sym_size":
        return g.size(*args)
    if name == "_assert_async":
        return g.check(args[0])
    if (lower := _lowering(node.target)) is None:
        return Unwritable(f"torch's {name}")
    g.result = node.meta["val"]
    try:
        return lower(g, *args, **keywords)
    except Unwritable as refusal:
        return refusal


def _needed(value: Any) -> Any:
    for leaf in _leaves(value):
        if isinstance(leaf, Unwritable):
            raise leaf
    return value


def _as_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        raise Unwritable("a result that is a dict")
    return tuple(map(_as_tuples, value)) if isinstance(value, (tuple, list)) else value


def _items(g: Builder, value: Value) -> list[Value]:
    """The tensors in an input."""
    if value.is_tensor:
        return [value]
    return [x for place in range(len(value.examples[0])) for x in _items(g, g.item(value, place))]


def as_model(
    program: torch.export.ExportedProgram, names: dict[str, str], examples: Sequence[Any]
) -> Model:
    """`names` has each weight's by its path. `examples` has two for each input, as in a Value."""
    program, g = _decomposed(program), Builder()
    signature, stored = program.graph_signature, {**program.state_dict, **program.constants}
    device, checks = environment.device, environment.checks
    environment.device, environment.checks = torch.device("meta"), "on the device"
    try:
        with state.changed(graph_meaning=True):
            inputs = iter([x for pair in examples for x in _items(g, g.input(*pair))])
            found: dict[Node, Any] = {}
            weights: dict[str, Value] = {}
            for node, spec in zip(program.graph.nodes, signature.input_specs, strict=False):
                if spec.kind == InputKind.USER_INPUT:
                    found[node] = next(inputs)
                elif (name := names.get(str(spec.target))) is None:
                    found[node] = stored[spec.target].detach().cpu()
                else:
                    weights[name] = weights.get(name) or g.weight(name, stored[spec.target])
                    found[node] = weights[name]
            *steps, end = [node for node in program.graph.nodes if node not in found]
            for node in steps:
                args, keywords = map_arg((node.args, node.kwargs), found.__getitem__)
                found[node] = _lowered(g, node, args, keywords)
            results = _needed(map_arg(end.args[0], found.__getitem__))
            outputs, written = [], {}
            for spec, result in zip(signature.output_specs, results, strict=True):
                if spec.kind == OutputKind.USER_OUTPUT:
                    outputs.append(g.value(result) if isinstance(result, torch.Tensor) else result)
                elif spec.target in names:
                    written[weights[names[spec.target]]] = g.value(result)
                else:
                    raise Unwritable("a write to an input")
            return g.finish(_as_tuples(program.call_spec.out_spec.unflatten(outputs)), written)
    finally:
        environment.device, environment.checks = device, checks
