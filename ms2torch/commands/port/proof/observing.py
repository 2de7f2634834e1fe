"""`--observe`: the kinds, dtypes and ranks of operands, from a run of a copy of the project."""

import ast
import json
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeAlias

from ms2torch.commands.port.definitions import dotted, parsed
from ms2torch.commands.port.outline import Scope, outline
from ms2torch.commands.port.proof import trials
from ms2torch.commands.port.terms import Facts

#: The names of a scope and its class, an operand, and the expression that uses it.
Place: TypeAlias = tuple[str, str, str, str]
#: For each time that the expression is written there, in the order of the source.
Seen: TypeAlias = dict[Place, list[Facts | None]]
#: NaN in an operand, amp's level O1, graph mode, and an integer that has a gradient.
EVENTS = {"NaN", "O1", "graph", "shadow"}
#: The builtin that `watching` gives the program.
PROBE = "_seen_"


def place_of(scope: Scope, operand: ast.AST, user: ast.AST) -> Place:
    owner = scope.owner.name if scope.owner else ""
    return owner, scope.name, ast.unparse(operand), ast.unparse(user)


class _Probing(ast.NodeTransformer):
    """Passes each operand through the probe, with its number in `places`."""

    def __init__(self, file: Scope, name: Path, places: list[Any]) -> None:
        self._scopes = {scope.node: scope for scope in file.all()}
        self._scope, self._name, self._places = file, name, places
        self._numbers: dict[ast.AST, int] = {}

    def _note(self, user: ast.expr, *operands: Any) -> None:
        for operand in operands:
            operand = operand.value if isinstance(operand, ast.Starred | ast.keyword) else operand
            is_fixed = isinstance(operand, ast.Constant | ast.Slice | ast.GeneratorExp)
            if not is_fixed and operand not in self._numbers:
                self._numbers[operand] = len(self._places)
                place = place_of(self._scope, operand, user)
                self._places.append((self._name, place, (user.lineno, user.col_offset)))

    def visit(self, node: Any) -> Any:
        outer, self._scope = self._scope, self._scopes.get(node, self._scope)
        match node:
            case ast.Call():
                receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
                self._note(node, *receiver, *node.args, *node.keywords)
            case ast.Attribute():
                self._note(node, node.value)
            case ast.BinOp():
                self._note(node, node.left, node.right)
            case ast.Compare():
                self._note(node, node.left, *node.comparators)
            case ast.UnaryOp(op=ast.Invert()):
                self._note(node, node.operand)
            case ast.Assign(targets=[ast.Subscript() as item]) | ast.AugAssign(
                ast.Subscript() as item
            ):
                # The runtime reads the name that is written to from the source, so that stays bare.
                while isinstance(item.value, ast.Subscript):
                    item = item.value
                if dotted(item.value):
                    self._note(item, read := parsed(dotted(item.value)))
                    probed = [ast.Constant(self._numbers[read]), read]
                    before = ast.Call(ast.Name(PROBE, ast.Load()), probed, [])
                    return [ast.Expr(before), self.generic_visit(node)]
            case ast.Subscript(ctx=ast.Store()):
                inner: Any = node
                while isinstance(inner, ast.Subscript):
                    self._note(inner, *getattr(inner.slice, "elts", [inner.slice]))
                    inner.slice, inner = self.visit(inner.slice), inner.value
                return node
            case ast.Subscript():
                self._note(node, node.value, *getattr(node.slice, "elts", [node.slice]))
            case ast.AugAssign(target=ast.Name() as target):
                self._note(node.value, read := ast.Name(target.id, ast.Load()))
                self._note(target, node.value)
                found = [ast.Expr(self.visit(read)), self.generic_visit(node)]
                return found
            case ast.match_case():
                node.body = self.generic_visit(ast.Module(node.body, [])).body  # type: ignore[attr-defined]
                return node
        self.generic_visit(node)
        self._scope = outer
        if node not in self._numbers:
            return node
        return ast.Call(ast.Name(PROBE, ast.Load()), [ast.Constant(self._numbers[node]), node], [])


def _merged(sightings: set[tuple[Any, ...]]) -> Facts | None:
    kinds = {kind for kind, _, _ in sightings}
    if not kinds:
        return None
    if len(kinds) > 1:
        return None if "tensor" in kinds else Facts("other")
    dtypes = frozenset(dtype for _, dtype, _ in sightings if dtype)
    return Facts(kinds.pop(), dtypes, frozenset(r for _, _, r in sightings if r is not None))


def observe(
    root: Path, sources: dict[Path, bytes], command: str, api: str
) -> tuple[dict[Path, Seen], set[str]]:
    """The facts, and those of the `EVENTS` that never came."""
    places: list[tuple[Path, Place, tuple[int, int]]] = []
    with tempfile.TemporaryDirectory() as folder:
        copy, log = Path(folder, root.resolve().name), Path(folder, "seen.jsonl")
        trials.mirror(root, copy)
        for name, data in sources.items():
            tree = ast.parse(data)
            probed = _Probing(outline(tree), name, places).visit(tree)
            (copy / name).unlink()
            (copy / name).write_text(ast.unparse(ast.fix_missing_locations(probed)), "utf-8")
        log.touch()
        trials.run_original("--observe", command, copy, api, {"seen": str(log)})
        sightings = defaultdict(set)
        for line in log.read_text(encoding="utf-8").splitlines():
            number, *sighting = json.loads(line)
            sightings[number].add(tuple(sighting))
    by_start: dict[tuple[Path, Place], dict[Any, set[Any]]] = defaultdict(dict)
    for number, (name, place, start) in enumerate(places):
        by_start[name, place].setdefault(start, set()).update(sightings.get(number, ()))
    found: dict[Path, Seen] = defaultdict(dict)
    for (name, place), starts in by_start.items():
        if any(starts.values()):
            found[name][place] = [_merged(starts[start]) for start in sorted(starts)]
    return found, EVENTS - sightings.keys() - (set() if "gradient" in sightings else {"shadow"})
