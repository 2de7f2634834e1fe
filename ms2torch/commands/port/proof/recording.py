"""What `--verify COMMAND` notes in a process, on either side.

The port's side starts with a copy of this file as its `sitecustomize`, so it needs only torch.
The port is handed the original's first weights, and at each step its gradients and new weights,
once its own are noted. Rounding then cannot grow from step to step.
"""

import functools
import itertools
import json
import os
import random
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

VARIABLE = "MS2TORCH_PORT_RECORDING"
#: How many calls of each outermost module are noted, and how many elements of a layer's result.
_CALLS, _SAMPLE = 8, 4096


def _reseed(number: int) -> None:
    random.seed(number)
    np.random.seed(number)
    torch.manual_seed(number)


def _dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    if not training or not p:
        return input
    return input * (torch.rand(input.shape, device=input.device) < 1 - p) / (1 - p or 1)


def _from_global_stream(draw: Any) -> Any:
    return lambda *args, generator=None, **keywords: draw(*args, **keywords)


def _share_draws() -> None:
    """Both sides then drop the same elements."""
    torch.nn.functional.dropout = _dropout
    for name in ("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial"):
        setattr(torch, name, _from_global_stream(getattr(torch, name)))


def _widened(product: Any) -> Any:
    """As ms2torch does: on a CPU, float16 is many times slower."""

    def run(x: Any, weight: Any, bias: Any = None, *rest: Any, **keywords: Any) -> Any:
        if not (x.is_cpu and x.dtype == weight.dtype == torch.float16):
            return product(x, weight, bias, *rest, **keywords)
        bias = bias if bias is None else bias.float()
        return product(x.float(), weight.float(), bias, *rest, **keywords).half()

    return run


