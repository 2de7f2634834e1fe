"""`ms2torch port`: a project's files, the support module and the summary."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import libcst as cst

from ms2torch.commands.check import projects as checking
from ms2torch.commands.check.libraries import Libraries, imports_of
from ms2torch.commands.check.sources import LARGEST, files_in
from ms2torch.commands.port import files, selecting
from ms2torch.commands.port.definitions import Definition
from ms2torch.commands.port.helpers import packaging
from ms2torch.commands.port.helpers.support import MODULE, Support, words_of
from ms2torch.commands.port.notebooks import Notebook
from ms2torch.commands.port.outline import Imported, Project
from ms2torch.commands.port.output import Output
from ms2torch.commands.port.proof import observing
from ms2torch.commands.port.specializing import Specializer
from ms2torch.commands.port.walking import MARK
from ms2torch.options import options

_MARKED = re.compile(re.escape(MARK.encode()) + rb"(.* is not translated\..*?)\s*$")
#: MindSpore's own kits, which may not be installed here.
_FAMILY = re.compile(
    r"mind(armour|audio|cv|face|flow|formers|insight|nlp|ocr|one|pet|pose|quantum|rl|vision|yolo)"
    r"|mindspore_\w+"
)
_PLACES = 3
_STILL = "Still imported, and built on MindSpore, so port these too"
SUMMARY = "PORTING.md"
_REQUIREMENTS = Path("requirements.txt")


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
    #: The links that lead out of the project, and the copies of files that had been edited.
    links: list[str] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    #: Those that the port still imports, and that are built on MindSpore.
    libraries: list[str] = field(default_factory=list)
    marks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: Counter[str] = field(default_factory=Counter)

    @property
    def root(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent

    def write_summary(self, proof: str = "Nothing: `--verify` was not given.") -> None:
        left = [f"- {text} ({', '.join(places)})" for text, places in sorted(self.marks.items())]
        left += [f"- {name} was copied as it is: {why}." for name, why in self.unread.items()]
        left += [f"- {_STILL}: {', '.join(self.libraries)}."] * bool(self.libraries)
        parts = [
            f"# Ported from MindSpore {self.api}",
            f"`ms2torch port` wrote this project. What PyTorch lacks is in `{MODULE}`.",
            "## What is left",
            "\n".join(left) or "Nothing is marked.",
            *["## Notes"] * bool(self.notes),
            "\n".join(f"- {text}" for text in sorted(self.notes)),
            "## What was proved",
            proof.replace("\n  ", "\n- "),
        ]
        output = Output(self.source, self.output, force=True)
        output.write(Path(SUMMARY), ("\n\n".join(filter(None, parts)) + "\n").encode())
        output.close()
        self.kept += output.kept

    def __str__(self) -> str:
        lines = ["Copied as they are:"] * bool(self.unread)
        lines += [f"  {name}: {reason}" for name, reason in self.unread.items()]
        listed: dict[str, list[Any]] = {"Linked, not copied:": self.links}
        listed |= {"Edits kept in:": self.kept, f"{_STILL}:": self.libraries}
        for title, rows in listed.items():
            lines += [title] * bool(rows) + [f"  {row}" for row in rows]
        lines += [f"Marked with {MARK.strip('#: ')}; these raise if they are reached:"] * bool(
            self.marks
        )
        for text, places in sorted(self.marks.items(), key=lambda pair: (-len(pair[1]), pair[0])):
            more = f" and {len(places) - _PLACES} more" * (len(places) > _PLACES)
            lines += [f"  {len(places):4}  {text}", f"        {', '.join(places[:_PLACES])}{more}"]
        lines += ["Notes:"] * bool(self.notes)
        lines += [f"  {count:4}  {text}" for text, count in sorted(self.notes.items())]
        lines += [
            f"Read as MindSpore {self.api}: {self.evidence}.",
            f"Ported {self.changed} files and copied {self.copied} to {self.output}; "
            f"{sum(map(len, self.marks.values()))} places are marked.",
        ]
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)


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


def _libraries(root: Path, sources: dict[Path, files.Source]) -> list[str]:
    imported = {name for found in sources.values() for name in imports_of(found.scope.node)}
    own = {part.removesuffix(".py") for path in sources for part in path.parts}
    roots = {name.partition(".")[0] for name in imported} - own - {root.resolve().name}
    installed = Libraries(root)
    return sorted(name for name in roots if _FAMILY.fullmatch(name) or installed.holds(name))


def _read(done: Port, names: list[Path]) -> tuple[dict[Path, files.Source], dict[Path, Notebook]]:
    sources, notebooks = {}, {}
    for name in names:
        path, suffix = done.root / name, name.suffix.lower()
        if suffix not in (".py", ".ipynb") or not path.is_file():
            continue
        try:
            if suffix == ".ipynb":
                notebooks[name] = Notebook(path.read_bytes())
            size = len(notebooks[name].code) if name in notebooks else path.stat().st_size
            if size > LARGEST:
                done.unread[str(name)] = f"it is larger than {LARGEST >> 20} MiB"
                continue
            sources[name] = files.read(
                notebooks[name].code if name in notebooks else path.read_bytes()
            )
        except (SyntaxError, ValueError, RecursionError) as error:
            done.unread[str(name)] = f"it does not parse: {error}"
    return sources, notebooks


def _link(done: Port, name: Path, output: Output) -> None:
    """One that leads to a place in the project leads to that of the port."""
    path = done.root / name
    target = Path(os.path.realpath(path))
    if target.is_relative_to(done.root.resolve()):
        inside = target.relative_to(done.root.resolve())
        output.link(name, os.path.relpath(inside, name.parent))
    else:
        output.link(name, str(target))
        done.links.append(f"{name} -> {target}")


def _requirements(own: bytes, needed: list[str]) -> bytes:
    """The project's own lines, less MindSpore, and then what the port adds."""
    lines = {line: re.split(rb"[^\w.-]", line.strip().lower())[0] for line in own.splitlines()}
    kept = [line for line, name in lines.items() if not re.match(rb"mindspore(-|_|$)", name)]
    # The builds of OpenCV exclude one another.
    present = {name.partition(b"-python")[0] for name in lines.values()}
    new = [n.encode() for n in needed if n.lower().encode().partition(b"-python")[0] not in present]
    return b"\n".join([*kept, *new, b""])


