"""Safetensors files, with the metadata that MindSpore keeps in them.

The library checks a header. It keeps all tensors in memory to read or write them, so that is done
here.
"""

import json
import logging
import struct
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from ms2torch.formats.files import Damaged, from_extra, replacing, unreadable
from ms2torch.formats.stored import Lazy, Stored, as_stored, in_file, loaded
from ms2torch.formats.weights import Int4, Value, Weights
from ops_map.dtypes import INTEGERS

_ZEROS = memoryview(bytes(1 << 16))
_LENGTH = struct.Struct("<Q")
#: safetensors' names for dtypes.
_CODES = {
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{k[0].upper()}{bits}": f"{k}{bits}" for bits in (8, 16, 32, 64) for k in ("int", "uint")},
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
}
_DTYPES = {code: getattr(torch, name) for code, name in _CODES.items()}

_log = logging.getLogger("mindspore")


def _tensor(value: Any) -> Stored:
    return as_stored(value.packed if isinstance(value, Int4) else value)


def _checksum(weights: Mapping[str, Any]) -> str:
    crc = 0
    for name in sorted(weights):
        tensor, crc = _tensor(weights[name]), zlib.crc32(name.encode(), crc)
        count = int(tensor.load()) if not tensor.shape and tensor.dtype in INTEGERS else -1
        # MindSpore sums `bytes(array)`, which for one whole number is that many zeros.
        zeros = (_ZEROS[: count - start] for start in range(0, count, len(_ZEROS)))
        for piece in zeros if 0 <= count < 1 << 31 else tensor.pieces():
            crc = zlib.crc32(piece, crc)
    return str(crc)


def open_lazily(path: Path, crc: bool | None = None) -> Lazy:
    """A checksum is verified unless `crc` is False. If it is True, the lack of one is logged."""
    library = from_extra("safetensors")
    found: Lazy = {}
    try:
        with library.safe_open(path, framework="pt") as checked, path.open("rb") as file:
            [size] = _LENGTH.unpack(file.read(_LENGTH.size))
            header, metadata = json.loads(file.read(size)), checked.metadata() or {}
            for name in sorted(checked.keys()):
                start, end = header[name]["data_offsets"]
                if (dtype := _DTYPES.get(header[name]["dtype"])) is None:
                    raise Damaged(f"{name!r} has the unknown type {header[name]['dtype']}")
                extent = _LENGTH.size + size + start, end - start
                own = in_file(path, [extent], dtype, header[name]["shape"])
                found[name] = Int4(own.load()) if metadata.get(name) == "Int4" else own
        stored = None if crc is False else metadata.get("crc_num")
        if stored is not None and stored != _checksum(found):
            raise Damaged("its checksum is wrong, so it has changed since it was saved")
    except (library.SafetensorError, Damaged) as error:
        raise unreadable(path, "a safetensors file", error) from None
    if crc and stored is None:
        _log.warning("'%s' has no checksum to verify.", path)
    return found


def read(
    path: Path, *, wanted: Callable[[str], bool] = lambda name: True, crc: bool | None = None
) -> Weights:
    return {name: loaded(value) for name, value in open_lazily(path, crc).items() if wanted(name)}


def why_not_held(value: Value | Stored) -> str | None:
    if not isinstance(value, (torch.Tensor, Stored, Int4)):
        return "a safetensors file holds only tensors"
    if (dtype := _tensor(value).dtype) not in _DTYPES.values():
        return f"a safetensors file has no {str(dtype).removeprefix('torch.')}"
    return None


def write(
    path: Path,
    weights: Mapping[str, Value | Stored],
    *,
    crc: bool = False,
    framework: str = "pt",
    mode: int | None = None,
) -> None:
    """The widest dtypes come first, which aligns every tensor."""
    metadata = {name: "Int4" for name, value in weights.items() if isinstance(value, Int4)}
    metadata |= {"format": framework} | ({"crc_num": _checksum(weights)} if crc else {})
    tensors = {name: _tensor(value) for name, value in weights.items()}
    names = sorted(tensors, key=lambda name: (-tensors[name].dtype.itemsize, name))
    header: dict[str, Any] = {"__metadata__": metadata}
    codes, end = {dtype: code for code, dtype in _DTYPES.items()}, 0
    for name in names:
        if name in header:
            raise ValueError(f"a safetensors file cannot hold a tensor named {name!r}.")
        dtype, shape, _ = tensors[name]
        offsets = [end, end := end + tensors[name].nbytes]
        header[name] = {"dtype": codes[dtype], "shape": shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path, mode) as draft, draft.open("wb") as file:
        file.write(_LENGTH.pack(len(text)) + text)
        for name in names:
            file.writelines(tensors[name].pieces())
