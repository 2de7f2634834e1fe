"""Every module and name that a release of MindSpore has, private ones too, and where each is
defined. Paths are given from below `mindspore`. This module does not import torch.

A module's row lists the names that it defines under their kind, and those that it takes from
elsewhere under a dot and the defining module, as `name` or `name=their_name`.
"""

import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("catalog.json")
_COMPILED = re.compile(r"_c_(expression|dataengine|mindrecord)(\.\w+)?|(\w+\.)+\w+_pb2")


class Definition(NamedTuple):
    #: class, primitive, error, function, value, compiled, module, or foreign for another package's.
    kind: str
    module: str
    name: str = ""


@cache
def _table() -> dict[str, dict[str, str]]:
    return json.loads(TABLE.read_bytes())["modules"]


@cache
def _modules() -> frozenset[str]:
    """With the folders that have no `__init__.py`."""
    return frozenset(path.rsplit(".", cut)[0] for path in _table() for cut in range(3))


def is_compiled(module: str) -> bool:
    """Such a module has no source to list its names from, so it is taken to have any."""
    return _COMPILED.fullmatch(module) is not None


def has_module(module: str) -> bool:
    if module in _modules() or module in _named_modules():
        return True
    return module.endswith("_pb2") and module.rpartition(".")[0] in _modules()


@cache
def _named_modules() -> frozenset[str]:
    """The compiled modules that Python source imports from."""
    found = {key[1:] for row in _table().values() for key in row if key.startswith("._c_")}
    return frozenset(found)


@cache
def _entries(module: str) -> dict[str, tuple[str, str]]:
    found = {}
    for key, words in _table().get(module, {}).items():
        for word in words.split():
            name, is_renamed, theirs = word.partition("=")
            found[name] = key, theirs if is_renamed else name
    return found


def definition(module: str, name: str) -> Definition | None:
    if name not in _entries(module):
        return Definition("compiled", module, name) if is_compiled(module) else None
    key, theirs = _entries(module)[name]
    if key == "foreign":
        return Definition(key, *theirs.split(":"))
    if key == "module":
        is_known = not theirs or has_module(theirs)
        return Definition(key, theirs) if is_known else Definition("compiled", module, name)
    if not key.startswith("."):
        return Definition(key, module, name)
    kind = _entries(key[1:]).get(theirs, ("compiled",))[0]
    return Definition("value" if kind.startswith(".") else kind, key[1:], theirs)


def names_in(module: str) -> list[str]:
    """Those that are MindSpore's own."""
    return [name for name, (key, _) in _entries(module).items() if key != "foreign"]


@cache
def _importers() -> dict[str, list[str]]:
    found = defaultdict(list)
    for module, row in _table().items():
        for key in row:
            found[key].append(module)
    return found


@cache
def _exports(source: str) -> dict[str, list[tuple[str, str]]]:
    found = defaultdict(list)
    for module in _importers()[f".{source}"]:
        for word in _table()[module][f".{source}"].split():
            name, _, theirs = word.partition("=")
            found[theirs or name].append((module, name))
    return found


def spellings(found: Definition) -> list[tuple[str, str]]:
    """Each module and name that gives this definition, the most public first."""

    def privacy(place: tuple[str, str]) -> tuple[bool, int, bool]:
        return "._" in ".{}.{}".format(*place), place[0].count("."), place[1] != found.name

    return sorted([(found.module, found.name), *_exports(found.module)[found.name]], key=privacy)
