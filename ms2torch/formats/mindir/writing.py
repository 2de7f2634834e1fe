"""Writing a graph with no subgraphs as a MindIR file, in the form that MindSpore 2.10 writes."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ms2torch.formats.ckpt_encryption import Key, encrypted
from ms2torch.formats.files import replacing
from ms2torch.formats.mindir import messages, values
from ms2torch.formats.mindir.graphs import Model, TensorType
from ms2torch.formats.weights import raw_bytes

#: A key, or a function that encrypts bytes.
Encryption: TypeAlias = Key | Callable[[bytes], bytes] | None
#: As in MindSpore, weights that pass this many bytes go to a side file.
MOST_INSIDE = 1 << 30
#: A side file starts with its byte order, and each weight starts at a multiple of this.
_ALIGNMENT = 64
_GRAPH = "construct"


def _put_declared(info: Any, kind: Any) -> None:
    if isinstance(kind, TensorType) and kind.shape is not None:
        values.put_tensor(info.tensor.add(), *kind)
    else:
        values.put_type(info.attr_info, kind)


def _message(model: Model) -> Any:
    message = messages.Model(ir_version="1.1", producer_name="MindSpore", little_endian=True)
    message.model_version, message.mind_ir_version = model.version, 3
    graph, primitives = message.graph, dict[str, str]()
    graph.name = _GRAPH

    def full(name: str) -> str:
        """MindSpore takes a weight's name from after the first colon."""
        return f"{_GRAPH}:{model.weights[name].name}" if name in model.weights else f"%:{name}"

    for name, constant in model.constants.items():
        node = graph.node.add(name=full(name), output=[full(name)], op_type="Constant")
        values.put_value(node.attribute.add(name="value"), constant)
    for place, own in enumerate(model.main.nodes):
        if (key := f"{own.op}{own.attributes}") not in primitives:
            primitives[key] = f"{own.op}:{len(primitives)}"
            listed = message.primitives.add(name=primitives[key], op_type=own.op)
            listed.prim_type = messages.FUNCTION_FORM if own.is_function else 1
            for name, value in own.attributes.items():
                values.put_value(listed.attribute.add(name=name), value)
        node = graph.node.add(name=full(own.name), op_type=f"REF::{primitives[key]}")
        node.domain = f"Default/{own.op}-op{place}"
        node.input.extend(map(full, own.inputs))
        node.output.append(node.name)
        values.put_type(node.attribute.add(name="shape"), own.type)
    for name, weight in model.weights.items():
        tensor = graph.parameter.add(name=full(name), ref_key=weight.name)
        values.put_tensor(tensor, weight.values.dtype, weight.values.shape)
    for name, kind in model.main.inputs.items():
        _put_declared(graph.input.add(name=full(name)), kind)
    _put_declared(graph.output.add(name=full(model.main.output)), model.main.type)
    return message


def _side_file(model: Model, message: Any, location: str) -> Iterator[bytes | memoryview]:
    yield b"\x01".ljust(offset := _ALIGNMENT, b"\0")
    for weight, tensor in zip(model.weights.values(), message.graph.parameter, strict=True):
        data, place = raw_bytes(weight.values), tensor.external_data
        place.location, place.offset, place.length = location, offset, len(data)
        yield data
        yield (padding := bytes(-len(data) % _ALIGNMENT))
        offset += len(data) + len(padding)


def _put(draft: Path, pieces: Iterable[bytes | memoryview], key: Encryption) -> None:
    if key is not None:
        pieces = encrypted(pieces, key) if isinstance(key, Key) else [key(b"".join(pieces))]
    with draft.open("wb") as file:
        file.writelines(pieces)


def write(path: Path, model: Model, key: Encryption = None) -> Path:
    """The result is the file to load: NAME_graph.mindir, if NAME_variables holds the weights."""
    message, stem = _message(model), path.name.removesuffix(".mindir")
    with contextlib.ExitStack() as drafts:
        if sum(weight.values.nbytes for weight in model.weights.values()) > MOST_INSIDE:
            path, location = path.with_name(f"{stem}_graph.mindir"), f"{stem}_variables/data_0"
            (side := path.parent / location).parent.mkdir(exist_ok=True)
            _put(drafts.enter_context(replacing(side)), _side_file(model, message, location), key)
        else:
            for weight, tensor in zip(model.weights.values(), message.graph.parameter, strict=True):
                tensor.raw_data = bytes(raw_bytes(weight.values))
        _put(drafts.enter_context(replacing(path)), [message.SerializeToString()], key)
    return path
