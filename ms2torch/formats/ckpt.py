"""MindSpore's .ckpt files.

A file is one protobuf message with one repeated field. It is handled a record at a time, which
keeps memory low and avoids protobuf's limit of 2 GB on a message.
"""

import importlib
import logging
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

from ms2torch.formats.ckpt_encryption import Key, decrypted, encrypted
from ms2torch.formats.files import Damaged, replacing, unreadable
from ms2torch.formats.stored import Stored, as_stored
from ms2torch.formats.weights import Int4, Value, Weights
from ops_map.dtypes import NAMES

#: A larger tensor spans several records.
RECORD_BYTES = 512 << 20
#: The name and the type of the record in which some releases keep their random state.
RANDOM_STATE = "random_op"

DTYPES = {**{name: dtype for dtype, name in NAMES.items()}, "Int4": torch.int8}
_CRC_MARK, _CRC_BYTES = b"crc_num", 10
TRAILER_BYTES = len(_CRC_MARK) + _CRC_BYTES

_log = logging.getLogger("mindspore")


def _messages() -> Any:
    """protobuf is slow to import, so it waits for the first checkpoint."""
    return importlib.import_module("ms2torch.formats.ckpt_messages")


def _field_start(number: int, length: int) -> bytes:
    """What precedes `length` bytes in a protobuf field."""
    start = bytearray([number << 3 | 2])
    while length > 0x7F:
        start.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*start, length])


class Records:
    """Cuts a stream of at most `size` bytes into records, and checks what follows the last."""

    def __init__(self, stream: BinaryIO, size: int, *, summed: bool) -> None:
        self.stream = stream
        self.left = size
        self.summed = summed
        self.crc = 0
        self.stored_crc: int | None = None

    def _take(self, count: int) -> bytes:
        data = self.stream.read(count) if count <= self.left else b""
        if len(data) < count:
            raise Damaged(f"it is cut short, where a record needs {count} more bytes")
        return self._counted(data)

    def _counted(self, data: bytes) -> bytes:
        self.left -= len(data)
        if self.summed:
            self.crc = zlib.crc32(data, self.crc)
        return data

    def number(self) -> int:
        length = 0
        for shift in range(0, 70, 7):
            [byte] = self._take(1)
            length |= (byte & 0x7F) << shift
            if byte < 0x80:
                return length
        raise Damaged("the length of a record is not a number")

    def next(self) -> Any:
        """The next record, or None at the end."""
        first = self.stream.read(1)
        if first == b"\n":
            self._counted(first)
            try:
                record = _messages().Record.FromString(self._take(self.number()))
            except (_messages().DecodeError, UnicodeDecodeError):
                raise Damaged("a record does not parse") from None
            if not (record.IsInitialized() and isinstance(record.tag, str)):
                raise Damaged("a record lacks its name, its type or its data")
            return record
        if first:
            trailer = first + self.stream.read(TRAILER_BYTES)
            if trailer[:-_CRC_BYTES] != _CRC_MARK:
                raise Damaged("it has bytes that are neither a record nor a checksum")
            self.stored_crc = int.from_bytes(trailer[-_CRC_BYTES:], "big")
        return None


class _Pieces:
    """One tensor, as its records arrive."""

    def __init__(self, name: str, kind: str, dims: list[int], content: bytes, left: int) -> None:
        if kind not in DTYPES:
            raise Damaged(f"{name!r} has the unknown type {kind!r}")
        self.name, self.kind, self.dims = name, kind, dims
        # Up to 2.2, a scalar is written with the dims [0].
        self.shape = () if dims == [0] and content else tuple(dims)
        size = math.prod(self.shape) * DTYPES[kind].itemsize
        if min(dims, default=0) < 0 or math.prod(filter(None, dims)) >> 63:
            raise Damaged(f"{name!r} has the impossible shape {self.shape}")
        if size > len(content) + left:
            raise Damaged(f"it is cut short: {name!r} has shape {self.shape}, of {size} bytes")
        self.data = np.empty(size, np.uint8)
        self.filled = 0

    def add(self, content: bytes) -> None:
        end = self.filled + len(content)
        if end > self.data.size:
            raise Damaged(f"{self.name!r} has more data than its shape {self.shape} holds")
        self.data[self.filled : end] = np.frombuffer(content, np.uint8)
        self.filled = end

    def value(self) -> Value:
        if self.filled < self.data.size:
            raise Damaged(f"{self.name!r} has only {self.filled} of its {self.data.size} bytes")
        dtype = DTYPES[self.kind]
        flat = (
            torch.from_numpy(self.data).view(dtype) if self.filled else torch.empty(0, dtype=dtype)
        )
        tensor = flat.reshape(self.shape)
        return Int4(tensor) if self.kind == "Int4" else tensor


def _map_arrays(message: Any, earlier: object) -> list[np.ndarray]:
    """A map parameter's keys, values and states, after those of its earlier records."""
    try:
        arrays = [
            np.frombuffer(part.tensor_content, part.tensor_type).reshape(part.dims).copy()
            for part in message.tensor
        ]
        if isinstance(earlier, list):
            return [np.concatenate(pair) for pair in zip(earlier, arrays, strict=True)]
    except (TypeError, ValueError, SyntaxError) as error:
        raise Damaged(f"a map parameter does not parse ({error})") from None
    return arrays


def _text(content: bytes) -> str:
    try:
        return content.decode("utf-32-le", "surrogatepass").rstrip("\0")
    except UnicodeDecodeError:
        raise Damaged("a string is not UTF-32") from None