class Recorder:
    """This is the port's side. The original's overrides what tells of MindSpore's objects."""

    own_packages: tuple[str, ...] = ("torch.", "port_support")

    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._pid = job, os.getpid()
        self._names: dict[int, tuple[Any, str]] = {}
        self._counts: Counter[str] = Counter()
        #: By its label, each weight and statistic that has been met.
        self._weights: dict[str, Any] = {}
        self._depth = self._written = 0
        self._paths: dict[int, str] = {}
        self._layers: list[Any] = []
        self._pins: dict[str, list[torch.Tensor]] = {}
        #: The same for the gradients of layers' results, from one step to the next.
        self._slopes: list[Any] = []
        self._slope_pins: dict[str, list[torch.Tensor]] | None = None
        _share_draws()
        _reseed(0)

    def plain(self, value: Any) -> Any:
        return value

    def children(self, module: Any) -> dict[str, Any]:
        return module._modules

    def has_weights(self, module: Any) -> bool:
        return bool(module.state_dict())

    def state_of(self, optimizer: Any) -> dict[str, Any]:
        return {x.ms_name: x for x in optimizer.get_parameters()}

    def meet(self, module: Any, name: str, given: dict[str, Any]) -> dict[str, Any]:
        """Take in the weights of a module that is called for the first time."""
        missing = []
        for label, (keys, value) in given.get("first", {}).items():
            found = [x for key in keys if torch.is_tensor(x := _at(module, key))]
            if found and found[0].numel() == value.numel():
                self._weights[label] = found[0]
                _fill(found[0], value)
            else:
                missing.append(label)
        return {"missing": missing}

    @functools.cached_property
    def _folder(self) -> Path:
        """A script may start several programs, one after another."""
        folders = (Path(self._job["events"], str(number)) for number in itertools.count())
        folder = next(folder for folder in folders if not folder.exists())
        folder.mkdir(parents=True)
        return folder

    def _given(self, title: str) -> dict[str, Any]:
        if "original" not in self._job:
            return {}
        path = Path(self._job["original"], self._folder.name, f"{title}.pt")
        return torch.load(path) if path.exists() else {}

    def _write(self, title: str, event: dict[str, Any]) -> None:
        self._written += 1
        torch.save({**event, "order": self._written}, self._folder / f"{title}.pt")

    def _next(self, subject: Any, kind: str, noun: str) -> tuple[str, int]:
        """A title such as "step 2 of Adam", and the number in it."""
        if id(subject) not in self._names:
            self._counts[kind] += 1
            number = self._counts[kind]
            self._names[id(subject)] = subject, kind if number == 1 else f"{kind} #{number}"
        name = self._names[id(subject)][1]
        self._counts[f"{noun} {name}"] += 1
        count = self._counts[f"{noun} {name}"]
        return f"{noun} {count} of {name}", count

    def _leaves(self, value: Any) -> list[Any]:
        if isinstance(value, dict | tuple | list):
            items = value.values() if isinstance(value, dict) else value
            return [leaf for item in items for leaf in self._leaves(item)]
        return [value] if torch.is_tensor(self.plain(value)) else []

    def copies(self, values: Any, noun: str = "") -> dict[str, torch.Tensor]:
        if noun:
            values = {f"{noun} {i}": x for i, x in enumerate(self._leaves(values))}
        return {k: self.plain(x).detach().to("cpu", copy=True) for k, x in values.items()}

    def _kind_of(self, module: Any) -> str | None:
        """Only the project's classes have the same names on both sides."""
        kind = type(module)
        if not any(name in f"{kind.__module__}." for name in self.own_packages):
            return kind.__name__
        if self.has_weights(module):
            return "the network"
        return "the loss" if any("Loss" in base.__name__ for base in kind.__mro__) else None

    def _note_paths(self, module: Any, path: str) -> None:
        if module is not None and id(module) not in self._paths:
            self._paths[id(module)] = path
            for name, child in self.children(module).items():
                self._note_paths(child, f"{path}.{name}".lstrip("."))

    def _line(self) -> str:
        frame: Any = sys._getframe()
        while frame is not None:
            path = Path(frame.f_code.co_filename).absolute()
            if path.is_relative_to(self._job["root"]) and "port_support" not in path.parts:
                return f"{path.relative_to(self._job['root'])}:{frame.f_lineno}"
            frame = frame.f_back
        return ""

    def _note_layer(self, path: str, x: torch.Tensor, is_leaf: bool) -> None:
        """With `pins`, the port goes on from the original's result."""
        self._layers.append((path, line := self._line(), _sample(x)))
        if not (self._job.get("pins") and is_leaf):
            return
        if x.requires_grad and x.grad_fn is not None:
            x.register_hook(functools.partial(self._note_slope, path, line))
        x = x.detach()
        if "original" not in self._job:
            self._pins.setdefault(path, []).append(x.to("cpu", copy=True))
        elif self._pins.get(path):
            theirs = self._pins[path].pop(0)
            if x.is_contiguous() and x.is_floating_point():
                _fill(x, theirs)

    def _note_slope(self, path: str, line: str, slope: torch.Tensor | None) -> Any:
        """The port goes back from the original's gradient too."""
        if slope is None:
            return None
        if self._slope_pins is None:
            self._slope_pins = self._given(self._slopes_title).get("pins", {})
        self._slopes.append((path, line, _sample(slope)))
        if "original" not in self._job:
            self._slope_pins.setdefault(path, []).append(slope.detach().to("cpu", copy=True))
        elif self._slope_pins.get(path):
            return _like(slope, self._slope_pins[path].pop(0))
        return None

    @property
    def _slopes_title(self) -> str:
        return f"backward pass {self._counts['backward'] + 1}"

    def _inside(self, run: Callable[..., Any], args: Any, keywords: Any) -> Any:
        self._depth += 1
        try:
            return run(*args, **keywords)
        finally:
            self._depth -= 1

    def call(self, run: Callable[..., Any], module: Any, /, *args: Any, **keywords: Any) -> Any:
        run = functools.partial(run, module)
        if os.getpid() != self._pid:
            return run(*args, **keywords)
        if self._depth:
            result = run(*args, **keywords)
            if path := self._paths.get(id(module)):
                for x in self._leaves(result)[:1]:
                    self._note_layer(path, self.plain(x), not self.children(module))
            return result
        if (kind := self._kind_of(module)) is None:
            return run(*args, **keywords)
        title, count = self._next(module, kind, "call")
        if count > _CALLS:
            return self._inside(run, args, keywords)
        start = f"the start of {title}"
        given, event = self._given(start), {"inputs": self.copies((args, keywords), "input")}
        if count == 1:
            event |= self.meet(module, title.partition(" of ")[2], given)
        self._write(start, event)
        self._note_paths(module, "")
        if self._job.get("takes_inputs"):
            args, keywords = _replaced((args, keywords), list(given.get("inputs", {}).values()))
        self._pins = self._given(title).get("pins", {})
        _reseed(count)
        result = self._inside(run, args, keywords)
        outputs = self.copies(result, "output")
        self._write(title, {"outputs": outputs, "layers": self._layers, "pins": self._pins})
        self._paths, self._layers = {}, []
        _reseed(count + _CALLS)
        return result

    def step(self, run: Callable[..., Any], optimizer: Any, /, gradients: Any, *rest: Any) -> Any:
        title, count = self._next(optimizer, type(optimizer).__name__.rstrip("_"), "step")
        if count > self._job["steps"]:
            os._exit(0)
        if self._slopes:
            self._write(self._slopes_title, {"slopes": self._slopes, "pins": self._slope_pins})
            self._counts["backward"] += 1
            self._slopes, self._slope_pins = [], None
        labels = {id(x): label for label, x in self._weights.items()}
        names = [labels.get(id(x), f"weight {i}") for i, x in enumerate(optimizer.parameters)]
        own = dict(zip(names, gradients, strict=True))
        given, event = self._given(title), {"gradients": self.copies(own)}
        if given.get("gradients", {}).keys() == own.keys():
            gradients = tuple(_like(own[name], given["gradients"][name]) for name in names)
        self._weights |= dict(zip(names, optimizer.parameters, strict=True))
        event["before"] = {} if given else self.copies(self._weights)
        result = self._inside(run, (optimizer, gradients, *rest), {})
        weights = set(map(id, self._weights.values()))
        state = {k: x for k, x in self.state_of(optimizer).items() if id(x) not in weights}
        event |= {"weights": self.copies(self._weights), "state": self.copies(state)}
        self._write(title, event)
        for label in given.get("weights", {}).keys() & self._weights.keys():
            _fill(self._weights[label], given["weights"][label])
        return result

    def follow(self, modules: Any, optimizers: Any) -> None:
        """Watch the instances of these two classes."""
        call, start = modules.__call__, optimizers.__init__
        modules.__call__ = lambda module, /, *a, **k: self.call(call, module, *a, **k)
        steps: dict[type, Any] = {}

        def started(optimizer: Any, *args: Any, **keywords: Any) -> None:
            start(optimizer, *args, **keywords)
            _reseed(0)
            kind: Any = type(optimizer)
            if not issubclass(kind, tuple(steps)):
                run = steps[kind] = call if issubclass(kind, modules) else kind.__call__
                kind.__call__ = lambda *given: self.step(run, *given)

        optimizers.__init__ = started


