"""Saving all that a call can change, so that it can be made again from the same start."""

import contextlib
import inspect
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ms2torch.capture.agreement import identical
from ms2torch.core.cell import Cell
from ms2torch.core.errors import is_users_file
from ms2torch.core.gradients.row_gradients import is_rows
from ms2torch.core.hardware import devices
from ms2torch.core.parameter import LIVE, Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.wrapping import TensorBase
from ops_map.environment import current_device

_PLAIN = {int, float, bool, str, type(None)}


class Snapshot:
    """Every Parameter, the random generators, and the state that `roots` lead to."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.cells: list[Cell] = []
        #: By id: each wrapper, the tensor that it holds, and a copy of that.
        self._tensors: dict[int, tuple[TensorBase, torch.Tensor, torch.Tensor]] = {}
        self._containers: list[tuple[Any, Any]] = []
        self._generators: list[tuple[torch.Generator, torch.Tensor]] = []
        self._roots = list(roots)
        seen: dict[int, Any] = {}
        pending = [*LIVE.values(), *reversed(self._roots)]
        while pending:
            value = pending.pop()
            if type(value) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                pending += self._save(value)
        self._random = random.getstate(), np.random.get_state()
        self._device_random = devices.random_state(current_device())

    def again(self) -> "Snapshot":
        """The same things, as they are now."""
        return Snapshot(self._roots)

    def _save(self, value: Any) -> Iterable[Any]:
        """Save one object, and return those that it leads to."""
        if is_rows(value):
            return value.indices, value.values
        if isinstance(value, TensorBase):
            self._tensors[id(value)] = (value, value._t, value._t.detach().clone())
        elif isinstance(value, tuple):
            return value
        elif type(value) in (list, dict):
            self._containers.append((value, value.copy()))
            return value.values() if isinstance(value, dict) else value
        elif isinstance(value, (Cell, Primitive)):
            attributes = vars(value)
            self._containers.append((attributes, dict(attributes)))
            self.cells += [value] if isinstance(value, Cell) else []
            return [item for name, item in attributes.items() if name != "_roots_"]
        elif isinstance(value, torch.Generator):
            self._generators.append((value, value.get_state()))
        elif callable(value) or hasattr(value, "_forward_"):
            return _used_by(value)
        return ()

    def parameter(self, key: int) -> tuple[Any, torch.Tensor]:
        """The Parameter with this id, and the value that it had."""
        wrapper, _, saved = self._tensors[key]
        return wrapper, saved

    def changed_parameters(self) -> list[Parameter]:
        return [
            wrapper
            for wrapper, _, saved in self._tensors.values()
            if isinstance(wrapper, Parameter) and not identical(wrapper._t, saved)
        ]

    def has_drawn(self) -> bool:
        """Whether a primitive with a seed of its own has drawn numbers since."""
        return any(not torch.equal(g.get_state(), saved) for g, saved in self._generators)

    def convert(self, change: Callable[[torch.Tensor], torch.Tensor]) -> None:
        for wrapper, _, saved in self._tensors.values():
            wrapper._t = change(saved)

    def restore(self) -> None:
        for wrapper, storage, saved in self._tensors.values():
            wrapper._t = storage
            if not identical(storage, saved):
                storage.detach().copy_(saved)
        for container, saved in self._containers:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(saved)
        for generator, saved in self._generators:
            generator.set_state(saved)
        random.setstate(self._random[0])
        np.random.set_state(self._random[1])
        devices.set_random_state(self._device_random, current_device())


def _used_by(function: object) -> list[Any]:
    """What a function, a method or one of our wrappers of a function can reach by name."""
    if inspect.ismethod(function):
        owner = function.__self__
        cells = [v for v in getattr(owner, "__dict__", {}).values() if isinstance(v, Cell)]
        return [owner, function.__func__, *cells]
    if not inspect.isfunction(function):
        return [] if inspect.isclass(function) else [getattr(function, "function", None)]
    if not is_users_file(function.__code__.co_filename):
        return [getattr(function, "__wrapped__", None)]
    found = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            found.append(cell.cell_contents)
    return found
