"""`DataLoader`."""

import functools
import random
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from typing import Any, Generic, NamedTuple

import numpy as np
import torch

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.random import seeding
from ms2torch.dataset.dataloader._utils.collate import default_collate, default_convert
from ms2torch.dataset.dataloader.dataset import IterableDataset, T
from ms2torch.dataset.dataloader.sampler import BatchSampler, RandomSampler, SequentialSampler
from ms2torch.dataset.engine.workers import start_worker
from ops_map.signatures import NonNegativeInt


class WorkerInfo(NamedTuple):
    id: int
    num_workers: int
    seed: int
    dataset: Any


def get_worker_info() -> WorkerInfo | None:
    found = torch.utils.data.get_worker_info()
    if found is None:
        return None
    return WorkerInfo(found.id, found.num_workers, found.seed, found.dataset)


def _start(programs_own: Callable[[int], None] | None, worker: int) -> None:
    start_worker(worker)
    # torch has seeded Python's and NumPy's generators for this worker, and set_seed would undo it.
    python, numpy = random.getstate(), np.random.get_state()
    seeding.set_seed(torch.initial_seed() % 2**32)
    random.setstate(python)
    np.random.set_state(numpy)
    if programs_own is not None:
        programs_own(worker)


class DataLoader(Generic[T]):
    """`pin_memory` has no effect: a batch is pinned when it is sent to an accelerator."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0.0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: str | BaseContext | None = None,
        generator: np.random.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        in_order: bool = True,
    ) -> None:
        argument(self, "shuffle", shuffle, bool | None)
        argument(self, "generator", generator, np.random.Generator | None)
        self.dataset, self.collate_fn, self.pin_memory = dataset, collate_fn, pin_memory
        self.num_workers = argument(self, "num_workers", num_workers, NonNegativeInt)
        self.generator = generator or np.random.default_rng()
        self.batch_size = None if batch_sampler is not None else batch_size
        self.drop_last = argument(self, "drop_last", drop_last, bool)
        if sampler is not None and shuffle:
            raise located(ValueError, "DataLoader: a sampler cannot go with shuffle.")
        chosen: dict[str, Any] = {"batch_size": batch_size, "drop_last": drop_last}
        chosen |= {"shuffle": shuffle or None, "sampler": sampler, "batch_sampler": batch_sampler}
        if not isinstance(dataset, IterableDataset):
            if not hasattr(dataset, "__getitem__"):
                raise located(NotImplementedError, "DataLoader: the dataset has no __getitem__.")
            if sampler is None and shuffle:
                sampler = RandomSampler(dataset, generator=self.generator)
            elif sampler is None:
                sampler = SequentialSampler(dataset)
            if batch_sampler is None and batch_size is not None:
                batch_sampler = BatchSampler(sampler, batch_size, drop_last)
                chosen = {"batch_sampler": batch_sampler}
            elif batch_sampler is None:
                chosen = {"batch_size": None, "sampler": sampler}
        self.sampler, self.batch_sampler = sampler, batch_sampler
        batches = batch_sampler is not None or batch_size is not None
        self._loader = torch.utils.data.DataLoader(
            dataset,
            num_workers=num_workers,
            collate_fn=collate_fn or (default_collate if batches else default_convert),
            timeout=timeout if num_workers else 0,
            worker_init_fn=functools.partial(_start, worker_init_fn),
            multiprocessing_context=multiprocessing_context,
            generator=torch.Generator(),
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            in_order=in_order,
            **chosen,
        )
        self._is_persistent, self._has_started = persistent_workers, False

    def __iter__(self) -> Iterator[Any]:
        if self.num_workers and not (self._is_persistent and self._has_started):
            self._loader.generator.manual_seed(int(self.generator.integers(2**63)))
        self._has_started = True
        return iter(self._loader)

    def __len__(self) -> int:
        return len(self._loader)
