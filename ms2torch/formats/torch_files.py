"""Files of `torch.save`. Reading one never runs code."""

import pickle
import re
import struct
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import torch

from ms2torch.formats import torch_objects
from ms2torch.formats.files import Damaged, replacing, unreadable
from ms2torch.formats.stored import Lazy, Stored, as_stored, in_file
from ms2torch.formats.weights import Value, raw_bytes
from ops_map import torch_private

#: A smaller file is read whole.
_SMALL = 1 << 20


def _leaves(value: object, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, f"{name}.{key}" if name else str(key))
    else:
        yield name, value


def _in_archive(path: Path, outline: torch.Tensor, offset: int) -> Stored:
    """The tensor that this one, which has no data, describes."""
    size, shape, strides = outline.element_size(), outline.shape, outline.stride()
    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    count = last + 1 if outline.numel() else 0
    span = in_file(
        path,
        [(offset + int(outline.storage_offset()) * size, count * size)],
        outline.dtype,
        [count],
    )
    if outline.is_contiguous():
        return span.reshape(shape)
    return Stored(
        span.dtype, tuple(shape), lambda: [raw_bytes(span.load().as_strided(shape, strides))]
    )


def _as_value(path: Path, name: str, leaf: object) -> Value | Stored:
    if isinstance(leaf, torch_objects.Array) and leaf.values is not None:
        return torch.from_numpy(leaf.values.copy())
    if isinstance(leaf, torch.Tensor):
        if (offset := torch_private.place_in_checkpoint(leaf)) is not None:
            return _in_archive(path, leaf, offset)
        if leaf.is_quantized or leaf.is_meta:
            raise Damaged(f"{name!r} is a quantized tensor, or one with no data")
        return leaf.detach().to_dense()
    if isinstance(leaf, float):
        return torch.tensor(leaf, dtype=torch.float64)
    if isinstance(leaf, int) and leaf.bit_length() < 64:
        return torch.tensor(leaf)
    return leaf if isinstance(leaf, str) else repr(leaf)


def _loaded(path: Path, file: BinaryIO) -> Any:
    """A large archive's tensors are given with no data, if each lies in it as it is."""
    is_archive = file.read(4) == b"PK\x03\x04"
    needed: list[str] = []
    while True:
        stand_ins = [(torch_objects.stand_in(name), name) for name in needed]
        try:
            with torch.serialization.safe_globals(stand_ins):  # type: ignore[arg-type]
                if is_archive and path.stat().st_size > _SMALL and _is_plain(file):
                    file.seek(0)
                    outline = torch.load(file, map_location="meta", weights_only=True)
                    tensors = [x for _, x in _leaves(outline, "") if isinstance(x, torch.Tensor)]
                    if None not in map(torch_private.place_in_checkpoint, tensors):
                        return outline
                file.seek(0)
                return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            wanted = re.search(r"GLOBAL (\S+)", str(error))
            name = wanted and (wanted[1] if "." in wanted[1] else f"builtins.{wanted[1]}")
            if not name or name in needed or torch_objects.stand_in(name) is None:
                raise
            needed.append(name)


def _is_plain(file: BinaryIO) -> bool:
    with zipfile.ZipFile(file) as archive:
        orders = [archive.read(name) for name in archive.namelist() if name.endswith("/byteorder")]
        return b"big" not in orders and not any(part.compress_type for part in archive.infolist())


def open_lazily(path: Path) -> Lazy:
    """Nested dicts and lists give dotted names. Numbers become tensors, and other leaves text."""
    with path.open("rb") as file:
        try:
            saved = _loaded(path, file)
        except Exception as error:  # A damaged file may raise nearly anything.
            wanted = re.search(r"GLOBAL (\S+)", str(error))
            if isinstance(error, pickle.UnpicklingError) and wanted:
                raise ValueError(
                    f"'{path}' holds more than weights: to load {wanted[1]} would run code.\n"
                    "If you trust it, load it yourself, and save only its state_dict()."
                ) from None
            problem = str(error).partition(". ")[0].strip() or "it is cut short"
            raise unreadable(path, "a PyTorch file", problem) from None
    weights: Lazy = {}
    try:
        if not isinstance(saved, Mapping):
            raise Damaged(f"it holds a {type(saved).__name__}, not a dict")
        for name, leaf in _leaves(saved, ""):
            if name in weights:
                raise Damaged(f"two of its values would be named {name!r}")
            weights[name] = _as_value(path, name, leaf)
    except (Damaged, RecursionError) as error:
        raise unreadable(path, "a PyTorch file", error, "Save a plain state_dict().") from None
    return weights


def why_not_held(value: Value | Stored) -> str | None:
    return None if isinstance(value, (torch.Tensor, Stored, str)) else "PyTorch has no such type"


def write(path: Path, weights: dict[str, Any]) -> None:
    """torch writes the archive with no data. Its tensors are numbered in order, and are filled."""
    tensors = {k: as_stored(v) for k, v in weights.items() if not isinstance(v, str)}
    blanks = {name: torch.empty(own.shape, dtype=own.dtype) for name, own in tensors.items()}
    contents = {f"data/{number}": own for number, own in enumerate(tensors.values())}
    with replacing(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as outline:
        with torch.serialization.skip_data():
            torch.save(weights | blanks, outline)
        with zipfile.ZipFile(outline) as given, zipfile.ZipFile(draft, "w") as archive:
            for name in given.namelist():
                part = name.partition("/")[2]
                if part in (".format_version", ".storage_alignment"):
                    continue  # They promise offsets that only torch's own writer keeps.
                entry = zipfile.ZipInfo(name)
                # A mapped tensor must be aligned. The header has 30 bytes, and zip64's field 20.
                gap = -(archive.start_dir + 30 + len(name.encode()) + 20 + 4) % 64
                entry.extra = struct.pack("<2sH", b"FB", gap) + bytes(gap)
                with archive.open(entry, "w", force_zip64=True) as file:
                    file.writelines(
                        contents[part].pieces() if part in contents else [given.read(name)]
                    )
