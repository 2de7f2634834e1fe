"""One file of a MindRecord dataset, with the SQLite file beside it that says where each row is.

After a JSON header come pages of one size. A group of rows has one page for its blobs, and a
stretch of another for its raw records.
"""

import contextlib
import json
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.formats import record_encryption, record_fields
from ms2torch.formats.files import Damaged, replacing, unreadable
from ms2torch.formats.record_encryption import Readable

_LENGTH = struct.Struct("<Q")
_PLACES = (
    "PAGE_ID_RAW", "PAGE_OFFSET_RAW", "PAGE_OFFSET_RAW_END", "ROW_GROUP_ID", "PAGE_ID_BLOB",
    "PAGE_OFFSET_BLOB", "PAGE_OFFSET_BLOB_END",
)  # fmt: skip
_PLACES_AS_INTS = ",".join(f"IFNULL(CAST({name} AS INTEGER), -1)" for name in _PLACES)
_MALFORMED = (ValueError, TypeError, OverflowError)
_SQL_TYPES = {"string": "TEXT", "int32": "INTEGER", "int64": "INTEGER"}
_MINDRECORD, _INDEX = "a MindRecord file", "the index of a MindRecord file"


def index_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.db")


class Shard:
    def __init__(self, path: Path) -> None:
        self.path, self._plain = path, Readable(path)
        size_on_disk = self._plain.path.stat().st_size
        try:
            with self._plain.path.open("rb") as file:
                (length,) = _LENGTH.unpack(file.read(8))
                if length > size_on_disk:
                    raise ValueError("its header would be longer than the file")
                self.header = json.loads(file.read(length))
            self.fields: record_fields.Fields = self.header["schema"][0]["schema"]
            for name, field in dict(self.fields).items():
                if reason := record_fields.why_no_field(name, field):
                    raise ValueError(f"the field {name!r} is wrong: {reason}")
            self.siblings = [path.with_name(Path(n).name) for n in self.header["shard_addresses"]]
            start, size = (np.int64(self.header[key]) for key in ("header_size", "page_size"))
        except (*_MALFORMED, LookupError, RecursionError, struct.error) as error:
            raise unreadable(path, _MINDRECORD, error) from None
        index = index_path(path)
        if not index.is_file():
            raise ValueError(f"'{path}' has no '{index.name}' beside it.\nCopy both files.")
        self._plain_index = Readable(index)
        places = np.fromiter(self._select(_PLACES_AS_INTS), np.dtype((np.int64, len(_PLACES))))
        for row in np.flatnonzero(places.min(1) < 0)[:1]:
            raise unreadable(index, _INDEX, f"row {row} has no place")
        raw_page, raw, raw_end, _, blob_page, blob, blob_end = places.T
        raws, blobs = start + size * raw_page, start + size * blob_page
        #: For each row, where its raw record and its blob start and end.
        self._spans = np.stack([raws + raw, raws + raw_end, blobs + blob, blobs + blob_end], 1)
        for row in np.flatnonzero(self._spans.max(1, initial=0) > size_on_disk)[:1]:
            raise unreadable(path, _MINDRECORD, f"it is cut short, and row {row} is missing")

    def _select(self, columns: str) -> Iterator[tuple[Any, ...]]:
        address = f"{self._plain_index.path.absolute().as_uri()}?mode=ro&immutable=1"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
                yield from database.execute(f"SELECT {columns} FROM INDEXES ORDER BY ROW_ID")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise unreadable(index_path(self.path), _INDEX, error) from None

    def indexed(self, name: str) -> list[Any]:
        """Each row's value of a field that the index holds."""
        return [value for (value,) in self._select('"{}_0"'.format(name.replace('"', '""')))]

    def __len__(self) -> int:
        return len(self._spans)

    def read(self, row: int) -> dict[str, Any]:
        records = []
        with self._plain.path.open("rb") as file:
            for start, end in self._spans[row].reshape(2, 2).tolist():
                file.seek(start)
                if file.read(8) != _LENGTH.pack(max(end - start - 8, 0)):
                    raise Damaged("its .db file does not match it")
                records.append(file.read(end - start - 8))
        raw, blob = records
        packs_ints = self.header.get("version") != "2.0"
        return record_fields.decode(self.fields, raw, blob, packs_ints=packs_ints)


def open_shards(files: Any) -> list[Shard]:
    """The shards in a list, or all those that belong with a single one."""
    is_list = isinstance(files, (list, tuple))
    paths = [Path(file) for file in (files if is_list else [files])]
    for path in paths:
        if not path.is_file():
            raise ValueError(f"the MindRecord file '{path}' does not exist.")
    shards = [Shard(path) for path in paths]
    if not is_list and len(shards[0].siblings) > 1:
        return open_shards(shards[0].siblings)
    for shard in shards:
        if shard.fields != shards[0].fields:
            raise ValueError(f"'{shard.path}' and '{shards[0].path}' have different schemas.")
    return shards


@contextlib.contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """With a key, the plain text is written where only its owner can read it."""
    with replacing(path) as draft:
        if record_encryption.settings.key is None:
            yield draft
            return
        with tempfile.TemporaryDirectory(prefix=".ms2torch-", dir=draft.parent) as folder:
            (plain := Path(folder, "plain")).touch()
            yield plain
            record_encryption.encrypt(plain, draft)


