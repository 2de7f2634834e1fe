"""`--verify COMMAND`: a few steps of the original on ms2torch, and of the port on torch alone."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import torch

from ms2torch.capture.agreement import NOISE_FLOOR, TOLERANCE, Judgement, Scale, judge, noise_floor
from ms2torch.commands.port.projects import Port
from ms2torch.commands.port.proof import recording, trials
from ms2torch.commands.port.proof.verifying import Verdict

Event: TypeAlias = dict[str, Any]
_SHOWN = 5
_NOUNS = {
    "inputs": "inputs",
    "outputs": "outputs",
    "gradients": "gradients",
    "weights": "weights and statistics",
    "state": "tensors of optimizer state",
}


def is_command(text: str, root: Path) -> bool:
    try:
        first = shlex.split(text)[0]
    except (ValueError, IndexError):
        return False
    return first.endswith((".py", ".sh")) or (root / first).is_file() or bool(shutil.which(first))


class _Runs:
    """Each is in a fresh copy, at the same place, and leaves its events in a folder of its name."""

    def __init__(self, done: Port, command: str, folder: Path) -> None:
        self._done, self._command, self._folder = done, command, folder
        self._root = folder / "copy" / done.root.resolve().name
        self.settings: dict[str, bool] = {}

    def _job(self, name: str, source: Path) -> dict[str, Any]:
        shutil.rmtree(self._root, ignore_errors=True)
        trials.mirror(source, self._root)
        shutil.rmtree(self._folder / name, ignore_errors=True)
        places = {"events": str(self._folder / name), "root": str(self._root)}
        return {**places, "steps": trials.STEPS, **self.settings}

    def original(self, name: str) -> Path:
        job = self._job(name, self._done.root)
        trials.run_original("--verify", self._command, self._root, self._done.api, job)
        return self._folder / name

    def port(self, original: Path) -> Path:
        job = self._job("port", self._done.output) | {"original": str(original)}
        start = self._folder / "start"
        start.mkdir(exist_ok=True)
        shutil.copy(recording.__file__, start / "sitecustomize.py")
        variables = {k: v for k, v in os.environ.items() if not k.startswith("MS2TORCH_")}
        variables |= {recording.VARIABLE: json.dumps(job), "PORT_SEED": "0"}
        for key, first in (("PYTHONPATH", start), ("PATH", Path(sys.executable).parent)):
            variables[key] = os.pathsep.join(filter(None, [str(first), variables.get(key)]))
        line = trials.command_line("--verify", self._command, self._root, variables)
        trials.finish("--verify", "the port", line, self._root, variables)
        return self._folder / "port"


def _events(first: Path, second: Path) -> Iterator[tuple[str, Event, Event | None]]:
    """In the order in which the first run finished them."""
    paths = sorted(first.glob("*/*.pt"))
    orders = [(int(p.parent.name), torch.load(p, mmap=True)["order"]) for p in paths]
    for _, path in sorted(zip(orders, paths, strict=True)):
        twin = second / path.relative_to(first)
        other = torch.load(twin, mmap=True) if twin.exists() else None
        yield path.stem, torch.load(path, mmap=True), other


def _judge(first: torch.Tensor, second: torch.Tensor | None, scale: Scale) -> Judgement:
    """A width of integer, or an axis of one element, changes no number."""
    if second is None:
        return Judgement(False, 1.0, "the port has none")
    if not (first.is_floating_point() or second.is_floating_point() or first.is_complex()):
        first, second = first.long(), second.long()
    if first.squeeze().shape == second.squeeze().shape:
        second = second.reshape(first.shape)
    return judge(first, second, scale)


def _compared(event: Event, other: Event, part: str, half: Any) -> dict[str, Judgement]:
    own, theirs = event.get(part, {}), other.get(part, {})
    if part == "state":  # Each side also keeps some settings as tensors.
        own = {label: x for label, x in own.items() if label in theirs}
    if part == "outputs":  # An optimizer's own result is no number of the network's.
        own = {label: x for label, x in own.items() if x.dtype != torch.bool or label in theirs}
    floor = noise_floor(list(own.values())) if part == "gradients" else None
    if floor and half:  # An error within one rounding of the largest gradient is noise.
        floor *= torch.finfo(half).eps / TOLERANCE[half] / NOISE_FLOOR
    found = {}
    for label, value in own.items():
        before = event["before"].get(label) if part == "weights" else None
        is_update = before is not None and value.is_floating_point()
        scale = Scale(0.0, before, half) if is_update else Scale(floor, None, half)
        found[label] = _judge(value, theirs.get(label), scale)
    return found


def _has_same_inputs(first: Path, second: Path) -> bool:
    """Of the first call: a later one's may be computed from a result that differs."""
    for _, event, other in _events(first, second):
        if event.get("inputs") and other is not None:
            return all(j.same for j in _compared(event, other, "inputs", None).values())
    return True


