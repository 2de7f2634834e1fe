"""What those primitives compute whose arguments are no public function's."""

from collections.abc import Sequence
from typing import Any

from ms2torch import mint, ops
from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.hints import Int, Ints, Operand
from ms2torch.core.random.generators import Generator
from ms2torch.core.tensor import Tensor
from ops_map.arrays import diagonals, shapes
from ops_map.arrays import padding as pads
from ops_map.checks import normalize_axis
from ops_map.linalg import norms


def unique(
    input: Tensor, sorted: bool, return_inverse: bool, return_counts: bool
) -> tuple[Tensor, ...]:
    """It gives all three results, asked for or not."""
    return mint.unique(input, sorted, True, True)


def unique_along(input: Tensor, sorted: bool, return_inverse: bool, dim: int) -> tuple[Tensor, ...]:
    return mint.unique(input, sorted, True, True, dim)


def unique_and_inverse(
    input: Tensor, sorted: bool = True, return_inverse: bool = False
) -> tuple[Tensor, ...]:
    return mint.unique(input, sorted, True)


def empty(
    size: Ints,
    dtype: mstype.Type | None = None,
    device: str | None = None,
    pin_memory: bool = False,
) -> Tensor:
    return mint.empty(size, dtype=dtype, device=device, pin_memory=pin_memory)


def one_hot(
    tensor: Tensor, num_classes: Int, on_value: Tensor, off_value: Tensor, axis: int
) -> Tensor:
    """-1 classes are as many as the largest index needs."""
    depth = tensor.amax() + 1 if num_classes == -1 else num_classes
    return ops.one_hot(tensor, depth, on_value, off_value, axis)


def to_dtype(
    input: Tensor, dtype: mstype.Type | None = None, non_blocking: bool = False, copy: bool = False
) -> Tensor:
    return input.to(dtype or input.dtype, non_blocking, copy)


def to_other(
    input: Tensor, other: Tensor, non_blocking: bool = False, copy: bool = False
) -> Tensor:
    return input.to(other.dtype, non_blocking, copy)


def view_dtype(input: Tensor, dtype: mstype.Type) -> Tensor:
    return call(shapes.reinterpret, input, dtype)


def as_strided(input: Tensor, size: Ints, stride: Ints, storage_offset: int = 0) -> Tensor:
    return call(shapes.as_strided, input, size, stride, storage_offset)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return call(diagonals.diagonal_view, input, offset, dim1, dim2)


