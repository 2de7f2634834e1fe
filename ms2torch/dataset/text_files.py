"""Reading text files as people save them: with a byte order mark, any line ending, blank lines."""

from collections.abc import Iterator

from ms2torch.dataset.rows import PipelineError


def all_lines(path: str) -> Iterator[str]:
    """Every line, ending in "\\n" if it ends at all."""
    try:
        with open(path, encoding="utf-8-sig") as source:
            yield from source
    except UnicodeDecodeError as error:
        raise PipelineError(
            f"{path} is not UTF-8 text ({error.reason}).\n  Save the file as UTF-8."
        ) from None


def lines_of(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    for number, line in enumerate(all_lines(path), 1):
        if line.strip():
            yield number, line.removesuffix("\n")
