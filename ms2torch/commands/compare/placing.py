"""From the values seen at the borders of Cells to the Cell in which two runs first part."""

from collections.abc import Iterable
from typing import NamedTuple

from ms2torch.capture.agreement import Judgement
from ms2torch.commands.compare.findings import Layer, Place


class Visit(NamedTuple):
    """One call of a Cell."""

    path: str
    kind: str
    line: str
    caller: "Visit | None"


class Crossing(NamedTuple):
    """A tensor that went into a Cell or came out of it, or the gradient of one."""

    visit: Visit
    is_output: bool
    is_gradient: bool
    judgement: Judgement
    #: The user's line that made the call.
    line: str = ""


def described(value: str, judgement: Judgement) -> str:
    how = f": {judgement.note}" if judgement.note else f" by {judgement.error:.1e} of its scale"
    return f"{value} differs{how}"


def first_fault(crossings: Iterable[Crossing]) -> tuple[Visit, Place] | None:
    """`crossings` are in the order in which they were computed, so all before the first bad one
    were right. That one was made by the Cell that it leaves, or else by the caller."""
    bad = next((crossing for crossing in crossings if not crossing.judgement.same), None)
    if bad is None:
        return None
    visit, is_own = bad.visit, bad.is_output != bad.is_gradient
    culprit = visit if is_own else visit.caller or visit
    border = "output" if bad.is_output else "input"
    value = f"its {border}" if culprit is visit else f"the {border} of {visit.path or visit.kind}"
    what = described(f"the gradient of {value}" if bad.is_gradient else value, bad.judgement)
    line = culprit.line if is_own else bad.line or culprit.line
    direction = "backward" if bad.is_gradient else "forward"
    return culprit, Place(culprit.path, culprit.kind, direction, what, line)


def layers(crossings: Iterable[Crossing]) -> list[Layer]:
    """Each Cell once, below the one that first called it."""
    found: dict[tuple[str, str], Layer] = {}
    below: dict[tuple[str, str] | None, list[tuple[str, str]]] = {}

    def entered(visit: Visit) -> Layer:
        if visit[:2] not in found:
            depth = entered(visit.caller).depth + 1 if visit.caller else 0
            if visit[:2] not in found:  # It may have called itself.
                found[visit[:2]] = Layer(visit.path, visit.kind, depth)
                below.setdefault(visit.caller[:2] if visit.caller else None, []).append(visit[:2])
        return found[visit[:2]]

    for visit, is_output, is_gradient, judgement, _ in crossings:
        layer = entered(visit)
        if is_output != is_gradient:
            direction = "backward" if is_gradient else "forward"
            setattr(layer, direction, max(getattr(layer, direction) or 0.0, judgement.error))
            layer.differs |= not judgement.same

    def listed(key: tuple[str, str] | None) -> list[Layer]:
        return [layer for child in below.get(key, []) for layer in (found[child], *listed(child))]

    return listed(None)
