"""Sources of labelled images: folders, manifests, MNIST and CIFAR."""

import gzip
import json
import math
import os
import struct
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.dataset.engine.pipeline import VisionBaseDataset
from ms2torch.dataset.engine.sources import MappableDataset, existing_file, existing_folder
from ms2torch.dataset.engine.text_files import entries_of
from ms2torch.dataset.libraries import cv2
from ms2torch.dataset.rows import PipelineError
from ms2torch.dataset.vision.conversions import decode as decode_image

__all__ = [
    "Cifar10Dataset",
    "Cifar100Dataset",
    "FashionMnistDataset",
    "ImageFolderDataset",
    "KMnistDataset",
    "ManifestDataset",
    "MnistDataset",
]

Decrypt = Callable[[str], bytes] | None
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp")
#: What systems and people leave beside their images.
_STRAY_SUFFIXES = (".db", ".ini", ".txt", ".md", ".json", ".xml", ".csv", ".log", ".zip", ".tar")


class ImageFiles(MappableDataset, VisionBaseDataset):
    """A source whose rows start with a file's image, decoded or not."""

    _is_costly = True
    #: One block of memory, which worker processes share however many files there are.
    _paths: np.ndarray

    def _set_reading(self, decode: bool, decrypt: Decrypt = None) -> None:
        self.decode, self.decrypt = argument(self, "decode", decode, bool), decrypt
        if decode:
            cv2.load()

    def _set_paths(self, paths: Sequence[str]) -> None:
        self._paths = np.array([os.fsencode(path) for path in paths])

    def _path(self, index: int) -> str:
        return os.fsdecode(self._paths[index].item())

    def _read_image(self, path: str) -> np.ndarray:
        if self.decrypt is None:
            data = np.fromfile(path, np.uint8)
        else:
            data = np.frombuffer(self.decrypt(path), np.uint8)
        return decode_image(data) if self.decode else data

    def _row_origin(self, index: int) -> str:
        return f"row {index} ({self._path(index)})"


