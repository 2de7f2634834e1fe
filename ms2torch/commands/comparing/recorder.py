"""Records the outermost Cell calls of a program, for `compare --against PYTHON`.

The same code runs on real MindSpore and on ms2torch, so it imports neither by itself, and nothing
newer than MindSpore's own Python and NumPy. MindSpore's run leads. Ours follows it: each of our
calls starts from the weights and inputs that MindSpore's had, so that error does not pile up.

Call N leaves N.json, and its arrays in N.npz.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any, Callable, Iterable  # noqa: UP035

import numpy as np

#: Holds the settings, as JSON: `folder`, `leader`, `steps`, `observed` and `eager`.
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

    def install(self) -> None:
        ms, plain = self.ms, self.ms.nn.Cell.__call__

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
        ms, set_context = self.ms, self.ms.set_context
        set_context(mode=ms.PYNATIVE_MODE)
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
        self.record["names"] = [p.name for p in getattr(cell, "_parameters", None) or ()]
        self.keep("input", args)
        args = self.begin(cell, args)
        for parameter in cell.get_parameters():
            self.keep(f"before {parameter.name}", parameter)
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
            with contextlib.suppress(RuntimeError):  # MindSpore refuses when nothing is taped.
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
