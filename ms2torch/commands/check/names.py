"""What a dotted name of MindSpore's is in ms2torch."""

import importlib
import inspect
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from ms2torch.compat.importing import PUBLIC_PACKAGES
from ms2torch.compat.paths import MODULES
from ms2torch.core.errors import nearest
from ms2torch.ops.operations.refused import REASONS
from ms2torch.refusals import REFUSED


class Resolved(NamedTuple):
    value: Any = None
    #: unsupported or refused, if it is; then with the name at fault, and advice.
    trouble: str = ""
    name: str = ""
    advice: str = ""


@cache
def resolve(name: str) -> Resolved:
    """Only modules are looked into, since a class's or an object's attributes may come later."""
    if name == "mindspore":
        return Resolved(importlib.import_module("ms2torch"))
    parent, _, last = name.rpartition(".")
    owner = resolve(parent)
    if owner.trouble or not isinstance(owner.value, ModuleType):
        return owner if owner.trouble else Resolved()
    path = name.removeprefix("mindspore.")
    is_module = path in MODULES or path in PUBLIC_PACKAGES
    if not hasattr(owner.value, last) and not is_module:
        near = nearest(last, dir(owner.value))
        return Resolved(None, "unsupported", name, f"The nearest name is {near}." if near else "")
    value = getattr(owner.value, last, None)
    if is_module and not isinstance(value, ModuleType) and not callable(value):
        value = importlib.import_module(f"ms2torch.{path}")
    if reason := REFUSED.get(path) or (REASONS.get(last) if inspect.isclass(value) else None):
        return Resolved(None, "refused", name, reason)
    return Resolved(value)


def resolve_module(name: str) -> Resolved:
    """What `import name` gives, which may be hidden by a function of the same name."""
    path = name.removeprefix("mindspore.")
    return (
        Resolved(importlib.import_module(f"ms2torch.{path}")) if path in MODULES else resolve(name)
    )


@cache
def keywords_of(name: str) -> frozenset[str] | None:
    """The keywords that a function or class takes, or None if it may take any."""
    value = resolve(name).value
    if getattr(value, "__signature__", None) is not None:  # It may take older ones too.
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset([*[p.name for p in parameters], *getattr(value, "old_keywords", ())])
