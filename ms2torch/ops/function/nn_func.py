"""Activations, dropout, padding, normalisation and attention."""

import math
from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.function.generated import _relu, cast
from ms2torch.ops.function.multihead_func import (  # noqa: F401 (programs import them from here)
    _check_attn_mask_shape,
    _check_kpm_shape,
    _check_qkv_shape,
    _in_projection,
    _in_projection_packed,
    _inner_dropout,
    _inner_pad,
    _scaled_dot_product_attention,
    multi_head_attention_forward,
)
from ms2torch.ops.function.random_func import sampler
from ops_map.arrays import padding as padding_ops
from ops_map.generations import means_old
from ops_map.nn import activations

__all__ = [
    "batch_norm", "cosine_similarity", "dropout", "elu",
    "gelu", "glu", "pad", "relu", "rrelu", "softmax",
]  # fmt: skip


@also(input_x="input")
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise located(ValueError, f"gelu: 'approximate' is 'none' or 'tanh', not {approximate!r}.")
    return call(activations.gelu if approximate == "tanh" else activations.exact_gelu, input)


class _ReLU(_relu):
    """Still a primitive, as in 1.x, which can also write to its input."""

    @also(x="input")
    def __call__(self, input: Tensor, inplace: bool = False) -> Tensor:
        result = call(activations.relu, input)
        return input.copy_(result) if inplace else result


relu = _ReLU()


def elu(input_x: Tensor, alpha: float = 1.0) -> Tensor:
    return call(activations.elu, input_x, alpha=alpha)


def glu(x: Tensor, axis: int = -1) -> Tensor:
    values, gates = P.Split(axis, 2)(x)
    return values * gates.sigmoid()


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Any:
    lengths = x1.norm(dim=dim) * x2.norm(dim=dim)
    return (x1 * x2).sum(dim) / lengths.clamp(eps)


def _dropout_and_mask(x: Tensor, p: float, seed0: int = 0, seed1: int = 0) -> Any:
    return P.Dropout(1.0 - p, seed0, seed1)(x)


def _dropout(x: Tensor, p: float, training: bool = True, seed: int | None = None) -> Tensor:
    if not isinstance(training, bool):
        raise located(TypeError, f"dropout: 'training' must be a bool, not {training!r}.")
    return sampler(P.Dropout, seed, 1.0 - p)(x)[0] if training else x


def dropout(input: Tensor, p: float = 0.5, *args: Any, **keywords: Any) -> Any:
    """`p` is the share to drop. Before 2.0, seeds follow it and the mask is returned too."""
    if "seed0" in keywords or "seed1" in keywords:
        return _dropout_and_mask(input, p, *args, **keywords)
    is_old = not keywords and not (args and type(args[0]) is bool) and means_old("dropout_pair")
    return (_dropout_and_mask if is_old else _dropout)(input, p, *args, **keywords)


def pad(
    input_x: Tensor,
    padding: object = None,
    mode: str = "constant",
    value: Operand | None = None,
    *,
    paddings: Sequence[Sequence[int]] | None = None,
) -> Any:
    """Amounts from the last axis backwards; or, as in 1.x, a pair for each axis from the first."""
    padding = paddings if padding is None else padding
    if isinstance(padding, (tuple, list)) and padding and isinstance(padding[0], (tuple, list)):
        if len(padding) != input_x.ndim:
            raise located(ValueError, f"pad: {padding} needs a pair per axis of {input_x.shape}.")
        padding = [amount for pair in padding[::-1] for amount in pair]
    return call(padding_ops.pad, input_x, padding, value, mode=mode)


@also(x="input")
def softmax(input: Tensor, axis: int = -1, *, dtype: mstype.Type | None = None) -> Tensor:
    return P.Softmax(axis)(input if dtype is None else cast(input, dtype))


def rrelu(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3) -> Any:
    return call(activations.randomized_relu, input, lower=lower, upper=upper, training=True)


def batch_norm(
    input_x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    return P.BatchNorm(training, eps, momentum)(input_x, weight, bias, running_mean, running_var)[0]


def _interploate_ext_make_tuple(input: Tensor, value: float | Sequence[float]) -> Sequence[float]:
    """One value for each spatial axis. The misspelling is MindSpore's."""
    return value if isinstance(value, Sequence) else (value,) * (input.ndim - 2)


def _interpolate_ext_scale_factor_convert_size(
    input: Tensor, scale_factor: Sequence[float]
) -> tuple[int, ...]:
    return tuple([math.floor(n * s) for n, s in zip(input.shape[2:], scale_factor, strict=False)])
