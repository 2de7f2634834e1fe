"""The runtime's own functions, methods and classes, rewritten to work on torch's tensors.

A port's helper is thus the code that ms2torch runs, less the wrapper round each tensor. What needs
more of the runtime is a gap, which raises if it is reached.
"""

import inspect
from functools import cache
from typing import Any

import torch

import ms2torch as ms
from ms2torch.commands.port import rulebook
from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    definition,
    table,
)
from ms2torch.commands.port.helpers.rewriting import Rewriting
from ms2torch.commands.port.helpers.subjects import (
    TYPES,
    Subject,
    is_of_mindir,
    is_ours,
    method_named,
    subject_of,
)


@cache
def member(name: str) -> Member:
    """`careful(x).name`. Its code is None if it cannot be ported."""
    is_property = isinstance(inspect.getattr_static(ms.Tensor, name, None), property)
    code = table("methods", "CAREFUL", "tensor_").get(name) or helper_for(method_named(name))
    careful = definition("operators", "careful")
    place = careful.module, careful.name, careful.node
    return Member(*place, member=name, code=code, is_property=is_property or name == "name")


def helper_for(value: object) -> Definition | None:
    """None if it has a gap that its ordinary use could reach."""
    if not is_ours(value) or value in TYPES or getattr(value, "_spec", None):
        return None
    if rule := rulebook.stand_in_for(value):
        return rule
    subject = subject_of(value)
    return defined(subject) if _is_portable(subject) else None


@cache
def _is_portable(subject: Subject) -> bool:
    seen, waiting = set(), [subject]
    while waiting:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            found = _lowered(current)
            if found.gaps or any(map(is_of_mindir, found.needs)):
                return False
            is_base = isinstance(current, type)
            bases = [each for each in found.needs if is_base and each in current.__mro__]
            waiting += bases if found.has_arrays else found.needs
    return True


@cache
def defined(subject: Subject) -> Definition:
    found = _lowered(subject)
    node: Any = found.node
    name = subject[1] if isinstance(subject, tuple) else node.name
    is_own = isinstance(subject, type) and all(map(_has_no_protocol, subject.__mro__))
    return Definition(found.module, name, node, found.origin, tuple(found.after), is_own)


def _has_no_protocol(kind: type) -> bool:
    """Whether only the port's own code calls the methods of its subclasses."""
    return kind in (object, torch.nn.Module) or kind.__module__.startswith("ms2torch.")


@cache
def _lowered(subject: Subject) -> Rewriting:
    return Rewriting(subject, defined, member)
