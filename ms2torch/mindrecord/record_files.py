"""`FileWriter` and `FileReader`."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.formats import record_fields
from ms2torch.formats.files import Damaged
from ms2torch.formats.record_shards import Shard, ShardWriter, index_path, open_shards
from ops_map.signatures import within

__all__ = ["FAILED", "SUCCESS", "FileReader", "FileWriter"]

SUCCESS, FAILED = 0, 1
_log = logging.getLogger("mindspore")


class FileWriter:
    """The files appear, or replace older ones, only at `commit`."""

    def __init__(self, file_name: object, shard_num: int = 1, overwrite: bool = False) -> None:
        path = Path(argument(self, "file_name", file_name, str | os.PathLike)).absolute()
        count = argument(self, "shard_num", shard_num, Annotated[int, within(1, 1000)])
        names = [f"{path.name}{i:0{len(str(count - 1))}}" for i in range(count)]
        self._paths = [path] if count == 1 else [path.with_name(name) for name in names]
        self._overwrite = argument(self, "overwrite", overwrite, bool)
        self._header: dict[str, Any] = {
            "header_size": 2**24,
            "page_size": 2**25,
            "version": "3.0",
            "compression_size": 0,
            "statistics": None,
            "index_fields": None,
            "schema": None,
        }
        self._writers: list[ShardWriter] = []
        self._offered = self._next_spare = 0

    @classmethod
    def open_for_append(cls, file_name: object) -> "FileWriter":
        """The rows so far are copied, so that the old files stay whole until `commit`."""
        shards = open_shards(file_name)
        writer = cls(file_name, overwrite=True)
        writer._paths = [shard.path.absolute() for shard in shards]
        kept = ("header_size", "page_size", "index_fields", "schema")
        writer._header.update({key: shards[0].header[key] for key in kept})
        for shard, target in zip(shards, writer._open(), strict=True):
            for row in _rows(shard):
                target.write(row, *record_fields.encode(shard.fields, row))
        return writer

    def _set(self, **settings: object) -> int:
        if self._writers:
            raise located(RuntimeError, f"FileWriter: set {[*settings]} before writing any row.")
        self._header.update(settings)
        return SUCCESS

    def set_header_size(self, header_size: int) -> int:
        allowed = Annotated[int, within(2**14, 2**27)]
        return self._set(header_size=argument(self, "header_size", header_size, allowed))

    def set_page_size(self, page_size: int) -> int:
        allowed = Annotated[int, within(2**15, 2**28)]
        return self._set(page_size=argument(self, "page_size", page_size, allowed))

    def add_schema(self, content: dict[str, Any], desc: str | None = None) -> int:
        if not argument(self, "content", content, dict):
            raise located(ValueError, "FileWriter: the schema has no field.")
        for name, field in content.items():
            if reason := record_fields.why_no_field(name, field):
                raise located(ValueError, f"FileWriter: the field {name!r} is wrong: {reason}.")
        blobs = record_fields.blob_fields(content)
        self._set(schema=[{"blob_fields": blobs, "desc": desc or "", "schema": dict(content)}])
        scalars = sorted(content.keys() - blobs)
        return self.add_index(scalars) if scalars else SUCCESS

    def _fields(self) -> record_fields.Fields:
        if self._header["schema"] is None:
            raise located(RuntimeError, "FileWriter has no schema.\nCall add_schema first.")
        return self._header["schema"][0]["schema"]

    def add_index(self, index_fields: list[str]) -> int:
        scalars = sorted(self._fields().keys() - record_fields.blob_fields(self._fields()))
        for name in argument(self, "index_fields", index_fields, list):
            if name not in scalars:
                raise located(ValueError, f"FileWriter: {name!r} is none of the scalars {scalars}.")
        return self._set(index_fields=[{"index_field": n, "schema_id": 0} for n in index_fields])

    def _open(self) -> list[ShardWriter]:
        if not self._writers:
            self._fields()
            for path in [*self._paths, *map(index_path, self._paths)]:
                if path.exists() and not self._overwrite:
                    raise located(RuntimeError, f"'{path}' exists.\nPass overwrite=True.")
            header = self._header | {"shard_addresses": [path.name for path in self._paths]}
            self._writers = [
                ShardWriter(path, header | {"shard_id": i}) for i, path in enumerate(self._paths)
            ]
        return self._writers

    def write_raw_data(self, raw_data: list[dict[str, Any]], parallel_writer: bool = False) -> int:
        """As in MindSpore, a row that does not follow the schema is left out, with a warning."""
        self._open()
        good = []
        for row in argument(self, "raw_data", raw_data, list):
            argument(self, "each row", row, dict)
            try:
                good.append((row, *record_fields.encode(self._fields(), row)))
            except ValueError as error:
                _log.warning("FileWriter leaves out row %d: %s.", self._offered, error)
            self._offered += 1
        self._share_out(good)
        return SUCCESS

    def write_all(self, rows: list[dict[str, Any]]) -> None:
        """For rows that we make ourselves, of which none may be lost."""
        encoded = []
        for number, row in enumerate(rows, self._offered):
            try:
                encoded.append((row, *record_fields.encode(self._fields(), row)))
            except ValueError as error:
                raise located(RuntimeError, f"row {number} cannot be written: {error}.") from None
        self._offered += len(rows)
        self._share_out(encoded)

    def _share_out(self, good: list[tuple[dict[str, Any], bytes, bytes]]) -> None:
        writers = self._open()
        share, spare = divmod(len(good), len(writers))
        rows = iter(good)
        for i, writer in enumerate(writers):
            for _ in range(share + ((i - self._next_spare) % len(writers) < spare)):
                writer.write(*next(rows))
        self._next_spare += spare

    def commit(self) -> int:
        for writer in self._open():
            writer.finish()
        for writer in self._writers:
            writer.commit()
        return SUCCESS


def _rows(shard: Shard) -> Iterator[dict[str, Any]]:
    for number in range(len(shard)):
        try:
            yield shard.read(number)
        except Damaged as error:
            raise ValueError(f"row {number} of '{shard.path}' is damaged: {error}.") from None


class FileReader:
    def __init__(
        self,
        file_name: object,
        num_consumer: int = 4,
        columns: list[str] | None = None,
        operator: object = None,
    ) -> None:
        self._shards = open_shards(file_name)
        self._columns = argument(self, "columns", columns, list | None) or sorted(self.schema())
        for name in self._columns:
            if name not in self.schema():
                raise located(ValueError, f"FileReader: {name!r} is none of {[*self.schema()]}.")

    def get_next(self) -> Iterator[dict[str, Any]]:
        for shard in self._shards:
            yield from ({name: row[name] for name in self._columns} for row in _rows(shard))

    def schema(self) -> record_fields.Fields:
        return self._shards[0].fields

    def len(self) -> int:
        return sum(map(len, self._shards))

    def close(self) -> None:
        """No file is kept open between rows."""
