"""`compare --against PYTHON`: a program on real MindSpore, and then on ms2torch."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ms2torch.capture.agreement import (
    Judgement,
    Scale,
    judge,
    noise_floor,
)
from ms2torch.capture.rounding import MARGIN
from ms2torch.commands.compare import placing, recorder
from ms2torch.commands.compare.findings import DIFFERENT, NOT_COMPARED, SAME, Comparison, Place, Row
from ms2torch.commands.compare.programs import failure
from ms2torch.commands.compare.verdicts import worst_elements
from ms2torch.options import variable

#: Every call is kept on disk, so a run stops after this many unless --steps says otherwise.
STEPS = 3
#: MindSpore's CPU kernels approximate more coarsely than rounding does.
_GRADIENT_TOLERANCE = 0.03
#: The referee: our side again, with each result off by up to so many units in its last place.
_JITTERS = (16, -16, 256, -256)
Arrays = dict[str, torch.Tensor]


class _Runs(NamedTuple):
    python: str
    words: list[str]
    variables: dict[str, str]
    steps: int

    def record(self, folder: Path, eager: bool, observed: int | None, *, quiet: bool) -> str:
        """Leaves the calls of both sides in `folder`. Returns how the program failed, if it did."""
        hook = folder / "hook"
        hook.mkdir(parents=True)
        shutil.copy(recorder.__file__, hook / "sitecustomize.py")
        theirs = dict(os.environ)
        # A launcher's `python` must be MindSpore's too.
        for name, entry in (("PYTHONPATH", hook), ("PATH", Path(self.python).parent)):
            theirs[name] = os.pathsep.join(filter(None, [str(entry), theirs.get(name)]))
        words = [self.python, *self.words[1:]] if self.words[0] == sys.executable else self.words
        settings = {"observed": observed, "eager": eager, "jitter": 0}
        failures = [
            self._run("MindSpore", folder / "theirs", words, theirs, settings, True),
            self.follow(folder / "ours", settings, quiet=quiet),
        ]
        return "\n".join(filter(None, failures))

    def follow(self, folder: Path, settings: dict[str, Any], *, quiet: bool) -> str:
        variables = self.variables | {variable("mode"): "pynative"}
        return self._run("ms2torch", folder, self.words, variables, settings, quiet)

    def _run(
        self,
        name: str,
        folder: Path,
        words: list[str],
        variables: dict[str, str],
        settings: dict[str, Any],
        quiet: bool,
    ) -> str:
        folder.mkdir()
        places = {"folder": str(folder), "leader": str(folder.with_name("theirs"))}
        text = json.dumps(settings | places | {"steps": self.steps})
        status = subprocess.call(
            words,
            env=variables | {recorder.VARIABLE: text},
            stdout=subprocess.DEVNULL if quiet else None,
            stderr=subprocess.DEVNULL if settings["jitter"] else None,
        )
        # A crash after its end came of the gradients that the recorder takes there.
        is_late = status < 0 and (folder / "ended").exists()
        if not status or is_late or (folder / "stopped").exists():
            return ""
        return failure(f"The program failed on {name}", status, folder)


def _calls(
    folder: Path, first: str = "theirs", second: str = "ours"
) -> Iterator[tuple[dict[str, Any], Arrays, Arrays]]:
    """Each of our calls, with MindSpore's arrays and ours."""
    number = 0
    while ours := recorder.load(folder / second, number):
        theirs = recorder.load(folder / first, number) or ({}, {})
        record = ours[0]
        record["no_gradients"] = record.get("no_gradients") or theirs[0].get("no_gradients")
        yield record, _tensors(theirs[1]), _tensors(ours[1])
        number += 1


def _tensors(arrays: dict[str, np.ndarray]) -> Arrays:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _judged(first: object, second: object, scale: Scale) -> Judgement:
    if first is None or second is None:
        return Judgement(False, 1.0, f"only in {'ms2torch' if first is None else 'MindSpore'}")
    found = judge(first, second, scale)
    if scale.floor is not None and not found.note and found.error <= _GRADIENT_TOLERANCE:
        return found._replace(same=True)
    return found


def _rows(record: dict[str, Any], theirs: Arrays, ours: Arrays, are_fed_alike: bool) -> list[Row]:
    call = record["call"]
    if record["obstacle"]:
        return [Row(call, "outputs", NOT_COMPARED, note=record["obstacle"])]
    changes = {
        name: (theirs[name] - theirs[before] if theirs[name].is_floating_point() else None)
        for name in theirs
        for before in [name.replace("updated", "before", 1)]
        if name.startswith("updated") and theirs[name].shape == theirs[before].shape
    }
    kinds = {name: _kind(name, changes) for name in changes}
    floors = {
        kind: noise_floor([change for name, change in changes.items() if kinds[name] == kind])
        for kind in set(kinds.values())
    }
    rows: list[Row] = []
    gradients = [name for name in theirs | ours if name.startswith("gradient of")]
    if gradients and not all(name in theirs and name in ours for name in gradients):
        record["no_gradients"] = record["no_gradients"] or "only one side gave them"
    if record["no_gradients"]:
        rows.append(Row(call, "gradients", NOT_COMPARED, note=record["no_gradients"]))
    floor = noise_floor([theirs.get(name) for name in gradients])
    for name in theirs | ours:
        first, second, label = theirs.get(name), ours.get(name), name
        if name.startswith("updated"):
            before = theirs.get(name.replace("updated", "before", 1))
            if all(
                v is None or (before is not None and torch.equal(v, before))
                for v in (first, second)
            ):
                continue
            scale = Scale(floors[kinds[name]] if name in kinds else 0.0, before)
        elif name.startswith("input") and record["is_optimizer"] and are_fed_alike:
            scale = Scale(noise_floor([v for key, v in theirs.items() if key.startswith("input")]))
            place = name.rstrip("]").rpartition("[")[2]
            label = f"gradient of {dict(enumerate(record['names'])).get(int(place), name)}"
        elif name in gradients and not record["no_gradients"]:
            scale = Scale(floor)
        elif name.startswith("output") and not record["is_optimizer"]:
            scale = Scale()
        else:
            continue
        same, error, note = _judged(first, second, scale)
        worst = [] if same or len(rows) > 64 else worst_elements(first, second)
        rows.append(Row(call, label, SAME if same else DIFFERENT, error, note, worst=worst))
    return rows


