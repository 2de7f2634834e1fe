"""How one output file names what it needs, and the imports that follow from that."""

import ast
from typing import Any

from ms2torch.commands.port.definitions import Definition, Member, Origin, definition
from ms2torch.commands.port.helpers.support import USUAL, Support, import_order, in_full
from ms2torch.commands.port.outline import Imported, Scope, is_mindspore


class Speller:
    def __init__(self, file: Scope, support: Support, home: str) -> None:
        """`home` is the support module, as this file imports it."""
        self._file, self._support, self._home = file, support, home
        self._taken: dict[str, set[Any]] = {}
        for scope in file.all():
            for name, values in scope.names.items():
                own = [v.name if isinstance(v, Imported) else "" for v in values]
                if not all(map(is_mindspore, own)):
                    self._taken.setdefault(name, set()).update(own)
        self._imports: dict[str, str] = {}
        self._definitions: dict[str, Definition] = {}
        self._members: dict[Member, str] = {}

    def __call__(self, origin: Origin) -> str:
        if isinstance(origin, Member):
            self._members[origin] = name = self(definition("operators", "careful"))
            return name
        if isinstance(origin, Definition):
            name = self._support.name_of(origin)
            while name in self._taken or self._definitions.get(name, origin) is not origin:
                name += "_"
            self._definitions[name] = origin
            return name
        name, line = USUAL.get(origin) or in_full(origin)
        if self._taken.get(name, {origin}) != {origin}:
            name, line = in_full(origin)
        root = name.partition(".")[0]
        if Imported(origin if name == root else root) not in self._file.names.get(root, ()):
            self._imports[root] = line
        return name

    def needs(self, used: set[str]) -> tuple[list[str], list[Definition]]:
        """The import lines and the support definitions for the names that are left in the file."""
        lines = sorted(
            {line for name, line in self._imports.items() if name in used}, key=import_order
        )
        definitions = {n: d for n, d in sorted(self._definitions.items()) if n in used}
        own = {name: self._support.name_of(d) for name, d in definitions.items()}
        parts = [name if name == there else f"{there} as {name}" for name, there in own.items()]
        if parts:
            line = f"from {self._home} import {', '.join(parts)}"
            wrapped = f"from {self._home} import (\n" + "".join(f"    {p},\n" for p in parts) + ")"
            lines.append(line if len(line) <= 100 else wrapped)
        members = [member for member, name in self._members.items() if name in used]
        return lines, [*definitions.values(), *members]


def names_used(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
