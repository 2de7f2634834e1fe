"""What a MindIR file holds, whichever release wrote it. Values are known by their names."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch


class TensorType(NamedTuple):
    dtype: torch.dtype
    #: -1 is an open size, and (-2,) an open rank. A Python number has None.
    shape: tuple[int, ...] | None


class Monad(NamedTuple):
    """A value that only orders reads and writes."""


class Unreadable(NamedTuple):
    """A constant of a kind that has no meaning here. It is an error only if it is used."""

    kind: str


class Node(NamedTuple):
    name: str
    #: A primitive, or "call", whose first input is what it calls.
    op: str
    inputs: tuple[str, ...]
    #: A TensorType, a Monad, a tuple of those, or None where the file does not say.
    type: Any = None
    attributes: dict[str, Any] = {}  # noqa: RUF012 (never written to)
    #: Whether the primitive's attributes are its last inputs.
    is_function: bool = False


@dataclass
class Function:
    #: Each with its type, as in a Node.
    inputs: dict[str, Any]
    #: Each comes after those that it uses.
    nodes: list[Node]
    output: str
    type: Any = None


class Weight(NamedTuple):
    name: str
    values: torch.Tensor


@dataclass
class Model:
    main: Function
    #: The release that wrote it, as the file says. Releases up to 1.5 say 1.1.0.
    version: str = ""
    functions: dict[str, Function] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Weight] = field(default_factory=dict)

    def nodes(self) -> list[Node]:
        return [node for each in (self.main, *self.functions.values()) for node in each.nodes]


def leaves(kind: Any) -> list[TensorType]:
    if isinstance(kind, TensorType):
        return [kind]
    return [leaf for item in kind or () for leaf in leaves(item)]
