"""Ragged tensors: values, and for each ragged axis how they are split into rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.arrays.gathering import coordinates_of
from ops_map.checks import as_int, as_ints, expect_rank, expect_same_dtype, read
from ops_map.dtypes import widen
from ops_map.registry import primitive
from ops_map.signatures import Index, IndexType, Ints
from ops_map.sparse.coo import Three
from ops_map.sparse.csr import pointers_of, rows_of


def _coordinates(splits: Sequence[Tensor], count: int) -> tuple[Tensor, list[int]]:
    """Where each of `count` values lies, and the smallest shape that holds them."""
    places = torch.arange(len(splits[0]) - 1, device=splits[0].device).unsqueeze(1)
    shape = [len(places)]
    for level, total in zip(splits, [*[len(s) - 1 for s in splits[1:]], count], strict=True):
        expect_rank(level, "row splits", 1)
        bounds = read(level)
        if bounds != sorted(bounds) or (bounds[0], bounds[-1]) != (0, total):
            raise ValueError(f"row splits must rise from 0 to {total}, but are {bounds}.")
        rows = rows_of(level.long(), total)
        within = torch.arange(total, device=level.device) - level[rows]
        places = torch.cat((places[rows], within.unsqueeze(1)), 1)
        shape.append(max(read(level.diff()), default=0))
    return places, shape


@primitive("RaggedTensorToSparse")
def ragged_tensor_to_sparse(
    rt_nested_splits: Sequence[Index], rt_dense_values: Tensor, *, Tsplits: IndexType
) -> Three:
    expect_rank(rt_dense_values, "rt_dense_values", 1, 8)
    places, shape = _coordinates(rt_nested_splits, len(rt_dense_values))
    steps = torch.arange(rt_dense_values.numel(), device=places.device)
    inner = coordinates_of(steps, rt_dense_values.shape)
    return (
        torch.cat((places[inner[:, 0]], inner[:, 1:]), 1),
        rt_dense_values.flatten().clone(),
        places.new_tensor((*shape, *rt_dense_values.shape[1:])),
    )


def _as_splits(kinds: Sequence[str], partitions: Sequence[Tensor]) -> list[Tensor]:
    splits, rows = [], None
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE" and rows is None:
            rows = as_int(partition, kind)
            continue
        if kind == "VALUE_ROWIDS" and rows is not None:
            splits.append(pointers_of(partition, rows))
        elif kind == "ROW_SPLITS":
            splits.append(partition)
        else:
            raise ValueError(
                f"'row_partition_types' is {list(kinds)}.\n"
                "Give ROW_SPLITS for each axis, or FIRST_DIM_SIZE and then VALUE_ROWIDS."
            )
        rows = read(splits[-1][-1])
    return splits


@primitive("RaggedTensorToTensor")
def ragged_tensor_to_tensor(
    shape: Ints,
    values: Tensor,
    default_value: Tensor,
    row_partition_tensors: Sequence[Index],
    *,
    row_partition_types: Sequence[str],
) -> Tensor:
    """A size of -1 is as large as the values need. What does not fit is dropped."""
    expect_same_dtype(values, default_value)
    splits = _as_splits(row_partition_types, row_partition_tensors)
    places, needed = _coordinates(splits, len(values))
    given, full = as_ints(shape, "shape"), (*needed, *values.shape[1:])
    if len(given) != len(full):
        raise ValueError(f"'shape' must hold {len(full)} sizes, but is {given}.")
    sizes = [full[i] if size < 0 else size for i, size in enumerate(given)]
    fits = (places < places.new_tensor(sizes[: len(needed)])).all(1)
    start = widen(default_value, modular=True).expand(sizes)
    filled = start.index_put(places[fits].unbind(1), widen(values, modular=True)[fits])
    return filled.to(values.dtype)
