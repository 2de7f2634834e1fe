"""`Profiler`, on torch's profiler."""

import os
from typing import Any

import torch.profiler

from ms2torch.core.arguments import expect_harmless
from ms2torch.core.errors import located
from ms2torch.train.serialization.tools import _make_directory

__all__ = ["Profiler"]

#: These choose what MindSpore's own tools collect, mostly from Ascend's counters.
_COLLECTING = """
    activities aic_metrics aicore_metrics ascend_job_id data_process data_simplification export_type
    hbm_ddr host_stack host_sys is_detail is_show_op_path job_id l2_cache mstx mstx_domain_exclude
    mstx_domain_include on_trace_ready op_time optypes_not_deal optypes_to_deal parallel_strategy
    pcie profile_communication profile_framework profiler_level record_shapes schedule subgraph
    sync_enable sys_interconnection sys_io timeline_limit with_stack
"""


class Profiler:
    """`analyse` writes a trace for Perfetto or Chrome, and a table of the operations' times."""

    def __init__(
        self,
        output_path: Any = "./data",
        start_profile: bool = True,
        profile_memory: bool = False,
        **tuning: object,
    ) -> None:
        expect_harmless(self, tuning, _COLLECTING)
        self._folder = os.path.join(output_path, "profiler")
        self._profile = torch.profiler.profile(profile_memory=profile_memory, acc_events=True)
        self._is_running = self._has_run = False
        if start_profile:
            self.start()

    def start(self) -> None:
        if not self._is_running:
            self._profile.start()
            self._is_running = self._has_run = True

    def stop(self) -> None:
        if self._is_running:
            self._profile.stop()
            self._is_running = False

    def analyse(self, *tuning: object, **named: object) -> None:
        expect_harmless("Profiler.analyse", named, "offline_path pretty step_list mode")
        if not self._has_run:
            raise located(RuntimeError, "Profiler: nothing has been profiled.\nCall start() first.")
        self.stop()
        stem = os.path.join(_make_directory(self._folder), f"rank_{os.getenv('RANK_ID', '0')}")
        self._profile.export_chrome_trace(f"{stem}_trace.json")
        with open(f"{stem}_operations.txt", "w", encoding="utf-8") as table:
            table.write(self._profile.key_averages().table("self_cpu_time_total", row_limit=-1))
