"""The definitions that a port uses, and those that they use, each as source that stands alone."""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    Origin,
    definition,
    dotted,
    find,
    parsed,
)
from ms2torch.commands.port.helpers.trimming import ASKING, Trimmer
from ms2torch.commands.port.terms import rebuilt
from ms2torch.core.precision import EXEMPT
from ops_map.generations import CHANGES

MODULE = "port_support"
#: How other libraries' names are usually imported.
USUAL = {
    "torch.nn": ("nn", "from torch import nn"),
    "torch.nn.functional": ("F", "import torch.nn.functional as F"),
    "functools.partial": ("partial", "from functools import partial"),
    "numpy": ("np", "import numpy as np"),
    "torch.Tensor": ("Tensor", "from torch import Tensor"),
    "pathlib.Path": ("Path", "from pathlib import Path"),
}


#: What they hold is no method of a helper's.
_FOREIGN = ("np", "numpy", "torch", "nn", "F", "os", "cv2", "Image", "math", "random", "itertools")
#: Tables of which a port needs only the keys that the project spells.
_NARROWED = {("ms2torch.nn.metrics.by_name", "_BY_NAME")}


class Written(NamedTuple):
    code: str
    uses: list[Definition]
    #: Those that it needs as soon as it is defined, and whether it runs any of them then.
    first: list[Definition]
    is_run: bool
    imports: set[str]


def in_full(name: str) -> tuple[str, str]:
    """A library's name and its import, where the usual short name is taken or there is none."""
    is_module = name in sys.modules and not name.startswith("torch")
    home = "torch" if name.startswith("torch") else name.rpartition(".")[0] or name
    return name, f"import {name if is_module else home}"


def import_order(line: str) -> tuple[int, bool, str]:
    module = line.split()[1]
    is_own = MODULE in module or module.startswith(".")
    return (
        2 if is_own else int(module.startswith(("torch", "numpy"))),
        line.startswith("from"),
        line,
    )


def words_of(tree: ast.AST) -> set[str]:
    """Whatever may name a method: attributes, and words in short texts."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            found |= set() if dotted(node).partition(".")[0] in _FOREIGN else {node.attr}
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w\s]+", str(node.value)):
            found.update(
                word for word in str(node.value).split() if "_" in word or word == node.value
            )
    return found


@cache
def _alias(target: Definition, name: str) -> Definition:
    """A second name, for where a local variable hides the first."""
    node = ast.parse(f"_{name}_ = global_0").body[0]
    return Definition(target.module, f"_{name}_", node, {"global_0": target}.get)


def _at_definition(node: ast.AST) -> list[ast.AST]:
    """Its parts that are evaluated when it is defined."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        children = [*getattr(node, "decorator_list", ()), node.args]
    else:
        children = list(ast.iter_child_nodes(node))
    return [node, *(part for child in children for part in _at_definition(child))]


def _cast_inputs(source: Definition) -> str:
    """For an operation whose inputs follow a Cell's precision: its name, and their places."""
    is_read = source.origins is None and isinstance(source.node, ast.FunctionDef)
    spec = getattr(source.namespace.get(source.name), "spec", None) if is_read else None
    if spec is None:
        return ""
    is_exempt = spec.name in EXEMPT or 0 in spec.written
    places = () if is_exempt else (0,) if spec.written else spec.values
    return ", ".join(map(repr, [spec.name, *places]))


