"""Reading text files as people save them: with a byte order mark, any line ending, blank lines."""

import io
from collections.abc import Iterator

from ms2torch.dataset.rows import PipelineError


def all_lines(path: str) -> Iterator[str]:
    """Every line, ending in "\\n" if it ends at all.

    A CR with no LF after it belongs to its line, unless the file has no LF at all.
    """
    try:
        with open(path, encoding="utf-8-sig", newline="\n") as source:
            for number, line in enumerate(source):
                if number or line.endswith("\n"):
                    yield line[:-2] + "\n" if line.endswith("\r\n") else line
                else:
                    yield from io.StringIO(line, newline=None)
    except UnicodeDecodeError as error:
        raise PipelineError(
            f"{path} is not UTF-8 text ({error.reason}).\n  Save the file as UTF-8."
        ) from None


def lines_of(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not empty, each with its number."""
    for number, line in enumerate(all_lines(path), 1):
        if line != "\n":
            yield number, line.removesuffix("\n")


def entries_of(path: str) -> Iterator[tuple[int, str]]:
    """The same for a list, in which spaces round an entry mean nothing."""
    return ((number, line.strip()) for number, line in lines_of(path) if line.strip())
