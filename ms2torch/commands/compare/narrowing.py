"""Finding the Cell, and then the primitive, at which two sides of a call first part.

Observing a layer changes what is fused, so this runs only once the whole call has been judged.
"""

import contextlib
import inspect
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch

from ms2torch.capture.agreement import Judgement, Scale, judge
from ms2torch.capture.roots import title
from ms2torch.commands.compare import placing, taps
from ms2torch.commands.compare.findings import Layer, Place
from ms2torch.commands.compare.placing import Crossing, Visit
from ms2torch.commands.compare.recorder import paths_of
from ms2torch.commands.compare.sides import EAGER, Call, Side
from ms2torch.commands.compare.snapshots import Snapshot
from ms2torch.commands.compare.subjects import AllGradients, Apart
from ms2torch.commands.compare.verdicts import NUDGED, allowance, is_doubtful
from ms2torch.core.cell import Cell
from ms2torch.core.errors import Line, is_users_file, user_line
from ms2torch.core.parameter import Parameter
from ms2torch.core.wrapping import map_tensors

#: A difference that vanishes when every Cell is observed is looked for at these depths.
_DEPTHS = (99, 2, 1)


@dataclass
class _Seen:
    """One tensor of the eager run."""

    cell: int
    border: int
    is_gradient: bool
    visit: int
    tensor: torch.Tensor
    #: How each other side's tensor compares with it.
    judgements: dict[str, Judgement] = field(default_factory=dict)


