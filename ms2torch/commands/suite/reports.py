"""The results of a test run: their file, their summary and their page."""

import html
import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from ms2torch.formats.files import replacing


@dataclass
class Result:
    #: passed, failed or skipped.
    outcome: str
    device: str = ""
    cause: str = ""
    message: str = ""
    #: The unsupported name that blocked it.
    missing: str = ""
    #: How many tests it stands for: more than one for a file that does not import.
    tests: int = 1
    #: It ran on an accelerator, which was kept from using TF32.
    tf32_off: bool = False


Report = dict[str, Result]


def save(report: Report, path: Path) -> None:
    if path.suffix == ".html":
        text = as_html({path.stem: report})
    else:
        results = {name: asdict(result) for name, result in sorted(report.items())}
        text = json.dumps({"version": 1, "tests": results}, indent=1)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def load(path: Path) -> Report:
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != 1:
            raise ValueError(f"it has version {saved['version']}, and this release reads 1")
        return {name: Result(**result) for name, result in saved["tests"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is not a JSON report of `ms2torch test`: {error}") from None


def outcome_of(name: str, report: Report) -> str:
    """A test of a file that did not import has failed."""
    result = report.get(name) or report.get(name.partition("::")[0])
    return result.outcome if result else "not run"


def regressions(baseline: Report, report: Report) -> list[str]:
    return [
        name
        for name, result in baseline.items()
        if result.outcome == "passed" and outcome_of(name, report) == "failed"
    ]


def summary(report: Report) -> list[str]:
    by_test: dict[str, list[Result]] = {}
    for name, result in report.items():
        by_test.setdefault(name.partition("[")[0], []).append(result)
    ran = [rs for rs in by_test.values() if any(r.outcome != "skipped" for r in rs)]
    failed = [next(r for r in rs if r.outcome == "failed") for rs in ran if _any_failed(rs)]
    total = sum(results[0].tests for results in ran)
    causes: Counter[str] = Counter()
    missing: Counter[str] = Counter()
    for result in failed:
        causes[result.cause] += result.tests
        if result.missing:
            missing[result.missing] += result.tests
    devices = sorted({result.device for result in report.values()} - {""})
    lines = [f"Ran on {', '.join(devices) or 'no device'}."]
    lines += ["TF32 was off."] * any(result.tf32_off for result in report.values())
    if total:
        good = total - causes.total()
        lines.append(f"{good} of {total} test functions pass in every case ({good / total:.1%}).")
    for title, counts in (("Failures by cause:", causes), ("Missing names:", missing)):
        lines += [title] if counts else []
        lines += [f"  {count:5}  {label}" for label, count in counts.most_common(20)]
    return lines


def _any_failed(results: list[Result]) -> bool:
    return any(result.outcome == "failed" for result in results)


def _outcomes(reports: dict[str, Report]) -> dict[str, list[str]]:
    names = sorted({name for report in reports.values() for name in report})
    return {name: [outcome_of(name, report) for report in reports.values()] for name in names}


def side_by_side(reports: dict[str, Report]) -> list[str]:
    lines = [line for title, report in reports.items() for line in (title, *summary(report), "")]
    differing = {name: row for name, row in _outcomes(reports).items() if len(set(row)) > 1}
    lines.append(f"{len(differing)} tests differ between {' and '.join(reports)}.")
    return lines + [f"  {''.join(f'{o:9}' for o in row)}{name}" for name, row in differing.items()]


_STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2em }
table { border-collapse: collapse }
td, th { border-top: 1px solid #ccc; padding: .3em .8em; text-align: left; vertical-align: top }
td { overflow-wrap: anywhere }
.failed { background: #fdd } .passed { background: #dfd }
"""


def as_html(reports: dict[str, Report]) -> str:
    """One offline page. Tests that differ come first, then those that fail."""
    parts = [
        f'<!doctype html><meta charset="utf-8"><title>ms2torch test</title><style>{_STYLE}</style>'
    ]
    for title, report in reports.items():
        text = "\n".join(summary(report))
        parts.append(f"<h2>{html.escape(title)}</h2><pre>{html.escape(text)}</pre>")
    parts.append("<table><tr><th>test" + "".join(f"<th>{html.escape(t)}" for t in reports))
    rows = sorted(
        _outcomes(reports).items(), key=lambda r: (len(set(r[1])) == 1, "failed" not in r[1])
    )
    for name, outcomes in rows:
        parts.append(f"<tr><td>{html.escape(name)}")
        for outcome, report in zip(outcomes, reports.values(), strict=True):
            result = report.get(name)
            text = f"{result.cause}: {result.message}" if result and result.cause else outcome
            parts.append(f'<td class="{html.escape(outcome)}">{html.escape(text)}')
    return "\n".join([*parts, "</table>\n"])