def _first_layer(event: Event, other: Event, half: Any) -> str | None:
    """By its result, or in a backward pass by the gradient of that."""
    part = "slopes" if "slopes" in event else "layers"
    floor = noise_floor([x for _, _, x in event[part]]) if part == "slopes" else None
    results: dict[str, list[Any]] = {}
    for path, line, sample in other.get(part, ()):
        results.setdefault(path, []).append((line, sample))
    for path, _, sample in event.get(part, ()):
        if results.get(path):
            line, theirs = results[path].pop(0)
            if not _judge(sample, theirs, Scale(floor, None, half)).same:
                return f"The first layer that differs is {path}" + f", called at {line}" * bool(
                    line
                )
    return None


def _last_layer(labels: list[str], calls: list[Event]) -> str | None:
    """Of the layers that hold these weights, the one that gradients reach first."""
    owners = {label.partition(": ")[2].rpartition(".")[0] for label in labels}
    layers = [layer for call in calls for layer in call.get("layers", ())]
    for path, line, _ in reversed(layers):
        if path in owners:
            return f"The first layer that differs is {path}" + f", called at {line}" * bool(line)
    return None


def _judged(first: Path, second: Path, parts: list[str], is_pinned: bool = False) -> Verdict:
    events = list(_events(first, second))
    if not events:
        raise ValueError("--verify: the command called no network.")
    dtypes = {sample.dtype for _, event, _ in events for _, _, sample in event.get("layers", ())}
    half = next((d for d in (torch.bfloat16, torch.float16) if d in dtypes), None)
    calls = [other for _, _, other in events if other and "layers" in other]
    counts: Counter[str] = Counter()
    worst = 0.0
    for place, (title, event, other) in enumerate(events):
        if other is None:
            return Verdict(False, f"The port differs: it does not reach {title}.", {})
        if missing := other.get("missing"):
            text = f"The port differs: it lacks {len(missing)} weights, such as {missing[0]}."
            return Verdict(False, text, {})
        if is_pinned and (where := _first_layer(event, other, half)):
            return Verdict(False, f"The port differs in {title}. {where}.", {})
        for part in parts:
            found = _compared(event, other, part, half)
            if faults := {label: j for label, j in found.items() if not j.same}:
                # A step ends before the call of the training cell that it is in.
                near = next((e for e in events[place:] if "layers" in e[1] and e[2]), None)
                earlier = [*events[:place], *([near] if near and part != "inputs" else [])]
                layers = (_first_layer(own, theirs or {}, half) for _, own, theirs in earlier)
                where = next(filter(None, layers), None) or _last_layer(list(faults), calls[:2])
                head = f"The port differs at {title}, in {len(faults)} of {len(found)} "
                lines = [f"  {k}: {j.note or f'error {j.error:.1e}'}" for k, j in faults.items()]
                lines = [f"{head}{_NOUNS[part]}:", *lines[:_SHOWN], *[f"{where}."] * bool(where)]
                return Verdict(False, "\n".join(lines), {})
            counts[part] += len(found)
            worst = max([worst, *(j.error for j in found.values())])
    steps = sum(title.startswith("step") for title, _, _ in events)
    what = ", ".join(f"{count} {_NOUNS[part]}" for part, count in counts.items() if count)
    text = f"The port agrees over {len(calls)} calls and {steps} steps, in {what}."
    return Verdict(True, f"{text} The largest error is {worst:.1e}.", {})


def verify(done: Port, command: str) -> Verdict:
    with tempfile.TemporaryDirectory() as folder:
        runs, parts, notes = _Runs(done, command, Path(folder).resolve()), list(_NOUNS), []
        original = runs.original("original")
        port = runs.port(original)
        verdict = _judged(original, port, parts)
        if not verdict.same and not _has_same_inputs(original, port):
            if _has_same_inputs(original, runs.original("again")):
                return verdict
            notes += ["The original's batches differ from run to run, so the port was given them."]
            runs.settings["takes_inputs"], parts = True, parts[1:]
            verdict = _judged(original, runs.port(original), parts)
        if not verdict.same:
            runs.settings["pins"] = True
            original = runs.original("original")
            pinned = _judged(original, runs.port(original), parts, is_pinned=True)
            if pinned.same:
                verdict = pinned
                notes += ["Rounding grows in this network, so each layer was compared by itself."]
        return verdict._replace(text="\n".join([*notes, verdict.text]))
