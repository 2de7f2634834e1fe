"""Functions that are defined by a table of their signatures, since torch has each as it is."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ops_map.namesakes import namesake

_ROW = re.compile(r"(\w+)\((.*)\)(?: = ([\w.]+))?")
_DEFAULTS = {name: getattr(mstype, name) for name in ("int64", "float32", "float64")}


class Row(NamedTuple):
    name: str
    parameters: str
    #: What the row is a spelling of, if that has another name.
    source: str | None

    @property
    def names(self) -> tuple[list[str], list[str]]:
        """The parameters that are passed on by position, and those that are passed by name."""
        parts = [part.strip() for part in re.sub(r"\(.*?\)", "", self.parameters).split(",")]
        parts = [part for part in parts if part]
        required = next((i for i, part in enumerate(parts) if part == "*" or "=" in part), None)
        rest = [] if required is None else parts[required:]
        return parts[:required], [part.partition("=")[0] for part in rest if part != "*"]


def rows(table: str) -> Iterator[Row]:
    """Rows end at a semicolon or with their line: `name(parameters)`, then perhaps `= source`."""
    for text in re.split(r";|(?<!,)\n", table):
        if match := _ROW.fullmatch(" ".join(text.split())):
            yield Row(*match.groups())
        elif text.strip():
            raise ValueError(f"{text!r} is no row of a table.")


def evaluate(source: str, scope: dict[str, Any]) -> None:
    """Run definitions as the module's own, with dtypes at hand for their defaults."""
    made = dict(_DEFAULTS)
    exec(compile(source, scope["__file__"], "exec"), scope, made)
    scope.update({name: value for name, value in made.items() if name not in _DEFAULTS})


def define(
    scope: dict[str, Any], table: str, *, home: str = "", view: bool = False, creates: bool = False
) -> list[str]:
    """Add the table's functions to a module, and give their names. Each calls its namesake in
    `torch.<home>`, or else its source in `torch`."""
    scope["call"], sources, found = call, [], list(rows(table))
    for row in found:
        positional, keywords = row.names
        path = row.source or f"{home}.{row.name}".lstrip(".")
        scope[f"_{row.name}"] = namesake(path, keywords, view=view, creates=creates)
        sources.append(
            f"def {row.name}({row.parameters}):\n"
            f"    given = ({', '.join(positional + keywords)},)\n"
            f"    return call(_{row.name}, given[0], given[1:])\n"
        )
    evaluate("".join(sources), scope)
    return [row.name for row in found]
