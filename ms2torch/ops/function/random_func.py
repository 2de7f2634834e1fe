"""Random draws."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Int, Ints, Operand
from ms2torch.core.methods.shapes import given_sizes
from ms2torch.core.primitive import Primitive
from ms2torch.core.random.generators import Generator
from ms2torch.core.random.seeding import seeded_primitives
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.function.generated import cast
from ops_map.signatures import NonNegativeInt
from ops_map.torch_private import leave_graph

__all__ = [
    "choice_with_mask", "gamma", "laplace", "log_uniform_candidate_sampler", "multinomial",
    "normal", "poisson", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "random_gamma", "random_poisson", "randperm", "shuffle", "standard_laplace", "standard_normal",
    "uniform", "uniform_candidate_sampler",
]  # fmt: skip


def sampler(primitive: Any, seed: int | None, *attributes: Any) -> Any:
    """A random primitive, whose seeds follow `attributes`. With a seed, it keeps its stream."""
    if seed is None:
        return primitive(*attributes)
    leave_graph()
    key: Any = primitive, argument(primitive.__name__, "seed", seed, NonNegativeInt), *attributes
    # To a primitive 0 means no seed, but to these functions it is one.
    return seeded_primitives.setdefault(key, primitive(*attributes, seed, 1))


def normal(shape: Ints, mean: Operand, stddev: Operand, seed: int | None = None) -> Tensor:
    return sampler(P.StandardNormal, seed)(shape) * stddev + mean


def laplace(shape: Ints, mean: Operand, lambda_param: Operand, seed: int | None = None) -> Any:
    return sampler(P.StandardLaplace, seed)(shape) * lambda_param + mean


def uniform(
    shape: Ints,
    minval: Operand,
    maxval: Operand,
    seed: int | None = None,
    dtype: mstype.Type = mstype.float32,
) -> Tensor:
    if dtype not in (mstype.int32, mstype.float32):
        raise located(TypeError, f"uniform: 'dtype' must be int32 or float32, not {dtype!r}.")
    for bound in (minval, maxval):
        if isinstance(bound, Tensor) and bound.dtype is not dtype:
            raise located(TypeError, f"uniform: a bound is {bound.dtype}, but 'dtype' is {dtype}.")
    if dtype is mstype.int32:
        return sampler(P.UniformInt, seed)(shape, minval, maxval)
    return sampler(P.UniformReal, seed)(shape) * (maxval - minval) + minval


def gamma(shape: Ints, alpha: Operand, beta: Operand, seed: int | None = None) -> Tensor:
    return sampler(P.Gamma, seed)(shape, alpha, beta)


def poisson(shape: Ints, mean: Operand, seed: int | None = None) -> Tensor:
    return sampler(P.Poisson, seed)(shape, mean)


def multinomial(
    input: Tensor | None = None,
    num_samples: Any = None,
    replacement: bool = True,
    seed: int | None = None,
    *,
    inputs: Tensor | None = None,
    num_sample: Any = None,
) -> Tensor:
    input = inputs if input is None else input
    num_samples = num_sample if num_samples is None else num_samples
    return Tensor.multinomial(input, num_samples, replacement, seed)


def standard_normal(shape: Ints, seed: int | None = None) -> Any:
    return sampler(P.StandardNormal, seed)(shape)


def standard_laplace(shape: Ints, seed: int | None = None) -> Any:
    return sampler(P.StandardLaplace, seed)(shape)


def _floats(primitive: object, shape: Any, dtype: mstype.Type | None, seed: int | None) -> Tensor:
    dtype = dtype or mstype.float32
    if dtype not in mstype.float_type:
        raise located(ValueError, f"random floats cannot have the dtype {dtype!r}.")
    values = sampler(primitive, seed)(tuple(shape)).astype(dtype)
    # Rounding to a shorter float must not reach 1.
    return values % 1 if primitive is P.UniformReal and values.itemsize < 4 else values


def randn(*size: Ints, dtype: mstype.Type | None = None, seed: int | None = None) -> Tensor:
    return _floats(P.StandardNormal, given_sizes(size), dtype, seed)


def rand(*size: Ints, dtype: mstype.Type | None = None, seed: int | None = None) -> Tensor:
    return _floats(P.UniformReal, given_sizes(size), dtype, seed)


def randn_like(input: Tensor, seed: int | None = None, *, dtype: mstype.Type | None = None) -> Any:
    return _floats(P.StandardNormal, input.shape, dtype or input.dtype, seed)


def rand_like(input: Tensor, seed: int | None = None, *, dtype: mstype.Type | None = None) -> Any:
    return _floats(P.UniformReal, input.shape, dtype or input.dtype, seed)


def randint(
    low: int, high: int, size: Ints, seed: int | None = None, *, dtype: mstype.Type | None = None
) -> Tensor:
    bounds = [cast(bound, mstype.int32) for bound in (low, high)]
    return sampler(P.UniformInt, seed)(size, *bounds).astype(dtype or mstype.int64)


def shuffle(x: Tensor, seed: int | None = None) -> Tensor:
    return sampler(P.RandomShuffle, seed)(x)


def choice_with_mask(input_x: Tensor, count: int = 256, seed: int | None = None) -> Any:
    return sampler(P.RandomChoiceWithMask, seed, count)(input_x)


def random_gamma(shape: Ints, alpha: Operand, seed: int | None = None) -> Any:
    return sampler(P.RandomGamma, seed)(shape, alpha)


def random_poisson(
    shape: Any, rate: Any, seed: int | None = None, dtype: mstype.Type = mstype.float32
) -> Any:
    return poisson((*shape.tolist(), *rate.shape), rate.float(), seed).astype(dtype)


def randint_like(
    input: Tensor, low: int, high: int, seed: int | None = None, *, dtype: mstype.Type | None = None
) -> Any:
    return randint(low, high, input.shape, seed, dtype=dtype or input.dtype)


def randperm(n: Int, seed: int = 0, offset: int = 0, dtype: mstype.Type = mstype.int64) -> Any:
    """As elsewhere in MindSpore, a seed of 0 or -1 asks for none."""
    keys = rand(int(n), seed=seed + offset if seed > 0 else None)
    return keys.argsort().astype(dtype)


def uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> Any:
    settings = (num_true, num_sampled, unique, range_max, seed, remove_accidental_hits)
    return P.UniformCandidateSampler(*settings)(true_classes)


def log_uniform_candidate_sampler(
    true_classes: Tensor,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> Any:
    return P.LogUniformCandidateSampler(num_true, num_sampled, unique, range_max, seed)(
        true_classes
    )


def uniform_ext(tensor: Tensor, a: float, b: float, generator: Generator | None = None) -> Tensor:
    return tensor.uniform(a, b, generator)


def _get_seed(op_seed: int | None, kernel_name: str) -> tuple[int, int]:
    """The two seeds of a random primitive. With no `op_seed` it follows the program's stream."""
    return (
        (0, 0) if op_seed is None else (argument(kernel_name, "seed", op_seed, NonNegativeInt), 1)
    )


def _set_prim_op_user_data(prim: Primitive, key: str, value: object) -> Primitive:
    return prim.add_prim_attr(key, value)
