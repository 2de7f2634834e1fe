"""The iterators over a dataset's epochs."""

import os
import traceback
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset.engine.plans import Run
from ms2torch.dataset.rows import HIDDEN, Row, as_tensor, plain
from ops_map.generations import means_old

if TYPE_CHECKING:
    from ms2torch.dataset.engine.pipeline import Dataset

_TORCH_DATA = os.path.join("torch", "utils", "data")


def _as_output(value: Any) -> Any:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind == "U"
    return np.char.encode(value, "utf-8") if is_text and means_old("text_column") else value


class TupleIterator:
    """Each `for` over it runs to the end of one epoch; the next `for` starts the next epoch."""

    def __init__(self, dataset: "Dataset", num_epochs: int, output_numpy: bool) -> None:
        self._names = dataset.get_col_names()
        if any(name.startswith(HIDDEN) for name in self._names):
            self._names = [name for name in self._names if not name.startswith(HIDDEN)]
            dataset = dataset.project(self._names)
        self._num_epochs = self._epochs_left = num_epochs
        self._output_numpy = output_numpy
        self._run = Run(parallel=not dataset.is_sync())
        self._start_epoch = self._run.rows(dataset._open(self._run))
        self._rows: Iterator[Row] | None = None
        self._has_stopped = False
        weakref.finalize(self, self._run.close)

    def __iter__(self) -> "TupleIterator":
        return self

    def __next__(self) -> Any:
        values = [plain(value) for value in self._next_row().values]
        return list(map(_as_output if self._output_numpy else as_tensor, values))

    def _next_row(self) -> Row:
        if self._epochs_left == 0:
            raise located(
                RuntimeError,
                f"this iterator has given its {self._num_epochs} epochs.\n"
                "Create it with a larger num_epochs, or with -1 for no limit.",
            )
        if self._has_stopped:
            raise located(RuntimeError, "this iterator has stopped.\nCreate a new one.")
        try:
            self._rows = self._rows or self._epoch()
            row = next(self._rows, None)
        except BaseException as error:
            _release_loaders(error)
            self.stop()
            raise
        if row is None:
            self._rows = None
            self._epochs_left -= 1
            if self._epochs_left == 0:
                self.stop()
            raise StopIteration
        return row

    def _epoch(self) -> Iterator[Row]:
        rows = self._start_epoch()
        for listeners in self._run.listeners:
            rows = listeners.through_epoch(rows)
        return rows

    def get_col_names(self) -> list[str]:
        return list(self._names)

    def stop(self) -> None:
        """End the workers."""
        self._has_stopped, self._rows = True, None
        self._run.close()

    release = stop


class DictIterator(TupleIterator):
    def __next__(self) -> Any:
        return dict(zip(self._names, super().__next__(), strict=True))


def _release_loaders(error: BaseException | None) -> None:
    """A traceback through torch's loader would keep its processes alive."""
    while error is not None:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if _TORCH_DATA in frame.f_code.co_filename:
                traceback.clear_frames(error.__traceback__)
                break
        error = error.__context__
