"""`compare --against numeric`: gradients against finite differences, in float64.

Along any direction, a Cell's outputs move the sum by as much as its inputs and weights do. So the
runs that judge the whole gradient also show, for every Cell, whether its own is right.
"""

import contextlib
import io
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ms2torch.autodiff import bprop, engine
from ms2torch.capture import running
from ms2torch.capture.agreement import uneven
from ms2torch.capture.roots import title
from ms2torch.commands.compare import taps
from ms2torch.commands.compare.findings import Place
from ms2torch.commands.compare.narrowing import definition
from ms2torch.commands.compare.recorder import paths_of
from ms2torch.commands.compare.sides import EAGER, Call
from ms2torch.commands.compare.snapshots import Snapshot
from ms2torch.commands.compare.subjects import AllGradients, Function
from ms2torch.core import context
from ms2torch.core.cell import Cell
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in, wrap_tensor
from ops_map import PRIMITIVES, torch_private

#: The error that is allowed, as a share of a directional derivative's usual size.
TOLERANCE = 1e-4
#: A step may cross a kink, so a gradient is wrong only if it is so at both, in two directions.
_STEPS = (1e-7, 1e-9)
#: The start is moved by this share, off the kinks on which zeros and ties would put it.
_OFFSET = 1e-4


class Subject(NamedTuple):
    """A function, and what its gradient is taken for."""

    function: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]
    positions: Sequence[int]
    weights: Sequence[Any]
    has_aux: bool = False


def subjects(call: Call, start: Snapshot) -> list[Subject]:
    """Each gradient that the call takes, or else the call itself."""
    found: list[Subject] = []
    engine.Count.listener = lambda *given: found.append(Subject(*given))
    try:
        EAGER.attempt(call, start)
    finally:
        engine.Count.listener = None
    floats = [i for i, x in enumerate(call.args) if _is_float(x)]
    weights = AllGradients(call.target, start.cells).weights
    function = call.target if isinstance(call.target, Cell) else call.target._forward_
    return found or [Subject(function, call.args, call.kwargs, floats, weights)]


def _is_float(value: object) -> bool:
    return isinstance(value, TensorBase) and value._t.is_floating_point()


def _in_a_bprop_cell() -> bool:
    frame: Any = sys._getframe()
    while frame is not None and frame.f_code is not bprop.call_with_bprop.__code__:
        frame = frame.f_back
    return frame is not None


@dataclass
class _Border:
    """A tensor that goes into a Cell or comes out of it."""

    cell: Cell
    is_output: bool
    #: The Cells that were running round that one.
    callers: list[Cell]
    gradient: Tensor | None = None
    #: How fast it moves the sum, along the direction.
    rate: float = 0.0


