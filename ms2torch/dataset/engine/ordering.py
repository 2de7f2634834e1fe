"""The steps that choose, order and join rows or columns without looking at their values."""

import builtins
import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.dataset.engine.pipeline import Dataset, Limit, UnionBaseDataset
from ms2torch.dataset.engine.plans import Plan, Run, joined
from ms2torch.dataset.engine.samplers import DistributedSampler, RandomSampler, SequentialSampler
from ms2torch.dataset.engine.sources import MappableDataset
from ms2torch.dataset.rows import PipelineError, Row, as_names, positions, replaced, type_name
from ops_map.signatures import NonNegativeInt, within

__all__ = [
    "ConcatDataset",
    "FixedOrderDataset",
    "ProjectDataset",
    "RenameDataset",
    "RepeatDataset",
    "ShuffleDataset",
    "SkipDataset",
    "TakeDataset",
    "ZipDataset",
    "zip",
]


def shuffled(jobs: Iterable[Any], buffer_size: int, order: np.random.Generator) -> Iterator[Any]:
    rest = iter(jobs)
    buffer = list(itertools.islice(rest, buffer_size))
    for job in rest:
        place = int(order.random() * len(buffer))
        yield buffer[place]
        buffer[place] = job
    order.shuffle(buffer)
    while buffer:
        yield buffer.pop()


class ShuffleDataset(UnionBaseDataset):
    def __init__(self, input_dataset: Dataset, buffer_size: int) -> None:
        super().__init__(input_dataset)
        if input_dataset.get_sync_notifiers():
            raise located(RuntimeError, "shuffle would read past sync_wait.\nShuffle before it.")
        self.buffer_size = argument(
            "shuffle", "buffer_size", buffer_size, Annotated[int, within(2)]
        )

    def _open(self, run: Run) -> Plan:
        plan, orders = super()._open(run), run.orders()

        return plan.then(jobs=lambda: shuffled(plan.jobs(), self.buffer_size, next(orders)))

    def is_shuffled(self) -> bool:
        return True


class FixedOrderDataset(UnionBaseDataset):
    """Its input, shuffled the same way in every pass and every process."""

    def __init__(self, input_dataset: Dataset) -> None:
        super().__init__(input_dataset)
        self.seed = config.get_seed()

    def _open(self, run: Run) -> Plan:
        return super()._open(run.in_fixed_order(self.seed))


class RepeatDataset(UnionBaseDataset):
    def __init__(self, input_dataset: Dataset, count: int | None) -> None:
        super().__init__(input_dataset)
        self.count = argument("repeat", "count", -1 if count is None else count, Limit)

    def _open(self, run: Run) -> Plan:
        plan = super()._open(run)

        def jobs() -> Iterator[Any]:
            for _ in itertools.count() if self.count == -1 else range(self.count):
                is_empty = True
                for job in plan.jobs():
                    is_empty = False
                    yield job
                if is_empty:
                    return

        return plan.then(jobs=jobs)

    def _row_count(self) -> int:
        """As in MindSpore, an endless dataset reports one pass."""
        return super()._row_count() * abs(self.count)

    def get_repeat_count(self) -> int:
        return self.count


class SkipDataset(UnionBaseDataset):
    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = argument("skip", "count", count, NonNegativeInt)

    def _open(self, run: Run) -> Plan:
        plan = super()._open(run)
        return plan.then(jobs=lambda: itertools.islice(plan.jobs(), self.count, None))

    def _row_count(self) -> int:
        return max(0, super()._row_count() - self.count)


class TakeDataset(UnionBaseDataset):
    def __init__(self, input_dataset: Dataset, count: int) -> None:
        super().__init__(input_dataset)
        self.count = argument("take", "count", count, Limit)

    def _open(self, run: Run) -> Plan:
        plan = super()._open(run)
        if self.count == -1:
            return plan
        length = min(plan.length, self.count * plan.width)
        return plan.then(jobs=lambda: itertools.islice(plan.jobs(), self.count), length=length)

    def _row_count(self) -> int:
        return super()._row_count() if self.count == -1 else min(self.count, super()._row_count())


class ZipDataset(UnionBaseDataset):
    def _column_names(self) -> list[str]:
        names = [name for child in self.children for name in child.get_col_names()]
        if len(set(names)) != len(names):
            raise PipelineError(f"zip: the datasets share a column: {names}.\n  Use rename().")
        return names

    def _open(self, run: Run) -> Plan:
        plans = [child._open(run) for child in self.children]

        def make(jobs: tuple[Any, ...]) -> Row:
            rows = [plan.make(job) for plan, job in builtins.zip(plans, jobs, strict=True)]
            values = [value for row in rows for value in row.values]
            return Row(values, " with ".join(row.origin for row in rows))

        return joined(plans, lambda: builtins.zip(*[p.jobs() for p in plans], strict=False), make)

    def _row_count(self) -> int:
        return min(child.get_dataset_size() for child in self.children)


