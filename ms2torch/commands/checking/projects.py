"""`ms2torch check`: a project's findings, its release, and the verdict."""

import collections
import json
import re
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from ms2torch.commands.checking import releases
from ms2torch.commands.checking.reading import BLOCKING, Finding, Reader
from ms2torch.commands.checking.sources import LARGEST, files_in, sources_of

_REQUIREMENTS = re.compile(
    r"requirements.*\.txt|setup\.(py|cfg)|pyproject\.toml|environment\.ya?ml"
)
_TITLES = {
    "unreadable": "Files that could not be read",
    "release": "Calls whose meaning depends on the release",
    "ignored": "Settings that will be ignored",
    "break": "Code that will split a graph, and still run",
    "optional": "Missing, in code that expects that",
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


def check(path: Path, api: str | None = None) -> Report:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {str(path)!r}.")
    findings: list[Finding] = []
    used: set[str] = set()
    pins, users, programs = {}, [], []
    for file in files_in(path):
        may_pin = _REQUIREMENTS.fullmatch(file.name) and file.is_file()
        text = (
            file.read_text("utf-8", "replace") if may_pin and file.stat().st_size < LARGEST else ""
        )
        if release := releases.pinned(text):
            pins[str(file)] = release
        if file.suffix.lower() in (".py", ".ipynb") or file == path:
            reader = Reader()
            for source in sources_of(file):
                reader.read(source)
            # Without MindSpore, a `construct` or an `item` is something else.
            findings += [f for f in reader.findings if reader.used or f.kind == "unreadable"]
            used |= reader.used
            users += [file] * bool(reader.used)
            programs.append(file)
    release, evidence = releases.guess(used, pins)
    api, evidence = (api, "--api says so") if api else (".".join(map(str, release)), evidence)
    command = _command(api, users, programs) if users else ""
    return Report(list(dict.fromkeys(findings)), len(users), api, evidence, command)
