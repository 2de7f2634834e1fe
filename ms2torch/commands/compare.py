"""Comparing one call eager and compiled, from the same weights, inputs and random state."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ms2torch.autodiff import engine
from ms2torch.autodiff.transforms import GradientFunction
from ms2torch.capture import running
from ms2torch.capture.roots import Progress, title
from ms2torch.commands.agreement import judge, noise_floor
from ms2torch.commands.findings import DIFFERENT, NOT_COMPARED, SAME, Comparison, Row
from ms2torch.commands.run import COMPARE_VARIABLE
from ms2torch.commands.snapshots import Snapshot
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.runner import Target, identify, runner
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, tensors_in, wrap_tensor
from ms2torch.options import options

_EAGER = running.Execution(capture=False, fuse="never")


class _Trial(NamedTuple):
    outputs: dict[str, Any]
    #: Each Parameter that changed, with its new value, by id.
    updated: dict[int, tuple[Any, torch.Tensor]]
    was_compiled: bool
    took_gradient: bool


class _Function:
    """Any callable, as a target."""

    _always_graph = False
    _fuse_: str | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.body = function
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def _forward_(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.body(*args, **kwargs)

    def _identity_(self) -> tuple[Any, Any]:
        return identify(self.body)


class _AllGradients(_Function):
    """The gradients of a target, for its float inputs and its weights."""

    def __init__(self, target: Target) -> None:
        super().__init__(target._forward_)
        self.__name__ = f"grad({title(target)})"
        self._always_graph = target._always_graph
        self.holder, self.key = target._identity_()
        self.weights = tuple(self.holder.trainable_params()) if self.holder is not None else ()
        self.names = tuple(weight.name for weight in self.weights)

    def _forward_(self, /, *args: Any, **kwargs: Any) -> Any:
        floats = [
            i for i, a in enumerate(args) if isinstance(a, TensorBase) and a._t.is_floating_point()
        ]
        found = engine.differentiate(self._weighted, args, kwargs, floats, self.weights)
        names = [*[f"input {i}" for i in floats], *self.names]
        return dict(zip(names, [*found.inputs, *found.weights], strict=True))

    def _weighted(self, *args: Any, **kwargs: Any) -> Any:
        """Outputs with uneven weights: summed evenly, a softmax or a norm has no gradient."""
        outputs = [t._t for t in tensors_in(self.body(*args, **kwargs))]
        return [wrap_tensor(t * _uneven(t)) for t in outputs if t.is_floating_point()]

    def _identity_(self) -> tuple[Any, Any]:
        return self.holder, ("compare", self.key)


def _uneven(like: torch.Tensor) -> torch.Tensor:
    steps = torch.arange(like.numel(), device=like.device) * 7919 % 251
    return (steps / 128 - 0.75).to(like.dtype).reshape(like.shape)


def _flattened(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{path} {key}")
    elif isinstance(value, (tuple, list)) and not all(isinstance(item, bool) for item in value):
        for i, item in enumerate(value):
            yield from _flattened(item, f"{path}[{i}]")
    elif isinstance(value, TensorBase):
        yield path, value._t.detach().clone()
    elif value is None or isinstance(value, (int, float, str, tuple, list)):
        yield path, value


def _try(
    execution: running.Execution,
    target: Target,
    args: Any,
    kwargs: Any,
    start: Snapshot,
    label: str,
) -> _Trial:
    """Make the call, keep what it gave and changed, and undo it."""
    counter = "unfused_calls" if execution.fuse == "never" else "fused_calls"
    calls, gradients = getattr(Progress, counter), engine.Count.gradients
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            result = running.run_as(execution, target, args, kwargs)
        updated = {id(p): (p, p._t.clone()) for p in start.changed_parameters()}
        outputs = dict(_flattened(result, label))
        was_compiled = getattr(Progress, counter) > calls
        return _Trial(outputs, updated, was_compiled, engine.Count.gradients > gradients)
    finally:
        start.restore()


def _rows(name: str, eager: dict[str, Any], compiled: dict[str, Any], by_norm: bool) -> list[Row]:
    floor = noise_floor(list(eager.values())) if by_norm else None
    rows = []
    for key in {**eager, **compiled}:
        if key in eager and key in compiled:
            same, error, note = judge(eager[key], compiled[key], floor)
        else:
            same, error, note = False, 1.0, f"only when {'eager' if key in eager else 'compiled'}"
        rows.append(Row(name, key, SAME if same else DIFFERENT, error, note))
    return rows


def _with_unchanged(*sides: dict[int, Any]) -> list[dict[str, torch.Tensor]]:
    """Each side's value of every Parameter that either side changed, by name."""
    values: list[dict[str, torch.Tensor]] = [{} for _ in sides]
    changed = {key: parameter for side in sides for key, (parameter, _) in side.items()}
    for key, parameter in sorted(changed.items(), key=lambda item: item[1].name):
        name = f"updated {parameter.name}"
        while name in values[0]:
            name += "'"
        for side, found in zip(sides, values, strict=True):
            found[name] = side[key][1] if key in side else parameter._t
    return values


def _compare_call(target: Target, args: Any, kwargs: Any, comparison: Comparison) -> None:
    """Leaves everything as it was before the call."""
    name = title(target)
    start = Snapshot([target._identity_()[0], args, kwargs])
    compiled = running.Execution(True, "never" if options.fuse == "never" else "always")
    for label in ("output", "gradient of"):
        subject = target if label == "output" else _AllGradients(target)
        eager = _try(_EAGER, subject, args, kwargs, start, label)
        try:
            other = _try(compiled, subject, args, kwargs, start, label)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            note = f"only the compiled call raised {type(error).__name__}: {cause}"
            comparison.add(Row(name, label.split()[0], DIFFERENT, 1.0, note))
            return
        if not other.was_compiled:
            note = "no part of it was compiled"
            comparison.add(Row(name, f"{label.split()[0]}s", NOT_COMPARED, note=note))
            return
        by_norm = isinstance(subject, (GradientFunction, _AllGradients))
        rows = _rows(name, eager.outputs, other.outputs, by_norm)
        if label == "output":
            ours, theirs = _with_unchanged(eager.updated, other.updated)
            rows += _rows(name, ours, theirs, True)
        for row in rows:
            comparison.add(row)
        if eager.took_gradient:
            return


def compare(cell: Callable[..., Any], *inputs: Any, **keywords: Any) -> Comparison:
    """Compare one call eager and fused: its outputs, its gradients and the Parameters it updates.

    The result prints as a table, and is true if they agree. The Cell is left as it was.
    """
    if not callable(cell):
        raise located(TypeError, f"compare takes a Cell or a function, not {type(cell).__name__}.")
    comparison = Comparison()
    target = cell if isinstance(cell, (Cell, GradientFunction)) else _Function(cell)
    _compare_call(target, inputs, keywords, comparison)
    return comparison


def watch_process() -> None:
    """Compare every outermost call that this process makes. The program gets the eager result."""
    comparison = Comparison()
    folder = Path(os.environ[COMPARE_VARIABLE])

    def run(target: Target, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if state.split or state.inline or state.tape is not None:
            return running.run(target, args, kwargs)
        _compare_call(target, args, kwargs, comparison)
        # Saved each time, since a forked worker or a killed program runs no exit handler.
        comparison.save(folder / f"{os.getpid()}.part")
        (folder / f"{os.getpid()}.part").replace(folder / f"{os.getpid()}.json")
        return running.run_as(_EAGER, target, args, kwargs)

    runner.run = run
