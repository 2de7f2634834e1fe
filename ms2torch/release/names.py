"""The releases that have each of MindSpore's names, and the names that a source file uses.

Source is searched and not parsed: parsing 500 files takes seconds, and every run pays for this.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

Release = tuple[int, int]

RELEASES = [(1, minor) for minor in range(3, 11)] + [(2, minor) for minor in range(11)]
TABLE = Path(__file__).with_name("names.json")

_NOT_CODE = re.compile(
    r"""#.*|"(?:""(?s:.*?)""|[^"\\\n]*(?:\\.[^"\\\n]*)*)"|'(?:''(?s:.*?)''|[^'\\\n]*(?:\\.[^'\\\n]*)*)'"""
)
_IMPORT = re.compile(r"import(?=[ (])([^()\n;]*(?:\([^()]*\))?)")
_FROM = re.compile(r"from +([\w.]+) +$")
_ATTRIBUTES = re.compile(r"(?:\.\w+)*")
_IN_CALL = re.compile(r"[()]|,\s*(\w+)\s*=(?!=)")
#: A call's keywords are looked for in this many characters.
_LONGEST_CALL = 2000


class Span(NamedTuple):
    first: Release
    last: Release
    #: The last release in which it was not deprecated.
    current: Release


def as_text(release: Release) -> str:
    return "{}.{}".format(*release)


@cache
def _table() -> dict[str, dict[str, str]]:
    return json.loads(TABLE.read_bytes())["modules"]


@cache
def _in_module(module: str) -> dict[str, Span]:
    by_text = {as_text(release): release for release in RELEASES}
    found: dict[str, Span] = {}
    for span, names in _table().get(module, {}).items():
        found |= dict.fromkeys(names.split(), Span(*[by_text[part] for part in span.split()]))
    return found


def span_of(name: str) -> Span | None:
    """For a dotted name, or `name(keyword`. None if every release has it, or none does."""
    owner, _, last = name.removeprefix("mindspore").rpartition(".")
    return _in_module(owner[1:]).get(last)


def _imports(code: str) -> Iterator[tuple[str, str, str]]:
    """For each import from MindSpore: the dotted name, the variable bound, and what that holds."""
    for match in _IMPORT.finditer(code):
        source = _FROM.search(code, max(match.start() - 200, 0), match.start())
        for item in match[1].replace("(", "").replace(")", "").split(","):
            words = item.split()
            name = ".".join([*(source.groups() if source else ()), *words[:1]])
            if words and name.partition(".")[0] == "mindspore":
                is_whole = source is not None or len(words) > 1
                yield (name, words[-1], name) if is_whole else (name, "mindspore", "mindspore")


def _keywords(code: str, start: int) -> Iterator[str]:
    """Those of the call whose arguments begin at `start`."""
    depth = 0
    for match in _IN_CALL.finditer("," + code[start : start + _LONGEST_CALL]):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth < 0:
            return
        if match[1] and not depth:
            yield match[1]


def used_in(source: str) -> set[str]:
    """The dotted names, with their owners, and each keyword as `name(keyword`."""
    code = _NOT_CODE.sub("", source).replace("\\\n", " ")
    imports = list(_imports(code))
    names, keywords = {name for name, _, _ in imports}, set()
    for variable, value in {variable: value for _, variable, value in imports}.items():
        start = code.find(variable)
        while start >= 0:
            end, before = start + len(variable), code[start - 1 : start]
            if code[end : end + 1] in ".(" and not (before.isalnum() or before in ("_", ".")):
                path = _ATTRIBUTES.match(code, end)
                assert path is not None
                names.add(name := value + path[0])
                if code.startswith("(", path.end()) and _has_dated_keywords(name):
                    keywords |= {f"{name}({word}" for word in _keywords(code, path.end() + 1)}
            start = code.find(variable, end)
    owners = {name.rsplit(".", cut)[0] for name in names for cut in range(name.count("."))}
    return names | owners | keywords


@cache
def _called_with_dated_keywords(module: str) -> set[str]:
    return {name.partition("(")[0] for name in _in_module(module) if "(" in name}


def _has_dated_keywords(name: str) -> bool:
    owner, _, last = name.removeprefix("mindspore").rpartition(".")
    return last in _called_with_dated_keywords(owner[1:])
