"""Trained word vectors, from files in word2vec's text format."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.text.base import FilePath, TextTensorOperation, lines_of
from ops_map.signatures import NonNegativeInt

__all__ = ["CharNGram", "FastText", "GloVe", "ToVectors", "Vectors"]


class Vectors:
    #: What MindSpore requires the file to be called.
    _file_name = "*"

    def __init__(self, table: dict[str, np.ndarray], width: int) -> None:
        self._table, self.width = table, width

    @classmethod
    def from_file(cls, file_path: FilePath, max_vectors: int | None = None) -> "Vectors":
        """Each line is a word and its numbers. The first may be fastText's two counts."""
        path = Path(argument(cls.__name__, "file_path", file_path, FilePath))
        most = argument(cls.__name__, "max_vectors", max_vectors or 0, NonNegativeInt)
        if not fnmatchcase(path.name, cls._file_name):
            raise located(RuntimeError, f"{cls.__name__} reads {cls._file_name}, not {path.name}.")
        lines = ((i, line) for i, line in enumerate(lines_of(path), 1) if line.strip())
        table: dict[str, np.ndarray] = {}
        width = 0
        body = itertools.dropwhile(lambda item: len(item[1].split()) == 2, lines)
        for number, line in itertools.islice(body, most or None):
            word, _, numbers = line.partition(" ")
            try:
                vector = np.array(numbers.split(), np.float32)
            except ValueError as error:
                raise located(RuntimeError, f"{path}, line {number}: {error}.") from None
            width = width or max(len(vector), 2)
            if len(vector) != width:
                problem = f"{len(vector)} numbers follow the word and a space, not {width}"
                raise located(RuntimeError, f"{path}, line {number}: {problem}.")
            table.setdefault(word, vector)
        if not table:
            raise located(RuntimeError, f"{path} holds no vector of two numbers or more.")
        return cls(table, width)

    def find(self, word: str) -> np.ndarray | None:
        return self._table.get(word)


class GloVe(Vectors):
    _file_name = "glove.6B.*.txt"


class FastText(Vectors):
    _file_name = "*.vec"


class CharNGram(Vectors):
    """A word's vector is the mean of those of its runs of 2, 3 and 4 bytes."""

    def find(self, word: str) -> np.ndarray | None:
        units = [b"#BEGIN#", *(bytes([byte]) for byte in word.encode()), b"#END#"]
        keys = [
            f"{n}gram-{b''.join(units[i : i + n]).decode(errors='replace')}"
            for n in (2, 3, 4)
            for i in range(len(units) - n + 1)
        ]
        found = [self._table[key] for key in keys if key in self._table]
        return np.mean(found, 0) if found else None


@dataclass(eq=False)
class ToVectors(TextTensorOperation):
    vectors: Vectors
    unk_init: Sequence[float] | None = None
    lower_case_backup: bool = False

    def _prepare(self) -> None:
        for value in self.unk_init or ():
            argument(self, "unk_init", value, float)

    def _vector(self, word: str) -> np.ndarray | Sequence[float]:
        vector = self.vectors.find(word)
        if vector is None and self.lower_case_backup:
            vector = self.vectors.find(word.lower())
        return (self.unk_init or np.zeros(self.vectors.width)) if vector is None else vector

    def _apply(self, words: np.ndarray) -> np.ndarray:
        width = self.vectors.width
        if self.unk_init and len(self.unk_init) != width:
            raise RuntimeError(
                f"ToVectors: 'unk_init' must hold {width} numbers, as a vector does."
            )
        rows = np.array(list(map(self._vector, self._text(words).ravel().tolist())), np.float32)
        return rows.reshape(width) if words.size == 1 else rows.reshape(-1, width)
