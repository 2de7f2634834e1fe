"""Replay buffers that programs hold by a handle: one sampled by priority, and a reservoir."""

from collections.abc import Sequence

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import unwrap, wrap
from ms2torch.ops.operations.handles import Handles
from ops_map.environment import current_device
from ops_map.signatures import NonNegativeInt, PositiveInt, Probability

__all__ = [
    "PriorityReplayBufferCreate", "PriorityReplayBufferDestroy", "PriorityReplayBufferPush",
    "PriorityReplayBufferSample", "PriorityReplayBufferUpdate", "ReservoirReplayBufferCreate",
    "ReservoirReplayBufferDestroy", "ReservoirReplayBufferPush", "ReservoirReplayBufferSample",
]  # fmt: skip

Shapes = Sequence[Sequence[int]]
Types = Sequence[mstype.Type]
_LEAST_PRIORITY = 1e-7


class _Transitions:
    """The rows are on the device. What chooses among them is on the host."""

    def __init__(
        self, capacity: int, alpha: float, shapes: Shapes, dtypes: Types, seeds: tuple[int, int]
    ) -> None:
        self.columns = [
            torch.zeros((capacity, *shape), dtype=unwrap(dtype), device=current_device())
            for shape, dtype in zip(shapes, dtypes, strict=True)
        ]
        self.capacity, self.alpha, self.pushed, self.highest = capacity, alpha, 0, 1.0
        self.priorities = torch.zeros(capacity, dtype=torch.float64, device="cpu")
        self._source = torch.Generator().manual_seed(hash(seeds) % 2**63) if any(seeds) else None

    def uniform(self, count: int) -> torch.Tensor:
        return torch.rand(count, generator=self._source, dtype=torch.float64, device="cpu")

    def filled(self) -> int:
        if not self.pushed:
            raise located(RuntimeError, "the replay buffer is empty.\nPush a transition first.")
        return min(self.pushed, self.capacity)

    def put(self, place: int, transition: Sequence[Tensor]) -> None:
        """A place past the end is counted, but not kept."""
        if len(transition) != len(self.columns):
            raise located(
                ValueError, f"a transition has {len(self.columns)} parts, not {len(transition)}."
            )
        if place < self.capacity:
            for column, part in zip(self.columns, transition, strict=True):
                column[place] = unwrap(part).detach().reshape(column.shape[1:])
        self.pushed += 1

    def rows(self, places: torch.Tensor) -> list[torch.Tensor]:
        return [column[places.to(column.device)] for column in self.columns]


_buffers: Handles[_Transitions] = Handles("replay buffer")


class PriorityReplayBufferCreate(Primitive):
    def __init__(
        self, capacity: int, alpha: float, shapes: Shapes, dtypes: Types, seed0: int, seed1: int
    ) -> None:
        super().__init__(type(self).__name__)
        self.capacity = argument(self, "capacity", capacity, PositiveInt)
        self.alpha = argument(self, "alpha", alpha, Probability)
        self.shapes, self.dtypes = shapes, dtypes
        self.seed0 = argument(self, "seed0", seed0, NonNegativeInt)
        self.seed1 = argument(self, "seed1", seed1, NonNegativeInt)

    def __call__(self) -> Tensor:
        parts = (self.shapes, self.dtypes, (self.seed0, self.seed1))
        return _buffers.open(_Transitions(self.capacity, self.alpha, *parts)).reshape(1)


class ReservoirReplayBufferCreate(PriorityReplayBufferCreate):
    def __init__(
        self, capacity: int, shapes: Shapes, dtypes: Types, seed0: int, seed1: int
    ) -> None:
        super().__init__(capacity, 0.0, shapes, dtypes, seed0, seed1)


class _OnBuffer(Primitive):
    def __init__(self, handle: int) -> None:
        super().__init__(type(self).__name__)
        self.handle = argument(self, "handle", handle, NonNegativeInt)

    def _done(self) -> Tensor:
        return Tensor([self.handle], mstype.int64)


class _Sampling(_OnBuffer):
    def __init__(self, handle: int, batch_size: int, shapes: Shapes, dtypes: Types) -> None:
        super().__init__(handle)
        self.batch_size = argument(self, "batch_size", batch_size, PositiveInt)
        self.shapes, self.dtypes = shapes, dtypes


def _parts(given: Sequence[Tensor | Sequence[Tensor]]) -> list[Tensor]:
    """A transition comes as one tuple, or as several arguments."""
    return [x for part in given for x in ((part,) if isinstance(part, Tensor) else part)]


class PriorityReplayBufferPush(_OnBuffer):
    """The transition replaces the oldest, and has the highest priority so far."""

    def __call__(self, *transition: Tensor | Sequence[Tensor]) -> Tensor:
        buffer = _buffers[self.handle]
        place = buffer.pushed % buffer.capacity
        buffer.put(place, _parts(transition))
        buffer.priorities[place] = buffer.highest**buffer.alpha
        return self._done()


class PriorityReplayBufferSample(_Sampling):
    """Gives the places, their importance weights and then the rows. One draw is made from each
    equal share of the total priority."""

    def __call__(self, beta: Operand) -> tuple[Tensor, ...]:
        buffer, count = _buffers[self.handle], self.batch_size
        priorities = buffer.priorities[: buffer.filled()]
        ends = priorities.cumsum(0)
        marks = (buffer.uniform(count) + torch.arange(count, device="cpu")) * ends[-1] / count
        places = torch.searchsorted(ends, marks).clamp(max=len(ends) - 1)
        weights = (priorities[places] / priorities.min()) ** -float(beta)  # type: ignore[arg-type]
        found = [part.to(current_device()) for part in (places, weights.float())]
        return wrap((*found, *buffer.rows(places)))


class PriorityReplayBufferUpdate(_OnBuffer):
    def __call__(self, indices: Tensor, priorities: Tensor) -> Tensor:
        buffer = _buffers[self.handle]
        places, given = [unwrap(x).detach().flatten().cpu() for x in (indices, priorities)]
        if len(places) != len(given) or ((places < 0) | (places >= buffer.filled())).any():
            raise located(ValueError, f"{self.name} needs a priority for each index of a sample.")
        powers = given.double() ** buffer.alpha
        buffer.priorities[places] = torch.where(powers > 0, powers, _LEAST_PRIORITY)
        buffer.highest = max(buffer.highest, *given.tolist())
        return self._done()


class ReservoirReplayBufferPush(_OnBuffer):
    """Every transition so far is as likely as any other to be held."""

    def __call__(self, *transition: Tensor | Sequence[Tensor]) -> Tensor:
        buffer = _buffers[self.handle]
        has_room = buffer.pushed < buffer.capacity
        place = buffer.pushed if has_room else int(buffer.uniform(1) * (buffer.pushed + 1))
        buffer.put(place, _parts(transition))
        return self._done()


class ReservoirReplayBufferSample(_Sampling):
    def __call__(self) -> tuple[Tensor, ...]:
        buffer = _buffers[self.handle]
        return wrap(tuple(buffer.rows((buffer.uniform(self.batch_size) * buffer.filled()).long())))


class PriorityReplayBufferDestroy(_OnBuffer):
    def __call__(self) -> Tensor:
        _buffers.close(self.handle)
        return self._done()


class ReservoirReplayBufferDestroy(PriorityReplayBufferDestroy):
    pass
