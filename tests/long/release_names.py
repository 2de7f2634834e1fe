"""Rebuilds `ms2torch/release/names.json`: the releases that have each of MindSpore's names.

    python -m tests.long release-names REPOSITORY [SITE_PACKAGES ...]

REPOSITORY is a git repository of MindSpore with its tags. A release that has no tag there is read
from the `site-packages` folder of an installation. The source is parsed, and never run.
"""

import ast
import collections
import gc
import json
import re
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

from ms2torch.release.names import RELEASES, TABLE

#: MindSpore's own machinery, and the modules that its build writes, which no tag has.
INTERNAL = re.compile(
    r"\.(_(?!checkparam\b)\w+|auto_generate|manually_defined|version|default_config|\w+_pb2)\b"
)
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


def tagged(repository, tag):
    """The package's Python files at a tag, by their paths from `mindspore` on."""
    git = ["git", "-C", repository]
    listing = subprocess.check_output([*git, "ls-tree", "-r", tag, "mindspore"], text=True)
    blobs = {row.split("\t")[1]: row.split()[2] for row in listing.splitlines()}
    start = "mindspore/python/" if "mindspore/python/mindspore/__init__.py" in blobs else ""
    paths = [path for path in blobs if path.startswith(start) and path.endswith(".py")]
    wanted = "\n".join(blobs[path] for path in paths).encode()
    data, place = subprocess.check_output([*git, "cat-file", "--batch"], input=wanted), 0
    for path in paths:
        end = data.index(b"\n", place)
        size = int(data[place:end].split()[2])
        yield path.removeprefix(start), data[end + 1 : end + 1 + size]
        place = end + size + 2


def installed(folder):
    for path in Path(folder, "mindspore").rglob("*.py"):
        yield path.relative_to(folder).as_posix(), path.read_bytes()


def top_level(nodes):
    for node in nodes:
        yield node
        if isinstance(node, (ast.If, ast.Try)):
            yield from top_level([*node.body, *node.orelse])


class Package:
    """What each module of one release binds."""

    def __init__(self, files):
        self.sources, self.packages = {}, set()
        for path, source in files:
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            self.sources[module] = source
            self.packages |= {module} if path.endswith("__init__.py") else set()
        self.statements, self.bound = cache(self._statements), {}

    def _statements(self, module):
        with warnings.catch_warnings(action="ignore"):
            return list(top_level(ast.parse(self.sources.get(module, "")).body))

    def _imported(self, module, node):
        parts = module.split(".") + ["__init__"] * (module in self.packages)
        base = parts[: -node.level] if node.level else []
        return ".".join(base + [node.module] * bool(node.module))

    def names(self, module):
        """Each name's definition, or the (module, name) that it is imported from, or None."""
        if module not in self.bound:
            found = self.bound[module] = {}
            for node in self.statements(module):
                if isinstance(node, DEFINITIONS):
                    found[node.name] = node
                elif isinstance(node, ast.Assign):
                    targets = [part for target in node.targets for part in ast.walk(target)]
                    stored = [t for t in targets if isinstance(getattr(t, "ctx", 0), ast.Store)]
                    found |= {t.id: None for t in stored if isinstance(t, ast.Name)}
                elif isinstance(node, ast.Import):
                    found |= {a.asname: (a.name, None) for a in node.names if a.asname}
                elif isinstance(node, ast.ImportFrom):
                    source = self._imported(module, node)
                    for alias in node.names:
                        names = self.exported(source) if alias.name == "*" else [alias.name]
                        found |= {alias.asname or name: (source, name) for name in names}
        return self.bound[module]

    def exported(self, module):
        """What `import *` takes."""
        parts = [
            part
            for node in self.statements(module)
            if isinstance(node, (ast.Assign, ast.AugAssign, ast.Expr))
            and any(name.id == "__all__" for name in filter(is_name, ast.walk(node)))
            for part in ast.walk(node)
        ]
        is_literal = all(part.id == "__all__" for part in filter(is_name, parts))
        listed = [p.value for p in parts if isinstance(p, ast.Constant) and type(p.value) is str]
        if parts and is_literal:
            return listed
        return listed + [name for name in self.names(module) if not name.startswith("_")]

    def definition(self, module, name):
        found, seen = (module, name), set()
        while isinstance(found, tuple) and found not in seen:
            seen.add(found)
            found = self.names(found[0]).get(found[1])
        return found

    def entries(self):
        """Each dotted name, its keywords if they are known, and whether it is deprecated."""
        for module in sorted(self.sources):
            if not INTERNAL.search(module):
                own = [n for n in self.statements(module) if isinstance(n, ast.ClassDef)]
                yield module, None, len(own) > 2 and 2 * sum(map(is_deprecated, own)) > len(own)
                for name, value in list(self.names(module).items()):
                    is_foreign = isinstance(value, tuple) and not value[0].startswith("mindspore")
                    found = self.definition(module, name)
                    is_internal = INTERNAL.search(f".{name}") and not isinstance(found, DEFINITIONS)
                    if not (is_foreign or is_internal):
                        yield f"{module}.{name}", keywords_of(found), is_deprecated(found)


