"""`ms2torch check`: a project's findings, its release, and the verdict."""

import collections
import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ms2torch.commands.check.libraries import Libraries, imports_of
from ms2torch.commands.check.reading import BLOCKING, Finding, Reader
from ms2torch.commands.check.sources import files_in, sources_of
from ms2torch.release import inference

_TITLES = {
    "unreadable": "Files that could not be read",
    "release": "Calls whose meaning depends on the release",
    "ignored": "Settings that will be ignored",
    "break": "Code that will split a graph, and still run",
    "optional": "Missing, in code that expects that",
    "library": "Missing, in code of installed libraries that may never run",
    "keyword": "Unsupported keywords",
    "refused": "Refused names",
    "unsupported": "Unsupported names",
}
#: The text gives this many places for one message that blocks nothing.
_PLACES = 3


@dataclass
class Report:
    findings: list[Finding]
    files: int
    api: str
    evidence: str
    command: str

    @property
    def blockers(self) -> int:
        return len({finding.message for finding in self.findings if finding.kind in BLOCKING})

    @property
    def status(self) -> int:
        """0 ready, 1 blocked, 2 could not check."""
        return 2 if not self.files else int(self.blockers > 0)

    def as_json(self) -> str:
        verdict = ("ready", "blocked", "could not check")[self.status]
        return json.dumps({"version": 1, "verdict": verdict, **asdict(self)}, indent=1)

    def __str__(self) -> str:
        lines = []
        for kind, title in _TITLES.items():
            places = collections.defaultdict(list)
            for found in self.findings:
                if found.kind == kind:
                    cell = f", cell {found.cell}" if found.cell else ""
                    places[found.message].append(f"{found.file}{cell}:{found.line}")
            lines += [f"{title}:"] * bool(places)
            for message, listed in places.items():
                shown = listed if kind in (*BLOCKING, "unreadable") else listed[:_PLACES]
                lines += [f"  {message}", *[f"    {place}" for place in shown]]
                lines += [f"    and {len(listed) - len(shown)} more"] * (shown != listed)
            lines += [""] * bool(places)
        if not self.files:
            return "\n".join([*lines, "Could not check: no MindSpore code was found."])
        lines.append(f"Files that use MindSpore: {self.files}")
        lines.append(f"Release: {self.api} ({self.evidence})")
        if self.blockers:
            lines.append(f"Blocked, by {self.blockers} of the above. Without them, run:")
        return "\n".join([*lines, *["Ready. Run:"] * (not self.blockers), f"  {self.command}"])


def _command(api: str, users: list[Path], files: list[Path]) -> str:
    def rank(file: Path) -> tuple[object, ...]:
        return "train" not in file.stem and file.stem != "main", len(file.parts), len(file.stem)

    entry = min([file for file in files if not rank(file)[0]] or users, key=rank)
    words = ["jupyter", "lab", str(entry)] if entry.suffix == ".ipynb" else [str(entry)]
    return shlex.join(["ms2torch", "run", "--api", api, *words])


def _in_libraries(libraries: Libraries, imported: Iterable[str]) -> Iterator[Finding]:
    """A library has much code that a program never runs, so only a failing import blocks."""
    for source in libraries.reached_by(imported):
        reader = Reader()
        reader.read(source)
        for found in reader.findings:
            if found.kind in BLOCKING:
                yield found if found in reader.failing_imports else replace(found, kind="library")


def check(path: Path, api: str | None = None) -> Report:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {str(path)!r}.")
    findings: list[Finding] = []
    users, programs = [], []
    libraries, imported = Libraries(path), set[str]()
    for file in files_in(path, follows_links=True):
        if file.suffix.lower() in (".py", ".ipynb") or file == path:
            reader, own = Reader(), set[str]()
            for source in sources_of(file):
                reader.read(source)
                own.update(imports_of(source.tree) if source.tree else ())
            own = set(filter(libraries.holds, own))
            imported |= own
            # Without MindSpore, a `construct` or an `item` is something else.
            findings += [f for f in reader.findings if reader.used or f.kind == "unreadable"]
            users += [file] * bool(reader.used or own)
            programs.append(file)
    findings += _in_libraries(libraries, imported)
    api, evidence = (api, "--api says so") if api else inference.infer(path)[:2]
    command = _command(api, users, programs) if users else ""
    return Report(list(dict.fromkeys(findings)), len(users), api, evidence, command)
