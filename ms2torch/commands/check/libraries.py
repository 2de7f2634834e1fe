"""The files of installed MindSpore libraries that a project's imports lead to."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ms2torch.commands.check.sources import Source, sources_of

_IMPORTS_MINDSPORE = re.compile(rb"^\s*(from|import) mindspore\b", re.MULTILINE)


def imports_of(tree: ast.AST, package: str = "") -> Iterator[str]:
    """What may be a module. Relative imports count only where `package` is given."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            above = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            module = ".".join([*above, *filter(None, [node.module])])
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


class Libraries:
    """Modules are found as Python finds them, and none is imported."""

    def __init__(self, project: Path) -> None:
        self._project = project.resolve()
        self._spec = cache(self._find)
        self._is_library = cache(self._uses_mindspore)

    def _find(self, module: str) -> ModuleSpec | None:
        parent, _, last = module.rpartition(".")
        above = self._spec(parent) if parent else None
        folders = list(getattr(above, "submodule_search_locations", None) or ())
        return PathFinder.find_spec(last, folders if parent else sys.path)

    def _uses_mindspore(self, name: str) -> bool:
        is_known = name in ("mindspore", "ms2torch", "torch", *sys.stdlib_module_names)
        spec = None if is_known else self._spec(name)
        if spec is None or not spec.origin:
            return False
        place = Path(spec.origin).resolve()
        if place.is_relative_to(self._project) and "site-packages" not in place.parts:
            return False
        folders = spec.submodule_search_locations or ()
        files = [Path(spec.origin), *(path for at in folders for path in Path(at).rglob("*.py"))]
        texts = (path.read_bytes() for path in files if path.is_file())
        return any(b"mindspore" in text and _IMPORTS_MINDSPORE.search(text) for text in texts)

    def holds(self, module: str) -> bool:
        return self._is_library(module.partition(".")[0])

    def reached_by(self, modules: Iterable[str]) -> Iterator[Source]:
        waiting, seen = sorted(modules), set()
        while waiting:
            module = waiting.pop()
            if module in seen or not self.holds(module):
                continue
            seen.add(module)
            parent = module.rpartition(".")[0]
            waiting += [parent] * bool(parent)
            spec = self._spec(module)
            if spec is not None and spec.origin and spec.origin.endswith(".py"):
                (source,) = sources_of(Path(spec.origin))
                package = module if spec.submodule_search_locations else parent
                waiting += imports_of(source.tree, package) if source.tree else ()
                yield source