def values_in(
    records: Records, wanted: Callable[[str], bool], may_be_empty: bool = False
) -> Weights:
    found: dict[str, Any] = {}
    previous = None
    while (record := records.next()) is not None:
        name = record.tag
        earlier = found.get(name) if name == previous else None
        previous = name
        if not wanted(name):
            continue
        if record.HasField("maptensor"):
            found[name] = _map_arrays(record.maptensor, earlier)
            continue
        kind, dims = record.tensor.tensor_type, list(record.tensor.dims)
        content = record.tensor.tensor_content
        del record  # It holds a second copy of the content.
        if RANDOM_STATE in (name, kind) and kind not in DTYPES:
            found[name] = content
        elif kind == "str":
            found[name] = _text(content)
        else:
            if not isinstance(earlier, _Pieces):
                found[name] = _Pieces(name, kind, dims, content, records.left)
            elif (earlier.kind, earlier.dims) != (kind, dims):
                raise Damaged(f"the records of {name!r} disagree about its type or shape")
            found[name].add(content)
        del content
    if previous is None and not may_be_empty:
        raise Damaged("it has no records")
    return {name: v.value() if isinstance(v, _Pieces) else v for name, v in found.items()}


def read(
    path: Path,
    *,
    wanted: Callable[[str], bool] = lambda name: True,
    key: Key | None = None,
    crc: bool | None = None,
) -> Weights:
    """A checksum is verified unless `crc` is False. If it is True, the lack of one is logged."""
    size = path.stat().st_size
    with path.open("rb") as file:
        stream = file if key is None else decrypted(file, size, key)
        records = Records(stream, size, summed=crc is not False)
        try:
            weights = values_in(records, wanted)
            if records.summed and records.stored_crc not in (None, records.crc):
                raise Damaged("its checksum is wrong, so it has changed since it was saved")
        except Damaged as error:
            if key is None:
                raise unreadable(path, "a MindSpore checkpoint", error) from None
            way_out = "Check dec_key and dec_mode. If it is damaged, download or save it again."
            raise unreadable(path, "an encrypted file", error, way_out) from None
    if crc and records.stored_crc is None:
        _log.warning("'%s' has no checksum to verify.", path)
    return weights


def _tensor_record(
    name: str, kind: str, dims: object, content: Any
) -> Iterator[bytes | memoryview]:
    yield _record_start(name, kind, dims, len(content))
    yield content


def _record_start(name: str, kind: str, dims: object, size: int) -> bytes:
    """The content is the record's last field, so it goes to the file without being copied."""
    tensor = _messages().TensorProto(dims=dims, tensor_type=kind).SerializePartialToString()
    tensor += _field_start(3, size)
    record = (
        _messages().Record(tag=name).SerializeToString()
        + _field_start(2, len(tensor) + size)
        + tensor
    )
    return _field_start(1, len(record) + size) + record


def _records_of(name: str, value: Value | Stored) -> Iterator[bytes | memoryview]:
    if isinstance(value, str):
        # MindSpore reads text as a NumPy string, which has at least one character.
        content = (value or "\0").encode("utf-32-le", "surrogatepass")
        yield from _tensor_record(name, "str", [0], content)
    elif isinstance(value, bytes):
        yield from _tensor_record(name, RANDOM_STATE, [0], value)
    elif isinstance(value, list):
        parts = [
            _messages().TensorProto(
                dims=a.shape, tensor_type=a.dtype.name, tensor_content=a.tobytes()
            )
            for a in value
        ]
        record = _messages().Record(tag=name, maptensor={"tensor": parts}).SerializeToString()
        yield _field_start(1, len(record)) + record
    else:
        tensor = as_stored(value.packed if isinstance(value, Int4) else value)
        kind, done = "Int4" if isinstance(value, Int4) else NAMES[tensor.dtype], 0
        for whole in tensor.pieces():
            rest = memoryview(whole)
            while rest:
                if not done % RECORD_BYTES:
                    size = min(RECORD_BYTES, tensor.nbytes - done)
                    yield _record_start(name, kind, tensor.shape, size)
                yield (piece := rest[: RECORD_BYTES - done % RECORD_BYTES])
                rest, done = rest[len(piece) :], done + len(piece)


def as_message(weights: Weights) -> Any:
    """It is parsed a value at a time, which avoids the limit on a message's size."""
    message = _messages().Checkpoint()
    for name, value in weights.items():
        message.MergeFromString(b"".join(_records_of(name, value)))
    return message


def _with_checksum(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    crc = 0
    for piece in pieces:
        crc = zlib.crc32(piece, crc)
        yield piece
    yield _CRC_MARK + crc.to_bytes(_CRC_BYTES, "big")


def why_not_held(value: Value | Stored) -> str | None:
    if isinstance(value, (torch.Tensor, Stored)) and value.dtype not in NAMES:
        return f"MindSpore has no {value.dtype}"
    if isinstance(value, (torch.Tensor, Stored)) and not value.nbytes:
        return "a .ckpt file has no record for a tensor with no elements"
    return None


def write(
    path: Path,
    weights: Mapping[str, Value | Stored],
    *,
    key: Key | None = None,
    crc: bool = False,
    mode: int | None = None,
) -> None:
    pieces: Iterable[bytes | memoryview]
    pieces = (piece for name, value in weights.items() for piece in _records_of(name, value))
    if crc:
        pieces = _with_checksum(pieces)
    if key is not None:
        pieces = encrypted(pieces, key)
    with replacing(path, mode) as draft, draft.open("wb") as file:
        file.writelines(pieces)
