"""Sources over the program's own objects."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import GeneratorType
from typing import Any

import numpy as np

from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.dataset import draws
from ms2torch.dataset.engine.batching import stacked
from ms2torch.dataset.engine.mapping import numbered
from ms2torch.dataset.engine.pipeline import Dataset, UnionBaseDataset
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.engine.samplers import IterSampler
from ms2torch.dataset.engine.schemas import Schema, as_schema
from ms2torch.dataset.engine.sources import MappableDataset
from ms2torch.dataset.rows import (
    Row,
    as_column,
    as_columns,
    as_names,
    failure,
    numpy_type,
    type_name,
)

__all__ = ["GeneratorDataset", "NumpySlicesDataset", "PaddedDataset"]

_ONE_COLUMN = (np.ndarray, np.generic, int, float, str, bytes, dict, Tensor)


class _Replayed:
    """A generator object runs once, and MindSpore gives its rows in every epoch."""

    def __init__(self, generator: Iterator[Any]) -> None:
        self._kept = generator

    def __iter__(self) -> Iterator[Any]:
        self._kept, fresh = itertools.tee(self._kept)
        return fresh


class GeneratorDataset(MappableDataset, UnionBaseDataset):
    #: Whether reading a row runs code of the program's.
    _runs_programs_code = True

    def __init__(
        self,
        source: object,
        column_names: str | Sequence[str] | None = None,
        column_types: object = None,
        schema: Schema | str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        python_multiprocessing: bool = True,
        max_rowsize: int | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        collate_fn: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        if isinstance(source, zip):
            source = list(source)
        self.source: Any = _Replayed(source) if isinstance(source, GeneratorType) else source
        self._is_indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        if not (self._is_indexed or callable(source) or hasattr(source, "__iter__")):
            raise located(
                TypeError,
                f"GeneratorDataset: a {type(source).__name__} is not a source.\n"
                "Pass a generator function, an iterable, or an object with __getitem__.",
            )
        choosers = {"sampler": sampler, "num_shards": num_shards, "batch_sampler": batch_sampler}
        given = [name for name, value in choosers.items() if value is not None]
        if given and not self._is_indexed:
            raise located(
                ValueError, f"GeneratorDataset: {given[0]} needs a source with __getitem__."
            )
        if batch_sampler is not None and (len(given) > 1 or shuffle or num_samples):
            raise located(ValueError, "GeneratorDataset: batch_sampler alone chooses the rows.")
        if collate_fn is not None and batch_sampler is None:
            raise located(ValueError, "GeneratorDataset: collate_fn needs batch_sampler.")
        self.batch_sampler, self.collate_fn = batch_sampler, collate_fn
        self.python_multiprocessing = python_multiprocessing
        self.column_names = as_names("GeneratorDataset", "column_names", column_names)
        types = column_types if isinstance(column_types, (list, tuple)) else [column_types]
        self._type_names = [type_name(numpy_type(kind)) for kind in types if kind is not None]
        if schema is not None:
            columns = as_schema(schema).columns
            self.column_names = list(columns)
            self._type_names = [column.type for column in columns.values()]
        if not self.column_names:
            raise located(ValueError, "GeneratorDataset needs column_names or a schema.")

    @property
    def source_len(self) -> int:
        return len(self.source) if hasattr(self.source, "__len__") else -1

    def __getitem__(self, index: int) -> Any:
        if not self._is_indexed:
            raise located(RuntimeError, "GeneratorDataset: the source has no __getitem__.")
        return self.source[int(self.sampler._indices(len(self.source), self._one_pass())[index])]

    def _source_length(self) -> int:
        return len(self.source)

    def _read_row(self, index: int) -> list[Any]:
        return self._as_values(self.source[index])

    def _as_values(self, item: Any) -> list[Any]:
        values = [as_column(part) for part in ((item,) if isinstance(item, _ONE_COLUMN) else item)]
        if len(values) != len(self.column_names):
            raise ValueError(
                f"the source gave {len(values)} columns, but {self.column_names} are expected. "
                "Each item of a tuple or a list is a column."
            )
        for name, value, wanted in zip(self.column_names, values, self._type_names, strict=False):
            if type_name(value) != wanted:
                raise TypeError(f"column '{name}' is {type_name(value)}, but {wanted} is declared.")
        return values

    def _streamed(self) -> Iterator[Row]:
        number = 0
        try:
            items = self.source if hasattr(self.source, "__iter__") else self.source()
            for item in itertools.islice(items, self.num_samples or None):
                yield Row(self._as_values(item), self._row_origin(number))
                number += 1
        except Exception as error:
            raise failure("the source", self._row_origin(number), error) from error

    def _make_batch(self, indices: list[int]) -> Row:
        rows = [self._make_row(index) for index in indices]
        if self.collate_fn is None:
            return stacked(self.column_names, rows)
        columns = [list(column) for column in zip(*[row.values for row in rows], strict=True)]
        try:
            return Row(as_columns(self.collate_fn(*columns)), rows[0].origin)
        except Exception as error:
            raise failure("collate_fn", rows[0].origin, error) from error

    def _open(self, run: Run) -> Plan:
        if not self._is_indexed:
            return Plan(self._streamed, length=math.inf if self.source_len < 0 else self.source_len)
        plan, batches = super()._open(run), self.batch_sampler
        if batches is not None:
            plan = plan.then(
                jobs=lambda: ([int(index) for index in batch] for batch in batches),
                make=self._make_batch,
            )
        if not self._runs_programs_code:
            return plan
        workers, seed = self._worker_count(), run.own_seed()
        is_isolated = self.python_multiprocessing and workers > 1 and run.forks

        def make(job: tuple[Any, int]) -> Row:
            if is_isolated:
                draws.seed_globals(hash((seed, job[1])))
            draws.enter_row(hash((job[1], seed)))
            try:
                return plan.make(job[0])
            finally:
                draws.leave_row()

        seeded = plan.then(jobs=numbered(plan), make=make)
        if is_isolated:
            return seeded.then(workers=workers, isolated=True)
        return run.here(seeded, workers)

    def _row_count(self) -> int:
        if self.batch_sampler is not None:
            return IterSampler(self.batch_sampler)._size(self.source_len, self._one_pass())
        if self._is_indexed:
            return super()._row_count()
        if self.source_len < 0:
            return self._count_jobs()
        return min(self.source_len, self.num_samples or self.source_len)

    def split(self, sizes: list[Any], randomize: bool = True) -> tuple[Dataset, ...]:
        if self._is_indexed and self.batch_sampler is None:
            return super().split(sizes, randomize)
        return Dataset.split(self, sizes, randomize)

    def is_shuffled(self) -> bool:
        return self._is_indexed and self.batch_sampler is None and super().is_shuffled()


class _Columns:
    def __init__(self, columns: Sequence[Any]) -> None:
        self.columns = columns

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple([column[index] for column in self.columns])

    def __len__(self) -> int:
        return len(self.columns[0])


class NumpySlicesDataset(GeneratorDataset):
    """A tuple or a dict holds columns; anything else is one column."""

    def __init__(
        self,
        data: object,
        column_names: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        if isinstance(data, dict):
            # The index of a pandas Series need not count from 0.
            columns: list[Any] = [getattr(column, "values", column) for column in data.values()]
            names = list(data)
        else:
            columns = list(data) if isinstance(data, tuple) else [data]
            names = [f"column_{place}" for place in range(len(columns))]
        names = as_names("NumpySlicesDataset", "column_names", column_names) or names
        lengths = [len(column) for column in columns]
        if len(set(lengths)) != 1 or not lengths[0] or len(names) != len(columns):
            raise located(
                ValueError,
                f"NumpySlicesDataset: the columns {names} have the lengths {lengths}.\n"
                "Pass one name for each column, and columns of one length that are not empty.",
            )
        arrays = [c.asnumpy() if isinstance(c, Tensor) else c for c in columns]
        self._runs_programs_code = not all(isinstance(c, (np.ndarray, list, tuple)) for c in arrays)
        super().__init__(
            _Columns(arrays),
            names,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            sampler=sampler,
            num_shards=num_shards,
            shard_id=shard_id,
        )


class PaddedDataset(NumpySlicesDataset):
    def __init__(self, padded_samples: list[dict[str, Any]]) -> None:
        if not padded_samples:
            raise located(ValueError, "PaddedDataset: 'padded_samples' is empty.")
        columns = {name: [row[name] for row in padded_samples] for name in padded_samples[0]}
        super().__init__(columns, shuffle=False)
