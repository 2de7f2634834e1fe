"""Samplers: which rows of a source are read, and in what order."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from typing import Annotated, Any, NamedTuple

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.dataset.remembering import Remembered
from ms2torch.dataset.rows import PipelineError
from ops_map.signatures import NonNegativeInt, PositiveInt, within

__all__ = [
    "BuiltinSampler",
    "DistributedSampler",
    "IterSampler",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
]


class Shuffle(str, Enum):
    FALSE = "false"
    ADAPTIVE = "adaptive"
    GLOBAL = "global"
    PARTIAL = "partial"
    FILES = "files"
    INFILE = "infile"


def shuffle_mode(owner: object, shuffle: object) -> Shuffle:
    argument(owner, "shuffle", shuffle, bool | Shuffle | None)
    if isinstance(shuffle, Shuffle):
        return shuffle
    return Shuffle.FALSE if shuffle is False else Shuffle.GLOBAL


def sample_limit(owner: object, num_samples: int | None) -> int | None:
    """Zero, like None, is no limit."""
    if num_samples is None:
        return None
    return argument(owner, "num_samples", num_samples, NonNegativeInt) or None


def check_shard(owner: object, num_shards: int | None, shard_id: int | None) -> None:
    if (num_shards is None) != (shard_id is None):
        raise located(
            RuntimeError,
            f"num_shards is {num_shards} and shard_id is {shard_id}.\nPass both, or neither.",
        )
    if num_shards is not None:
        argument(owner, "num_shards", num_shards, PositiveInt)
        argument(owner, "shard_id", shard_id, Annotated[int, within(0, num_shards - 1)])


class Pass(NamedTuple):
    """What a sampler may use to choose the rows of one pass."""

    number: int
    order: np.random.Generator
    #: Each row's class, by the name of the column that holds it.
    classes: Callable[[str], np.ndarray]
    #: The first row of each file but the first.
    files: Sequence[int] = ()


def _mixed(
    count: int, mode: Shuffle, files: Sequence[int], order: np.random.Generator
) -> np.ndarray:
    if mode == Shuffle.FALSE:
        return np.arange(count)
    if mode not in (Shuffle.FILES, Shuffle.INFILE):
        return order.permutation(count)
    parts = np.split(np.arange(count), files)
    if mode == Shuffle.FILES:
        return np.concatenate([parts[place] for place in order.permutation(len(parts))])
    return np.concatenate([order.permutation(part) for part in parts])


class BuiltinSampler(Remembered):
    child_sampler: "BuiltinSampler | None" = None
    num_samples: int | None = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = sample_limit(self, num_samples)

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        """Positions among `count` rows, before `num_samples` cuts them short."""
        raise NotImplementedError

    def _length(self, count: int, this: Pass) -> int:
        return len(self._choose(count, this)[: self.num_samples or None])

    def _candidates(self, count: int, this: Pass) -> tuple[np.ndarray, Pass]:
        if self.child_sampler is None:
            return np.arange(count), this
        rows = self.child_sampler._indices(count, this)
        return rows, this._replace(classes=lambda column: this.classes(column)[rows], files=())

    def _indices(self, count: int, this: Pass) -> np.ndarray:
        rows, this = self._candidates(count, this)
        chosen = self._choose(len(rows), this)[: self.num_samples or None]
        strays = chosen[(chosen < 0) | (chosen >= len(rows))]
        if strays.size:
            raise PipelineError(
                f"{type(self).__name__} asks for row {strays[0]}, but there are {len(rows)} rows."
            )
        return rows[chosen]

    def _size(self, count: int, this: Pass) -> int:
        rows, this = self._candidates(count, this)
        return self._length(len(rows), this)

    def add_child(self, sampler: "BuiltinSampler | None") -> None:
        self.child_sampler = sampler

    def get_child(self) -> "BuiltinSampler | None":
        return self.child_sampler

    def get_num_samples(self) -> int | None:
        inherited = self.child_sampler.get_num_samples() if self.child_sampler else None
        return min((n for n in (self.num_samples, inherited) if n is not None), default=None)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.FALSE

    def is_shuffled(self) -> bool:
        is_own = self.get_shuffle_mode() != Shuffle.FALSE
        return is_own or (self.child_sampler is not None and self.child_sampler.is_shuffled())

    def is_sharded(self) -> bool:
        return self.child_sampler is not None and self.child_sampler.is_sharded()


class Sampler(BuiltinSampler):
    """The base of a program's own sampler, which defines `__iter__`."""

    dataset_size = 0

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__.")

    def reset(self) -> None:
        """Called between two passes."""

    def get_indices(self) -> np.ndarray:
        return np.array(list(itertools.islice(iter(self), self.num_samples or None)))

    def _items(self, count: int, this: Pass) -> list[Any]:
        self.dataset_size = count
        if this.number:
            self.reset()
        return list(itertools.islice(iter(self), self.num_samples or None))

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        indices = np.array(self._items(count, this))
        if indices.size and (indices.ndim != 1 or indices.dtype.kind not in "iu"):
            raise PipelineError(f"a sampler must yield ints, but gave {indices[0]!r}.")
        return indices.astype(np.int64)

    def _length(self, count: int, this: Pass) -> int:
        self.dataset_size = count
        known = self.num_samples or (len(self) if hasattr(self, "__len__") else None)
        # Iterating may move the sampler on to its next epoch, so a copy is counted.
        return len(copy.deepcopy(self)._items(count, this)) if known is None else known


