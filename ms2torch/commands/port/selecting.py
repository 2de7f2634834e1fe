"""`--only`: one class or function of a project, and the statements that it needs."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import dotted

_INIT = "__init__.py"


def _parts(statement: ast.AST) -> Iterator[ast.AST]:
    """Those that run in the module's own scope."""
    yield statement
    if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        for child in ast.iter_child_nodes(statement):
            yield from _parts(child)


def _name_of(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _changed_by(statement: ast.stmt) -> set[str]:
    """The names that it binds, and those that it adds to: `X.y = 1`, `X.add()`, `@X.register`."""
    found: list[Any] = []
    for part in _parts(statement):
        if isinstance(getattr(part, "ctx", None), ast.Store):
            found.append(part.value if isinstance(part, ast.Subscript) else part)
        elif isinstance(part, ast.alias):
            found.append(ast.Name(_name_of(part)))
        elif hasattr(part, "decorator_list"):
            found.append(ast.Name(part.name))  # type: ignore[attr-defined]
        calls = [part.value] if isinstance(part, ast.Expr) else getattr(part, "decorator_list", ())
        callees = [getattr(call, "func", call) for call in calls]
        found += [callee for callee in callees if isinstance(callee, ast.Attribute)]
    return {dotted(node).partition(".")[0] for node in found}


class _Selection:
    def __init__(self, package: str, trees: dict[Path, Any]) -> None:
        self._package, self._trees = package, trees
        self.statements: dict[Path, set[int]] = defaultdict(set)
        self.names: dict[Path, set[str]] = defaultdict(set)
        self._followed: set[tuple[Path, str]] = set()

    def file_of(self, module: str, near: Path = Path()) -> Path | None:
        parts = [part for part in module.split(".") if part]
        inside = [Path(*parts[1:])] if parts[:1] == [self._package] else []
        for stem in [near.joinpath(*parts), Path(*parts), *inside]:
            for path in (stem / _INIT, Path(f"{stem}.py")):
                if path in self._trees:
                    return path
        return None

    def follow(self, module: str, near: Path, rest: str) -> bool:
        """Take what `module.rest` names. The module ends at the last part that is a file."""
        parts = [*module.split("."), *filter(None, rest.split("."))]
        for count in range(len(parts), len(module.split(".")) - 1, -1):
            if path := self.file_of(".".join(parts[:count]), near):
                name = ".".join(parts[count:])
                # A package may bind the name of one of its modules to something else.
                if count > len(module.split(".")) and (above := self.file_of(module, near)):
                    self.take(above, rest)
                return self.take(path, name) if name else self._take_all(path)
        return False

    def _take_all(self, path: Path) -> bool:
        for name in set().union(*map(_changed_by, self._trees[path].body)):
            self.take(path, name)
        self.names[path] |= set()
        return True

    def take(self, path: Path, chain: str) -> bool:
        """Whether the file binds the first part of a dotted name."""
        name, _, rest = chain.partition(".")
        if (path, chain) in self._followed:
            return name in self.names[path]
        self._followed.add((path, chain))
        for place, statement in enumerate(self._trees[path].body):
            changed = _changed_by(statement)
            if "__main__" in ast.unparse(getattr(statement, "test", ast.Pass())):
                continue
            if "*" in changed and self._import(path, statement, "*", chain):
                self.names[path] |= {name, "*"}
                self._keep_statement(path, place)
            if name in changed:
                self.names[path].add(name)
                self._import(path, statement, name, rest)
                self._keep_statement(path, place)
        return name in self.names[path]

    def _keep_statement(self, path: Path, place: int) -> None:
        if place not in self.statements[path]:
            self.statements[path].add(place)
            self._needs_of(path, self._trees[path].body[place])

    def _import(self, path: Path, statement: ast.AST, name: str, rest: str) -> bool:
        found = False
        for node in ast.walk(statement):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            for alias in [alias for alias in node.names if _name_of(alias) == name]:
                if isinstance(node, ast.Import):
                    self.follow(alias.name if alias.asname else name, path.parent, rest)
                    self._keep(alias.name, path.parent)
                    continue
                near = path.parents[min(max(node.level - 1, 0), len(path.parents) - 1)]
                inner = rest if name == "*" else f"{alias.name}.{rest}"
                is_foreign = self.file_of(node.module or "", near) is None
                found |= self.follow(node.module or "", near, inner) or is_foreign
        return found

    def _keep(self, module: str, near: Path) -> None:
        if path := self.file_of(module, near):
            self.names[path] |= set()

    def _needs_of(self, path: Path, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return
        nodes = list(ast.walk(statement))
        inner = {id(node.value) for node in nodes if isinstance(node, ast.Attribute)}
        for chain in sorted({dotted(node) for node in nodes if id(node) not in inner} - {""}):
            self._import(path, statement, *chain.partition(".")[::2])
            self.take(path, chain)
        for node in nodes:  # An import in a `try`, or in a function, stays whole.
            if isinstance(node, ast.alias):
                self._import(path, statement, _name_of(node), "")


def _reduced(data: bytes, tree: ast.Module, places: set[int], names: set[str]) -> bytes:
    module = cst.parse_module(data)
    kept, statements = [], iter(enumerate(tree.body))
    for line in module.body:
        count = len(line.body) if isinstance(line, cst.SimpleStatementLine) else 1
        own = [next(statements) for _ in range(count)]
        place, first = own[0]
        is_preamble = getattr(first, "module", "") == "__future__"
        is_preamble |= place == 0 and ast.get_docstring(tree) is not None
        if not is_preamble and not any(place in places for place, _ in own):
            continue
        if count == 1 and len(getattr(first, "names", ())) > 1 and not is_preamble:
            old: Any = line.body[0]  # type: ignore[index]
            pairs = zip(old.names, first.names, strict=True)  # type: ignore[attr-defined]
            aliases = [written for written, alias in pairs if _name_of(alias) in names]
            aliases[-1] = aliases[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
            line = line.with_changes(body=[old.with_changes(names=aliases)])
        kept.append(line)
    return module.with_changes(body=kept).bytes


def select(name: str, package: str, sources: dict[Path, Any]) -> dict[Path, bytes]:
    """The files that `module.Name` needs, each cut down to the statements that it needs."""
    trees = {path: source.scope.node for path, source in sources.items() if path.suffix == ".py"}
    selection, (module, _, last) = _Selection(package, trees), name.rpartition(".")
    path = selection.file_of(module) if module else None
    if path is None:
        raise ValueError(f"--only takes module.Class, and the project has no module {module!r}.")
    if not selection.take(path, last):
        raise ValueError(f"--only: {path} has no {last!r}.")
    paths = {*selection.names, *(up / _INIT for each in selection.names for up in each.parents)}
    return {
        path: _reduced(
            sources[path].data, trees[path], selection.statements[path], selection.names[path]
        )
        for path in sorted(paths & trees.keys())
    }
