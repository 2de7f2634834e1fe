"""`--repro`: a folder that shows one difference again, without the program that met it."""

import importlib
import io
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ms2torch.commands.compare.sides import Call
from ms2torch.commands.compare.subjects import Function
from ms2torch.core import context
from ms2torch.core.tensor import Tensor
from ms2torch.options import options

_SCRIPT = '''"""Shows a difference that `ms2torch compare` found, and then exits with 1."""

import pickle
import sys
from pathlib import Path

import ms2torch

ms2torch.install({options})
ms2torch.set_context({settings})
with open(Path(__file__).with_name("call.pickle"), "rb") as file:
    cell, inputs, keywords = pickle.load(file)
comparison = ms2torch.Comparer(against={against!r})(cell, *inputs, **keywords)
print(comparison)
sys.exit(comparison.status)
'''


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A function that names both `torch` and `ops` drags in torch.ops, an odd module."""
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            return importlib.import_module, (value.__name__,)
        return super().reducer_override(value)


def _keywords(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)


def write(folder: Path, call: Call, against: str | None) -> Path:
    """The user's own classes and functions are stored by value, with the weights and inputs."""
    installed = (sys.prefix, sys.base_prefix)
    own = [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("ms2torch", "mindspore", "ops_map", "torch")
        and not (getattr(module, "__dict__", {}).get("__file__") or sys.prefix).startswith(
            installed
        )
        and sys.modules.get(module.__name__) is module
    ]
    target = call.target.body if type(call.target) is Function else call.target
    stored = io.BytesIO()
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(stored).dump((target, call.args, call.kwargs))
    finally:
        for module in set(own):
            cloudpickle.unregister_pickle_by_value(module)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "call.pickle").write_bytes(stored.getvalue())
    arrays = [value._printable() for value in call.args if isinstance(value, Tensor)]
    np.savez(folder / "inputs.npz", *arrays)
    chosen = {"device": options.device, "fuse": options.fuse, "api": options.version}
    settings = {name: context.snapshot().get(name) for name in ("mode", "device_target")}
    text = _SCRIPT.format(options=_keywords(chosen), settings=_keywords(settings), against=against)
    (folder / "repro.py").write_text(text, encoding="utf-8")
    return folder / "repro.py"
