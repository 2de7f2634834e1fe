"""What a global name in the runtime's code stands for in a port."""

import ast
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.definitions import (
    Definition,
    Origin,
    definition,
    dotted,
    find,
    top_names,
)
from ms2torch.commands.port.helpers.subjects import (
    TYPES,
    Subject,
    constant,
    from_library,
    has_plain_form,
    is_ours,
    subject_of,
)
from ms2torch.commands.port.specializing import Refused, has_gap
from ms2torch.commands.port.terms import UNKNOWN, literal, rebuilt, reference
from ms2torch.core import dtype as mstype
from ms2torch.core.primitive import Primitive
from ms2torch.core.random import seeding
from ops_map.registry import Spec


class Naming:
    """Each global name becomes a key that `origin` resolves."""

    def __init__(self, define: Callable[[Subject], Definition]) -> None:
        #: What could not be ported, and what else of the runtime's it needs, on its main path.
        self.gaps: list[str] = []
        self.needs: list[Subject] = []
        self.module, self._define, self._is_main = "", define, True
        self._origins: dict[str, Any] = {}
        self._scopes: list[set[str]] = []
        self._globals: dict[str, Any] = {}
        #: The module that each name was imported from inside a function.
        self._imported: dict[str, str] = {}

    def origin(self, key: str) -> Origin | None:
        found = self._origins.get(key)
        return found() if callable(found) else found

    def _keyed(self, node: Any) -> Any:
        if isinstance(node, ast.Global):
            found = [self._keyed(self._named(self._globals[n], self.module, n)) for n in node.names]
            names = [each.id for each in found if isinstance(each, ast.Name)]
            return ast.Global(names) if names else ast.Pass()
        if not hasattr(node, "origin"):
            return rebuilt(node, self._keyed)
        if node.origin in (
            definition("ops_map.generations", n) for n in ("means_old", "is_before")
        ):
            self._origins[key := node.id] = node.origin  # It keeps its name, for the trimmer.
        else:
            self._origins[key := f"global_{len(self._origins)}"] = node.origin
        return ast.Name(key, ast.Load())

    def _later(self, subject: Subject) -> ast.expr:
        """It is itself lowered only when it is written out, since it may need this one."""
        self.needs += [subject] * self._is_main
        node: Any = ast.Name("later", ast.Load())
        node.origin = lambda: self._define(subject)
        return node

    def _gap(self, name: str) -> ast.expr:
        self.gaps += [name] * self._is_main
        stand_in = reference(definition("stand_ins", "NotPorted"))
        return ast.Call(stand_in, [literal(f"ms2torch's {name}")], [])

    def _global(self, node: ast.AST) -> tuple[Any, str, str] | None:
        """What a dotted name stands for, with the module and the name under which it is held."""
        root, *rest = dotted(node).split(".")
        is_local = any(root in scope for scope in self._scopes) and root not in self._imported
        if is_local or root not in self._globals:
            return None
        found = self._globals[root], self._imported.get(root, self.module), root
        for name in rest:
            owner = found[0]
            is_held = isinstance(owner, ModuleType) and owner.__name__.startswith(("ms2t", "ops_m"))
            if not (is_held or owner is ms.Tensor):
                return None
            found = getattr(owner, name, UNKNOWN), owner.__name__, name
        return found

    def _named(self, value: Any, module: str, name: str) -> ast.expr:
        if (module, name) == (seeding.__name__, "times_seeded"):
            return ast.Attribute(reference(definition("stand_ins", "environment")), name)
        if isinstance(value, type) and value in TYPES:
            return from_library(TYPES[value])
        if rule := rulebook.stand_in_for(value):
            return reference(rule)
        if isinstance(value, Primitive):
            if getattr(value, "_spec", None):
                return primitives.as_value(primitives.operation_of(value))
            rule = rulebook.rule_for(value)
            if rule and not has_gap(rule):
                return reference(rule)
        if isinstance(value, FunctionType) and isinstance(getattr(value, "spec", None), Spec):
            return reference(primitives.entry_of(value.spec))  # type: ignore[attr-defined]
        if is_ours(value):
            rule = rulebook.rule_for(value)
            if rule and (
                isinstance(value, type) or (not has_gap(rule) and not has_plain_form(value))
            ):
                return rulebook.class_for(value) or reference(rule)
            if getattr(value, "_spec", None):
                raise Refused(name)  # Its instances are functions, so it is no type.
            return self._later(subject_of(value))
        if isinstance(value, mstype.Type):
            return constant(value)
        origin = top_names(module).get(name) if module != "Tensor" else None
        if isinstance(origin, str) and origin.startswith("ms2torch"):
            if isinstance(value, ModuleType):
                raise Refused(name)
            return self._named(value, *origin.rsplit(".", 1))
        if origin is None:
            return constant(value)
        if isinstance(origin, Definition) and module.startswith("ms2torch"):
            return self._later((module, name))
        return reference(find(module, name))  # type: ignore[arg-type]
