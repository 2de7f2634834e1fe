"""One file's uses of MindSpore, and what is wrong with them."""

import ast
from dataclasses import dataclass

from ms2torch.commands.check import names, releases
from ms2torch.commands.check.sources import Source
from ms2torch.core import context
from ops_map.generations import CHANGES

BLOCKING = ("unsupported", "refused", "keyword")
#: What is known of a Tensor while its graph is captured.
_STATIC = {"shape", "ndim", "dtype", "size", "dim", "len", "isinstance", "rank", "numel", "hasattr"}
_CATCHES = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}


@dataclass(frozen=True)
class Finding:
    #: One of BLOCKING, or optional, release, ignored, break or unreadable.
    kind: str
    message: str
    file: str
    line: int
    cell: int | None = None


class Reader(ast.NodeVisitor):
    """It keeps the imports from one source to the next, as a notebook's cells need."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.used: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._guards = 0
        #: Inside a `construct` or a `jit` function: the variables that hold Tensors.
        self._tensors: set[str] | None = None

    def read(self, source: Source) -> None:
        self._source = source
        if source.tree is None:
            self._note("unreadable", f"It does not parse: {source.fault}.", source.line)
            return
        try:
            self.visit(source.tree)
        except RecursionError:
            self._note("unreadable", "An expression is nested too deeply.", 0)

    def _note(self, kind: str, message: str, line: int) -> None:
        kind = "optional" if kind in BLOCKING and self._guards else kind
        self.findings.append(
            Finding(kind, message, str(self._source.path), line, self._source.cell)
        )

    def _use(self, name: str, line: int, found: names.Resolved | None = None) -> None:
        self.used.add(name)
        found = found or names.resolve(name)
        if found.trouble:
            self._note(
                found.trouble, f"{found.name} is {found.trouble}. {found.advice}".strip(), line
            )

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            root = alias.name.partition(".")[0]
            self._aliases.pop(alias.asname or root, None)
            if root == "mindspore":
                self._aliases[alias.asname or root] = alias.name if alias.asname else root
                self._use(alias.name, node.lineno, names.resolve_module(alias.name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = node.module or ""
        for alias in node.names:
            self._aliases.pop(alias.asname or alias.name, None)
        if node.level or module.partition(".")[0] != "mindspore":
            return
        owner = names.resolve_module(module)
        self._use(module, node.lineno, owner)
        for alias in [] if owner.trouble else node.names:
            if alias.name == "*":
                public = getattr(owner.value, "__all__", None) or dir(owner.value)
                self._aliases |= {name: f"{module}.{name}" for name in public if name[0] != "_"}
            else:
                name, found = f"{module}.{alias.name}", getattr(owner.value, alias.name, None)
                self._aliases[alias.asname or alias.name] = name
                # Importing a refused name is harmless; it is its use that fails.
                self._use(name, node.lineno, None if found is None else names.Resolved(found))

    def _dotted(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute):
            owner = self._dotted(node.value)
            return owner and f"{owner}.{node.attr}"
        return self._aliases.get(node.id) if isinstance(node, ast.Name) else None

    def visit_Attribute(self, node: ast.Attribute) -> None:
        name = self._dotted(node) if isinstance(node.ctx, ast.Load) else None
        if name is None:
            self.generic_visit(node)
        else:
            self._use(name, node.lineno)

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._aliases.pop(node.id, None)
        elif (
            node.id in self._aliases and names.resolve(self._aliases[node.id]).trouble == "refused"
        ):
            self._use(self._aliases[node.id], node.lineno)

    def _guarded(self, nodes: list[ast.stmt], is_guarded: bool) -> None:
        self._guards += is_guarded
        for node in nodes:
            self.visit(node)
        self._guards -= is_guarded

    def visit_Try(self, node: ast.Try) -> None:
        caught = [ast.unparse(h.type) if h.type else "Exception" for h in node.handlers]
        self._guarded(node.body, any(kind in text for text in caught for kind in _CATCHES))
        for part in (*node.handlers, *node.orelse, *node.finalbody):
            self.visit(part)

    def visit_If(self, node: ast.If) -> None:
        self._note_branch(node.test)
        self.visit(node.test)
        asks = any(word in ast.unparse(node.test) for word in ("hasattr(", "__version__"))
        self._guarded(node.body + node.orelse, asks)

    def visit_While(self, node: ast.While | ast.IfExp) -> None:
        self._note_branch(node.test)
        self.generic_visit(node)

    visit_IfExp = visit_While

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self._dotted(getattr(d, "func", d)) or "" for d in node.decorator_list]
        is_network = node.name == "construct" or any(
            name.endswith((".jit", ".ms_function")) for name in decorators
        )
        outer, aliases = self._tensors, dict(self._aliases)
        given = [arg.arg for arg in node.args.args]
        # A parameter with a default is more often a flag than a Tensor.
        self._tensors = set(given[: len(given) - len(node.args.defaults)]) if is_network else None
        if self._tensors:
            self._tensors.discard("self")
        for decorator in (*node.decorator_list, node.args):
            self.visit(decorator)
        self._aliases = {name: value for name, value in aliases.items() if name not in given}
        self._guarded(node.body, False)
        self._tensors, self._aliases = outer, aliases

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        alias, is_tensor = self._dotted(node.value), self._is_tensor(node.value)
        for target in node.targets:
            self.visit(target)
            if alias and isinstance(target, ast.Name):
                self._aliases[target.id] = alias
            if self._tensors is not None:
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                assigned = {part.id for part in parts if isinstance(part, ast.Name)}
                self._tensors = self._tensors | assigned if is_tensor else self._tensors - assigned

    def _is_tensor(self, node: ast.AST) -> bool:
        """Whether an expression's value depends on the values in a Tensor."""
        if self._tensors is None:
            return False
        if isinstance(node, ast.Name):
            return node.id in self._tensors
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            return False
        named = node.func if isinstance(node, ast.Call) else node
        name = getattr(named, "attr", None) or getattr(named, "id", "")
        if _STATIC & {part.lower() for part in name.split("_")}:
            return False
        return any(self._is_tensor(child) for child in ast.iter_child_nodes(node))

    def _note_branch(self, test: ast.expr) -> None:
        if self._is_tensor(test):
            self._note("break", "A branch on a Tensor's value splits the graph.", test.lineno)

    def visit_Call(self, node: ast.Call) -> None:
        name, method = self._dotted(node.func), getattr(node.func, "attr", "")
        if method in ("asnumpy", "item", "tolist") and self._is_tensor(node.func):
            self._note("break", f"{method}() splits the graph.", node.lineno)
        if key := releases.change_in(node, name, self._tensors is not None):
            call, old, new, (major, minor) = CHANGES[key]
            self._note("release", f"{call}: {new}; before {major}.{minor}, {old}.", node.lineno)
        for keyword in node.keywords if name else ():
            if keyword.arg is not None and name is not None:
                self._check_keyword(name, keyword.arg, keyword.value)
        self.generic_visit(node)

    def _check_keyword(self, name: str, keyword: str, value: ast.expr) -> None:
        is_setting = names.resolve(name).value is context.set_context
        known = context.SETTINGS if is_setting else names.keywords_of(name)
        if known is not None and keyword not in known:
            self._note("keyword", f"{name} has no keyword {keyword!r}.", value.lineno)
        elif is_setting:
            setting = context.SETTINGS[keyword]
            if setting.ignored and ast.unparse(value) != repr(setting.default):
                self._note("ignored", f"The setting {keyword} will be ignored.", value.lineno)
