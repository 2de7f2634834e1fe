"""`--explain`: the table of what the compiler did, which ends a run."""

import atexit
import sys
from collections import Counter

from ms2torch.capture.programs import Program
from ms2torch.capture.reasons import Reason
from ms2torch.core.errors import Line
from ms2torch.options import options

_roots: dict[str, list["Account"]] = {}


class Account:
    """What has been done with one root."""

    def __init__(self, title: str, programs: dict[bool, Program]) -> None:
        self.title = title
        #: The unfused and the fused program. Children that are built alike share them.
        self.programs = programs
        #: Why its own code runs uncompiled and its children are roots, once they do.
        self.split_by: Reason | None = None
        self.not_fused_for: str | None = None
        self.ran_eagerly = self.ran_in_blocks = False
        if options.explain:
            _roots.setdefault(title, []).append(self)


def _row(title: str, roots: list[Account]) -> list[str]:
    programs = list({id(p): p for root in roots for p in root.programs.values()}.values())
    events: Counter[tuple[str, Line | None]] = Counter()
    for root in roots:
        if root.split_by is not None:
            events[f"break: {root.split_by.words}", root.split_by.line] = 1
        if root.ran_eagerly:
            events["too small to gain from a graph, so run eagerly", None] = 1
        if root.ran_in_blocks:
            events["fused block by block, since it repeats one", None] = 1
        if root.not_fused_for is not None:
            events[f"not fused: {root.not_fused_for}", None] = 1
    for program in programs:
        for fault in program.log.faults if program.fused else ():
            events[f"unfused from call {fault.call}: {fault.what}", None] = 1
        events.update((f"recompiled: {why.words}", why.line) for why in program.recompiles)
    notes = [
        words + (f" ({count} times)" if count > 1 else "") + (f"\n  at {line}" if line else "")
        for (words, line), count in events.items()
    ]
    # A graph that is fused later is traced again for that, but is still one graph.
    fused = sum(program.graphs for program in programs if program.fused)
    graphs = max(fused, sum(program.graphs for program in programs) - fused)
    return [
        title if len(roots) == 1 else f"{title} ({len(roots)})",
        str(graphs),
        "yes" if fused else "no",
        f"{sum(program.seconds for program in programs):.1f} s",
        "\n".join(notes),
    ]


def take_rows() -> list[list[str]]:
    """One row for each class of Cell, or function, that was a root. They are then forgotten."""
    rows = [_row(title, roots) for title, roots in _roots.items()]
    _roots.clear()
    return rows


@atexit.register
def _print_table() -> None:
    if not options.explain:
        return
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    rows = take_rows()
    if not rows:
        console.print("ms2torch captured nothing: no Cell ran in graph mode, and no jit function.")
        return
    headings = ("Cell", "graphs", "fused", "compiling", "breaks and recompiles")
    table = Table(*[Column(heading, overflow="fold") for heading in headings], box=SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    with console.capture() as text:
        console.print("What ms2torch compiled:", table)
    print("\n".join(line.rstrip() for line in text.get().splitlines()), file=sys.stderr)
