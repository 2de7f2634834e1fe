"""Saving all that a call can change, so that it can be made again from the same start."""

import random
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from ms2torch.core import devices
from ms2torch.core.cell import Cell
from ms2torch.core.parameter import LIVE, Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.wrapping import TensorBase
from ops_map.environment import current_device


class Snapshot:
    """Every Parameter, the random generators, and the state that `roots` lead to."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._tensors: list[tuple[TensorBase, torch.Tensor, torch.Tensor]] = []
        self._containers: list[tuple[Any, Any]] = []
        self._generators: list[tuple[torch.Generator, torch.Tensor]] = []
        seen: dict[int, Any] = {}
        pending = [*roots, *LIVE.values()]
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                pending += self._save(value)
        self._random = random.getstate(), np.random.get_state()
        self._device_random = devices.random_state(current_device())

    def _save(self, value: Any) -> list[Any]:
        """Save one object, and return those that it leads to."""
        if isinstance(value, TensorBase):
            self._tensors.append((value, value._t, value._t.clone()))
        elif isinstance(value, torch.Generator):
            self._generators.append((value, value.get_state()))
        elif isinstance(value, (Cell, Primitive)):
            attributes = vars(value)
            self._containers.append((attributes, dict(attributes)))
            return [item for name, item in attributes.items() if name != "_roots_"]
        elif type(value) in (list, dict):
            self._containers.append((value, value.copy()))
            return list(value.values() if isinstance(value, dict) else value)
        return list(value) if isinstance(value, tuple) else []

    def changed_parameters(self) -> list[Parameter]:
        return [
            wrapper
            for wrapper, _, saved in reversed(self._tensors)
            if isinstance(wrapper, Parameter) and not _identical(wrapper._t, saved)
        ]

    def restore(self) -> None:
        for wrapper, storage, saved in self._tensors:
            wrapper._t = storage
            if not _identical(storage, saved):
                storage.copy_(saved)
        for container, saved in self._containers:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(saved)
        for generator, saved in self._generators:
            generator.set_state(saved)
        random.setstate(self._random[0])
        np.random.set_state(self._random[1])
        devices.set_random_state(self._device_random, current_device())


def _identical(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    return torch.equal(a, b) or bool(((a == b) | (a.isnan() & b.isnan())).all())
