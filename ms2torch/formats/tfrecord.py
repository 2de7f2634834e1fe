"""TFRecord files: each record is a length, a checksum, an `Example` message and a checksum."""

import gzip
import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory, text_format

from ms2torch.formats.files import Damaged

#: Protobuf's own limit on a message.
_LONGEST = 2**31


def _field(number: int, name: str, kind: str, label: str = "OPTIONAL", more: str = "") -> str:
    of_type = f"TYPE_{kind}" if kind.isupper() else f'TYPE_MESSAGE type_name: ".{kind}"'
    return (
        f'field {{ number: {number} name: "{name}" label: LABEL_{label} type: {of_type} {more} }}'
    )


_LISTS = {"Bytes": "BYTES", "Floats": "FLOAT", "Ints": "INT64"}
_MESSAGES = {
    **{name: _field(1, "value", kind, "REPEATED") for name, kind in _LISTS.items()},
    "Feature": 'oneof_decl { name: "kind" }'
    + " ".join(_field(i, n.lower(), n, more="oneof_index: 0") for i, n in enumerate(_LISTS, 1)),
    "Entry": _field(1, "key", "STRING") + _field(2, "value", "Feature"),
    "Features": _field(1, "feature", "Entry", "REPEATED"),
    "Example": _field(1, "features", "Features"),
}
_pool = descriptor_pool.DescriptorPool()
_text = " ".join(f'message_type {{ name: "{name}" {body} }}' for name, body in _MESSAGES.items())
_pool.Add(text_format.Parse(f'name: "example" {_text}', descriptor_pb2.FileDescriptorProto()))
Example: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Example"))


class _Inflated(io.RawIOBase):
    """A zlib stream, as a file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._inflater.eof:
            more = self._inflater.unconsumed_tail or self._file.read(io.DEFAULT_BUFFER_SIZE)
            data = self._inflater.decompress(more, len(buffer))
            if not (data or more or self._inflater.eof):
                raise EOFError
        buffer[: len(data)] = data
        return len(data)


def records(path: str, compression: str = "") -> Iterator[bytes]:
    """The checksums are not verified, as in MindSpore."""
    longest = _LONGEST if compression else os.path.getsize(path)
    with open(path, "rb") as stored:
        file: Any = gzip.open(stored) if compression == "GZIP" else stored  # noqa: SIM115
        file = io.BufferedReader(_Inflated(stored)) if compression == "ZLIB" else file
        try:
            while head := file.read(12):
                (length,) = struct.unpack("<Q4x", head)
                if length > longest or len(data := file.read(length + 4)) < length + 4:
                    raise EOFError
                yield data[:-4]
        except (EOFError, struct.error, gzip.BadGzipFile, zlib.error):
            raise Damaged("the file is cut short, or is no TFRecord file of this kind") from None


def features(record: bytes) -> dict[str, tuple[str, Any]]:
    """Each feature's kind (bytes, floats or ints) and its values."""
    try:
        entries = Example.FromString(record).features.feature
    except message.DecodeError:
        raise Damaged("it is no Example message") from None
    if not all(isinstance(entry.key, str) for entry in entries):
        raise Damaged("the name of a feature is not UTF-8")
    kinds = [entry.value.WhichOneof("kind") or "bytes" for entry in entries]
    return {e.key: (k, getattr(e.value, k).value) for e, k in zip(entries, kinds, strict=True)}