def is_name(node):
    return isinstance(node, ast.Name)


def function_of(definition):
    if isinstance(definition, ast.ClassDef):
        return next((n for n in definition.body if getattr(n, "name", "") == "__init__"), None)
    return definition if isinstance(definition, ast.FunctionDef) else None


def keywords_of(definition):
    """None if they are not known, or if it may take others."""
    function = function_of(definition)
    if function is None or function.args.kwarg or function.args.vararg:
        return None
    return {arg.arg for arg in function.args.args + function.args.kwonlyargs} - {"self"}


def is_deprecated(definition):
    """By a decorator, or by a warning that every call gives."""
    nodes = [n for n in (definition, function_of(definition)) if isinstance(n, DEFINITIONS)]
    marks = [mark for node in nodes for mark in node.decorator_list]
    marks += [n.value for node in nodes for n in node.body if isinstance(n, ast.Expr)]
    calls = [mark for mark in marks if not isinstance(mark, ast.Constant)]
    return any("deprecated" in ast.unparse(call) for call in calls)


def spans(packages):
    """For each name, and each `name(keyword`: its first and last release, and the last in which it
    was not deprecated. A keyword is taken to be there wherever the signature is not known."""
    keywords, outdated = collections.defaultdict(dict), collections.defaultdict(set)
    for place, package in enumerate(packages):
        for name, known, deprecated in package.entries():
            keywords[name][place] = known
            outdated[name] |= {place} if deprecated else set()
    for name, by_place in keywords.items():
        first, last = min(by_place), max(by_place)
        yield name, (first, last, max(by_place.keys() - outdated[name], default=first))
        for keyword in set().union(*filter(None, by_place.values())):
            places = [p for p, known in by_place.items() if known is None or keyword in known]
            if (places[0], places[-1]) != (first, last):
                yield f"{name}({keyword}", (places[0], places[-1], places[-1])


def main(repository, *folders):
    gc.disable()  # It would spend most of the time walking syntax trees.
    sources = {}
    for folder in folders:
        version = next(Path(folder).glob("mindspore-*.dist-info")).name.split("-")[1]
        sources[tuple(map(int, version.split(".")[:2]))] = installed(folder)
    packages = (
        Package(sources.get(release) or tagged(repository, "refs/tags/v{}.{}.0".format(*release)))
        for release in RELEASES
    )
    everywhere = (0, len(RELEASES) - 1, len(RELEASES) - 1)
    table = collections.defaultdict(lambda: collections.defaultdict(list))
    for name, span in sorted(spans(packages)):
        if span != everywhere:
            owner, _, last = name.removeprefix("mindspore").rpartition(".")
            table[owner[1:]][" ".join("{}.{}".format(*RELEASES[p]) for p in span)].append(last)
    rows = [
        f"{json.dumps(owner)}: {json.dumps({k: ' '.join(v) for k, v in by_span.items()})}"
        for owner, by_span in table.items()
    ]
    head = '{"rebuild with": "python -m tests.long release-names", "modules": {\n'
    TABLE.write_text(head + ",\n".join(rows) + "\n}}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
