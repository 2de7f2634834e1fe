"""Writing other datasets as MindRecord files."""

import gzip
import itertools
import logging
import os
import pickle
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.formats import tfrecord
from ms2torch.formats.files import from_extra
from ms2torch.formats.record_fields import Fields
from ms2torch.mindrecord.exceptions import PathNotExistsError
from ms2torch.mindrecord.record_files import SUCCESS, FileWriter

__all__ = ["Cifar10ToMR", "Cifar100ToMR", "CsvToMR", "ImageNetToMR", "MnistToMR", "TFRecordToMR"]

Record = dict[str, Any]
#: The rows go to the shards in runs, of this many rows for all shards.
_RUN = 256


def _write(
    path: str,
    fields: Fields,
    rows: Iterable[Record],
    shards: int = 1,
    index: list[str] | None = None,
    run: int = _RUN,
) -> None:
    """Unlike a FileWriter by itself, this stops at a row that does not follow the schema."""
    writer, rest = FileWriter(path, shards), iter(rows)
    writer.set_page_size(2**26)
    writer.add_schema(fields)
    if index:
        writer.add_index(index)
    while some := list(itertools.islice(rest, run)):
        writer.write_all(some)
    writer.commit()


def _typed(**types: str) -> Fields:
    return {name: {"type": kind} for name, kind in types.items()}


def _jpeg(image: np.ndarray) -> bytes:
    return from_extra("cv2", "data").imencode(".jpeg", image[..., ::-1])[1].tobytes()


def _stored_type(dtype: np.dtype) -> str:
    if dtype.kind in "USO":
        return "bytes" if dtype.kind == "S" else "string"
    kind, narrow = ("float", np.float32) if dtype.kind == "f" else ("int", np.int32)
    return f"{kind}{32 if np.can_cast(dtype, narrow) else 64}"


def save_rows(rows: Iterator[Record], path: str, shards: int) -> None:
    """The first row gives the schema. An array's first axis may vary from row to row."""
    first = next(rows, None)
    if first is None:
        raise located(RuntimeError, "save: the dataset has no rows.")
    fields: Fields = {}
    for name, value in first.items():
        is_text = isinstance(value, np.ndarray) and value.dtype.kind in "US"
        if not isinstance(value, np.ndarray) or (is_text and value.size != 1):
            raise located(RuntimeError, f"save: '{name}' is a dict, or holds several texts.")
        shape = {"shape": [-1, *value.shape[1:]]} if value.ndim and not is_text else {}
        fields[name.replace("/", "_")] = {"type": _stored_type(value.dtype), **shape}

    def record(row: Record) -> Record:
        # `tobytes` keeps the zeros at the end, which `item` would drop.
        values = (
            v.tobytes() if v.dtype.kind == "S" else v.item() if v.dtype.kind == "U" else v
            for v in row.values()
        )
        return dict(zip(fields, values, strict=True))

    _write(path, fields, map(record, itertools.chain([first], rows)), shards, run=shards)


class _Converter:
    def __init__(self, source: str, destination: str, partition_number: int = 1) -> None:
        for name, path in (("source", source), ("destination", destination)):
            if not isinstance(path, (str, os.PathLike)):
                raise located(ValueError, f"{type(self).__name__}: the {name} {path!r} is no path.")
        if not isinstance(partition_number, int):
            raise located(ValueError, f"{type(self).__name__}: 'partition_number' is no int.")
        self.source, self.destination = os.fspath(source), os.fspath(destination)
        self.partition_number = partition_number

    def run(self) -> int:
        raise NotImplementedError

    def transform(self) -> int:
        return self.run()


class MnistToMR(_Converter):
    def _bytes(self, name: str, header: int) -> np.ndarray:
        with gzip.open(Path(self.source, f"{name}-ubyte.gz")) as file:
            return np.frombuffer(file.read(), np.uint8, offset=header)

    def run(self) -> int:
        for part, stem in (("train", "train"), ("test", "t10k")):
            images = self._bytes(f"{stem}-images-idx3", 16).reshape(-1, 28, 28, 1)
            pairs = zip(images, self._bytes(f"{stem}-labels-idx1", 8), strict=True)
            rows = ({"label": label, "data": _jpeg(image)} for image, label in pairs)
            path = f"{self.destination}_{part}.mindrecord"
            _write(path, _typed(label="int64", data="bytes"), rows, self.partition_number)
        return SUCCESS


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_numpy = module in ("numpy", "numpy.core.multiarray", "numpy._core.multiarray")
        if is_numpy and name in ("_reconstruct", "ndarray", "dtype"):
            return np.empty(0).__reduce__()[0] if name == "_reconstruct" else getattr(np, name)
        raise pickle.UnpicklingError(f"a CIFAR file holds arrays, not {module}.{name}.")


