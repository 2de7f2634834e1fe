"""Finding a project's Python source, and parsing it as Python does."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ms2torch.release.project import SKIPPED

#: No program is this large, and parsing takes a hundred times its size in memory.
LARGEST = 8 << 20
#: IPython's own lines, such as `%time f()` or `files = !ls`.
MAGIC = re.compile(r"^(\s*)(?:[\w, ]+=\s*)?[%!](?!=)[a-zA-Z%].*$", re.MULTILINE)


class Source(NamedTuple):
    path: Path
    #: For a notebook, the cell's number from 1.
    cell: int | None
    tree: ast.Module | None
    #: Why there is no tree, and the line of the fault.
    fault: str = ""
    line: int = 0


def files_in(path: Path, follows_links: bool = False) -> Iterator[Path]:
    """Every file outside hidden folders and virtual environments, in a fixed order.

    With `follows_links`, so is each of a linked folder that holds Python source, and is not one of
    the folders above it. Any other linked folder is given as a file is.
    """
    if not path.is_dir():
        yield path
    for folder, below, names in os.walk(path, followlinks=follows_links):
        links = [name for name in below if follows_links and not _is_entered(Path(folder, name))]
        names += links
        below[:] = sorted(
            name
            for name in below
            if not (name.startswith(".") or name in SKIPPED or name in links)
            and not any(Path(folder, name, mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        )
        yield from (Path(folder, name) for name in sorted(names))


def _is_entered(folder: Path) -> bool:
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    is_loop = any(parent.resolve().is_relative_to(target) for parent in folder.absolute().parents)
    return not is_loop and any(target.glob("*.py"))


def _parsed(path: Path, cell: int | None, text: str | bytes) -> Source:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Source(path, cell, ast.parse(text))
    except SyntaxError as error:
        return Source(path, cell, None, error.msg, error.lineno or 0)
    except (ValueError, RecursionError, MemoryError) as error:
        return Source(path, cell, None, str(error) or "it is nested too deeply")


def is_python(cell: dict[str, Any]) -> bool:
    text = "".join(cell["source"])
    is_other_language = text.startswith("%%") and not text.startswith(("%%time", "%%capture"))
    return cell["cell_type"] == "code" and not is_other_language


def _cells(path: Path, data: bytes) -> list[Source]:
    found = []
    for number, cell in enumerate(json.loads(data)["cells"], 1):
        if is_python(cell):
            found.append(_parsed(path, number, MAGIC.sub(r"\1pass", "".join(cell["source"]))))
    return found


def sources_of(path: Path) -> list[Source]:
    """A file's source, or each of a notebook's cells."""
    is_notebook = path.suffix.lower() == ".ipynb"
    try:
        if not is_notebook and path.stat().st_size > LARGEST:
            return [Source(path, None, None, f"it is larger than {LARGEST >> 20} MiB")]
        data = path.read_bytes()
        return _cells(path, data) if is_notebook else [_parsed(path, None, data)]
    except OSError as error:
        return [Source(path, None, None, error.strerror or str(error))]
    except (ValueError, KeyError, TypeError, RecursionError):
        return [Source(path, None, None, "it is no notebook of format 4")]
