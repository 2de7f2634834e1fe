"""Merging the files of ranks, and cutting them anew. One tensor is in memory at a time."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ms2torch.formats.sharded.slicings import Region, Shape, Slicing, Unfit
from ms2torch.formats.sharded.strategies import Strategy, rank_count
from ms2torch.formats.stored import Lazy, Stored, as_stored
from ms2torch.formats.weights import Int4, raw_bytes

#: How a training run ends a checkpoint's name: its epoch and its step.
_STEP = re.compile(r"-(\d+)_(\d+)\.\w+$")
_COUNTERS = ("global_step", "step_num", "epoch_num", "cur_step_num", "cur_epoch_num")
#: Each rank of a data-parallel run has its own.
_STATISTICS = ("moving_mean", "moving_variance", "running_mean", "running_var")


def _step(path: Path) -> Shape | None:
    return tuple(map(int, found.groups())) if (found := _STEP.search(path.name)) else None


def folders_in(folder: Path) -> dict[int, Path]:
    found = [path for path in folder.glob("rank_*") if path.name[5:].isdecimal() and path.is_dir()]
    return dict(sorted((int(path.name[5:]), path) for path in found))


def files_in(folder: Path, ending: str = "") -> dict[int, Path]:
    """Each rank's checkpoint. Of several, the one of the latest step."""
    chosen: dict[int, Path] = {}
    pattern = re.compile(rf"{'(?<![0-9])' * ending[:1].isdigit()}{re.escape(ending)}\Z")
    for rank, own in folders_in(folder).items():
        paths = [p for p in sorted(own.iterdir()) if p.suffix in (".ckpt", ".safetensors")]
        paths = [p for p in paths if pattern.search(p.stem) and "strategy" not in p.name]
        latest = max((_step(path) or () for path in paths), default=())
        if len(paths := [path for path in paths if (_step(path) or ()) == latest]) > 1:
            names = ", ".join(path.name for path in paths)
            raise ValueError(f"'{own}' has {names}.\nLeave one checkpoint in each rank's folder.")
        if paths:
            chosen[rank] = paths[0]
    if not chosen:
        raise ValueError(f"'{folder}' has no checkpoint in a folder such as rank_0.")
    return chosen


def slicing_for(name: str, strategy: Strategy) -> Slicing | None:
    """An optimizer's state is cut like its weight, and a norm's statistics like its scale."""
    layer, _, last = name.rpartition(".")
    kin = [name, name.partition(".")[2], *[f"{layer}.gamma"] * (last in _STATISTICS)]
    return next((strategy[other] for other in kin if other in strategy), None)


def _tensor(value: Any) -> Stored | None:
    value = value.packed if isinstance(value, Int4) else value
    return as_stored(value) if isinstance(value, (torch.Tensor, Stored)) else None


def _raw(tensor: Stored) -> torch.Tensor:
    """With each element's bytes along a last axis, so that any dtype can be copied and compared."""
    return tensor.load().unsqueeze(-1).view(torch.uint8)


def _within(region: Region, outer: Region) -> tuple[slice, ...]:
    pairs = zip(region, outer, strict=True)
    return tuple(slice(own.start - at.start, own.stop - at.start) for own, at in pairs)


