"""Gathering a pytest session's results, each failure with its cause."""

import re
from pathlib import Path
from typing import Any

import pytest

from ms2torch.commands.suite import reports
from ms2torch.commands.suite.recovery import CRASHED, DEVICE_LOST, OUT_OF_MEMORY, TIMED_OUT, UNFIT
from ms2torch.commands.suite.reports import Report, Result

_MISSING = re.compile(r"(\S+) is not supported by ms2torch")
#: The first pattern that is found in a failure's message gives its cause.
_CAUSES = {
    re.escape(TIMED_OUT): "time-out",
    re.escape(CRASHED): "crash",
    re.escape(DEVICE_LOST): "device lost",
    re.escape(OUT_OF_MEMORY): "out of memory",
    _MISSING.pattern: "missing name",
    "DID NOT RAISE": "expected an error",
    r"^(AssertionError|assert)(?s:.*)(\(shapes .* mismatch\)|\(dtypes .* mismatch\))": (
        "wrong dtype or shape"
    ),
    r"^(AssertionError: )?assert (\(\d*,|\(\)|dtype\(|mindspore\.\w+ ==)": "wrong dtype or shape",
    r"^(AssertionError|assert)": "wrong value",
    "": "other error",
}


def _failure(report: Any, tests: int = 1) -> Result:
    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else str(report.longrepr)
    if report.when == "collect" and not crash:
        message = "\n".join(re.findall(r"^E +(.*)", message, re.MULTILINE)) or message
    text = getattr(report, UNFIT, "") or message
    cause = next(cause for pattern, cause in _CAUSES.items() if re.search(pattern, text))
    missing = _MISSING.search(message)
    return Result(
        "failed",
        getattr(report, "ms2torch_device", ""),
        cause,
        " ".join(message.split())[:300],
        missing[1] if missing else "",
        tests,
        getattr(report, "ms2torch_tf32_off", False),
    )


class Summary:
    def __init__(self) -> None:
        self._report: Report = {}
        self._baseline: Report | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config
        start = config.invocation_params.dir
        self._destination = start / config.option.report if config.option.report else None
        if self._destination is not None:
            if self._destination.suffix not in (".json", ".html"):
                raise pytest.UsageError("--report takes a file that ends in .json or .html.")
            if not self._destination.parent.is_dir():
                raise pytest.UsageError(f"--report: there is no folder {self._destination.parent}.")
        if config.option.baseline:
            try:
                self._baseline = reports.load(start / config.option.baseline)
            except (OSError, ValueError) as error:
                raise pytest.UsageError(f"--baseline: {error}") from None

    def _name(self, nodeid: str) -> str:
        """The same for any checkout and working folder: the path from `tests` on."""
        file, separator, rest = nodeid.partition("::")
        _, found, inside = (self._config.rootpath / file).as_posix().rpartition("/tests/")
        return f"{f'tests/{inside}' if found else file}{separator}{rest}"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            path = Path(self._config.rootpath, report.nodeid.partition("::")[0])
            source = path.read_bytes() if path.is_file() else b""
            tests = len(re.findall(rb"^\s*def test", source, re.MULTILINE))
            self._report[self._name(report.nodeid)] = _failure(report, max(tests, 1))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = self._name(report.nodeid)
        if name in self._report and self._report[name].outcome == "failed":
            return
        if report.failed:
            self._report[name] = _failure(report)
        elif report.when == "call" or report.skipped:
            self._report[name] = Result(
                report.outcome,
                getattr(report, "ms2torch_device", ""),
                tf32_off=getattr(report, "ms2torch_tf32_off", False),
            )

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workerinput"):
            return
        if self._destination is not None:
            reports.save(self._report, self._destination)
        is_judged = (
            self._baseline is not None and session.exitstatus == pytest.ExitCode.TESTS_FAILED
        )
        if is_judged and not reports.regressions(self._baseline or {}, self._report):
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._report:
            return
        lines = reports.summary(self._report)
        if self._baseline is not None:
            worse = reports.regressions(self._baseline, self._report)
            lines.append(f"{len(worse)} tests that pass in the baseline fail now.")
            lines += [f"  {name}" for name in worse]
        terminalreporter.section("ms2torch")
        for line in lines:
            terminalreporter.write_line(line)
