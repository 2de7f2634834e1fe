"""`mindspore.ops.composite`: functions that are made of several primitives."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.seeding import seeded_primitives
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.tensor_methods import given_sizes
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ops_map import composed
from ops_map.signatures import NonNegativeInt
from ops_map.torch_private import leave_graph

__all__ = [
    "batch_dot", "bernoulli", "clip_by_global_norm", "clip_by_norm", "clip_by_value",
    "count_nonzero", "dot", "gamma", "laplace", "multinomial", "normal", "poisson", "rand",
    "rand_like", "randint", "randn", "randn_like", "repeat_elements", "sequence_mask", "shuffle",
    "standard_laplace", "standard_normal", "tensor_dot", "uniform",
]  # fmt: skip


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
    return list(clipped) if isinstance(x, list) and state.graph_meaning else clipped


def clip_by_norm(
    x: Any, max_norm: Any, norm_type: float | None = 2.0, error_if_nonfinite: bool = False
) -> Any:
    clipped = call(
        composed.clip_by_norm,
        (x,) if isinstance(x, Tensor) else x,
        max_norm if isinstance(max_norm, Tensor) else float(max_norm),
        norm_type=2.0 if norm_type is None else float(norm_type),
        finite_only=error_if_nonfinite,
    )
    return clipped[0] if isinstance(x, Tensor) else clipped


def count_nonzero(
    x: Any, axis: Any = (), keep_dims: bool = False, dtype: mstype.Type = mstype.int32
) -> Any:
    return Tensor.count_nonzero(x, axis, keep_dims, dtype)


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


def sampler(primitive: Any, seed: int | None, *attributes: Any) -> Any:
    """A random primitive, whose seeds follow `attributes`. With a seed, it keeps its stream."""
    if seed is None:
        return primitive(*attributes)
    leave_graph()
    key: Any = primitive, argument(primitive.__name__, "seed", seed, NonNegativeInt), *attributes
    # To a primitive 0 means no seed, but to these functions it is one.
    return seeded_primitives.setdefault(key, primitive(*attributes, seed, 1))


def normal(shape: Any, mean: Any, stddev: Any, seed: int | None = None) -> Any:
    return sampler(P.StandardNormal, seed)(shape) * stddev + mean


def laplace(shape: Any, mean: Any, lambda_param: Any, seed: int | None = None) -> Any:
    return sampler(P.StandardLaplace, seed)(shape) * lambda_param + mean


def uniform(
    shape: Any,
    minval: Any,
    maxval: Any,
    seed: int | None = None,
    dtype: mstype.Type = mstype.float32,
) -> Any:
    if dtype not in (mstype.int32, mstype.float32):
        raise located(TypeError, f"uniform: 'dtype' must be int32 or float32, not {dtype!r}.")
    for bound in (minval, maxval):
        if isinstance(bound, Tensor) and bound.dtype is not dtype:
            raise located(TypeError, f"uniform: a bound is {bound.dtype}, but 'dtype' is {dtype}.")
    if dtype is mstype.int32:
        return sampler(P.UniformInt, seed)(shape, minval, maxval)
    return sampler(P.UniformReal, seed)(shape) * (maxval - minval) + minval


def gamma(shape: Any, alpha: Any, beta: Any, seed: int | None = None) -> Any:
    return sampler(P.Gamma, seed)(shape, alpha, beta)


def poisson(shape: Any, mean: Any, seed: int | None = None) -> Any:
    return sampler(P.Poisson, seed)(shape, mean)


def multinomial(
    input: Any = None,
    num_samples: Any = None,
    replacement: bool = True,
    seed: int | None = None,
    *,
    inputs: Any = None,
    num_sample: Any = None,
) -> Any:
    input = inputs if input is None else input
    num_samples = num_sample if num_samples is None else num_samples
    if replacement:
        return sampler(P.Multinomial, seed)(input, num_samples)
    # The classes with the largest log(u) / weight are a weighted draw without replacement.
    keys = F.log(sampler(P.UniformReal, seed)(input.shape)) / (input + 1e-6)
    return P.TopK()(keys, num_samples)[1]


def standard_normal(shape: Any, seed: int | None = None) -> Any:
    return sampler(P.StandardNormal, seed)(shape)


def standard_laplace(shape: Any, seed: int | None = None) -> Any:
    return sampler(P.StandardLaplace, seed)(shape)


def _floats(primitive: Any, shape: Any, dtype: mstype.Type | None, seed: int | None) -> Any:
    dtype = dtype or mstype.float32
    if dtype not in mstype.float_type:
        raise located(ValueError, f"random floats cannot have the dtype {dtype!r}.")
    values = sampler(primitive, seed)(tuple(shape)).astype(dtype)
    # Rounding to a shorter float must not reach 1.
    return values % 1 if primitive is P.UniformReal and values.itemsize < 4 else values


def randn(*size: Any, dtype: mstype.Type | None = None, seed: int | None = None) -> Any:
    return _floats(P.StandardNormal, given_sizes(size), dtype, seed)


def rand(*size: Any, dtype: mstype.Type | None = None, seed: int | None = None) -> Any:
    return _floats(P.UniformReal, given_sizes(size), dtype, seed)


def randn_like(input: Any, seed: int | None = None, *, dtype: mstype.Type | None = None) -> Any:
    return _floats(P.StandardNormal, input.shape, dtype or input.dtype, seed)


def rand_like(input: Any, seed: int | None = None, *, dtype: mstype.Type | None = None) -> Any:
    return _floats(P.UniformReal, input.shape, dtype or input.dtype, seed)


def randint(
    low: int, high: int, size: Any, seed: int | None = None, *, dtype: mstype.Type | None = None
) -> Any:
    bounds = [F.cast(bound, mstype.int32) for bound in (low, high)]
    return sampler(P.UniformInt, seed)(size, *bounds).astype(dtype or mstype.int64)


def bernoulli(input: Any, p: Any = 0.5, seed: int | None = None) -> Any:
    return (rand(input.shape, seed=None if seed == -1 else seed) < p).astype(input.dtype)


def shuffle(x: Any, seed: int | None = None) -> Any:
    return sampler(P.RandomShuffle, seed)(x)
