"""Callbacks that report on a run."""

import time
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.train.callback.base import Callback, RunContext, is_validating, loss_of, step_in_epoch
from ops_map.generations import is_before, means_old
from ops_map.signatures import NonNegativeInt

__all__ = ["History", "LossMonitor", "TimeMonitor"]


class LossMonitor(Callback):
    """Scripts search logs for these lines, so they have MindSpore's format."""

    def __init__(self, per_print_times: int = 1) -> None:
        self._per_print_times = argument(self, "per_print_times", per_print_times, NonNegativeInt)
        self._last_print_time = 0

    def step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if is_validating(params):
            return
        loss = loss_of(params.net_outputs)
        place = f"epoch: {params.get('cur_epoch_num', 1)} step: {step_in_epoch(params)}"
        # A step that gives several results scales its loss, and survives an overflow.
        if isinstance(params.net_outputs, Tensor):
            if not np.isfinite(loss) and not means_old("nan_loss"):
                raise located(ValueError, f"the loss is {loss} at {place}, so training stops.")
            loss = loss if is_before("nan_loss") else float(loss)
        if params.cur_step_num <= self._last_print_time:
            self._last_print_time = 0
        if 0 < self._per_print_times <= params.cur_step_num - self._last_print_time:
            self._last_print_time = params.cur_step_num
            print(f"{place}, loss is {loss!s}", flush=True)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if params.get("metrics"):
            print(f"Eval result: epoch {params.cur_epoch_num}, metrics: {params.metrics}")
        self.epoch_end(run_context)  # type: ignore[attr-defined]


class TimeMonitor(Callback):
    def __init__(self, data_size: int | None = None, data_time: bool = False) -> None:
        self.data_size = data_size
        self.data_time = argument(self, "data_time", data_time, bool)
        self.epoch_time = self._step_ended = time.time()
        self._started: dict[str, float] = {}
        self.data_time_sum = 0.0

    def epoch_begin(self, run_context: RunContext) -> None:
        self.epoch_time = self._step_ended = time.time()
        mode = run_context.original_args().get("mode", "")
        self._started[mode] = self.epoch_time
        if mode != "eval":
            self.data_time_sum = 0.0

    def on_train_step_begin(self, run_context: RunContext) -> None:
        self.data_time_sum += time.time() - self._step_ended
        self.step_begin(run_context)  # type: ignore[attr-defined]

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.step_end(run_context)  # type: ignore[attr-defined]
        self._step_ended = time.time()

    def epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        mode = params.get("mode", "")
        elapsed = (time.time() - self._started.get(mode, self.epoch_time)) * 1000
        steps = params.get("batch_num") or self.data_size
        if not isinstance(steps, int) or steps < 1:
            raise located(ValueError, f"TimeMonitor: 'data_size' must be positive, not {steps}.")
        title = f"{mode.title()} " if mode else ""
        line = f"{title}epoch time: {elapsed:5.3f} ms, per step time: {elapsed / steps:5.3f} ms"
        if self.data_time and mode == "train":
            line += f" (data time: {self.data_time_sum * 1000 / steps:5.3f} ms)"
        print(line, flush=True)


class History(Callback):
    def __init__(self) -> None:
        self.history: dict[str, list[Any]] = {}
        self.epoch: dict[str, list[int]] = {"epoch": []}

    def begin(self, run_context: RunContext) -> None:
        if not is_validating(run_context.original_args()):
            self.epoch = {"epoch": []}

    def epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if is_validating(params):
            return
        self.epoch["epoch"].append(params.get("cur_epoch_num", 1))
        found = {"net_output": loss_of(params.net_outputs), **params.get("metrics", {})}
        for name, value in found.items():
            self.history.setdefault(name, []).append(value)
