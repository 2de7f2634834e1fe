"""Recordings of speech and music. A row starts with a waveform and its sample rate."""

import os
import re
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.dataset.engine.pipeline import AudioBaseDataset
from ms2torch.dataset.engine.sources import existing_folder
from ms2torch.dataset.engine.text_files import entries_of, lines_of
from ms2torch.dataset.readers.catalogues import (
    Catalogue,
    Entry,
    choice,
    files_in,
    folders_in,
    parts,
)

__all__ = [
    "CMUArcticDataset", "GTZANDataset", "LJSpeechDataset", "LibriTTSDataset",
    "SpeechCommandsDataset", "TedliumDataset", "YesNoDataset",
]  # fmt: skip

_SPEAKERS = "aew ahw aup awb axb bdl clb eey fem gka jmk ksp ljm lnh rms rxr slp slt"
_LIBRI_PARTS = (
    "dev-clean dev-other test-clean test-other train-clean-100 train-clean-360 train-other-500"
)
#: The fault-filtered partition of GTZAN: the numbers of each genre's clips, in each part.
_GTZAN_PARTS = {
    "blues": {"train": "29-49 73-97", "valid": "0-11 50-60", "test": "12-28 61-72 98-99"},
    "classical": {
        "train": "30-33 43-48 50-67 80-99",
        "valid": "0-10 68-76",
        "test": "11-29 34-41 49 77-79",
    },
    "country": {
        "train": "19-26 28-29 65-99",
        "valid": "0-7 9-18 27 41-42 45 49",
        "test": "30-40 43-44 46-48 50-51 53-64",
    },
    "disco": {
        "train": "5 15-20 22-37 39-45 47 49 53-54 56-57 59 61 70 73-74 89",
        "valid": "0 2-4 6-14 46 48 52 67-68 72 75 90 95",
        "test": "1 21 58 62-66 69 76-88 91-94 96-97 99",
    },
    "hiphop": {
        "train": "2-25 28-29 31-38 41-42 55-61 77-80",
        "valid": "81-98",
        "test": "0 26-27 30 40 43-45 51-54 62-75 99",
    },
    "jazz": {"train": "0-1 11-24 41 47-72", "valid": "2-10 25-32", "test": "73-99"},
    "metal": {
        "train": "2-3 5 21 24 35 46-57 59-66 69 71-72 79-80 84 86 89-99",
        "valid": "0-1 6-11 16-20 36-37 68 76-77 81-82",
        "test": "12-15 22-23 25-33 38-39 67 70 73-75 78 83 85 87-88",
    },
    "pop": {
        "train": "2-9 11-12 16-20 23-29 31-36 38-42 44 46 49-50 80 97-99",
        "valid": "10 53 55 58-62 81 83-86",
        "test": "0-1 13-14 43 63-66 69-79 82 88-96",
    },
    "reggae": {
        "train": "0-2 4 6 9 11-12 14-32 42-45 49-51 54-60 63 69",
        "valid": "61-62 70 72 74 76-78 85 92-99",
        "test": "34-40 46-48 52-53 64-68 71 79 82-84 87-90",
    },
    "rock": {
        "train": "0-9 16-26 57-70 91-99",
        "valid": "38 49-56 71-85",
        "test": "10-15 27-37 39-48 86-90",
    },
}
_SPHERE_HEADER = 1024


def _scaled(samples: np.ndarray, channels: int) -> np.ndarray:
    return np.ascontiguousarray(samples.reshape(-1, channels).T / np.float32(32767), np.float32)


class _Recordings(Catalogue, AudioBaseDataset):
    """An entry has the recording, and then the columns that follow the sample rate."""

    _rate_type: type = np.int32
    _notes: dict[str, Any]

    def __init__(
        self,
        dataset_dir: str,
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

    @property
    def _kinds(self) -> dict[str, Any]:  # type: ignore[override]
        return {"waveform": None} | self._notes

    def _column_names(self) -> list[str]:
        return ["waveform", "sample_rate", *self._notes]

    def _listen(self, recording: Any) -> tuple[np.ndarray, int]:
        with wave.open(recording) as file:
            if file.getsampwidth() != 2:
                raise ValueError(f"its samples have {8 * file.getsampwidth()} bits, not 16.")
            samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
            if len(samples) < file.getnframes() * file.getnchannels():
                raise ValueError("the file is cut short.")
            return _scaled(samples, file.getnchannels()), file.getframerate()

    def _read_row(self, index: int) -> list[Any]:
        recording, *notes = self._entries[index]
        waveform, rate = self._listen(recording)
        columns = map(np.array, notes, self._notes.values())
        return [waveform, np.array(rate, self._rate_type), *columns]


class _SplitRecordings(_Recordings):
    #: The values of `usage`, its default first.
    _usages = "all train valid test"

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
        super().__init__(
            dataset_dir, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        )
        self.usage = choice(self, "usage", usage, self._usages)


class YesNoDataset(_Recordings):
    _notes = {"label": np.int32}  # noqa: RUF012

    def _list(self) -> Iterator[Entry]:
        for path in files_in(self.dataset_dir, ".wav"):
            yield path, [int(word) for word in Path(path).stem.split("_")]


class LJSpeechDataset(_Recordings):
    _notes = {"transcription": str, "normalized_transcription": str}  # noqa: RUF012

    def _list(self) -> Iterator[Entry]:
        for _, line in lines_of(self._in("metadata.csv")):
            name, written, spoken = line.split("|")
            yield self._in("wavs", f"{name}.wav"), written, spoken


class CMUArcticDataset(_Recordings):
    _rate_type = np.uint32
    _notes = {"transcript": str, "utterance_id": str}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: str,
        name: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        )
        self.name = choice(self, "name", name, _SPEAKERS)

    def _list(self) -> Iterator[Entry]:
        speaker = f"cmu_us_{self.name}_arctic"
        for _, line in entries_of(self._in(speaker, "etc", "txt.done.data")):
            head, transcript, *_ = line.split('"')
            name = head.strip("( ")
            yield self._in(speaker, "wav", f"{name}.wav"), transcript, name.rpartition("_")[2]