class Support:
    def __init__(self, is_old: Callable[[str], bool], casts_operations: bool) -> None:
        self._is_old, self._casts_operations = is_old, casts_operations
        self._names: dict[Definition, str] = {}
        self._spelled: set[str] = set()
        self._taken = {
            *dir(builtins),
            *sys.stdlib_module_names,
            "torch",
            "numpy",
            *(short for short, _ in USUAL.values()),
        }

    def name_of(self, definition: Definition) -> str:
        if definition not in self._names:
            name = definition.name
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[definition] = name
        return self._names[definition]

    def written(self, used: Iterable[Definition], words: set[str]) -> dict[Definition, Written]:
        """A class of the runtime's keeps only the methods that `words`, or its own code, name."""
        used, words, self._spelled = list(used), set(words), words
        kept: dict[Definition, Written] = {}
        while True:
            count, found, members = len(words), {}, {}
            waiting = used[::-1]
            while waiting:
                each = waiting.pop()
                if isinstance(each, Member):
                    members[each.member] = each
                    waiting += [definition("operators", "careful"), *filter(None, [each.code])]
                elif each not in found:
                    if each not in kept or isinstance(each.node, ast.ClassDef):
                        kept[each] = self._write(each, words)
                        words |= words_of(ast.parse(kept[each].code))
                    found[each] = kept[each]
                    waiting += found[each].uses[::-1]
            if len(words) == count:
                break
        careful = definition("operators", "Careful")
        if careful in found:
            found[careful] = self._with_members(
                found[careful], [members[n] for n in sorted(members)]
            )
        return self._with_old_meanings(found)

    def _with_members(self, careful: Written, members: list[Member]) -> Written:
        lines = [careful.code]
        for member in members:
            rest = "" if member.is_property else ", *args, **keywords"
            body = f"raise NotImplementedError('Tensor.{member.member} was not ported.')"
            if member.code is not None:
                body = f"return {self.name_of(member.code)}(self.tensor{rest})"
            lines += ["", *["    @property"] * member.is_property]
            lines += [f"    def {member.member}(self{rest}):", f"        {body}"]
        uses = [member.code for member in members if member.code]
        return careful._replace(code="\n".join(lines), uses=careful.uses + uses)

    def _with_old_meanings(self, found: dict[Definition, Written]) -> dict[Definition, Written]:
        text = "".join(written.code for written in found.values())
        old = tuple(key for key in CHANGES if self._is_old(key) and f"'{key}'" in text)
        for each in [each for each in found if each.name in ASKING]:
            code = f"def {self.name_of(each)}(change):\n    return change in {old}"
            found[each] = found[each]._replace(code=code)
        return found

    def _write(self, source: Definition, words: set[str]) -> Written:
        if source.name in ASKING:
            return Written("", [], [], False, set())
        text = "\n".join(ast.unparse(node) for node in (source.node, *source.after))
        tree = ast.parse(text)
        node: Any = tree.body[0]
        if source.is_shaken:
            simple = [part for part in node.body if not isinstance(part, ast.FunctionDef)]
            named = {dotted(p) for part in simple for p in ast.walk(part)} | words | {"forward"}
            needless = [part for part in node.body if part not in simple and part.name not in named]
            node.body = [p for p in node.body if p not in needless or p.name.startswith("__")]
        if (source.module, source.name) in _NARROWED:
            rows = zip(node.value.keys, node.value.values, strict=True)
            kept = {key: value for key, value in rows if key.value in self._spelled}
            node.value = ast.Dict(list(kept), list(kept.values()))
        tree = Trimmer(self._is_old).visit(tree)
        written = Written("", [], [], False, set())
        origins = self._rename(source, tree, written)
        if self._casts_operations and (arguments := _cast_inputs(source)):
            casting = definition("casting", "casting")
            origins[name := self.name_of(casting)] = casting
            written.uses.append(casting)
            tree.body[0].decorator_list.insert(0, parsed(f"{name}({arguments})"))
        parts = _at_definition(tree)
        first = [origins[p.id] for p in parts if isinstance(p, ast.Name) and p.id in origins]
        is_run = any(isinstance(p, ast.Call) or getattr(p, "decorator_list", ()) for p in parts)
        code = ast.unparse(ast.fix_missing_locations(tree))
        if isinstance(node, ast.ClassDef) and self.name_of(source) != source.name:
            # A transform's draws are seeded by its name.
            code += f"\n\n\n{self.name_of(source)}.__name__ = {source.name!r}"
        return written._replace(code=code, first=first, is_run=is_run)

    def _rename(self, source: Definition, tree: ast.Module, into: Written) -> dict[str, Definition]:
        """Give each global its name in the port. The result has the definitions, by those names."""
        node: Any = tree.body[0]
        parts = list(ast.walk(node.value if isinstance(node, ast.Assign) else node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        local |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        if not isinstance(node, ast.ClassDef):
            local |= {part.name for part in parts[1:] if isinstance(part, ast.FunctionDef)}
        local = {name for name in local if not name.startswith("global_")}
        origins: dict[str, Definition] = {}

        def spelled(origin: Origin) -> str:
            if isinstance(origin, str):
                name, line = USUAL.get(origin) or in_full(origin)
                name, line = in_full(origin) if name in local else (name, line)
                if name.partition(".")[0] in local:
                    return spelled_apart(origin)
                into.imports.add(line)
                return name
            into.uses.append(origin)
            origin = definition("operators", "careful") if isinstance(origin, Member) else origin
            if self.name_of(origin) in local:
                return spelled(_alias(origin, self.name_of(origin)))
            into.uses.append(origin)
            origins[self.name_of(origin)] = origin
            return self.name_of(origin)

        def spelled_apart(origin: str) -> str:
            root, dot, rest = origin.partition(".")
            into.imports.update([in_full(origin)[1], f"import {root} as _{root}_"])
            return f"_{root}_{dot}{rest}"

        def renamed(part: Any) -> Any:
            if isinstance(part, ast.Global):
                return ast.Global([spelled(source.find(name) or name) for name in part.names])
            root = part.value if isinstance(part, ast.Attribute) else part
            if isinstance(root, ast.Name) and root.id not in local:
                origin = source.find(root.id)
                is_module = isinstance(origin, str) and origin.startswith("ops_map.")
                if is_module:
                    origin = find(origin, part.attr)  # type: ignore[arg-type]
                if origin is not None and (is_module or part is root):
                    return ast.Name(spelled(origin))
            return rebuilt(part, renamed)

        tree.body = [renamed(statement) for statement in tree.body]
        node = tree.body[0]
        if isinstance(node, ast.Assign):
            node.targets = [ast.Name(self.name_of(source))]
        else:
            node.name = self.name_of(source)
        return origins
