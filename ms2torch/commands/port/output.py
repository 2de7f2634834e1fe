"""The folder that a port is written to. Nothing that was edited there is lost."""

import hashlib
import itertools
import json
import os
import shutil
from pathlib import Path

from ms2torch.formats.files import replacing

#: Has the digest of each file as it was written.
_RECORD = ".ms2torch-port.json"


def _digest(data: bytes | Path) -> str:
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    total = hashlib.sha256()
    with data.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


class Output:
    def __init__(self, source: Path, folder: Path, force: bool) -> None:
        inner, outer = folder.resolve(), source.resolve()
        if inner.is_relative_to(outer) or outer.is_relative_to(inner):
            raise ValueError(
                f"'{folder}' and '{source}' lie in one another.\n"
                "  Choose a folder outside the source."
            )
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"'{folder}' is not a folder.")
        if folder.exists() and any(folder.iterdir()) and not force:
            raise ValueError(
                f"'{folder}' is not empty.\n  Choose another folder, or pass --force to overwrite."
            )
        self._folder, record = folder, folder / _RECORD
        try:
            self._written = dict(json.loads(record.read_bytes()))
        except (OSError, ValueError, TypeError):  # Then every file that differs is kept.
            self._written = {}
        #: Where each edited file was moved to.
        self.kept: list[Path] = []

    def _cleared(self, name: Path, digest: str) -> Path:
        """Never through a link, which may lead back into the source."""
        path = self._folder / name
        if not path.parent.resolve().is_relative_to(self._folder.resolve()):
            raise ValueError(f"'{path.parent}' leads out of '{self._folder}'.\n  Remove that link.")
        path.parent.mkdir(parents=True, exist_ok=True)
        ours = digest, self._written.get(name.as_posix())
        if not path.is_symlink() and path.exists() and (path.is_dir() or _digest(path) not in ours):
            copies = (path.with_name(f"{path.name}.edited{n or ''}") for n in itertools.count())
            self.kept.append(path.rename(next(c for c in copies if not os.path.lexists(c))))
        path.unlink(missing_ok=True)
        self._written[name.as_posix()] = digest
        return path

    def write(self, name: Path, data: bytes | Path, mode: int | None = None) -> None:
        path = self._cleared(name, _digest(data))
        if isinstance(data, Path):
            shutil.copy(data, path)
            return
        with replacing(path) as draft:
            draft.write_bytes(data)
        if mode is not None:
            path.chmod(mode & 0o777 | 0o200)

    def link(self, name: Path, target: str) -> None:
        self._cleared(name, "").symlink_to(target)

    def close(self) -> None:
        with replacing(self._folder / _RECORD) as draft:
            draft.write_text(json.dumps(self._written, indent=0, sort_keys=True), encoding="utf-8")
