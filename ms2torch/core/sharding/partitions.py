"""Cutting a network's call into the stages of a pipeline.

The call is a row of pieces: Cells that lie in one stage, and the operations between them. A piece
belongs to the last stage that a `pipeline_stage` has named. One trial call, which every rank makes,
shows what each piece gives and reads, and so what each stage must send to the next.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.tape import Tape
from ms2torch.core.hardware import residence
from ms2torch.core.sharding import consensus, meshes
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, tensors_in


class Uncuttable(Exception):
    """Says why the stages of a call cannot run apart."""


class Value:
    """A Tensor that some piece gives."""

    def __init__(self, wrapper: Any, stage: int, is_learned: bool) -> None:
        self.shape, self.dtype = wrapper.shape, residence.nearest(wrapper).dtype
        self.cuts = meshes.cuts_of(wrapper)
        #: The stage that makes it, and the last one that reads it.
        self.first = self.last = stage
        #: It depends on a weight, so that it has a gradient.
        self.is_learned = is_learned


class Piece(NamedTuple):
    owner: Any
    stage: int
    #: What it gives, with an empty wrapper for each of `values`.
    result: Any
    values: list[Value]
    #: By place among its inputs' Tensors, the new values of those that it writes to.
    changes: dict[int, Value]


def results_in(result: Any) -> list[Any]:
    found: list[Any] = []
    map_tensors(found.append, result)
    return [x for x in found if not x._is_parameter]


def refilled(result: Any, tensors: Sequence[Any]) -> Any:
    """With those in place of its `results_in`."""
    remaining = iter(tensors)
    return map_tensors(lambda x: x if x._is_parameter else next(remaining), result)


def _tags(cell: Cell) -> set[int]:
    return {x.pipeline_stage for x in cell._all_cells() if hasattr(x, "pipeline_stage")}


def _told(cell: Cell, start: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    run = functools.partial(start, *args, **kwargs)
    return run() if state.walk is None else state.walk.piece(cell, run, (args, kwargs))


@contextlib.contextmanager
def telling(network: Cell) -> Iterator[None]:
    """Meanwhile the Cells that are pieces are called through `state.walk`."""
    pending, changed = [network], {}
    while pending:
        cell = pending.pop()
        tags = _tags(cell)
        if len(tags) == int(hasattr(cell, "pipeline_stage")):
            start = functools.partial(_told, cell, cell._start_)
            changed[cell] = {"_is_plain": False, "_start_": start}
        elif cell.bprop is not None:
            raise Uncuttable(f"the bprop of {cell.cls_name} spans several stages")
        else:
            changed[cell] = {"_is_recomputed": False}
            pending += cell.cells()
    before = {
        cell: {k: vars(cell)[k] for k in new if k in vars(cell)} for cell, new in changed.items()
    }
    for cell, new in changed.items():
        vars(cell).update(new)
    try:
        yield
    finally:
        for cell, new in changed.items():
            for name in new:
                del vars(cell)[name]
            vars(cell).update(before[cell])


class Partition:
    def __init__(self, network: Cell, inputs: Sequence[Any]) -> None:
        if not (tags := _tags(network)) or not tags <= set(range(meshes.stage_count())):
            raise located(
                ValueError,
                f"pipeline_stages is {meshes.stage_count()}, and the network's Cells name the "
                f"stages {sorted(tags)}.\nSet each layer's pipeline_stage, counting from 0.",
            )
        self.pieces: list[Piece] = []
        self.values: list[Value] = []
        #: By id, each Parameter with the stages that read it, and the stage that writes it.
        self.readers = {id(p): (p, set[int]()) for p in network.get_parameters()}
        self.writers: dict[int, int] = {}
        self._stage, self._is_inside, self._is_learned = 0, False, False
        #: By torch tensor, its Value, or the stage of the Cell that made it and did not return it.
        self._known: Any = WeakIdKeyDictionary()
        self._tape = Tape()
        with telling(network), self._trying():
            result = network(*inputs)
            self._stage = meshes.stage_count() - 1
            self._read([result])
        if not isinstance(result, TensorBase):
            raise Uncuttable("its network does not give one Tensor")
        self.result = Value(result, self._stage, True)
        self._known.clear()
        for key, stage in self.writers.items():
            if (parameter := self.readers[key][0]).requires_grad or self.readers[key][1] - {stage}:
                raise Uncuttable(f"{parameter.name} is written, and is trained or shared too")

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        """Whatever is written or drawn meanwhile is taken back."""
        tape, random = self._tape, consensus.generator().get_state()
        tape.draws, tape.lookups = [], [] if state.tape and state.tape.lookups is not None else None
        self._held = {key: residence.holding(p) for key, (p, _) in self.readers.items()}
        try:
            with torch.no_grad(), state.changed(tape=tape, walk=self, watcher=unwatching):
                yield
        finally:
            tape.undo(0)
            tape.close()
            for key, values in self._held.items():
                meshes.hold(self.readers[key][0], values)
            self._held = {}
            consensus.generator().set_state(random)
            for generator, before in reversed(tape.draws):
                generator.set_state(before)

    def _read(self, tensors: Any) -> None:
        for tensor in tensors_in(tensors):
            tensor = tensor if tensor._data_of is None else tensor._data_of
            if tensor._is_parameter:
                self._held.setdefault(id(tensor), residence.holding(tensor))
                self.readers.setdefault(id(tensor), (tensor, set()))[1].add(self._stage)
                self._is_learned |= residence.nearest(tensor).is_floating_point()
            elif residence.nearest(tensor).grad_fn is not None:
                raise Uncuttable("it reads a Tensor that was computed from weights outside it")
            elif isinstance(known := self._known.get(residence.holding(tensor)), Value):
                known.last = self._stage
                self._is_learned |= known.is_learned
            elif known not in (None, self._stage):
                raise Uncuttable(f"a Tensor leaves stage {known} in another way than as a result")

    def _value(self, wrapper: Any) -> Value:
        if not isinstance(known := self._known.get(values := residence.holding(wrapper)), Value):
            known = self._known[values] = Value(wrapper, self._stage, self._is_learned)
            self.values.append(known)
        return known

    def piece(self, owner: Any, run: Callable[[], Any], inputs: Any) -> Any:
        if self._is_inside:
            self._read(inputs)
            for tensor in tensors_in(result := run()):
                self._known.setdefault(residence.holding(tensor), self._stage)
            return result
        if state.tape is not self._tape or self._tape.nested:
            raise Uncuttable("it takes a gradient between its stages")
        self._stage = max(self._stage, getattr(owner, "pipeline_stage", 0))
        self._is_learned, mark, tensors = False, len(self._tape.rebound), tensors_in(inputs)
        self._read([tensors, list(owner.get_parameters()) if isinstance(owner, Cell) else []])
        before, self._is_inside = [residence.holding(x) for x in tensors], True
        try:
            result = run()
        finally:
            self._is_inside = False
        self._read([x for x in tensors_in(result) if residence.holding(x) in self._known])
        for parameter, _, _ in self._tape.rebound[mark:]:
            self._read([parameter])
            self.writers[id(parameter)] = self._stage
        changes = {
            place: self._value(x)
            for place, x in enumerate(tensors)
            if not x._is_parameter and residence.holding(x) is not before[place]
        }
        values = [self._value(x) for x in results_in(result)]
        empty = refilled(result, [object.__new__(TensorBase._result_class) for _ in values])
        self.pieces.append(Piece(owner, self._stage, empty, values, changes))
        return result

    def entering(self, stage: int) -> list[Value]:
        return [value for value in self.values if value.first < stage <= value.last]


def unwatching(name: str, result: Any) -> Any:
    """With a watcher, no operation takes a short way round `call`."""
    return result
