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

from ms2torch.commands.comparing import placing, recorder
from ms2torch.commands.comparing.agreement import (
    Judgement,
    Scale,
    judge,
    noise_floor,
    worst_elements,
)
from ms2torch.commands.comparing.findings import (
    DIFFERENT,
    NOT_COMPARED,
    SAME,
    Comparison,
    Place,
    Row,
)
from ms2torch.options import variable

#: Every call is kept on disk, so a run stops after this many unless --steps says otherwise.
STEPS = 3
#: With no referee, an activation that rounding tips over a kink must fit in the tolerance.
_GRADIENT_TOLERANCE = 0.03
Arrays = dict[str, torch.Tensor]


class _Failed(Exception):
    """The program failed on one side."""


class _Runs(NamedTuple):
    python: str
    words: list[str]
    variables: dict[str, str]
    steps: int

    def record(self, folder: Path, eager: bool, observed: int | None, *, quiet: bool) -> None:
        """Leaves the calls of both sides in `folder`."""
        hook = folder / "hook"
        for part in (hook, folder / "theirs", folder / "ours"):
            part.mkdir(parents=True)
        shutil.copy(recorder.__file__, hook / "sitecustomize.py")
        theirs = dict(os.environ)
        # A launcher's `python` must be MindSpore's too.
        for name, entry in (("PYTHONPATH", hook), ("PATH", Path(self.python).parent)):
            theirs[name] = os.pathsep.join(filter(None, [str(entry), theirs.get(name)]))
        their_words = (
            [self.python, *self.words[1:]] if self.words[0] == sys.executable else self.words
        )
        sides = (
            ("MindSpore", "theirs", their_words, theirs),
            ("ms2torch", "ours", self.words, self.variables | {variable("mode"): "pynative"}),
        )
        for name, side, words, variables in sides:
            settings = {"folder": str(folder / side), "leader": str(folder / "theirs")}
            settings |= {"steps": self.steps, "observed": observed, "eager": eager}  # type: ignore[dict-item]
            variables = variables | {recorder.VARIABLE: json.dumps(settings)}
            output = subprocess.DEVNULL if quiet or side == "theirs" else None
            status = subprocess.call(words, env=variables, stdout=output)
            if status and not (folder / side / "stopped").exists():
                raise _Failed(f"The program failed on {name} with status {status}.")


def _calls(folder: Path) -> Iterator[tuple[dict[str, Any], Arrays, Arrays]]:
    """Each of our calls, with MindSpore's arrays and ours."""
    number = 0
    while ours := recorder.load(folder / "ours", number):
        theirs = recorder.load(folder / "theirs", number) or ({}, {})
        yield ours[0], _tensors(theirs[1]), _tensors(ours[1])
        number += 1


def _tensors(arrays: dict[str, np.ndarray]) -> Arrays:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _judged(first: Any, second: Any, scale: Scale) -> Judgement:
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


def _compare(runs: _Runs, scratch: Path, comparison: Comparison, wants_layers: bool) -> None:
    folder, eager = scratch / "whole", False
    runs.record(folder, eager, None, quiet=False)
    if not (folder / "ours" / "0.json").exists():  # Its Cells may all be called under `jit`.
        folder, eager = scratch / "eager", True
        runs.record(folder, eager, None, quiet=True)
    wrong: tuple[int, Row] | None = None
    is_blocked = False
    for number, (record, theirs, ours) in enumerate(_calls(folder)):
        for added in _rows(record, theirs, ours, not is_blocked):
            comparison.add(added)
            wrong = wrong or ((number, added) if added.verdict == DIFFERENT else None)
        is_blocked = is_blocked or bool(record["obstacle"])
        comparison.tf32_off |= record.get("device", "cpu") != "cpu"
    if wrong is None and not (wants_layers and comparison):
        return
    number, row = wrong or (0, None)
    if row is not None:
        is_gradient = row.value.startswith(("gradient", "updated")) and "moving_" not in row.value
        what = placing.described(row.value, Judgement(False, row.error, row.note))
        direction = "backward" if is_gradient else "forward"
        comparison.first_difference = Place("", row.target, direction, what)
        # The gradients that an optimizer is given were made by the step's first call.
        number = 0 if row.value.startswith("gradient") else number
    shutil.rmtree(folder)
    try:
        runs.record(scratch / "layers", True, number, quiet=True)
    except _Failed:  # It needs graph mode, in which MindSpore shows no layers.
        return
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
        try:
            runs = _Runs(python, words, variables, steps or STEPS)
            _compare(runs, Path(scratch), comparison, wants_layers)
        except _Failed as error:
            comparison.failure = str(error)
    return comparison
