"""Rebuilds `ms2torch/compat/catalog.json`: every module and name of every release of MindSpore.

    python -m tests.long catalog REPOSITORY [WHEEL ...]

REPOSITORY is a git repository of MindSpore, with its tags to 2.6. Give a wheel of each later
release. The source is parsed, and never run.
"""

import ast
import collections
import gc
import json
import sys
import zipfile
from pathlib import Path

from ms2torch.compat.catalog import TABLE, is_compiled
from tests.long.release_names import DEFINITIONS, Package, tagged

TAGS = "1.3.0 1.4.0 1.5.2 1.6.2 1.7.1 1.8.1 1.9.0 1.10.1 2.0.0 2.1.1 2.2.0 2.2.14 "
TAGS += "2.3.1 2.4.0 2.4.10 2.5.0 2.6.0"
FOREIGN = {*sys.stdlib_module_names, "numpy"}


def zipped(wheel):
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            if path.startswith("mindspore/") and path.endswith(".py"):
                yield path, archive.read(path)


class Release(Package):
    """A place is a module and a name in it. With no name it is the module itself."""

    def links(self, module):
        """Each name's place, if it only stands for something else, and otherwise its kind."""
        found = {}
        for name, value in list(self.names(module).items()):
            if isinstance(value, ast.ClassDef):
                found[name] = self._kind_of_class(module, value)
            else:
                found[name] = "function" if isinstance(value, DEFINITIONS) else value or "value"
        for node in self.statements(module):
            if isinstance(node, ast.Import):
                roots = {a.name.partition(".")[0] for a in node.names if not a.asname}
                found = {root: (root, None) for root in roots} | found
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Name):
                for name in [target.id for target in node.targets if isinstance(target, ast.Name)]:
                    if found.get(name) == "value" and node.value.id in found.keys() - {name}:
                        found[name] = module, node.value.id
        return {name: link for name, link in found.items() if not name.startswith("__")}

    def _kind_of_class(self, module, node, depth=0):
        for base in [ast.unparse(base).rpartition(".")[2] for base in node.bases]:
            if base.startswith("Primitive") or base.endswith("Prim_"):
                return "primitive"
            if base.endswith(("Error", "Exception")):
                return "error"
            parent = self.definition(module, base)
            is_known = isinstance(parent, ast.ClassDef) and depth < 4
            if is_known and (kind := self._kind_of_class(module, parent, depth + 1)) != "class":
                return kind
        return "class"

    def homes(self):
        """For each place, the place and the kind of its definition."""
        links = {module: self.links(module) for module in self.sources}

        def follow(module, name, seen=()):
            if module.partition(".")[0] != "mindspore":
                return (module, name), "foreign"
            link = links.get(module, {}).get(name)
            if isinstance(link, str):
                return (module, name), link
            if link and link not in seen:
                return follow(*link, (*seen, link))
            if name is None or f"{module}.{name}" in self.sources:
                return (f"{module}.{name}" if name else module, None), "module"
            return (module, name), "compiled" if is_compiled(module.partition(".")[2]) else "value"

        return {(module, name): follow(module, name) for module in links for name in links[module]}


def merged(releases):
    """Given the newest first. A name that has gone follows one of its other spellings that has
    stayed, since definitions move between files."""
    modules, homes = set(), {}
    for release in releases:
        modules |= release.sources.keys()
        spellings = collections.defaultdict(list)
        for place, home in release.homes().items():
            spellings[home].append(place)
        for home, places in spellings.items():
            kept = sorted((p for p in places if p in homes), key=lambda p: (len(p[0]), p))
            for place in places:
                alike = [p for p in kept if p[1] == place[1]] or kept
                homes.setdefault(place, homes[alike[0]] if alike else home)
    return modules, homes


def short(module):
    return module.partition(".")[2]


def rows(modules, homes):
    table = {short(module): collections.defaultdict(list) for module in sorted(modules)}
    for (module, name), ((source, own), kind) in sorted(homes.items()):
        row = table[short(module)]
        if kind == "foreign":
            if source.partition(".")[0] in FOREIGN:
                row["foreign"].append(f"{name}={source}" + (f":{own}" if own else ""))
        elif kind == "module":
            if source != f"{module}.{name}":
                row["module"].append(f"{name}={short(source)}")
        elif (source, own) == (module, name):
            row[kind].append(name)
        else:
            row[f".{short(source)}"].append(name if name == own else f"{name}={own}")
    return {module: {k: " ".join(v) for k, v in row.items()} for module, row in table.items()}


def main(repository, *wheels):
    gc.disable()  # It would spend most of the time walking syntax trees.
    files = {tag: tagged(repository, f"refs/tags/v{tag}") for tag in TAGS.split()}
    files |= {Path(wheel).name.split("-")[1]: zipped(wheel) for wheel in wheels}
    order = sorted(files, key=lambda version: [*map(int, version.split("."))], reverse=True)

    def releases():
        for version in order:
            gc.collect()
            yield Release(row for row in files[version] if is_module(row[0]))

    table = rows(*merged(releases()))
    lines = [f"{json.dumps(module)}: {json.dumps(row)}" for module, row in table.items()]
    head = '{"rebuild with": "python -m tests.long catalog", "modules": {\n'
    TABLE.write_text(head + ",\n".join(lines) + "\n}}\n")


def is_module(path):
    """Before 1.6 the package's folder also holds the C++ source, with scripts in it."""
    parts = path.removesuffix(".py").split("/")
    return all(map(str.isidentifier, parts)) and parts[1] not in (
        "lite",
        "ccsrc",
        "core",
        "include",
        "lib",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