@dataclass
class _Runs:
    """One subject at its start, where its gradients are kept, and a little to either side."""

    subject: Subject
    start: Snapshot
    is_graph: bool
    borders: list[_Border] = field(default_factory=list)
    #: The results that pass no gradient. They are constants to it, so they are held still.
    constants: list[Any] = field(default_factory=list)
    running: list[Cell] = field(default_factory=list)
    step: float = 0.0

    def __post_init__(self) -> None:
        subject = self.subject
        values = [*subject.args, *subject.kwargs.values()]
        self.sources = tensors_in([*[values[i] for i in subject.positions], *subject.weights])
        self.paths = paths_of(self.start.cells)
        self.offsets = self.direction(0, _OFFSET)

    def direction(self, seed: int, length: float = 1.0) -> list[Tensor]:
        generator, found = torch.Generator().manual_seed(seed), []
        for source in self.sources:
            x = source._t.detach().double()
            size = float(x.square().mean().sqrt().nan_to_num(0, 0, 0)) or 0.01
            draws = torch.randn(x.shape, generator=generator, dtype=x.dtype).to(x.device)
            found.append(draws * size * length * _is_float(source))
        return found

    def at(self, step: float, direction: list[Tensor]) -> tuple[float, list[Tensor]]:
        """The sum and its gradients."""
        self.step, self._next_border, self._next_constant = step, iter(self.borders), 0
        try:
            self.start.convert(
                lambda x: x.to(torch.float64 if x.is_floating_point() else x.dtype, copy=True)
            )
            for source, offset, along in zip(self.sources, self.offsets, direction, strict=True):
                if _is_float(source):
                    source._t = source._t + offset + step * along
            taps.hook_cells(self.paths, self._enter, self._leave)
            target = Function(self._gradients)
            target._always_graph = self.is_graph
            with (
                contextlib.redirect_stdout(io.StringIO()),
                torch_private.computing_in(torch.float64),
            ):
                found = running.run_as(EAGER.execution, target, (), {})
            return float(found.output._t), [g._t for g in tensors_in(found[1:])]
        finally:
            self.start.restore()

    def _gradients(self) -> engine.Gradients:
        return engine.differentiate(self._sum, *self.subject[1:5])

    def _sum(self, *args: object, **kwargs: object) -> Any:
        with state.changed(watcher=self._hold_still):
            output = self.subject.function(*args, **kwargs)
        outputs = [t._t for t in tensors_in(output[0] if self.subject.has_aux else output)]
        terms = [(t * uneven(t)).sum() for t in outputs if t.is_floating_point()]
        return wrap_tensor(sum(terms, torch.zeros(())))

    def _hold_still(self, name: str, result: object) -> Any:
        is_cut = name in PRIMITIVES and not PRIMITIVES[name].differentiable
        if (torch.is_grad_enabled() and not is_cut) or _in_a_bprop_cell():
            return result
        if not self.step:
            self.constants.append(map_tensors(lambda t: wrap_tensor(t._t.clone()), result))
            return result
        self._next_constant += 1
        kept = self.constants[self._next_constant - 1]
        return map_tensors(lambda t: wrap_tensor(t._t.clone()), kept)

    def _enter(self, cell: Cell, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        entered = self._crossed((args, kwargs), cell, False)
        self.running.append(cell)
        return entered

    def _leave(self, cell: Cell, args: Sequence[Any], output: object) -> Any:
        self.running.pop()
        return self._crossed(output, cell, True)

    def _crossed(self, value: object, cell: Cell, is_output: bool) -> Any:
        def cross(tensor: Any) -> Any:
            if tensor._is_parameter or not tensor._t.requires_grad:
                return tensor
            # A view has this one user, and leaves the layout of the gradient as it is.
            view = tensor._t.view_as(tensor._t)
            if not self.step:
                border = _Border(cell, is_output, list(self.running))
                self.borders.append(border)
                view.register_hook(lambda gradient: setattr(border, "gradient", gradient))
            elif (border := next(self._next_border)).gradient is not None:
                border.rate += float((border.gradient * view.detach()).sum()) / (2 * self.step)
            return wrap_tensor(view)

        return map_tensors(cross, value)


class Verdict(NamedTuple):
    error: float
    place: Place | None = None


def _imbalances(runs: _Runs, rates: dict[int, float]) -> Iterator[tuple[float, Cell]]:
    """For each Cell, by what share of their size its outputs and its sources disagree."""
    terms: dict[Cell, list[float]] = defaultdict(list)
    for border in runs.borders:
        terms[border.cell].append(border.rate if border.is_output else -border.rate)
    for cell, own in terms.items():
        own += [-rates.get(id(parameter), 0.0) for parameter in cell._all_parameters()]
        yield abs(sum(own)) / (sum(map(abs, own)) or 1.0), cell


def _place(runs: _Runs, rates: dict[int, float], error: float) -> Place:
    wrong = {cell: share for share, cell in _imbalances(runs, rates) if share > TOLERANCE}
    round_them = {c for border in runs.borders if border.cell in wrong for c in border.callers}
    innermost = [cell for cell in wrong if cell not in round_them]
    what = "its gradient differs from finite differences by {:.1e} of its scale"
    if not innermost:
        return Place("", title(runs.subject.function), "backward", what.format(error))
    cell = max(innermost, key=wrong.__getitem__)
    path = runs.paths[cell]
    return Place(path, cell.cls_name, "backward", what.format(wrong[cell]), definition(cell))


def check(subject: Subject, call: Call) -> Verdict | None:
    """None if the subject has no gradient."""
    start = Snapshot([call.target, *subject[:3]])
    runs = _Runs(subject, start, call.target._always_graph or context.wants_graph())
    _, gradients = runs.at(0.0, runs.offsets)
    verdicts = []
    for seed, step in enumerate(_STEPS, 1):
        # A loss gives its labels no gradient, though its value follows them.
        triples = zip(runs.direction(seed), runs.sources, gradients, strict=True)
        direction = [along * (s._is_parameter or bool(g.any())) for along, s, g in triples]
        products = [g.double() * along for g, along in zip(gradients, direction, strict=True)]
        for border in runs.borders:
            border.rate = 0.0
        measured = (runs.at(step, direction)[0] - runs.at(-step, direction)[0]) / (2 * step)
        rates = {id(s): float(p.sum()) for s, p in zip(runs.sources, products, strict=True)}
        size = max(sum(float(p.square().sum()) for p in products) ** 0.5, abs(measured))
        if not size:
            return None
        error = abs(measured - sum(float(p.sum()) for p in products)) / size
        if error <= TOLERANCE:
            return Verdict(error)
        verdicts.append(Verdict(error, _place(runs, rates, error)))
    return verdicts[0]
