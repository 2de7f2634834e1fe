"""Worker processes, on torch's DataLoader."""

import contextlib
import gc
import itertools
import mmap
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils.data import DataLoader

from ms2torch.dataset import config
from ms2torch.dataset.rows import PipelineError, Row
from ms2torch.options import options

_TASKS_AHEAD = 2
#: Address space only: a page costs memory once it is written. Larger results go through the pipe.
_SLOT_BYTES = 1 << 29
_SMALL_BYTES = 1 << 12


class _Task(NamedTuple):
    slot: int
    #: Pickled here, since a value that the queue's own thread fails to pickle is lost: a hang.
    jobs: bytes


class _Result(NamedTuple):
    slot: int
    rows: bytes
    #: The lengths of the arrays that lie in the slot, end to end.
    lengths: list[int]
    #: What stopped the task after these rows.
    error: str | None


class _Tasks:
    """The loader's sampler, which is given each pass's tasks in turn."""

    current: Iterator[_Task] = iter(())

    def __iter__(self) -> Iterator[_Task]:
        return self.current


class _Maker(torch.utils.data.Dataset):
    """The loader's dataset. Arrays return through memory that was mapped before the fork, which
    unlike torch's shared tensors is reused, and needs neither /dev/shm nor a file descriptor."""

    def __init__(self, make: Callable[[Any], Row], slots: int) -> None:
        self.make = make
        size = _SLOT_BYTES if config.get_enable_shared_mem() else 1
        self.slots = [memoryview(mmap.mmap(-1, size)) for _ in range(slots)]

    def __getitem__(self, task: _Task) -> _Result:
        rows, error = [], None
        try:
            for job in pickle.loads(task.jobs):
                rows.append(self.make(job))
        except (Exception, SystemExit) as caught:
            trace = "".join(traceback.format_exception(caught.__cause__ or caught))
            error = f"{caught}\nIn the worker process:\n{trace}"
        slot, lengths = self.slots[task.slot], [0]

        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            data, start = buffer.raw(), sum(lengths)
            if not _SMALL_BYTES <= len(data) <= len(slot) - start:
                return True
            slot[start : start + len(data)] = data
            lengths.append(len(data))
            return False

        pickled = pickle.dumps(rows, protocol=5, buffer_callback=stays_in_pickle)
        return _Result(task.slot, pickled, lengths, error)

    def rows_of(self, result: _Result) -> list[Row]:
        slot = self.slots[result.slot]
        spans = itertools.pairwise(itertools.accumulate(result.lengths))
        return pickle.loads(result.rows, buffers=[bytearray(slot[a:b]) for a, b in spans])


def _unchanged(result: _Result) -> _Result:
    return result


def start_worker(_: int) -> None:
    gc.freeze()  # Collecting the parent's objects would copy their pages.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers on Ctrl-C.
    options.update(device="cpu", mode="pynative")  # A forked process cannot use an accelerator.
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)  # Its threads did not survive the fork.


class Workers:
    """Processes that start with the first pass and serve every later one."""

    def __init__(self, make: Callable[[Any], Row], count: int, jobs_per_task: int) -> None:
        self._make, self._count, self._jobs_per_task = make, count, jobs_per_task
        self._tasks = _Tasks()
        self._loader: Any = None
        self._results: Any = None
        self._owner = os.getpid()
        # The loader sends the next task just before it hands over a result.
        self._slots = count * _TASKS_AHEAD + 1

    def rows(self, jobs: Iterable[Any]) -> Iterator[Row]:
        failures: list[Exception] = []
        self._tasks.current = self._as_tasks(iter(jobs), failures)
        if self._loader is None:
            self._loader = DataLoader(
                _Maker(self._make, self._slots),
                batch_size=None,
                sampler=self._tasks,
                num_workers=self._count,
                collate_fn=_unchanged,  # type: ignore[arg-type]
                worker_init_fn=start_worker,
                multiprocessing_context="fork",
                generator=torch.Generator(),  # Else it would draw from the program's.
                prefetch_factor=_TASKS_AHEAD,
                persistent_workers=True,
            )
        # The loader makes its seed on torch's default device, and the workers inherit that device.
        is_on_host = torch.get_default_device().type == "cpu"
        with contextlib.nullcontext() if is_on_host else torch.device("cpu"):
            self._results = iter(self._loader)
        while (result := next(self._results, None)) is not None:
            yield from self._loader.dataset.rows_of(result)
            if result.error is not None:
                raise PipelineError(result.error)
        if failures:
            raise failures[0]

    def _as_tasks(self, jobs: Iterator[Any], failures: list[Exception]) -> Iterator[_Task]:
        """The loader reads ahead, so a source's failure waits for the rows that came before it."""
        for slot in itertools.cycle(range(self._slots)):
            some = []
            try:
                for job in itertools.islice(jobs, self._jobs_per_task):
                    some.append(job)
            except PipelineError as error:
                failures.append(error)
            if some:
                yield _Task(slot, pickle.dumps(some, protocol=5))
            if failures or not some:
                return

    def close(self) -> None:
        """The loader ends its processes when the last reference to it goes."""
        if os.getpid() == self._owner:
            self._loader = self._results = None
            self._tasks.current = iter(())
