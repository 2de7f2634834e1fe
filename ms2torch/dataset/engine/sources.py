"""The base of the sources whose rows can be read in any order."""

import copy
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.dataset.engine.pipeline import Dataset
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.engine.samplers import (
    BuiltinSampler,
    Pass,
    RandomSampler,
    SequentialSampler,
    SubsetSampler,
    select_sampler,
)
from ms2torch.dataset.rows import PipelineError, Row, failure

__all__ = ["DatasetCache", "MappableDataset", "SourceDataset"]


class DatasetCache:
    """MindSpore's cache server changes no row, and the system caches the files anyway."""

    def __init__(
        self,
        session_id: int,
        size: int = 0,
        spilling: bool = False,
        hostname: str | None = None,
        port: int | None = None,
        num_connections: int | None = None,
        prefetch_size: int | None = None,
    ) -> None:
        self.session_id, self.size = session_id, size
        notices.substitute(
            "DatasetCache needs MindSpore's cache server",
            "rows are read and decoded again in each epoch",
            "Pass cache=None.",
        )


def existing_folder(owner: object, path: object) -> str:
    folder = os.fspath(argument(owner, "dataset_dir", path, str | os.PathLike))
    if not os.path.isdir(folder):
        raise located(ValueError, f"{type(owner).__name__}: the folder {folder} does not exist.")
    return os.path.abspath(folder)


def existing_file(owner: object, path: object) -> str:
    file = os.fspath(argument(owner, "the file", path, str | os.PathLike))
    if not os.path.isfile(file):
        raise located(ValueError, f"{type(owner).__name__}: the file {file} does not exist.")
    return os.path.abspath(file)


class SourceDataset(Dataset):
    """The first step of a pipeline."""

    column_names: list[str]

    def _column_names(self) -> list[str]:
        return self.column_names


class MappableDataset(SourceDataset):
    #: Whether reading a row is work enough for worker processes.
    _is_costly = False

    def __init__(
        self,
        num_parallel_workers: int | None = None,
        sampler: object = None,
        num_samples: int | None = None,
        shuffle: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers=num_parallel_workers)
        self.num_samples, self.num_shards, self.shard_id = num_samples, num_shards, shard_id
        self.sampler = select_sampler(self, sampler, num_samples, shuffle, num_shards, shard_id)

    def _source_length(self) -> int:
        raise NotImplementedError

    def _read_row(self, index: int) -> list[Any]:
        raise NotImplementedError

    def _row_origin(self, index: int) -> str:
        return f"row {index} of {type(self).__name__}"

    def _row_classes(self, column: str) -> np.ndarray:
        raise PipelineError(f"PKSampler cannot be used with {type(self).__name__}.")

    def _file_starts(self) -> Sequence[int]:
        return ()

    def _make_row(self, index: int) -> Row:
        origin = self._row_origin(index)
        try:
            return Row(self._read_row(index), origin)
        except Exception as error:
            raise failure(type(self).__name__, origin, error) from error

    def _passes(self, run: Run) -> Iterator[Pass]:
        starts = self._file_starts()
        return (Pass(i, order, self._row_classes, starts) for i, order in enumerate(run.orders()))

    def _open(self, run: Run) -> Plan:
        length, sampler, passes = self._source_length(), self.sampler, self._passes(run)
        return Plan(
            lambda: map(int, sampler._indices(length, next(passes))),
            self._make_row,
            workers=self._worker_count() if self._is_costly else 0,
            length=length,
        )

    def _one_pass(self) -> Pass:
        return Pass(
            0, np.random.default_rng(config.get_seed()), self._row_classes, self._file_starts()
        )

    def _row_count(self) -> int:
        return self.sampler._size(self._source_length(), self._one_pass())

    def add_sampler(self, new_sampler: BuiltinSampler) -> None:
        """The new sampler chooses among the rows that the present one gives."""
        self._put_sampler(new_sampler, self.sampler)

    def use_sampler(self, new_sampler: BuiltinSampler) -> None:
        """Replace the sampler that was added last."""
        self._put_sampler(new_sampler, self.sampler.child_sampler)

    def _put_sampler(self, sampler: BuiltinSampler, child: BuiltinSampler | None) -> None:
        argument(self, "new_sampler", sampler, BuiltinSampler)
        if child is not None:
            sampler.add_child(child)
        self.sampler, self.dataset_size, self._first = sampler, None, None

    def split(self, sizes: list[Any], randomize: bool = True) -> tuple[Dataset, ...]:
        ends, this = np.cumsum(self._split_sizes(sizes)), self._one_pass()
        rows = self.sampler._indices(self._source_length(), this)
        parts = []
        for indices in np.split(this.order.permutation(rows) if randomize else rows, ends[:-1]):
            part = copy.copy(self)
            # `use_sampler` on a part replaces only the outer sampler.
            outer = RandomSampler() if self.is_shuffled() else SequentialSampler()
            part._put_sampler(outer, SubsetSampler(indices))
            parts.append(part)
        return tuple(parts)

    def is_shuffled(self) -> bool:
        return self.sampler.is_shuffled()

    def is_sharded(self) -> bool:
        return self.sampler.is_sharded()
