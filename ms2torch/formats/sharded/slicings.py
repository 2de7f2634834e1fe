"""Which part of a Parameter each rank holds."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

Shape = tuple[int, ...]
Region = tuple[range, ...]


class Unfit(ValueError):
    """A slicing is impossible, by itself or for some shape."""


@dataclass(frozen=True)
class Slicing:
    #: The grid of one pipeline stage's devices, whose ranks count through it in row-major order.
    matrix: Shape = (1,)
    #: For each axis of the Parameter, the grid's axes that cut it, counted from the grid's last.
    tensor_map: tuple[Shape, ...] = ()
    #: Ranks that would hold the same slice share out its first axis in groups of this many.
    optimizer_size: int = 1
    #: The rows of each slice, if they are not equal.
    splits: Shape = ()
    #: The rows are this many fields, and each slice has a share of every field.
    fields: int = 0
    stages: frozenset[int] = field(default=frozenset({0}), compare=False)
    #: How later stages cut it, if they share it and do so in another way.
    elsewhere: "Slicing | None" = field(default=None, compare=False)

    def __post_init__(self) -> None:
        used = [axis for axes in self.tensor_map for axis in axes]
        if min(self.matrix, default=0) < 1 or len(self.matrix) > 32 or self.devices > 1 << 20:
            raise Unfit(f"{list(self.matrix)} is no grid of devices")
        if len(set(used)) < len(used) or not set(used) <= set(range(len(self.matrix))):
            raise Unfit(f"the tensor map {used} does not fit the grid {list(self.matrix)}")
        if self.optimizer_size < 1 or self.copies % self.optimizer_size:
            raise Unfit(f"{self.copies} copies make no groups of {self.optimizer_size}")
        if self.splits and (len(self.splits) != math.prod(self._counts) or min(self.splits) < 0):
            raise Unfit(f"the rows {list(self.splits)} are not one number for each slice")

    @property
    def devices(self) -> int:
        return math.prod(self.matrix)

    @property
    def last_stage(self) -> int:
        return max([*self.stages, self.elsewhere.last_stage if self.elsewhere else 0])

    def on(self, rank: int) -> "Slicing | None":
        """None if the rank's stage does not hold it."""
        if rank // self.devices in self.stages:
            return self
        return self.elsewhere and self.elsewhere.on(rank)

    @property
    def _counts(self) -> list[int]:
        return [math.prod(self.matrix[~axis] for axis in axes) for axes in self.tensor_map]

    @property
    def copies(self) -> int:
        """How many ranks would hold each slice, but for the optimizer's groups."""
        return self.devices // math.prod(self._counts)

    def counts(self, ndim: int) -> Shape:
        """Into how many parts each axis is cut."""
        counts = self._counts or [1] * ndim
        if len(counts) != ndim and math.prod(counts) > 1:
            raise Unfit(f"it has {ndim} axes, and the strategy cuts {len(counts)}")
        counts = counts if len(counts) == ndim else [1] * ndim
        return (counts[0] * self.optimizer_size, *counts[1:]) if counts else ()

    def place(self, rank: int) -> Shape:
        """The part that a rank holds along each axis. Any further axis is whole."""
        sizes, at = self.matrix[::-1], np.unravel_index(rank % self.devices, self.matrix)[::-1]

        def number(axes: Any) -> int:
            return sum(
                int(at[axis]) * math.prod(sizes[later] for later in axes[i + 1 :])
                for i, axis in enumerate(axes)
            )

        first, *others = [number(axes) for axes in self.tensor_map] or [0]
        free = [a for a in range(len(sizes))[::-1] if not any(a in x for x in self.tensor_map)]
        return (first * self.optimizer_size + number(free) % self.optimizer_size, *others)

    def holders(self) -> dict[Shape, list[int]]:
        """For each part, the ranks that have it."""
        found: dict[Shape, list[int]] = {}
        for stage, rank in itertools.product(sorted(self.stages), range(self.devices)):
            found.setdefault(self.place(rank), []).append(stage * self.devices + rank)
        return dict(sorted(found.items()))

    def whole_shape(self, part: Shape) -> Shape:
        shape = [size * count for size, count in zip(part, self.counts(len(part)), strict=True)]
        return (sum(self._rows()), *shape[1:]) if self.splits and part else tuple(shape)

    def _rows(self) -> list[int]:
        rows = self.splits[:: len(self.splits) // self._counts[0]] if self.tensor_map else ()
        return [size // self.optimizer_size for size in rows for _ in range(self.optimizer_size)]

    def region(self, place: Shape, shape: Shape) -> Region:
        """Where a part is in the whole, with the fields `in_slice_order`."""
        found = []
        places = itertools.chain(place, itertools.repeat(0))
        for axis, (size, count, at) in enumerate(zip(shape, self.counts(len(shape)), places)):  # noqa: B905
            sizes = self._rows() if self.splits and not axis else [size // count] * count
            if sum(sizes) != size:
                raise Unfit(f"axis {axis} of {shape} cannot be cut into {count} parts")
            found.append(range(start := sum(sizes[:at]), start + sizes[at]))
        return tuple(found)

    def in_slice_order(self, rows: torch.Tensor, *, back: bool = False) -> torch.Tensor:
        """The rows of each slice's share of all fields, brought together."""
        if self.fields < 1:
            return rows
        outer = (self.fields, next(iter(self._counts), 1))
        if len(rows) % math.prod(outer):
            raise Unfit(f"{len(rows)} rows are not {outer[0]} fields of {outer[1]} parts")
        return rows.unflatten(0, (*outer[:: -1 if back else 1], -1)).transpose(0, 1).flatten(0, 2)
