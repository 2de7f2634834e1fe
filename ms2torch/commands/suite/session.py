"""What `--ms2torch` adds to a pytest session."""

import contextlib
import os
from collections.abc import Generator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import pytest

from ms2torch.capture.dynamo_private import shield_trace_log
from ms2torch.commands.suite import groups, imports
from ms2torch.communication.groups import NotInGroup
from ms2torch.core import context, notices
from ms2torch.core.hardware import devices
from ms2torch.core.random import seeding
from ms2torch.options import options

_PLATFORMS = (
    "arm_ascend_training x86_ascend_training arm_ascend910b_training x86_gpu_training x86_cpu "
    "arm_cpu x86_gpu_inference x86_ascend_inference arm_ascend_inference x86_cpu_inference "
    "ascend ascend910b gpu cpu_linux cpu_windows cpu_macos"
)
MARKS = (
    *(f"level{level}" for level in range(5)),
    *(f"platform_{platform}" for platform in _PLATFORMS.split()),
    *("env_onecard", "env_single", "env_card", "env_cluster"),
    *("onecard", "dryrun", "dryrun_only", "allcards", "essential", "unessential"),
)


class _Settings(NamedTuple):
    """What one test file may change, and the next must not see."""

    context: dict[str, Any]
    variables: dict[str, str]
    seed: int | None

    @classmethod
    def take(cls) -> "_Settings":
        return cls(context.snapshot(), dict(os.environ), seeding.get_seed())

    def restore(self) -> None:
        context.restore(self.context)
        seeding.remember_seed(self.seed)
        for name in os.environ.keys() | self.variables.keys():
            if name not in self.variables and not name.startswith("PYTEST_"):
                del os.environ[name]
            elif not name.startswith("PYTEST_"):
                os.environ[name] = self.variables[name]


class _File(pytest.Module):
    """A test file, which keeps the settings that importing it made."""

    settings: _Settings

    def _imported(self) -> ModuleType:
        if imports.is_in_package(self.path):
            return super()._getobj()
        return imports.import_loose(self.path)

    def _getobj(self) -> ModuleType:
        before = _Settings.take()
        imports.prepare(self.path)
        try:
            with contextlib.suppress(NotInGroup):
                return self._imported()
            self.stash[groups.JOINS] = True
            with groups.as_first_of(self.config.option.nproc):
                return self._imported()
        finally:
            self.settings = _Settings.take()
            before.restore()
            if devices.is_lost():
                pytest.exit(
                    f"importing {self.path} left the device unusable. Pass --ignore for it."
                )

    def setup(self) -> None:
        self.addfinalizer(_Settings.take().restore)
        self.settings.restore()
        # MindSpore runs a system test from its folder, and those that start others rely on that.
        if "/tests/st/" in self.path.as_posix() and os.access(self.path.parent, os.W_OK):
            self.addfinalizer(partial(os.chdir, os.getcwd()))
            os.chdir(self.path.parent)
        if self.settings.seed is not None:
            seeding.set_seed(self.settings.seed)


def _take_a_device(worker: int) -> None:
    """Spread pytest-xdist's workers over the devices present, unless one device was named."""
    kind = devices.best_kind() if options.device == "auto" else options.device
    if kind in devices.KINDS and devices.count(kind) > 1:
        index = worker % devices.count(kind)
        os.environ["DEVICE_ID"] = str(index)
        if options.device != "auto":
            options.update(device=f"{kind}:{index}")


class Suite:
    def __init__(self) -> None:
        self._notices: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        shield_trace_log()
        options.captures_at_once = True
        if config.option.nproc < 1:
            raise pytest.UsageError("--nproc must be at least 1.")
        for mark in MARKS:
            config.addinivalue_line("markers", f"{mark}: one of MindSpore's marks")
        config.option.continue_on_collection_errors = True
        if hasattr(config, "workerinput"):
            _take_a_device(int(config.workerinput["workerid"].removeprefix("gw")))
        if options.device != "auto":
            try:
                devices.named(options.device)
            except RuntimeError as error:
                lines = [line for line in str(error).splitlines() if not line.startswith("  at ")]
                raise pytest.UsageError("\n".join(lines)) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> _File:
        return _File.from_parent(parent, path=module_path)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["ms2torch_notices"] = notices.take_summary()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        lines = getattr(node, "workeroutput", {}).get("ms2torch_notices", [])
        self._notices += [line for line in lines if line not in self._notices]

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, Any, Any]:
        result = yield
        for line in self._notices + notices.take_summary():
            terminalreporter.write_line(line)
        return result
