"""Turning an operation's failure into MindSpore's exception, with the cause spelled out.

Inputs are looked at only after a failure, so a call that works pays nothing for these checks.
"""

import inspect
import re
from typing import Any

import torch

from ms2torch.core.errors import is_located, located
from ms2torch.core.wrapping import tensors_in, unwrap
from ops_map.dtypes import NAMES
from ops_map.registry import Spec
from ops_map.signatures import accepted_types, describe_types, is_accepted

_NO_BROADCAST = re.compile("must match the size of tensor|doesn't match the broadcast shape")
_NO_FIT = re.compile("shape mismatch|cannot be broadcast to indexing result")
_NO_KERNEL = re.compile(r"not implemented for '|not supported for \w+ (type|tensor)")


def _wrong_type(spec: Spec, args: tuple[Any, ...]) -> str | None:
    parameters = inspect.signature(spec.function).parameters.values()
    for parameter, value in zip(parameters, args, strict=False):
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            break
        kinds = accepted_types(parameter.annotation)
        if not is_accepted(unwrap(value), kinds):
            way_out = "\nWrap it with Tensor(...)." if kinds == (torch.Tensor,) else ""
            given = type(value).__name__
            return f"'{parameter.name}' must be {describe_types(kinds)}, not {given}.{way_out}"
    return None


def explain(error: Exception, spec: Spec, args: tuple[Any, ...]) -> Exception:
    """The error to raise in place of `error`, which calling `spec` with `args` raised."""
    if is_located(error) or isinstance(error, (RecursionError, torch.OutOfMemoryError)):
        return error
    kind, message = type(error), str(error)
    tensors = [tensor._t for tensor in tensors_in(args)]
    shapes = " and ".join(str(tuple(tensor.shape)) for tensor in tensors)
    if kind is not IndexError and (wrong := _wrong_type(spec, args)):
        kind, message = TypeError, wrong
    elif _NO_BROADCAST.search(message):
        kind = ValueError
        message = (
            f"the shapes {shapes} do not broadcast.\n"
            "Counted from the last axis, sizes must be equal or 1; reshape one input."
        )
    elif _NO_FIT.search(message):
        kind = ValueError
    elif _NO_KERNEL.search(message):
        dtypes = " and ".join(dict.fromkeys(NAMES[tensor.dtype] for tensor in tensors))
        kind = TypeError
        message = f"there is no kernel for {dtypes} on this device.\nConvert with astype."
    return located(kind, f"{spec.name}: {message}")
