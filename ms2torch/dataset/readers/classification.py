"""Images with one class each."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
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
    reading,
    words_of,
)

__all__ = [
    "Caltech101Dataset", "Caltech256Dataset", "Flowers102Dataset", "Food101Dataset", "LSUNDataset",
    "OmniglotDataset", "Places365Dataset", "RenderedSST2Dataset", "SUN397Dataset",
]  # fmt: skip

_PHOTOS = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
_LSUN_CLASSES = (
    "bedroom bridge church_outdoor classroom conference_room dining_room kitchen living_room "
    "restaurant tower"
)
#: The classes of Caltech 101 whose annotations are filed under another name.
_ANNOTATED_AS = {
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
    "airplanes": "Airplanes_Side_2",
}
_FLOWERS = (
    "pink primrose, hard-leaved pocket orchid, canterbury bells, sweet pea, english marigold, "
    "tiger lily, moon orchid, bird of paradise, monkshood, globe thistle, snapdragon, colt's "
    "foot, king protea, spear thistle, yellow iris, globe-flower, purple coneflower, peruvian "
    "lily, balloon flower, giant white arum lily, fire lily, pincushion flower, fritillary, red "
    "ginger, grape hyacinth, corn poppy, prince of wales feathers, stemless gentian, artichoke, "
    "sweet william, carnation, garden phlox, love in the mist, mexican aster, alpine sea holly, "
    "ruby-lipped cattleya, cape flower, great masterwort, siam tulip, lenten rose, barbeton "
    "daisy, daffodil, sword lily, poinsettia, bolero deep blue, wallflower, marigold, buttercup, "
    "oxeye daisy, common dandelion, petunia, wild pansy, primula, sunflower, pelargonium, bishop "
    "of llandaff, gaura, geranium, orange dahlia, pink-yellow dahlia?, cautleya spicata, japanese"
    " anemone, black-eyed susan, silverbush, californian poppy, osteospermum, spring crocus, "
    "bearded iris, windflower, tree poppy, gazania, azalea, water lily, rose, thorn apple, "
    "morning glory, passion flower, lotus, toad lily, anthurium, frangipani, clematis, hibiscus, "
    "columbine, desert-rose, tree mallow, magnolia, cyclamen, watercress, canna lily, "
    "hippeastrum, bee balm, ball moss, foxglove, bougainvillea, camellia, mallow, mexican "
    "petunia, bromelia, blanket flower, trumpet creeper, blackberry lily"
)


class _ClassFolders(ImageCatalogue):
    """A folder for each class. Its label is its place among them."""

    def _class_folders(self) -> list[str]:
        return folders_in(self.dataset_dir)

    @cached_property
    def _folders(self) -> list[str]:
        with reading(self, self.dataset_dir):
            return self._class_folders()

    def _list(self) -> Iterator[Entry]:
        for label, folder in enumerate(self._folders):
            yield from ((path, label) for path in files_in(folder, *_PHOTOS))

    def num_classes(self) -> int:
        return len(self._folders)

    def get_class_indexing(self) -> dict[str, int]:
        return {os.path.basename(folder): label for label, folder in enumerate(self._folders)}


class Caltech256Dataset(_ClassFolders):
    _kinds = {"image": IMAGE, "label": np.int32}  # noqa: RUF012


class Caltech101Dataset(_ClassFolders):
    def __init__(
        self,
        dataset_dir: str,
        target_type: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.target_type = choice(self, "target_type", target_type, "category annotation all")
        kinds = {"category": np.int64, "annotation": None}
        chosen = parts(self.target_type, "category annotation")
        self._kinds = {"image": IMAGE} | {name: kinds[name] for name in chosen}

    def _class_folders(self) -> list[str]:
        folders = folders_in(self._in("101_ObjectCategories"))
        return [folder for folder in folders if not folder.endswith("BACKGROUND_Google")]

    def _list(self) -> Iterator[Entry]:
        for path, label in super()._list():
            kind, name = path.split(os.sep)[-2:]
            name = os.path.splitext(name)[0].replace("image", "annotation")
            contour = self._in("Annotations", _ANNOTATED_AS.get(kind, kind), f"{name}.mat")
            values = {"image": path, "category": label, "annotation": contour}
            yield [values[column] for column in self._kinds]

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        return super()._column(load_mat(value)["obj_contour"] if kind is None else value, kind)


class OmniglotDataset(_ClassFolders):
    _kinds = {"image": IMAGE, "label": np.int32}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        background: bool | None = None,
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
        self.background = argument(self, "background", background, bool | None) is not False

    def _class_folders(self) -> list[str]:
        alphabets = self._in("images_background" if self.background else "images_evaluation")
        return sorted(letter for script in folders_in(alphabets) for letter in folders_in(script))

    def get_class_indexing(self) -> dict[str, int]:
        names = ("/".join(folder.split(os.sep)[-2:]) for folder in self._folders)
        return {name: label for label, name in enumerate(names)}


class LSUNDataset(_ClassFolders):
    """As in MindSpore, a scene's training and validation folders have a label each."""

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        classes: str | list[str] | None = None,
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
        self.usage = choice(self, "usage", usage, "all train valid test")
        names = [classes] if isinstance(classes, str) else classes or _LSUN_CLASSES.split()
        self.classes = [choice(self, "classes", name, _LSUN_CLASSES) for name in names]

    def _class_folders(self) -> list[str]:
        if self.usage == "test":
            return [self._in("test")]
        endings = [part.replace("valid", "val") for part in parts(self.usage, "train valid")]
        wanted = tuple(f"{name}_{ending}" for name in self.classes for ending in endings)
        folders = folders_in(self.dataset_dir)
        return [folder for folder in folders if os.path.basename(folder).startswith(wanted)]

    def num_classes(self) -> int:
        names = list(self.get_class_indexing())
        return sum(any(name.startswith(kind) for name in names) for kind in set(self.classes))


