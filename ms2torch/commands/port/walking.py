"""The base of the translator: where it is in a file, and how it marks what it leaves."""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import Definition, definition, dotted, parsed
from ms2torch.commands.port.outline import Project, Scope
from ms2torch.commands.port.proof.observing import Seen, place_of
from ms2torch.commands.port.specializing import Specializer
from ms2torch.commands.port.spelling import Speller
from ms2torch.commands.port.terms import Facts, given, is_loose, literal, reference, written

MARK = "# TODO(port): "
_WIDTH = 100
_SCOPES = (cst.Module, cst.ClassDef, cst.FunctionDef)
_EMPTY = cst.Module([])
#: Where an expression needs no brackets.
_ROOMY = (cst.Arg, cst.Assign, cst.AugAssign, cst.AnnAssign, cst.Return, cst.Element, cst.Expr)


def code(node: cst.CSTNode) -> str:
    return _EMPTY.code_for_node(node)


def tree(node: cst.CSTNode) -> Any:
    return parsed(code(node))


def chain(node: cst.CSTNode) -> str:
    """`a.b.c` for such an expression, and else nothing."""
    if isinstance(node, cst.Attribute):
        return f"{start}.{node.attr.value}" if (start := chain(node.value)) else ""
    return node.value if isinstance(node, cst.Name) else ""


def comments_in(node: cst.CSTNode) -> list[str]:
    if isinstance(node, cst.Comment):
        return [node.value]
    return [comment for child in node.children for comment in comments_in(child)]


