"""Safetensors files, with the metadata that MindSpore keeps in them."""

import logging
import stat
import zlib
from collections.abc import Callable
from pathlib import Path

import torch

from ms2torch.formats.files import Damaged, from_extra, replacing, unreadable
from ms2torch.formats.weights import Int4, Value, Weights, dense, raw_bytes
from ops_map.dtypes import INTEGERS

_ZEROS = memoryview(bytes(1 << 16))

_log = logging.getLogger("mindspore")


def _summed(name: str, tensor: torch.Tensor, crc: int) -> int:
    crc = zlib.crc32(name.encode(), crc)
    if tensor.ndim == 0 and tensor.dtype in INTEGERS and 0 <= (count := int(tensor)) < 1 << 31:
        # MindSpore sums `bytes(array)`, which for one whole number is that many zeros.
        for start in range(0, count, len(_ZEROS)):
            crc = zlib.crc32(_ZEROS[: count - start], crc)
        return crc
    return zlib.crc32(raw_bytes(tensor), crc)


def read(
    path: Path, *, wanted: Callable[[str], bool] = lambda name: True, crc: bool | None = None
) -> Weights:
    """A checksum is verified unless `crc` is False. If it is True, the lack of one is logged."""
    library = from_extra("safetensors")
    weights: Weights = {}
    try:
        with library.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            stored = None if crc is False else metadata.get("crc_num")
            found = 0
            for name in sorted(file.keys()):
                if stored is not None:
                    found = _summed(name, file.get_tensor(name), found)
                if wanted(name):
                    # The library maps the file, which may be changed while the tensor is in use.
                    tensor = file.get_tensor(name).clone()
                    weights[name] = Int4(tensor) if metadata.get(name) == "Int4" else tensor
        if stored not in (None, str(found)):
            raise Damaged("its checksum is wrong, so it has changed since it was saved")
    except (library.SafetensorError, Damaged) as error:
        raise unreadable(path, "a safetensors file", error) from None
    if crc and stored is None:
        _log.warning("'%s' has no checksum to verify.", path)
    return weights


def why_not_held(value: Value) -> str | None:
    if not isinstance(value, (torch.Tensor, Int4)):
        return "a safetensors file holds only tensors"
    if isinstance(value, torch.Tensor) and value.dtype == torch.complex128:
        return "a safetensors file has no complex128"
    return None


def write(
    path: Path,
    weights: Weights,
    *,
    crc: bool = False,
    framework: str = "pt",
    mode: int | None = None,
) -> None:
    library = from_extra("safetensors")
    metadata = {"format": framework}
    tensors: dict[str, torch.Tensor] = {}
    storages: set[int] = set()
    for name, value in sorted(weights.items()):
        if isinstance(value, Int4):
            metadata[name], value = "Int4", value.packed
        assert isinstance(value, torch.Tensor)
        tensor = dense(value)
        # The library refuses tensors that share memory, as tied weights do.
        storage = tensor.untyped_storage().data_ptr()
        tensors[name] = tensor.clone() if storage in storages else tensor
        storages.add(storage)
    if crc:
        found = 0
        for name, tensor in tensors.items():
            found = _summed(name, tensor, found)
        metadata["crc_num"] = str(found)
    with replacing(path, mode) as draft:
        mode = stat.S_IMODE(draft.stat().st_mode)
        try:
            from_extra("safetensors.torch").save_file(tensors, draft, metadata)
        except library.SafetensorError as error:
            raise OSError(str(error)) from None
        draft.chmod(mode)  # The library makes a file that only its owner can read.
