"""Keeping what one test does to an accelerator from reaching the next."""

from collections.abc import Generator
from typing import Any

import pytest
import torch

from ms2torch.commands.suite.recovery import DEVICE_LOST, OUT_OF_MEMORY, UNFIT
from ms2torch.core.hardware import devices, launching
from ops_map.environment import environment


class DeviceWatch:
    def __init__(self) -> None:
        self._blamed = ""

    def pytest_configure(self) -> None:
        launching.forbid_tf32()
        launching.force_blocking()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report, device = (yield), environment.device
        report.ms2torch_device = str(device or "")
        report.ms2torch_tf32_off = device is not None and device.type != "cpu"
        if report.nodeid == self._blamed:
            return report
        if devices.is_lost():
            self._blamed = report.nodeid
            setattr(report, UNFIT, DEVICE_LOST)
            # A test that was shown the error, and passed, expected it.
            if not report.failed and not launching.switches.has_raised_loss:
                report.outcome, report.longrepr = "failed", DEVICE_LOST
        elif call.excinfo is not None and call.excinfo.errisinstance(torch.OutOfMemoryError):
            # Its traceback and its module may hold the memory until the process ends.
            setattr(report, UNFIT, OUT_OF_MEMORY)
        return report
