"""Pickling our layers and primitives under MindSpore's paths for them, which never move."""

import copyreg
import sys
from importlib import import_module
from operator import attrgetter
from typing import Any

_PACKAGES = ("ms2torch.nn", "ms2torch.ops", "ms2torch.mint.nn", "ms2torch.experimental.optim")


def _blank(path: str) -> object:
    """Stored pickles call this by name, so it stays here."""
    module, _, name = path.partition(":")
    kind = attrgetter(name)(import_module(module))  # It may be a stand-in.
    return kind.__new__(kind)


def by_public_path(instance: object) -> Any:
    """What `__reduce_ex__` gives."""
    kind, found = type(instance), object.__reduce_ex__(instance, 2)
    if found[:2] == (copyreg.__newobj__, (kind,)):  # type: ignore[attr-defined]
        for package in _PACKAGES:
            if getattr(sys.modules.get(package), "__dict__", {}).get(kind.__name__) is kind:
                return _blank, (f"{package}:{kind.__name__}",), *found[2:]
    return found
