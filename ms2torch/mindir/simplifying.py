"""A file's graph without what only orders its effects, and with each primitive's arguments named.

Nodes run in the order of the file, which already respects every monad.
"""

import dataclasses
from typing import Any

from ms2torch.formats.files import Damaged
from ms2torch.formats.mindir.graphs import Function, Model, Monad, Node, Unreadable, leaves
from ms2torch.mindir import operators

#: What builds or takes apart a tuple or a call, under one name for all of its spellings.
STRUCTURAL = {
    name: names.split()[0]
    for names in (
        "MakeTuple make_tuple make_list MakeList RealMakeTuple",
        "TupleGetItem tuple_getitem list_getitem ListGetItem RealTupleGetItem",
        "Partial",
        "Switch",
        "SwitchLayer switch_layer",
        "call",
    )
    for name in names.split()
}
_ORDERING = ("Load", "Depend", "UpdateState", "Return", "identity")
_NOTHING, _FIRST = "\0nothing", "\0first"


def unsupported(model: Model) -> list[str]:
    """What the model uses that cannot run here."""
    names = {node.op for node in model.nodes()} - {*STRUCTURAL, *_ORDERING}
    found = {name for name in names if operators.class_of(name) is None}
    used = {name for node in model.nodes() for name in node.inputs}
    kinds = [_unreadable(value) for name, value in model.constants.items() if name in used]
    found |= {f"a constant of kind {kind}" for kind in kinds if kind}
    # A graph's views are copies here, so a write through one would be lost.
    views = {node.name for node in model.nodes() if node.op.endswith("View")}
    writes = [n.op for n in model.nodes() if _is_in_place(n) and views & set(n.inputs[:1])]
    return sorted(found | {f"{name} on a view" for name in writes})


def _unreadable(value: Any) -> str | None:
    if isinstance(value, Unreadable):
        return value.kind
    return next(filter(None, map(_unreadable, value)), None) if type(value) is tuple else None


def _is_in_place(node: Node) -> bool:
    """Those of 1.x with such a name, and no suffix, give a new value or have an operation."""
    is_ours = hasattr(operators.class_of(node.op), "_spec")
    return node.op.startswith(("Inplace", "InnerInplace")) and not is_ours


def written_places(node: Node) -> tuple[int, ...]:
    """Of a node whose attributes are named."""
    if node.op == "BatchNorm" and not node.attributes.get("is_training"):
        return ()
    spec = getattr(operators.class_of(node.op), "_spec", None)
    return spec.written if spec else (0,) * _is_in_place(node)


def _with_named_attributes(node: Node, model: Model) -> Node:
    """An attribute that is computed stays an input, and the node stays a function."""
    if not node.is_function:
        return node._replace(attributes=operators.kept_attributes(node.op, node.attributes))
    count, inputs = len(operators.input_names(node.op)), list(node.inputs)
    names = [*operators.input_names(node.op), *operators.attribute_names(node.op)]
    for place, (name, source) in enumerate(zip(names, inputs, strict=False)):
        value = model.constants.get(source)
        if (word := operators.decoded(node.op, name, value)) is not value:
            inputs[place] = f"{source}\0{word}"
            model.constants[inputs[place]] = word
    if not names[count:] or any(name not in model.constants for name in inputs[count:]):
        return node._replace(inputs=tuple(inputs), attributes={}, is_function=bool(names[count:]))
    values = [model.constants[name] for name in inputs[count:]]
    attributes = dict(zip(names[count:], values, strict=False))
    return node._replace(inputs=tuple(inputs[:count]), attributes=attributes, is_function=False)


def _in_any_release(node: Node) -> list[Node]:
    """Whether this primitive gives its indices changed in 2.0, so the file's type decides."""
    if node.op != "AdaptiveMaxPool2D":
        return [node]
    both = node._replace(attributes=node.attributes | {"return_indices": True})
    if len(leaves(node.type)) > 1:
        return [both]
    both = both._replace(name=f"{node.name}\0both")
    return [both, Node(node.name, "TupleGetItem", (both.name, _FIRST), node.type)]


