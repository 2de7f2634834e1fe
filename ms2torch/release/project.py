"""Which files make up the project that a path belongs to.

Only names and contents count, never dates or history, so every copy of a project gives the same.
"""

import collections
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

REQUIREMENTS = re.compile(
    r"requirements.*\.txt|setup\.(py|cfg)|pyproject\.toml|environment\.ya?ml", re.IGNORECASE
)
README = re.compile(r"readme([-_.][\w-]+)*", re.IGNORECASE)
SOURCES = (".py", ".ipynb")
SKIPPED = ("__pycache__", "node_modules", "site-packages")

#: Of a larger project, the files nearest to its root are read.
_MOST_FILES, _MOST_ENTRIES = 600, 50_000
#: A folder with more entries than this holds data. So does one with no source and many folders.
_CROWDED, _MANY_FOLDERS = 5000, 200
_MANY_PROJECTS = 10
#: A larger file is generated, or is a notebook full of pictures.
_LARGEST = {".ipynb": 8 << 20, "": 1 << 19}


def _is_shared(folder: Path) -> bool:
    """Whether unrelated programs are kept there side by side."""
    shared = (os.path.expanduser("~"), tempfile.gettempdir(), folder.anchor)
    return str(folder) in map(os.path.realpath, shared)


def folders_above(path: Path) -> list[Path]:
    """Its own folder first, and then outward to the top of its repository."""
    found: list[Path] = []
    for folder in [path] * path.is_dir() + list(path.parents):
        if found and _is_shared(folder):
            break
        found.append(folder)
        if (folder / ".git").exists() or _is_shared(folder):
            break
    return found


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scan:
            found = list(itertools.islice(scan, _CROWDED + 1))
    except OSError:
        return []
    return sorted(found, key=lambda entry: entry.name) if len(found) <= _CROWDED else []


def files_named(pattern: re.Pattern[str], folder: Path) -> list[Path]:
    return [Path(e.path) for e in _entries(folder) if pattern.fullmatch(e.name) and e.is_file()]


def root_of(path: Path) -> Path:
    """The nearest folder with a README or requirements, or else the path's own."""
    above = folders_above(path)
    for inner, folder in zip([above[0], *above], above, strict=False):
        if files_named(README, folder) or files_named(REQUIREMENTS, folder):
            return folder
        if inner != folder and _is_collection(folder):
            return inner
    return above[0]


def _is_collection(folder: Path) -> bool:
    """Whether it only holds many projects."""
    entries = [entry for entry in _entries(folder) if not entry.name.startswith(".")]
    has_source = any(entry.name.endswith(SOURCES) for entry in entries)
    return not has_source and sum(entry.is_dir() for entry in entries) >= _MANY_PROJECTS


def _sources_below(root: Path) -> Iterator[Path]:
    waiting, seen = collections.deque([root]), 0
    while waiting and seen < _MOST_ENTRIES:
        entries = _entries(waiting.popleft())
        seen += len(entries)
        if any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
            continue
        entries = [e for e in entries if not e.name.startswith(".") and e.name not in SKIPPED]
        files = [Path(e.path) for e in entries if e.name.endswith(SOURCES) and e.is_file()]
        folders = [Path(e.path) for e in entries if e.is_dir(follow_symlinks=False)]
        waiting += folders if files or len(folders) <= _MANY_FOLDERS else []
        yield from files


def _imported_beside(script: Path) -> Iterator[Path]:
    for name in re.findall(r"^[ \t]*(?:from|import) +(\w+)", text_of(script), re.MULTILINE):
        yield script.with_name(f"{name}.py")
        yield from _sources_below(script.with_name(name))


def sources_of(path: Path, root: Path) -> list[Path]:
    """In a shared folder, a script's project is the script and what it imports from there."""
    named = [path] * path.is_file()
    found = _sources_below(root)
    if _is_shared(root):
        found = _imported_beside(path) if named else iter([])
    return list(dict.fromkeys([*itertools.islice(found, _MOST_FILES), *named]))


def text_of(path: Path) -> str:
    """What cannot be read is no evidence. Only ASCII is looked for, so no encoding matters."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST.get(path.suffix, _LARGEST[""]):
            return ""
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def cells_of(notebook: Path, kind: str) -> str:
    """The text of its code or its markdown."""
    try:
        cells = json.loads(text_of(notebook))["cells"]
        return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == kind)
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""
