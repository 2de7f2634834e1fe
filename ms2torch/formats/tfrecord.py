"""TFRecord files: each record is a length, a checksum, an `Example` message and a checksum."""

import gzip
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any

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


def records(path: str, *, is_gzip: bool = False) -> Iterator[bytes]:
    """The checksums are not verified, as in MindSpore."""
    longest = _LONGEST if is_gzip else os.path.getsize(path)
    with (gzip.open if is_gzip else open)(path, "rb") as file:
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
    kinds = [entry.value.WhichOneof("kind") or "bytes" for entry in entries]
    return {e.key: (k, getattr(e.value, k).value) for e, k in zip(entries, kinds, strict=True)}
