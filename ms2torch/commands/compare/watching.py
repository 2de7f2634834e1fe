"""`compare` inside the program's own process."""

import atexit
import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from ms2torch.capture import running
from ms2torch.capture.roots import title
from ms2torch.commands.compare.comparer import Comparer
from ms2torch.commands.compare.findings import DIFFERENT
from ms2torch.commands.compare.recorder import keep_error_in
from ms2torch.commands.compare.sides import Call
from ms2torch.commands.run import COMPARE_VARIABLE
from ms2torch.core.runner import Target, runner
from ms2torch.core.state import state

#: The seconds between two saves of the findings, and between two lines of progress.
_SAVE_EVERY, _TELL_EVERY = 1.0, 15.0


class _Watcher:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self._folder = settings, Path(settings["folder"])
        self._comparer: Comparer | None = None
        self._counts: Counter[Any] = Counter()
        self._is_comparing = False
        self._saved, self._saved_at, self._told_at = (0, 0), 0.0, time.monotonic()
        atexit.register(self._save)
        keep_error_in(self._folder)

    def run(self, target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._is_comparing or state.split or state.inline or state.tape is not None:
            return running.run(target, args, kwargs)
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0].rpartition("::")[2]
        test = test if "_pytest.config" in sys.modules else ""
        holder, key = target._identity_()
        self._counts[test, id(holder), key] += 1
        if self._counts[test, id(holder), key] > (self._settings["steps"] or sys.maxsize):
            if test:
                return running.run(target, args, kwargs)
            (self._folder / "stopped").touch()
            raise SystemExit(0)
        if self._comparer is None:
            chosen = {name: self._settings[name] for name in ("against", "layers", "repro")}
            self._comparer = Comparer(**chosen)
        self._is_comparing = True
        try:
            name = f"{test}: {title(target)}" if test else title(target)
            return self._comparer.make(Call(target, args, kwargs), name, for_good=True)
        finally:
            self._is_comparing = False
            self._report(self._comparer)

    def _report(self, comparer: Comparer) -> None:
        """News is saved at once, since a forked worker or a killed program runs no exit handler."""
        rows, now = comparer.comparison.rows, time.monotonic()
        found = len(rows), sum(row.verdict == DIFFERENT for row in rows)
        if found != self._saved or now > self._saved_at + _SAVE_EVERY:
            self._saved, self._saved_at = found, now
            self._save()
        if now > self._told_at + _TELL_EVERY:
            self._told_at = now
            told = f"calls so far: {self._counts.total():,}; values that differ: {found[1]}"
            print(f"ms2torch compare: {told}", file=sys.stderr)

    def _save(self) -> None:
        if self._comparer is not None and self._folder.exists():
            self._comparer.comparison.save(self._folder / f"{os.getpid()}.json")


def watch_process() -> None:
    """Compare every outermost call that this process makes. The program gets the eager result."""
    runner.run = _Watcher(json.loads(os.environ[COMPARE_VARIABLE])).run
