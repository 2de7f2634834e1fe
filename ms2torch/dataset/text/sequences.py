"""Transforms of sequences of tokens, and text read as numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.dataset.rows import numpy_type
from ms2torch.dataset.text.base import TextTensorOperation
from ops_map.signatures import PositiveInt

__all__ = ["AddToken", "Ngram", "SlidingWindow", "ToNumber", "Truncate", "TruncateSequencePair"]

_INTEGER = re.compile(r"\s*[-+]?[0-9]+")
_REAL = re.compile(r"\s*[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)", re.I)


@dataclass(eq=False)
class AddToken(TextTensorOperation):
    token: str
    begin: bool = True

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        parts = [np.full((*tokens.shape[:-1], 1), self.token), self._text(tokens, 1, 2)]
        return np.concatenate(parts if self.begin else parts[::-1], -1)


@dataclass(eq=False)
class Truncate(TextTensorOperation):
    max_seq_len: PositiveInt

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        return self._ranked(tokens, 1, 2)[..., : self.max_seq_len].copy()


@dataclass(eq=False)
class TruncateSequencePair(TextTensorOperation):
    """Shortens the longer of the two, and the second when they are equal."""

    max_length: int

    def _apply(self, *pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(pair) != 2 or self.max_length < 0:
            raise RuntimeError("TruncateSequencePair needs two inputs, and a length from 0 up.")
        first, second = (self._ranked(tokens, 1) for tokens in pair)
        kept = min(len(second), max(self.max_length // 2, self.max_length - len(first)))
        return first[: self.max_length - kept].copy(), second[:kept].copy()


@dataclass(eq=False)
class SlidingWindow(TextTensorOperation):
    width: PositiveInt
    axis: int = 0

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        if self.axis not in (0, -1):
            raise RuntimeError(f"SlidingWindow: 'axis' must be 0 or -1, not {self.axis}.")
        if len(self._ranked(tokens, 1)) < self.width:
            return tokens[:0].copy()
        return sliding_window_view(tokens, self.width).copy()


@dataclass(eq=False)
class Ngram(TextTensorOperation):
    """Where there are too few tokens for a length, it gives one empty string."""

    n: int | Sequence[int]
    left_pad: tuple[str, int] = ("", 0)
    right_pad: tuple[str, int] = ("", 0)
    separator: str = " "

    def _prepare(self) -> None:
        lengths = [self.n] if isinstance(self.n, int) else self.n
        self._lengths = [argument(self, "n", length, PositiveInt) for length in lengths]
        self._expect(self._lengths, "'n' is empty.")
        for pad in (self.left_pad, self.right_pad):
            is_pad = [type(part) for part in pad] == [str, int] and pad[1] >= 0
            self._expect(is_pad, f"a pad is a token and how often it is repeated, not {pad}.")

    def _apply(self, tokens: np.ndarray) -> np.ndarray:
        words, grams = self._text(tokens, 1).tolist(), []
        for n in self._lengths:
            left, right = (
                [pad] * min(most, n - 1) for pad, most in (self.left_pad, self.right_pad)
            )
            line = left + words + right
            grams += [self.separator.join(line[i : i + n]) for i in range(len(line) - n + 1)] or [
                ""
            ]
        return np.array(grams)


@dataclass(eq=False)
class ToNumber(TextTensorOperation):
    """As in C, a number is read from the start of each string, and the rest is left."""

    data_type: mstype.Type

    def _prepare(self) -> None:
        is_number = numpy_type(self.data_type).kind in "iuf"
        self._expect(is_number, f"{self.data_type} is not a type of number.", TypeError)

    def _apply(self, texts: np.ndarray) -> np.ndarray:
        dtype, numbers = numpy_type(self.data_type), []
        pattern, read = (_REAL, float) if dtype.kind == "f" else (_INTEGER, int)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        for text in self._text(texts).ravel().tolist():
            if not (found := pattern.match(text)):
                raise RuntimeError(f"ToNumber: {text!r} is not a number.")
            numbers.append(number := read(found[0]))
            if number < read(limits.min) or number > read(limits.max):
                raise RuntimeError(f"ToNumber: {text!r} does not fit in {dtype}.")
        return np.array(numbers, dtype).reshape(texts.shape)
