"""Sets, counts and crosses of the integers along a tensor's last axis, as sparse tensors."""

import itertools
import math
import operator
from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor

from ops_map.checks import as_shape, expect_dtype, expect_rank, expect_same_dtype, read
from ops_map.dtypes import INTEGERS, widen
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, NonNegativeInt, one_of
from ops_map.sparse.coo import Three, distinct_rows, places_of, summed

_SET_OPERATIONS: dict[str, Callable[[set[int], set[int]], set[int]]] = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}
_WORD = 2**64
_MULTIPLIER = 0xC6A4A7935BD1E995


def _sparse_groups(indices: Tensor, values: Tensor, shape: Ints, ordered: bool) -> list[list[int]]:
    """The values of each place on the leading axes."""
    expect_dtype(values, "values", INTEGERS)
    sizes = as_shape(shape)
    places = places_of(indices, sizes)
    if ordered and (places.diff() <= 0).any():
        raise ValueError("the indices must be in order, and name each element once.")
    groups: list[list[int]] = [[] for _ in range(math.prod(sizes[:-1]))]
    for place, value in zip(read(places), read(values), strict=True):
        groups[place // sizes[-1]].append(value)
    return groups


def _dense_groups(x: Tensor) -> list[list[int]]:
    expect_dtype(x, "x", INTEGERS)
    expect_rank(x, "x", 2, 8)
    return read(x.flatten(0, -2))


def _packed(groups: Sequence[Collection[int]], leading: Sequence[int], like: Tensor) -> Three:
    """A sparse tensor with each group at the start of its row."""
    starts = itertools.product(*map(range, leading))
    rows = [(*at, i) for at, group in zip(starts, groups, strict=True) for i in range(len(group))]
    shape = (*leading, max(map(len, groups), default=0))
    return (
        torch.tensor(rows, dtype=torch.int64, device=like.device).reshape(len(rows), len(shape)),
        like.new_tensor([value for group in groups for value in group]),
        torch.tensor(shape, device=like.device),
    )


def _combined(x1: Tensor, others: list[list[int]], shape: Sequence[int], name: str) -> Three:
    if x1.shape[:-1] != tuple(shape[:-1]):
        raise ValueError(f"{tuple(x1.shape)} and {tuple(shape)} may differ only in the last size.")
    combine = _SET_OPERATIONS[one_of(*_SET_OPERATIONS)("set_operation", name)]
    pairs = zip(_dense_groups(x1), others, strict=True)
    return _packed([sorted(combine(set(a), set(b))) for a, b in pairs], shape[:-1], x1)


@primitive("DenseToDenseSetOperation", differentiable=False)
def dense_to_dense_set_operation(
    x1: Tensor, x2: Tensor, *, set_operation: str = "a-b", validate_indices: bool = True
) -> Three:
    expect_same_dtype(x1, x2)
    return _combined(x1, _dense_groups(x2), x2.shape, set_operation)


@primitive("DenseToSparseSetOperation", differentiable=False)
def dense_to_sparse_set_operation(
    x1: Tensor,
    x2_indices: Index,
    x2_values: Tensor,
    x2_shape: Ints,
    *,
    set_operation: str = "",
    validate_indices: bool = True,
) -> Three:
    expect_same_dtype(x1, x2_values)
    others = _sparse_groups(x2_indices, x2_values, x2_shape, validate_indices)
    return _combined(x1, others, as_shape(x2_shape), set_operation)


@primitive("SetSize", differentiable=False)
def set_size(
    set_indices: Index, set_values: Tensor, set_shape: Ints, *, validate_indices: bool = True
) -> Tensor:
    groups = _sparse_groups(set_indices, set_values, set_shape, validate_indices)
    sizes = set_values.new_tensor([len(set(group)) for group in groups], dtype=torch.int32)
    return sizes.reshape(as_shape(set_shape)[:-1])


@primitive("SparseCountSparseOutput", differentiable=False)
def sparse_count_sparse_output(
    indices: Index,
    values: Index,
    dense_shape: Ints,
    weights: Tensor,
    *,
    binary_output: bool = False,
    minlength: int = -1,
    maxlength: int = -1,
) -> Three:
    """How often each value occurs in each row. Empty `weights` count as ones."""
    shape = as_shape(dense_shape)
    places_of(indices, shape)
    if (values < 0).any():
        raise ValueError("'values' must not be negative.")
    if weights.numel() and weights.shape != values.shape:
        raise RuntimeError("'weights' must be empty or have the shape of 'values'.")
    rows = indices[:, : min(len(shape) - 1, 1)].long()
    kept = values < maxlength if maxlength >= 0 else torch.ones_like(values, dtype=torch.bool)
    cells, groups = distinct_rows(torch.cat((rows, values.long().unsqueeze(1)), 1)[kept])
    weights = weights if weights.numel() else weights.new_ones(values.shape)
    counts = summed(groups, weights[kept], len(cells))
    width = maxlength if maxlength >= 0 else max(1, minlength, *read(cells[:, -1] + 1))
    sizes = cells.new_tensor((*shape[: rows.shape[1]], width))
    return cells, torch.ones_like(counts) if binary_output else counts, sizes


def _fingerprint(key: int, features: Sequence[int]) -> int:
    """TensorFlow's FingerprintCat64, folded over the features."""

    def mixed(word: int) -> int:
        word %= _WORD
        return word ^ (word >> 47)

    for feature in features:
        key = (key % _WORD) ^ _MULTIPLIER ^ (mixed(feature * _MULTIPLIER) * _MULTIPLIER % _WORD)
        key = mixed(mixed(key * _MULTIPLIER) * _MULTIPLIER)
    return key


def _only_hashes(hashed_output: bool, **others: object) -> None:
    if not hashed_output:
        raise NotImplementedError("'hashed_output' must be True: a Tensor holds no strings.")


@primitive("SparseCross", differentiable=False, check=_only_hashes)
def sparse_cross(
    indices: Sequence[Index],
    values: Sequence[Index],
    shapes: Sequence[Index],
    dense_inputs: Sequence[Index],
    *,
    hashed_output: bool,
    hash_key: int,
    out_type: torch.dtype,
    internal_type: torch.dtype,
    num_buckets: NonNegativeInt = 0,
) -> Three:
    columns = [_sparse_groups(*parts, False) for parts in zip(indices, values, shapes, strict=True)]
    columns += [_dense_groups(x) for x in dense_inputs]
    buckets = num_buckets or 2**63 - 1
    crosses = [
        [_fingerprint(hash_key, cross) % buckets for cross in itertools.product(*row)]
        for row in zip(*columns, strict=True)
    ]
    return _packed(crosses, [len(crosses)], widen((*values, *dense_inputs)[0]).long())