def port(
    source: Path,
    folder: Path,
    api: str | None,
    force: bool,
    observe: str | None = None,
    only: str | None = None,
) -> Port:
    if not source.exists():
        raise ValueError(f"'{source}' does not exist.")
    output = Output(source, folder, force)
    report = checking.check(source, api)
    if not report.files:
        unread = [f"\n  {f.file}:{f.line}: {f.message}" for f in report.findings]
        raise ValueError(f"no MindSpore code was found in '{source}'.{''.join(unread)}")
    options.update(api=report.api)
    done = Port(source, folder, report.api, report.evidence)
    paths = files_in(source, follows_links=True)
    names = [path.relative_to(done.root) for path in paths if path.is_file() or path.is_symlink()]
    for taken in {name.parts[0].removesuffix(".py") for name in names} & {MODULE, SUMMARY}:
        raise ValueError(f"'{source}' has a {taken}, and the port needs that name.")
    sources, notebooks = _read(done, names)
    chosen = None if only is None else selecting.select(only, done.root.resolve().name, sources)
    scripts = {name: sources[name].data for name in chosen or sources if name not in notebooks}
    seen, unseen = (
        observing.observe(done.root, scripts, observe, done.api) if observe else ({}, set())
    )
    done.is_package = _is_package(done.root, sources)
    if chosen is not None:
        sources, names = {name: files.read(data) for name, data in chosen.items()}, list(chosen)
    done.libraries = _libraries(done.root, sources)
    done.project = project = Project([found.scope for found in sources.values()])
    major, minor = report.api.split(".")[:2]
    specializer = Specializer((int(major), int(minor)), unseen)
    support = Support(specializer.is_old, project.has_halves and not specializer.is_old("to_float"))
    needs: list[Definition] = []
    for name in names:
        path, data = done.root / name, None
        if name in sources:
            is_script = len(name.parts) == 1 and b"__main__" in sources[name].data
            is_script |= name in notebooks
            home = "." * len(name.parts) * (done.is_package and not is_script) + MODULE
            tools = done.project, specializer, support, home, seen.get(name, {})
            try:
                ported = files.port(sources[name], *tools)
            except (cst.ParserSyntaxError, SyntaxError, RecursionError) as error:
                done.unread[str(name)] = f"it cannot be rewritten: {str(error).splitlines()[0]}"
            else:
                needs += ported.needs
                done.notes += ported.notes
                data = None if ported.data == sources[name].data and not only else ported.data
        if data is not None:
            done.changed += 1
            for number, line in enumerate(data.splitlines(), 1):
                if found := _MARKED.search(line):
                    place = str(name) if name in notebooks else f"{name}:{number}"
                    done.marks[found[1].decode(errors="replace")].append(place)
            data = notebooks[name].with_code(data) if name in notebooks else data
            output.write(name, data, path.stat().st_mode)
        elif name == _REQUIREMENTS:
            continue
        elif path.is_symlink() and name not in sources:
            _link(done, name, output)
        else:
            done.copied += 1
            output.write(name, path)
    texts = {}
    if needs:
        words = set().union(*[words_of(found.scope.node) for found in sources.values()])
        texts = packaging.files_of(support, needs, words | done.project.methods)
        for file, text in texts.items():
            output.write(Path(MODULE, file), text.encode())
    listed = done.root / _REQUIREMENTS
    own = listed.read_bytes() if _REQUIREMENTS in names else b""
    output.write(_REQUIREMENTS, _requirements(own, packaging.requirements(texts)))
    output.close()
    done.kept = output.kept
    done.write_summary()
    return done
