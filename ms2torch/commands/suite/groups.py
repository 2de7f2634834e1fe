"""Tests that join a group of processes, and so need a launcher.

Such a test is given to pytest in each process of a group, and passes if it does in all of them.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterator
from multiprocessing.connection import Client, Connection, wait
from pathlib import Path
from typing import Any

import pytest

from ms2torch.commands.launchers import torchrun
from ms2torch.commands.suite.recovery import CRASHED, TIMED_OUT
from ms2torch.communication import groups
from ms2torch.communication.groups import NotInGroup
from ops_map.torch_private import join_imaginary_group

_ADDRESS = "MS2TORCH_TEST_GROUP"
_POLL_SECONDS = 0.2
#: Of `--test-timeout`. The rest is for ending the group before this process is ended.
_SHARE = 0.9
#: Set on a file that joins a group as it is imported.
JOINS = pytest.StashKey[bool]()


@contextlib.contextmanager
def as_first_of(count: int) -> Iterator[None]:
    """With no other process, so that a file can be imported to list its tests."""
    join_imaginary_group(count)
    groups.name_world(None)
    try:
        yield
    finally:
        groups.release()


def _name(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


class _Lost(Exception):
    """The group crashed or hung."""


class _Group:
    """Processes that have collected one file, and run each test that they are sent."""

    def __init__(self, path: Path, config: pytest.Config) -> None:
        self._count, self._ranks = config.option.nproc, list[Connection]()
        self._stack = stack = contextlib.ExitStack()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._server = stack.enter_context(socket.socket(socket.AF_UNIX))
        self._server.bind(str(folder / "socket"))
        self._server.listen()
        self._log = folder / "log"
        words = [sys.executable, "-m", "pytest", "--ms2torch", "-pno:cacheprovider", "-oaddopts="]
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        self._launcher = subprocess.Popen(
            torchrun([*words, f"--rootdir={config.rootpath}", str(path)], self._count),
            env=variables | {_ADDRESS: self._server.getsockname()},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context(self._log.open("wb")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(self._launcher.wait)
        stack.callback(self._launcher.terminate)

    def close(self) -> None:
        self._stack.close()

    def _lost(self, cause: str) -> _Lost:
        printed = self._log.read_text(encoding="utf-8", errors="replace")
        return _Lost(f"{cause}, in a group of {self._count}, which printed:\n{printed}")

    def _ready(self, sources: list[Any], deadline: float) -> Any:
        while not (ready := wait(sources, _POLL_SECONDS)):
            if self._launcher.poll() is not None:
                raise self._lost(CRASHED)
            if time.monotonic() > deadline:
                raise self._lost(TIMED_OUT)
        return ready[0]

    def verdict(self, test: str, deadline: float) -> dict[str, Any]:
        """A serialised report: the first that fails, since the others may then wait for ever."""
        while len(self._ranks) < self._count:
            rank = Connection(self._ready([self._server], deadline).accept()[0].detach())
            self._ranks.append(self._stack.enter_context(rank))
        running, found = list(self._ranks), []
        try:
            for rank in running:
                rank.send(test)
            while running:
                running.remove(rank := self._ready(running, deadline))
                found.append(rank.recv())
                if found[-1]["outcome"] == "failed":
                    return found[-1]
        except (EOFError, OSError):
            raise self._lost(CRASHED) from None
        return next((report for report in found if report["outcome"] == "passed"), found[0])


class Leader:
    """The plugin of the process that the user started, or of a worker of pytest-xdist."""

    def __init__(self) -> None:
        self._group: _Group | None = None

    def _close(self) -> None:
        if self._group is not None:
            self._group.close()
            self._group = None

    def pytest_sessionfinish(self) -> None:
        self._close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if any(JOINS in node.stash for node in item.listchain()):
            raise NotInGroup

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "call" and call.excinfo and call.excinfo.errisinstance(NotInGroup):
            vars(report).pop("wasxfail", None)
            vars(report).update(self._in_group(item))
            report.duration = time.time() - call.start
        return report

    def _in_group(self, item: pytest.Item) -> dict[str, Any]:
        """The fields of its report. A file's tests share a group until one fails."""
        config, file = item.config, item.getparent(pytest.Module) or item
        deadline = time.monotonic() + (config.option.test_timeout * _SHARE or float("inf"))
        if self._group is None:
            self._group = _Group(item.path, config)
            file.addfinalizer(self._close)
        try:
            data = self._group.verdict(_name(item), deadline)
            found = vars(config.hook.pytest_report_from_serializable(config=config, data=data))
        except _Lost as error:
            found = {"outcome": "failed", "longrepr": str(error)}
        if found["outcome"] == "failed" or JOINS not in file.stash:
            self._close()
        return {
            k: v for k, v in found.items() if k in ("outcome", "longrepr", "sections", "wasxfail")
        }


class Member:
    """The plugin of each process of a group."""

    def __init__(self, address: str) -> None:
        self._address, self._reports = address, list[pytest.TestReport]()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items, config = {_name(item): item for item in session.items}, session.config
        if session.testsfailed:
            raise session.Failed("the file did not import")
        with Client(self._address, "AF_UNIX") as leader, contextlib.suppress(EOFError):
            while item := items[leader.recv()]:
                self._reports.clear()
                # With its file as the next item, the file's fixtures are kept.
                file = item.getparent(pytest.Module)
                config.hook.pytest_runtest_protocol(item=item, nextitem=file)
                worst = max(self._reports, key=lambda r: (r.failed, r.skipped, r.when == "call"))
                worst.sections.append(("The group", f"This is process {os.environ['RANK']}."))
                leader.send(config.hook.pytest_report_to_serializable(config=config, report=worst))
        return True


def plugin() -> Leader | Member:
    # Taken out of the environment, so that a pytest started by a test is no member.
    address = os.environ.pop(_ADDRESS, None)
    return Member(address) if address else Leader()