class RenderedSST2Dataset(SplitImages):
    """Negative is 0 and positive 1. MindSpore numbers them as the file system lists them."""

    _usages = "all train val test"

    def _list(self) -> Iterator[Entry]:
        chosen = ["valid" if p == "val" else p for p in parts(self.usage, "test train val")]
        for part in filter(os.path.isdir, map(self._in, chosen)):
            for name, label in self.get_class_indexing().items():
                folder = os.path.join(part, name)
                if os.path.isdir(folder):
                    yield from ((path, label) for path in files_in(folder, ".png"))

    def num_classes(self) -> int:
        return 2

    def get_class_indexing(self) -> dict[str, int]:
        return {"negative": 0, "positive": 1}


class SUN397Dataset(ImageCatalogue):
    def _list(self) -> Iterator[Entry]:
        names = [words[0] for words in words_of(self._in("ClassName.txt"))]
        for label, name in sorted(enumerate(names), key=lambda pair: pair[1]):
            for path in files_in(self._in(name.lstrip("/")), ".jpg"):
                if os.path.basename(path).startswith("sun_"):
                    yield path, label


class Food101Dataset(SplitImages):
    _usages = "all train test"
    _kinds = {"image": IMAGE, "label": str}  # noqa: RUF012

    def _list(self) -> Iterator[Entry]:
        for part in parts(self.usage, "train test"):
            for (name,) in words_of(self._in("meta", f"{part}.txt")):
                yield self._in("images", f"{name}.jpg"), name.partition("/")[0]


class Places365Dataset(ImageCatalogue):
    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        small: bool = True,
        decode: bool = False,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.usage = choice(self, "usage", usage, "train-standard train-challenge val")
        self.small = argument(self, "small", small, bool)

    def _list(self) -> Iterator[Entry]:
        size, kind = "256" if self.small else "large", self.usage.partition("-")[2]
        folder = f"data_{size}_{kind}" if kind else f"val_{size}"
        for name, label in words_of(self._in(f"places365_{self.usage.replace('-', '_')}.txt")):
            yield self._in(folder, name.lstrip("/")), int(label)


class Flowers102Dataset(ImageCatalogue):
    def __init__(
        self,
        dataset_dir: str,
        task: str = "Classification",
        usage: str = "all",
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        reader = num_parallel_workers, shuffle, decode, sampler, num_shards, shard_id
        super().__init__(dataset_dir, num_samples, *reader)
        self.task = choice(self, "task", task, "Classification Segmentation")
        self.usage = choice(self, "usage", usage, "all train valid test")
        if self.task == "Segmentation":
            self._kinds = {"image": IMAGE, "segmentation": IMAGE, "label": np.uint32}

    def _list(self) -> Iterable[Entry]:
        labels = load_mat(self._in("imagelabels.mat"))["labels"][0]
        numbers = load_mat(self._in("setid.mat"))
        keys = {"train": "trnid", "test": "tstid", "valid": "valid"}
        for part in parts(self.usage, "train test valid"):
            for number in numbers[keys[part]][0].tolist():
                values = {
                    "image": self._in("jpg", f"image_{number:05}.jpg"),
                    "segmentation": self._in("segmim", f"segmim_{number:05}.jpg"),
                    "label": int(labels[number - 1]) - 1,
                }
                yield [values[column] for column in self._kinds]

    def get_class_indexing(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(_FLOWERS.split(", "))}