class Ranks:
    """What the ranks saved. A slice is taken from any rank that has it."""

    def __init__(
        self, files: Mapping[int, Any], strategy: Strategy, opened: Callable[[Any], Lazy]
    ) -> None:
        self.files, self.strategy = dict(sorted(files.items())), strategy
        if strategy and (last := max(files)) >= rank_count(strategy):
            raise ValueError(
                f"the strategy is for {rank_count(strategy)} ranks, and '{files[last]}' is rank "
                f"{last}.\nPass this run's strategy. For a pipeline, merge those of its stages."
            )
        self.held = {rank: opened(path) for rank, path in self.files.items()}
        self._expect_one_step()

    def _mismatch(self, first: int, rank: int, what: str, way_out: str = "") -> ValueError:
        return ValueError(
            f"rank {rank} does not match rank {first}: {what}.\n'{self.files[rank]}' and "
            f"'{self.files[first]}' must come from one step of one run.{way_out}"
        )

    def _expect_one_step(self) -> None:
        seen: dict[str, tuple[int, Any]] = {}
        for rank, weights in self.held.items():
            counters = {name: _tensor(weights.get(name)) for name in _COUNTERS}
            marks: dict[str, Any] = {
                name: own.load().tolist() for name, own in counters.items() if own
            }
            marks["the step in its name"] = _step(Path(self.files[rank]))
            for name, mark in [pair for pair in marks.items() if pair[1] is not None]:
                first, known = seen.setdefault(name, (rank, mark))
                if known != mark:
                    way_out = " `ms2torch convert --step` takes an earlier one."
                    raise self._mismatch(first, rank, f"{name} is {mark}, not {known}", way_out)

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for weights in self.held.values() for name in weights))

    def expect_every_stage(self) -> None:
        for name, slicing in self.strategy.items():
            ranks = sorted(rank for own in slicing.holders().values() for rank in own)
            if self.held.keys().isdisjoint(ranks):
                raise self._missing(name, ranks)

    def _missing(self, name: str, ranks: list[int]) -> ValueError:
        absent = [rank for rank in ranks if rank not in self.files]
        if not absent:
            where = f"rank {ranks[0]}'s file '{self.files[ranks[0]]}'"
            return ValueError(f"{where} lacks its slice of {name!r}.\nPass this run's strategy.")
        return ValueError(
            f"the checkpoint of rank {absent[0]} is missing, and no other has its slice of "
            f"{name!r}.\nCopy the folder rank_{absent[0]} from the machine that it ran on."
        )

    def _uncut(self, name: str) -> Any:
        """A value that the strategy does not list must be the same on all ranks."""
        (first, value), *others = [(r, own[name]) for r, own in self.held.items() if name in own]
        tensor = _tensor(value)
        if others and tensor and math.prod(tensor.shape) > 1 and not name.endswith(_STATISTICS):
            data = _raw(tensor)
            for rank, other in others:
                if not ((own := _tensor(other)) and torch.equal(_raw(own), data)):
                    way_out = " If they are slices, pass a strategy that lists it."
                    raise self._mismatch(first, rank, f"its {name!r} differs", way_out)
        return value

    def _slices(
        self, name: str, slicing: Slicing, aim: Slicing, place: Shape
    ) -> tuple[Stored, Region, list[tuple[Region, Stored]]]:
        """A whole with no data, the region of it that is wanted, and the slices that reach it."""
        stage = [rank for rank in self.held if rank // slicing.devices in slicing.stages]
        held = {rank: own for rank in stage if (own := _tensor(self.held[rank].get(name)))}
        if not held:
            raise self._missing(name, next(iter(slicing.holders().values())))
        first, model = next(iter(held.items()))
        target, found = aim.region(place, shape := slicing.whole_shape(model.shape)), []
        for own_place, ranks in slicing.holders().items():
            region = slicing.region(own_place, shape)
            for rank in [rank for rank in ranks if rank in held]:
                if held[rank][:2] != (kind := (model.dtype, tuple(map(len, region)))):
                    what = f"its {name!r} is {held[rank][:2]}, not {kind}"
                    raise self._mismatch(first, rank, what.replace("torch.", ""))
            if all(overlap(region, target)):
                if (holder := next((rank for rank in ranks if rank in held), None)) is None:
                    raise self._missing(name, ranks)
                found.append((region, held[holder]))
        return model._replace(shape=shape), target, found

    def part(self, name: str, goal: Slicing | None = None, rank: int = 0) -> Any:
        """What `rank` holds of it under `goal`, or with none the whole."""
        own, aim = slicing_for(name, self.strategy), goal or Slicing()
        value = next(held[name] for held in self.held.values() if name in held)
        tensor = _tensor(value)
        if own is None or not (tensor and tensor.shape):
            value, own = self._uncut(name), Slicing(stages=frozenset(self.held))
            if goal is None or not (tensor and tensor.shape):
                return value
        is_reordered = own.fields > 0 or aim.fields > 0
        try:
            wanted = (Slicing(), ()) if is_reordered else (aim, aim.place(rank))
            whole, target, slices = self._slices(name, own, *wanted)
            region = aim.region(aim.place(rank), whole.shape)
        except Unfit as error:
            raise ValueError(f"{name!r} does not fit the strategy: {error}.") from None

        def pieces() -> Iterator[Any]:
            data = torch.empty(
                *map(len, target), whole.dtype.itemsize, dtype=torch.uint8, device="cpu"
            )
            for at, piece in slices:
                both = overlap(at, target)
                data[_within(both, target)] = _raw(piece)[_within(both, at)]
            if is_reordered:
                data = aim.in_slice_order(own.in_slice_order(data, back=True))
            yield raw_bytes(data[_within(region, target)])

        cut = Stored(whole.dtype, tuple(map(len, region)), pieces)
        return Int4(cut.load()) if isinstance(value, Int4) else cut

    def of_rank(self, goal: Strategy, rank: int) -> Lazy:
        """All that `rank` holds under `goal`. With no goal, every value whole."""
        slicings = {name: slicing_for(name, goal) for name in self.names()}
        return {
            name: self.part(name, own and own.on(rank), rank)
            for name, own in slicings.items()
            if own is None or own.on(rank)
        }

    def merged(self) -> Lazy:
        self.expect_every_stage()
        return self.of_rank({}, 0)


def overlap(first: Region, second: Region) -> Region:
    pairs = zip(first, second, strict=True)
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def needed_for(rank: int, source: Strategy, goal: Strategy) -> list[int]:
    """The ranks whose files give `rank` its slices. Of those with equal slices, the nearest."""
    found = set()
    for name, own in source.items():
        if (aim := goal[name].on(rank) if name in goal else Slicing()) is None:
            continue
        ndim = max(len(own.tensor_map), len(aim.tensor_map), 1)
        shape = tuple(a * b for a, b in zip(own.counts(ndim), aim.counts(ndim), strict=True))
        is_even = not (own.splits or aim.splits or own.fields or aim.fields)
        target = aim.region(aim.place(rank), shape) if is_even else ()
        for place, ranks in own.holders().items():
            if not is_even or all(overlap(own.region(place, shape), target)):
                found.add(min(ranks, key=lambda r: (r % own.devices ^ rank % own.devices, r)))
    return sorted(found, reverse=True)