def _without_monads(function: Function, model: Model) -> Function:
    """A `Load` stays, with one input."""
    same = {name: _NOTHING for name, kind in function.inputs.items() if isinstance(kind, Monad)}

    def resolved(name: str) -> str:
        return _NOTHING if isinstance(model.constants.get(name), Monad) else same.get(name, name)

    nodes = []
    for node in function.nodes:
        inputs = tuple(map(resolved, node.inputs))
        if not inputs and (
            node.op in _ORDERING or STRUCTURAL.get(node.op, "MakeTuple") != "MakeTuple"
        ):
            raise Damaged(f"its {node.op} has no input")
        if node.op == "UpdateState":
            same[node.name] = _NOTHING
        elif node.op in _ORDERING and node.op != "Load":
            same[node.name] = inputs[0]
        elif node.op in STRUCTURAL:
            nodes.append(node._replace(op=STRUCTURAL[node.op], inputs=inputs, attributes={}))
            same |= {node.name: _NOTHING} if isinstance(node.type, Monad) else {}
        elif node.op == "Load":
            nodes.append(node._replace(inputs=inputs[:1]))
        else:
            kept = tuple(name for name in inputs if name != _NOTHING)
            nodes += _in_any_release(_with_named_attributes(node._replace(inputs=kept), model))
    return dataclasses.replace(function, nodes=nodes, output=resolved(function.output))


def _with_reads(function: Function, model: Model, copies: bool) -> Function:
    """A write goes to the weight that was loaded. A write to a result is made to a copy of it."""
    same: dict[str, str] = {}
    loaded: dict[str, str] = {}
    nodes = []
    for node in function.nodes:
        inputs = [same.get(name, name) for name in node.inputs]
        if node.op == "Load" and not copies:
            same[node.name] = inputs[0]
            continue
        if node.op == "Load":
            loaded[node.name] = inputs[0]
            node = node._replace(op="Identity", attributes={}, is_function=False)
        for place in [place for place in written_places(node) if place < len(inputs)]:
            target = inputs[place] = loaded.get(inputs[place], inputs[place])
            if _is_in_place(node) and target not in model.weights and target not in function.inputs:
                nodes.append(Node(f"{node.name}\0copy", "Identity", (target,)))
                inputs[place] = nodes[-1].name
                same |= {key: node.name for key, now in same.items() if now == target}
                same[target] = node.name
        nodes.append(node._replace(inputs=tuple(inputs)))
    output = same.get(function.output, function.output)
    return dataclasses.replace(function, nodes=_needed(nodes, output), output=output)


def _needed(nodes: list[Node], output: str) -> list[Node]:
    used, kept = {output}, []
    for node in reversed(nodes):
        if node.name in used or node.op not in ("MakeTuple", "TupleGetItem", "Identity"):
            used.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def _changes_weights(model: Model) -> bool:
    """Then a `Load` takes a copy, which a later write leaves as it was."""
    for function in (model.main, *model.functions.values()):
        held = {*model.weights, *function.inputs}
        held |= {node.name for node in function.nodes if node.op == "Load"}
        for node in function.nodes:
            places = [place for place in written_places(node) if place < len(node.inputs)]
            if any(node.inputs[place] in held for place in places):
                return True
    return False


def simplified(model: Model) -> Model:
    """It must have nothing that is `unsupported`."""
    model = dataclasses.replace(model, constants={**model.constants, _NOTHING: None, _FIRST: 0})
    model.main = _without_monads(model.main, model)
    model.functions = {k: _without_monads(each, model) for k, each in model.functions.items()}
    copies = _changes_weights(model)
    model.main = _with_reads(model.main, model, copies)
    model.functions = {k: _with_reads(each, model, copies) for k, each in model.functions.items()}
    return model
