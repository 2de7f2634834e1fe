"""Writing a network as a file: MINDIR, ONNX, or PT2, which is a `torch.export` program."""

from pathlib import Path
from typing import Any

import torch

from ms2torch.core.errors import located
from ms2torch.formats.files import from_extra, replacing
from ms2torch.formats.mindir import writing
from ms2torch.mindir import tracing
from ms2torch.mindir.lowering import programs
from ms2torch.mindir.lowering.builder import Unwritable


def _save_mindir(made: tracing.Traced, path: Path, key: writing.Encryption) -> None:
    try:
        model = programs.as_model(*made)
    except Unwritable as error:
        raise located(
            NotImplementedError,
            f"export: the network needs {error}, which ms2torch cannot write as MindSpore's "
            "primitives.\nTry file_format='ONNX' or 'PT2'.",
        ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    writing.write(path, model, key)


def _without_places(program: torch.export.ExportedProgram) -> torch.export.ExportedProgram:
    """A node's stack has this machine's paths."""
    graphs = [part.graph for part in program.graph_module.modules() if hasattr(part, "graph")]
    for node in [node for graph in graphs for node in graph.nodes]:
        node.meta.pop("stack_trace", None)
    return program


def save(net: Any, inputs: tuple[Any, ...], path: Path, file_format: str, key: Any = None) -> None:
    if file_format == "ONNX":
        from_extra("onnxscript", "onnx")
    made = tracing.traced(net, inputs, infers=file_format == "ONNX")
    if file_format == "MINDIR":
        _save_mindir(made, path, key)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        if file_format == "PT2":
            torch.export.save(_without_places(made.program), file)
            return
        converted: Any = torch.onnx.export(made.program, dynamo=True, verbose=False)
        from_extra("onnx_ir.passes.common", "onnx").ClearMetadataAndDocStringPass()(converted.model)
        file.write(converted.model_proto.SerializeToString())
