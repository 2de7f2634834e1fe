"""Sources whose files are read from start to end: text, CSV and TFRecord."""

import csv
import glob
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.dataset.engine.ordering import shuffled
from ms2torch.dataset.engine.pipeline import TextBaseDataset, UnionBaseDataset
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.engine.samplers import Shuffle, check_shard, sample_limit, shuffle_mode
from ms2torch.dataset.engine.schemas import Column, as_schema
from ms2torch.dataset.engine.sources import SourceDataset
from ms2torch.dataset.engine.text_files import all_lines, lines_of
from ms2torch.dataset.rows import PipelineError, Row, as_names, failure, positions
from ms2torch.formats import tfrecord
from ms2torch.formats.files import Damaged

__all__ = ["CSVDataset", "TFRecordDataset", "TextFileDataset"]

#: A global shuffle mixes the rows of about this many files, and no fewer rows than this.
_MIXED_FILES, _MIXED_ROWS = 4, 10000
#: A file, a line or record number in it, and what is there.
_Job = tuple[str, int, Any]
#: What may follow a number, such as kg or %. MindSpore reads up to there.
_UNIT = re.compile(r"(?<=[\d.])[^\d.]+$")


def _matching(owner: object, patterns: object) -> list[str]:
    files = []
    for pattern in patterns if isinstance(patterns, (list, tuple)) else [patterns]:
        text = os.fspath(argument(owner, "dataset_files", pattern, str | os.PathLike))
        found = [text] if os.path.isfile(text) else glob.glob(text, recursive=True)
        if not found:
            raise located(ValueError, f"{type(owner).__name__}: no file matches {text}.")
        files += [os.path.abspath(file) for file in found if os.path.isfile(file)]
    return files


