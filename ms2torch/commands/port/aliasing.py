"""Where a write may reach a second name, as far as the source tells."""

import ast
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.outline import Project, Scope, Value

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return)


def _root(node: ast.expr) -> str:
    return _root(node.value) if isinstance(node, ast.Subscript) else dotted(node)


def _callee(call: ast.Call) -> str:
    return dotted(call.func).rpartition(".")[2]


def _given(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _parameters(scope: Scope) -> set[str]:
    arguments = ast.walk(getattr(scope.node, "args", ast.Pass()))
    return {part.arg for part in arguments if isinstance(part, ast.arg)} - {"self"}


def _results(scope: Scope) -> list[Any]:
    return [part.value for part in ast.walk(scope.node) if isinstance(part, ast.Return)]


def _assignments(scope: Scope) -> list[tuple[str, ast.expr]]:
    """Not those that `+=` makes."""
    pairs = [(name, v) for name, values in scope.names.items() for v in values]
    return [(n, v.node) for n, v in pairs if isinstance(v, Value) and hasattr(v.node, "lineno")]


class Aliases:
    """The project's functions go by their bare names."""

    def __init__(self, files: list[Scope], is_old: Callable[[str], bool]) -> None:
        self._augments_in_place = not is_old("augmented")
        scopes = [s for file in files for s in file.all() if isinstance(s.node, ast.FunctionDef)]
        #: The functions that may return an argument itself, and those that may write to one.
        self.passing = {s.name for s in scopes if self._returns_argument(s)}
        self._giving_items = {s.name for s in scopes if ast.Subscript in map(type, _results(s))}
        self.writers: set[str] = set()
        while new := {s.name for s in scopes if self._writes_argument(s)} - self.writers:
            self.writers |= new
        self.shared_writes = cache(self._shared_writes)
        self.written = cache(self._written)
        #: The functions whose result goes to a variable of a function that writes.
        self.feeding = {
            _callee(value)
            for scope in scopes
            for name, value in _assignments(scope)
            if isinstance(value, ast.Call)
            and self.named_with(scope, {name, *map(dotted, _given(value))}) & self.written(scope)
        }

    def named_with(self, scope: Scope, names: set[str]) -> set[str]:
        """These variables, and those that may be other names of theirs."""
        if not self.written(scope):
            return names
        groups = [{name, *self._sources(value)} for name, value in _assignments(scope)]
        while more := {n for group in groups if group & names for n in group} - names:
            names = names | more
        return names

    def may_meet_write(self, scope: Scope, names: set[str]) -> bool:
        """Whether one of these variables may be written to without being copied first.

        That is one with a second name, or one that an item is written back to.
        """
        written = self.written(scope)
        writes_back = any(self._wholes(v) for name, v in _assignments(scope) if name in written)
        is_in_place = writes_back or any(self.shared_writes(scope).values())
        return is_in_place and bool(self.named_with(scope, names) & written)

    def holds_item(self, scope: Scope, name: str) -> bool:
        """Whether a variable may be an `x[i]`."""
        names, passing = self.named_with(scope, {name}), self._giving_items | self.passing
        return any(
            isinstance(value, ast.Subscript)
            or (isinstance(value, ast.Call) and _callee(value) in passing)
            for own, value in _assignments(scope)
            if own in names
        )

    def _returns_argument(self, scope: Scope) -> bool:
        """A variable that is given another value, as most are, is taken for that value."""
        kept = _parameters(scope) - {name for name, _ in _assignments(scope)}
        return bool(set(map(dotted, _results(scope))) & kept)

    def _writes(self, part: ast.AST) -> set[str]:
        if isinstance(part, ast.Subscript) and isinstance(part.ctx, ast.Store):
            return {_root(part)}
        if isinstance(part, ast.AugAssign) and self._augments_in_place:
            return {dotted(part.target)} - {""}
        is_writer = isinstance(part, ast.Call) and _callee(part) in self.writers
        return set(map(_root, _given(part))) - {""} if is_writer else set()  # type: ignore[arg-type]

    def _written(self, scope: Scope) -> set[str]:
        """The variables that it writes to, and those that they were read from."""
        names = {name for part in ast.walk(scope.node) for name in self._writes(part)}
        origins = [(n, self._sources(v) | self._wholes(v)) for n, v in _assignments(scope)]
        while more := {o for name, own in origins if name in names for o in own} - names:
            names |= more
        return names

    def _wholes(self, value: ast.expr) -> set[str]:
        """The variables that an expression may be an item of."""
        if isinstance(value, ast.Call) and _callee(value) in self._giving_items | self.passing:
            parts = _given(value)
            is_item = _callee(value) in self._giving_items
            return {_root(p) for p in parts if is_item or isinstance(p, ast.Subscript)} - {""}
        return {_root(value)} - {""} if isinstance(value, ast.Subscript) else set()

    def _writes_argument(self, scope: Scope) -> bool:
        return any(self._shared_writes(scope, _parameters(scope)).values())

    def _shared_writes(self, scope: Scope, only: set[str] | None = None) -> dict[str, bool]:
        """For each statement that writes, whether to what may have a second name.

        That is an argument of the function, or of a writer, or a side of `a = b`.
        """
        shared, found = _parameters(scope), defaultdict[str, bool](bool)
        parts = [part for part in ast.walk(scope.node) if isinstance(part, _SIMPLE)]
        for part in sorted(parts, key=lambda part: (part.lineno, part.col_offset)):
            for inner in ast.walk(part):
                if names := self._writes(inner):
                    is_handed = isinstance(inner, ast.Call) and only is None
                    found[ast.unparse(part)] |= is_handed or bool(names & shared)
            if isinstance(part, ast.Assign):
                targets = {dotted(n) for t in part.targets for n in getattr(t, "elts", [t])}
                sources = self._sources(part.value)
                if sources and (only is None or sources & shared):
                    shared |= sources | targets
                else:
                    shared -= targets
        return found

    def _sources(self, value: ast.expr) -> set[str]:
        """The variables that an expression may be."""
        is_passed = isinstance(value, ast.Call) and _callee(value) in self.passing
        parts = _given(value) if is_passed else [value]  # type: ignore[arg-type]
        return {part.id for part in parts if isinstance(part, ast.Name)}


@lru_cache(maxsize=1)
def aliases_of(project: Project, is_old: Callable[[str], bool]) -> Aliases:
    return Aliases(project.files, is_old)
