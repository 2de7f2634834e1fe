"""One file's uses of MindSpore, and what is wrong with them."""

import ast
from dataclasses import dataclass
from typing import Any

from ms2torch.commands.check import names, releases
from ms2torch.commands.check.breaks import Body
from ms2torch.commands.check.sources import Source
from ms2torch.core import context
from ops_map.generations import CHANGES

BLOCKING = ("unsupported", "refused", "keyword")
_CATCHES = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}


@dataclass(frozen=True)
class Finding:
    #: One of BLOCKING, or optional, library, release, ignored, break or unreadable.
    kind: str
    message: str
    file: str
    line: int
    cell: int | None = None


class Reader(ast.NodeVisitor):
    """It keeps the imports from one source to the next, as a notebook's cells need."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        #: Those that stop the file itself from being imported.
        self.failing_imports: set[Finding] = set()
        self._is_in_function = False
        self.used: set[str] = set()
        self._aliases: dict[str, str] = {}
        self._guards = 0
        #: The names that were imported with a fallback.
        self._optional: set[str] = set()
        self._numpy_names: set[str] = set()
        #: Set inside a `construct` or a `jit` function.
        self._body: Body | None = None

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

    def _import(self, name: str, line: int, found: names.Resolved) -> None:
        """Importing a name that any release has is harmless; it is its use that fails."""
        self._use(name, line, names.Resolved() if found.is_importable else found)
        if not (found.is_importable or self._is_in_function):
            self.failing_imports.add(self.findings[-1])

    def _bind(self, name: str, package: str) -> None:
        self._aliases.pop(name, None)
        (self._numpy_names.add if package == "numpy" else self._numpy_names.discard)(name)

    def visit(self, node: ast.AST) -> None:
        if self._body is not None and (cause := self._body.cause(node, self._numpy_names)):
            place: Any = getattr(node, "test", node)
            self._note("break", f"{cause} splits the graph.", place.lineno)
        super().visit(node)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            root = alias.name.partition(".")[0]
            self._bind(alias.asname or root, root)
            if root == "mindspore":
                self._aliases[alias.asname or root] = alias.name if alias.asname else root
                self._import(alias.name, node.lineno, names.resolve_module(alias.name))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = node.module or ""
        for alias in node.names:
            self._bind(alias.asname or alias.name, module.partition(".")[0])
        if node.level or module.partition(".")[0] != "mindspore":
            return
        owner = names.resolve_module(module)
        self._import(module, node.lineno, owner)
        for alias in node.names if owner.is_importable else ():
            if alias.name == "*":
                public = getattr(owner.value, "__all__", None) or dir(owner.value)
                self._aliases |= {name: f"{module}.{name}" for name in public if name[0] != "_"}
            else:
                name = self._aliases[alias.asname or alias.name] = f"{module}.{alias.name}"
                found = names.resolve(name)
                self._import(name, node.lineno, found)
                if self._guards:
                    self._optional.add(name)
                    self._use(name, node.lineno, found)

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
        elif (name := self._aliases.get(node.id)) and name not in self._optional:
            found = names.resolve(name)  # If it cannot be imported, that has been reported.
            self._use(name, node.lineno, found if found.is_importable else names.Resolved())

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
        self.visit(node.test)
        asks = any(word in ast.unparse(node.test) for word in ("hasattr(", "__version__"))
        self._guarded(node.body + node.orelse, asks)

    def visit_Raise(self, node: ast.Raise) -> None:
        body, self._body = self._body, None  # A run that goes on never traces it.
        self.generic_visit(node)
        self._body = body

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self._dotted(getattr(d, "func", d)) or "" for d in node.decorator_list]
        is_network = node.name == "construct" or any(
            name.endswith((".jit", ".ms_function")) for name in decorators
        )
        outer, aliases = self._body, dict(self._aliases)
        given = [arg.arg for arg in node.args.args]
        for decorator in (*node.decorator_list, node.args):
            self.visit(decorator)
        self._aliases = {name: value for name, value in aliases.items() if name not in given}
        self._body = Body(node) if is_network else None
        was_inside, self._is_in_function = self._is_in_function, True
        self._guarded(node.body, False)
        self._body, self._aliases, self._is_in_function = outer, aliases, was_inside

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        alias = self._dotted(node.value)
        for target in node.targets:
            self.visit(target)
            if alias and isinstance(target, ast.Name):
                self._aliases[target.id] = alias
        if self._body is not None:
            self._body.assign(node)

    def visit_Call(self, node: ast.Call) -> None:
        name = self._dotted(node.func)
        if key := releases.change_in(node, name, self._body is not None):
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
