"""Going on after a test crashes, hangs, or leaves its process unfit for the next.

pytest-xdist replaces a worker that dies. Without it, `supervise` starts pytest again, which replays
the results so far from a journal and fails the test that was running.
"""

import faulthandler
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_JOURNAL = "MS2TORCH_JOURNAL"
CRASHED, TIMED_OUT = "the test crashed its process", "the test ran past --test-timeout"
#: A report with this attribute asks that its process be replaced when its test has ended.
UNFIT = "ms2torch_unfit"
DEVICE_LOST, OUT_OF_MEMORY = "the test left its device unusable", "the device ran out of memory"
#: Ctrl-C reaches pytest twice: from the terminal, and then from `supervise`.
_ECHO_SECONDS = 1.0


def _entries(journal: Path) -> list[dict[str, Any]]:
    """The last line may have been cut short by the crash."""
    lines = journal.read_text(encoding="utf-8").split("\n")[:-1]
    return [json.loads(line) for line in lines]


def _append(journal: Path, **entry: object) -> None:
    with journal.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry, default=str) + "\n")


def supervise(words: list[str], variables: dict[str, str]) -> int:
    """Run pytest until it ends outside a test or is interrupted, and return its exit status."""
    is_interrupted = False

    def interrupt(*_: Any) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        process.send_signal(signal.SIGINT)

    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "journal")
        journal.touch()
        while True:
            with subprocess.Popen(words, env={**variables, _JOURNAL: str(journal)}) as process:
                signal.signal(signal.SIGINT, interrupt)
                signal.signal(signal.SIGTERM, interrupt)
                status = process.wait()
            entries = _entries(journal)
            marks = [entry for entry in entries if "report" not in entry]
            if not is_interrupted and marks and marks[-1].get("unfit"):
                _append(journal, test=marks[-1]["test"], ended=True)
                print(f"\nms2torch: starting afresh after {marks[-1]['test']}.", file=sys.stderr)
                continue
            if is_interrupted or not marks or "started" not in marks[-1]:
                return status if status >= 0 else 128 - status
            last = marks[-1]
            journal.write_text("".join(json.dumps(e) + "\n" for e in entries), encoding="utf-8")
            _append(journal, test=last["test"], died=status, seconds=time.time() - last["started"])
            print(f"\nms2torch: {last['test']} ended pytest; going on from there.", file=sys.stderr)


class Recovery:
    def __init__(self) -> None:
        # Taken out of the environment, so that a pytest started by a test keeps off the journal.
        path = os.environ.pop(_JOURNAL, None)
        self._journal = Path(path) if path else None
        self._earlier: dict[str, list[dict[str, Any]]] = {}
        self._began: dict[str, float] = {}
        #: By test, why it has left its process unfit.
        self._unfit: dict[str, str] = {}
        self._is_running = False
        self._interrupted_at = -math.inf
        for entry in _entries(self._journal) if self._journal else []:
            self._earlier.setdefault(entry["test"], []).append(entry)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config
        self._limit = config.option.test_timeout
        self._stderr = os.dup(sys.__stderr__.fileno() if sys.__stderr__ else 2)
        if getattr(config.option, "maxworkerrestart", "") is None:
            config.option.maxworkerrestart = str(sys.maxsize)
        if self._journal is not None:
            signal.signal(signal.SIGINT, self._interrupt_once)

    def _interrupt_once(self, *_: object) -> None:
        """A second KeyboardInterrupt would cut the summary and the report short."""
        if time.monotonic() - self._interrupted_at > _ECHO_SECONDS:
            self._interrupted_at = time.monotonic()
            raise KeyboardInterrupt

    def pytest_unconfigure(self) -> None:
        os.close(self._stderr)

    def _cause(self, seconds: float) -> str:
        return TIMED_OUT if 0 < self._limit <= seconds else CRASHED

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Replay what earlier attempts found, and leave pytest the rest."""
        for item in [item for item in session.items if item.nodeid in self._earlier]:
            entries = self._earlier[item.nodeid]
            hook = item.ihook
            hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            for report in self._reports(item, entries):
                hook.pytest_runtest_logreport(report=report)
            hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        session.items[:] = [item for item in session.items if item.nodeid not in self._earlier]
        if self._earlier and session.shouldfail:
            raise session.Failed(session.shouldfail)

    def _reports(self, item: pytest.Item, entries: list[dict[str, Any]]) -> list[Any]:
        if "died" not in entries[-1]:
            revive = self._config.hook.pytest_report_from_serializable
            return [revive(config=self._config, data=e["report"]) for e in entries if "report" in e]
        text = f"{self._cause(entries[-1]['seconds'])} (status {entries[-1]['died']})"
        return [
            pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "call"),
            pytest.TestReport(item.nodeid, item.location, {}, "passed", None, "teardown"),
        ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """A wrapper, since MindSpore's own conftest.py ends this hook's chain."""
        is_replaceable = self._journal is not None or hasattr(self._config, "workerinput")
        if is_replaceable and self._limit > 0 and not self._config.getoption("usepdb", False):
            # Unlike a signal or a thread, this also ends a hang inside native code.
            faulthandler.dump_traceback_later(self._limit, file=self._stderr, exit=True)
        if self._journal is not None:
            _append(self._journal, test=item.nodeid, started=time.time())
        self._is_running = True
        try:
            result = yield
        finally:
            self._is_running = False
            faulthandler.cancel_dump_traceback_later()
            if self._journal is not None:
                _append(self._journal, test=item.nodeid, ended=True)
        if item.nodeid in self._unfit and self._journal is not None:
            _append(self._journal, test=item.nodeid, unfit=True)
            os._exit(0)
        if self._unfit.get(item.nodeid) == DEVICE_LOST:
            item.session.shouldstop = "the device was lost. `ms2torch test` or -n would go on."
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """A worker leaves in place of its last report, which `pytest_handlecrashitem` supplies."""
        report = yield
        is_worker = hasattr(self._config, "workerinput")
        if is_worker and report.when == "teardown" and item.nodeid in self._unfit:
            os._exit(0)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if getattr(report, UNFIT, ""):
            self._unfit[report.nodeid] = getattr(report, UNFIT)
        self._began.setdefault(report.nodeid, report.start)
        if self._journal is not None and self._is_running:
            data = self._config.hook.pytest_report_to_serializable(
                config=self._config, report=report
            )
            _append(self._journal, test=report.nodeid, report=data)

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: object) -> None:
        _do_not_repeat(crashitem, sched)
        if crashitem in self._unfit:
            report.when, report.outcome, report.longrepr = "teardown", "passed", None
            return
        # The worker's clock started a moment before the one that is read here.
        seconds = time.time() - self._began.get(crashitem, time.time()) + 0.1
        report.longrepr = f"{self._cause(seconds)} ({report.longrepr})"


def _do_not_repeat(test: str, scheduler: Any) -> None:
    """With --dist loadfile and its like, xdist would give the test to the next worker, for ever."""
    for scope, tests in list(getattr(scheduler, "workqueue", {}).items()):
        if test in tests:
            tests[test] = True
            if all(tests.values()):
                del scheduler.workqueue[scope]
