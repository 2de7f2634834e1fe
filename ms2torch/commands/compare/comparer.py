"""Comparing calls: both sides start from the same weights, inputs and random state."""

import math
import pickle
import statistics
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ms2torch.autodiff.transforms import GradientFunction
from ms2torch.capture.agreement import Judgement, judge
from ms2torch.capture.programs import Program
from ms2torch.capture.roots import title
from ms2torch.commands.compare import narrowing, numeric, repro, sides, verdicts
from ms2torch.commands.compare.findings import DIFFERENT, NOT_COMPARED, SAME, Comparison, Gain, Row
from ms2torch.commands.compare.placing import described
from ms2torch.commands.compare.sides import Call, Trial
from ms2torch.commands.compare.snapshots import Snapshot
from ms2torch.commands.compare.subjects import AllGradients, Function
from ms2torch.core import notices
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ops_map.environment import current_device

#: A call that takes no gradient itself has its gradients compared once in this many calls.
_GRADIENTS_EVERY = 16


@dataclass
class _History:
    """What the calls of one Cell or function have shown so far."""

    calls: int = 0
    gain: Gain | None = None
    times: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=99))
    #: How far rounding has been seen to move each value.
    rounding: dict[str, float] = field(default_factory=dict)
    #: The values that the referee has found wrong, and is not asked about again.
    wrong: set[str] = field(default_factory=set)


