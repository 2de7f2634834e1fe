"""The usual training step: `value_and_grad`, then the optimizer, becomes `backward` and `step`."""

import ast
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.walking import code

_PARAMETERS = ("fn", "grad_position", "weights", "has_aux")


def _gradient_function(statement: ast.AST) -> tuple[str, str, bool] | None:
    """For `name = value_and_grad(fn, None, weights)`: the name, `fn`, and `has_aux`."""
    match statement:
        case ast.Assign(targets=[target], value=ast.Call() as call):
            given = dict(zip(_PARAMETERS, map(ast.unparse, call.args), strict=False))
            given |= {str(keyword.arg): ast.unparse(keyword.value) for keyword in call.keywords}
            has_aux = given.setdefault("has_aux", "False")
            if (
                dotted(call.func).endswith("value_and_grad")
                and given.keys() == set(_PARAMETERS)
                and given["grad_position"] == "None"
                and has_aux in ("True", "False")
                and dotted(ast.parse(given["fn"], mode="eval").body)
            ):
                return dotted(target), given["fn"], has_aux == "True"
    return None


def _step(first: ast.AST, second: ast.AST, function: tuple[str, str, bool]) -> list[str] | None:
    name, forward, has_aux = function
    match first, second:
        case (
            ast.Assign(
                targets=[ast.Tuple(elts=[value, ast.Name() as gradients])], value=ast.Call() as call
            ),
            ast.Expr(value=update) | ast.Assign(value=ast.Call(args=[_, update])),
        ) if dotted(call.func) == name and isinstance(update, ast.Call):
            loss = dotted(value.elts[0] if has_aux and isinstance(value, ast.Tuple) else value)
            is_plain = isinstance(second, ast.Expr) or ast.unparse(second).startswith(f"{loss} = ")
            is_plain &= isinstance(second, ast.Expr) or f"depend({loss}, " in ast.unparse(second)
            if loss and is_plain and list(map(dotted, update.args)) == [gradients.id]:
                optimizer = ast.unparse(update.func)
                again = ast.Assign(
                    [value], ast.Call(ast.Name(forward), call.args, call.keywords), lineno=0
                )
                loss += "[0]" if has_aux and isinstance(value, ast.Name) else ""
                ends = [f"{loss}.backward()", f"{optimizer}.step()"]
                return [f"{optimizer}.zero_grad()", ast.unparse(again), *ends]
    return None


def _uses(node: ast.AST, name: str) -> int:
    return sum(dotted(part) == name for part in ast.walk(node))


class _Steps(cst.CSTTransformer):
    def __init__(self, tree: ast.Module, function: tuple[str, str, bool]) -> None:
        super().__init__()
        self._tree, self._function = tree, function
        self.count = 0

    def _rewritten(self, original_node: object, updated_node: Any) -> Any:
        body: list[Any] = []
        previous = None
        for statement in updated_node.body:
            is_simple = isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1
            node = ast.parse(code(statement.body[0])).body[0] if is_simple else None
            if node and _gradient_function(node) == self._function:
                statement = statement.with_changes(body=[cst.Expr(cst.Name("_gone_"))])
            sources = previous and node and _step(previous, node, self._function)
            if sources and _uses(self._tree, previous.targets[0].elts[1].id) == 2:
                lines = [cst.parse_statement(source) for source in sources]
                lines[0] = body.pop().with_changes(body=lines[0].body)
                body += [*lines[:3], statement.with_changes(body=lines[3].body)]
                self.count += 1
            else:
                body.append(statement)
            previous = node
        return updated_node.with_changes(body=body)

    leave_IndentedBlock = leave_Module = _rewritten


def with_backward(module: cst.Module, tree: ast.Module) -> cst.Module:
    """A gradient function that is used in any other way is left to the support module."""
    for function in filter(None, map(_gradient_function, ast.walk(tree))):
        steps = _Steps(tree, function)
        rewritten = module.visit(steps)
        if steps.count and steps.count + 1 == _uses(tree, function[0]):
            module = rewritten
    return module
