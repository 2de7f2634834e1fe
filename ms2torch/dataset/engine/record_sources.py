"""`MindDataset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.engine.pipeline import UnionBaseDataset
from ms2torch.dataset.engine.samplers import RandomSampler
from ms2torch.dataset.engine.sources import MappableDataset
from ms2torch.dataset.rows import PipelineError, as_names, positions
from ms2torch.formats.record_fields import NUMBERS
from ms2torch.formats.record_shards import open_shards
from ops_map.generations import means_old
from ops_map.signatures import NonNegativeInt

__all__ = ["MindDataset"]


class MindDataset(MappableDataset, UnionBaseDataset):
    """A list reads just its files; one name reads every shard that belongs with it."""

    _is_costly = True

    def __init__(
        self,
        dataset_files: str | Sequence[str] | None = None,
        columns_list: list[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: object = None,
        padded_sample: dict[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: object = None,
        *,
        dataset_file: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        if sampler is None and isinstance(self.sampler, RandomSampler):
            self.sampler = RandomSampler(False, num_samples, self.sampler.shuffle)
        self.dataset_files = dataset_files or dataset_file
        if not self.dataset_files:
            raise located(ValueError, "MindDataset needs a file, or a list of files.")
        try:
            self._shards = open_shards(self.dataset_files)
        except ValueError as error:
            raise located(ValueError, f"MindDataset: {error}") from None
        self._ends = np.cumsum([len(shard) for shard in self._shards])
        self._fields = fields = self._shards[0].fields
        self.column_names = as_names("MindDataset", "columns_list", columns_list) or sorted(fields)
        positions("MindDataset", self.column_names, sorted(fields))
        has_bytes = any(fields[name]["type"] == "bytes" for name in self.column_names)
        self._bytes_as_numbers = has_bytes and means_old("record_bytes")
        self.padded_sample, self.num_padded = padded_sample or {}, num_padded or 0
        if self.num_padded and not self.padded_sample.keys() >= set(self.column_names):
            raise located(ValueError, f"MindDataset: 'padded_sample' needs {self.column_names}.")

    def _source_length(self) -> int:
        return int(self._ends[-1]) + self.num_padded

    def _file_starts(self) -> list[int]:
        return self._ends[:-1].tolist()

    def __getitem__(self, index: int) -> list[np.ndarray]:
        """A row by its place in the files, whatever the sampler."""
        argument(self, "index", index, NonNegativeInt)
        if index >= self._source_length():
            raise located(RuntimeError, f"MindDataset has no row {index}.")
        return self._make_row(index).values

    def _place(self, index: int) -> tuple[Any, int]:
        number = np.searchsorted(self._ends, index, "right")
        shard = self._shards[number]
        return shard, index - int(self._ends[number]) + len(shard)

    def _stored(self, index: int) -> dict[str, Any]:
        if index >= self._ends[-1]:
            return self.padded_sample
        shard, row = self._place(index)
        return shard.read(row)

    def _column(self, value: Any, kind: str) -> np.ndarray:
        if kind != "bytes":
            return np.array(value, kind if kind in NUMBERS else str)
        return np.frombuffer(value, np.uint8) if self._bytes_as_numbers else np.array([value])

    def _read_row(self, index: int) -> list[Any]:
        row = self._stored(index)
        return [self._column(row[name], self._fields[name]["type"]) for name in self.column_names]

    def _row_origin(self, index: int) -> str:
        if index >= self._ends[-1]:
            return "the padded sample"
        shard, row = self._place(index)
        return f"row {row} of {shard.path}"

    def _row_classes(self, column: str) -> np.ndarray:
        if column not in self._fields:
            raise PipelineError(f"PKSampler: there is no field '{column}' in {[*self._fields]}.")
        return np.array([self._stored(i)[column] for i in range(self._ends[-1])])
