"""`DSCallback`, which a `map` calls round each of its rows and each epoch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.dataset.rows import Row, failure
from ops_map.signatures import PositiveInt

__all__ = ["DSCallback"]


@dataclass(frozen=True)
class Progress:
    cur_epoch_num: int
    cur_step_num: int
    cur_step_num_in_epoch: int


class DSCallback:
    """A step is a row of the map. The first of every `step_size` steps is reported."""

    step_size = 1

    def __init__(self, step_size: int = 1) -> None:
        self.step_size = argument(self, "step_size", step_size, PositiveInt)

    def ds_begin(self, ds_run_context: Progress) -> None:
        """Before the first epoch."""

    def ds_epoch_begin(self, ds_run_context: Progress) -> None:
        """Before an epoch's first row."""

    def ds_epoch_end(self, ds_run_context: Progress) -> None:
        """After an epoch's last row."""

    def ds_step_begin(self, ds_run_context: Progress) -> None:
        """Before the map's operations see a row."""

    def ds_step_end(self, ds_run_context: Progress) -> None:
        """After they have made it."""


class Listeners:
    """The callbacks of one map, in one iterator."""

    def __init__(self, callbacks: Sequence[DSCallback]) -> None:
        self._callbacks = callbacks
        self._epoch = self._step = self._step_in_epoch = 0

    def _tell(self, event: str) -> None:
        progress = Progress(self._epoch, self._step, self._step_in_epoch)
        for callback in self._callbacks:
            if "step" not in event or (self._step_in_epoch - 1) % callback.step_size == 0:
                try:
                    getattr(callback, event)(progress)
                except Exception as error:
                    name = f"{type(callback).__name__}.{event}"
                    raise failure(name, f"step {self._step}", error) from error

    def through_epoch(self, rows: Iterator[Row]) -> Iterator[Row]:
        if not self._epoch:
            self._tell("ds_begin")
        self._epoch, self._step_in_epoch = self._epoch + 1, 0
        self._tell("ds_epoch_begin")
        yield from rows
        self._tell("ds_epoch_end")

    def round(self, make: Callable[[Any], Row]) -> Callable[[Any], Row]:
        def step(job: object) -> Row:
            self._step, self._step_in_epoch = self._step + 1, self._step_in_epoch + 1
            self._tell("ds_step_begin")
            row = make(job)
            self._tell("ds_step_end")
            return row

        return step
