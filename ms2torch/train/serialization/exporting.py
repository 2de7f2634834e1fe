"""`export` and `load`."""

import os
from pathlib import Path
from typing import Any, Literal

from ms2torch.bridge import from_torch
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.formats import exported
from ms2torch.formats.ckpt_encryption import Key
from ms2torch.formats.files import Damaged
from ops_map.environment import current_device
from ops_map.generations import is_before

__all__ = ["export", "load"]


def export(
    net: Cell,
    *inputs: Nested,
    file_name: str | os.PathLike[str],
    file_format: str | None = None,
    **kwargs: object,
) -> None:
    """ONNX is for inference. MINDIR, and PT2 for `torch.export`, keep the network's mode."""
    formats = Literal["AIR", "GEIR", "MINDIR", "ONNX", "PT2"]
    chosen = file_format or ("AIR" if is_before("default_mode") else "")
    chosen = argument("export", "file_format", chosen, formats)
    if chosen in ("AIR", "GEIR"):
        raise located(
            NotImplementedError,
            "export: only Ascend's own tools can write AIR.\n"
            "Pass file_format='ONNX', which Ascend's ATC converts too, or 'MINDIR'.",
        )
    key = _key("export", "enc", kwargs)
    if key is not None and chosen != "MINDIR":
        raise located(NotImplementedError, f"export: 'enc_key' is for MINDIR, not for {chosen}.")
    path = Path(argument("export", "file_name", file_name, str | os.PathLike))
    suffix = f".{chosen.lower()}"
    path = path if path.name.endswith(suffix) else path.with_name(path.name + suffix)
    from ms2torch.mindir import saving  # protobuf and torch.export are slow to import.

    saving.save(net, inputs, path, chosen, key)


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
        from ms2torch.mindir import loading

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
