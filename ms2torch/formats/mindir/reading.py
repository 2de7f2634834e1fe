"""Reading a MindIR file of any release, and the side files that hold a large model's weights."""

import graphlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from ms2torch.formats.ckpt_encryption import Key, decrypted
from ms2torch.formats.files import Damaged, unreadable
from ms2torch.formats.mindir import messages, values
from ms2torch.formats.mindir.graphs import Function, Model, Monad, Node, Weight
from ms2torch.formats.mindir.values import text
from ms2torch.formats.stored import Lazy

#: A key, or a function that gives a file's plain text.
Decryption: TypeAlias = Key | Callable[[Path], bytes] | None
#: protobuf's limit. MindSpore puts the weights in side files once they pass 1 GiB.
_LARGEST = 2 << 30
_REFERENCE = "REF::"


def _content(path: Path, key: Decryption) -> bytes:
    if not isinstance(key, Key):
        return path.read_bytes() if key is None else key(path)
    with path.open("rb") as file:
        return decrypted(file, path.stat().st_size, key).read()


def _parsed(kind: Any, path: Path, key: Decryption) -> Any:
    if path.stat().st_size > _LARGEST:
        raise Damaged("it is larger than 2 GiB, which no protobuf message is")
    try:
        return kind.FromString(_content(path, key))
    except (messages.DecodeError, UnicodeDecodeError):
        raise Damaged("it does not parse") from None


class _SideFiles:
    def __init__(self, model: Path, key: Decryption) -> None:
        self._model, self._key = model, key
        self._plain: tuple[Path, bytes] | None = None
        self._taken: dict[Path, int] = {}

    def _path(self, location: str) -> Path:
        folder = Path(os.path.realpath(self._model.parent))
        path = None if "\0" in location else Path(os.path.realpath(folder / location))
        if path is None or not path.is_relative_to(folder):
            raise Damaged(f"its side file {location!r} is outside its own folder")
        if not os.path.isfile(path):
            raise Damaged(f"its side file {location!r} is missing")
        return path

    def part(self, place: Any) -> bytes:
        location = text(place.location)
        path, end = self._path(location), place.offset + place.length
        if self._key is not None and (self._plain is None or self._plain[0] != path):
            self._plain = path, _content(path, self._key)
        size = path.stat().st_size if self._plain is None else len(self._plain[1])
        self._taken[path] = self._taken.get(path, 0) + place.length
        if min(place.offset, place.length) < 0 or max(end, self._taken[path]) > size:
            raise Damaged(f"its side file {location!r} has {size} bytes, fewer than it needs")
        if self._plain is not None:
            return self._plain[1][place.offset : end]
        with path.open("rb") as file:
            file.seek(place.offset)
            return file.read(place.length)

    def whole_weights(self) -> list[Any]:
        """Up to 1.5, NAME_graph.mindir has none. Each file of NAME_variables is a graph of some."""
        name = self._model.name.removesuffix("_graph.mindir") + "_variables"
        names = sorted(path.name for path in (self._model.parent / name).glob("data_*"))
        graphs = (_parsed(messages.Graph, self._path(f"{name}/{n}"), self._key) for n in names)
        return [tensor for graph in graphs for tensor in graph.parameter]


def _weights(graph: Any, side_files: _SideFiles) -> dict[str, Weight]:
    if graph.map_parameter:
        raise Damaged("it has a MapParameter, which is not supported")
    found, names = {}, set()
    for tensor in graph.parameter or side_files.whole_weights():
        is_apart = tensor.HasField("external_data")
        content = side_files.part(tensor.external_data) if is_apart else tensor.raw_data
        name = text(tensor.ref_key) or text(tensor.name).split(":", 1)[-1]
        if name in names or not name:
            raise Damaged(f"two of its weights are named {name!r}, or one has no name")
        names.add(name)
        found[text(tensor.name)] = Weight(name, values.tensor_of(tensor, content))
    return found


def _declared_type(info: Any) -> Any:
    if "Monad" in text(info.denotation):
        return Monad()
    return values.tensor_type(info.tensor[0]) if info.tensor else values.type_of(info.attr_info)


