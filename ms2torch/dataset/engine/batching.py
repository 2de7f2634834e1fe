"""`batch`, with padding or a function of the program's, and batching by length."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.dataset import draws
from ms2torch.dataset.engine.mapping import name_of
from ms2torch.dataset.engine.pipeline import Dataset, UnionBaseDataset
from ms2torch.dataset.engine.plans import Plan, Run
from ms2torch.dataset.rows import (
    PipelineError,
    Row,
    as_column,
    as_names,
    failure,
    pad_end,
    plain,
    positions,
    replaced,
    stack,
)
from ops_map.signatures import PositiveInt

__all__ = ["BatchDataset", "BatchInfo", "BucketBatchByLengthDataset", "PaddedBatchDataset"]

PadInfo = dict[str, Any]


class BatchInfo(NamedTuple):
    epoch_num: int
    batch_num: int

    def get_epoch_num(self) -> int:
        return self.epoch_num

    def get_batch_num(self) -> int:
        return self.batch_num


def _padded(name: str, values: Sequence[Any], entry: Any, open_size: int | None) -> list[Any]:
    """`entry` is (shape, value). A size of None is `open_size`, or else the batch's largest."""
    shape, value = entry or (None, None)
    try:
        largest = [max(sizes) for sizes in zip(*[array.shape for array in values], strict=True)]
        if shape is not None:
            shape = [
                size if size not in (None, -1) else most if open_size is None else open_size
                for size, most in zip(shape, largest, strict=True)
            ]
    except ValueError:
        shapes = sorted({array.shape for array in values})
        raise PipelineError(
            f"batch: column '{name}' has the shapes {shapes}, and pad_info gives {shape}; "
            "they must all have one rank."
        ) from None
    try:
        return [pad_end(array, largest if shape is None else shape, value) for array in values]
    except TypeError as error:
        raise failure("batch: padding", f"column '{name}'", error) from error


def _origin(rows: Sequence[Row]) -> str:
    return f"the batch that starts with {rows[0].origin}"


def stacked(
    names: Sequence[str],
    rows: Sequence[Row],
    pad_info: PadInfo | None = None,
    open_size: int | None = None,
) -> Row:
    """An empty `pad_info` pads every column."""
    origins, columns = [row.origin for row in rows], []
    for place, name in enumerate(names):
        values = [row.values[place] for row in rows]
        if pad_info is not None and (name in pad_info or not pad_info):
            values = _padded(name, values, pad_info.get(name), open_size)
        columns.append(stack(name, values, origins))
    return Row(columns, _origin(rows))


class BatchDataset(UnionBaseDataset):
    def __init__(
        self,
        input_dataset: Dataset,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        per_batch_map: Callable[..., Any] | None = None,
        input_columns: str | Sequence[str] | None = None,
        output_columns: str | Sequence[str] | None = None,
        python_multiprocessing: bool = False,
        max_rowsize: Sizes | None = None,
        pad_info: PadInfo | None = None,
    ) -> None:
        super().__init__(input_dataset, num_parallel_workers)
        if not callable(batch_size):
            argument("batch", "batch_size", batch_size, PositiveInt)
        self.batch_size = batch_size
        self.drop_remainder = argument("batch", "drop_remainder", drop_remainder, bool)
        self.per_batch_map = per_batch_map
        self.input_columns = as_names("batch", "input_columns", input_columns)
        self.output_columns = as_names("batch", "output_columns", output_columns)
        self.python_multiprocessing = python_multiprocessing
        self.pad_info = argument("batch", "pad_info", pad_info, dict | None)
        if per_batch_map is None and (self.input_columns or self.output_columns):
            raise located(ValueError, "batch: input_columns and output_columns need per_batch_map.")
        if per_batch_map is not None and pad_info is not None:
            raise located(ValueError, "batch: pass per_batch_map or pad_info, not both.")

    def _column_names(self) -> list[str]:
        before = super()._column_names()
        inputs = self.input_columns or before
        return replaced(before, positions("batch", inputs, before), self.output_columns or inputs)

    def _groups(self, jobs: Iterator[Any], epoch: int) -> Iterator[tuple[list[Any], BatchInfo]]:
        for number in itertools.count():
            info, size = BatchInfo(epoch, number), self.batch_size
            if callable(size):
                size = int(size(info))
                if size <= 0:
                    raise PipelineError(f"batch: the batch_size function returned {size}.")
            group = list(itertools.islice(jobs, size))
            if len(group) == size or (group and not self.drop_remainder):
                yield group, info
            if len(group) < size:
                return

    def _open(self, run: Run) -> Plan:
        plan, names, epochs = super()._open(run), super()._column_names(), itertools.count()
        positions("batch", list(self.pad_info or ()), names)
        workers = self._worker_count()
        has_function = self.per_batch_map is not None
        is_isolated = has_function and self.python_multiprocessing and workers > 1 and run.forks
        if has_function and not is_isolated:
            plan = run.made(plan)
        seed = run.own_seed()

        def make(job: tuple[list[Any], BatchInfo]) -> Row:
            rows = [plan.make(part) for part in job[0]]
            if not has_function:
                return stacked(names, rows, self.pad_info)
            if is_isolated:
                draws.seed_globals(hash((seed, job[1])))
            draws.enter_row(hash((job[1], seed)))
            try:
                return self._mapped(names, rows, job[1])
            finally:
                draws.leave_row()

        batched = plan.then(
            jobs=lambda: self._groups(iter(plan.jobs()), next(epochs)),
            make=make,
            width=plan.width * max(1, self.get_batch_size()),
        )
        if is_isolated:
            return batched.then(workers=max(plan.workers, workers), isolated=True)
        return run.here(batched, self.num_parallel_workers or 1) if has_function else batched

    def _mapped(self, names: list[str], rows: list[Row], info: BatchInfo) -> Row:
        assert self.per_batch_map is not None
        inputs = self.input_columns or names
        outputs, places = self.output_columns or inputs, positions("batch", inputs, names)
        origins, step = [row.origin for row in rows], f"batch: {name_of(self.per_batch_map)}"
        try:
            result = self.per_batch_map(*[[plain(r.values[p]) for r in rows] for p in places], info)
            # A list is a column's rows; anything else is the column, batched already.
            results = [
                [as_column(item) for item in part] if isinstance(part, list) else as_column(part)
                for part in (result if isinstance(result, tuple) else (result,))
            ]
        except Exception as error:
            raise failure(step, _origin(rows), error) from error
        if len(results) != len(outputs):
            raise PipelineError(
                f"{step} returned {len(results)} columns, but {outputs} are expected.\n"
                "  Return a tuple with one item for each name in output_columns."
            )
        columns = replaced(
            [[r.values[p] for r in rows] for p in range(len(names))], places, results
        )
        values = []
        for name, column in zip(replaced(names, places, outputs), columns, strict=True):
            if isinstance(column, list):
                if len(column) != len(rows):
                    raise PipelineError(
                        f"{step} returned {len(column)} rows of '{name}' for {len(rows)}.\n"
                        "  Return a list with an item for each row, or the batch as one array."
                    )
                column = stack(name, column, origins)
            values.append(column)
        return Row(values, _origin(rows))

    def _row_count(self) -> int:
        rows = super()._row_count()
        if callable(self.batch_size):
            return sum(1 for _ in self._groups(iter(range(rows)), 0))
        return rows // self.batch_size if self.drop_remainder else -(-rows // self.batch_size)

    def get_batch_size(self) -> int:
        return -1 if callable(self.batch_size) else self.batch_size


