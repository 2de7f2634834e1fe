"""SentencePiece: training a model, and tokenizing with one."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.dataset.libraries import sentencepiece
from ms2torch.dataset.text.base import FilePath, TextTensorOperation
from ms2torch.dataset.text.vocabularies import texts_of
from ops_map.signatures import NonNegativeInt

if TYPE_CHECKING:
    from ms2torch.dataset.engine.pipeline import Dataset

__all__ = [
    "SPieceTokenizerLoadType", "SPieceTokenizerOutType", "SentencePieceModel",
    "SentencePieceTokenizer", "SentencePieceVocab",
]  # fmt: skip


class SentencePieceModel(IntEnum):
    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerLoadType(IntEnum):
    FILE = 0
    MODEL = 1


class SPieceTokenizerOutType(IntEnum):
    STRING = 0
    INT = 1


class SentencePieceVocab:
    def __init__(self, model: bytes = b"") -> None:
        #: SentencePiece's own serialized form.
        self.model = model

    @classmethod
    def _trained(
        cls,
        source: dict[str, object],
        size: int,
        coverage: float,
        kind: SentencePieceModel,
        params: dict[str, str],
    ) -> "SentencePieceVocab":
        name, model = cls.__name__, io.BytesIO()
        options = argument(name, "params", params, dict) | {
            "vocab_size": argument(name, "vocab_size", size, NonNegativeInt),
            "character_coverage": argument(name, "character_coverage", coverage, float),
            "model_type": argument(name, "model_type", kind, SentencePieceModel).name,
            "minloglevel": 1,
        }
        for taken in ("input", "model_prefix"):
            options.pop(taken, None)
        try:
            sentencepiece.SentencePieceTrainer.train(model_writer=model, **options, **source)
        except (OSError, ValueError) as error:
            raise located(RuntimeError, f"{name}: {error}") from error
        return cls(model.getvalue())

    @classmethod
    def from_dataset(
        cls,
        dataset: "Dataset",
        col_names: Sequence[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, str],
    ) -> "SentencePieceVocab":
        # Read first, since the trainer would hide an error of the pipeline's.
        source: dict[str, object] = {"sentence_iterator": iter(list(texts_of(dataset, col_names)))}
        return cls._trained(source, vocab_size, character_coverage, model_type, params)

    @classmethod
    def from_file(
        cls,
        file_path: Sequence[FilePath],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, str],
    ) -> "SentencePieceVocab":
        paths = [str(path) for path in argument(cls.__name__, "file_path", file_path, list)]
        return cls._trained({"input": paths}, vocab_size, character_coverage, model_type, params)

    @classmethod
    def save_model(cls, vocab: "SentencePieceVocab", path: FilePath, filename: str) -> None:
        model = argument(cls.__name__, "vocab", vocab, SentencePieceVocab).model
        try:
            Path(path, filename).write_bytes(model)
        except OSError as error:
            raise located(RuntimeError, f"the model cannot be saved: {error}.") from error


@dataclass(eq=False)
class SentencePieceTokenizer(TextTensorOperation):
    """`mode` is a vocabulary, or the file of a model."""

    mode: FilePath | SentencePieceVocab
    out_type: SPieceTokenizerOutType

    _processor = None

    def _apply(self, text: np.ndarray) -> np.ndarray:
        if self._processor is None:
            try:
                mode = self.mode
                model = (
                    mode.model if isinstance(mode, SentencePieceVocab) else Path(mode).read_bytes()
                )
            except OSError as error:
                raise RuntimeError(f"SentencePieceTokenizer: {error}.") from error
            self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        sentence = self._text(text, 0).item()
        if self.out_type == SPieceTokenizerOutType.INT:
            return np.array(self._processor.encode(sentence, out_type=int), np.int32)
        return np.array(self._processor.encode(sentence, out_type=str), str)
