"""A Cell's `phase`, which names one of its graphs."""

from typing import Any

from ms2torch.core import context

_USUAL = ("train", "predict")


class Phase:
    """MindSpore compiles a phase once, with the flags that the Cells had then. Libraries therefore
    set the flags of "prefill" only the first time, and afterwards just the phase.

    So a phase of the program's own keeps the flags that it was first left with, and brings them
    back. There is no `__get__`: reading it is reading an attribute.
    """

    def __set__(self, cell: Any, phase: str) -> None:
        attributes = vars(cell)
        left, attributes["phase"] = attributes.get("phase", phase), phase
        if left == phase or (left in _USUAL and phase in _USUAL) or not context.wants_graph():
            return
        kept = attributes.setdefault("_flags_by_phase_", {})
        if left not in _USUAL and left not in kept:
            kept[left] = {name: dict(part._flags) for name, part in cell.cells_and_names()}
        for name, part in cell.cells_and_names() if phase in kept else ():
            flags = kept[phase].get(name, {})
            part.add_flags(**{key: flags[key] for key in flags.keys() - {"training"}})