def slice_along(input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    return input[(slice(None),) * normalize_axis(dim, input._t) + (slice(start, end, step),)]


def repeat_interleave_grad(input: Tensor, repeats: Tensor, dim: int) -> Tensor:
    """Sums each run of `input` that one element was repeated into."""
    count = input.shape[dim] // int(repeats) if repeats.size == 1 else repeats.size
    sources = mint.repeat_interleave(mint.arange(count), repeats)
    shape = list(input.shape)
    shape[dim] = count
    return mint.index_add(input.new_zeros(shape), dim, sources, input)


def constant_pad(input: Tensor, padding: Ints, value: Operand = 0.0) -> Tensor:
    return call(pads.pad, input, padding, value, mode="constant")


def index(input: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """An index of shape (0,) * 9 stands for a whole axis."""
    return input[tuple([slice(None) if item.ndim == 9 else item for item in indices])]


def nonzero_by_axis(input: Tensor) -> tuple[Tensor, ...]:
    return mint.nonzero(input, as_tuple=True)


def nonzero_rows(input: Tensor) -> Tensor:
    return mint.nonzero(input).T


def einsum(equation: str, operands: Sequence[Tensor]) -> Tensor:
    return ops.einsum(equation, *operands)


def floored_norm(
    input: Tensor,
    p: float = 2,
    dim: Ints | None = None,
    keepdim: bool = False,
    epsilon: float = 1e-12,
) -> Tensor:
    return call(norms.floored_norm, input, dim, p=p, keep_dims=keepdim, epsilon=epsilon)


def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, reduce: str = "none") -> Tensor:
    return input.scatter_(dim, index, src, reduce=reduce)


def _at(seed: Int, offset: Int) -> Generator:
    """The stream that a generator's `_step` has set aside. The same pair repeats the draws."""
    return Generator().manual_seed(hash((int(seed), int(offset))) % 2**63)


def rand(
    shape: Ints, seed: Int, offset: Int, dtype: mstype.Type | None = None, device: str | None = None
) -> Tensor:
    return mint.rand(shape, generator=_at(seed, offset), dtype=dtype, device=device)


def randn(
    shape: Ints, seed: Int, offset: Int, dtype: mstype.Type | None = None, device: str | None = None
) -> Tensor:
    return mint.randn(shape, generator=_at(seed, offset), dtype=dtype, device=device)


def randint(
    low: int,
    high: int,
    shape: Ints,
    seed: Int,
    offset: Int,
    dtype: mstype.Type | None = None,
    device: str | None = None,
) -> Tensor:
    return mint.randint(low, high, shape, generator=_at(seed, offset), dtype=dtype, device=device)


def rand_like(
    input: Tensor,
    seed: Int,
    offset: Int,
    dtype: mstype.Type | None = None,
    device: str | None = None,
) -> Tensor:
    return rand(input.shape, seed, offset, dtype or input.dtype, device)


def randn_like(
    input: Tensor,
    seed: Int,
    offset: Int,
    dtype: mstype.Type | None = None,
    device: str | None = None,
) -> Tensor:
    return randn(input.shape, seed, offset, dtype or input.dtype, device)


def randint_like(
    input: Tensor,
    low: int,
    high: int,
    seed: Int,
    offset: Int,
    dtype: mstype.Type | None = None,
    device: str | None = None,
) -> Tensor:
    return randint(low, high, input.shape, seed, offset, dtype or input.dtype, device)


def randperm(n: int, seed: Int, offset: Int, dtype: mstype.Type = mstype.int64) -> Tensor:
    return mint.randperm(n, generator=_at(seed, offset), dtype=dtype)


def bernoulli(input: Tensor, seed: Int, offset: Int) -> Tensor:
    return mint.bernoulli(input, generator=_at(seed, offset))


def multinomial(
    input: Tensor, num_samples: int, replacement: bool, seed: Int, offset: Int
) -> Tensor:
    return mint.multinomial(input, num_samples, replacement, generator=_at(seed, offset))


def uniform(tensor: Tensor, a: float, b: float, seed: Int, offset: Int) -> Tensor:
    return tensor.uniform(a, b, _at(seed, offset))


def normal(mean: Operand, std: Operand, seed: Int, offset: Int) -> Tensor:
    return mint.normal(mean, std, generator=_at(seed, offset))


def normal_of_size(mean: float, std: float, size: Ints, seed: Int, offset: Int) -> Tensor:
    return mint.normal(mean, std, size, _at(seed, offset))


def bernoulli_(input: Tensor, p: Any, seed: Int, offset: Int) -> Tensor:
    return input.bernoulli_(p, generator=_at(seed, offset))


def exponential_(input: Tensor, lambd: float, seed: Int, offset: Int) -> Tensor:
    return input.exponential_(lambd, generator=_at(seed, offset))


def normal_(input: Tensor, mean: float, std: float, seed: Int, offset: Int) -> Tensor:
    return input.normal_(mean, std, generator=_at(seed, offset))


def random_(
    input: Tensor, from_: int = 0, to: int | None = None, seed: Int = 0, offset: Int = 0
) -> Tensor:
    return input.random_(from_, to, generator=_at(seed, offset))


def uniform_(input: Tensor, from_: float, to: float, seed: Int, offset: Int) -> Tensor:
    return input.uniform_(from_, to, generator=_at(seed, offset))
