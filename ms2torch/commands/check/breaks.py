"""The code in a `construct` or a `jit` function that will split its graph, judged by names."""

import ast

from ms2torch.core.tracing.skipped_updates import guarded_call

#: What is known of a Tensor while its graph is captured.
_STATIC = {"shape", "ndim", "dtype", "size", "dim", "len", "isinstance", "rank", "numel", "hasattr"}
_READS = ("asnumpy", "item", "tolist")
_SHAPED_BY_VALUES = ("masked_select", "unique")


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class Body:
    """One such function, read from its first line on."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._function = function
        given = [arg.arg for arg in function.args.args]
        # A parameter with a default is more often a flag than a Tensor.
        self._tensors = set(given[: len(given) - len(function.args.defaults)]) - {"self"}

    def assign(self, node: ast.Assign) -> None:
        is_tensor = self._is_tensor(node.value)
        for target in node.targets:
            parts = target.elts if isinstance(target, ast.Tuple) else [target]
            assigned = {part.id for part in parts if isinstance(part, ast.Name)}
            self._tensors = self._tensors | assigned if is_tensor else self._tensors - assigned

    def _is_tensor(self, node: ast.AST) -> bool:
        """Whether an expression's value depends on the values in a Tensor."""
        if isinstance(node, ast.Name):
            return node.id in self._tensors
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            return False
        name = _last_name(node.func if isinstance(node, ast.Call) else node)
        if _STATIC & {part.lower() for part in name.split("_")}:
            return False
        return any(self._is_tensor(child) for child in ast.iter_child_nodes(node))

    def _skips_an_update(self, node: ast.AST) -> bool:
        found = guarded_call(node, self._function)
        return found is not None and "opt" in found[0][-1].lower()

    def cause(self, node: ast.AST, numpy_names: set[str]) -> str | None:
        """What in this node, leaving its children aside, splits the graph."""
        match node:
            case ast.If(test) | ast.While(test) | ast.IfExp(test):
                if self._is_tensor(test) and not self._skips_an_update(node):
                    return "A branch on a Tensor's value"
            case ast.FormattedValue(value) if self._is_tensor(value):
                return "A Tensor in an f-string"
            case ast.Call(ast.Name("float" | "int" | "bool" as name), [value]):
                return f"{name}() of a Tensor" if self._is_tensor(value) else None
            case ast.Call(ast.Attribute(owner, "step"), [_]) if (
                "sched" in _last_name(owner).lower()
            ):
                return "A scheduler's step with an argument"
            case ast.Call(ast.Attribute(owner, name)) if name in _READS:
                return f"{name}()" if self._is_tensor(owner) else None
            case ast.Call(callee) if ast.unparse(callee).partition(".")[0] in numpy_names:
                return "NumPy outside a constexpr function"
            case ast.Call(callee) if _last_name(callee) in _SHAPED_BY_VALUES:
                if self._is_tensor(node):
                    return f"{_last_name(callee)}(), whose shape depends on the values,"
        return None
