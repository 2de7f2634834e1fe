"""The import hooks. This module does not import torch."""

import contextlib
import gc
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ms2torch.compat.paths import MODULES
from ms2torch.options import options

#: Our real packages that are also MindSpore's.
PUBLIC_PACKAGES = (
    "communication",
    "dataset",
    "experimental",
    "mindrecord",
    "mint",
    "nn",
    "numpy",
    "ops",
    "train",
)


def _exported(module: ModuleType) -> dict[str, Any]:
    if "__all__" in vars(module):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("__") and not isinstance(value, ModuleType)
    }


def _no_such_module(name: str) -> ModuleNotFoundError:
    from ms2torch.core.errors import unsupported

    parent, _, child = name.replace("mindspore", "ms2torch", 1).rpartition(".")
    path = parent.removeprefix("ms2torch").lstrip(".")
    children = [key.rpartition(".")[2] for key in MODULES if key.rpartition(".")[0] == path]
    owner = parent.replace("ms2torch", "mindspore", 1)
    error = unsupported(ModuleNotFoundError, owner, child, [*dir(sys.modules[parent]), *children])
    # Under another name, the error is not swallowed when `from parent import child` tries this.
    error.name = f"{owner}.{child}"
    return error


class _OwnPaths:
    """Serves `ms2torch.common.dtype` and the like from the table. It sees no other package."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        if not name.startswith("ms2torch."):
            return None
        if name.removeprefix("ms2torch.") in MODULES:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name.endswith(".__main__") or PathFinder.find_spec(name, path):
            return None
        raise _no_such_module(name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module("ms2torch.capture")
        from ms2torch.core.errors import missing_names

        names: dict[str, Any] = {}
        for source in MODULES[module.__name__.removeprefix("ms2torch.")]:
            path, _, only = source.partition(":")
            found = importlib.import_module(f"ms2torch.{path}")
            ours, _, theirs = only.partition(" as ")
            names.update({theirs or ours: getattr(found, ours)} if only else _exported(found))
        public = [name for name in names if not name.startswith("_")]
        vars(module).update(names, __all__=public, __getattr__=missing_names(module.__name__))


class _Release(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        return f"Metadata-Version: 2.1\nName: mindspore\nVersion: {options.version}\n"

    def locate_file(self, path: Any) -> Any:
        return os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), path)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Importing makes almost no garbage, and looking for it takes a fifth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This files the new objects as old ones, with no search.
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()


class _MindSpore:
    """Makes each `mindspore` module the very same object as its `ms2torch` counterpart."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        if root != "mindspore":
            return None
        if rest and rest not in MODULES and rest not in PUBLIC_PACKAGES:
            raise _no_such_module(name)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module(name.replace("mindspore", "ms2torch", 1))
        if name == "mindspore":
            with _uncollected():
                root_attribute("__all__")

    def find_distributions(self, context: Any = None) -> Iterator[_Release]:
        if (getattr(context, "name", None) or "mindspore").lower() == "mindspore":
            yield _Release()


def serve_own_paths() -> None:
    if not any(isinstance(finder, _OwnPaths) for finder in sys.meta_path):
        sys.meta_path.insert(0, _OwnPaths())


def root_attribute(name: str) -> Any:
    """An attribute of `ms2torch` that has not been loaded yet."""
    if name == "__version__":
        return options.version
    if name.startswith("__") and name != "__all__":
        raise AttributeError(f"module 'ms2torch' has no attribute {name!r}")
    importlib.import_module("ms2torch.core")  # It must be the first to import torch.
    if name in ("compare", "Comparer"):
        return getattr(importlib.import_module("ms2torch.commands.compare"), name)
    if name == "run_check":
        return importlib.import_module("ms2torch.commands.doctor").run_check
    root = vars(sys.modules["ms2torch"])
    if name in ("to_torch", "from_torch"):
        # They may be called in a construct, where this function cannot be traced.
        root.update(_exported(importlib.import_module("ms2torch.bridge")))
        return root[name]
    if "__all__" not in root:
        if name in PUBLIC_PACKAGES and "ms2torch.compat.namespace" in sys.modules:
            return importlib.import_module(f"ms2torch.{name}")  # The namespace is half made.
        names = _exported(importlib.import_module("ms2torch.compat.namespace"))
        root.update(names, __all__=[*names, *PUBLIC_PACKAGES, "context", "dtype"])
        # These are left out of `import *`, where they would hide Python's own.
        root.update(bool=names["bool_"], int=names["int32"], float=names["float32"])
        root["seed"] = names["default_generator"].seed  # In `common` it would hide a module.
    if name in root:
        return root[name]
    from ms2torch.core.errors import missing_names

    return missing_names("ms2torch")(name)


def install(**choices: Any) -> None:
    """Make `import mindspore` resolve to ms2torch in this process.

    The keywords are the command line's options: device, mode, fuse, api, strict and explain.
    """
    loaded = sys.modules.get("mindspore")
    if loaded is not None and loaded is not sys.modules["ms2torch"]:
        raise RuntimeError(
            "real MindSpore has been imported already.\n"
            "  Call ms2torch.install() before `import mindspore`; in a notebook, restart first."
        )
    options.update(**choices)
    if not any(isinstance(finder, _MindSpore) for finder in sys.meta_path):
        sys.meta_path.insert(0, _MindSpore())