class Comparer:
    """`compare`, with options.

    `against` is a device, a precision or "numeric", in the compiled side's place. `layers` measures
    each layer even when the sides agree. `repro` is a folder for a script that shows a difference.
    """

    def __init__(
        self, against: str | None = None, *, layers: bool = False, repro: str | Path | None = None
    ) -> None:
        self._against, self._wants_layers, self._repro = against, layers, repro
        self._begin()

    def _begin(self) -> None:
        self._first, self._second = sides.chosen(self._against)
        self.comparison = Comparison(sides=(self._first.name, self._second.name))
        self._histories: dict[str, _History] = defaultdict(_History)

    def __call__(self, cell: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Comparison:
        if not callable(cell):
            raise located(
                TypeError, f"compare takes a Cell or a function, not {type(cell).__name__}."
            )
        self._begin()
        is_target = isinstance(cell, (Cell, GradientFunction)) or hasattr(cell, "_forward_")
        target: Any = cell if is_target else Function(cell)
        self.make(Call(target, inputs, keywords), title(target), for_good=False)
        return self.comparison

    def make(self, call: Call, name: str, *, for_good: bool) -> Any:
        """Compare a call. `for_good`, the first side's run is the program's, and is returned."""
        history = self._histories[name]
        history.calls += 1
        used = (current_device(), self._second.device)
        self.comparison.tf32_off |= any(device and device.type != "cpu" for device in used)
        start = Snapshot([call.target, getattr(call.target, "body", None), *call[1:3]])
        if self._second is sides.NUMERIC:
            if history.calls % _GRADIENTS_EVERY == 1:
                self._check_numerically(call, name, start)
            return self._first.run(call, start).result if for_good else None
        second = self._timed_attempt(call, start, name)
        first = self._first.run(call, start) if for_good else self._first.attempt(call, start)
        self._note_time(history, first, second)
        with _Rewound(start, first, for_good) as rewind:
            agrees = self._settle(call, name, first, second, start, rewind)
            is_due = history.calls % _GRADIENTS_EVERY == 1 and isinstance(second, Trial)
            if is_due and agrees is not None and not first.took_gradient:
                rewind()
                self._compare_gradients(call, name, start)
            if self._wants_layers and agrees and not self.comparison.layers:
                rewind()
                subject = call if first.took_gradient else _gradients_of(call, start)
                self.comparison.layers = narrowing.narrow(subject, self._second, start, []).layers
        return first.result

    def _check_numerically(self, call: Call, name: str, start: Snapshot) -> None:
        for subject in numeric.subjects(call, start):
            try:
                verdict = numeric.check(subject, call)
            except Exception as error:  # It may have no gradient, or insist on its own dtypes.
                self.comparison.add(Row(name, "gradients", NOT_COMPARED, note=_words(error)))
                continue
            if verdict is not None and math.isnan(verdict.error):
                note = "a value or a gradient is not finite"
                self.comparison.add(Row(name, "gradients", NOT_COMPARED, note=note))
            elif verdict is not None:
                word = SAME if verdict.place is None else DIFFERENT
                self.comparison.add(Row(name, "gradients", word, verdict.error))
                self.comparison.first_difference = self.comparison.first_difference or verdict.place

    def _attempt(self, call: Call, start: Snapshot) -> Trial | Exception:
        try:
            return self._second.attempt(call, start)
        except notices.SubstitutionError:
            raise
        except Exception as error:
            return error.with_traceback(None)

    def _timed_attempt(self, call: Call, start: Snapshot, name: str) -> Trial | Exception:
        """A call that compiles is made again, for its time."""
        history, graphs, breaks = self._histories[name], Program.made, state.splits
        trial = self._attempt(call, start)
        if not isinstance(trial, Trial):
            return trial
        gain = history.gain or Gain(name, 0.0, 0.0)
        if history.gain is None or Program.made > graphs or state.splits > breaks:
            self._first.attempt(call, start)
            seconds = self._second.attempt(call, start).seconds
            gain.compiling += max(trial.seconds - seconds, 0.0) * self._second.execution.capture
            gain.graphs += Program.made - graphs
            gain.breaks += state.splits - breaks
            trial.seconds = seconds
        if history.gain is None:
            history.gain = gain
            self.comparison.gains.append(gain)
        return trial

    def _note_time(self, history: _History, first: Trial, second: Trial | Exception) -> None:
        if history.gain is not None and isinstance(second, Trial):
            history.times.append((first.seconds, second.seconds))
            gain = history.gain
            gain.first, gain.second = map(statistics.median, zip(*history.times, strict=True))
            gain.memory = [t.memory for t in (first, second) if t.memory is not None]

    def _compare_gradients(self, call: Call, name: str, start: Snapshot) -> None:
        call = _gradients_of(call, start)
        try:
            first = self._first.attempt(call, start)
        except Exception as error:  # The program itself never asked for them.
            self.comparison.add(Row(name, "gradients", NOT_COMPARED, note=_words(error)))
            return
        if first.outputs:
            self._settle(call, name, first, self._attempt(call, start), start, lambda: None)

    def _obstacle(self, first: Trial, second: Trial) -> str:
        execution = self._second.execution
        if execution.capture and not second.fused + second.unfused:
            return "no call was compiled"
        if execution.capture and execution.fuse != "never" and second.unfused:
            return "it could not be fused"
        if first.drew and (self._second.device or self._second.precision):
            return "it draws random numbers, which the sides do not share"
        return ""

    def _settle(
        self,
        call: Call,
        name: str,
        first: Trial,
        second: Trial | Exception,
        start: Snapshot,
        rewind: Callable[[], None],
    ) -> bool | None:
        """Add the rows of one call. Returns whether the sides agree, if they could be compared."""
        noun = call.label.split()[0]
        if isinstance(second, Exception):
            note = f"only the {self._second.name} call raised {_words(second)}"
            self.comparison.add(Row(name, noun, DIFFERENT, 1.0, note))
            rewind()
            self._place(call, start, [(None, note, False)])
            return False
        if obstacle := self._obstacle(first, second):
            self.comparison.add(Row(name, f"{noun}s", NOT_COMPARED, note=obstacle))
            return None
        values = verdicts.values_of(call, first, second, start, self._second)
        if isinstance(call.target, AllGradients):
            values = [value for value in values if isinstance(value.key, str)]
        found = {v.name: judge(v.of(first), v.of(second), v.scale) for v in values}
        history = self._histories[name]
        unsettled = [
            value
            for value in values
            if verdicts.is_doubtful(found[value.name])
            and value.name not in history.wrong
            and not self._is_rounding(history, value, first, found[value.name])
        ]
        if unsettled:
            rewind()
            for errors in verdicts.rounding(call, first, start, values):
                for key, error in errors.items():
                    history.rounding[key] = max(error, history.rounding.get(key, 0.0))
                if all(self._is_rounding(history, v, first, found[v.name]) for v in unsettled):
                    break
        wrong = []
        for value in values:
            judgement = found[value.name]
            row = Row(name, value.name, SAME, judgement.error, judgement.note)
            if verdicts.is_doubtful(judgement) and self._is_rounding(
                history, value, first, judgement
            ):
                row.note = "rounding moves it as far"
            elif not judgement.same:
                row.verdict = DIFFERENT
                if len(history.wrong) < 8 or value.name in history.wrong:
                    row.worst = verdicts.worst_elements(value.of(first), value.of(second))
                history.wrong.add(value.name)
                wrong.append(_suspect(call, value, judgement, start))
            self.comparison.add(row)
        if wrong and self.comparison.first_difference is None:
            rewind()
            self._place(call, start, wrong)
        return not wrong

    def _is_rounding(
        self, history: _History, value: verdicts.Value, first: Trial, judgement: Judgement
    ) -> bool:
        allowance = verdicts.allowance(self._second, value.of(first).dtype)
        return judgement.error <= allowance * history.rounding.get(value.name, 0.0)

    def _place(self, call: Call, start: Snapshot, wrong: list[Any]) -> None:
        comparison = self.comparison
        if comparison.first_difference is not None:
            return
        found = narrowing.narrow(call, self._second, start, wrong)
        assert found.place is not None and found.call is not None
        comparison.first_difference, comparison.layers = found.place, found.layers
        narrowing.name_primitive(found.place, found.call, self._second)
        if self._repro is not None:
            self._write_repro(Path(self._repro), found.call, call)

    def _write_repro(self, folder: Path, alone: Call, whole: Call) -> None:
        """The culprit alone, if it is wrong alone."""
        again = Comparer(self._against)
        again.comparison.first_difference = self.comparison.first_difference
        again.make(alone, "alone", for_good=False)
        call = alone if again.comparison.status == 1 else whole
        if isinstance(call.target, AllGradients):
            call = call._replace(target=call.target.body.__self__)  # type: ignore[attr-defined]
        try:
            self.comparison.repro = str(repro.write(folder, call, self._against))
        except (OSError, TypeError, pickle.PicklingError) as error:
            self.comparison.failure = f"The repro could not be written: {error}."


class _Rewound:
    """Gives a function that goes back to before a call. At the end the call's work is put back."""

    def __init__(self, start: Snapshot, trial: Trial, was_for_good: bool) -> None:
        self._start, self._trial, self._is_at_start = start, trial, not was_for_good
        self._end: Snapshot | None = None

    def __enter__(self) -> Callable[[], None]:
        return self._rewind

    def _rewind(self) -> None:
        if not self._is_at_start:
            self._end, self._is_at_start = self._start.again(), True
            self._trial.own_its_values(self._end)
            self._start.restore()

    def __exit__(self, *exception: object) -> None:
        if self._end is not None:
            self._end.restore()


def _gradients_of(call: Call, start: Snapshot) -> Call:
    return call._replace(target=AllGradients(call.target, start.cells), label="gradient of")


def _words(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


def _suspect(call: Call, value: verdicts.Value, judgement: Judgement, start: Snapshot) -> Any:
    """The Parameter that a wrong value belongs to, how it differs, and whether by a gradient."""
    what, target = described(value.name, judgement), call.target
    if isinstance(value.key, int):
        parameter = start.parameter(value.key)[0]
        return parameter, what, parameter.requires_grad
    if isinstance(target, AllGradients):
        weights = dict(zip(target.names, target.weights, strict=True))
        return weights.get(value.name.removeprefix(f"{call.label} ")), what, True
    return None, what, isinstance(target, GradientFunction)


def compare(cell: Callable[..., Any], *inputs: object, **keywords: object) -> Comparison:
    """Compare one call eager and fused: its outputs, its gradients and the Parameters it updates.

    The result prints as a table, and is true if they agree. The Cell is left as it was.
    """
    return Comparer()(cell, *inputs, **keywords)
