"""`export` and `load`. MindIR and AIR are MindSpore's own, so a torch.export program stands in."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch

from ms2torch.bridge import from_torch, to_torch
from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.formats import exported
from ms2torch.formats.ckpt_encryption import Key
from ms2torch.formats.files import Damaged, from_extra, replacing
from ms2torch.mindir import loading
from ops_map.environment import current_device
from ops_map.generations import is_before

__all__ = ["export", "load"]


class _Function(Cell):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(auto_prefix=False)
        self.function = function

    def construct(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def _program(net: Cell, inputs: tuple[Any, ...], *, infers: bool) -> torch.export.ExportedProgram:
    cell = net if isinstance(net, Cell) else _Function(net)
    modes = [(part, part.training) for _, part in cell.cells_and_names()]
    try:
        module = to_torch(cell.set_train(False) if infers else cell)
        with torch.no_grad():
            return torch.export.export(module, to_torch(inputs), strict=False)
    except torch.fx.experimental.symbolic_shapes.GuardOnDataDependentSymNode as error:
        raise located(
            NotImplementedError,
            "export: the network branches on a Tensor's value, which a file cannot hold.\n"
            "Choose between the results with ops.select.",
        ) from error
    finally:
        for part, training in modes:
            part.add_flags(training=training)


def export(
    net: Cell,
    *inputs: Nested,
    file_name: str | os.PathLike[str],
    file_format: str | None = None,
    **kwargs: object,
) -> None:
    """ONNX and AIR are for inference; MINDIR keeps the network's mode."""
    formats = Literal["AIR", "GEIR", "MINDIR", "ONNX"]
    chosen = file_format or ("AIR" if is_before("default_mode") else "")
    chosen = argument("export", "file_format", chosen, formats).replace("GEIR", "AIR")
    for name in [name for name, value in kwargs.items() if value is not None]:
        raise located(NotImplementedError, f"export: {name!r} is not supported by ms2torch.")
    path = Path(argument("export", "file_name", file_name, str | os.PathLike))
    suffix = f".{chosen.lower()}"
    path = path if path.name.endswith(suffix) else path.with_name(path.name + suffix)
    if chosen == "ONNX":
        from_extra("onnxscript", "onnx")
    else:
        notices.substitute(
            f"{chosen} is MindSpore's own format",
            f"wrote {path.name} as a torch.export program, which MindSpore cannot read",
            "For other runtimes, use file_format='ONNX'.",
        )
    program = _program(net, inputs, infers=chosen != "MINDIR")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        if chosen == "ONNX":
            converted: Any = torch.onnx.export(program, dynamo=True, verbose=False)
            file.write(converted.model_proto.SerializeToString())
        else:
            torch.export.save(program, file)


def _key(owner: str, prefix: str, given: dict[str, Any]) -> Any:
    """A Key, or the program's own cipher with its key bound. Any other keyword is refused."""
    secret, mode = given.pop(f"{prefix}_key", None), given.pop(f"{prefix}_mode", None)
    for name in [name for name, value in given.items() if value not in (None, False)]:
        raise located(NotImplementedError, f"{owner}: {name!r} is not supported by ms2torch.")
    if secret is None:
        return None
    argument(owner, f"{prefix}_key", secret, bytes)
    if callable(mode):
        return lambda data: mode(str(data) if isinstance(data, Path) else data, secret)
    return Key(secret, argument(owner, f"{prefix}_mode", mode or "AES-GCM", str))


def load(file_name: str | os.PathLike[str], **kwargs: object) -> Cell:
    """A MindIR file, or a `torch.export` program, for `nn.GraphCell`. It runs no code from it."""
    path = Path(argument("load", "file_name", file_name, str | os.PathLike))
    key = _key("load", "dec", kwargs)
    if not path.is_file():
        raise located(ValueError, f"load: the file '{path}' does not exist.")
    if not exported.is_archive(path):
        return loading.graph_in(path, key)
    try:
        module = exported.read(path).module()
    except Damaged as error:
        raise located(
            ValueError, f"'{path}' cannot be loaded: {error}.\nExport it again."
        ) from None
    # Its mode was fixed when it was exported, and torch refuses to set one.
    del module.train, module.eval
    return from_torch(module.to(current_device()))