class Cifar10ToMR(_Converter):
    """It reads the Python version, and writes the test part to the destination with `_test`."""

    _patterns = ("data_batch_*", "test_batch")
    _labels: tuple[str, ...] = ("label",)

    def __init__(self, source: str, destination: str) -> None:
        super().__init__(source, destination)
        self._parts = [sorted(Path(self.source).glob(pattern)) for pattern in self._patterns]
        if not all(self._parts):
            raise located(PathNotExistsError, f"{source} must hold {' and '.join(self._patterns)}.")

    def _rows(self, paths: list[Path]) -> Iterator[Record]:
        numbers = itertools.count()
        for path in paths:
            with path.open("rb") as file:
                batch = _ArraysOnly(file, encoding="bytes").load()
            images = batch[b"data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
            for place, image in enumerate(images):
                labels = {name: batch[f"{name}s".encode()][place] for name in self._labels}
                yield {"id": next(numbers), "data": _jpeg(image), **labels}

    def run(self, fields: list[str] | None = None) -> int:
        if fields and not isinstance(fields, list):
            raise located(ValueError, f"{type(self).__name__}: 'fields' is no list of names.")
        schema = _typed(id="int64", data="bytes", **dict.fromkeys(self._labels, "int64"))
        for ending, paths in zip(("", "_test"), self._parts, strict=True):
            _write(self.destination + ending, schema, self._rows(paths), index=fields)
        return SUCCESS

    def transform(self, fields: list[str] | None = None) -> int:
        return self.run(fields)


class Cifar100ToMR(Cifar10ToMR):
    _patterns = ("train", "test")
    _labels = ("fine_label", "coarse_label")


class CsvToMR(_Converter):
    """The columns have the types that pandas finds. An empty field of text stays empty text."""

    def __init__(
        self,
        source: str,
        destination: str,
        columns_list: list[str] | None = None,
        partition_number: int = 1,
    ) -> None:
        super().__init__(source, destination, partition_number)
        self.columns_list = argument(self, "columns_list", columns_list, list | None)

    def run(self) -> int:
        pandas = from_extra("pandas", "data")
        table = pandas.read_csv(self.source, usecols=self.columns_list or None, low_memory=False)
        numbers = {"i": "int64", "f": "float64", "b": "int32"}
        types = {name: numbers.get(table[name].dtype.kind, "string") for name in table}
        if texts := [name for name in types if types[name] == "string"]:
            table[texts] = pandas.read_csv(self.source, dtype=str, keep_default_na=False)[texts]
        rows = (dict(zip(types, row, strict=True)) for row in table.itertuples(index=False))
        _write(self.destination, _typed(**types), rows, self.partition_number)
        return SUCCESS


class ImageNetToMR(_Converter):
    """Each line of `map_file` has a folder's name and its label."""

    def __init__(
        self, map_file: str, image_dir: str, destination: str, partition_number: int = 1
    ) -> None:
        super().__init__(image_dir, destination, partition_number)
        self.map_file = map_file

    def _rows(self, folders: dict[str, int]) -> Iterator[Record]:
        for folder, label in folders.items():
            for name in sorted(os.listdir(folder)):
                path = os.path.join(folder, name)
                is_image = name.lower().endswith((".jpeg", ".jpg")) and not name.startswith("._")
                if is_image and (image := Path(path).read_bytes()):
                    yield {"file_name": path, "label": label, "image": image}
                else:
                    logging.getLogger("mindspore").warning("ImageNetToMR leaves out %s.", path)

    def run(self) -> int:
        lines = map(str.split, Path(self.map_file).read_text("utf-8-sig").splitlines())
        named = {os.path.join(self.source, words[0]): int(words[1]) for words in lines if words}
        folders = {folder: label for folder, label in named.items() if os.path.isdir(folder)}
        if not folders:
            raise located(PathNotExistsError, f"{self.source} has no folder of {self.map_file}.")
        fields = _typed(label="int32", image="bytes", file_name="string")
        _write(self.destination, fields, self._rows(folders), self.partition_number)
        return SUCCESS


class TFRecordToMR(_Converter):
    """`feature_dict` holds TensorFlow's FixedLenFeature, of which only the attributes are read."""

    def __init__(
        self,
        source: str,
        destination: str,
        feature_dict: dict[str, Any],
        bytes_fields: list[str] | None = None,
    ) -> None:
        super().__init__(source, destination)
        self.feature_dict = argument(self, "feature_dict", feature_dict, dict)
        self.bytes_fields = argument(self, "bytes_fields", bytes_fields, list | None) or []
        self._fields = {key: self._field(key, feature) for key, feature in feature_dict.items()}
        for key in self.bytes_fields:
            if self._fields.get(key) != {"type": "bytes"}:
                raise located(ValueError, f"TFRecordToMR: '{key}' is no feature of one string.")

    def _field(self, key: str, feature: Any) -> dict[str, Any]:
        shape, kind = list(getattr(feature, "shape", [0])), feature.dtype.name
        if len(shape) > (kind != "string") or not all(isinstance(n, int) and n > 0 for n in shape):
            raise located(
                ValueError, f"TFRecordToMR: '{key}' must be a scalar, or a fixed row of numbers."
            )
        if kind == "string":
            return {"type": "bytes" if key in self.bytes_fields else kind}
        return {"type": _stored_type(np.dtype(kind))} | ({"shape": shape} if shape else {})

    def _value(self, key: str, found: dict[str, tuple[str, Any]]) -> Any:
        field, default = self._fields[key], getattr(self.feature_dict[key], "default_value", None)
        if key not in found and default is None:
            raise ValueError(f"TFRecordToMR: a record of {self.source} has no '{key}'.")
        values = list(found[key][1]) if key in found else np.ravel(np.array(default)).tolist()
        if field["type"] == "string":
            values = [value.decode() if isinstance(value, bytes) else value for value in values]
        return values[0] if len(values) == 1 and "shape" not in field else np.array(values)

    def run(self) -> int:
        names = {key: re.sub(r"\W", "_", key) for key in self._fields}
        records = map(tfrecord.features, tfrecord.records(self.source))
        rows = ({name: self._value(key, found) for key, name in names.items()} for found in records)
        _write(self.destination, {names[key]: field for key, field in self._fields.items()}, rows)
        return SUCCESS
