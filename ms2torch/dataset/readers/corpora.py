"""Corpora of text: for language models, classification, tagging and question answering."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset.engine.pipeline import TextBaseDataset
from ms2torch.dataset.engine.samplers import Shuffle
from ms2torch.dataset.engine.sources import existing_folder
from ms2torch.dataset.engine.streamed_sources import Streamed, csv_rows
from ms2torch.dataset.engine.text_files import all_lines, entries_of, lines_of
from ms2torch.dataset.readers.catalogues import Catalogue, Entry, choice, files_in, parts, reading

__all__ = [
    "AGNewsDataset", "AmazonReviewDataset", "CLUEDataset", "CoNLL2000Dataset", "DBpediaDataset",
    "EnWik9Dataset", "IMDBDataset", "PennTreebankDataset", "SQuADDataset", "SST2Dataset",
    "SogouNewsDataset", "UDPOSDataset", "WikiTextDataset", "YahooAnswersDataset",
    "YelpReviewDataset",
]  # fmt: skip

#: The fields of each task: in every part, in the labelled parts, and in the test part.
_CLUE = {
    "AFQMC": ("sentence1 sentence2", "label", "id"),
    "TNEWS": ("sentence keywords", "label label_desc", "id"),
    "IFLYTEK": ("sentence", "label label_des", "id"),
    "CMNLI": ("sentence1 sentence2", "label", "id"),
    "WSC": ("span1_index span2_index span1_text span2_text idx text", "label", ""),
    "CSL": ("id abst keyword", "label", ""),
}


class Corpus(Streamed):
    """A file for each part, and a row for each of its lines."""

    column_names = ["text"]  # noqa: RUF012
    #: Each part's file, or a pattern for its files.
    _parts: dict[str, str]

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.usage = self._chosen(usage)
        files = []
        for part in parts(self.usage, " ".join(self._parts)):
            found = list(Path(self.dataset_dir).glob(self._parts[part]))
            if not found:
                missing = os.path.join(self.dataset_dir, self._parts[part])
                raise located(RuntimeError, f"{type(self).__name__}: {missing} does not exist.")
            files += found
        super().__init__(files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id)

    def _chosen(self, usage: str | None) -> str:
        return choice(self, "usage", usage, " ".join(["all", *self._parts]))

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        return lines_of(path)

    def _values(self, entry: Any) -> list[np.ndarray]:
        fields = [entry] if isinstance(entry, str) else entry
        if len(fields) != len(self.column_names):
            raise ValueError(f"it has {len(fields)} fields for the columns {self.column_names}.")
        return [np.array(field) for field in fields]


class _WorkersLast(Corpus):
    """The same, with the arguments in the other order that MindSpore has."""

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )


class PennTreebankDataset(Corpus, TextBaseDataset):
    _parts = {part: f"ptb.{part}.txt" for part in ("train", "valid", "test")}  # noqa: RUF012


class WikiTextDataset(Corpus, TextBaseDataset):
    _parts = {part: f"wiki.{part}.tokens" for part in ("train", "valid", "test")}  # noqa: RUF012


class EnWik9Dataset(Corpus, TextBaseDataset):
    """An empty line is a row too."""

    _parts = {"train": "enwik9"}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = True,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir, None, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )

    def _entries(self, path: str) -> Iterator[tuple[int, str]]:
        return enumerate((line.removesuffix("\n") for line in all_lines(path)), 1)


class _Table(Corpus, TextBaseDataset):
    """CSV with no header, whose every field stays text."""

    _parts = {"train": "train.csv", "test": "test.csv"}  # noqa: RUF012

    def _entries(self, path: str) -> Iterator[tuple[int, list[str]]]:
        return (row for row in csv_rows(path, ",") if "".join(row[1]).strip())


class AGNewsDataset(_Table):
    column_names = ["index", "title", "description"]  # noqa: RUF012


class AmazonReviewDataset(_Table):
    column_names = ["label", "title", "content"]  # noqa: RUF012


class DBpediaDataset(_Table):
    column_names = ["class", "title", "content"]  # noqa: RUF012


class YahooAnswersDataset(_Table):
    column_names = ["class", "title", "content", "answer"]  # noqa: RUF012


class _TrainingFirst(_Table, _WorkersLast):
    def _file_order(self, path: str) -> bool:
        return path.endswith("test.csv")


class SogouNewsDataset(_TrainingFirst):
    column_names = ["index", "title", "content"]  # noqa: RUF012


class YelpReviewDataset(_TrainingFirst):
    column_names = ["label", "text"]  # noqa: RUF012


class SST2Dataset(Corpus, TextBaseDataset):
    _parts = {part: f"{part}.tsv" for part in ("train", "dev", "test")}  # noqa: RUF012

    def _chosen(self, usage: str | None) -> str:
        usage = choice(self, "usage", usage, "train dev test")
        self.column_names = ["sentence"] if usage == "test" else ["sentence", "label"]
        return usage

    def _entries(self, path: str) -> Iterator[tuple[int, list[str]]]:
        """The test part has a number before each sentence."""
        for number, line in itertools.islice(lines_of(path), 1, None):
            yield number, line.split("\t")[self.usage == "test" :]


class _Tagged(_WorkersLast, TextBaseDataset):
    """A word and its tags on each line, and an empty line after each sentence."""

    _separator: str

    def _entries(self, path: str) -> Iterator[tuple[int, list[str]]]:
        lines = enumerate((line.strip(" \n") for line in all_lines(path)), 1)
        for has_words, run in itertools.groupby(lines, lambda pair: bool(pair[1])):
            if has_words:
                numbers, words = zip(*run, strict=True)
                yield numbers[0], list(words)

    def _values(self, entry: list[str]) -> list[np.ndarray]:
        words = [line.split(self._separator)[:3] for line in entry]
        for fields in words:
            if len(fields) < 3:
                raise ValueError(f"{fields} is not a word and two tags.")
        return [np.array(column) for column in zip(*words, strict=True)]


class CoNLL2000Dataset(_Tagged):
    column_names = ["word", "pos_tag", "chunk_tag"]  # noqa: RUF012
    _parts = {"train": "train.txt", "test": "test.txt"}  # noqa: RUF012
    _separator = " "


class UDPOSDataset(_Tagged):
    column_names = ["word", "universal", "stanford"]  # noqa: RUF012
    _parts = {  # noqa: RUF012
        "train": "en-ud-tag.v2.train.txt",
        "valid": "en-ud-tag.v2.dev.txt",
        "test": "en-ud-tag.v2.test.txt",
    }
    _separator = "\t"


class SQuADDataset(Corpus, TextBaseDataset):
    """A question with no answer has an empty one, which starts at the largest uint32."""

    column_names = ["context", "question", "text", "answer_start"]  # noqa: RUF012
    _parts = {part: f"{part}-v[12].[01].json" for part in ("train", "dev")}  # noqa: RUF012
    _unit = "question"

    def _file_order(self, path: str) -> tuple[bool, str]:
        return os.path.basename(path).startswith("dev"), path

    def _entries(self, path: str) -> Iterator[tuple[int, Any]]:
        rows = []
        with reading(self, path):
            for article in json.loads(Path(path).read_bytes())["data"]:
                for paragraph in article["paragraphs"]:
                    for asked in paragraph["qas"]:
                        answers = asked["answers"] or [{"text": "", "answer_start": -1}]
                        starts = np.array([a["answer_start"] for a in answers], int).astype("u4")
                        texts = [answer["text"] for answer in answers]
                        rows.append((paragraph["context"], asked["question"], texts, starts))
        return enumerate(rows)


class CLUEDataset(Streamed, TextBaseDataset):
    def __init__(
        self,
        dataset_files: str | Sequence[str],
        task: str = "AFQMC",
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id
        )
        self.task = choice(self, "task", task, " ".join(_CLUE))
        self.usage = choice(self, "usage", usage, "train test eval")
        always, labelled, unlabelled = _CLUE[self.task]
        more = unlabelled if self.usage == "test" else labelled
        self.column_names = sorted(f"{always} {more}".split())

    def _entries(self, path: str) -> Iterator[tuple[int, str]]:
        return entries_of(path)

    def _values(self, entry: str) -> list[np.ndarray]:
        fields = json.loads(entry)
        fields |= fields.get("target", {})
        return [_from_json(fields[name]) for name in self.column_names]


def _from_json(value: object) -> np.ndarray:
    if isinstance(value, int):
        return np.array(value, np.int32 if value < 0 else np.uint32)
    if not isinstance(value, (float, str, list)):
        raise TypeError(f"{value!r} is no number, text or list of texts.")
    return np.array(value, np.float32 if isinstance(value, float) else str)


class IMDBDataset(Catalogue, TextBaseDataset):
    _kinds = {"text": str, "label": np.int32}  # noqa: RUF012
    _is_costly = False

    def __init__(
        self,
        dataset_dir: str,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id)
        self.dataset_dir = existing_folder(self, dataset_dir)
        self.usage = choice(self, "usage", usage, "all train test")

    def _list(self) -> Iterator[Entry]:
        for part in parts(self.usage, "train test"):
            for label, name in ((1, "pos"), (0, "neg")):
                yield from ((path, label) for path in files_in(self._in(part, name), ".txt"))

    def _column(self, value: Any, kind: Any) -> np.ndarray:
        if kind is str:
            value = "\n".join(line for _, line in lines_of(value))
        return super()._column(value, kind)
