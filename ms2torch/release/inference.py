"""Weighing the evidence: a setting, a requirement, the README, the headers' years, and names."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ms2torch.options import UNKNOWN, checked
from ms2torch.release import names, project
from ms2torch.release.names import RELEASES, Release, Span, as_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

#: The release that was current in the middle of each year. An earlier year dates other code.
_BY_YEAR = {2020: (1, 3), 2021: (1, 3), 2022: (1, 8), 2023: (2, 0), 2024: (2, 3), 2025: (2, 6)}
#: A header ends at the first statement.
_HEADER = re.compile(r"""(?:\s|#.*|[ru]?(\"{3}|'{3})(?s:.*?)\1)*""")
_DATED = re.compile(r"(?:copyright|©|created|\bdate|\btime|时间|日期).{0,60}", re.IGNORECASE)
_YEAR = re.compile(r"(?<![\d.])20[2-9]\d(?!\d)")
_PACKAGE = r"(?<![a-z_])mindspore(?:[-_](?:gpu|ascend|cpu|dev|cuda\w*))?"
_VERSION = r"(?P<version>[0-2]\.\d\d?(?:\.\d+)?)(?![\d%])"
_PIN = re.compile(
    rf"""{_PACKAGE}(?:\[\w*\])?(?:\s*(?P<sign>[=~><]=|[=<>])[\s"'^~]*|-(?=\S+\.whl)){_VERSION}"""
    r"(?:\s*,\s*(?P<limit><=?\s*\d[.\d]*))?",
    re.IGNORECASE,
)
#: Such as `MindSpore 1.5`, `[MindSpore](link) >= 2.2` and a table's `MindSpore version | 1.3`.
_STATED = re.compile(
    rf"{_PACKAGE}(?:\]\([^)\s]*\))?"
    rf"(?P<sign>(?:version|framework|ascend|gpu|cpu|版本|框架|[为是号]|[\s*`|:：=>≥~(（'\"vr_-]){{0,40}})"  # noqa: RUF001
    rf"{_VERSION}(?P<later>\+| or (?:later|higher|above|newer)|及?以上)?",
    re.IGNORECASE,
)


class Inferred(NamedTuple):
    api: str
    evidence: str
    #: False if it is only the newest release.
    is_known: bool = True


class _Claim(NamedTuple):
    release: Release
    evidence: str
    #: It only says "this or later".
    is_floor: bool = False


def _release(version: str) -> Release:
    major, minor = map(int, (*version.split("."), "0")[:2])
    return max([known for known in RELEASES if known <= (major, minor)], default=RELEASES[0])


def _shown(path: Path, root: Path) -> str:
    return os.path.relpath(path, root)


def _setting(above: list[Path], root: Path) -> Inferred | None:
    for file in (folder / "pyproject.toml" for folder in above):
        text = project.text_of(file)
        try:
            tools = tomllib.loads(text).get("tool", {}) if "ms2torch" in text else {}
            api = tools.get("ms2torch", {}).get("api")
            if api is not None:
                return Inferred(checked("api", api), f"{_shown(file, root)} sets it")
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"[tool.ms2torch] in {file} cannot be used: {error}") from None
    return None


def _below(limit: str) -> Release:
    """The newest release that `<2.0` or `<=1.10` allows."""
    version = limit.lstrip("<= ").rstrip(".")
    release = _release(version)
    is_open = "=" not in limit and not any(map(int, version.split(".")[2:]))
    return RELEASES[max(RELEASES.index(release) - is_open, 0)]


def _pins(text: str, place: str) -> Iterator[tuple[str, _Claim]]:
    """Each with its kind: is, from or to."""
    for pin in _PIN.finditer(re.sub("#.*", "", text)):
        evidence, sign = f"{place} asks for {pin[0]}", pin["sign"] or "="
        if limit := (sign + pin["version"] if "<" in sign else pin["limit"]):
            yield "to", _Claim(_below(limit), evidence)
        if "<" not in sign:
            is_floor = ">" in sign
            yield "from" if is_floor else "is", _Claim(_release(pin["version"]), evidence, is_floor)


def _statements(text: str, place: str) -> Iterator[_Claim]:
    for stated in _STATED.finditer(text):
        is_floor = bool(stated["later"] or {">", "≥"} & set(stated["sign"]))
        evidence = f"{place} names MindSpore {stated['version']}{' or later' * is_floor}"
        yield _Claim(_release(stated["version"]), evidence, is_floor)


def _header_year(source: str) -> int:
    header = _HEADER.match(source, 0, 3000)
    lines = _DATED.findall(header[0]) if header else []
    return max(map(int, _YEAR.findall(" ".join(lines))), default=0)


