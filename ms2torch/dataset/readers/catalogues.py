"""The base of the readers that list their rows first, and read each row's files when asked."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset.engine.image_sources import ImageFiles, contents
from ms2torch.dataset.engine.pipeline import VisionBaseDataset
from ms2torch.dataset.engine.sources import MappableDataset, existing_folder
from ms2torch.dataset.engine.text_files import entries_of
from ms2torch.dataset.rows import PipelineError
from ms2torch.formats.files import from_extra

#: What a row is made from: for each column a value, or the file that holds it.
Entry = Sequence[Any]
#: The kind of a column whose entries are the paths of images.
IMAGE = "image"
#: What a file in the wrong form makes a reader raise.
_MALFORMED = (
    OSError,
    ValueError,
    OverflowError,
    LookupError,
    TypeError,
    RecursionError,
    ElementTree.ParseError,
)


def choice(owner: object, name: str, value: str | None, choices: str) -> str:
    """One of the words of `choices`. None is the first."""
    words = tuple(choices.split())
    return words[0] if value is None else argument(owner, name, value, Literal[words])


def parts(usage: str, every: str) -> list[str]:
    """The parts of a dataset that `usage` means."""
    return every.split() if usage == "all" else [usage]


@contextlib.contextmanager
def reading(owner: object, place: object) -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        raise PipelineError(
            f"{type(owner).__name__} cannot read {place}: {type(error).__name__}: {error}\n"
            "  It needs the dataset as it was published, unpacked."
        ) from error


def files_in(folder: str, *endings: str) -> list[str]:
    found = [entry.path for entry in contents(folder) if not entry.is_dir()]
    return [path for path in found if not endings or path.lower().endswith(endings)]


def folders_in(folder: str) -> list[str]:
    return [entry.path for entry in contents(folder) if entry.is_dir()]


def words_of(path: str) -> list[list[str]]:
    """The words of each line that has any."""
    return [line.split() for _, line in entries_of(path)]


def load_mat(path: object) -> dict[str, Any]:
    matlab = from_extra("scipy.io.matlab", "data")
    try:
        return matlab.loadmat(str(path))
    except matlab.MatReadError as error:
        raise ValueError(f"{path} is no MATLAB file: {error}") from None


class Catalogue(MappableDataset):
    _is_costly = True
    dataset_dir: str
    #: Each column's dtype, or another kind that `_column` knows.
    _kinds: dict[str, Any]

    def _list(self) -> Iterable[Entry]:
        raise NotImplementedError

    def _in(self, *names: str) -> str:
        return os.path.join(self.dataset_dir, *names)

    @cached_property
    def _entries(self) -> list[Entry]:
        with reading(self, self.dataset_dir):
            entries = list(self._list())
            if not entries:
                raise ValueError("it holds no row for these arguments.")
        return entries

    def _column_names(self) -> list[str]:
        return list(self._kinds)

    def _source_length(self) -> int:
        return len(self._entries)

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        return np.array(value, kind)

    def _read_row(self, index: int) -> list[Any]:
        pairs = zip(self._entries[index], self._kinds.values(), strict=True)
        return [self._column(value, kind) for value, kind in pairs]

    def _row_origin(self, index: int) -> str:
        return f"row {index} ({self._entries[index][0]})"

    def _row_classes(self, column: str) -> np.ndarray:
        if column not in self._kinds:
            return super()._row_classes(column)
        place = list(self._kinds).index(column)
        return np.array([entry[place] for entry in self._entries])


class ImageCatalogue(Catalogue, ImageFiles, VisionBaseDataset):
    _kinds: dict[str, Any] = {"image": IMAGE, "label": np.uint32}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self._set_reading(False if decode is None else decode)

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        return self._read_image(value) if kind is IMAGE else super()._column(value, kind)


class SplitImages(ImageCatalogue):
    """Images that are published in parts, of which `usage` chooses."""

    #: The values of `usage`, its default first.
    _usages: str

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.usage = choice(self, "usage", usage, self._usages)