class GTZANDataset(_SplitRecordings):
    _rate_type = np.uint32
    _notes = {"label": str}  # noqa: RUF012

    def _list(self) -> Iterator[Entry]:
        for genre, spans in _GTZAN_PARTS.items():
            paths = files_in(self._in(genre), ".wav") if os.path.isdir(self._in(genre)) else []
            if self.usage != "all":
                ends = [[*map(int, span.split("-"))] for span in spans[self.usage].split()]
                names = {f"{genre}.{i:05}" for e in ends for i in range(e[0], e[-1] + 1)}
                paths = [path for path in paths if Path(path).stem in names]
            yield from ((path, genre) for path in paths)


class LibriTTSDataset(_SplitRecordings):
    _usages = f"all {_LIBRI_PARTS}"
    _rate_type = np.uint32
    _notes = {  # noqa: RUF012
        "original_text": str,
        "normalized_text": str,
        "speaker_id": np.uint32,
        "chapter_id": np.uint32,
        "utterance_id": str,
    }

    def _list(self) -> Iterator[Entry]:
        for part in parts(self.usage, _LIBRI_PARTS):
            for listing in sorted(Path(self._in(part)).glob("*/*/[!.]*.trans.tsv")):
                for _, line in lines_of(str(listing)):
                    name, written, spoken = line.split("\t", 2)
                    speaker, chapter, _, _ = name.split("_")
                    path = str(listing.with_name(f"{name}.wav"))
                    yield path, written, spoken, int(speaker), int(chapter), name


class SpeechCommandsDataset(_SplitRecordings):
    _notes = {"label": str, "speaker_id": str, "utterance_number": np.int32}  # noqa: RUF012

    def _listed(self, part: str) -> set[str]:
        listing = self._in("testing_list.txt" if part == "test" else "validation_list.txt")
        return {os.path.normpath(self._in(name)) for _, name in entries_of(listing)}

    def _list(self) -> Iterator[Entry]:
        if self.usage in ("test", "valid"):
            paths = self._listed(self.usage)
        else:
            words = [f for f in folders_in(self.dataset_dir) if not f.endswith("_noise_")]
            paths = {path for word in words for path in files_in(word, ".wav")}
        if self.usage == "train":
            paths -= self._listed("test") | self._listed("valid")
        for path in sorted(paths):
            speaker, number = Path(path).stem.split("_nohash_")
            yield path, Path(path).parent.name, speaker, int(number)


class TedliumDataset(_Recordings):
    """A waveform is the stretch of the talk that its line names. MindSpore gives zeros."""

    _notes = dict.fromkeys(("transcript", "talk_id", "speaker_id", "identifier"), str)

    def __init__(
        self,
        dataset_dir: str,
        release: str,
        usage: str | None = None,
        extensions: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
    ) -> None:
        super().__init__(
            dataset_dir, num_samples, num_parallel_workers, shuffle, sampler, num_shards, shard_id
        )
        self.release = choice(self, "release", release, "release1 release2 release3")
        usages = "all" if self.release == "release3" else "all train test dev"
        self.usage = choice(self, "usage", usage, usages)
        self.extensions = choice(self, "extensions", extensions, ".sph")

    def _list(self) -> list[Entry]:
        rows = []
        for part in parts(self.usage, "data" if self.release == "release3" else "train test dev"):
            for listing in files_in(self._in(part, "stm"), ".stm"):
                for place, (_, line) in enumerate(lines_of(listing)):
                    talk, _, speaker, start, end, mark, text = line.split(" ", 6)
                    stretch = self._in(part, "sph", f"{talk}.sph"), float(start), float(end)
                    # MindSpore's order: by the line's number as text, and then by the talk.
                    rows.append((str(place), talk, part, (stretch, text, talk, speaker, mark)))
        return [row[-1] for row in sorted(rows)]

    def _listen(self, recording: Any) -> tuple[np.ndarray, int]:
        path, start, end = recording
        with open(path, "rb") as file:
            header = dict(re.findall(rb"(\w+) -\w+ (\S+)", file.read(_SPHERE_HEADER)))
        if header.get(b"sample_coding", b"pcm") != b"pcm" or b"sample_rate" not in header:
            raise ValueError("it is not a SPHERE file of plain 16-bit samples.")
        rate, channels = int(header[b"sample_rate"]), int(header.get(b"channel_count", 1))
        first, last = int(start * rate), int(end * rate)
        kind = "<i2" if header.get(b"sample_byte_format") == b"01" else ">i2"
        offset = _SPHERE_HEADER + 2 * channels * first
        samples = np.fromfile(path, kind, channels * max(last - first, 0), offset=offset)
        return _scaled(samples, channels), rate
