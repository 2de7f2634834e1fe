"""Encrypted checkpoints: a series of blocks, each a header and up to 64 MiB of cipher text."""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from ms2torch.formats.files import Damaged, from_extra

BLOCK_BYTES = 64 << 20

_MAGIC = {
    "AES-GCM": b"\xd8\x5e\x3a\x7f",
    "AES-CBC": b"\xd9\x5e\x3a\x7f",
    "SM4-CBC": b"\xda\x5e\x3a\x7f",
}
_MODES = {magic: mode for mode, magic in _MAGIC.items()}
#: The length of all that follows it in the block, the IV's length, the IV, the text's length.
_HEADER = struct.Struct("<II16sI")
_TAG_BYTES = 16
_WRONG_KEY = "the key or the mode is wrong, or the file was changed"


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)
    mode: str

    def __post_init__(self) -> None:
        if self.mode not in _MAGIC:
            raise ValueError(f"{self.mode!r} is not a cipher mode.\nPass {', '.join(_MAGIC)}.")
        sizes = (16,) if self.mode == "SM4-CBC" else (16, 24, 32)
        if len(self.secret) not in sizes:
            raise ValueError(
                f"the key has {len(self.secret)} bytes.\n"
                f"{self.mode} needs {' or '.join(map(str, sizes))}."
            )
        from_extra("cryptography")

    def cipher(self, iv: bytes) -> Any:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        algorithm = algorithms.SM4 if self.mode == "SM4-CBC" else algorithms.AES
        return Cipher(algorithm(self.secret), modes.GCM(iv) if self.is_gcm else modes.CBC(iv))

    @property
    def is_gcm(self) -> bool:
        return self.mode == "AES-GCM"


def _padding() -> Any:
    from cryptography.hazmat.primitives.padding import PKCS7

    return PKCS7(128)


def _through(context: Any, data: bytes | bytearray) -> bytes:
    return context.update(data) + context.finalize()


def _encrypt(plain: bytearray, key: Key) -> Iterator[bytes]:
    iv = os.urandom(16)
    encryptor = key.cipher(iv[:12] if key.is_gcm else iv).encryptor()
    text = _through(encryptor, plain if key.is_gcm else _through(_padding().padder(), plain))
    yield _MAGIC[key.mode] + (encryptor.tag if key.is_gcm else b"")
    yield _HEADER.pack(_HEADER.size - 4 + len(text), len(iv), iv, len(text))
    yield text


def encrypted(pieces: Iterable[bytes | memoryview], key: Key) -> Iterator[bytes]:
    block = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            room = BLOCK_BYTES - len(block)
            block += rest[:room]
            rest = rest[room:]
            if len(block) == BLOCK_BYTES:
                yield from _encrypt(block, key)
                block.clear()
    if block:
        yield from _encrypt(block, key)


def _decrypt(text: bytes, iv: bytes, tag: bytes, key: Key) -> bytes:
    from cryptography.exceptions import InvalidTag

    if not key.is_gcm:
        try:
            return _through(_padding().unpadder(), _through(key.cipher(iv).decryptor(), text))
        except ValueError:
            raise Damaged(_WRONG_KEY) from None
    # The nonce is 12 bytes of the IV in some releases and all 16 in others. The tag tells which.
    for nonce in (iv[:12], iv):
        decryptor = key.cipher(nonce).decryptor()
        plain = decryptor.update(text)
        try:
            return plain + decryptor.finalize_with_tag(tag) if tag else plain
        except InvalidTag:
            continue
    raise Damaged(_WRONG_KEY)


def _read_header(file: BinaryIO) -> tuple[bytes, bytes, int]:
    """A block's tag, IV and length. Early releases write no tag, so try without, then with."""
    start = file.tell()
    for tag_bytes in (0, _TAG_BYTES):
        file.seek(start)
        tag, header = file.read(tag_bytes), file.read(_HEADER.size)
        if len(header) == _HEADER.size:
            total, iv_length, iv, length = _HEADER.unpack(header)
            if iv_length == len(iv) and total == _HEADER.size - 4 + length:
                return tag, iv, length
    raise Damaged("the header of an encrypted block is cut short or damaged")


def _blocks(file: BinaryIO, size: int, key: Key) -> Iterator[bytes]:
    while magic := file.read(4):
        if magic == b"crc_" and size - file.tell() == 13:
            return  # Given a key and crc_check, MindSpore appends a checksum of nothing.
        if magic not in _MODES:
            raise Damaged("it has bytes that are not an encrypted block")
        # Early releases mark every mode as AES-GCM.
        if _MODES[magic] not in (key.mode, "AES-GCM"):
            raise Damaged(f"it is encrypted with {_MODES[magic]}, but dec_mode is {key.mode}")
        tag, iv, length = _read_header(file)
        if length > size - file.tell():
            raise Damaged(f"it is cut short inside an encrypted block of {length} bytes")
        yield _decrypt(file.read(length), iv, tag, key)


class _Plain(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks = blocks
        self.rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        count = min(len(buffer), len(self.rest))
        buffer[:count] = self.rest[:count]
        self.rest = self.rest[count:]
        return count


def decrypted(file: BinaryIO, size: int, key: Key) -> BinaryIO:
    """The plain text of `file`, which has `size` bytes, as a stream."""
    return io.BufferedReader(_Plain(_blocks(file, size, key)))
