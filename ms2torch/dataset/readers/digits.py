"""Small images that are packed in a few files: digits, letters and STL-10."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset.engine.image_sources import MnistDataset, Packed, read_idx
from ms2torch.dataset.engine.pipeline import VisionBaseDataset
from ms2torch.dataset.readers.catalogues import choice, load_mat, parts, reading, words_of
from ms2torch.dataset.readers.corpora import Corpus

__all__ = [
    "EMnistDataset", "QMnistDataset", "STL10Dataset", "SVHNDataset", "SemeionDataset",
    "USPSDataset",
]  # fmt: skip

_QMNIST_STEMS = {"train": "qmnist-train", "test": "qmnist-test", "nist": "xnist"}
#: QMNIST's test part starts with MNIST's own.
_QMNIST_SPANS = {"test10k": slice(10000), "test50k": slice(10000, None)}


class EMnistDataset(MnistDataset):
    _expected = "emnist-mnist-train-images-idx3-ubyte and emnist-mnist-train-labels-idx1-ubyte"

    def __init__(
        self,
        dataset_dir: str,
        name: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            usage,
            num_samples,
            num_parallel_workers,
            shuffle,
            sampler,
            num_shards,
            shard_id,
        )
        self.name = choice(self, "name", name, "byclass bymerge balanced letters digits mnist")

    def _stem(self) -> str:
        return f"emnist-{self.name}-{self.usage.replace('all', '')}"


class QMnistDataset(Packed):
    _usages = ("train", "test", "test10k", "test50k", "nist", "all")

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        compat: bool = True,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            usage,
            num_samples,
            num_parallel_workers,
            shuffle,
            sampler,
            num_shards,
            shard_id,
        )
        self.compat = argument(self, "compat", compat, bool)

    def _files(self) -> list[Path]:
        chosen = parts("test" if self.usage in _QMNIST_SPANS else self.usage, "train test nist")
        return [Path(self.dataset_dir, f"{_QMNIST_STEMS[p]}-images-idx3-ubyte") for p in chosen]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        other = path.with_name(path.name.replace("images-idx3-ubyte", "labels-idx2-int"))
        span = _QMNIST_SPANS.get(self.usage, slice(None))
        labels = read_idx(other, 2, ">i4")[span].astype(np.uint32)
        return read_idx(path, 3)[span, ..., None], labels[:, 0] if self.compat else labels


class STL10Dataset(Packed):
    """An unlabeled image has the label -1."""

    _usages = ("train", "test", "unlabeled", "train+unlabeled", "all")

    def _files(self) -> list[Path]:
        chosen = self.usage.replace("all", "test+train+unlabeled").split("+")
        return [Path(self.dataset_dir, f"{part}_X.bin") for part in chosen]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        with reading(self, path):
            images = np.memmap(path, np.uint8, "r").reshape(-1, 3, 96, 96).transpose(0, 3, 2, 1)
            if path.name.startswith("unlabeled"):
                return images, np.full(len(images), -1, np.int32)
            labels = np.fromfile(path.with_name(path.name.replace("_X", "_y")), np.uint8)
        return images, labels.astype(np.int32) - 1


class SVHNDataset(Packed):
    _usages = ("train", "test", "extra", "all")

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            usage,
            num_samples,
            num_parallel_workers,
            shuffle,
            sampler,
            num_shards,
            shard_id,
        )

    def _files(self) -> list[Path]:
        chosen = parts(self.usage, "train test extra")
        return [Path(self.dataset_dir, f"{part}_32x32.mat") for part in chosen]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        """The file calls the digit 0 class 10."""
        with reading(self, path):
            found = load_mat(path)
            return np.moveaxis(found["X"], 3, 0), found["y"].astype(np.uint32).ravel() % 10


class SemeionDataset(Packed):
    def __init__(
        self,
        dataset_dir: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            None,
            num_samples,
            num_parallel_workers,
            shuffle,
            sampler,
            num_shards,
            shard_id,
        )

    def _files(self) -> list[Path]:
        return [Path(self.dataset_dir, "semeion.data")]

    def _columns_in(self, path: Path) -> Sequence[np.ndarray]:
        with reading(self, path):
            lines = words_of(str(path))
            table = np.array(lines, np.float32).reshape(len(lines), 16 * 16 + 10)
        images = table[:, :-10].astype(np.uint8).reshape(-1, 16, 16)
        return images, table[:, -10:].argmax(1).astype(np.uint32)


class USPSDataset(Corpus, VisionBaseDataset):
    """Each line is in LIBSVM's form: a class from 1, and pixels from -1 to 1."""

    column_names = ["image", "label"]  # noqa: RUF012
    _parts = {"train": "usps", "test": "usps.t"}  # noqa: RUF012

    def _values(self, entry: str) -> list[np.ndarray]:
        label, *pairs = entry.split()
        pixels = np.zeros(16 * 16, np.float32)
        for place, value in (pair.split(":") for pair in pairs):
            pixels[int(place) - 1] = float(value)
        image = ((pixels.astype(float) + 1) / 2 * 255).astype(np.uint8).reshape(16, 16, 1)
        return [image, np.array(int(label) - 1, np.uint32)]
