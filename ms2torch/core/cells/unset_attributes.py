"""In an old release's graph, an attribute that `__init__` did not come to set is None."""

import dis
import itertools
from typing import Any

from ms2torch.core.state import state
from ops_map.generations import is_before, means_old


def _optional_names(kind: type) -> frozenset[str]:
    """Those that `construct` reads, and that `__init__` sets after some branch."""
    made, used = (
        getattr(getattr(kind, name), "__code__", None) for name in ("__init__", "construct")
    )
    if made is None or used is None or {"hasattr", "getattr"} & {*used.co_names}:
        return frozenset()
    steps = itertools.dropwhile(lambda step: "JUMP_" not in step.opname, dis.get_instructions(made))
    stored = frozenset(step.argval for step in steps if step.opname == "STORE_ATTR")
    return stored.intersection(used.co_names)


def allow(kind: Any) -> None:
    """Only a class that may need it pays for a `__getattr__`."""
    is_own = kind.__module__.startswith("ms2torch.")
    if is_own or hasattr(kind, "__getattr__") or not is_before("absent_attribute"):
        return

    def __getattr__(self: Any, name: str) -> None:
        if not (name in names and state.graph_meaning and means_old("absent_attribute")):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    if names := _optional_names(kind):
        kind.__getattr__ = __getattr__
