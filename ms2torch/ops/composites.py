"""`mindspore.ops.composite`: functions that are made of several primitives."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.seeding import seeded_primitives
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ops_map import composed
from ops_map.signatures import NonNegativeInt
from ops_map.torch_private import leave_graph

__all__ = [
    "batch_dot",
    "clip_by_global_norm",
    "clip_by_value",
    "count_nonzero",
    "dot",
    "gamma",
    "laplace",
    "multinomial",
    "normal",
    "poisson",
    "repeat_elements",
    "sequence_mask",
    "tensor_dot",
    "uniform",
]


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    if isinstance(x, (tuple, list)):
        return type(x)([clip_by_value(item, clip_value_min, clip_value_max) for item in x])
    return call(composed.clip_by_value, x, clip_value_min, clip_value_max)


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    if use_norm is not None:
        raise located(ValueError, "clip_by_global_norm: 'use_norm' must be None.")
    if isinstance(x, Tensor):
        return call(composed.clip_by_global_norm, (x,), clip_norm)[0]
    clipped = call(composed.clip_by_global_norm, x, clip_norm)
    return list(clipped) if isinstance(x, list) else clipped


def count_nonzero(
    x: Any, axis: Any = (), keep_dims: bool = False, dtype: mstype.Type = mstype.int32
) -> Any:
    return F.cast(P.ReduceSum(keep_dims)(F.cast(x != 0, mstype.int64), axis), dtype)


def repeat_elements(x: Any, rep: int, axis: int = 0) -> Any:
    return call(composed.repeat_elements, x, rep, axis)


def tensor_dot(x1: Any, x2: Any, axes: Any) -> Any:
    return call(composed.tensor_dot, x1, x2, axes=axes)


def dot(input: Any, other: Any) -> Any:
    return call(composed.dot, input, other)


def batch_dot(x1: Any, x2: Any, axes: Any = None) -> Any:
    return call(composed.batch_dot, x1, x2, axes=axes)


def sequence_mask(lengths: Any, maxlen: Any = None) -> Any:
    return P.SequenceMask()(lengths, lengths.max() if maxlen is None else maxlen)


def _sampler(primitive: Any, seed: int | None) -> Any:
    if seed is None:
        return primitive()
    leave_graph()
    key = primitive, argument(primitive.__name__, "seed", seed, NonNegativeInt)
    # To a primitive 0 means no seed, but to these functions it is one.
    return seeded_primitives.setdefault(key, primitive(seed, 1))


def normal(shape: Any, mean: Any, stddev: Any, seed: int | None = None) -> Any:
    return _sampler(P.StandardNormal, seed)(shape) * stddev + mean


def laplace(shape: Any, mean: Any, lambda_param: Any, seed: int | None = None) -> Any:
    return _sampler(P.StandardLaplace, seed)(shape) * lambda_param + mean


def uniform(
    shape: Any,
    minval: Any,
    maxval: Any,
    seed: int | None = None,
    dtype: mstype.Type = mstype.float32,
) -> Any:
    if dtype not in (mstype.int32, mstype.float32):
        raise located(TypeError, f"uniform: 'dtype' must be int32 or float32, not {dtype!r}.")
    if dtype is mstype.int32:
        return _sampler(P.UniformInt, seed)(shape, minval, maxval)
    return _sampler(P.UniformReal, seed)(shape) * (maxval - minval) + minval


def gamma(shape: Any, alpha: Any, beta: Any, seed: int | None = None) -> Any:
    return _sampler(P.Gamma, seed)(shape, alpha, beta)


def poisson(shape: Any, mean: Any, seed: int | None = None) -> Any:
    return _sampler(P.Poisson, seed)(shape, mean)


def multinomial(
    input: Any, num_samples: int, replacement: bool = True, seed: int | None = None
) -> Any:
    if replacement:
        return _sampler(P.Multinomial, seed)(input, num_samples)
    # The classes with the largest log(u) / weight are a weighted draw without replacement.
    keys = F.log(_sampler(P.UniformReal, seed)(input.shape)) / (input + 1e-6)
    return P.TopK()(keys, num_samples)[1]