def contents(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, in MindSpore's order."""
    with os.scandir(folder) as entries:
        return sorted(filter(_is_content, entries), key=lambda entry: os.fsencode(entry.name))


def _is_content(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if not name.startswith("."):
        return name != "__macosx"
    # macOS keeps a file's attributes under its name with ._ before it.
    return name.endswith(_IMAGE_SUFFIXES) and not name.startswith("._")


class ImageFolderDataset(ImageFiles):
    def __init__(
        self,
        dataset_dir: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        extensions: list[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        decrypt: Decrypt = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.extensions = argument(self, "extensions", extensions, list | tuple | None)
        self.class_indexing = argument(self, "class_indexing", class_indexing, dict | None)
        self.column_names = ["image", "label"]
        self._set_reading(decode, decrypt)
        self._note_hidden_classes()

    def _note_hidden_classes(self) -> None:
        hidden = [p.name for p in Path(self.dataset_dir).glob(".*") if p.is_dir()]
        if hidden and not self.class_indexing:
            notices.substitute(
                f"MindSpore would count the hidden folder {hidden[0]} as a class",
                "it is left out",
                "For weights that were trained with it, pass class_indexing.",
            )

    def _is_image(self, entry: os.DirEntry[str]) -> bool:
        name = entry.name.lower()
        if self.extensions:
            return name.endswith(tuple(ending.lower() for ending in self.extensions))
        return not name.endswith(_STRAY_SUFFIXES)

    def _refuse_inner_folder(self, path: str) -> None:
        """With `extensions`, MindSpore passes over it."""
        if not self.extensions:
            raise PipelineError(
                f"ImageFolderDataset: the images in {path} would not be read.\n"
                "  It needs a folder for each class, which holds the images directly."
            )

    @cached_property
    def _classes(self) -> dict[str, int]:
        folders = [entry.name for entry in contents(self.dataset_dir) if entry.is_dir()]
        if not self.class_indexing:
            return {name: label for label, name in enumerate(folders)}
        return {name: self.class_indexing[name] for name in folders if name in self.class_indexing}

    @cached_property
    def _labels(self) -> np.ndarray:
        paths, labels = [], []
        for name, label in self._classes.items():
            entries = contents(os.path.join(self.dataset_dir, name))
            for inner in filter(os.DirEntry.is_dir, entries):
                if any(e.name.lower().endswith(_IMAGE_SUFFIXES) for e in contents(inner.path)):
                    self._refuse_inner_folder(inner.path)
            found = [
                entry.path for entry in entries if not entry.is_dir() and self._is_image(entry)
            ]
            paths += found
            labels += [label] * len(found)
        if not paths:
            raise PipelineError(
                f"ImageFolderDataset: there is no image in the folders of {self.dataset_dir}.\n"
                "  It needs a folder for each class, which holds the images directly."
            )
        self._set_paths(paths)
        return np.array(labels, np.int32)

    def _source_length(self) -> int:
        return len(self._labels)

    def _read_row(self, index: int) -> list[Any]:
        return [self._read_image(self._path(index)), np.array(self._labels[index])]

    def _row_classes(self, column: str) -> np.ndarray:
        return self._labels

    def num_classes(self) -> int:
        return len(self.class_indexing or self._classes)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self.class_indexing or self._classes)


class ManifestDataset(ImageFiles):
    """A JSON object on each line names an image, its usage and its classes.

    As in MindSpore, the classes are numbered among those of the chosen usage.
    """

    def __init__(
        self,
        dataset_file: str,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_file = existing_file(self, dataset_file)
        self.usage = argument(self, "usage", usage, Literal["train", "eval", "inference"])
        self.column_names = ["image", "label"]
        self._set_reading(decode)
        paths, self._names = [], []
        every: set[str] = set()
        for number, line in entries_of(self.dataset_file):
            try:
                entry = json.loads(line)
                names = [note["name"] for note in entry.get("annotation", ())]
                source, is_used = entry["source"], entry.get("usage", "").lower() == self.usage
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
                raise PipelineError(
                    f"ManifestDataset: line {number} of {self.dataset_file} is not an image's "
                    f"entry: {type(error).__name__}: {error}"
                ) from None
            every.update(names if is_used else ())
            names = [name for name in names if not class_indexing or name in class_indexing]
            if is_used and names:
                paths.append(source)
                self._names.append(names)
        if not paths:
            raise PipelineError(f"ManifestDataset: {self.dataset_file} has no '{usage}' image.")
        self._set_paths(paths)
        self._classes = class_indexing or {name: i for i, name in enumerate(sorted(every))}

    def _source_length(self) -> int:
        return len(self._names)

    def _read_row(self, index: int) -> list[Any]:
        labels = np.array([self._classes[name] for name in self._names[index]], np.int32)
        return [self._read_image(self._path(index)), labels.squeeze()]

    def _row_classes(self, column: str) -> np.ndarray:
        return np.array([self._classes[names[0]] for names in self._names])

    def num_classes(self) -> int:
        return len(self._classes)

    def get_class_indexing(self) -> dict[str, int]:
        return dict(self._classes)


class Packed(MappableDataset, VisionBaseDataset):
    """A small dataset in a few binary files, which are read whole."""

    column_names = ["image", "label"]  # noqa: RUF012
    _usages: tuple[str, ...] = ("train", "test", "all")

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.usage = argument(self, "usage", usage or "all", Literal[self._usages])

    def _files(self) -> list[Path]:
        raise NotImplementedError

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        raise NotImplementedError

    _expected: str

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        parts = [self._columns_in(path) for path in self._files()]
        for part in parts:
            if len(set(map(len, part))) > 1:
                raise PipelineError(
                    f"{type(self).__name__}: {self.dataset_dir} has {len(part[0])} images, "
                    f"but {len(part[-1])} labels."
                )
        if not parts:
            raise PipelineError(
                f"{type(self).__name__}: {self.dataset_dir} has no file for usage '{self.usage}'.\n"
                f"  It needs files such as {self._expected}, directly in that folder."
            )
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def _source_length(self) -> int:
        return len(self._columns[0])

    def _read_row(self, index: int) -> list[Any]:
        return [np.array(column[index], order="C") for column in self._columns]

    def _row_classes(self, column: str) -> np.ndarray:
        return self._columns[-1]


def read_idx(path: Path, rank: int, kind: str = "u1") -> np.ndarray:
    code, width = {"u1": (8, 1), ">i4": (12, 4)}[kind]
    if not path.is_file():
        raise PipelineError(f"{path} is missing.")
    data, start = path.read_bytes(), 4 + 4 * rank
    data = gzip.decompress(data) if path.suffix == ".gz" else data
    if len(data) < start or data[:4] != bytes([0, 0, code, rank]):
        raise PipelineError(f"{path} is not an IDX file of rank {rank}.")
    shape = struct.unpack(f">{rank}I", data[4:start])
    count = (len(data) - start) // width
    if count < math.prod(shape):
        row = count // math.prod(shape[1:])
        raise PipelineError(f"{path} is cut short in row {row} of {shape[0]}.")
    if count > math.prod(shape):
        raise PipelineError(f"{path} holds more than the {shape[0]} rows it declares.")
    return np.frombuffer(data, kind, math.prod(shape), start).reshape(shape)


class MnistDataset(Packed):
    _expected = "train-images-idx3-ubyte and train-labels-idx1-ubyte"

    def _stem(self) -> str:
        return {"train": "train", "test": "t10k", "all": ""}[self.usage]

    def _files(self) -> list[Path]:
        folder = Path(self.dataset_dir)
        pattern = f"*{self._stem()}*images?idx3-ubyte".replace("**", "*")
        found = sorted(folder.glob(pattern)) or sorted(folder.glob(f"{pattern}.gz"))
        return [path for path in found if not path.name.startswith(".")]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        other = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
        return read_idx(path, 3)[..., None], read_idx(other, 1).astype(np.uint32)


class FashionMnistDataset(MnistDataset):
    pass


class KMnistDataset(MnistDataset):
    pass


class Cifar10Dataset(Packed):
    _expected = "data_batch_1.bin and test_batch.bin, from the binary version"
    _parts = ("data_batch", "test_batch")

    def _files(self) -> list[Path]:
        train, test = self._parts
        parts = {"train": [train], "test": [test], "all": [train, test]}[self.usage]
        found = sorted(Path(self.dataset_dir).glob("[!.]*.bin"))
        return [path for path in found if any(part in path.name for part in parts)]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        data, labels = np.fromfile(path, np.uint8), len(self.column_names) - 1
        count, rest = divmod(len(data), labels + 3 * 32 * 32)
        if rest or not count:
            raise PipelineError(f"{type(self).__name__}: {path} is cut short in row {count}.")
        rows = data.reshape(count, -1)
        images = rows[:, labels:].reshape(count, 3, 32, 32).transpose(0, 2, 3, 1)
        return np.ascontiguousarray(images), *rows[:, :labels].T.astype(np.uint32)


class Cifar100Dataset(Cifar10Dataset):
    column_names = ["image", "coarse_label", "fine_label"]  # noqa: RUF012
    _expected = "train.bin and test.bin, from the binary version"
    _parts = ("train", "test")
