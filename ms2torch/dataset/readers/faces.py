"""Faces: their attributes, whose they are, and where they are."""

import itertools
import os
from collections.abc import Iterator

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.dataset.engine.image_sources import Decrypt
from ms2torch.dataset.engine.text_files import entries_of
from ms2torch.dataset.readers.catalogues import (
    IMAGE,
    Entry,
    ImageCatalogue,
    SplitImages,
    choice,
    files_in,
    folders_in,
    parts,
    words_of,
)

__all__ = ["CelebADataset", "LFWDataset", "WIDERFaceDataset"]

_LFW_FOLDERS = {"funneled": "lfw_funneled", "original": "lfw", "deepfunneled": "lfw-deepfunneled"}
#: A line of WIDER FACE has a box and then these, which MindSpore names in this order.
_WIDER_FLAGS = ("blur", "expression", "illumination", "occlusion", "pose", "invalid")


class CelebADataset(ImageCatalogue):
    _kinds = {"image": IMAGE, "attr": np.uint32}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: object = None,
        decode: bool = False,
        extensions: list[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        decrypt: Decrypt = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.usage = choice(self, "usage", usage, "all train valid test")
        self.extensions = argument(self, "extensions", extensions, list | tuple | None)
        self.decrypt = decrypt

    def _list(self) -> Iterator[Entry]:
        part, marks = {"train": "0", "valid": "1", "test": "2"}.get(self.usage), {}
        if part is not None:
            marks = {w[0]: w[1] for w in words_of(self._in("list_eval_partition.txt"))}
        for _, line in itertools.islice(entries_of(self._in("list_attr_celeba.txt")), 2, None):
            name, *signs = line.split()
            has_ending = not self.extensions or name.endswith(tuple(self.extensions))
            if has_ending and marks.get(name) == part:
                yield self._in(name), np.squeeze([int(sign) == 1 for sign in signs])


class LFWDataset(ImageCatalogue):
    def __init__(
        self,
        dataset_dir: str,
        task: str | None = None,
        usage: str | None = None,
        image_set: str | None = None,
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
        self.task = choice(self, "task", task, "people pairs")
        self.usage = choice(self, "usage", usage, "all 10fold train test")
        self.image_set = choice(self, "image_set", image_set, " ".join(_LFW_FOLDERS))
        if self.task == "pairs":
            self._kinds = {"image1": IMAGE, "image2": IMAGE, "label": np.uint32}

    def _photo(self, name: str, number: str | int) -> str:
        return self._in(_LFW_FOLDERS[self.image_set], name, f"{name}_{int(number):04}.jpg")

    def _list(self) -> Iterator[Entry]:
        endings = {"10fold": "", "train": "DevTrain", "test": "DevTest"}
        files = [f"{self.task}{endings[part]}.txt" for part in parts(self.usage, "train test")]
        # The lines that hold only numbers count the others.
        lines = [w for file in files for w in words_of(self._in(file)) if not w[0].isdigit()]
        if self.task == "people":
            labels = {w[0]: i for i, w in enumerate(words_of(self._in("lfw-names.txt")))}
            for name, count in lines:
                yield from ((self._photo(name, i + 1), labels[name]) for i in range(int(count)))
            return
        for name, first, *other, second in lines:
            yield self._photo(name, first), self._photo([name, *other][-1], second), not other


class WIDERFaceDataset(SplitImages):
    _usages = "all train valid test"

    @property
    def _kinds(self) -> dict[str, object]:  # type: ignore[override]
        notes = () if self.usage == "test" else ("bbox", *_WIDER_FLAGS)
        return {"image": IMAGE} | dict.fromkeys(notes, np.int32)

    def _faces(self, part: str) -> dict[str, np.ndarray]:
        listing = self._in("wider_face_split", f"wider_face_{part}_bbx_gt.txt")
        lines, faces = (line for _, line in entries_of(listing)), {}
        for name in lines:
            # An image with no face has one line of zeros.
            count = max(int(next(lines, "")), 1)
            numbers = [line.split() for line in itertools.islice(lines, count)]
            faces[name] = np.array(numbers, np.int32).reshape(count, 4 + len(_WIDER_FLAGS))
        return faces

    def _list(self) -> Iterator[Entry]:
        for part in parts(self.usage, "train valid"):
            part = part.replace("valid", "val")
            faces = None if part == "test" else self._faces(part)
            for event in folders_in(self._in(f"WIDER_{part}", "images")):
                for path in files_in(event, ".jpg"):
                    if faces is None:
                        yield (path,)
                        continue
                    found = faces.get("/".join(path.split(os.sep)[-2:]), np.zeros((0, 10)))
                    yield path, found[:, :4], *found[:, 4:].T
