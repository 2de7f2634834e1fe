"""Records the outermost Cell calls of a program, for `compare --against PYTHON`.

The same code runs on real MindSpore and on ms2torch, so it imports neither by itself, and nothing
newer than MindSpore's own Python and NumPy. MindSpore's run leads. Ours follows it: each of our
calls starts from the weights and inputs that MindSpore's had, so that error does not pile up.

Call N leaves N.json, and its arrays in N.npz.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import importlib.machinery
import importlib.util
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Iterable  # noqa: UP035

import numpy as np

#: Holds the settings, as JSON: `folder`, `leader`, `steps`, `observed`, `eager` and `jitter`.
VARIABLE = "MS2TORCH_RECORD"
#: How MindSpore's wrappers name the network inside them.
_WRAPPED = ("network", "_network", "_backbone")


def paths_of(cells: Iterable[Any]) -> dict[Any, str]:
    """The path of each Cell, as the names of Parameters have it: with no training wrappers."""
    cells = list(cells)
    below = {id(child) for cell in cells for child in cell._cells.values()}
    found: dict[Any, str] = {}

    def walk(cell: Any, path: str) -> None:
        found[cell] = path
        for name, child in cell._cells.items():
            if child is not None and child not in found:
                is_wrapped = name in _WRAPPED and not cell._auto_prefix
                walk(child, path if is_wrapped else f"{path}.{name}".lstrip("."))

    for cell in cells:
        if id(cell) not in below:
            walk(cell, "")
    return found


def keep_error_in(folder: Path) -> None:
    """Leave the error that ends the program there, in the file `error`."""
    plain = sys.excepthook

    def hook(kind: Any, error: Any, trace: Any) -> None:
        text = "".join(traceback.format_exception_only(kind, error)).strip()
        with contextlib.suppress(OSError):
            (folder / "error").write_text(text[:2000], encoding="utf-8")
        plain(kind, error, trace)

    sys.excepthook = hook


def _all_kept(input: Any, p: float = 0.5, training: bool = True, seed: Any = None) -> Any:
    return input


def _is_dropout_primitive(value: Any) -> bool:
    return type(value).__name__ == "Dropout" and not hasattr(value, "construct")


def _without_dropout(cell: Any) -> bool:
    """The sides cannot share their draws. Returns whether there was any to switch off."""
    found = False
    for _, part in cell.cells_and_names():
        if type(part).__name__.startswith("Dropout") and part.training:
            part.add_flags(training=False)
            found = True
        for name, value in list(vars(part).items()):
            if name == "dropout" and isinstance(value, float) and value:
                setattr(part, name, 0.0)
                found = True
            elif _is_dropout_primitive(value) and part.training and value.keep_prob < 1:
                setattr(part, name, type(value)(1.0))
                found = True
    return found


class Recorder:
    def __init__(self, ms: Any) -> None:
        settings = json.loads(os.environ[VARIABLE])
        self.ms, self.folder = ms, Path(settings["folder"])
        self.steps: int = settings["steps"]
        #: The one call whose layers are recorded too, in PyNative mode.
        self.observed: int | None = settings["observed"]
        self.is_eager: bool = settings["eager"]
        self.counts: collections.Counter[int] = collections.Counter()
        self.number, self.is_inside = 0, False
        self.paths: dict[Any, str] = {}
        self.running: list[int] = []
        self.arrays: dict[str, np.ndarray] = {}
        self.record: dict[str, Any] = {}
        #: The first call of each Cell that takes no gradient: its number, Cell and inputs.
        self.forward_only: list[tuple[int, Any, tuple[Any, ...]]] = []
        self.optimized: set[str] = set()

    def install(self) -> None:
        for part in ("nn", "ops", "context"):  # Old releases do not import these themselves.
            if not hasattr(self.ms, part):
                setattr(self.ms, part, importlib.import_module(f"mindspore.{part}"))
        ms, plain = self.ms, self.ms.nn.Cell.__call__
        keep_error_in(self.folder)
        atexit.register(self.take_gradients)
        if not getattr(ms, "__version__", "2").startswith("1."):
            ms.ops.dropout = _all_kept

        @functools.wraps(plain)
        def call(cell: Any, /, *args: Any, **kwargs: Any) -> Any:
            run = functools.partial(plain, cell, **kwargs)
            if self.is_hidden():
                return run(*args)
            if not self.is_inside:
                return self.outermost(cell, run, args)
            return self.visit(cell, run, args) if cell in self.paths else run(*args)

        ms.nn.Cell.__call__ = call
        if self.is_eager:
            self.keep_eager()

    def keep_eager(self) -> None:
        """Only then can MindSpore's layers be seen."""
        ms, set_context = self.ms, self.ms.context.set_context
        set_context(mode=ms.context.PYNATIVE_MODE)
        ms.set_context = ms.context.set_context = lambda mode=None, **rest: set_context(**rest)
        ms.jit = ms.ms_function = lambda function=None, **_: function or (lambda inner: inner)

    def is_hidden(self) -> bool:
        """Whether this call is one that MindSpore's graph compiler would have swallowed."""
        return False

    def begin(self, cell: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """A chance to change the weights and inputs."""
        return args

    def keep(self, name: str, value: Any) -> None:
        if isinstance(value, (tuple, list)):
            for i, item in enumerate(value):
                self.keep(f"{name}[{i}]", item)
        elif isinstance(value, self.ms.Tensor):
            is_odd = value.dtype == getattr(self.ms, "bfloat16", None)
            self.arrays[name] = (value.float() if is_odd else value).asnumpy().copy()

    def outermost(self, cell: Any, run: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        self.counts[id(cell)] += 1
        if self.counts[id(cell)] > self.steps:
            self.save()
            (self.folder / "stopped").touch()
            raise SystemExit(0)
        # An observed call stays open, since its gradients may be taken later.
        self.save()
        self.arrays = {}
        self.record = {"call": type(cell).__name__, "visits": [], "obstacle": ""}
        self.record["is_optimizer"] = hasattr(cell, "get_lr")
        self.record["names"] = [p.name for p in cell.parameters] if hasattr(cell, "get_lr") else []
        self.record["had_dropout"] = _without_dropout(cell)
        optimizers = [part for _, part in cell.cells_and_names() if hasattr(part, "get_lr")]
        self.optimized.update(p.name for optimizer in optimizers for p in optimizer.parameters)
        self.keep("input", args)
        args = self.begin(cell, args)
        for parameter in cell.get_parameters():
            self.keep(f"before {parameter.name}", parameter)
        if self.counts[id(cell)] == 1 and not optimizers and not run.keywords:  # type: ignore[attr-defined]
            self.forward_only.append((self.number, cell, args))
        self.paths = paths_of([cell]) if self.number == self.observed else {}
        self.is_inside, self.number = True, self.number + 1
        try:
            result = self.visit(cell, run, args) if self.paths else run(*args)
        finally:
            self.is_inside = False
        self.keep("output", result)
        for parameter in cell.get_parameters():
            self.keep(f"updated {parameter.name}", parameter)
        self.end()
        self.save()
        return result

    def take_gradients(self) -> None:
        """Those that the program did not. At its end they disturb none of its own."""
        self.save()
        (self.folder / "ended").touch()
        for number, cell, args in self.forward_only:
            weights = cell.trainable_params()
            found = load(self.folder, number)
            if found is not None and not self.optimized.intersection(p.name for p in weights):
                self.number, (self.record, self.arrays) = number + 1, found
                self.paths = paths_of([cell]) if number == self.observed else {}
                try:
                    self.keep_gradients(cell, args, weights)
                except Exception as error:
                    self.record["no_gradients"] = f"{type(error).__name__}: {error}"[:99]
                    self.record["arrays"] = None
                self.is_inside = False
                self.save()

    def keep_gradients(self, cell: Any, args: tuple[Any, ...], weights: list[Any]) -> None:
        ms, arrays = self.ms, self.arrays
        outputs = [array for name, array in arrays.items() if name.startswith("output")]
        if not any(array.dtype.kind == "f" for array in outputs):
            return
        for parameter in cell.get_parameters():
            parameter.set_data(ms.Tensor(arrays[f"before {parameter.name}"], parameter.dtype))
        # Summed evenly, a softmax or a norm has no gradient.
        steps = [np.arange(y.size).reshape(y.shape) * 7919 % 251 / 128 - 0.75 for y in outputs]
        sens = [ms.Tensor(np.asarray(s).astype(y.dtype)) for s, y in zip(steps, outputs)]  # noqa: B905
        operation = ms.ops.GradOperation(get_all=True, get_by_list=bool(weights), sens_param=True)
        gradient = operation(cell, ms.ParameterTuple(weights)) if weights else operation(cell)
        self.is_inside = True
        if self.paths:
            self.record["visits"] = []
        found = gradient(*args, sens[0] if "output" in arrays else tuple(sens))
        for i, value in enumerate(found[0] if weights else found):
            if value.dtype in (ms.float16, ms.float32, ms.float64):
                self.keep(f"gradient of input {i}", value)
        for weight, value in zip(weights, found[1] if weights else ()):  # noqa: B905
            self.keep(f"gradient of {weight.name}", value)

    def end(self) -> None:
        """A chance to note an obstacle."""

    def visit(self, cell: Any, run: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        visits = self.record["visits"]
        caller = self.running[-1] if self.running else None
        turn = sum(visit[:2] == [self.paths[cell], type(cell).__name__] for visit in visits)
        name = f"{self.paths[cell]}|{type(cell).__name__}|{turn}"
        self.running.append(len(visits))
        visits.append([self.paths[cell], type(cell).__name__, self.line(cell), caller, name])
        try:
            if cell.requires_grad:  # MindSpore finds its gradient by the very inputs that it had.
                return self.tapped(f"{name}|output", run(*args))
            return self.tapped(f"{name}|output", run(*self.tapped(f"{name}|input", args)))
        finally:
            self.running.pop()

    def line(self, cell: Any) -> str:
        return ""

    def tapped(self, name: str, value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)([self.tapped(f"{name}[{i}]", item) for i, item in enumerate(value)])
        if not isinstance(value, self.ms.Tensor) or isinstance(value, self.ms.Parameter):
            return value
        self.keep(f"seen|{name}", value)
        if value.dtype in (self.ms.float16, self.ms.float32, self.ms.float64):
            # A copy has this one user, so its gradient is this Cell's share alone.
            value, arrays = value * 1, self.arrays
            with contextlib.suppress(
                RuntimeError, AttributeError
            ):  # Nothing is taped, or it is old.
                value.register_hook(
                    lambda grad: arrays.update({f"gradient|{name}": grad.asnumpy().copy()})
                )
        return value

    def save(self) -> None:
        is_whole = self.record and not self.is_inside
        if is_whole and self.record.get("arrays") != list(self.arrays):
            self.record["arrays"] = list(self.arrays)
            np.savez(self.folder / f"{self.number - 1}.npz", *self.arrays.values())
            (self.folder / f"{self.number - 1}.json").write_text(json.dumps(self.record))


def load(folder: Path, number: int) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    if not (folder / f"{number}.json").exists():
        return None
    record = json.loads((folder / f"{number}.json").read_text())
    with np.load(folder / f"{number}.npz") as arrays:
        return record, {name: arrays[f"arr_{i}"] for i, name in enumerate(record["arrays"])}


class _AfterImport:
    """Starts recording when the program has imported mindspore."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "mindspore":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        if spec is not None:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                Recorder(module).install()

            spec.loader.exec_module = exec_module
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _AfterImport())
    # This file hides the interpreter's own.
    _others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    _hidden: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
    if _hidden is not None:
        _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
