"""The import hooks. This module does not import torch."""

import builtins
import contextlib
import gc
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, ClassVar

from ms2torch.compat import catalog
from ms2torch.compat.moved import home_of
from ms2torch.compat.paths import MODULES, PUBLIC_PACKAGES, REAL_PACKAGES
from ms2torch.options import INFERRED, options


def _exported(module: ModuleType) -> dict[str, Any]:
    listed = vars(module).get("__exports__", vars(module).get("__all__"))
    if listed is not None:
        return {name: getattr(module, name) for name in listed}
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


def _named_by(sources: Sequence[str]) -> dict[str, Any]:
    """The names that a row of `paths.MODULES` gives."""
    importlib.import_module("ms2torch.capture")
    names: dict[str, Any] = {}
    for source in sources:
        path, _, only = source.partition(":")
        found = importlib.import_module(f"ms2torch.{path}")
        ours, _, theirs = only.partition(" as ")
        names.update({theirs or ours: getattr(found, ours)} if only else _exported(found))
    return names


def _public(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]


def _add_row(module: ModuleType, *, loaded_only: bool = False) -> dict[str, Any]:
    """Give a real module the names of its row that it lacks. A file is not given `max` or `range`,
    which would hide Python's own from its code."""
    sources = MODULES.get(module.__name__.removeprefix("ms2torch."), ())
    if loaded_only:
        sources = tuple(s for s in sources if f"ms2torch.{s.partition(':')[0]}" in sys.modules)
    names, own = _named_by(sources) if sources else {}, vars(module)
    hidden = () if own["__path__"] else vars(builtins)
    own.update({name: names[name] for name in names if name not in own and name not in hidden})
    return names


def _lazy_lookup(module: str) -> Callable[[str], Any]:
    @cache
    def finder() -> Callable[[str], Any]:
        from ms2torch.compat.lookup import missing_names

        return missing_names(module)

    def find(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return finder()(name)

    return find


def _finds_module(name: str) -> bool:
    """A module of which nothing is served is hidden from a program that has a fallback for it."""
    from ms2torch.compat import lookup, probing

    path = name.partition(".")[2]
    if catalog.has_module(path) and (not probing.probes_for_module() or lookup.serves(path)):
        return True
    if probing.only_looks():
        return False
    raise _no_such_module(name)


class _FileWithRow(SourceFileLoader):
    """A real file at one of MindSpore's paths. Its row adds the names that the file lacks.

    While a package loads it is half made, so the rows of its files wait for it to end. What they
    take from modules that have not been imported waits for its first use.
    """

    _depth = 0
    _waiting: ClassVar[list[ModuleType]] = []

    def exec_module(self, module: ModuleType) -> None:
        _FileWithRow._depth += 1
        try:
            super().exec_module(module)
        finally:
            _FileWithRow._depth -= 1
        if module.__name__.removeprefix("ms2torch.") in MODULES:
            self._serve_row(module)
            self._waiting.append(module)
        else:
            vars(module)["__getattr__"] = _lazy_lookup(module.__name__)
        while self._waiting and not self._depth:
            waiting = self._waiting.pop()
            _add_row(waiting, loaded_only=waiting is not module)

    @staticmethod
    def _serve_row(module: ModuleType) -> None:
        own, row = vars(module), cache(partial(_add_row, module))
        own.setdefault("__path__", [])
        own["__exports__"], absent = list(_exported(module)), _lazy_lookup(module.__name__)

        def find(name: str) -> Any:
            if name == "__all__":
                return _public({**dict.fromkeys(own["__exports__"]), **row()})
            is_file = PathFinder.find_spec(name, own["__path__"]) is not None
            return absent(name) if name[:2] == "__" or is_file or name not in row() else row()[name]

        own.update(__getattr__=find, __dir__=lambda: sorted({*row(), *own}))


class _KeepingItsName(ModuleType):
    """A package, until Python has tried to bind the module that was just imported in it."""

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, ModuleType):
            super().__setattr__("__class__", ModuleType)
        else:
            super().__setattr__(name, value)