class ShardWriter:
    """Nothing appears under the shard's name until `commit`."""

    def __init__(self, path: Path, header: dict[str, Any]) -> None:
        self.path, self.header = path, header
        self._fields = header["schema"][0]["schema"]
        self._indexed = [entry["index_field"] for entry in header["index_fields"] or ()]
        self._drafts = contextlib.ExitStack()
        self._draft = self._drafts.enter_context(_drafting(path))
        self._index = sqlite3.connect(self._drafts.enter_context(_drafting(index_path(path))))
        columns = [f"{name} INT NOT NULL" for name in ("ROW_ID", *_PLACES)]
        for number, name in enumerate(self._indexed):
            kind = _SQL_TYPES.get(self._fields[name]["type"], "NUMERIC")
            columns += [f"INC_{number} INT", f'"{name}_0" {kind}']
        self._insert = f"INSERT INTO INDEXES VALUES ({','.join('?' * len(columns))})"
        self._index.execute("PRAGMA journal_mode = OFF")
        self._index.execute(f"CREATE TABLE INDEXES({','.join(columns)}, PRIMARY KEY(ROW_ID))")
        self._index.execute("CREATE TABLE SHARD_NAME(NAME TEXT NOT NULL)")
        self._index.execute("INSERT INTO SHARD_NAME VALUES (?)", (path.name,))
        self._pages: dict[str, list[dict[str, Any]]] = {"BLOB_DATA": [], "RAW_DATA": []}
        #: The open group's raw records, each with the rest of its entry in the index.
        self._group: list[tuple[bytes, list[Any]]] = []
        self._group_bytes = self._rows = 0

    def _new_page(self, kind: str, first_row: int = 0) -> dict[str, Any]:
        page = {
            "page_id": sum(map(len, self._pages.values())),
            "shard_id": self.header["shard_id"],
            "page_type": kind,
            "page_type_id": len(self._pages[kind]),
            "page_size": 0,
            "start_row_id": first_row,
            "end_row_id": first_row,
            "row_group_ids": [],
        }
        self._pages[kind].append(page)
        return page

    def _append(self, page: dict[str, Any], data: bytes) -> None:
        with self._draft.open("r+b") as file:
            start = self.header["header_size"] + self.header["page_size"] * page["page_id"]
            file.seek(start + page["page_size"])
            file.write(data)
        page["page_size"] += len(data)

    def write(self, row: dict[str, Any], raw: bytes, blob: bytes) -> None:
        raw, blob = _LENGTH.pack(len(raw)) + raw, _LENGTH.pack(len(blob)) + blob
        room = self.header["page_size"]
        if max(len(raw), len(blob)) > room:
            raise RuntimeError(
                f"a row of {len(raw) + len(blob)} bytes does not fit in a page of {room}.\n"
                "Call set_page_size with a larger size."
            )
        used = self._pages["BLOB_DATA"][-1]["page_size"] if self._group else 0
        if used + len(blob) > room or self._group_bytes + len(raw) > room:
            self._close_group()
        if not self._group:
            self._new_page("BLOB_DATA", self._rows)["row_group_ids"] = [{"id": 0, "offset": 0}]
        page = self._pages["BLOB_DATA"][-1]
        place = [page["page_type_id"], page["page_id"], page["page_size"]]
        self._append(page, blob)
        keys = [part for name in self._indexed for part in (0, np.asarray(row[name]).item())]
        self._group.append((raw, [*place, page["page_size"], *keys]))
        self._group_bytes += len(raw)
        page["end_row_id"] = self._rows = self._rows + 1

    def _close_group(self) -> None:
        raw_pages, blobs = self._pages["RAW_DATA"], self._pages["BLOB_DATA"][-1]
        if (
            not raw_pages
            or raw_pages[-1]["page_size"] + self._group_bytes > self.header["page_size"]
        ):
            self._new_page("RAW_DATA")
        page = raw_pages[-1]
        start = page["page_size"]
        page["row_group_ids"].append({"id": blobs["page_type_id"], "offset": start})
        self._append(page, b"".join(raw for raw, _ in self._group))
        for number, (raw, rest) in enumerate(self._group, blobs["start_row_id"]):
            entry = [number, page["page_id"], start, start := start + len(raw), *rest]
            self._index.execute(self._insert, entry)
        self._group, self._group_bytes = [], 0

    def finish(self) -> None:
        if self._group:
            self._close_group()
        pages = sorted(sum(self._pages.values(), []), key=lambda page: page["page_id"])  # noqa: RUF017
        text = json.dumps(self.header | {"page": pages}, separators=(",", ":")).encode()
        if len(text) + 8 > self.header["header_size"]:
            raise RuntimeError(
                f"the header needs {len(text) + 8} bytes.\nCall set_header_size with a larger size."
            )
        with self._draft.open("r+b") as file:
            file.write(_LENGTH.pack(len(text)) + text)
            file.truncate(max(file.seek(0, 2), self.header["header_size"]))
        self._index.commit()
        self._index.close()

    def commit(self) -> None:
        self._drafts.close()
