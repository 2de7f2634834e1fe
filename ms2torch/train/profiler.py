"""`mindspore.profiler`, on torch's profiler. The operations have torch's names."""

import enum
import itertools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch.profiler
from torch.profiler import ProfilerAction

from ms2torch.core.arguments import expect_harmless
from ms2torch.core.errors import located
from ms2torch.train.serialization.tools import PathName, _make_directory
from ops_map.environment import current_device

__all__ = [
    "AicoreMetrics", "ExportType", "HostSystem", "Profiler", "ProfilerActivity", "ProfilerLevel",
    "mstx", "profile", "schedule", "tensorboard_trace_handler",
]  # fmt: skip

#: A switch for something that torch's profiler does not collect. It keeps its place in a call.
_Uncollected = object
#: These choose what MindSpore's own tools collect, mostly from Ascend's counters.
_COLLECTING = """
    aic_metrics aicore_metrics ascend_job_id data_process data_simplification export_type hbm_ddr
    host_stack host_sys is_detail is_show_op_path job_id l2_cache mstx mstx_domain_exclude
    mstx_domain_include op_time optypes_not_deal optypes_to_deal parallel_strategy pcie
    profile_communication profile_framework profiler_level subgraph sync_enable
    sys_interconnection sys_io timeline_limit experimental_config
"""


def _named(title: str, names: str, spelling: Callable[[str], str] = str, **more: str) -> Any:
    values = {name: spelling(name) for name in names.split()} | more
    return enum.Enum(title, values, module=__name__)


ProfilerLevel = _named("ProfilerLevel", "LevelNone Level0 Level1 Level2")
ProfilerActivity = _named("ProfilerActivity", "NPU GPU CPU")
ExportType = _named("ExportType", "Db Text", str.lower)
HostSystem = _named("HostSystem", "CPU MEM DISK NETWORK OSRT", str.lower)
AicoreMetrics = _named(
    "AicoreMetrics",
    "PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache "
    "MemoryAccess",
    AiCoreNone="None",
)


class _ExperimentalConfig:
    def __init__(self, *counters: object, **named: object) -> None:
        expect_harmless(self, named, _COLLECTING)
        vars(self).update(named)


class schedule:
    def __init__(
        self, *, wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0
    ) -> None:
        self.wait, self.active, self.warmup = max(wait, 0), max(active, 1), max(warmup, 0)
        self.repeat, self.skip_first = max(repeat, 0), max(skip_first, 0)

    def __call__(self, step: int) -> ProfilerAction:
        cycle, place = divmod(step - self.skip_first, self.wait + self.warmup + self.active)
        left = self.wait + self.warmup + self.active - place
        if cycle < 0 or 0 < self.repeat <= cycle or place < self.wait:
            return ProfilerAction.NONE
        if left > self.active:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if left > 1 else ProfilerAction.RECORD_AND_SAVE

    def to_dict(self) -> dict[str, int]:
        return dict(vars(self))