class PaddedBatchDataset(BatchDataset):
    def __init__(
        self,
        input_dataset: Dataset,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        pad_info: PadInfo | None = None,
    ) -> None:
        super().__init__(
            input_dataset, batch_size, drop_remainder, num_parallel_workers, pad_info=pad_info
        )


class BucketBatchByLengthDataset(UnionBaseDataset):
    def __init__(
        self,
        input_dataset: Dataset,
        column_names: list[str],
        bucket_boundaries: list[int],
        bucket_batch_sizes: list[int],
        element_length_function: Callable[..., int] | None,
        pad_info: PadInfo | None,
        pad_to_bucket_boundary: bool,
        drop_remainder: bool,
    ) -> None:
        super().__init__(input_dataset)
        owner = "bucket_batch_by_length"
        self.column_names = as_names(owner, "column_names", column_names)
        if element_length_function is None and len(self.column_names) != 1:
            raise located(ValueError, f"{owner}: several columns need element_length_function.")
        if not all(low < high for low, high in itertools.pairwise([0, *bucket_boundaries])):
            raise located(
                ValueError, f"{owner}: the boundaries {bucket_boundaries} must rise from above 0."
            )
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1 or min(bucket_batch_sizes) <= 0:
            raise located(
                ValueError,
                f"{owner}: {len(bucket_boundaries) + 1} positive batch sizes are needed, one for "
                f"each bucket, but got {bucket_batch_sizes}.",
            )
        self.bucket_boundaries = bucket_boundaries
        self.bucket_batch_sizes = bucket_batch_sizes
        self.element_length_function = element_length_function or len
        self.pad_info = pad_info or {}
        self.pad_to_bucket_boundary = pad_to_bucket_boundary
        self.drop_remainder = drop_remainder

    def _open(self, run: Run) -> Plan:
        plan, names = run.made(super()._open(run)), self._column_names()
        places = positions("bucket_batch_by_length", self.column_names, names)

        def jobs() -> Iterator[tuple[int, list[Row]]]:
            buckets: list[list[Row]] = [[] for _ in self.bucket_batch_sizes]
            for row in plan.jobs():
                try:
                    length = self.element_length_function(*[row.values[p] for p in places])
                except Exception as error:
                    raise failure("bucket_batch_by_length", row.origin, error) from error
                index = bisect.bisect_right(self.bucket_boundaries, np.asarray(length).item())
                buckets[index].append(row)
                if len(buckets[index]) == self.bucket_batch_sizes[index]:
                    yield index, buckets[index]
                    buckets[index] = []
            if not self.drop_remainder:
                yield from ((index, rows) for index, rows in enumerate(buckets) if rows)

        def make(job: tuple[int, list[Row]]) -> Row:
            index, rows = job
            if not self.pad_to_bucket_boundary:
                return stacked(names, rows, self.pad_info)
            if index == len(self.bucket_boundaries):
                raise PipelineError(
                    f"bucket_batch_by_length: {rows[0].origin} is past the last boundary, "
                    f"{self.bucket_boundaries[-1]}, so there is none to pad it to."
                )
            return stacked(names, rows, self.pad_info, self.bucket_boundaries[index] - 1)

        return plan.then(jobs=jobs, make=make, width=plan.width * max(self.bucket_batch_sizes))

    def _row_count(self) -> int:
        return self._count_jobs()
