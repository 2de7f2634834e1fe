"""Finding, in the user's source, a second name that would see a write such as `x[0] = 9`.

MindSpore's graph compiler makes that line rebind the name x, so after `y = x` the write does not
show in y. Python gives us the object, not the name, and both names see it. That cannot be put
right from here, so it is reported.
"""

import ast
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ms2torch.core.errors import Line

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Finding(NamedTuple):
    #: Another name of the tensor that is read after the write.
    witness: str | None = None
    #: The position and name of the parameter through which the tensor came, if it did.
    parameter: tuple[int, str] | None = None


@lru_cache(maxsize=64)
def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError:
        return ast.Pass()


def _spans(node: ast.AST, number: int) -> bool:
    return getattr(node, "lineno", number + 1) <= number <= (getattr(node, "end_lineno", 0) or 0)


def _enclosing(line: Line) -> tuple[_Function, ast.stmt] | None:
    """The innermost function and statement that hold `line`."""
    tree = _parsed("".join(linecache.getlines(line.file)))
    around = [n for n in ast.walk(tree) if isinstance(n, ast.stmt) and _spans(n, line.number)]
    functions = [node for node in around if isinstance(node, _Function)]
    return (functions[-1], around[-1]) if functions else None


def _name(node: ast.AST) -> str | None:
    """`x` or `self.x`."""
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def _uses(function: ast.AST) -> list[tuple[int, bool, str, ast.AST]]:
    """Each use of a name by line, with whether it binds the name. On a line, reads come first."""
    found = [
        (node.lineno, isinstance(node.ctx, ast.Store), name, node)
        for node in ast.walk(function)
        if isinstance(node, (ast.Name, ast.Attribute)) and (name := _name(node))
    ]
    return sorted(found, key=lambda use: use[:2])


def _pairs(target: ast.AST, value: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for pair in zip(target.elts, value.elts, strict=False):
            yield from _pairs(*pair)
    else:
        yield target, value


def _origins(function: _Function, before: int) -> dict[str, object]:
    """What each name stands for at a line: an expression, or a name that was bound elsewhere."""
    values = {
        bound: value
        for node in ast.walk(function)
        if isinstance(node, ast.Assign)
        for target in node.targets
        for bound, value in _pairs(target, node.value)
    }
    origins: dict[str, object] = {}
    for number, binds, name, node in _uses(function):
        if binds and number < before:
            value = values.get(node, node)
            source = None if value is node else _name(value)
            origins[name] = origins.setdefault(source, source) if source else value
    return origins


def _is_read_later(function: _Function, statement: ast.stmt, name: str) -> bool:
    end = statement.end_lineno or statement.lineno
    loops = [
        node.lineno
        for node in ast.walk(function)
        if isinstance(node, (ast.For, ast.While)) and _spans(node, end)
    ]
    uses = [(number, binds) for number, binds, used, _ in _uses(function) if used == name]
    bound_here = [binds for number, binds in uses if binds and _spans(statement, number)]
    following = [binds for number, binds in uses if number > end]
    next_turn = [binds for number, binds in uses if loops and min(loops) <= number <= end]
    return not bound_here and False in (following[:1] + next_turn[:1])


def _follow(function: _Function, statement: ast.stmt, name: str, *, itself: bool) -> _Finding:
    origins = _origins(function, statement.lineno)
    origin = origins.setdefault(name, name)
    for other in origins:
        is_second = origins[other] == origin and (itself or other != name)
        # An attribute outlives the call, so the next call reads it.
        if is_second and ("." in other or _is_read_later(function, statement, other)):
            return _Finding(witness=other)
    names = [a.arg for a in function.args.posonlyargs + function.args.args if a.arg != "self"]
    if isinstance(origin, str) and origin in names:
        return _Finding(parameter=(names.index(origin), origin))
    return _Finding()


@lru_cache(maxsize=4096)
def _at_write(line: Line) -> _Finding:
    found = _enclosing(line)
    for node in ast.walk(found[1]) if found else ():
        if found and isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            base = node.value
            while isinstance(base, ast.Subscript):
                base = base.value
            if name := _name(base):
                return _follow(*found, name, itself=False)
    return _Finding()


def _is_other_import(call: ast.Call, file: str, callee: str) -> bool:
    """Whether this is a call such as `ops.add(x, y)`, which cannot be the one to `callee`."""
    imported = {
        alias.asname or alias.name
        for node in ast.walk(_parsed("".join(linecache.getlines(file))))
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for alias in node.names
    }
    module, dot, function = (_name(call.func) or "").partition(".")
    return bool(dot) and module in imported and function != callee


@lru_cache(maxsize=4096)
def _at_call(line: Line, callee: str, position: int, keyword: str) -> _Finding:
    found = _enclosing(line)
    for node in ast.walk(found[1]) if found else ():
        if found and isinstance(node, ast.Call) and _spans(node, line.number):
            if _is_other_import(node, line.file, callee):
                continue
            passed = [k.value for k in node.keywords if k.arg == keyword] or node.args[position:]
            if passed and (name := _name(passed[0])):
                return _follow(*found, name, itself=True)
    return _Finding()


def second_name(lines: Iterable[Line]) -> str | None:
    """Given the line of a write and then those of its callers, a name that would see the write."""
    finding, callee = None, ""
    for line in lines:
        if finding is None:
            finding = _at_write(line)
        elif finding.parameter is not None:
            finding = _at_call(line, callee, *finding.parameter)
        if finding.parameter is None:
            return finding.witness
        callee = line.function
    return None
