"""Reading text files as people save them: with a byte order mark, any line ending, blank lines."""

import codecs
from collections.abc import Iterator

from ms2torch.dataset.rows import PipelineError


def _encoding(path: str) -> str:
    with open(path, "rb") as source:
        start = source.read(2)
    return "utf-16" if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def all_lines(path: str) -> Iterator[str]:
    """Every line, ending in "\\n" if it ends at all."""
    with open(path, encoding=_encoding(path), errors="surrogateescape") as source:
        for number, line in enumerate(source, 1):
            try:
                is_text = b"\0" not in line.encode()
            except UnicodeEncodeError:
                is_text = False
            if not is_text:
                raise PipelineError(
                    f"line {number} of {path} is not UTF-8 text.\n  Save the file as UTF-8."
                )
            yield line


def lines_of(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    for number, line in enumerate(all_lines(path), 1):
        if line.strip():
            yield number, line.removesuffix("\n")
