"""What a dotted name of MindSpore's is in ms2torch."""

import importlib
import inspect
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from ms2torch.compat import catalog, lookup
from ms2torch.compat.paths import MODULES, PUBLIC_PACKAGES
from ms2torch.core.errors import nearest
from ms2torch.ops.operations.instances import Instance
from ms2torch.ops.operations.refused import REASONS


class Resolved(NamedTuple):
    value: Any = None
    #: unsupported or refused, if it is; then with the name at fault, and advice.
    trouble: str = ""
    name: str = ""
    advice: str = ""
    is_importable: bool = True


def _is_module(path: str) -> bool:
    return path in MODULES or path in PUBLIC_PACKAGES or catalog.has_module(path)


@cache
def resolve(name: str) -> Resolved:
    """Only modules are looked into, since a class's or an object's attributes may come later."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return resolve_module(name)
    owner = resolve_module(parent)
    if owner.trouble or not isinstance(owner.value, ModuleType):
        return owner if owner.trouble else Resolved()
    path, value = name.removeprefix("mindspore."), getattr(owner.value, last, None)
    if _is_module(path) and not callable(value):
        return resolve_module(name)
    if hasattr(owner.value, last):
        return Resolved(value)
    if owner.value.__name__.startswith("ms2torch.ops") and last in REASONS:
        return Resolved(None, "refused", name, REASONS[last])
    stand_in = lookup.substitute(owner.value.__name__.partition(".")[2], last)
    if stand_in is not None and issubclass(stand_in, Exception):
        return Resolved()
    if stand_in is not None and stand_in._advice:
        return Resolved(None, "refused", name, stand_in._advice)
    near = nearest(last, dir(owner.value))
    advice = f"The nearest name is {near}." if near else ""
    return Resolved(None, "unsupported", name, advice, stand_in is not None)


def resolve_module(name: str) -> Resolved:
    """What `import name` gives, which may be hidden by a function of the same name."""
    if name == "mindspore" or _is_module(name.removeprefix("mindspore.")):
        return Resolved(importlib.import_module(name.replace("mindspore", "ms2torch", 1)))
    return resolve(name)


@cache
def keywords_of(name: str) -> frozenset[str] | None:
    """The keywords that a function or class takes, or None if it may take any."""
    value = resolve(name).value
    if "__signature__" in getattr(value, "__dict__", ()) or isinstance(value, Instance):
        return None  # It may take older ones too.
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset([*[p.name for p in parameters], *getattr(value, "old_keywords", ())])
