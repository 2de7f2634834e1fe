"""`if not overflow: optimizer(grads)`, in one graph.

A trace takes the branch with the update whatever the condition is, and the optimizer then undoes
its work if the condition was the other. So the two branches may differ in nothing else.
"""

import ast
import linecache
from types import CodeType
from typing import Any

from ms2torch.core.state import state
from ops_map.torch_private import at_trace_time, traced_codes, traced_name


def _holds(code: CodeType, wanted: CodeType) -> bool:
    inner = [item for item in code.co_consts if isinstance(item, CodeType)]
    return code == wanted or any(_holds(item, wanted) for item in inner)


def _is_depend(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="depend") | ast.Name(id="depend"), args=[_, _]):
            return True
    return False


def _only_orders(name: str, tree: ast.AST) -> bool:
    """Whether the variable is read only as the second input of `depend`, which ignores it."""
    nodes: list[Any] = list(ast.walk(tree))
    ignored = [node.args[1] for node in nodes if _is_depend(node)]
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return all(isinstance(node.ctx, ast.Store) or node in ignored for node in uses)


def _lone_call(arm: list[ast.stmt], other: list[ast.stmt], tree: ast.AST) -> ast.expr | None:
    match arm, other:
        case [ast.Expr(call)], [] | [ast.Pass()]:
            return call
        case [ast.Assign([ast.Name(name)], ast.Call(args=[ast.Name(kept), call]) as outer)], []:
            return call if kept == name and _is_depend(outer) else None
        case [ast.Assign([ast.Name(name)], call)], [ast.Assign([ast.Name(same)], ast.Constant())]:
            return call if name == same and _only_orders(name, tree) else None
    return None


def _path(call: ast.expr | None) -> tuple[str, ...]:
    match call:
        case ast.Call(ast.Name(name), [ast.Name()], []):
            return (name,)
        case ast.Call(ast.Attribute(ast.Name(owner), name), [ast.Name()], []):
            return owner, name
    return ()


def guarded_call(node: ast.AST, tree: ast.AST) -> tuple[tuple[str, ...], bool] | None:
    """Of an `if` that only makes one call: the path to what it calls, and under which truth."""
    match node:
        case ast.If(ast.Name() | ast.UnaryOp(ast.Not(), ast.Name()) as test, body, other):
            is_plain = isinstance(test, ast.Name)
            for arms, truth in (((body, other), is_plain), ((other, body), not is_plain)):
                if path := _path(_lone_call(arms[0], arms[1], tree)):
                    return path, truth
    return None


@at_trace_time
def _branch_being_traced() -> tuple[str, tuple[str, ...], bool] | None:
    """Its file, the path to what it calls, and the truth value under which it calls that."""
    frames = traced_codes()
    code, line = frames[[each.co_name for each, _ in frames].index("__bool__") + 1]
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        if not _holds(compile(tree, code.co_filename, "exec", dont_inherit=True), code):
            return None
    except SyntaxError:  # In both cases the file has been edited since it was imported.
        return None
    for node in ast.walk(tree):
        is_here = isinstance(node, ast.If) and node.test.lineno == line
        if is_here and (found := guarded_call(node, tree)):
            return code.co_filename, *found
    return None


def can_undo(optimizer: Any) -> bool:
    return hasattr(type(optimizer), "_can_undo_") and optimizer._can_undo_()


def truth_to_assume(condition: Any) -> bool | None:
    """For `Tensor.__bool__` in a trace. None if the branch is of another kind."""
    found = _branch_being_traced()
    if found is None or condition.size != 1 or state.tape is not None:
        return None
    file, path, truth = found
    callee = traced_name(file, path[0])
    callee = getattr(callee, path[1], None) if len(path) > 1 else callee
    if not can_undo(callee):
        return None
    state.skips_update = condition == 0 if truth else condition != 0
    return truth