class _Source:
    """What a project's code shows."""

    def __init__(self, texts: set[str]) -> None:
        users = [(text, names.used_in(text)) for text in texts if "mindspore" in text]
        used = sorted({name for _, found in users for name in found})
        self.spans: dict[str, Span] = {n: span for n in used if (span := names.span_of(n))}
        self.years = [_header_year(text) for text, found in users if found]
        # Code may serve several releases, so that none has every name.
        counts = [sum(s.first <= r <= s.last for s in self.spans.values()) for r in RELEASES]
        self.fitting = [r for r, n in zip(RELEASES, counts, strict=True) if n == max(counts)]

    def _one_with(self, field: str, release: Release) -> str:
        found = [name for name, span in self.spans.items() if getattr(span, field) == release]
        return min(found, key=len).removeprefix("mindspore.") + "=)" * ("(" in min(found, key=len))

    def nearest(self, claim: _Claim) -> _Claim:
        """The claim, moved to a release that has the names."""
        first, last = self.fitting[0], self.fitting[-1]
        if claim.release < first:
            return _Claim(first, f"it uses {self._one_with('first', first)}, which is no older")
        if claim.release > last:
            return _Claim(last, f"it uses {self._one_with('last', last)}, which later ones lack")
        return claim

    def dated(self) -> _Claim | None:
        """A few old headers in a project that uses 2.x's names are those of borrowed files."""
        years = list(filter(None, self.years))
        if not years or (2 * len(years) < len(self.years) and self.fitting[0] >= (2, 0)):
            return None
        year = max(years)
        return _Claim(_BY_YEAR.get(year, RELEASES[-1]), f"its newest file header is from {year}")

    def by_deprecation(self) -> _Claim | None:
        """With nothing of 2.x's in it, code is from when its names were the ones to use."""
        current = min([span.current for span in self.spans.values()], default=RELEASES[-1])
        if max(current, self.fitting[0]) >= (2, 0):
            return None
        name = self._one_with("current", current)
        return _Claim(current, f"it uses {name}, which is deprecated or gone in later ones")


def infer(path: Path) -> Inferred:
    """The release of the project that a file or folder belongs to."""
    path = Path(os.path.realpath(path))
    above, root = project.folders_above(path), project.root_of(path)
    if setting := _setting(above, root):
        return setting
    files = project.sources_of(path, root)
    notebooks = {f: project.cells_of(f, "code") for f in files if f.suffix == ".ipynb"}
    lists = [file for folder in above for file in project.files_named(project.REQUIREMENTS, folder)]
    texts = {file: project.text_of(file) for file in lists}
    # A notebook speaks for the project only if it is the program, or is at the project's root.
    speaking = [path] if path in notebooks else [file for file in notebooks if file.parent == root]
    texts |= {f: "\n".join(re.findall(r"pip3? install.*", notebooks[f])) for f in speaking}
    pins = [pin for file, text in texts.items() for pin in _pins(text, _shown(file, root))]
    claim = next((claim for kind, claim in pins if kind == "is"), None)
    if claim is None:
        source = _Source({notebooks[f] if f in notebooks else project.text_of(f) for f in files})
        stated = [claim for kind, claim in pins if kind == "from"]
        for file in project.files_named(project.README, root):
            stated += _statements(project.text_of(file), file.name)
        for file in speaking:
            stated += _statements(project.cells_of(file, "markdown"), _shown(file, root))
        claim = _weighed(source, stated)
        limit = min((claim for kind, claim in pins if kind == "to"), default=None)
        if limit is not None and (claim is None or limit.release < claim.release):
            claim = limit
    if claim is None:
        return Inferred(as_text(RELEASES[-1]), "nothing points to an older release", False)
    return Inferred(as_text(claim.release), claim.evidence)


def _weighed(source: _Source, stated: list[_Claim]) -> _Claim | None:
    # A README is out of date if the code uses a later release's names.
    latest = max((claim for claim in stated if claim.release >= source.fitting[0]), default=None)
    if latest is not None and not latest.is_floor:
        return source.nearest(latest)
    dated = source.dated()
    # What asks for "2.0 or later" was nearly always run on a later one.
    if dated is None and latest is not None and latest.release >= (2, 0):
        latest = None
    claim = max(filter(None, (latest, dated)), default=None) or source.by_deprecation()
    if claim is None and source.fitting[-1] == RELEASES[-1]:
        return None
    return source.nearest(claim or _Claim(RELEASES[-1], ""))


def announce(path: Path) -> str:
    """Say which release a run follows, and why. Returns the value for `options.INFERRED`."""
    found = infer(path)
    line = f"ms2torch: following MindSpore {found.api}, since {found.evidence} (--api chooses)."
    print(line, file=sys.stderr)
    return found.api if found.is_known else UNKNOWN


def subject_of(words: list[str]) -> Path:
    """The script, module or tests that a command line names, or else the working folder."""
    if words[:2] == ["-m", "pytest"]:
        words = list(filter(os.path.exists, [word.partition("::")[0] for word in words[2:]]))
    elif words[:1] == ["-m"]:
        module = "".join(words[1:2]).replace(".", os.sep)
        words = [f"{module}.py", module]
    programs = (path for path in words if path.endswith((*project.SOURCES, ".sh")))
    # After a script, a folder is more likely to be its data.
    return Path(next(filter(os.path.exists, [*programs, *words[:1]]), "."))
