"""Stand-ins for what training scripts save beside their weights. None of them runs anything."""

import argparse
import collections
import re
from typing import Any

import numpy as np

#: Dicts that have attributes too.
_DICTS = re.compile(r"((pytorch_)?lightning\w*\.[\w.]+\.AttributeDict|easydict\.EasyDict)")
#: Settings, paths and dates. They become a text that names their class.
_SETTINGS = re.compile(
    r"((pytorch_)?lightning\w*|omegaconf|pathlib|datetime|typing|transformers\.train\w+)\.[\w.]+"
    r"|(builtins|__builtin__)\.(dict|list|int|long|float|str|bool|tuple|slice|range|frozenset)"
    r"|types\.SimpleNamespace"
)


class _Setting:
    def __new__(cls, *args: Any, **keywords: Any) -> "_Setting":
        return super().__new__(cls)

    def __setstate__(self, state: Any) -> None:
        pass

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class _Dtype:
    def __init__(self, code: str, *flags: Any) -> None:
        self.code = code

    def __setstate__(self, state: Any) -> None:
        self.code = state[1] + self.code

    def values(self, data: Any) -> np.ndarray | None:
        """Only numbers: an object would be unpickled."""
        if not (re.fullmatch(r"[<>|=][biufc]\d+", self.code) and isinstance(data, bytes)):
            return None
        return np.frombuffer(data, self.code).astype(np.dtype(self.code).newbyteorder("="))


class Array:
    """A NumPy array or scalar. `values` is None for one of objects or text."""

    values: np.ndarray | None = None

    def __init__(self, *given: Any) -> None:
        if isinstance(given[0], _Dtype) and (flat := given[0].values(given[1])) is not None:
            self.values = flat.reshape(())

    def __setstate__(self, state: Any) -> None:
        *_, shape, dtype, is_by_column, data = state
        if (flat := dtype.values(data)) is not None:
            self.values = flat.reshape(shape, order="F" if is_by_column else "C")

    def __repr__(self) -> str:
        return "<NumPy array>"


def _plain_dict(*_: Any) -> dict[Any, Any]:
    return {}


def stand_in(name: str) -> Any:
    """For a global of a pickle, or None if there is none."""
    if re.fullmatch(r"numpy\._?core\.multiarray\.(scalar|_reconstruct)|numpy\.ndarray", name):
        return Array
    known = {"numpy.dtype": _Dtype, "argparse.Namespace": argparse.Namespace}
    if name in known or name == "collections.defaultdict":
        return known.get(name, _plain_dict)
    if _DICTS.fullmatch(name):
        return collections.OrderedDict
    return type(name, (_Setting,), {}) if _SETTINGS.fullmatch(name) else None
