"""Tensors that are still in their files, so that a large file is converted a piece at a time."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from ms2torch.formats.weights import Value, raw_bytes

_PIECE_BYTES = 32 << 20


class Stored(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]
    #: Gives its bytes in row-major order, in pieces.
    pieces: Any

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def reshape(self, shape: tuple[int, ...]) -> "Stored":
        return self._replace(shape=tuple(shape))

    def load(self) -> torch.Tensor:
        data, end = np.empty(self.nbytes, np.uint8), 0
        for piece in self.pieces():
            data[end : (end := end + len(piece))] = np.frombuffer(piece, np.uint8)
        flat = torch.from_numpy(data).view(self.dtype) if end else torch.empty(0, dtype=self.dtype)
        return flat.reshape(self.shape)


Lazy: TypeAlias = dict[str, Value | Stored]


def in_file(path: Path, extents: list[tuple[int, int]], dtype: Any, shape: Any) -> Stored:
    """Each extent is an offset and a length."""

    def pieces() -> Iterator[bytes]:
        with path.open("rb") as file:
            for offset, length in extents:
                file.seek(offset)
                for start in range(0, length, _PIECE_BYTES):
                    if len(data := file.read(size := min(_PIECE_BYTES, length - start))) < size:
                        raise ValueError(f"'{path}' is cut short, or changed while it was read.")
                    yield data

    return Stored(dtype, tuple(shape), pieces)


def as_stored(value: torch.Tensor | Stored) -> Stored:
    if isinstance(value, Stored):
        return value
    return Stored(value.dtype, tuple(value.shape), lambda: [raw_bytes(value)])


def loaded(value: Value | Stored) -> Value:
    return value.load() if isinstance(value, Stored) else value