class _Observation:
    """An eager run that keeps what it sees, for other runs to be judged as they go."""

    def __init__(self, call: Call, start: Snapshot, paths: dict[Cell, str] | None) -> None:
        """With no `paths` it watches primitives."""
        self.call = call._replace(target=Apart(call.target, f"observed {len(paths or ())}"))
        self.start, self.paths = start, paths
        self.seen: list[_Seen] = []
        self.visits: list[Visit] = []
        self.calls: list[tuple[Call, str]] = []
        #: The taps that only the second side passed.
        self.extra: list[int] = []
        self._running: list[int] = []
        taps.Listener.enter, taps.Listener.leave = self._enter, self._running.pop
        taps.Listener.hear = self._keep
        self._run(EAGER)
        taps.Listener.enter, taps.Listener.leave = lambda *_: -1, lambda: -1

    def _keep(self, cell: int, border: int, is_gradient: bool, visit: int, x: torch.Tensor) -> None:
        """The program goes on with the tap's copy, so this needs none of its own."""
        self.seen.append(_Seen(cell, border, is_gradient, visit, x))

    def _enter(self, cell: Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> int:
        assert self.paths is not None
        line = str(user_line() or "")
        caller = self.visits[self._running[-1]] if self._running else None
        self._running.append(len(self.visits))
        self.visits.append(Visit(self.paths[cell], cell.cls_name, definition(cell) or line, caller))
        inputs = map_tensors(lambda x: x if x._is_parameter else _bare(x), (args, kwargs))
        self.calls.append((Call(cell, *inputs), line))
        return self._running[-1]

    def _run(self, side: Side) -> None:
        try:
            taps.tap_cells(self.paths or ())
            taps.tap_primitives(self.paths is None)
            # What was seen before an exception still shows where the sides parted.
            with contextlib.suppress(Exception):
                side.attempt(self.call, self.start)
        finally:
            taps.tap_primitives(False)

    def _follow(self, side: Side) -> None:
        waiting = defaultdict(list)
        for seen in self.seen:
            waiting[seen.cell, seen.border, seen.is_gradient].append(seen)

        def hear(cell: int, border: int, is_gradient: bool, _: int, tensor: torch.Tensor) -> None:
            # A compiler may reorder the calls of one Cell, so each takes the nearest of them.
            candidates = waiting[cell, border, is_gradient]
            scale = Scale(0.0 if is_gradient else None, None, side.precision)
            found: list[Judgement] = []
            for seen in candidates:
                found.append(judge(seen.tensor, tensor, scale))
                if found[-1].same:
                    break
            if found:
                best = min(range(len(found)), key=lambda i: found[i].error)
                candidates.pop(best).judgements[side.name] = found[best]
            elif not side.nudge:
                self.extra.append(border)

        taps.Listener.hear = hear
        self._run(side)

    def judged(self, side: Side) -> list[tuple[_Seen, Judgement]]:
        self._follow(side)
        found = [(s, s.judgements[side.name]) for s in self.seen if side.name in s.judgements]
        if any(is_doubtful(judgement) for _, judgement in found):
            for nudged in NUDGED[:2]:
                self._follow(nudged)
        for i, (seen, judgement) in enumerate(found):
            if is_doubtful(judgement):
                others = [seen.judgements.get(nudged.name) for nudged in NUDGED]
                noise = max([other.error for other in others if other and not other.note] or [0.0])
                is_noise = judgement.error <= noise * allowance(side, seen.tensor.dtype)
                found[i] = seen, judgement._replace(same=is_noise)
        return found


def _bare(tensor: Any) -> Any:
    twin = object.__new__(type(tensor))
    twin._t = tensor._t.detach()
    return twin


def definition(cell: Cell) -> str:
    code = getattr(inspect.unwrap(cell.construct), "__code__", None)
    is_users = code is not None and is_users_file(code.co_filename)
    return (
        str(Line(code.co_filename, code.co_firstlineno, code.co_name)) if code and is_users else ""
    )


@dataclass
class Narrowed:
    layers: list[Layer]
    place: Place | None = None
    #: The culprit alone, with the inputs that it had.
    call: Call | None = None


def narrow(
    call: Call, side: Side, start: Snapshot, wrong: list[tuple[Parameter | None, str, bool]]
) -> Narrowed:
    """`wrong` has each value that differs: its Parameter, how it differs, and whether it comes of a
    gradient. With none, this only measures the layers."""
    paths = paths_of(start.cells)
    layers: list[Layer] = []
    watched: dict[Cell, str] | None = None
    for depth in _DEPTHS:
        fewer = {cell: path for cell, path in paths.items() if path.count(".") < depth}
        if fewer == watched:
            continue
        watched = fewer
        observation = _Observation(call, start, watched)
        visits = observation.visits
        crossings = [
            Crossing(
                visit, s.border == taps.OUTPUT, s.is_gradient, j, observation.calls[s.visit][1]
            )
            for s, j in observation.judged(side)
            for visit in [visits[s.visit]]
        ]
        layers = layers or placing.layers(crossings)
        if not wrong:
            return Narrowed(layers)
        # What goes into an optimizer is the gradient of a weight, which belongs to its own Cell.
        optimizers = [path for cell, path in watched.items() if hasattr(cell, "get_lr")]
        fault = placing.first_fault(c for c in crossings if c.visit.path not in optimizers)
        inputs = [c.judgement.same for c in crossings if c.visit.path in optimizers]
        fault = fault or _by_owner(wrong, observation, all(inputs or [False]))
        if fault is not None:
            alone = observation.calls[next(i for i, v in enumerate(visits) if v is fault[0])][0]
            return Narrowed(layers, fault[1], alone)
    _, what, is_gradient = wrong[0]
    what += "\n  No Cell's inputs or outputs differ while they are observed."
    place = Place("", title(call.target), "backward" if is_gradient else "forward", what)
    return Narrowed(layers, place, call)


def _by_owner(
    wrong: list[tuple[Parameter | None, str, bool]], seen: _Observation, has_right_gradients: bool
) -> tuple[Visit, Place] | None:
    """No tensor between Cells is wrong, so the fault is where the wrong Parameters belong."""
    owners: dict[int, Visit] = {}
    optimizer = None
    for visit, (call, _) in zip(seen.visits, seen.calls, strict=True):
        cell: Any = call.target
        if hasattr(cell, "get_lr"):
            optimizer = visit
        else:  # A Cell is entered after those round it, so the innermost owner stays.
            owners |= {id(parameter): visit for parameter in cell._params.values()}
    if any(parameter is None and not is_gradient for parameter, _, is_gradient in wrong):
        return None
    owned = [
        (owners[id(p)], what, is_gradient) for p, what, is_gradient in wrong if id(p) in owners
    ]
    owned.sort(key=lambda item: item[2])
    if optimizer and has_right_gradients and all(is_gradient for *_, is_gradient in owned):
        owned = [(optimizer, wrong[0][1], False)]
    if not owned or len({visit[:2] for visit, *_ in owned}) > 1:
        return None
    visit, what, is_gradient = owned[0]
    return visit, Place(*visit[:2], "backward" if is_gradient else "forward", what, visit.line)


def name_primitive(place: Place, call: Call, side: Side) -> None:
    """Run the culprit alone with a tap after each primitive, and add the first that is wrong."""
    start = Snapshot(call[:3])
    is_backward = place.direction == "backward"
    if is_backward and not isinstance(call.target, AllGradients):
        call = call._replace(target=AllGradients(call.target, start.cells))
    observation = _Observation(call, start, None)
    judged = [pair for pair in observation.judged(side) if pair[0].is_gradient == is_backward]
    names = {number: key for key, number in taps.Listener.primitives.items()}
    bad = next((i for i, (_, judgement) in enumerate(judged) if not judgement.same), None)
    eager = list(dict.fromkeys(seen.border for seen in observation.seen))
    # Each side may call one primitive from a line of its own.
    moved = {names[seen.border][0] for seen in observation.seen if side.name not in seen.judgements}
    if extra := [names[number] for number in observation.extra if names[number][0] not in moved]:
        listed = ", ".join(dict.fromkeys(name for name, _ in extra))
        place.primitive, line = f"{listed}, which only the {side.name} side ran", extra[0][1]
    elif bad is not None or len(eager) == 1:
        # A gradient is tapped at a primitive's result, so the one before it has made it.
        number = eager[0] if bad is None else judged[max(bad - is_backward, 0)][0].border
        place.primitive, line = names[number]
    else:
        return
    # For one of our own layers, the user's line is whichever started this search.
    if isinstance(call.target, Cell) or isinstance(getattr(call.target, "holder", None), Cell):
        place.line = line if line != str(user_line() or "") else place.line
