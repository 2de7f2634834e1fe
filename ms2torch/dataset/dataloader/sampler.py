"""A DataLoader's samplers. They draw from NumPy's generators, and give MindSpore's own orders."""

import itertools
from collections.abc import Iterable, Iterator, Sized
from typing import Annotated, Any, Generic

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset.dataloader.dataset import T
from ms2torch.mint import distributed
from ops_map.signatures import PositiveInt, within


class Sampler(Generic[T]):
    def __init__(self, data_source: Sized | None = None) -> None:
        """A subclass defines `__iter__`."""


class SequentialSampler(Sampler[int]):
    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: np.random.Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = argument(self, "replacement", replacement, bool)
        if num_samples is not None:
            argument(self, "num_samples", num_samples, PositiveInt)
        self._num_samples = num_samples
        self.generator = argument(self, "generator", generator, np.random.Generator | None)

    @property
    def num_samples(self) -> int:
        return self._num_samples or len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        count = len(self.data_source)
        order = self.generator or np.random.default_rng(np.random.randint(2**63, dtype=np.int64))
        if self.replacement:
            yield from order.integers(count, size=self.num_samples).tolist()
        elif count:
            # MindSpore draws one more order than it needs, which moves the generator on.
            for start in range(0, self.num_samples + 1, count):
                yield from order.permutation(count)[: self.num_samples - start].tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        self.sampler: Any = sampler
        self.batch_size = argument(self, "batch_size", batch_size, PositiveInt)
        self.drop_last = argument(self, "drop_last", drop_last, bool)

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while batch := list(itertools.islice(indices, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)


class DistributedSampler(Sampler[int]):
    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        ranks = distributed.get_world_size() if num_replicas is None else num_replicas
        rank = distributed.get_rank() if rank is None else rank
        self.num_replicas = argument(self, "num_replicas", ranks, PositiveInt)
        self.rank = argument(self, "rank", rank, Annotated[int, within(0, ranks - 1)])
        self.shuffle = argument(self, "shuffle", shuffle, bool)
        self.seed = argument(self, "seed", seed, int)
        self.drop_last = argument(self, "drop_last", drop_last, bool)
        self.dataset, self.epoch = dataset, 0
        self.num_samples = len(dataset) // ranks if drop_last else -(-len(dataset) // ranks)
        self.total_samples = self.num_samples * ranks

    def __iter__(self) -> Iterator[int]:
        rows = np.arange(len(self.dataset))
        if self.shuffle:
            np.random.default_rng(self.seed + self.epoch).shuffle(rows)
        return iter(np.resize(rows, self.total_samples)[self.rank :: self.num_replicas].tolist())

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        self.epoch = argument(self, "epoch", epoch, int)
