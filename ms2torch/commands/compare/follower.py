"""Our side of `compare --against PYTHON`, which starts each call as MindSpore's started."""

import json
import os
from pathlib import Path
from typing import Any

import torch

from ms2torch.capture import rounding
from ms2torch.commands.compare import recorder
from ms2torch.commands.compare.narrowing import definition
from ms2torch.core.conversion import from_array
from ms2torch.core.errors import user_line
from ms2torch.core.hardware import devices
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, wrap_tensor
from ops_map.environment import current_device


class Follower(recorder.Recorder):
    def is_hidden(self) -> bool:
        return state.graph_meaning

    def line(self, cell: Any) -> str:
        return definition(cell) or str(user_line() or "")

    def begin(self, cell: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
        settings = json.loads(os.environ[recorder.VARIABLE])
        leader = Path(settings["leader"])
        if settings["jitter"] and not self.number:  # It lasts until the process ends.
            rounding.jitter(settings["jitter"]).__enter__()
        theirs, arrays = recorder.load(leader, self.number) or ({}, {})
        self._random = devices.random_state(current_device())
        self.record["device"] = current_device().type
        if theirs.get("call") != self.record["call"]:
            self.record["obstacle"] = f"MindSpore called {theirs.get('call', 'nothing')} instead"
            return args
        for parameter in cell.get_parameters():
            value = arrays.get(f"before {parameter.name}")
            if value is not None and value.size == parameter.size:
                parameter._t.detach().copy_(from_array(value).reshape(parameter.shape))
        return self._replaced("input", args, arrays)

    def _replaced(self, name: str, value: Any, arrays: dict[str, Any]) -> Any:
        if type(value) in (tuple, list):
            items = [self._replaced(f"{name}[{i}]", item, arrays) for i, item in enumerate(value)]
            return type(value)(items)
        if not isinstance(value, TensorBase) or value._is_parameter or name not in arrays:
            return value
        ours, theirs = value._t, from_array(arrays[name], value._t.dtype)
        if theirs.shape != ours.shape:
            self.record["obstacle"] = f"its {name} has another shape in MindSpore"
            return value
        if torch.equal(ours, theirs):
            return value
        # The gradient must still reach whatever made the input.
        return wrap_tensor(theirs + (ours - ours.detach()) if ours.requires_grad else theirs)

    def end(self) -> None:
        if not torch.equal(self._random, devices.random_state(current_device())):
            self.record["obstacle"] = "it draws random numbers, which the sides do not share"
