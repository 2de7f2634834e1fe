"""What text transforms share: their input, and the files that they are set up from."""

import os
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset.rows import type_name
from ms2torch.dataset.transforms.declared import Declared

FilePath: TypeAlias = str | os.PathLike


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    if not isinstance(array, np.ndarray):
        raise located(TypeError, f"to_str takes a NumPy array, not {type(array).__name__}.")
    return np.char.decode(array, encoding) if array.dtype.kind == "S" else array


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    if not isinstance(array, np.ndarray):
        raise located(ValueError, f"to_bytes takes a NumPy array, not {type(array).__name__}.")
    return np.char.encode(array, encoding) if array.dtype.kind == "U" else array


def lines_of(path: FilePath, error: type[Exception] = RuntimeError) -> Iterator[str]:
    """The lines of a file in UTF-8, without their ends. `error` is what MindSpore raises."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            yield from (line.rstrip("\n") for line in file)
    except (OSError, UnicodeError) as cause:
        raise located(error, f"{path} cannot be read as UTF-8 text: {cause}.") from cause


class TextTensorOperation(Declared):
    def _text(self, array: np.ndarray, *ranks: int) -> np.ndarray:
        """The input as str. Before 1.9 MindSpore kept text as bytes, so those are taken too."""
        if array.dtype.kind not in "US":
            raise RuntimeError(f"{type(self).__name__} takes text, not {type_name(array)}.")
        return self._ranked(to_str(array), *ranks)

    def _ranked(self, array: np.ndarray, *ranks: int) -> np.ndarray:
        if ranks and array.ndim not in ranks:
            allowed = " or ".join(map(str, ranks))
            raise RuntimeError(f"{type(self).__name__} takes {allowed} axes, not {array.shape}.")
        return array

    def _each(self, array: np.ndarray, change: Callable[[str], str]) -> np.ndarray:
        changed = [change(text) for text in self._text(array).ravel().tolist()]
        return np.array(changed, str).reshape(array.shape)
