"""Importing a MindSpore test file, wherever it has been copied to."""

import ast
import importlib
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from ms2torch.commands.suite import case_pipelines

_FRAMEWORK = "mindspore_test_framework"
_trees: dict[tuple[Path, int], str] = {}


def _levels_up(path: Path) -> int:
    """The most dots that a relative import in the file starts with."""
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except SyntaxError:
        return 0
    return max([node.level for node in nodes if isinstance(node, ast.ImportFrom)], default=0)


def _package_depth(path: Path) -> int:
    depth = 0
    while depth < len(path.parents) and (path.parents[depth] / "__init__.py").exists():
        depth += 1
    return depth


def prepare(path: Path) -> None:
    """Let the file import from `tests`, and from a framework that its tree may not have."""
    for folder in path.parents:
        if folder.name == "tests" and str(folder.parent) not in sys.path:
            sys.path.insert(0, str(folder.parent))
    if not any(isinstance(finder, _OwnFramework) for finder in sys.meta_path):
        sys.meta_path.append(_OwnFramework())


def is_in_package(path: Path) -> bool:
    """Whether `__init__.py` files give it a name of its own, and cover its relative imports."""
    return _package_depth(path) >= max(_levels_up(path), 1)


def import_loose(path: Path) -> ModuleType:
    """Import a file under made-up packages, one for each folder that its imports climb through.

    That also keeps two files of the same name apart.
    """
    depth = max(_levels_up(path), 1)
    folders = [path.parents[min(level, len(path.parents) - 1)] for level in range(depth)]
    name = _trees.setdefault((folders[-1], depth), f"_ms2torch_tree_{len(_trees)}")
    for level, folder in enumerate(reversed(folders)):
        name += f".{folder.name.replace('.', '_') or '_'}" if level else ""
        if name not in sys.modules:
            sys.modules[name] = ModuleType(name)
            sys.modules[name].__path__ = [str(folder)]
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    return importlib.import_module(f"{name}.{path.stem}")


class _OwnFramework:
    """Comes last among the finders, so a tree's own framework always wins."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        head, found, rest = name.partition(_FRAMEWORK)
        if not found or rest not in case_pipelines.MODULE_PATHS:
            return None
        if rest and sys.modules[head + found].__loader__ is not self:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = case_pipelines.MODULE_PATHS[module.__name__.partition(_FRAMEWORK)[2]]
        vars(module).update(names)