def _at(holder: Any, key: str) -> Any:
    for part in key.split("."):
        is_item = isinstance(holder, tuple | list) and part.isdigit() and int(part) < len(holder)
        holder = holder[int(part)] if is_item else getattr(holder, part, None)
    return holder


def _sample(x: torch.Tensor) -> torch.Tensor:
    return x.detach().flatten()[:: x.numel() // _SAMPLE + 1].to("cpu", copy=True)


def _like(own: torch.Tensor, theirs: torch.Tensor) -> torch.Tensor:
    return theirs.reshape(own.shape).to(own) if theirs.numel() == own.numel() else own


def _fill(own: torch.Tensor, theirs: torch.Tensor) -> None:
    own.data.copy_(_like(own.data, theirs))


def _replaced(value: Any, theirs: list[torch.Tensor]) -> Any:
    """What the network itself computed stays, since gradients pass through it."""
    if type(value) is dict:
        return {key: _replaced(item, theirs) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_replaced(item, theirs) for item in value)
    if not torch.is_tensor(value) or not theirs:
        return value
    other = theirs.pop(0)
    return value if value.requires_grad else other.to(value)


if __name__ == "sitecustomize":
    sys.modules.update(dict.fromkeys(("mindspore", "ms2torch", "ops_map")))  # type: ignore[arg-type]
    for _name in ("linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))):
        setattr(torch.nn.functional, _name, _widened(getattr(torch.nn.functional, _name)))
    Recorder(json.loads(os.environ[VARIABLE])).follow(torch.nn.Module, torch.optim.Optimizer)
