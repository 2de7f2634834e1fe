"""`dataset.text`: vocabularies and tokenizers. A column of text is a NumPy array of str."""

import collections
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located

__all__ = [
    "BasicTokenizer",
    "BertTokenizer",
    "Lookup",
    "Truncate",
    "TruncateSequencePair",
    "UnicodeCharTokenizer",
    "Vocab",
    "WhitespaceTokenizer",
    "WordpieceTokenizer",
    "to_bytes",
    "to_str",
]

_KEPT = re.compile(r"(\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\])")
_IDEOGRAPH = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]")


def to_str(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    return np.char.decode(array, encoding) if array.dtype.kind == "S" else array


def to_bytes(array: np.ndarray, encoding: str = "utf8") -> np.ndarray:
    return np.char.encode(array, encoding) if array.dtype.kind == "U" else array


class Vocab:
    def __init__(self, ids: dict[str, int] | None = None) -> None:
        self._ids = ids or {}

    @classmethod
    def from_dict(cls, word_dict: dict[str, int]) -> "Vocab":
        return cls(dict(word_dict))

    @classmethod
    def from_list(
        cls,
        word_list: Iterable[str],
        special_tokens: str | Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        parts = [list(special_tokens or ()), list(word_list)][:: 1 if special_first else -1]
        words = parts[0] + parts[1]
        if repeated := [word for word, count in collections.Counter(words).items() if count > 1]:
            raise located(ValueError, f"the word {repeated[0]!r} is in the vocabulary twice.")
        return cls({word: i for i, word in enumerate(words)})

    @classmethod
    def from_file(
        cls,
        file_path: str | os.PathLike[str],
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: str | Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        with open(file_path, encoding="utf-8-sig") as file:
            lines = [line.rstrip("\n") for line in file.read().rstrip("\n").split("\n")]
        words = [line.partition(delimiter)[0] if delimiter else line for line in lines]
        size = None if vocab_size == -1 else vocab_size
        return cls.from_list(words[:size], special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Any,
        columns: Any = None,
        freq_range: Any = None,
        top_k: int | None = None,
        special_tokens: str | Sequence[str] | None = None,
        special_first: bool = True,
    ) -> "Vocab":
        """The commonest words come first, and equally common ones in their own order."""
        counts: collections.Counter[str] = collections.Counter()
        names = [columns] if isinstance(columns, str) else columns
        for row in dataset.create_dict_iterator(num_epochs=1, output_numpy=True):
            for name in names or row:
                counts.update(to_str(row[name]).ravel().tolist())
        low, high = freq_range or (None, None)
        words = [w for w, n in counts.items() if (low or 0) <= n <= (n if high is None else high)]
        words.sort(key=lambda word: (-counts[word], word))
        return cls.from_list(words[:top_k], special_tokens, special_first)

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    def tokens_to_ids(self, tokens: Any) -> Any:
        """-1 for a word that it lacks."""
        ids = [self._ids.get(word, -1) for word in np.ravel(tokens).tolist()]
        return ids[0] if len(ids) == 1 else ids

    def ids_to_tokens(self, ids: Any) -> Any:
        by_id = {i: word for word, i in self._ids.items()}
        words = [by_id.get(i, "") for i in np.ravel(ids).tolist()]
        return words[0] if len(words) == 1 else words


class Lookup:
    def __init__(
        self, vocab: Vocab, unknown_token: Any = None, data_type: Any = mstype.int32
    ) -> None:
        self.ids, self.dtype = vocab.vocab(), mstype.dtype_to_nptype(data_type)
        if unknown_token is not None and unknown_token not in self.ids:
            raise located(RuntimeError, f"Lookup: {unknown_token!r} is not in the vocabulary.")
        self.unknown = self.ids.get(unknown_token)

    def __call__(self, words: object) -> np.ndarray:
        words = to_str(np.asarray(words))
        ids = [self.ids.get(word, self.unknown) for word in words.ravel().tolist()]
        if None in ids:
            absent = words.ravel()[ids.index(None)].item()
            raise RuntimeError(f"Lookup: {absent!r} is not in the vocabulary. Set unknown_token.")
        return np.array(ids, self.dtype).reshape(words.shape)


class _Tokenizer:
    def __init__(self, with_offsets: bool = False) -> None:
        if with_offsets:
            raise located(NotImplementedError, "'with_offsets' is not supported.\nLeave it False.")

    def split(self, text: str) -> Sequence[str]:
        raise NotImplementedError

    def __call__(self, text: object) -> np.ndarray:
        texts = to_str(np.asarray(text)).ravel().tolist()
        return np.array([token for each in texts for token in self.split(each)] or [""])


class WhitespaceTokenizer(_Tokenizer):
    def split(self, text: str) -> Sequence[str]:
        return text.split()


class UnicodeCharTokenizer(_Tokenizer):
    def split(self, text: str) -> Sequence[str]:
        return text


class BasicTokenizer(_Tokenizer):
    """Splits at spaces, and round each punctuation mark and Chinese character."""

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: object = None,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        if keep_whitespace or normalization_form is not None:
            raise located(
                NotImplementedError,
                "'keep_whitespace' and 'normalization_form' are not supported.\nLeave them out.",
            )
        self.lower_case, self.keeps_marks = lower_case, preserve_unused_token

    def _spaced(self, character: str) -> str:
        kind = unicodedata.category(character)
        if kind in ("Cc", "Cf"):
            return " "
        is_symbol = kind[0] == "P" or (kind[0] == "S" and character.isascii())
        return f" {character} " if is_symbol or _IDEOGRAPH.match(character) else character

    def split(self, text: str) -> Sequence[str]:
        tokens: list[str] = []
        for i, part in enumerate(_KEPT.split(text) if self.keeps_marks else [text]):
            if self.lower_case and not i % 2:
                folded = unicodedata.normalize("NFKD", part.casefold())
                part = "".join(c for c in folded if unicodedata.category(c) != "Mn")
            tokens += [part] if i % 2 else "".join(map(self._spaced, part)).split()
        return tokens


class WordpieceTokenizer(_Tokenizer):
    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        with_offsets: bool = False,
    ) -> None:
        super().__init__(with_offsets)
        self.ids, self.suffix = vocab.vocab(), suffix_indicator
        self.longest, self.unknown = max_bytes_per_token, unknown_token

    def split(self, text: str) -> Sequence[str]:
        pieces: list[str] = []
        rest = text if len(text.encode()) <= self.longest else None
        while rest:
            mark = self.suffix if pieces else ""
            end = next((n for n in range(len(rest), 0, -1) if mark + rest[:n] in self.ids), 0)
            pieces.append(mark + rest[:end])
            rest = rest[end:] if end else None
        return [self.unknown or text] if rest is None else pieces


class BertTokenizer(WordpieceTokenizer):
    def __init__(
        self,
        vocab: Vocab,
        suffix_indicator: str = "##",
        max_bytes_per_token: int = 100,
        unknown_token: str = "[UNK]",
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: object = None,
        preserve_unused_token: bool = True,
        with_offsets: bool = False,
    ) -> None:
        super().__init__(vocab, suffix_indicator, max_bytes_per_token, unknown_token, with_offsets)
        self.words = BasicTokenizer(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )

    def split(self, text: str) -> Sequence[str]:
        words = self.words.split(text)
        return [piece for word in words for piece in WordpieceTokenizer.split(self, word)]


class Truncate:
    def __init__(self, max_seq_len: int) -> None:
        self.max_seq_len = max_seq_len

    def __call__(self, tokens: object) -> np.ndarray:
        return np.asarray(tokens)[..., : self.max_seq_len]


class TruncateSequencePair:
    """Shortens the longer of the two, and the second when they are equal."""

    def __init__(self, max_length: int) -> None:
        self.max_length = max_length

    def __call__(self, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
        kept = min(len(second), max(self.max_length // 2, self.max_length - len(first)))
        return np.asarray(first)[: self.max_length - kept], np.asarray(second)[:kept]
