"""What a comparison found, and `ms2torch compare`, which gathers it. This does not import torch."""

import json
import subprocess
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ms2torch.commands.run import COMPARE_VARIABLE

SAME, DIFFERENT, NOT_COMPARED = "same", "DIFFERENT", "not compared"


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


@dataclass
class Comparison:
    """True when something was compared, and all of it agreed."""

    rows: list[Row] = field(default_factory=list)

    def add(self, new: Row) -> None:
        for i, old in enumerate(self.rows):
            if (old.target, old.value) == (new.target, new.value):
                worse = max(old, new, key=lambda row: (row.verdict == DIFFERENT, row.error))
                self.rows[i] = Row(**{**asdict(worse), "calls": old.calls + new.calls})
                return
        self.rows.append(new)

    @property
    def status(self) -> int:
        """0 same, 1 different, 2 nothing compared."""
        verdicts = {row.verdict for row in self.rows}
        return 1 if DIFFERENT in verdicts else 0 if SAME in verdicts else 2

    def __bool__(self) -> bool:
        return self.status == 0

    def __repr__(self) -> str:
        table = Table("call", "value", "calls", "worst error", "verdict", box=None, pad_edge=False)
        for row in self.rows:
            error = "" if row.verdict == NOT_COMPARED else f"{row.error:.1e}"
            verdict = f"{row.verdict}: {row.note}" if row.note else row.verdict
            table.add_row(*map(Text, (row.target, row.value, str(row.calls), error, verdict)))
        console = Console(width=160, color_system=None)
        with console.capture() as captured:
            console.print(table)
        lines = [line.rstrip() for line in captured.get().splitlines()] if self.rows else []
        return "\n".join([*lines, self._conclusion()])

    def _conclusion(self) -> str:
        verdicts = [row.verdict for row in self.rows]
        compared = len(verdicts) - verdicts.count(NOT_COMPARED)
        if not compared:
            cause = (
                "no call was compiled" if verdicts else "no Cell or gradient function was called"
            )
            return f"Nothing was compared: {cause}."
        if DIFFERENT in verdicts:
            return f"Eager and compiled differ in {verdicts.count(DIFFERENT)} of {compared} values."
        left = f"; {len(verdicts) - compared} more were not compared" * (NOT_COMPARED in verdicts)
        return f"Eager and compiled agree on all {compared} values{left}."

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": 1, "rows": [asdict(row) for row in self.rows]}))


def compare_program(words: list[str], variables: dict[str, str]) -> int:
    comparison = Comparison()
    with tempfile.TemporaryDirectory() as folder:
        status = subprocess.call(words, env={**variables, COMPARE_VARIABLE: folder})
        for path in sorted(Path(folder).glob("*.json")):
            for row in json.loads(path.read_text())["rows"]:
                comparison.add(Row(**row))
    print(comparison)
    if status:
        print(f"The program failed with status {status}, so the comparison is incomplete.")
    return 2 if status else comparison.status