def _kind(name: str, changes: dict[str, Any]) -> str:
    """Updates of one kind share a noise floor: an optimizer's moments, say, or the weights."""
    prefix, _, rest = name.removeprefix("updated ").partition(".")
    return prefix if f"updated {rest}" in changes else "moving" * ("moving_" in name)


def _crossings(record: dict[str, Any], theirs: Arrays, ours: Arrays) -> list[placing.Crossing]:
    visits: list[placing.Visit] = []
    by_name = {}
    for path, kind, line, caller, name in record["visits"]:
        visits.append(placing.Visit(path, kind, line, None if caller is None else visits[caller]))
        by_name[name] = visits[-1]
    seen = [name.removeprefix("seen|") for name in ours if name.startswith("seen|")]
    # An optimizer's inputs come after the backward pass, and are judged as gradients of weights.
    order = [("seen", name) for name in seen] + [("gradient", name) for name in reversed(seen)]
    found = []
    for kind, name in order:
        visit_name, _, border = name.rpartition("|")
        first, second = theirs.get(f"{kind}|{name}"), ours.get(f"{kind}|{name}")
        visit, is_gradient = by_name[visit_name], kind == "gradient"
        if first is not None and second is not None and "optimizer" not in visit.path:
            judgement = _judged(first, second, Scale(0.0 if is_gradient else None))
            found.append(placing.Crossing(visit, "output" in border, is_gradient, judgement))
    return found


def _all_rows(folder: Path, *sides: str) -> list[tuple[int, Row]]:
    rows, is_blocked = [], False
    for number, (record, first, second) in enumerate(_calls(folder, *sides)):
        rows += [(number, row) for row in _rows(record, first, second, not is_blocked)]
        is_blocked = is_blocked or bool(record["obstacle"])
    return rows


def _excuse_rounding(runs: _Runs, folder: Path, eager: bool, rows: list[tuple[int, Row]]) -> None:
    moved: dict[tuple[str, str], float] = {}
    for units in _JITTERS:
        doubtful = [r for _, r in rows if r.verdict == DIFFERENT and not r.note]
        if not doubtful:
            return
        settings = {"observed": None, "eager": eager, "jitter": units}
        runs.follow(folder / str(units), settings, quiet=True)
        for _, row in _all_rows(folder, "ours", str(units)):
            key = row.target, row.value
            moved[key] = max(moved.get(key, 0.0), 0.0 if row.note else row.error)
        shutil.rmtree(folder / str(units))
        for row in doubtful:
            if row.error <= MARGIN * moved.get((row.target, row.value), 0.0):
                row.verdict, row.note, row.worst = SAME, "rounding moves it as far", []


def _compare(runs: _Runs, scratch: Path, comparison: Comparison, wants_layers: bool) -> None:
    folder, eager = scratch / "whole", False
    comparison.failure = runs.record(folder, eager, None, quiet=False)
    # Its Cells may all be called under `jit`.
    if not (folder / "ours" / "0.json").exists() and not comparison.failure:
        folder, eager = scratch / "eager", True
        comparison.failure = runs.record(folder, eager, None, quiet=True)
    rows = _all_rows(folder)
    _excuse_rounding(runs, folder, eager, rows)
    for _, added in rows:
        comparison.add(added)
    wrong = next((pair for pair in rows if pair[1].verdict == DIFFERENT), None)
    for path in (folder / "ours").glob("*.json"):
        record = json.loads(path.read_text())
        comparison.tf32_off |= record.get("device", "cpu") != "cpu"
        comparison.dropout_off |= record["had_dropout"]
    if wrong is None and not (wants_layers and comparison):
        return
    number, row = wrong or (0, None)
    if row is not None:
        is_gradient = row.value.startswith(("gradient", "updated")) and "moving_" not in row.value
        what = placing.described(row.value, Judgement(False, row.error, row.note))
        direction = "backward" if is_gradient else "forward"
        comparison.first_difference = Place("", row.target, direction, what)
        # The gradients that an optimizer is given were made by the step's first call.
        is_given = json.loads((folder / "ours" / f"{number}.json").read_text())["is_optimizer"]
        number = 0 if is_given and row.value.startswith("gradient") else number
    shutil.rmtree(folder)
    # If it needs graph mode, in which MindSpore shows no layers, this leaves none.
    runs.record(scratch / "layers", True, number, quiet=True)
    for record, theirs, ours in _calls(scratch / "layers"):
        if record["visits"]:
            crossings = _crossings(record, theirs, ours)
            comparison.layers = placing.layers(crossings)
            if row is not None and (fault := placing.first_fault(crossings)):
                comparison.first_difference = fault[1]


def compare_with_mindspore(
    python: str, words: list[str], variables: dict[str, str], steps: int | None, wants_layers: bool
) -> Comparison:
    comparison = Comparison(sides=("MindSpore", "ms2torch"))
    with tempfile.TemporaryDirectory() as scratch:
        runs = _Runs(python, words, variables, steps or STEPS)
        _compare(runs, Path(scratch), comparison, wants_layers)
    return comparison
