"""Vocabularies, and looking words up in them."""

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeAlias

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.rows import as_names, numpy_type, positions
from ms2torch.dataset.text.base import FilePath, TextTensorOperation, lines_of, to_str
from ops_map.signatures import NonNegativeInt, PositiveInt

if TYPE_CHECKING:
    from ms2torch.dataset.engine.pipeline import Dataset

__all__ = ["Lookup", "Vocab"]


def _all_text(name: str, words: Sequence[object]) -> list[object]:
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"'{name}' must hold text, but holds {word!r}.")
    return list(words)


Words: TypeAlias = Annotated[Sequence[str], _all_text]


def texts_of(dataset: "Dataset", columns: str | Sequence[str] | None) -> Iterator[str]:
    """Every string in some columns of a dataset, or with none named, in all."""
    names = dataset.get_col_names()
    places = positions("a vocabulary", as_names("Vocab", "columns", columns) or names, names)
    for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True):
        for place in places:
            if row[place].dtype.kind not in "US":
                raise RuntimeError(f"a vocabulary is made of text, which '{names[place]}' is not.")
            yield from to_str(row[place]).ravel().tolist()


class Vocab:
    def __init__(self, ids: dict[str, int] | None = None) -> None:
        self._ids = ids or {}

    @property
    def c_vocab(self) -> "Vocab":
        """In MindSpore this is the C++ object, which libraries pass on."""
        return self

    @classmethod
    def from_dict(cls, word_dict: dict[str, int]) -> "Vocab":
        argument("Vocab", "word_dict", list(argument("Vocab", "word_dict", word_dict, dict)), Words)
        for number in word_dict.values():
            if type(number) is not int or number < 0:
                argument("Vocab", "an id", number, NonNegativeInt)
        return cls(dict(word_dict))

    @classmethod
    def from_list(
        cls,
        word_list: Sequence[str],
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        plain = argument("Vocab", "word_list", word_list, Words)
        special = argument("Vocab", "special_tokens", special_tokens or (), Words)
        is_first = argument("Vocab", "special_first", special_first, bool)
        return cls._numbered(special + plain if is_first else plain + special, ValueError)

    @classmethod
    def _numbered(cls, words: list[str], error: type[Exception]) -> "Vocab":
        if repeated := [word for word, count in collections.Counter(words).items() if count > 1]:
            raise located(error, f"the word {repeated[0]!r} is in the vocabulary twice.")
        return cls({word: i for i, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: FilePath,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        lines = list(lines_of(argument("Vocab", "file_path", file_path, FilePath)))
        while lines and not lines[-1]:
            lines.pop()
        if vocab_size not in (None, -1):
            del lines[argument("Vocab", "vocab_size", vocab_size, PositiveInt) :]
        # Any one of the delimiter's characters ends the word.
        for mark in argument("Vocab", "delimiter", delimiter, str):
            lines = [line.partition(mark)[0] for line in lines]
        special = list(cls.from_list(special_tokens or (), None, special_first)._ids)
        return cls._numbered(special + lines if special_first else lines + special, RuntimeError)

    @classmethod
    def from_dataset(
        cls,
        dataset: "Dataset",
        columns: str | Sequence[str] | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        """The commonest words come first, and equally common ones in their own order."""
        low, high = argument("Vocab", "freq_range", freq_range or (None, None), Sequence[int])
        low, high = low or 0, np.inf if high is None else high
        if not 0 <= low <= high:
            raise located(ValueError, f"Vocab: 'freq_range' must be (low, high): {freq_range}.")
        if top_k is not None:
            argument("Vocab", "top_k", top_k, PositiveInt)
        counts = collections.Counter(texts_of(dataset, columns))
        words = [word for word, n in counts.items() if low <= n <= high]
        if taken := set(special_tokens or ()).intersection(words):
            raise located(RuntimeError, f"Vocab: the special tokens {taken} are among the words.")
        words.sort(key=lambda word: (-counts[word], word))
        return cls.from_list(words[:top_k], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    @functools.cached_property
    def _words(self) -> dict[int, str]:
        return {i: word for word, i in self._ids.items()}

    def tokens_to_ids(self, tokens: str | list[str] | np.ndarray) -> int | list[int]:
        """-1 for a word that it lacks."""
        given = argument("Vocab", "tokens", tokens, str | list | np.ndarray)
        words = given if isinstance(given, list) else to_str(np.ravel(given)).tolist()
        ids = [self._ids.get(word, -1) for word in argument("Vocab", "tokens", words, Words)]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: int | list[int] | np.ndarray) -> str | list[str]:
        """An empty string for an id that it lacks."""
        given = np.ravel(argument("Vocab", "ids", ids, int | list | np.ndarray)).tolist()
        if not isinstance(ids, np.ndarray):
            for number in given:
                argument("Vocab", "an id", number, NonNegativeInt)
        words = [self._words.get(i, "") for i in given]
        return words[0] if len(words) == 1 else words


@dataclass(eq=False)
class Lookup(TextTensorOperation):
    vocab: Vocab
    unknown_token: str | None = None
    data_type: mstype.Type = mstype.int32

    def _apply(self, words: np.ndarray) -> np.ndarray:
        known, dtype, unknown = self.vocab._ids, numpy_type(self.data_type), self.unknown_token
        if unknown is not None and unknown not in known:
            raise RuntimeError(f"Lookup: unknown_token {unknown!r} is not in the vocabulary.")
        if dtype.kind not in "biuf":
            raise RuntimeError(f"Lookup: 'data_type' must be a number's, not {self.data_type}.")
        flat = self._text(words).ravel().tolist()
        ids = [known.get(word, None if unknown is None else known[unknown]) for word in flat]
        if None in ids:
            absent = flat[ids.index(None)]
            raise RuntimeError(f"Lookup: {absent!r} is not in the vocabulary. Set unknown_token.")
        return np.array(ids, np.int32).astype(dtype).reshape(words.shape)
