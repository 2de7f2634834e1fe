"""Sentences with their translations: a file for each language, line for line."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.engine.pipeline import TextBaseDataset
from ms2torch.dataset.engine.samplers import Shuffle
from ms2torch.dataset.engine.text_files import all_lines
from ms2torch.dataset.readers.catalogues import choice, reading
from ms2torch.dataset.readers.corpora import Corpus

__all__ = ["IWSLT2016Dataset", "IWSLT2017Dataset", "Multi30kDataset"]

#: The lines of a training file that describe a talk.
_ABOUT_TALK = re.compile(
    "<(url|keywords|talkid|description|reviewer|translator|title|speaker|/?doc)"
)
#: The published files have bare ampersands, so they are not always XML.
_SEGMENT = re.compile(r"<seg\b[^>]*>(.*?)</seg>", re.DOTALL)
_QUOTES = {"&quot;": '"', "&apos;": "'"}
_YEARS = "dev2010 tst2010 tst2011 tst2012 tst2013 tst2014"

Pair = Sequence[str] | None


class _Parallel(Corpus, TextBaseDataset):
    """`_parts` names the files of the first language."""

    column_names = ["text", "translation"]  # noqa: RUF012
    _unit = "sentence"

    def _set_pair(self, given: Pair, default: str, known: Iterable[tuple[str, ...]]) -> None:
        pair = tuple(argument(self, "language_pair", given or default.split(), list | tuple))
        if pair not in (known := list(known)):
            raise located(ValueError, f"{type(self).__name__}: {pair} is none of {known}.")
        self.language_pair = list(pair)

    def _sentences(self, path: str) -> Iterator[str]:
        return (line.removesuffix("\n") for line in all_lines(path))

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        source, target = self.language_pair
        other = re.sub(rf"\.{source}(\.xml)?$", rf".{target}\1", path)
        with reading(self, f"{path} beside {os.path.basename(other)}"):
            pairs = itertools.zip_longest(self._sentences(path), self._sentences(other))
            for number, pair in enumerate(pairs, 1):
                if any(pair) and None in pair:
                    raise ValueError(f"one of them ends before sentence {number}.")
                if any(pair):
                    yield number, pair


class Multi30kDataset(_Parallel):
    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        language_pair: Pair = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        self._set_pair(language_pair, "en de", itertools.permutations(("en", "de")))
        stems = {"train": "training/train", "valid": "validation/val"}
        stems["test"] = "mmt16_task1_test/test"
        self._parts = {part: f"{stem}.{self.language_pair[0]}" for part, stem in stems.items()}
        shuffle = Shuffle.GLOBAL if shuffle is None else shuffle
        super().__init__(
            dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )


class _Talks(_Parallel):
    """MindSpore writes cleaned copies into the dataset's folder. We only read."""

    def _file_order(self, path: str) -> int:
        return [*self._parts.values()].index(Path(path).relative_to(self.dataset_dir).as_posix())

    def _set_parts(self, folder: str, year: int, valid_set: str, test_set: str) -> None:
        source, target = self.language_pair
        ending = f"{source}-{target}.{source}"
        self._parts = {
            "train": f"texts/{folder}/train.tags.{ending}",
            "valid": f"texts/{folder}/IWSLT{year}.TED.{valid_set}.{ending}.xml",
            "test": f"texts/{folder}/IWSLT{year}.TED.{test_set}.{ending}.xml",
        }

    def _sentences(self, path: str) -> Iterator[str]:
        if path.endswith(".xml"):
            segments = _SEGMENT.findall(Path(path).read_text("utf-8"))
            return (unescape(text, _QUOTES).strip(" ") for text in segments)
        lines = super()._sentences(path)
        return ("" if _ABOUT_TALK.search(line) else line.strip(" ") for line in lines)


class IWSLT2016Dataset(_Talks):
    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        language_pair: Pair = None,
        valid_set: str | None = None,
        test_set: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: object = None,
    ) -> None:
        others = ("ar", "de", "fr", "cs")
        self._set_pair(language_pair, "de en", [p for o in others for p in (("en", o), (o, "en"))])
        self.valid_set = choice(self, "valid_set", valid_set or "tst2013", _YEARS)
        self.test_set = choice(self, "test_set", test_set or "tst2014", _YEARS)
        folder = "{0}/{1}/{0}-{1}".format(*self.language_pair)
        self._set_parts(folder, 16, self.valid_set, self.test_set)
        super().__init__(
            dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )


class IWSLT2017Dataset(_Talks):
    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        language_pair: Pair = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: object = None,
    ) -> None:
        languages = ("de", "en", "it", "nl", "ro")
        self._set_pair(language_pair, "de en", itertools.permutations(languages, 2))
        self._set_parts("{0}/{0}/{0}-{0}".format("DeEnItNlRo"), 17, "dev2010", "tst2010")
        super().__init__(
            dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )
