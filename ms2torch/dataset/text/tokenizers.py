"""Tokenizers that follow rules, and WordPiece. Offsets count the bytes of UTF-8."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset.libraries import scripts
from ms2torch.dataset.text.base import TextTensorOperation, to_str
from ms2torch.dataset.text.normalization import NormalizeForm, folded, normalized
from ms2torch.dataset.text.patterns import compiled
from ms2torch.dataset.text.vocabularies import Vocab
from ops_map.signatures import NonNegativeInt

__all__ = [
    "BasicTokenizer", "BertTokenizer", "PythonTokenizer", "RegexTokenizer", "UnicodeCharTokenizer",
    "UnicodeScriptTokenizer", "WhitespaceTokenizer", "WordpieceTokenizer",
]  # fmt: skip

#: Consecutive parts that make up a text, each with whether it is a token.
Parts: TypeAlias = Iterable[tuple[str, bool]]
#: A token, and where it starts and ends.
Token: TypeAlias = tuple[str, int, int]
Columns: TypeAlias = np.ndarray | tuple[np.ndarray, np.ndarray, np.ndarray]

#: Unicode's White_Space. Python's `\s` also takes four separators.
_SPACE = re.compile(r"[^\S\x1c-\x1f]+")
_MARKS = r"\[(?:CLS|SEP|UNK|PAD|MASK|unused\d+)\]"
_IDEOGRAPHS = (
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf"
    "\U0002f800-\U0002fa1f"
)


def _around(text: str, delimiter: re.Pattern[str], is_kept: Callable[[str], object]) -> Parts:
    start = 0
    for found in delimiter.finditer(text):
        yield text[start : found.start()], True
        yield found[0], bool(is_kept(found[0]))
        start = found.end()
    yield text[start:], True


class Tokenizer(TextTensorOperation):
    with_offsets: bool

    def _parts(self, text: str) -> Parts:
        raise NotImplementedError

    def tokens(self, text: str) -> Iterator[Token]:
        end = 0
        for part, is_token in self._parts(text):
            start, end = end, end + len(part.encode())
            if part and is_token:
                yield part, start, end

    def _columns(self, tokens: Iterable[Token]) -> Columns:
        words, starts, ends = zip(*(list(tokens) or [("", 0, 0)]), strict=True)
        if not self.with_offsets:
            return np.array(words)
        return np.array(words), np.array(starts, np.uint32), np.array(ends, np.uint32)

    def _apply(self, text: np.ndarray) -> Columns:
        return self._columns(self.tokens(self._text(text, 0).item()))


@dataclass(eq=False)
class WhitespaceTokenizer(Tokenizer):
    with_offsets: bool = False

    def _parts(self, text: str) -> Parts:
        return _around(text, _SPACE, lambda space: False)


@dataclass(eq=False)
class UnicodeCharTokenizer(Tokenizer):
    with_offsets: bool = False

    def _parts(self, text: str) -> Parts:
        return zip(text, itertools.repeat(True))


@dataclass(eq=False)
class UnicodeScriptTokenizer(Tokenizer):
    keep_whitespace: bool = False
    with_offsets: bool = False

    def _parts(self, text: str) -> Parts:
        runs = itertools.groupby(text, lambda one: (scripts.script(one), not _SPACE.match(one)))
        return [("".join(run), is_ink or self.keep_whitespace) for (_, is_ink), run in runs]


@dataclass(eq=False)
class RegexTokenizer(Tokenizer):
    delim_pattern: str
    keep_delim_pattern: str = ""
    with_offsets: bool = False

    def _parts(self, text: str) -> Parts:
        delimiter, kept = compiled(self.delim_pattern), compiled(self.keep_delim_pattern)
        return _around(text, delimiter, kept.fullmatch)


@functools.cache
def _bert_delimiter(with_marks: bool) -> re.Pattern[str]:
    signs = "".join(c for c in map(chr, range(128, 0x20000)) if unicodedata.category(c)[0] == "P")
    return re.compile(f"{_MARKS}|" * with_marks + rf"\s+|[!-/:-@\[-`{{-~{signs}{_IDEOGRAPHS}]")


@dataclass(eq=False)
class BasicTokenizer(Tokenizer):
    """Splits at spaces, and round each punctuation mark and Chinese character. Its offsets are in
    the text as it is after folding and normalizing."""

    lower_case: bool = False
    keep_whitespace: bool = False
    normalization_form: NormalizeForm = NormalizeForm.NONE
    preserve_unused_token: bool = True
    with_offsets: bool = False

    def _normalized(self, text: str) -> str:
        if not self.lower_case:
            return normalized(text, self.normalization_form)
        parts = re.split(f"({_MARKS})", text) if self.preserve_unused_token else [text]
        parts[::2] = map(folded, parts[::2])
        decomposed = normalized("".join(parts), NormalizeForm.NFD)
        return "".join(c for c in decomposed if unicodedata.category(c) != "Mn")

    def _parts(self, text: str) -> Parts:
        shown = "".join(
            " " if unicodedata.category(c) in ("Cc", "Cf") else c for c in self._normalized(text)
        )
        delimiter = _bert_delimiter(self.preserve_unused_token)
        return _around(shown, delimiter, lambda found: self.keep_whitespace or not found.isspace())


@dataclass(eq=False)
class _OnPieces(Tokenizer):
    vocab: Vocab
    suffix_indicator: str = "##"
    max_bytes_per_token: NonNegativeInt = 100
    unknown_token: str = "[UNK]"

    def _pieces(self, word: str, start: int) -> Sequence[Token]:
        """The longest piece that the vocabulary has is taken each time."""
        size = len(word.encode())
        unknown = [(self.unknown_token or word, start, start + size)]
        if size > self.max_bytes_per_token:
            return unknown
        pieces: list[Token] = []
        while word:
            mark = self.suffix_indicator if pieces else ""
            count = next((n for n in range(len(word), 0, -1) if mark + word[:n] in self.vocab), 0)
            if not count:
                return unknown
            pieces.append((mark + word[:count], start, start + len(word[:count].encode())))
            word, start = word[count:], pieces[-1][2]
        return pieces


@dataclass(eq=False)
class WordpieceTokenizer(_OnPieces):
    """It may also be given the offsets of its words, as another tokenizer made them."""

    with_offsets: bool = False

    def _apply(self, words: np.ndarray, *offsets: np.ndarray) -> Columns:
        flat = self._text(words, 0, 1).ravel().tolist()
        starts = offsets[0].tolist() if len(offsets) == 2 else [0] * len(flat)
        return self._columns(itertools.chain.from_iterable(map(self._pieces, flat, starts)))


@dataclass(eq=False)
class BertTokenizer(_OnPieces):
    lower_case: bool = False
    keep_whitespace: bool = False
    normalization_form: NormalizeForm = NormalizeForm.NONE
    preserve_unused_token: bool = True
    with_offsets: bool = False

    def _prepare(self) -> None:
        self._words = BasicTokenizer(
            self.lower_case,
            self.keep_whitespace,
            self.normalization_form,
            self.preserve_unused_token,
        )

    def tokens(self, text: str) -> Iterator[Token]:
        for word, start, _ in self._words.tokens(text):
            yield from self._pieces(word, start)


class PythonTokenizer:
    """The program's own function from a string to its tokens. It is no Transform, so a `map` runs
    it where it runs the program's other functions."""

    def __init__(self, tokenizer: Callable[[str], Sequence[str]]) -> None:
        if not callable(tokenizer):
            raise located(TypeError, f"PythonTokenizer: {tokenizer!r} cannot be called.")
        self.pyfunc = tokenizer

    def __call__(self, in_array: np.ndarray) -> np.ndarray:
        texts = to_str(in_array)
        try:
            tokens = np.array([self.pyfunc(text) for text in texts.ravel().tolist()], str)
            return tokens.reshape(*texts.shape, tokens.shape[1])
        except Exception as error:
            raise RuntimeError(f"PythonTokenizer: {type(error).__name__}: {error}") from error