class IterSampler(Sampler):
    def __init__(self, sampler: Iterable[Any], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.sampler = sampler

    def __iter__(self) -> Iterator[Any]:
        return iter(self.sampler)

    def _length(self, count: int, this: Pass) -> int:
        if not hasattr(self.sampler, "__len__"):
            return super()._length(count, this)
        length = len(self.sampler)  # type: ignore[arg-type]
        return min(length, self.num_samples or length)


class SequentialSampler(BuiltinSampler):
    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self.start_index = argument(self, "start_index", start_index or 0, NonNegativeInt)

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        if self.start_index >= count > 0:
            raise PipelineError(
                f"SequentialSampler starts at row {self.start_index}, but there are {count} rows."
            )
        return np.arange(self.start_index, count)


class RandomSampler(BuiltinSampler):
    def __init__(
        self,
        replacement: bool = False,
        num_samples: int | None = None,
        shuffle: Shuffle = Shuffle.GLOBAL,
    ) -> None:
        super().__init__(num_samples)
        self.replacement = argument(self, "replacement", replacement, bool)
        self.shuffle = argument(self, "shuffle", shuffle, Shuffle)

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        if self.replacement and count:
            return this.order.integers(count, size=count)
        return _mixed(count, self.shuffle, this.files, this.order)

    def get_shuffle_mode(self) -> Shuffle:
        return self.shuffle


class DistributedSampler(BuiltinSampler):
    """Every shard has as many rows, the first rows filling the gap, unless there is an `offset`."""

    _mode = Shuffle.GLOBAL

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool | Shuffle = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        check_shard(self, argument(self, "num_shards", num_shards, int), shard_id)
        self.num_shards, self.shard_id = num_shards, shard_id
        self._mode = shuffle_mode(self, shuffle)
        self.shuffle = self._mode != Shuffle.FALSE
        self.offset = argument(self, "offset", offset, Annotated[int, within(-1, num_shards)])
        self.seed = config.get_seed()

    def _all_rows(self, count: int, this: Pass) -> np.ndarray:
        """In the same order on every rank."""
        order = np.random.default_rng([self.seed, this.number])
        return _mixed(count, self.get_shuffle_mode(), this.files, order)

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        rows = self._all_rows(count, this)
        if self.offset != -1:
            return rows[(self.shard_id - self.offset) % self.num_shards :: self.num_shards]
        filled = np.resize(rows, -(-count // self.num_shards) * self.num_shards)
        return filled[self.shard_id :: self.num_shards]

    def set_offset(self, offset: int) -> "DistributedSampler":
        self.offset = offset
        return self

    def get_shuffle_mode(self) -> Shuffle:
        return self._mode if self.shuffle else Shuffle.FALSE

    def is_sharded(self) -> bool:
        return self.num_shards > 1 or super().is_sharded()


class SubsetSampler(BuiltinSampler):
    def __init__(self, indices: Any, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        given = [indices] if isinstance(indices, int) else indices
        self.indices = list(itertools.islice(given, self.num_samples))
        for index in self.indices:
            if not isinstance(index, (int, np.integer)):
                raise located(TypeError, f"{type(self).__name__}: {index!r} is not an int.")

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        return np.array(self.indices, np.int64)

    def get_num_samples(self) -> int:
        return min(len(self.indices), super().get_num_samples() or len(self.indices))


class SubsetRandomSampler(SubsetSampler):
    def _choose(self, count: int, this: Pass) -> np.ndarray:
        return this.order.permutation(super()._choose(count, this))

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL


class WeightedRandomSampler(BuiltinSampler):
    def __init__(
        self, weights: Sequence[float], num_samples: int | None = None, replacement: bool = True
    ) -> None:
        super().__init__(num_samples)
        self.weights = np.array(weights, np.float64).reshape(-1)
        self.replacement = argument(self, "replacement", replacement, bool)
        if not (self.weights >= 0).all() or not self.weights.any():
            raise located(
                RuntimeError, "WeightedRandomSampler: no weight may be negative, nor all be zero."
            )

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        weights = self.weights
        if len(weights) > count:
            raise PipelineError(f"WeightedRandomSampler: {len(weights)} weights for {count} rows.")
        if self.replacement:
            return this.order.choice(len(weights), count, p=weights / weights.sum())
        # Sorting exponential waiting times draws without replacement, weightless rows last.
        with np.errstate(divide="ignore"):
            return np.argsort(this.order.exponential(size=len(weights)) / weights)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL


class PKSampler(BuiltinSampler):
    """`num_val` rows of each class."""

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        if num_class is not None:
            raise located(
                NotImplementedError, "PKSampler: as in MindSpore, num_class must be None."
            )
        self.num_val = argument(self, "num_val", num_val, PositiveInt)
        self.shuffle = argument(self, "shuffle", shuffle, bool)
        self.class_column = argument(self, "class_column", class_column, str)

    def _choose(self, count: int, this: Pass) -> np.ndarray:
        classes = this.classes(self.class_column)
        kinds = np.unique(classes)
        chosen = []
        for kind in this.order.permutation(kinds) if self.shuffle else kinds:
            rows = np.flatnonzero(classes == kind)
            chosen.append(this.order.choice(rows, self.num_val))
        return np.concatenate(chosen)

    def get_shuffle_mode(self) -> Shuffle:
        return Shuffle.GLOBAL if self.shuffle else Shuffle.FALSE


def select_sampler(
    owner: object,
    sampler: object,
    num_samples: int | None,
    shuffle: object,
    num_shards: int | None,
    shard_id: int | None,
) -> BuiltinSampler:
    """The sampler that a source's arguments describe."""
    check_shard(owner, num_shards, shard_id)
    mode = shuffle_mode(owner, shuffle)
    if sampler is None:
        if num_shards is not None and shard_id is not None:
            return DistributedSampler(num_shards, shard_id, mode, num_samples)
        if mode != Shuffle.FALSE:
            # MindSpore draws a limited number of rows with replacement.
            return RandomSampler(bool(num_samples), num_samples, mode)
        return SequentialSampler(num_samples=num_samples)
    if shuffle is not None or num_shards is not None:
        raise located(
            RuntimeError,
            f"{type(owner).__name__}: a sampler cannot go with shuffle or num_shards.\n"
            "Give those to the sampler.",
        )
    if isinstance(sampler, BuiltinSampler):
        if num_samples is not None:
            raise located(ValueError, f"{type(owner).__name__}: give num_samples to the sampler.")
        return sampler
    if isinstance(sampler, (int, list, tuple, np.ndarray, Iterator)) and not hasattr(
        sampler, "__dict__"
    ):
        return SubsetSampler(sampler, num_samples)
    if isinstance(sampler, str) or not isinstance(sampler, Iterable):
        raise located(TypeError, f"{type(owner).__name__}: {sampler!r} is not a sampler.")
    return IterSampler(sampler, num_samples)
