"""How a pipeline runs.

Each dataset opens into a `Plan`: a stream of small jobs, such as row numbers, and a function that
makes a job's row. Shuffling, repeating and batching rearrange jobs, and `map` extends the function.
So one worker reads, transforms and batches without passing images on, and the order of the rows is
settled before any worker sees them. A step that needs values, or must run in the program's own
process, has the rows made and starts a new plan whose jobs are those rows.
"""

import copy
import itertools
import math
import multiprocessing
import os
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ms2torch.dataset import config, draws
from ms2torch.dataset.callback import Listeners
from ms2torch.dataset.engine.workers import Workers
from ms2torch.dataset.rows import Row

#: Our own steps finish this many rows sooner than workers start.
_TOO_FEW_FOR_WORKERS = 128
#: The rows on which a function is watched for draws from a global generator.
_WATCHED_ROWS = 4


def _itself(row: Row) -> Row:
    return row


@dataclass(frozen=True)
class Plan:
    #: Starts one pass. Jobs can be pickled.
    jobs: Callable[[], Iterable[Any]]
    make: Callable[[Any], Row] = _itself
    #: How many processes `make` deserves; none if it costs less than sending its result.
    workers: int = 0
    #: Whether `make` holds code of the program's that asked for processes.
    isolated: bool = False
    #: Roughly how many rows the sources give in a pass, and how many go into one job.
    length: float = math.inf
    width: int = 1

    def then(self, **changes: Any) -> "Plan":
        return replace(self, **changes)


def joined(plans: list[Plan], jobs: Callable[[], Iterable[Any]], make: Callable[..., Row]) -> Plan:
    return Plan(
        jobs,
        make,
        workers=max(plan.workers for plan in plans),
        isolated=any(plan.isolated for plan in plans),
        length=sum(plan.length for plan in plans),
        width=max(plan.width for plan in plans),
    )


class Run:
    """What one iterator owns: its seeds and its workers."""

    def __init__(self, *, parallel: bool = True) -> None:
        can_fork = hasattr(os, "fork") and not multiprocessing.current_process().daemon
        self._parallel = parallel and not config.get_debug_mode()
        self.forks = self._parallel and can_fork
        self._seed = config.chosen_seed()
        self._fixed_order: int | None = None
        self._steps = itertools.count(1)
        self._pools: list[Workers] = []
        #: The callbacks of its maps, which the iterator tells of each epoch.
        self.listeners: list[Listeners] = []

    def seed(self) -> int:
        """As in MindSpore, every step starts from the one seed. Programs rely on it to shuffle two
        datasets alike, or to crop an image and its mask alike."""
        return secrets.randbits(63) if self._seed is None else self._seed

    def own_seed(self) -> int:
        """A seed that no other step has."""
        return hash((self.seed(), next(self._steps)))

    def orders(self) -> Iterator[np.random.Generator]:
        """The generator to shuffle each pass with."""
        if self._fixed_order is None:
            return itertools.repeat(np.random.default_rng(self.seed()))
        return map(np.random.default_rng, itertools.repeat(self._fixed_order))

    def in_fixed_order(self, seed: int) -> "Run":
        """This run, for datasets that must give the same order in every pass and every process."""
        fixed = copy.copy(self)
        fixed._fixed_order = seed
        return fixed

    def rows(self, plan: Plan) -> Callable[[], Iterator[Row]]:
        """The function that makes the rows of one pass."""
        worthwhile = plan.isolated or (plan.workers and plan.length > _TOO_FEW_FOR_WORKERS)
        if not (self.forks and worthwhile):
            return lambda: (plan.make(job) for job in plan.jobs())
        count = min(plan.workers, config.usable_cores())
        rows_at_once = min(config.get_prefetch_size(), 64, plan.length / (4 * count))
        pool = Workers(plan.make, count, max(1, int(rows_at_once / plan.width)))
        self._pools.append(pool)
        return lambda: pool.rows(plan.jobs())

    def made(self, plan: Plan) -> Plan:
        """A plan whose jobs are the finished rows of `plan`."""
        return Plan(self.rows(plan), length=plan.length, width=plan.width)

    def here(self, plan: Plan, threads: int) -> Plan:
        """Like `made`, but in this process, where the program's code keeps its state."""
        if threads > 1 and self._parallel:
            watched = 0 if self._seed is None else _WATCHED_ROWS
            rows = lambda: _in_threads(plan.make, iter(plan.jobs()), threads, watched)  # noqa: E731
        else:
            rows = lambda: (plan.make(job) for job in plan.jobs())  # noqa: E731
        return Plan(rows, length=plan.length, width=plan.width)

    def close(self) -> None:
        for pool in self._pools:
            pool.close()


def _in_threads(
    make: Callable[[Any], Row], jobs: Iterator[Any], threads: int, watched: int
) -> Iterator[Row]:
    """Threads would race for a global generator, so a seeded function that draws gets none."""
    for job in itertools.islice(jobs, watched):
        before = draws.globals_state()
        row = make(job)
        has_drawn = draws.globals_state() != before
        yield row
        if has_drawn:
            yield from (make(job) for job in jobs)
            return
    pending: deque[Future[Row]] = deque()
    executor = ThreadPoolExecutor(threads, "ms2torch-dataset")
    try:
        for job in jobs:
            pending.append(executor.submit(make, job))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