def tensorboard_trace_handler(
    dir_name: PathName | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[["Profiler"], None]:
    """Writes each cycle of a schedule, under the number of its last step."""

    def write(profiler: "Profiler") -> None:
        folder = profiler._folder if dir_name is None else Path(dir_name, "profiler")
        profiler._write(folder, f"{worker_name or _rank()}_step_{profiler._profile.step_num}")

    return write


def _rank() -> str:
    return f"rank_{os.getenv('RANK_ID', '0')}"


class Profiler:
    """`analyse` writes a trace for Perfetto or Chrome, and a table of the operations' times."""

    def __init__(
        self,
        output_path: PathName = "./data",
        start_profile: bool = True,
        profile_memory: bool = False,
        *,
        activities: Iterable[Any] | None = None,
        with_stack: bool = False,
        record_shapes: bool = False,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["Profiler"], object] | None = None,
        **tuning: object,
    ) -> None:
        expect_harmless(self, tuning, _COLLECTING)
        self._folder = Path(output_path, "profiler")
        is_host_only = current_device().type == "cpu" or activities == [ProfilerActivity.CPU]
        handler = on_trace_ready or (schedule and tensorboard_trace_handler())
        self._profile = torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU] if is_host_only else None,
            schedule=schedule,
            on_trace_ready=(lambda _: handler(self)) if handler else None,
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            acc_events=True,
        )
        self._is_running = self._has_run = self._is_written = False
        if start_profile:
            self.start()

    def __enter__(self) -> "Profiler":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        if not self._is_running:
            self._profile.start()
            self._is_running, self._has_run, self._is_written = True, True, False

    def stop(self) -> None:
        if self._is_running:
            self._profile.stop()
            self._is_running = False

    def step(self) -> None:
        if self._is_running:
            self._profile.step()

    def add_metadata(self, key: str, value: str) -> None:
        self.add_metadata_json(key, json.dumps(value))

    def add_metadata_json(self, key: str, value: str) -> None:
        json.loads(value)
        self._profile.preset_metadata_json(key, value)
        if self._is_running:
            self._profile.add_metadata_json(key, value)

    def _write(self, folder: Path, name: str) -> None:
        stem = os.path.join(_make_directory(folder), name)
        self._profile.export_chrome_trace(f"{stem}_trace.json")
        with open(f"{stem}_operations.txt", "w", encoding="utf-8") as table:
            table.write(self._profile.key_averages().table("self_cpu_time_total", row_limit=-1))
        self._is_written = True

    def analyse(
        self,
        offline_path: PathName | None = None,
        pretty: bool = False,
        step_list: Sequence[int] | None = None,
        mode: str = "sync",
    ) -> None:
        """The trace has every step that was recorded."""
        if not self._has_run:
            raise located(RuntimeError, "Profiler: nothing has been profiled.\nCall start() first.")
        self.stop()
        if not self._is_written and self._profile.profiler is not None:
            self._write(self._folder, _rank())

    @classmethod
    def offline_analyse(
        cls,
        path: PathName,
        pretty: bool = False,
        step_list: Sequence[int] | None = None,
        data_simplification: bool = True,
    ) -> None:
        """Our traces are written ready to read, so this only checks that there is one."""
        if not any(Path(path).rglob("*_trace.json")):
            raise located(ValueError, f"'{path}' holds no trace that ms2torch wrote.")

    def op_analyse(self, op_name: str | list[str], device_id: int | None = None) -> str:
        """As JSON, the calls and microseconds of the operations whose names hold those given."""
        rows = self._profile.key_averages()
        return json.dumps(
            {
                name: [
                    {
                        "op_name": row.key,
                        "op_occurrences": row.count,
                        "op_total_time(us)": row.cpu_time_total,
                    }
                    for row in rows
                    if name.lower() in row.key.lower()
                ]
                for name in ([op_name] if isinstance(op_name, str) else op_name)
            }
        )


class profile(Profiler):
    """Unlike a Profiler, it writes its trace when it stops."""

    def __init__(
        self,
        activities: Iterable[Any] | None = None,
        with_stack: bool = False,
        profile_memory: bool = False,
        data_process: _Uncollected = False,
        parallel_strategy: _Uncollected = False,
        start_profile: bool = True,
        hbm_ddr: bool = False,
        pcie: bool = False,
        sync_enable: bool = True,
        record_shapes: bool = False,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        experimental_config: _ExperimentalConfig | None = None,
    ) -> None:
        super().__init__(
            *("./data", start_profile, profile_memory),
            activities=activities,
            with_stack=with_stack,
            record_shapes=record_shapes,
            schedule=schedule,
            on_trace_ready=on_trace_ready or tensorboard_trace_handler(),
        )


def analyse(
    profiler_path: PathName,
    max_process_number: int = 1,
    pretty: bool = False,
    step_list: Sequence[int] | None = None,
    data_simplification: bool = True,
) -> None:
    Profiler.offline_analyse(profiler_path)


class mstx:
    """A program's own marks and ranges in the trace."""

    _open: ClassVar[dict[int, torch.profiler.record_function]] = {}
    _numbers = itertools.count(1)

    @staticmethod
    def mark(message: str, stream: object = None, domain: str = "default") -> None:
        mstx.range_end(mstx.range_start(message))

    @staticmethod
    def range_start(message: str, stream: object = None, domain: str = "default") -> int:
        number = next(mstx._numbers)
        mstx._open[number] = torch.profiler.record_function(message).__enter__()
        return number

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        if range_id in mstx._open:
            mstx._open.pop(range_id).__exit__(None, None, None)


Profile, Schedule, Mstx = profile, schedule, mstx
