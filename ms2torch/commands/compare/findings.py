"""What a comparison found, as data and as text. This does not import torch."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ms2torch.formats.files import replacing

SAME, DIFFERENT, NOT_COMPARED = "same", "DIFFERENT", "not compared"
_RANK = {SAME: 0, NOT_COMPARED: 1, DIFFERENT: 2}
#: The terminal shows this many rows of one call, the worst first.
_SHOWN = 12


class Element(NamedTuple):
    position: list[int]
    first: str
    second: str


@dataclass
class Row:
    """One value of one Cell or function, over all of its calls."""

    target: str
    value: str
    verdict: str
    #: The worst error, as a share of the value's own scale.
    error: float = 0.0
    note: str = ""
    calls: int = 1
    worst: list[Element] = field(default_factory=list)


@dataclass
class Layer:
    """One Cell in the call that was observed, with the errors of its output and its gradient."""

    path: str
    kind: str
    depth: int
    forward: float | None = None
    backward: float | None = None
    differs: bool = False


@dataclass
class Place:
    path: str
    kind: str
    #: forward or backward.
    direction: str
    #: What differs there, and how.
    what: str
    line: str = ""
    primitive: str = ""

    def __str__(self) -> str:
        name = f"{self.path} ({self.kind})" if self.path else self.kind
        lines = [f"First difference: {name}, {self.direction}", self.what]
        lines += [f"at {self.line}"] * bool(self.line)
        lines += [f"primitive: {self.primitive}"] * bool(self.primitive)
        return "\n  ".join(lines)


@dataclass
class Gain:
    """What the second side gained for one Cell or function. Times are seconds for one call."""

    target: str
    first: float
    second: float
    compiling: float = 0.0
    graphs: int = 0
    breaks: int = 0
    #: Each side's peak memory in bytes, on an accelerator.
    memory: list[int] = field(default_factory=list)

    @property
    def pays_from(self) -> int | None:
        """The number of calls that make up for compiling."""
        saved = self.first - self.second
        return max(math.ceil(self.compiling / saved), 1) if saved > 0 else None


@dataclass(repr=False)
class Comparison:
    """True when something was compared, and all of it agreed."""

    rows: list[Row] = field(default_factory=list)
    sides: tuple[str, str] = ("eager", "compiled")
    first_difference: Place | None = None
    layers: list[Layer] = field(default_factory=list)
    gains: list[Gain] = field(default_factory=list)
    #: Why the comparison is incomplete, if it is.
    failure: str = ""
    repro: str = ""
    #: An accelerator took part, and so was kept from using TF32.
    tf32_off: bool = False
    #: The sides cannot share their draws, so dropout was switched off on both.
    dropout_off: bool = False

    def __post_init__(self) -> None:
        self._places = {(row.target, row.value): i for i, row in enumerate(self.rows)}

    def add(self, new: Row) -> None:
        place = self._places.setdefault((new.target, new.value), len(self.rows))
        if place == len(self.rows):
            self.rows.append(new)
        else:
            old = self.rows[place]
            worse = max(old, new, key=lambda row: (_RANK[row.verdict], row.error))
            self.rows[place] = replace(worse, calls=old.calls + new.calls)

    def join(self, other: "Comparison") -> None:
        """Take in what another process found."""
        for row in other.rows:
            self.add(row)
        self.gains += other.gains
        if self.first_difference is None and (other.first_difference or not self.layers):
            self.first_difference, self.layers = other.first_difference, other.layers
        self.sides, self.repro = other.sides, self.repro or other.repro
        self.failure = self.failure or other.failure
        self.tf32_off |= other.tf32_off

    @property
    def status(self) -> int:
        """0 same, 1 different, 2 nothing compared or the program failed."""
        verdicts = {row.verdict for row in self.rows}
        return 2 if self.failure else 1 if DIFFERENT in verdicts else 0 if SAME in verdicts else 2

    def __bool__(self) -> bool:
        return self.status == 0

    def value_table(self, most: int | None = None) -> list[list[str]]:
        table = [["call", "value", "calls", "worst error", "verdict"]]
        for target in dict.fromkeys(row.target for row in self.rows):
            rows = [row for row in self.rows if row.target == target]
            ranked = sorted(
                rows, key=lambda r: (-_RANK[r.verdict], "output" not in r.value, -r.error)
            )
            hidden = ranked[most:] if most else []
            for row in ranked[:most]:
                error = "" if row.verdict == NOT_COMPARED else f"{row.error:.1e}"
                verdict = f"{row.verdict}: {row.note}" if row.note else row.verdict
                table.append([target, row.value, str(row.calls), error, verdict])
            if hidden:
                wrong = sum(row.verdict == DIFFERENT for row in hidden)
                error = f"{max(row.error for row in hidden):.1e}"
                verdict = f"{wrong} {DIFFERENT}" if wrong else hidden[0].verdict
                table.append([target, f"{len(hidden)} more", "", error, verdict])
        return table

    def gain_table(self) -> list[list[str]]:
        table = [["call", *self.sides, "compile time", "pays from call", "graphs", "breaks"]]
        has_memory = any(gain.memory for gain in self.gains)
        table[0] += ["peak memory"] * has_memory
        for gain in self.gains:
            times = [f"{seconds * 1e3:,.2f} ms" for seconds in (gain.first, gain.second)]
            pays = f"{gain.pays_from:,}" if gain.pays_from else "never"
            memory = " and ".join(f"{size / 2**20:,.0f} MiB" for size in gain.memory)
            compiled = [f"{gain.compiling:.1f} s", pays, str(gain.graphs), str(gain.breaks)]
            table.append([gain.target, *times, *compiled, *[memory] * has_memory])
        return table

    def conclusion(self) -> str:
        verdicts = [row.verdict for row in self.rows]
        left = verdicts.count(NOT_COMPARED)
        compared, both = len(verdicts) - left, " and ".join(self.sides)
        both = both if both.startswith("ms2torch") else both[0].upper() + both[1:]
        if not compared:
            cause = self.rows[0].note if self.rows else "no Cell or gradient function was called"
            return f"Nothing was compared: {cause}."
        off = " and ".join(["TF32"] * self.tf32_off + ["dropout"] * self.dropout_off)
        how = f", with {off} off" if off else ""
        if DIFFERENT in verdicts:
            return f"{both} differ in {verdicts.count(DIFFERENT)} of {compared} values{how}."
        rest = f"; {left} more were not compared" if left else ""
        return f"{both} agree on all {compared} values{how}{rest}."

    def __repr__(self) -> str:
        tables = [t for t in (self.value_table(_SHOWN), self.gain_table()) if len(t) > 1]
        repro = self.repro and f"To see it again: python {self.repro}"
        ending = [str(self.first_difference or ""), repro, self.conclusion(), self.failure]
        return "\n\n".join([*map(_aligned, tables), "\n".join(filter(None, ending))])

    def _repr_html_(self) -> str:
        from ms2torch.commands.compare.page import fragment

        return fragment(self)

    def save(self, path: str | Path) -> None:
        """Write a report: one offline page if `path` ends in .html, and otherwise JSON."""
        from ms2torch.commands.compare.page import page

        data = {"version": 1, "status": self.status, **asdict(self)}
        text = page(self) if str(path).lower().endswith(".html") else json.dumps(data, indent=1)
        with replacing(Path(path)) as draft:
            draft.write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> "Comparison":
        try:
            data: dict[str, Any] = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a JSON report of `compare`: {error}") from None
        place = data["first_difference"]
        return cls(
            [Row(**row | {"worst": [Element(*e) for e in row["worst"]]}) for row in data["rows"]],
            tuple(data["sides"]),
            place and Place(**place),
            [Layer(**layer) for layer in data["layers"]],
            [Gain(**gain) for gain in data["gains"]],
            data["failure"],
            data["repro"],
            data.get("tf32_off", False),
            data.get("dropout_off", False),
        )


def _aligned(rows: list[list[str]]) -> str:
    table = Table(*[Column(Text(title)) for title in rows[0]], box=None, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    console = Console(width=160, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