def _expressions(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """In the order of the source, and not those of inner functions and classes."""
    for child in node.children:
        yield from [child] * isinstance(child, cst.BaseExpression)
        yield from () if isinstance(child, _SCOPES) else _expressions(child)


class Walker(cst.CSTTransformer):
    def __init__(
        self, file: Scope, project: Project, specializer: Specializer, spell: Speller, seen: Seen
    ) -> None:
        super().__init__()
        self._seen = seen
        self.scope, self.project, self.specializer, self.spell = file, project, specializer, spell
        self.path: list[Any] = []
        #: What the reader should know, though it stops nothing.
        self.notes: Counter[str] = Counter()
        self._unvisited = {scope: iter(scope.children) for scope in file.all()}
        self._comments: list[list[str]] = []

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.BaseParenthesizableWhitespace | cst.TrailingWhitespace):
            self.path.append(node)
            return False
        self.path.append(node)
        if isinstance(node, cst.BaseStatement):
            self._comments.append([])
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            self.scope = next(self._unvisited[self.scope])
        return super().on_visit(node)

    def on_leave(self, original_node: object, updated_node: object) -> Any:
        self.path.pop()
        result: Any = super().on_leave(original_node, updated_node)
        if isinstance(original_node, cst.FunctionDef | cst.ClassDef):
            self.scope = self.scope.parent or self.scope
        if isinstance(original_node, cst.BaseStatement) and (comments := self._comments.pop()):
            added = [cst.EmptyLine(comment=cst.Comment(text)) for text in dict.fromkeys(comments)]
            first, *rest = result.nodes if isinstance(result, cst.FlattenSentinel) else [result]
            first = first.with_changes(leading_lines=[*first.leading_lines, *added])
            return cst.FlattenSentinel([first, *rest]) if rest else first
        return result

    def leave_FormattedStringExpression(self, original_node: Any, updated_node: Any) -> Any:
        """Before Python 3.12, what is inside an f-string cannot use its quote."""
        quote = next(n for n in reversed(self.path) if isinstance(n, cst.FormattedString)).quote
        source = code(updated_node.expression)
        if quote not in source or quote in code(original_node.expression):
            return updated_node
        other = source.replace(quote, "'" if quote == '"' else '"')
        return updated_node.with_changes(expression=cst.parse_expression(other))

    def kind(self, node: cst.CSTNode) -> str | None:
        found = self.project.kind(tree(node), self.scope)
        return None if found == "itself" else found

    def _seen_at(self, node: cst.CSTNode, user: cst.CSTNode) -> Facts | None:
        place = place_of(self.scope, tree(node), tree(user))
        found = self._seen.get(place, [None])
        if len(set(found)) == 1:
            return found[0]
        holder = next(n for n in reversed(self.path) if isinstance(n, _SCOPES))
        alike = [n for n in _expressions(holder) if type(n) is type(user)]
        alike = [n for n in alike if ast.unparse(tree(n)) == place[-1]]
        return found[alike.index(user)] if len(alike) == len(found) and user in alike else None

    def facts(self, node: cst.CSTNode, user: cst.CSTNode) -> Facts:
        """What a run saw of an operand of the expression `user`, or else what the source tells."""
        if self._seen and (seen := self._seen_at(node, user)):
            is_named = seen.kind == "other" and self.kind(node) not in (None, "tensor")
            return Facts(self.kind(node)) if is_named else seen
        kind = self.kind(node)
        is_mask = kind == "tensor" and self.project.is_mask(tree(node), self.scope)
        return Facts(kind, frozenset(["bool"] * is_mask))

    @property
    def is_in_cell(self) -> bool:
        return self.scope.owner in self.project.cells

    def comment(self, text: str) -> None:
        self._comments[-1].append(text)

    def mark(self, name: str, reason: str = "") -> ast.expr:
        """Mark the statement, and give what stands for `name` and raises on use."""
        text = " ".join(f"{name} is not translated. {reason}".split())
        self.comment(MARK + "".join(c if c.isprintable() else "?" for c in text))
        return ast.Call(self.helper("stand_ins", "NotPorted"), [literal(name)], [])

    def helper(self, module: str, name: str) -> ast.expr:
        return reference(definition(module, name))

    def note_from(self, rule: Definition) -> None:
        text = ast.get_docstring(rule.node) or ""  # type: ignore[arg-type]
        if text.startswith("Note: "):
            self.notes[text.removeprefix("Note: ")] += 1

    def arguments(self, original: cst.Call, updated: cst.Call) -> tuple[list[Any], list[Any]]:
        args: list[ast.expr] = []
        keywords = []
        for before, arg in zip(original.args, updated.args, strict=True):
            term = given(code(arg.value), self.facts(before.value, original))
            if arg.keyword or arg.star == "**":
                keywords.append(ast.keyword(arg.keyword and arg.keyword.value, term))  # type: ignore[arg-type]
            else:
                args.append(ast.Starred(term, ast.Load()) if arg.star else term)
        return args, keywords

    def text(self, node: ast.expr) -> str:
        return written(node, self.spell)

    def placed(self, node: ast.expr, original: Any) -> Any:
        """`node` as the source that takes the place of the expression `original`."""
        source = self.text(node)
        is_tight = is_loose(parsed(source)) and not isinstance(self.path[-1], _ROOMY)
        try:
            result = cst.parse_expression(
                f"({source})" if is_tight and not original.lpar else source
            )
        except cst.ParserSyntaxError:  # The user's text needs the brackets that it was in.
            result = cst.parse_expression(f"({source})")
        if isinstance(original, cst.Call) and "\n" in code(original):
            result = self._wrapped(result, original)
            lost = Counter(comments_in(original)) - Counter(comments_in(result))
            for text in lost.elements():
                self.comment(text)
        return result.with_changes(
            lpar=[*original.lpar, *result.lpar], rpar=[*result.rpar, *original.rpar]
        )

    def _wrapped(self, call: object, original: cst.Call) -> Any:
        """A call's arguments fill lines that are indented as the original's were."""
        gaps = [original.whitespace_before_args]
        gaps += [getattr(arg.comma, "whitespace_after", gaps[0]) for arg in original.args]
        breaks = [gap for gap in gaps if isinstance(gap, cst.ParenthesizedWhitespace)]
        if not (isinstance(call, cst.Call) and breaks) or len(code(call)) < _WIDTH - 30:
            return call
        if dotted(tree(call.func)).startswith("initialized"):
            first = call.args[0].with_changes(value=self._wrapped(call.args[0].value, original))
            return call.with_changes(args=[first, *call.args[1:]])
        gap = cst.ParenthesizedWhitespace(indent=True, last_line=breaks[0].last_line)
        args, column = list(call.args), (start := len(gap.last_line.value) + 8)
        for i, arg in enumerate(args):
            column += (width := len(code(arg)))
            if i and column > _WIDTH:
                args[i - 1], column = (
                    args[i - 1].with_changes(comma=cst.Comma(whitespace_after=gap)),
                    start + width,
                )
        if breaks[0] is gaps[0] and args:
            closing = cst.ParenthesizedWhitespace(
                indent=True, last_line=cst.SimpleWhitespace(gap.last_line.value[4:])
            )
            args[-1] = args[-1].with_changes(comma=cst.Comma(whitespace_after=closing))
            return call.with_changes(args=args, whitespace_before_args=gap)
        return call.with_changes(args=args)
