"""Images that go with a mask, with objects, with another image or with words."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.engine.sources import existing_file
from ms2torch.dataset.engine.text_files import all_lines, entries_of, lines_of
from ms2torch.dataset.libraries import cv2
from ms2torch.dataset.readers.catalogues import (
    IMAGE,
    Entry,
    ImageCatalogue,
    SplitImages,
    choice,
    files_in,
    folders_in,
    load_mat,
    parts,
    words_of,
)

__all__ = [
    "CityscapesDataset", "DIV2KDataset", "FlickrDataset", "KITTIDataset", "PhotoTourDataset",
    "SBDataset", "SBUDataset",
]  # fmt: skip

_CITY_TASKS = {
    "instance": "instanceIds.png",
    "semantic": "labelIds.png",
    "color": "color.png",
    "polygon": "polygons.json",
}
#: Where each column lies among the numbers of an object's line.
_KITTI_FIELDS = {
    "truncated": slice(0, 1),
    "occluded": slice(1, 2),
    "alpha": slice(2, 3),
    "bbox": slice(3, 7),
    "dimensions": slice(7, 10),
    "location": slice(10, 13),
    "rotation_y": slice(13, 14),
}
_SITES = "notredame yosemite liberty notredame_harris yosemite_harris liberty_harris"
#: A sheet of Photo Tour holds 16 rows of 16 square patches.
_PER_SIDE, _PATCH = 16, 64


class CityscapesDataset(ImageCatalogue):
    def __init__(
        self,
        dataset_dir: str,
        usage: str = "train",
        quality_mode: str = "fine",
        task: str = "instance",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.quality_mode = choice(self, "quality_mode", quality_mode, "fine coarse")
        self._parts = "train test val" if self.quality_mode == "fine" else "train train_extra val"
        self.usage = choice(self, "usage", usage, f"{self._parts} all")
        self.task = choice(self, "task", task, " ".join(_CITY_TASKS))
        self._kinds = {"image": IMAGE, "task": str if self.task == "polygon" else IMAGE}

    def _list(self) -> Iterator[Entry]:
        truth = f"gt{self.quality_mode.title()}"
        for part in parts(self.usage, self._parts):
            for city in folders_in(self._in("leftImg8bit", part)):
                for path in files_in(city, ".png"):
                    stem = os.path.basename(path).partition("_leftImg8bit")[0]
                    name = f"{stem}_{truth}_{_CITY_TASKS[self.task]}"
                    yield path, self._in(truth, part, os.path.basename(city), name)

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        if kind is str:
            document = json.loads(Path(value).read_bytes())
            value = json.dumps(document, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        return super()._column(value, kind)


class DIV2KDataset(ImageCatalogue):
    _kinds = {"hr_image": IMAGE, "lr_image": IMAGE}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        usage: str = "train",
        downgrade: str = "bicubic",
        scale: int = 2,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.usage = choice(self, "usage", usage, "train valid all")
        self.downgrade = choice(self, "downgrade", downgrade, "bicubic unknown mild difficult wild")
        self.scale = argument(self, "scale", scale, Literal[2, 3, 4, 8])
        if scale not in {"bicubic": (2, 3, 4, 8), "unknown": (2, 3, 4)}.get(self.downgrade, (4,)):
            raise located(
                ValueError, f"DIV2KDataset: '{downgrade}' has no images at scale {scale}."
            )

    def _list(self) -> Iterator[Entry]:
        if self.downgrade in ("bicubic", "unknown"):
            mark, low = "", "x8" if self.scale == 8 else f"{self.downgrade}/X{self.scale}"
        else:
            mark, low = self.downgrade[0], self.downgrade
        for part in parts(self.usage, "train valid"):
            for path in files_in(self._in(f"DIV2K_{part}_HR"), ".png"):
                name = f"{Path(path).stem}x{self.scale}{mark}.png"
                yield path, self._in(f"DIV2K_{part}_LR_{low}", name)


class KITTIDataset(SplitImages):
    """The classes are numbered in the order of their names. An image with no object is left out."""

    _usages = "train test"

    @property
    def _kinds(self) -> dict[str, Any]:  # type: ignore[override]
        if self.usage == "test":
            return {"image": IMAGE}
        numbers = dict.fromkeys(_KITTI_FIELDS, np.float32) | {"occluded": np.uint32}
        return {"image": IMAGE, "label": np.uint32} | numbers

    def _list(self) -> list[Entry]:
        paths = files_in(self._in("data_object_image_2", f"{self.usage}ing", "image_2"), ".png")
        if self.usage == "test":
            return [(path,) for path in paths]
        folder = self._in("data_object_label_2", "training", "label_2")
        objects = {path: words_of(os.path.join(folder, f"{Path(path).stem}.txt")) for path in paths}
        names = sorted({words[0] for found in objects.values() for words in found})
        entries: list[Entry] = []
        for path in filter(objects.get, paths):
            table = np.array([words[1:15] for words in objects[path]], np.float32)
            columns = {name: table[:, place] for name, place in _KITTI_FIELDS.items()}
            # The -1 of a region to ignore wraps round.
            columns["occluded"] = columns["occluded"].astype(np.int64).astype(np.uint32)
            labels = [[names.index(words[0])] for words in objects[path]]
            entries.append((path, labels, *columns.values()))
        return entries


class SBDataset(ImageCatalogue):
    _kinds = {"image": IMAGE, "task": None}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        task: str = "Boundaries",
        usage: str = "all",
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.task = choice(self, "task", task, "Boundaries Segmentation")
        self.usage = choice(self, "usage", usage, "all train val train_noval")

    def _list(self) -> Iterator[Entry]:
        for part in parts(self.usage, "train val"):
            for _, name in entries_of(self._in(f"{part}.txt")):
                yield self._in("img", f"{name}.jpg"), self._in("cls", f"{name}.mat")

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        if kind is None:
            value = load_mat(value)["GTcls"][0][self.task][0]
            if self.task == "Boundaries":
                value = [edges.toarray() for (edges,) in value]
        return super()._column(value, kind)


class PhotoTourDataset(ImageCatalogue):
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
        reader = num_parallel_workers, shuffle, True, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.name = choice(self, "name", name, _SITES)
        self.usage = choice(self, "usage", usage, "train test")
        pairs = {"image1": IMAGE, "image2": IMAGE, "matches": np.uint32}
        self._kinds = pairs if self.usage == "test" else {"image": IMAGE}

    @cached_property
    def _sheets(self) -> list[str]:
        return files_in(self._in(self.name), ".bmp")

    def _list(self) -> list[Entry]:
        if self.usage == "train":
            return [(patch,) for patch, _ in enumerate(entries_of(self._in(self.name, "info.txt")))]
        pairs = words_of(self._in(self.name, "m50_100000_100000_0.txt"))
        return [(int(words[0]), int(words[3]), words[1] == words[4]) for words in pairs]

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        if kind is not IMAGE:
            return super()._column(value, kind)
        number, place = divmod(value, _PER_SIDE**2)
        top, left = (_PATCH * index for index in divmod(place, _PER_SIDE))
        sheet = cv2.imdecode(np.fromfile(self._sheets[number], np.uint8), cv2.IMREAD_GRAYSCALE)
        if sheet is None or sheet.shape[0] < top + _PATCH or sheet.shape[1] < left + _PATCH:
            raise ValueError(f"{self._sheets[number]} does not hold patch {value}.")
        return sheet[top : top + _PATCH, left : left + _PATCH, None].copy()


class FlickrDataset(ImageCatalogue):
    _kinds = {"image": IMAGE, "annotation": str}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        annotation_file: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.annotation_file = existing_file(self, annotation_file)

    def _list(self) -> list[Entry]:
        captions = defaultdict(list)
        for number, line in lines_of(self.annotation_file):
            key, _, caption = line.partition("\t")
            if not caption or "#" not in key:
                raise ValueError(f"line {number} is not NAME#NUMBER, a tab and a caption.")
            captions[self._in(key.rpartition("#")[0])].append(caption)
        return [(path, captions[path]) for path in sorted(captions)]


class SBUDataset(ImageCatalogue):
    """Only the images that were downloaded are rows."""

    _kinds = {"image": IMAGE, "caption": str}  # noqa: RUF012

    def _list(self) -> Iterator[Entry]:
        stem = self._in("SBU_captioned_photo_dataset")
        urls, captions = all_lines(f"{stem}_urls.txt"), all_lines(f"{stem}_captions.txt")
        for url, caption in zip(urls, captions, strict=False):
            # A file is named for what follows the 23rd character of its address.
            path = self._in("sbu_images", url.strip()[23:].replace("/", "_"))
            if os.path.isfile(path):
                yield path, caption.rstrip(" \n")
