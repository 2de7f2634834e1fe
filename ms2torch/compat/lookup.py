"""The names that a module of ours does not hold itself.

MindSpore exports one definition from many modules. If we serve it under any of those names, it is
served under all of them. Any other name that a release has gets a stand-in.
"""

import importlib
import pkgutil
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from ms2torch.compat import catalog, probing
from ms2torch.compat.catalog import Definition
from ms2torch.compat.paths import MODULES, REAL_PACKAGES
from ms2torch.compat.stand_ins import stand_in
from ms2torch.core.errors import unsupported
from ms2torch.refusals import REFUSED

_ABSENT = object()
#: These functions follow PyTorch's, and so are mint's.
_TORCH_LIKE = re.compile(r"ops\.(function\..+_ext|(functional_overload|.+gen_extend_func)\.\w+)")
_MINT = ("mint", "mint.nn.functional")
_IS_SEARCHING: ContextVar[bool] = ContextVar("searching", default=False)


def _module(path: str) -> ModuleType:
    return importlib.import_module(f"ms2torch.{path}".rstrip("."))


@cache
def _has_file(path: str) -> bool:
    folders = sys.modules["ms2torch"].__path__
    for part in path.split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None or spec.origin is None:
            return False
        folders = list(spec.submodule_search_locations or ())
    return True


def _is_ours(path: str) -> bool:
    is_public = path.partition(".")[0] in REAL_PACKAGES
    return not path or path in MODULES or (is_public and _has_file(path))


def _held(path: str, name: str) -> Any:
    """What that module's file or row gives."""
    if not _is_ours(path):
        return _ABSENT
    module, before = _module(path), _IS_SEARCHING.set(True)
    try:
        found = getattr(module, name, _ABSENT)
    finally:
        _IS_SEARCHING.reset(before)
    is_torchs = str(getattr(found, "__module__", "")).startswith(("torch", "ops_map"))
    return _ABSENT if is_torchs or isinstance(found, ModuleType) else found


def _served(found: Definition) -> Any:
    if found.kind == "module":
        return _module(found.module)
    if found.kind == "foreign":
        try:
            return pkgutil.resolve_name(f"{found.module}:{found.name}")
        except (ImportError, AttributeError):  # It has gone from Python or NumPy since.
            return _ABSENT
    places = catalog.spellings(found)
    # Our primitives are one namespace, so the name must not be that of another, public one.
    if found.kind == "primitive" and catalog.definition("ops.operations", found.name) is None:
        places.append(("ops", found.name))
    if found.kind == "function" and _TORCH_LIKE.fullmatch(f"{found.module}.{found.name}"):
        places += [(owner, found.name.removesuffix("_ext")) for owner in _MINT]
    if found.kind == "class" and found.module.startswith("nn.") and found.name.endswith("Ext"):
        places.append(("mint.nn", found.name.removesuffix("Ext")))
    return next((value for place in places if (value := _held(*place)) is not _ABSENT), _ABSENT)


def serves(path: str) -> bool:
    """Whether we serve a module, or anything that it defines, or did before that was moved."""
    if _is_ours(path):
        return True
    named = [catalog.definition(path, name) for name in catalog.names_in(path)]
    definitions = [found for found in named if found and found.kind != "module"]
    last = path.rpartition(".")[2]
    own = [d for d in definitions if d.module.startswith(path) or d.module.endswith(f".{last}")]
    return any(_served(found) is not _ABSENT for found in own or definitions)


def substitute(path: str, name: str) -> Any:
    """The stand-in for a name that is not served, or None if no release has the name."""
    if path.startswith("ops") and name in (refused := _module("ops.operations.refused")).REASONS:
        return getattr(refused, name)
    found = catalog.definition(path, name)
    places = [*(catalog.spellings(found) if found else ()), (path, name)]
    paths = [".".join(place).lstrip(".") for place in places]
    reason = next((REFUSED[path] for path in paths if path in REFUSED), None)
    if found is None and reason is None:
        return None
    return stand_in(paths[0], found.kind if found else "class", reason or "")


def missing_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for one of MindSpore's modules."""
    path = module.partition(".")[2]
    # pytest probes every module that a test file imports, so the answers are kept.
    answers: dict[str, Any] = {}

    def served(name: str) -> Any:
        child = f"{path}.{name}".lstrip(".")
        if child in MODULES or _has_file(child):
            return _module(child)
        if (found := catalog.definition(path, name)) and not catalog.has_module(child):
            return _served(found)
        value = _served(found) if found and found.kind != "compiled" else _ABSENT
        return _module(child) if value is _ABSENT and serves(child) else value

    def find(name: str) -> Any:
        if name.startswith("__") or _IS_SEARCHING.get():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        if name not in answers:
            answers[name] = served(name)
        if answers[name] is not _ABSENT:
            return answers[name]
        if not probing.probes_for_name():
            if catalog.has_module(child := f"{path}.{name}".lstrip(".")):
                return _module(child)
            if (found := substitute(path, name)) is not None:
                return found
        similar = () if name.startswith("_") else dir(sys.modules[module])
        raise unsupported(AttributeError, module.replace("ms2torch", "mindspore", 1), name, similar)

    return find
