"""Summaries, written as TensorBoard's event files."""

import importlib.util
import os
import re
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops.operations.structural import Summaries
from ms2torch.train.callback.base import Callback, RunContext, loss_of
from ops_map.signatures import PositiveInt

__all__ = ["SummaryCollector", "SummaryRecord"]

_Kind = Literal["scalar", "image", "tensor", "histogram"]


def _writer(folder: str, suffix: str) -> Any:
    if importlib.util.find_spec("tensorboard") is None:
        way_out = "Install them with: pip install 'ms2torch[summary]'"
        notices.substitute("summaries need tensorboard and Pillow", "wrote none", way_out)
        return None
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(folder, filename_suffix=suffix)


def _event_files(folder: str) -> set[str]:
    """Those of this process, since other ranks may write to the same folder."""
    return {str(path) for path in Path(folder).glob(f"events.out.tfevents.*.{os.getpid()}.*")}


class SummaryRecord:
    """`record` writes what `add_value` and the summary primitives have been given since the last.

    TensorBoard cannot show a whole tensor, so one is written as a histogram.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        file_prefix: str = "events",
        file_suffix: str = "_MS",
        num_process: int = 32,
        network: Cell | None = None,
        max_file_size: int | None = None,
        raise_exception: bool = False,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        folder = os.path.realpath(argument(self, "log_dir", log_dir, str | os.PathLike))
        earlier = _event_files(folder)
        self._writer = _writer(folder, argument(self, "file_suffix", file_suffix, str))
        #: As in MindSpore, the path of the event file; that of its folder if none is written.
        self.log_dir = min(_event_files(folder) - earlier, default=folder)
        self._values: dict[tuple[str, str], Any] = {}
        self._is_open = True
        Summaries.listeners.append(self._values)
        Summaries.are_wanted = True

    def __enter__(self) -> "SummaryRecord":
        if not self._is_open:
            raise located(ValueError, "this SummaryRecord has been closed.")
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def set_mode(self, mode: str) -> None:
        argument(self, "mode", mode, Literal["train", "eval"])

    def add_value(self, plugin: str, name: str, value: object) -> None:
        key = argument(self, "plugin", plugin, _Kind), argument(self, "name", name, str)
        self._values[key] = argument(self, "value", value, Tensor).copy()

    def record(
        self, step: int, train_network: Cell | None = None, plugin_filter: Any = None
    ) -> bool:
        argument(self, "step", step, int)
        for (kind, name), value in self._values.items():
            if self._is_open and self._writer and (plugin_filter is None or plugin_filter(kind)):
                self._write(kind, name, value.float().asnumpy(), step)
        self._values.clear()
        return self._is_open

    def _write(self, kind: str, name: str, array: np.ndarray, step: int) -> None:
        if kind == "scalar":
            self._writer.add_scalar(name, array.item(), step)
        elif kind == "image":
            self._writer.add_images(name, (array - array.min()) / (np.ptp(array) or 1), step)
        elif np.isfinite(array).any():
            self._writer.add_histogram(name, array[np.isfinite(array)], step)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._is_open = False
        Summaries.listeners[:] = [v for v in Summaries.listeners if v is not self._values]
        Summaries.are_wanted = bool(Summaries.listeners)


class SummaryCollector(Callback):
    """Records the loss, the metrics, histograms of Parameters, and the summary primitives."""

    def __init__(
        self,
        summary_dir: str | os.PathLike[str],
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        # Older releases have no `num_process`, and take the choice of data in its place.
        given: Any = num_process if isinstance(num_process, dict) else collect_specified_data
        if isinstance(collect_specified_data, bool):
            keep_default_action = collect_specified_data
        self._summary_dir = argument(self, "summary_dir", summary_dir, str | os.PathLike)
        self._collect_freq = argument(self, "collect_freq", collect_freq, PositiveInt)
        chosen = given if isinstance(given, dict) else {}
        self._has_metrics = chosen.get("collect_metric", keep_default_action)
        self._pattern = chosen.get("histogram_regular")
        self._default_count = 5 if keep_default_action else 0
        self._next_step = 0

    def __enter__(self) -> "SummaryCollector":
        self._record, self._next_step = SummaryRecord(self._summary_dir), 0
        return self

    def __exit__(self, *error: object) -> None:
        self._record.close()

    def on_train_step_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if params.cur_step_num < self._next_step:
            return
        self._next_step = params.cur_step_num + self._collect_freq
        loss = loss_of(params.net_outputs)
        if self._has_metrics and isinstance(loss, np.number):
            self._record.add_value("scalar", "loss/auto", Tensor(float(loss)))
        weights = params.network.trainable_params()
        if self._pattern is None:
            weights = weights[: self._default_count]
        for weight in weights:
            if re.match(self._pattern or "", weight.name):
                self._record.add_value("histogram", f"{weight.name}/auto", weight)
        self._record.record(params.cur_step_num)

    def on_eval_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        for name, value in params.metrics.items():
            if self._has_metrics and isinstance(value, (float, np.number)):
                self._record.add_value("scalar", f"{name}/auto", Tensor(float(value)))
        self._record.record(params.get("cur_epoch_num", 1))
