"""Images with boxes, masks or keypoints: Pascal VOC and COCO."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np

from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.dataset.engine.image_sources import Decrypt, ImageFiles
from ms2torch.dataset.engine.sources import existing_file, existing_folder
from ms2torch.dataset.engine.text_files import entries_of
from ms2torch.dataset.rows import HIDDEN, PipelineError, Row

__all__ = ["CocoDataset", "VOCDataset"]

#: MindSpore takes an annotation's bytes as they are, whatever encoding it declares. Those that are
#: not UTF-8 pass through the XML parser as private characters.
_HIDE = {0xDC00 + byte: 0xF700 + byte for byte in range(128, 256)}
_SHOW = {hidden: code for code, hidden in _HIDE.items()}
_BARE_AMPERSAND = re.compile(r"&(?!(amp|lt|gt|quot|apos|#\w+);)")


class _Annotated(ImageFiles):
    extra_metadata = False

    def _set_columns(self, names: list[str], extra_metadata: bool) -> None:
        self.extra_metadata = argument(self, "extra_metadata", extra_metadata, bool)
        self.column_names = ["image", *names, *([f"{HIDDEN}filename"] if extra_metadata else [])]

    def _make_row(self, index: int) -> Row:
        row = super()._make_row(index)
        if self.extra_metadata:
            row.values.append(np.array(Path(self._path(index)).stem))
        return row


def _numbers(values: Any, what: str) -> Any:
    if not all(isinstance(value, (int, float)) for value in values):
        raise TypeError(f"{what} must be numbers, not {values!r:.80}")
    return values


def _counts(values: list[Any], what: str = "") -> np.ndarray:
    return np.array(_numbers(values, what), np.int64).astype(np.uint32).reshape(-1, 1)


def _flag(text: str | None) -> int:
    """A word such as Unspecified counts as 0."""
    number = re.match(r"\s*\d+", text or "")
    return int(number[0]) if number else 0


class VOCDataset(_Annotated):
    """A box is (x, y, width, height). For detection, an image with no object is left out."""

    def __init__(
        self,
        dataset_dir: str,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: dict[str, int] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.task = argument(self, "task", task, Literal["Segmentation", "Detection"])
        self._set_reading(decode, decrypt)
        detects = self.task == "Detection"
        names = ["bbox", "label", "difficult", "truncate"] if detects else ["target"]
        self._set_columns(names, extra_metadata)
        listing = self._in("ImageSets", "Main" if detects else "Segmentation", f"{usage}.txt")
        self._ids = [line for _, line in entries_of(existing_file(self, listing))]
        self._objects = {name: self._read_objects(name) for name in self._ids} if detects else {}
        self._note_omissions()
        classes = {found[0] for objects in self._objects.values() for found in objects} - {""}
        seen = sorted(classes, key=lambda name: name.encode("utf-8", "surrogateescape"))
        self.class_indexing = class_indexing or {name: i for i, name in enumerate(seen)}
        for objects in self._objects.values():
            objects[:] = [found for found in objects if found[0] in self.class_indexing]
        self._ids = [name for name in self._ids if not detects or self._objects[name]]
        self._set_paths([self._in("JPEGImages", f"{name}.jpg") for name in self._ids])

    def _in(self, *parts: str) -> str:
        return os.path.join(self.dataset_dir, *parts)

    def _note_omissions(self) -> None:
        every = self._objects.items()
        for what, names in (
            ("images with no object", [name for name, objects in every if not objects]),
            ("objects with no name", [name for name, found in every for o in found if not o[0]]),
        ):
            if names:
                notices.substitute(
                    f"VOCDataset met {len(names)} {what}, the first in {names[0]}.xml",
                    "left them out",
                    "Correct or remove them.",
                )

    def _read_objects(self, name: str) -> list[tuple[str, list[float], int, int]]:
        path, objects = self._in("Annotations", f"{name}.xml"), []
        try:
            text = Path(path).read_text("utf-8-sig", "surrogateescape").lstrip().translate(_HIDE)
            root = ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", text))
            for node in root.findall("object"):
                kind = node.findtext("name", "").strip().translate(_SHOW)
                corners = [f"bndbox/{key}" for key in ("xmin", "ymin", "xmax", "ymax")]
                left, top, right, bottom = (float(node.findtext(key, "")) for key in corners)
                if not (right > left and bottom > top):
                    raise ValueError(f"the box {left, top, right, bottom} of {kind!r} has no area")
                hard, cut = (_flag(node.findtext(key)) for key in ("difficult", "truncated"))
                objects.append((kind, [left, top, right - left, bottom - top], hard, cut))
        except (OSError, ValueError, ElementTree.ParseError) as error:
            raise PipelineError(f"VOCDataset cannot read {path}: {error}") from None
        return objects

    def _source_length(self) -> int:
        return len(self._ids)

    def _read_row(self, index: int) -> list[Any]:
        image, name = self._read_image(self._path(index)), self._ids[index]
        if self.task == "Segmentation":
            return [image, self._read_image(self._in("SegmentationClass", f"{name}.png"))]
        classes, boxes, hard, cut = map(list, zip(*self._objects[name], strict=True))
        labels = [self.class_indexing[kind] for kind in classes]
        return [image, np.array(boxes, np.float32), _counts(labels), _counts(hard), _counts(cut)]

    def get_class_indexing(self) -> dict[str, Any]:
        return dict(self.class_indexing)


_COCO_COLUMNS = {
    "Detection": ["bbox", "category_id", "iscrowd"],
    "Stuff": ["segmentation", "iscrowd"],
    "Keypoint": ["keypoints", "num_keypoints"],
    "Panoptic": ["bbox", "category_id", "iscrowd", "area"],
    "Captioning": ["captions"],
}


def _outlines(note: dict[str, Any]) -> list[Any]:
    shape = note["segmentation"]
    return [shape["counts"]] if isinstance(shape, dict) else shape


class CocoDataset(_Annotated):
    """An image with no annotation is left out."""

    def __init__(
        self,
        dataset_dir: str,
        annotation_file: str,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        extra_metadata: bool = False,
        decrypt: Decrypt = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.task = argument(self, "task", task, Literal[tuple(_COCO_COLUMNS)])
        self._set_reading(decode, decrypt)
        self._set_columns(_COCO_COLUMNS[self.task], extra_metadata)
        notes: dict[Any, list[Any]] = defaultdict(list)
        content = Path(existing_file(self, annotation_file)).read_bytes()
        try:
            document = json.loads(content)
            for note in document["annotations"]:
                notes[note["image_id"]] += note.get("segments_info", [note])
            for stray in notes.keys() - {image["id"] for image in document["images"]}:
                raise ValueError(f"no image has the id {stray!r}, which an annotation names")
            images = [image for image in document["images"] if notes[image["id"]]]
            self._set_paths([os.path.join(self.dataset_dir, i["file_name"]) for i in images])
            self._annotations = [self._columns_of(notes[image["id"]]) for image in images]
            self._categories = document.get("categories", [])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise PipelineError(
                f"{annotation_file} is not COCO's {self.task} format: "
                f"{type(error).__name__}: {error}"
            ) from None

    def _columns_of(self, notes: list[dict[str, Any]]) -> list[np.ndarray]:
        first, *counted = _COCO_COLUMNS[self.task]
        if first == "captions":
            return [np.array([[note["caption"]] for note in notes])]
        rows = [
            _numbers(r, first)
            for note in notes
            for r in (_outlines(note) if self.task == "Stuff" else [note[first]])
        ]
        width = max(map(len, rows), default=0)
        table = np.array([[*row, *[-1] * (width - len(row))] for row in rows], np.float32)
        notes = [{"iscrowd": 0, **note} for note in notes]
        return [table, *[_counts([note[key] for note in notes], key) for key in counted]]

    def _source_length(self) -> int:
        return len(self._annotations)

    def _read_row(self, index: int) -> list[Any]:
        annotations = [column.copy() for column in self._annotations[index]]
        return [self._read_image(self._path(index)), *annotations]

    def get_class_indexing(self) -> dict[str, Any]:
        keys = ("id", "isthing") if self.task == "Panoptic" else ("id",)
        return {kind["name"]: [kind[key] for key in keys] for kind in self._categories}
