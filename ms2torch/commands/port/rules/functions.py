"""Functions that have a plain form in torch, and those that only the runtime could do.

Any other function, and any call for which a rule here gives `...`, is the runtime's own code.
"""

import inspect
import logging
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ms2torch.commands.port.rules.stand_ins import floats, known
from ops_map.generations import is_before


def depend(value: Any, expr: Any) -> Any:
    del expr  # It has been computed by now.
    return value


def plain_clip(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    if floats(x) and known(clip_value_min <= clip_value_max):
        return x.clamp(clip_value_min, clip_value_max)
    return ...


def signature_with(*names: str) -> Any:
    """Programs read MindSpore's signatures to learn its release."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Signature([inspect.Parameter(name, kind) for name in names])


RULES: dict[str, Any] = {
    "jit ms_function ops.constexpr": lambda fn: fn,
    "log.debug": lambda *parts: logging.debug(*parts),
    "log.info": lambda *parts: logging.info(*parts),
    "log.warning": lambda *parts: logging.warning(*parts),
    "log.error": lambda *parts: logging.error(*parts),
    "log.critical": lambda *parts: logging.critical(*parts),
    "_no_grad": lambda: torch.no_grad(),
    "ops.stop_gradient": lambda value: value.detach() if known(isinstance(value, Tensor)) else ...,
    "ops.depend": depend,
    "ops.Depend": lambda: depend,
    "mutable": lambda input_data, dynamic_len=False: input_data,
    "recompute": lambda block, *args: block(*args),
    "ops.identity": lambda x: x,
    "ops.make_range": lambda *bounds: tuple(range(*bounds)),
    "ops.tuple_len": lambda items: len(items),
    "ops.concat ops.cat": lambda tensors, axis=0: torch.cat(tensors, dim=axis),
    "ops.stack": lambda tensors, axis=0: torch.stack(tensors, dim=axis),
    "ops.unstack": lambda input_x, axis=0: input_x.unbind(axis),
    "ops.matmul ops.bmm": lambda input, other: input @ other if floats(input, other) else ...,
    "ops.div": lambda input, other: input / other if floats(input, other) else ...,
    "ops.sum": lambda input, dim=None, keepdim=False: (
        input.sum(dim=dim, keepdim=keepdim) if floats(input) else ...
    ),
    "ops.mean": lambda x, axis=None, keep_dims=False: (
        x.mean(dim=axis, keepdim=keep_dims) if floats(x) else ...
    ),
    "ops.flatten": lambda input, *, start_dim=1, end_dim=-1: (
        input.flatten(start_dim, end_dim) if known(input.ndim > 1) else ...
    ),
    "ops.broadcast_to": lambda input, shape: input.expand(shape),
    "ops.where": lambda condition, input, other: (
        torch.where(condition, input, other) if floats(input, other) else ...
    ),
    "ops.softmax": lambda input, axis=-1: (
        input.softmax(dim=axis) if floats(input) and isinstance(axis, int) else ...
    ),
    "ops.log_softmax": lambda logits, axis=-1: logits.log_softmax(dim=axis),
    "ops.gelu": lambda input, approximate="none": F.gelu(input, approximate=approximate),
    "ops.triu": lambda input, diagonal=0: input.triu(diagonal) if floats(input) else ...,
    "ops.tril": lambda input, diagonal=0: input.tril(diagonal) if floats(input) else ...,
    "ops.silu": lambda input: F.silu(input),
    "ops.dropout": lambda input, p=0.5, training=True: (
        ... if is_before("dropout_pair") else F.dropout(input, p, training=training)
    ),
    "ops.clip_by_value": plain_clip,
    "ops.zeros": lambda size, dtype=None: torch.zeros(size, dtype=dtype),
    "ops.ones": lambda shape, dtype=None: torch.ones(shape, dtype=dtype),
    "ops.zeros_like": lambda input, *, dtype=None: torch.zeros_like(input, dtype=dtype),
    "ops.ones_like": lambda input, *, dtype=None: torch.ones_like(input, dtype=dtype),
    "ops.randn": lambda *size, dtype=None: torch.randn(*size, dtype=dtype),
    "ops.rand": lambda *size, dtype=None: torch.rand(*size, dtype=dtype),
}