def _attributes(listed: Any) -> dict[str, Any]:
    return {text(attribute.name): values.value_of(attribute) for attribute in listed}


def _node(message: Any, primitives: dict[str, Node]) -> Node:
    """Up to 1.5 a node holds its primitive's attributes. Later it refers to a table."""
    name, op = text(message.output[0]), text(message.op_type)
    inputs, kind, own = tuple(map(text, message.input)), None, []
    for attribute in message.attribute:
        is_type = attribute.name == "shape" and op.startswith(_REFERENCE)
        if is_type or text(attribute.ref_attr_name).startswith("shape:"):
            kind = values.type_of(attribute)
        else:
            own.append(attribute)
    if not op.startswith(_REFERENCE):
        return Node(name, op, inputs, kind, _attributes(own))
    if (target := op.removeprefix(_REFERENCE)) in primitives:
        return primitives[target]._replace(name=name, inputs=inputs, type=kind)
    return Node(name, "call", (target, *inputs), kind)


def _function(graph: Any, primitives: dict[str, Node], constants: dict[str, Any]) -> Function:
    nodes = []
    for message in graph.node:
        if len(message.output) != 1:
            raise Damaged(f"its node {text(message.name)!r} has {len(message.output)} outputs")
        if message.op_type == "Constant" and message.attribute:
            constants[text(message.output[0])] = values.value_of(message.attribute[0])
        else:
            nodes.append(_node(message, primitives))
    if len(graph.output) != 1:
        raise Damaged("it is cut short, or has a graph with no output")
    inputs = {text(info.name): _declared_type(info) for info in graph.input}
    output = text(graph.output[0].name)
    kind = next((node.type for node in nodes if node.name == output), None)
    return Function(inputs, nodes, output, kind or _declared_type(graph.output[0]))


def _check_order(model: Model) -> None:
    shared = model.constants.keys() | model.weights.keys() | model.functions.keys()
    always_called = {}
    for name, function in {"": model.main, **model.functions}.items():
        known, own = set(function.inputs), {node.name for node in function.nodes}
        for node in [*function.nodes, Node("", "Return", (function.output,))]:
            for used in [each for each in node.inputs if each not in known and each not in shared]:
                if used in own:
                    raise Damaged(f"it has a cycle: {used!r} is used before it is computed")
                raise Damaged(f"it is cut short, or uses {used!r}, which it does not hold")
            if node.name in known or node.name in shared:
                raise Damaged(f"two of its values are named {node.name!r}")
            known.add(node.name)
        always_called[name] = [node.inputs[0] for node in function.nodes if node.op == "call"]
    try:
        graphlib.TopologicalSorter(always_called).prepare()
    except graphlib.CycleError as cycle:
        raise Damaged(f"it has a cycle: {cycle.args[1][0]!r} always calls itself") from None


def _model(path: Path, key: Decryption) -> Model:
    message = _parsed(messages.Model, path, key)
    if not message.HasField("graph"):
        raise Damaged("it holds no graph")
    if message.HasField("little_endian") and not message.little_endian:
        raise Damaged("it was written on a big-endian machine")
    primitives = {
        text(each.name): Node(
            "",
            text(each.op_type),
            (),
            attributes=_attributes(each.attribute),
            is_function=each.prim_type == messages.FUNCTION_FORM,
        )
        for each in message.primitives
    }
    constants: dict[str, Any] = {}
    main = _function(message.graph, primitives, constants)
    functions = {text(g.name): _function(g, primitives, constants) for g in message.functions}
    weights = _weights(message.graph, _SideFiles(path, key))
    model = Model(main, text(message.model_version), functions, constants, weights)
    _check_order(model)
    return model


def read(path: Path, key: Decryption = None) -> Model:
    try:
        return _model(path, key)
    except Damaged as error:
        if key is None:
            raise unreadable(path, "a MindIR file", error) from None
        way_out = "Check dec_key and dec_mode. If it is damaged, download or export it again."
        raise unreadable(path, "an encrypted file", error, way_out) from None


def open_weights(path: Path) -> Lazy:
    return dict(read(path).weights.values())