class Streamed(SourceDataset):
    #: What a position in a file is called.
    _unit = "line"
    #: Whether shards have equal runs of rows, or whole files.
    shard_equal_rows = True

    def __init__(
        self,
        dataset_files: str | Sequence[str | os.PathLike[str]],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: object = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers=num_parallel_workers)
        check_shard(self, num_shards, shard_id)
        self.dataset_files = sorted(_matching(self, dataset_files), key=self._file_order)
        self.num_samples = sample_limit(self, num_samples)
        self.num_shards, self.shard_id = num_shards or 1, shard_id or 0
        self._shuffle = shuffle_mode(self, shuffle)

    def _file_order(self, path: str) -> Any:
        return path

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        raise NotImplementedError

    def _values(self, entry: Any) -> list[Any]:
        raise NotImplementedError

    def _jobs_of(self, files: list[str]) -> Iterator[_Job]:
        return ((path, number, entry) for path in files for number, entry in self._entries(path))

    def _make_row(self, job: _Job) -> Row:
        origin = f"{self._unit} {job[1]} of {job[0]}"
        try:
            return Row(self._values(job[2]), origin)
        except Exception as error:
            raise failure(type(self).__name__, origin, error) from error

    @cached_property
    def _counts(self) -> dict[str, int]:
        return {path: sum(1 for _ in self._entries(path)) for path in self.dataset_files}

    def _row_count(self) -> int:
        counts = [self._counts[path] for path in self.dataset_files]
        if self.shard_equal_rows:
            count = -(-sum(counts) // self.num_shards)
        else:
            count = sum(counts[self.shard_id :: self.num_shards])
        return min(count, self.num_samples or count)

    def _own_jobs(self, turn: int, order: np.random.Generator) -> Iterator[_Job]:
        files = list(self.dataset_files)
        if not self.shard_equal_rows:
            files = files[self.shard_id :: self.num_shards]
        elif self.num_shards > 1:
            # Every rank must cut the same sequence.
            order = np.random.default_rng([config.get_seed(), turn])
        if self._shuffle not in (Shuffle.FALSE, Shuffle.INFILE):
            order.shuffle(files)
        if not self.shard_equal_rows or self.num_shards == 1:
            return self._jobs_of(files)
        share = -(-sum(self._counts[path] for path in files) // self.num_shards)
        start, files = share * self.shard_id, files * self.num_shards
        while start and start >= self._counts[files[0]]:
            start -= self._counts[files.pop(0)]
        return itertools.islice(self._jobs_of(files), start, start + share)

    def _open(self, run: Run) -> Plan:
        turns = enumerate(run.orders())

        def jobs() -> Iterator[_Job]:
            turn, order = next(turns)
            chosen = itertools.islice(self._own_jobs(turn, order), self.num_samples)
            if self._shuffle in (Shuffle.FALSE, Shuffle.FILES):
                return chosen
            per_file = sum(self._counts.values()) // len(self._counts)
            return shuffled(chosen, max(_MIXED_FILES * per_file, _MIXED_ROWS), order)

        return Plan(jobs, self._make_row)

    def is_shuffled(self) -> bool:
        return self._shuffle != Shuffle.FALSE

    def is_sharded(self) -> bool:
        return self.num_shards > 1


class TextFileDataset(Streamed, TextBaseDataset):
    def _column_names(self) -> list[str]:
        return ["text"]

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        return lines_of(path)

    def _values(self, entry: str) -> list[Any]:
        return [np.array(entry)]


class CSVDataset(Streamed, UnionBaseDataset):
    """`column_defaults` gives each column's type, and the value of an empty number."""

    def __init__(
        self,
        dataset_files: str | Sequence[str],
        field_delim: str = ",",
        column_defaults: list[Any] | None = None,
        column_names: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: object = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, num_shards, shard_id
        super().__init__(dataset_files, num_samples, *reader)
        if len(argument(self, "field_delim", field_delim, str)) != 1 or field_delim in '"\r\n':
            raise located(ValueError, f"CSVDataset: {field_delim!r} cannot separate fields.")
        self.field_delim, self._has_header = field_delim, not column_names
        header = column_names or next(csv_rows(self.dataset_files[0], field_delim), (0, []))[1]
        if not header:
            raise located(ValueError, f"CSVDataset: {self.dataset_files[0]} is empty.")
        # pandas writes its index under no name.
        as_names("CSVDataset", "the columns", [name or "(none)" for name in header])
        self.column_names = list(header)
        self.column_defaults = column_defaults or [""] * len(header)
        if len(self.column_defaults) != len(header):
            raise located(
                ValueError, f"CSVDataset: 'column_defaults' needs one for each of {header}."
            )

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        rows = csv_rows(path, self.field_delim)
        if self._has_header and (header := next(rows, None)) and header[1] != self.column_names:
            raise PipelineError(f"{path} has the columns {header[1]}, not {self.column_names}.")
        has_numbers = any(not isinstance(default, str) for default in self.column_defaults)
        return _without_empty_tail(rows) if has_numbers else rows

    def _values(self, entry: list[str]) -> list[Any]:
        if len(entry) != len(self.column_names):
            raise ValueError(f"it has {len(entry)} fields for {len(self.column_names)} columns.")
        return list(map(_as_field, entry, self.column_defaults))


def csv_rows(path: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
    reader = csv.reader(all_lines(path), delimiter=delimiter, strict=True)
    try:
        yield from ((reader.line_num, row) for row in reader if row)
    except csv.Error as error:
        raise PipelineError(f"line {reader.line_num} of {path} is not CSV: {error}.") from None


def _without_empty_tail(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Spreadsheets write rows of empty fields below a table."""
    waiting = []
    for row in rows:
        waiting.append(row)
        if "".join(row[1]).strip():
            yield from waiting
            waiting.clear()


def _as_field(text: str, default: Any) -> np.ndarray:
    if type(default) not in (int, float):
        return np.array(text)
    if "_" in text:
        raise ValueError(f"{text!r} is not a number.")
    number = float(_UNIT.sub("", text)) if text.strip() else default
    if type(default) is float:
        return np.array(number, np.float32)
    if not -(2**31) <= number < 2**31:
        raise ValueError(f"{text!r} does not fit int32.")
    return np.array(int(number), np.int32)


class TFRecordDataset(Streamed, UnionBaseDataset):
    _unit = "record"

    def __init__(
        self,
        dataset_files: str | Sequence[str],
        schema: object = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: object = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        cache: object = None,
        compression_type: str | None = None,
    ) -> None:
        described = as_schema(schema or None)
        limit = num_samples or max(described.num_rows, 0)
        super().__init__(dataset_files, limit, num_parallel_workers, shuffle, num_shards, shard_id)
        self.shard_equal_rows = argument(self, "shard_equal_rows", shard_equal_rows, bool)
        if not shard_equal_rows and len(self.dataset_files) < self.num_shards:
            raise located(
                ValueError,
                f"TFRecordDataset: {len(self.dataset_files)} files cannot make {num_shards} shards."
                "\nPass shard_equal_rows=True.",
            )
        compression = argument(
            self, "compression_type", compression_type or "", Literal["", "GZIP", "ZLIB"]
        )
        self.compression_type = compression
        self._columns = described.columns or self._first_columns()
        self.column_names = as_names("TFRecordDataset", "columns_list", columns_list)
        self.column_names = self.column_names or list(self._columns)
        positions("TFRecordDataset", self.column_names, list(self._columns))

    def _first_columns(self) -> dict[str, Column]:
        types = {"bytes": "uint8", "floats": "float32", "ints": "int64"}
        for path, _, record in self._jobs_of(self.dataset_files):
            try:
                found = sorted(tfrecord.features(record).items())
            except Damaged as error:
                raise PipelineError(f"record 0 of {path} cannot be read: {error}.") from None
            return {name: Column(types[kind], None) for name, (kind, _) in found}
        raise PipelineError(f"there is no record in {self.dataset_files}.")

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        number = -1
        try:
            for number, record in enumerate(tfrecord.records(path, self.compression_type)):
                yield number, record
        except Damaged as error:
            raise PipelineError(f"record {number + 1} of {path} cannot be read: {error}.") from None

    def _values(self, entry: bytes) -> list[Any]:
        found = tfrecord.features(entry)
        return [_as_column(*found[name], self._columns[name]) for name in self.column_names]


def _as_column(kind: str, values: Any, column: Column) -> np.ndarray:
    if kind != "bytes":
        array = np.array(values, np.int64 if kind == "ints" else np.float32)
        array = array.astype(column.type, casting="same_kind" if kind == "floats" else "unsafe")
    elif column.type == "string":
        array = np.array([value.decode() for value in values], str)
    else:
        width = max(map(len, values), default=0)
        array = np.frombuffer(b"".join(value.ljust(width) for value in values), column.type)
    if column.shape is None:
        return array.reshape(()) if column.rank == 0 else array
    return array.reshape(column.shape)
