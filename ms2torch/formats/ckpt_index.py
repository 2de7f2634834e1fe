"""Where a .ckpt file has its large tensors, found without reading them."""

import io
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from ms2torch.formats import ckpt, ckpt_messages
from ms2torch.formats.files import Damaged, unreadable
from ms2torch.formats.stored import Lazy, in_file

#: A smaller record is read whole. A larger one has its name and shape within this many bytes.
_SMALL = 1 << 16


def _field(stream: BinaryIO) -> tuple[int, int]:
    """The number of the next field, and its length or its value."""
    records = ckpt.Records(stream, _SMALL, summed=False)
    return records.number() >> 3, records.number()


def _outline(head: bytes, length: int) -> tuple[Any, int] | None:
    """A tensor's record with no content, and where that starts, if it comes last as is usual."""
    stream, tensor = io.BytesIO(head), ckpt_messages.TensorProto()
    number, size = _field(stream)
    name = stream.read(size)
    if number != 1 or _field(stream) != (2, length - stream.tell()):
        return None
    start = end = stream.tell()
    while (field := _field(stream))[0] != 3:
        stream.seek(field[1] if head[end] & 7 == 2 and field[1] < _SMALL else 0, io.SEEK_CUR)
        end = stream.tell()
    try:
        tensor.MergeFromString(head[start:end])
        record = ckpt_messages.Record(tag=name.decode(), tensor=tensor)
    except (ckpt_messages.DecodeError, UnicodeDecodeError):
        raise Damaged("a record does not parse") from None
    is_plain = tensor.tensor_type in ckpt.DTYPES and tensor.tensor_type != "Int4"
    return (record, stream.tell()) if is_plain and field[1] == length - stream.tell() else None


def _large_tensors(path: Path, file: BinaryIO, size: int) -> tuple[list[str], Lazy, bytes]:
    """Every name in order, those tensors, and the other records with what follows the last."""
    names, rest = list[str](), bytearray()
    large: dict[str, tuple[Any, list[tuple[int, int]]]] = {}
    while (first := file.read(1)) == b"\n":
        start = file.tell() - 1
        length = ckpt.Records(file, size - start, summed=False).number()
        if (end := (body := file.tell()) + length) > size:
            raise Damaged(f"it is cut short, where a record needs {end - size} more bytes")
        head = file.read(min(length, _SMALL))
        is_continued = bool(large) and names[-1] in large and names[-1].encode() in head
        found = _outline(head, length) if length > _SMALL or is_continued else None
        if found and (length > _SMALL or found[0].tag == names[-1]):
            record, offset = found
            if names[-1:] != [record.tag] or record.tag not in large:
                large[record.tag] = record.tensor, []
            elif large[record.tag][0] != record.tensor:
                raise Damaged(f"the records of {record.tag!r} disagree about its type or shape")
            large[record.tag][1].append((body + offset, length - offset))
            names.append(record.tag)
        else:
            file.seek(start)
            rest += (whole := file.read(end - start))
            names.append(ckpt.Records(io.BytesIO(whole), len(whole), summed=False).next().tag)
            large.pop(names[-1], None)
        file.seek(end)
    tensors: Lazy = {}
    for name, (tensor, extents) in large.items():
        own = tensors[name] = in_file(path, extents, ckpt.DTYPES[tensor.tensor_type], tensor.dims)
        if min(own.shape, default=0) < 0 or own.nbytes != sum(n for _, n in extents):
            raise Damaged(f"it is cut short, or {name!r} has other than the bytes of its shape")
    return names, tensors, bytes(rest + first + file.read(64))


def _checksum(path: Path, size: int) -> int:
    crc = 0
    for piece in in_file(path, [(0, size)], None, ()).pieces():
        crc = zlib.crc32(piece, crc)
    return crc


def open_lazily(path: Path) -> Lazy:
    """A checksum is verified."""
    size = path.stat().st_size
    try:
        with path.open("rb") as file:
            names, large, rest = _large_tensors(path, file, size)
        records = ckpt.Records(io.BytesIO(rest), len(rest), summed=False)
        small = ckpt.values_in(records, lambda name: True, may_be_empty=bool(large))
        stored = records.stored_crc
        if stored is not None and stored != _checksum(path, size - ckpt.TRAILER_BYTES):
            raise Damaged("its checksum is wrong, so it has changed since it was saved")
    except Damaged as error:
        raise unreadable(path, "a MindSpore checkpoint", error) from None
    return {name: large[name] if name in large else small[name] for name in names}