def _keep_namesake(path: str) -> None:
    """In MindSpore, `scipy.optimize.minimize` is the function of the module of that name."""
    parent, _, child = path.rpartition(".")
    found = catalog.definition(parent, child) if parent and path not in MODULES else None
    is_defined = found is not None and found.kind in ("class", "function")
    if is_defined and sys.modules[f"ms2torch.{path}"].__spec__.origin is None:  # type: ignore[union-attr]
        sys.modules[f"ms2torch.{parent}"].__class__ = _KeepingItsName


class _OwnPaths:
    """Serves `ms2torch.common.dtype` and the like from the table, and the modules that pickles
    name. It sees no other package."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith("ms2torch."):
            return None
        real = PathFinder.find_spec(name, path)
        own_path = name.removeprefix("ms2torch.")
        if real is not None and real.origin is not None:
            if own_path not in MODULES and own_path.partition(".")[0] not in REAL_PACKAGES:
                return None
            real.loader = _FileWithRow(name, real.origin)
            return real
        if name.endswith(".__main__"):
            return None
        if own_path not in MODULES and not home_of(name) and not _finds_module(name):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := home_of(module.__name__):
            vars(module).update(__getattr__=partial(getattr, importlib.import_module(home)))
            return
        path = module.__name__.removeprefix("ms2torch.")
        names = _named_by(MODULES.get(path, ()))
        public = _public(names if MODULES.get(path) else catalog.names_in(path))
        vars(module).update(names, __all__=public, __getattr__=_lazy_lookup(module.__name__))
        _keep_namesake(path)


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

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        if root != "mindspore":
            return None
        if rest and rest not in MODULES and rest not in PUBLIC_PACKAGES and not _finds_module(name):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        serve_own_paths()
        ours = importlib.import_module(name.replace("mindspore", "ms2torch", 1))
        sys.modules[name] = ours
        vars(ours).setdefault("__path__", [])
        if "__exports__" in vars(ours):
            vars(ours).pop("__all__", None)  # Now `import *` takes the row's names too.
        _keep_namesake(name.partition(".")[2])
        if name == "mindspore":
            with _uncollected():
                root_attribute("__all__")

    def find_distributions(self, context: object = None) -> Iterator[_Release]:
        if (getattr(context, "name", None) or "mindspore").lower() == "mindspore":
            yield _Release()


def serve_own_paths() -> None:
    """Go ahead of the other finders. One that came later, as pytest's does, would load a file of
    ours without its row."""
    others = [finder for finder in sys.meta_path if not isinstance(finder, _OwnPaths)]
    sys.meta_path[:] = [_OwnPaths(), *others]


def root_attribute(name: str) -> Any:
    """An attribute of `ms2torch` that has not been loaded yet."""
    if name == "__version__":
        return options.version
    if name.startswith("__") and name != "__all__":
        raise AttributeError(f"module 'ms2torch' has no attribute {name!r}")
    importlib.import_module("ms2torch.core")  # It must be the first to import torch.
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
    return _beyond_root(name)


_beyond_root = _lazy_lookup("ms2torch")


def redirect() -> None:
    """Make `import mindspore` resolve to ms2torch in this process."""
    loaded = sys.modules.get("mindspore")
    if loaded is not None and loaded is not sys.modules["ms2torch"]:
        raise RuntimeError(
            "real MindSpore has been imported already.\n"
            "  Call ms2torch.install() before `import mindspore`; in a notebook, restart first."
        )
    options.read_environment()
    if not any(isinstance(finder, _MindSpore) for finder in sys.meta_path):
        sys.meta_path.insert(0, _MindSpore())


def install_for(command: list[str], choices: dict[str, Any]) -> None:
    """`install`, for the project that a command line names."""
    options.update(**choices)
    redirect()
    if options.api is None and options.inferred is None:
        from ms2torch.release import inference

        options.inferred = os.environ[INFERRED] = inference.announce(inference.subject_of(command))
        options.update()


def install(**choices: object) -> None:
    """Make `import mindspore` resolve to ms2torch in this process.

    The keywords are the command line's options: device, mode, fuse, api, strict and explain.
    With no `api`, the release is inferred from the project that the calling file belongs to.
    """
    install_for([sys._getframe(1).f_globals.get("__file__") or "."], choices)
