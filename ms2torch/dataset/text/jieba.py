"""Chinese words, by cppjieba's rules and from its two files. The `jieba` package takes no file for
its Markov model, and splits Latin text and unknown characters otherwise."""

import functools
import itertools
import math
import os
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from ms2torch.core.arguments import argument
from ms2torch.dataset.text.base import FilePath, lines_of
from ms2torch.dataset.text.tokenizers import Parts, Tokenizer
from ops_map.signatures import NonNegativeInt

__all__ = ["JiebaMode", "JiebaTokenizer"]

_SEPARATOR = re.compile("([ \t\n\uff0c\u3002])")
_ASCII_WORD = re.compile("([A-Za-z][A-Za-z0-9]*|[0-9][0-9.]*|[\0-\x7f])")
_USER_ENTRY = re.compile(r"\s*([^\s*]+?)\s*([0-9]*)\s*")
#: The files' stand-in for the logarithm of 0.
_NEVER = -3.14e100
#: A character begins a word, ends it, is in its middle, or is a word alone.
_STATES = _BEGIN, _END, _MIDDLE, _SINGLE = range(4)


class JiebaMode(IntEnum):
    MIX = 0
    MP = 1
    HMM = 2


class _Dictionary:
    """Each line of the file is a word, its count and its part of speech."""

    def __init__(self, path: FilePath) -> None:
        try:
            entries = [line.split()[:2] for line in lines_of(path) if line.strip()]
            counts = [(word, float(count)) for word, count in entries]
            self._total = sum(count for _, count in counts)
            self._weights = {word: math.log(count / self._total) for word, count in counts}
            self._least = min(self._weights.values())
        except (ValueError, ZeroDivisionError) as error:
            raise RuntimeError(f"{path} is not a list of words and counts: {error}.") from None
        self._median = math.log(statistics.median_high(n for _, n in counts) / self._total)
        self._longest = max(map(len, self._weights))

    def add(self, word: str, count: int) -> None:
        self._weights[word] = math.log(count / self._total) if count else self._median
        self._longest = max(self._longest, len(word))

    def cut(self, text: str) -> Iterator[str]:
        """The likeliest sequence of words."""
        scores, ends = [0.0] * (len(text) + 1), [0] * len(text)
        for start in reversed(range(len(text))):
            ends[start] = start + 1
            scores[start] = scores[start + 1] + self._weights.get(text[start], self._least)
            for end in range(start + 2, min(len(text), start + self._longest) + 1):
                score = scores[end] + self._weights.get(text[start:end], _NEVER)
                if score > scores[start]:
                    scores[start], ends[start] = score, end
        start = 0
        while start < len(text):
            yield text[start : (start := ends[start])]


class _MarkovModel:
    """The file has a line of starts, four of transitions and four of emissions, as logarithms."""

    def __init__(self, path: FilePath) -> None:
        lines = [line.strip() for line in lines_of(path) if line.strip() and line[0] != "#"]
        try:
            self._starts, *self._moves = [[*map(float, line.split())] for line in lines[:5]]
            pairs = [[item.rsplit(":", 1) for item in lines[5 + i].split(",")] for i in _STATES]
            self._emits = [{key: float(value) for key, value in row} for row in pairs]
        except (IndexError, ValueError) as error:
            raise RuntimeError(f"{path} is not cppjieba's hmm_model.utf8: {error}.") from None

    def _viterbi(self, text: str) -> list[int]:
        scores = [self._starts[s] + self._emits[s].get(text[0], _NEVER) for s in _STATES]
        trail = []
        for character in text[1:]:
            steps = []
            for state in _STATES:
                emitted = self._emits[state].get(character, _NEVER)
                ways = [(scores[s] + self._moves[s][state] + emitted, s) for s in _STATES]
                steps.append(max((_NEVER, _END), *ways, key=lambda way: way[0]))
            scores = [score for score, _ in steps]
            trail.append([before for _, before in steps])
        states = [_END if scores[_END] >= scores[_SINGLE] else _SINGLE]
        for befores in reversed(trail):
            states.append(befores[states[-1]])
        return states[::-1]

    def cut(self, text: str) -> Iterator[str]:
        for run in filter(None, _ASCII_WORD.split(text)):
            states = [] if run.isascii() else self._viterbi(run)[:-1]
            cuts = [i for i, state in enumerate(states, 1) if state in (_END, _SINGLE)]
            yield from (run[a:b] for a, b in itertools.pairwise([0, *cuts, len(run)]))


@dataclass(eq=False)
class JiebaTokenizer(Tokenizer):
    """MIX gives the Markov model what the dictionary leaves as single characters."""

    hmm_path: FilePath
    mp_path: FilePath
    mode: JiebaMode = JiebaMode.MIX
    with_offsets: bool = False

    def _prepare(self) -> None:
        for path in (self.hmm_path, self.mp_path):
            self._expect(os.path.exists(path), f"there is no file {path}.")

    @functools.cached_property
    def _dictionary(self) -> _Dictionary:
        return _Dictionary(self.mp_path)

    @functools.cached_property
    def _model(self) -> _MarkovModel:
        return _MarkovModel(self.hmm_path)

    def add_word(self, word: str, freq: int | None = None) -> None:
        self._expect(word is not None, "the word to add is None.")
        self._dictionary.add(word, argument(self, "freq", freq or 0, NonNegativeInt))

    def add_dict(self, user_dict: FilePath | dict[str, int]) -> None:
        """Each line of a file is a word, and perhaps its count. Other lines are passed over."""
        counts = argument(self, "user_dict", user_dict, FilePath | dict)
        if not isinstance(counts, dict):
            found = map(_USER_ENTRY.fullmatch, lines_of(counts, ValueError))
            counts = {entry[1]: int(entry[2] or 0) for entry in found if entry}
        for word, count in counts.items():
            self.add_word(word, count)

    def _words(self, text: str) -> Iterator[str]:
        if self.mode != JiebaMode.MIX:
            yield from (self._dictionary if self.mode == JiebaMode.MP else self._model).cut(text)
            return
        for length, group in itertools.groupby(self._dictionary.cut(text), len):
            words = list(group)
            yield from self._model.cut("".join(words)) if length == 1 else words

    def _parts(self, text: str) -> Parts:
        return [(word, True) for run in _SEPARATOR.split(text) for word in self._words(run)]
