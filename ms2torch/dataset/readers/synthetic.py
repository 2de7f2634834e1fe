"""Sources of random rows, for trying a pipeline without data."""

import secrets
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset import config
from ms2torch.dataset.engine.pipeline import VisionBaseDataset
from ms2torch.dataset.engine.schemas import Column, Schema, as_schema
from ms2torch.dataset.engine.sources import MappableDataset
from ms2torch.dataset.rows import as_names, positions
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = ["FakeImageDataset", "RandomDataset"]

#: The limits of what RandomDataset chooses for itself.
_MOST_ROWS, _MOST_COLUMNS, _MOST_AXES, _LONGEST_AXIS = 1024, 4, 4, 32
_NUMBERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float64")


class FakeImageDataset(MappableDataset, VisionBaseDataset):
    """The labels are MindSpore's, and the pixels are not."""

    column_names = ["image", "label"]  # noqa: RUF012

    def __init__(
        self,
        num_images: int = 1000,
        image_size: tuple[int, int, int] = (224, 224, 3),
        num_classes: int = 10,
        base_seed: int = 0,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.num_images = argument(self, "num_images", num_images, PositiveInt)
        if len(argument(self, "image_size", image_size, list | tuple)) != 3:
            raise located(ValueError, f"FakeImageDataset: {image_size} is not three sizes.")
        self.image_size = [argument(self, "image_size", size, PositiveInt) for size in image_size]
        self._num_classes = argument(self, "num_classes", num_classes, PositiveInt)
        self.base_seed = argument(self, "base_seed", base_seed, int)

    def _source_length(self) -> int:
        return self.num_images

    def _label(self, index: int) -> int:
        word = np.random.RandomState((self.base_seed + index) % 2**32).bytes(4)
        return int.from_bytes(word, "little") * self._num_classes >> 32

    def _read_row(self, index: int) -> list[Any]:
        pixels = np.random.default_rng((self.base_seed + index) % 2**32)
        image = pixels.integers(256, size=self.image_size, dtype=np.uint8)
        return [image, np.array(self._label(index), np.uint32)]

    def _row_classes(self, column: str) -> np.ndarray:
        return np.array([self._label(index) for index in range(self.num_images)])


class RandomDataset(MappableDataset, VisionBaseDataset):
    """As in MindSpore, each array is one random byte, repeated."""

    def __init__(
        self,
        total_rows: int | None = None,
        schema: Schema | str | None = None,
        columns_list: list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: object = None,
        shuffle: bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(num_parallel_workers, None, None, shuffle or False, num_shards, shard_id)
        self.sampler.num_samples = argument(self, "num_samples", num_samples or 0, NonNegativeInt)
        seed = config.chosen_seed()
        self._seed = secrets.randbits(32) if seed is None else seed
        chance, described = np.random.default_rng(self._seed), as_schema(schema or None)
        rows = argument(self, "total_rows", total_rows or 0, NonNegativeInt)
        self.total_rows = rows or described.num_rows or num_samples or _up_to(chance, _MOST_ROWS)
        self._columns = described.columns or {
            f"c{place}": Column(
                str(chance.choice(_NUMBERS)),
                tuple(_up_to(chance, _LONGEST_AXIS) for _ in range(_up_to(chance, _MOST_AXES))),
            )
            for place in range(_up_to(chance, _MOST_COLUMNS))
        }
        self.column_names = as_names("RandomDataset", "columns_list", columns_list)
        self.column_names = self.column_names or list(self._columns)
        positions("RandomDataset", self.column_names, list(self._columns))

    def _source_length(self) -> int:
        return self.total_rows

    def _read_row(self, index: int) -> list[Any]:
        chance, values = np.random.default_rng([self._seed, index]), []
        for kind, shape, rank in map(self._columns.__getitem__, self.column_names):
            sizes = [-1] * rank if shape is None else shape
            array = np.empty([_up_to(chance, _LONGEST_AXIS) if s < 0 else s for s in sizes], kind)
            array.reshape(-1).view(np.uint8)[:] = chance.integers(2 if kind == "bool" else 256)
            values.append(array)
        return values


def _up_to(chance: np.random.Generator, most: int) -> int:
    return int(chance.integers(1, most + 1))