def zip(datasets: Sequence[Dataset]) -> Dataset:
    if len(argument("zip", "datasets", datasets, tuple | list)) < 2:
        raise located(ValueError, f"zip needs two datasets or more, but got {len(datasets)}.")
    return ZipDataset(datasets)


class ConcatDataset(UnionBaseDataset, remembers=False):
    sampler: DistributedSampler | RandomSampler | None = None

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        # Sums of many datasets would otherwise nest deeper than Python recurses.
        parts: list[Dataset] = []
        for dataset in datasets:
            is_plain_sum = isinstance(dataset, ConcatDataset) and dataset.sampler is None
            parts += dataset.children if is_plain_sum else [dataset]
        super().__init__(parts)

    def use_sampler(self, sampler: Any) -> None:
        argument("use_sampler", "sampler", sampler, DistributedSampler | RandomSampler)
        is_sharding = isinstance(sampler, DistributedSampler)
        if sampler.num_samples or (sampler.shuffle if is_sharding else sampler.replacement):
            raise located(
                ValueError,
                "use_sampler: joined datasets take RandomSampler(), or a DistributedSampler with "
                "shuffle=False, and no num_samples.",
            )
        self.sampler = sampler

    def _column_names(self) -> list[str]:
        first, *others = [child.get_col_names() for child in self.children]
        for names in others:
            if names != first:
                raise PipelineError(
                    f"concat: one dataset has the columns {first}, another {names}.\n"
                    "  Make them agree with project() or rename()."
                )
        return first

    def _open(self, run: Run) -> Plan:
        sampler, names, orders = self.sampler, self._column_names(), run.orders()
        is_sharded = isinstance(sampler, DistributedSampler)
        plans = [(_alike_on_all_ranks(c) if is_sharded else c)._open(run) for c in self.children]
        expected: list[list[tuple[str, int]]] = []

        def jobs() -> Any:
            every = ((part, job) for part, plan in enumerate(plans) for job in plan.jobs())
            if isinstance(sampler, DistributedSampler):
                return itertools.islice(every, sampler.shard_id, None, sampler.num_shards)
            if sampler is None:
                return every
            mixed = list(every)
            next(orders).shuffle(mixed)
            return mixed

        def make(job: tuple[int, Any]) -> Row:
            row = plans[job[0]].make(job[1])
            kinds = [
                ("dict", 0) if isinstance(value, dict) else (type_name(value), value.ndim)
                for value in row.values
            ]
            if not expected:
                expected.append(kinds)
            for name, old, new in builtins.zip(names, expected[0], kinds, strict=True):
                if old != new:
                    raise PipelineError(
                        f"concat: column '{name}' was {old[0]} of rank {old[1]}, but is {new[0]} "
                        f"of rank {new[1]} in {row.origin}.\n  Make them agree with map()."
                    )
            return row

        return joined(plans, jobs, make)

    def _row_count(self) -> int:
        total = sum(child.get_dataset_size() for child in self.children)
        if isinstance(self.sampler, DistributedSampler):
            return len(range(self.sampler.shard_id, total, self.sampler.num_shards))
        return total

    def is_shuffled(self) -> bool:
        return isinstance(self.sampler, RandomSampler) or super().is_shuffled()

    def is_sharded(self) -> bool:
        return (self.sampler is not None and self.sampler.is_sharded()) or super().is_sharded()


def _alike_on_all_ranks(dataset: Dataset) -> Dataset:
    if isinstance(dataset, MappableDataset):
        dataset = copy.copy(dataset)
        dataset.use_sampler(SequentialSampler(num_samples=dataset.sampler.num_samples))
    return FixedOrderDataset(dataset)


class RenameDataset(UnionBaseDataset):
    def __init__(
        self,
        input_dataset: Dataset,
        input_columns: str | Sequence[str],
        output_columns: str | Sequence[str],
    ) -> None:
        super().__init__(input_dataset)
        self.old = as_names("rename", "input_columns", input_columns)
        self.new = as_names("rename", "output_columns", output_columns)
        if len(self.old) != len(self.new):
            raise located(ValueError, f"rename: {self.old} and {self.new} differ in length.")

    def _column_names(self) -> list[str]:
        before = super()._column_names()
        names = replaced(before, positions("rename", self.old, before), self.new)
        if len(set(names)) != len(names):
            raise PipelineError(f"rename: two columns would have one name: {names}.")
        return names


class ProjectDataset(UnionBaseDataset):
    def __init__(self, input_dataset: Dataset, columns: str | Sequence[str]) -> None:
        super().__init__(input_dataset)
        self.columns = as_names("project", "columns", columns)
        if not self.columns:
            raise located(ValueError, "project: 'columns' is empty.")

    def _column_names(self) -> list[str]:
        positions("project", self.columns, super()._column_names())
        return self.columns

    def _open(self, run: Run) -> Plan:
        plan = super()._open(run)
        places = positions("project", self.columns, super()._column_names())

        def make(job: Any) -> Row:
            row = plan.make(job)
            return Row([row.values[place] for place in places], row.origin)

        return plan.then(make=make)
