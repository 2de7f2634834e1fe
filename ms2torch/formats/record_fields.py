"""A MindRecord row as bytes: a raw record for its scalars, and a blob for its arrays and bytes."""

import re
import struct
from typing import Any

import msgpack
import numpy as np

from ms2torch.formats.files import Damaged

#: Each field's `type`, and its `shape` if it is an array.
Fields = dict[str, dict[str, Any]]

NUMBERS = ("int32", "int64", "float32", "float64")
_WIDTHS = np.array([1, 2, 4, 8])
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


def why_no_field(name: str, field: object) -> str | None:
    if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
        return "a name holds only letters, digits and underscores"
    if not isinstance(field, dict) or not {"type"} <= field.keys() <= {"type", "shape"}:
        return "a field is a dict with 'type', and perhaps 'shape'"
    types = NUMBERS + (() if "shape" in field else ("string", "bytes"))
    if field["type"] not in types or not isinstance(field.get("shape", []), list):
        return f"its type must be one of {types}, and any shape a list"
    return None


def blob_fields(fields: Fields) -> list[str]:
    return sorted(name for name, f in fields.items() if "shape" in f or f["type"] == "bytes")


def _is_packed(field: dict[str, Any]) -> bool:
    return "shape" in field and field["type"].startswith("int")


def _packed(values: np.ndarray) -> bytes:
    """A count, two bits for each value's width, and each value in the least width that holds it."""
    wide = values.astype("<i8").ravel()
    size = np.where(wide < 0, ~wide, wide)
    codes = np.searchsorted([2**7, 2**15, 2**31], size, "right").astype(np.uint8)
    groups = np.pad(codes, (0, -len(codes) % 4)).reshape(-1, 4)
    used = np.arange(8) < _WIDTHS[codes][:, None]
    widths = (groups << _SHIFTS).sum(1, np.uint8).tobytes()
    return (
        struct.pack(">I", len(wide)) + widths + wide.view(np.uint8).reshape(-1, 8)[used].tobytes()
    )


def _unpacked(data: bytes) -> np.ndarray:
    (count,) = struct.unpack_from(">I", data)
    start = 4 + (count + 3) // 4
    codes = np.frombuffer(data, np.uint8, start - 4, 4)[:, None] >> _SHIFTS & 3
    widths = _WIDTHS[codes.ravel()[:count]]
    wide = np.zeros((count, 8), np.uint8)
    wide[np.arange(8) < widths[:, None]] = np.frombuffer(data, np.uint8, offset=start)
    unused_bits = 64 - 8 * widths
    return wide.view("<i8").ravel() << unused_bits >> unused_bits


def _checked(name: str, field: dict[str, Any], value: object) -> Any:
    kind = field["type"]
    if kind not in NUMBERS:
        if not isinstance(value, str if kind == "string" else bytes):
            raise ValueError(f"'{name}' is {type(value).__name__}, not {kind}")
        return value
    array = np.asarray(value)
    if array.dtype.kind not in ("iub" if kind.startswith("int") else "iuf"):
        raise ValueError(f"'{name}' is {array.dtype}, not {kind}")
    converted = array.astype(kind).reshape(field.get("shape", ()))
    if kind.startswith("int") and not np.array_equal(converted.ravel(), array.ravel()):
        raise ValueError(f"'{name}' does not fit in {kind}")
    return converted if "shape" in field else array.astype(kind if "int" in kind else float).item()


def encode(fields: Fields, row: dict[str, Any]) -> tuple[bytes, bytes]:
    """Raises ValueError for a row that does not follow the schema."""
    for name in fields.keys() - row.keys():
        raise ValueError(f"it has no '{name}'")
    values = {name: _checked(name, field, row[name]) for name, field in sorted(fields.items())}
    blobs = []
    for name in blob_fields(fields):
        value = values.pop(name)
        if isinstance(value, np.ndarray):
            value = _packed(value) if _is_packed(fields[name]) else value.tobytes()
        blobs.append(value)
    if len(blobs) > 1:
        blobs = [struct.pack(">Q", len(blob)) + blob for blob in blobs]
    return msgpack.packb(values or {"id": 0}), b"".join(blobs) if blobs else bytes(4)


def decode(fields: Fields, raw: bytes, blob: bytes, *, packs_ints: bool) -> dict[str, Any]:
    names, place = blob_fields(fields), 0
    try:
        scalars = msgpack.unpackb(raw)
        row = {name: scalars[name] for name in fields if name not in names}
        for name in names:
            data, field = blob, fields[name]
            if len(names) > 1:
                (length,) = struct.unpack_from(">Q", blob, place)
                data, place = blob[place + 8 : place + 8 + length], place + 8 + length
            if "shape" not in field:
                row[name] = data
                continue
            is_packed = packs_ints and _is_packed(field)
            values = _unpacked(data) if is_packed else np.frombuffer(data, field["type"])
            row[name] = values.astype(field["type"]).reshape(field["shape"])
    except (ValueError, KeyError, TypeError, struct.error) as error:
        raise Damaged(f"it does not follow the schema ({error})") from None
    return row
