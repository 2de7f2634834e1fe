"""The passage between the values in a file of weights and those that a program sees."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from ms2torch.bridge.crossing import parameter_over
from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import is_located, located
from ms2torch.core.hardware import residence
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.formats.ckpt_encryption import Key
from ms2torch.formats.weights import Int4, Value

Format = Literal["ckpt", "safetensors"]

log = logging.getLogger("mindspore")

INT4 = mstype.Int("int4", "Int4")

#: The types of a checkpoint's records, by the names in the file.
tensor_to_ms_type = {**{str(dtype): dtype for dtype in mstype.all_types}, "Int4": INT4}


class _NumPyTypes(dict[str, Any]):
    """A table in early releases, and a function in later ones."""

    __call__ = dict.get


tensor_to_np_type = _NumPyTypes(
    {str(t): mstype.dtype_to_nptype(t) for t in mstype.all_types if t is not mstype.bfloat16},
    str="U",
)


class _Int4Parameter(Parameter):
    """Keeps its type from one checkpoint to the next. Operations see its bytes, as int8."""

    __slots__ = ()

    @property
    def dtype(self) -> mstype.Type:
        return INT4

    def __getstate__(self) -> dict[str, Any]:
        return parameter_over(self._t, self.name, self.requires_grad).__getstate__()


def as_loaded(name: str, value: Value) -> Any:
    if not isinstance(value, (torch.Tensor, Int4)):
        return value
    tensor = value.packed if isinstance(value, Int4) else value
    parameter = parameter_over(tensor, name)
    residence.place(parameter, tensor.detach())
    if isinstance(value, Int4):
        log.warning("%r is Int4. Operations will see each pair of its values as one int8.", name)
        parameter.__class__ = _Int4Parameter
    return parameter


def as_saved(name: object, value: Any) -> Value:
    if not isinstance(name, str):
        raise located(TypeError, f"save_checkpoint: a name must be a string, not {name!r}.")
    if isinstance(value, np.ndarray):
        value = Tensor(value)
    if isinstance(value, Tensor):
        values = residence.readable(value)
        return Int4(values) if value.dtype is INT4 else values
    is_map = isinstance(value, list) and [type(item) for item in value] == [np.ndarray] * 3
    if isinstance(value, (str, bytes)) or is_map:
        return value
    raise located(
        TypeError,
        f"save_checkpoint cannot save {name!r}, which is {type(value).__name__}.\n"
        "Pass a Parameter, a Tensor or a string. Numbers go in append_dict.",
    )


def as_path(function: str, name: object) -> Path:
    if not isinstance(name, (str, os.PathLike)):
        raise located(TypeError, f"{function}: the file's name must be a path, not {name!r}.")
    return Path(name)


def as_key(function: str, prefix: str, secret: object, mode: Any, format: str) -> Key | None:
    """The key that the arguments `PREFIX_key` and `PREFIX_mode` describe."""
    if not isinstance(secret, (bytes, type(None))):
        # The value is a secret, so it stays out of the message.
        kind = type(secret).__name__
        raise located(TypeError, f"{function}: '{prefix}_key' must be bytes, not {kind}.")
    argument(function, f"{prefix}_mode", mode, str)
    if format == "safetensors" and (secret is not None or mode != "AES-GCM"):
        raise located(
            ValueError,
            f"{function}: safetensors files have no encryption.\n"
            f"Leave out '{prefix}_key' and '{prefix}_mode', or use format='ckpt'.",
        )
    with at_users_line():
        return None if secret is None else Key(secret, mode)


@contextlib.contextmanager
def at_users_line() -> Iterator[None]:
    """Adds the user's line to the errors of `formats`."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError or is_located(error):
            raise
        raise located(ValueError, str(error)).with_traceback(error.__traceback__) from None


def refuse_redundancy(function: str, remove_redundancy: bool) -> None:
    if argument(function, "remove_redundancy", remove_redundancy, bool):
        raise located(
            NotImplementedError,
            f"{function}: 'remove_redundancy' is not supported by ms2torch.\n"
            "Load the files of all ranks with load_distributed_checkpoint.",
        )
