"""`ms2torch port`: a project's files, the support module and the summary."""

import os
import re
import shutil
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import libcst as cst

from ms2torch.commands.check import projects as checking
from ms2torch.commands.check.sources import LARGEST, files_in
from ms2torch.commands.port import files
from ms2torch.commands.port.definitions import Definition
from ms2torch.commands.port.outline import Imported, Project
from ms2torch.commands.port.specializing import Specializer
from ms2torch.commands.port.support import MODULE, Support
from ms2torch.commands.port.walking import MARK
from ms2torch.formats.files import replacing
from ms2torch.options import options

_MARKED = re.compile(re.escape(MARK.encode()) + rb"(.* is not translated\..*?)\s*$")
_PLACES = 3


@dataclass
class Port:
    source: Path
    output: Path
    api: str
    evidence: str
    #: Whether the folder is imported by its own name, and not as a folder of scripts.
    is_package: bool = False
    project: Project = field(default_factory=lambda: Project([]))
    changed: int = 0
    copied: int = 0
    unread: dict[str, str] = field(default_factory=dict)
    marks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: Counter[str] = field(default_factory=Counter)

    @property
    def root(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent

    def __str__(self) -> str:
        lines = ["Copied as they are:"] * bool(self.unread)
        lines += [f"  {name}: {reason}" for name, reason in self.unread.items()]
        lines += [f"Marked with {MARK.strip('#: ')}; these raise if they are reached:"] * bool(
            self.marks
        )
        for text, places in sorted(self.marks.items(), key=lambda pair: (-len(pair[1]), pair[0])):
            more = f" and {len(places) - _PLACES} more" * (len(places) > _PLACES)
            lines += [f"  {len(places):4}  {text}", f"        {', '.join(places[:_PLACES])}{more}"]
        lines += ["Notes:"] + [f"  {count:4}  {text}" for text, count in sorted(self.notes.items())]
        lines += [
            "        A torch module starts in training mode, and a Cell does not. Call .eval().",
            f"Read as MindSpore {self.api}: {self.evidence}.",
            f"Ported {self.changed} files and copied {self.copied} to {self.output}; "
            f"{sum(map(len, self.marks.values()))} places are marked.",
        ]
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


def _check_places(source: Path, output: Path, force: bool) -> None:
    if not source.exists():
        raise ValueError(f"'{source}' does not exist.")
    inner, outer = output.resolve(), source.resolve()
    if inner.is_relative_to(outer) or outer.is_relative_to(inner):
        raise ValueError(
            f"'{output}' and '{source}' lie in one another.\n  Choose a folder outside the source."
        )
    if output.exists() and not output.is_dir():
        raise ValueError(f"'{output}' is not a folder.")
    if output.exists() and any(output.iterdir()) and not force:
        raise ValueError(
            f"'{output}' is not empty.\n  Choose another folder, or pass --force to overwrite."
        )


def _is_package(root: Path, sources: dict[Path, files.Source]) -> bool:
    """It has an `__init__.py`, and no file imports one of its parts by the bare name."""
    parts = {path.parts[0].removesuffix(".py") for path in sources} - {root.resolve().name}
    imports = [
        v
        for s in sources.values()
        for vs in s.scope.names.values()
        for v in vs
        if isinstance(v, Imported)
    ]
    folders = {part for part in parts if (root / part).is_dir()}
    roots = {found.name.partition(".")[0] for found in imports}
    return Path("__init__.py") in sources and not roots & folders


def _write(path: Path, output: Path, data: bytes | Path) -> None:
    """Never through a link, which may lead back into the source."""
    if not path.parent.resolve().is_relative_to(output.resolve()):
        raise ValueError(f"'{path.parent}' leads out of '{output}'.\n  Remove that link.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(data, Path) or path.is_symlink():
        path.unlink(missing_ok=True)
    if isinstance(data, Path):
        shutil.copy(data, path, follow_symlinks=False)
    else:
        with replacing(path) as draft:
            draft.write_bytes(data)


def port(source: Path, output: Path, api: str | None, force: bool) -> Port:
    _check_places(source, output, force)
    report = checking.check(source, api)
    if not report.files:
        unread = [f"\n  {f.file}:{f.line}: {f.message}" for f in report.findings]
        raise ValueError(f"no MindSpore code was found in '{source}'.{''.join(unread)}")
    options.update(api=report.api)
    done = Port(source, output, report.api, report.evidence)
    names = [path.relative_to(done.root) for path in files_in(source) if path.is_file()]
    if Path(f"{MODULE}.py") in names:
        raise ValueError(f"'{source}' has a {MODULE}.py, and the port needs that name.")
    sources = {}
    for name in names:
        path = done.root / name
        if name.suffix.lower() == ".ipynb":
            done.unread[str(name)] = "export a notebook as a script to port it"
        elif name.suffix.lower() == ".py" and path.stat().st_size > LARGEST:
            done.unread[str(name)] = f"it is larger than {LARGEST >> 20} MiB"
        elif name.suffix.lower() == ".py":
            try:
                sources[name] = files.read(path.read_bytes())
            except (SyntaxError, ValueError, RecursionError) as error:
                done.unread[str(name)] = f"it does not parse: {error}"
    done.is_package = _is_package(done.root, sources)
    done.project = Project([found.scope for found in sources.values()])
    major, minor = report.api.split(".")[:2]
    specializer = Specializer((int(major), int(minor)))
    support = Support(specializer.is_old)
    needs: list[Definition] = []
    output.mkdir(parents=True, exist_ok=True)
    for name in names:
        data: bytes | Path = done.root / name
        if name in sources:
            is_script = len(name.parts) == 1 and b"__main__" in sources[name].data
            home = "." * len(name.parts) * (done.is_package and not is_script) + MODULE
            try:
                ported = files.port(sources[name], done.project, specializer, support, home)
            except (cst.ParserSyntaxError, SyntaxError, RecursionError) as error:
                done.unread[str(name)] = f"it cannot be rewritten: {str(error).splitlines()[0]}"
            else:
                needs += ported.needs
                done.notes += ported.notes
                data = data if ported.data == sources[name].data else ported.data
        _write(output / name, output, data)
        done.copied += isinstance(data, Path)
        if isinstance(data, bytes):
            done.changed += 1
            os.chmod(output / name, (done.root / name).stat().st_mode & 0o777 | 0o200)
            for number, line in enumerate(data.splitlines(), 1):
                if found := _MARKED.search(line):
                    done.marks[found[1].decode(errors="replace")].append(f"{name}:{number}")
    if specializer.is_old("int_division"):
        done.notes[
            "/ of two integer tensors gave integers in this release, and gives floats now."
        ] = 1
    if needs:
        _write(output / f"{MODULE}.py", output, support.source(needs).encode())
    return done
