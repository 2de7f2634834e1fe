"""Transforms that rewrite each string of a column."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ms2torch.dataset.text.base import TextTensorOperation
from ms2torch.dataset.text.patterns import compiled, replacer

__all__ = ["CaseFold", "FilterWikipediaXML", "NormalizeForm", "NormalizeUTF8", "RegexReplace"]

#: Unicode's Default_Ignorable_Code_Point.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class NormalizeForm(IntEnum):
    NONE = 0
    NFC = 1
    NFKC = 2
    NFD = 3
    NFKD = 4


def normalized(text: str, form: NormalizeForm) -> str:
    return unicodedata.normalize(form.name, text) if form else text  # type: ignore[arg-type]


def folded(text: str) -> str:
    """Unicode's NFKC_Casefold."""
    lower = normalized(text, NormalizeForm.NFKD).casefold()
    return normalized(_IGNORABLE.sub("", lower), NormalizeForm.NFKC)


class CaseFold(TextTensorOperation):
    def _apply(self, texts: np.ndarray) -> np.ndarray:
        return self._each(texts, folded)


@dataclass(eq=False)
class NormalizeUTF8(TextTensorOperation):
    normalize_form: NormalizeForm = NormalizeForm.NFKC

    def _apply(self, texts: np.ndarray) -> np.ndarray:
        return self._each(texts, lambda text: normalized(text, self.normalize_form))


@dataclass(eq=False)
class RegexReplace(TextTensorOperation):
    pattern: str
    replace: str
    replace_all: bool = True

    def _apply(self, texts: np.ndarray) -> np.ndarray:
        pattern, count = compiled(self.pattern), 0 if self.replace_all else 1
        return self._each(texts, lambda text: pattern.sub(replacer(self.replace), text, count))


class FilterWikipediaXML(TextTensorOperation):
    """Leaves words of a to z, with digits spelled out. A redirection leaves nothing."""

    @staticmethod
    def _cleaned(text: str) -> str:
        if "#redirect" in text or "#REDIRECT" in text:
            return ""
        spelled = re.sub("[0-9]", lambda digit: f" {_DIGITS[int(digit[0])]} ", text)
        untagged = re.sub("<[^>]*>", "", re.sub("<.*>", "", re.sub("&[^;]*;", " ", spelled)))
        return " ".join(re.findall("[A-Za-z]+", untagged)).lower()

    def _apply(self, texts: np.ndarray) -> np.ndarray:
        return self._each(texts, self._cleaned)
