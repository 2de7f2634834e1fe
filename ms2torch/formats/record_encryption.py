"""Encrypted MindRecord files: counted blocks of a checkpoint's cipher, the mode, and a mark."""

import contextlib
import io
import os
import tempfile
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ms2torch.formats import ckpt_encryption
from ms2torch.formats.files import Damaged

#: A program's own cipher is given the file to read, its size, the file to write, and the key.
Mode = str | Callable[[IO[bytes], int, IO[bytes], str], Any]
_BUILT_IN, _CUSTOM, _MARK = "AES-GCM", "UDF-ENC", b"ENCRYPT"
_TRAILER = len(_BUILT_IN) + len(_MARK)


@dataclass
class _Settings:
    key: str | None = field(default=None, repr=False)
    encrypting: Mode = _BUILT_IN
    decrypting: Mode | None = None


settings = _Settings()


def set_enc_key(enc_key: str | None) -> None:
    if enc_key is not None and (not isinstance(enc_key, str) or len(enc_key) not in (16, 24, 32)):
        raise ValueError("set_enc_key: a key is text of 16, 24 or 32 characters, or None.")
    settings.key = enc_key


def _checked(mode: Mode) -> Mode:
    if not callable(mode) and mode != _BUILT_IN:
        raise ValueError(f"a MindRecord cipher is '{_BUILT_IN}' or a function, not {mode!r}.")
    return mode


def set_enc_mode(enc_mode: Mode = "AES-GCM") -> None:
    settings.encrypting = _checked(enc_mode)


def set_dec_mode(dec_mode: Mode | None = "AES-GCM") -> None:
    settings.decrypting = None if dec_mode is None else _checked(dec_mode)


def encrypt(plain: Path, target: Path) -> None:
    assert settings.key is not None
    mode = settings.encrypting
    with plain.open("rb") as source, target.open("wb") as sink:
        if callable(mode):
            mode(source, plain.stat().st_size, sink, settings.key)
        else:
            key = ckpt_encryption.Key(settings.key.encode(), mode)
            while block := source.read(ckpt_encryption.BLOCK_BYTES):
                text = b"".join(ckpt_encryption.encrypted([block], key))
                sink.write(len(text).to_bytes(4, "big") + text)
        sink.write(bytes(4) + (_CUSTOM if callable(mode) else mode).encode() + _MARK)


def _decrypt(source: IO[bytes], size: int, sink: IO[bytes], stored_mode: bytes) -> None:
    assert settings.key is not None
    mode = settings.decrypting
    if stored_mode != (_CUSTOM if callable(mode) else _BUILT_IN).encode():
        raise Damaged("it was encrypted in another mode; call set_dec_mode")
    if callable(mode):
        mode(source, size - len(_MARK), sink, settings.key)
        return
    key = ckpt_encryption.Key(settings.key.encode(), _BUILT_IN)
    while length := int.from_bytes(source.read(4), "big"):
        if length > size - source.tell():
            raise Damaged("it is cut short")
        sink.write(ckpt_encryption.decrypted(io.BytesIO(source.read(length)), length, key).read())


class Readable:
    """A file, or its plain text in a private temporary file that lasts as long as this object."""

    def __init__(self, path: Path) -> None:
        self.path, size = path, path.stat().st_size
        with path.open("rb") as source:
            source.seek(max(size - _TRAILER, 0))
            trailer = source.read()
            if trailer.endswith(_MARK) != (settings.key is not None):
                state = "is not" if settings.key else "is"
                raise RuntimeError(
                    f"'{path}' {state} encrypted.\n"
                    "  Call mindrecord.set_enc_key with its key, or with None for a plain file."
                )
            if settings.key is None:
                return
            source.seek(0)
            handle, name = tempfile.mkstemp(prefix="ms2torch-")
            self.path = Path(name)
            weakref.finalize(self, _remove, name, os.getpid())
            with open(handle, "wb") as sink:
                try:
                    _decrypt(source, size, sink, trailer.removesuffix(_MARK))
                except Damaged as error:
                    raise RuntimeError(f"'{path}' cannot be decrypted: {error}.") from None

    def __deepcopy__(self, memo: dict[int, object]) -> "Readable":
        return self


def _remove(name: str, owner: int) -> None:
    """A worker process leaves the file to its parent."""
    if os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.remove(name)
