"""The index arithmetic of embedding tables that are cached or split between devices."""

import torch
from torch import Tensor

from ops_map.arrays.assignment import fit_variable
from ops_map.assertions import assert_async
from ops_map.checks import as_int, checked_indices, expect_dtype, expect_rank, expect_shape, read
from ops_map.dtypes import INTEGERS
from ops_map.registry import primitive
from ops_map.signatures import Index, Int, Ref
from ops_map.torch_private import leave_graph


def _as_number(value: Int, name: str) -> Tensor | int:
    """Unlike `as_int`, this leaves a tensor unread."""
    if not isinstance(value, Tensor):
        return as_int(value, name)
    expect_dtype(value, name, INTEGERS)
    expect_shape(value.flatten(), name, (1,))
    return value.reshape(()).to(torch.int64)


@primitive("UpdateCache", differentiable=False)
def update_cache(input_x: Ref, indices: Index, updates: Tensor, max_num: Int) -> Tensor:
    """Skips indices outside [0, max_num). The last of a repeated index wins. Gives one zero."""
    expect_rank(input_x, "input_x", 1, 8)
    expect_dtype(indices, "indices", INTEGERS)
    indices = indices.flatten().to(torch.int64)
    wanted = (indices >= 0) & (indices < _as_number(max_num, "max_num"))
    positions = checked_indices(torch.where(wanted, indices, 0), input_x.shape[0])
    rows = input_x.index_select(0, positions)
    updates = fit_variable(updates, rows, "updates")
    # Every row that names a position writes the same value, so their order does not matter.
    groups = torch.searchsorted(positions.sort().values, positions)
    turns = torch.where(wanted, torch.arange(len(indices), device=indices.device), -1)
    last = torch.full_like(turns, -1).scatter_reduce(0, groups, turns, "amax")[groups]
    written = (last >= 0).reshape(last.shape + (1,) * (rows.ndim - 1))
    input_x.index_copy_(0, positions, torch.where(written, updates[last.clamp(min=0)], rows))
    return input_x.new_zeros(1)


@primitive("SubAndFilter", differentiable=False)
def sub_and_filter(input_x: Index, max_num: Int, offset: Int) -> tuple[Tensor, Tensor]:
    """The values of x - offset that lie in [0, max_num), and their flat positions in x."""
    expect_dtype(input_x, "input_x", INTEGERS)
    leave_graph()
    shifted = input_x.flatten().to(torch.int64) - _as_number(offset, "offset")
    places = ((shifted >= 0) & (shifted < _as_number(max_num, "max_num"))).nonzero().flatten()
    return shifted[places].to(input_x.dtype), places.to(input_x.dtype)


@primitive("MapUniform", differentiable=False)
def map_uniform(input: Index, per_group_size: Int, group_num: Int) -> Tensor:
    """Deals consecutive keys out to the groups in turn. Division truncates, as in C."""
    expect_dtype(input, "input", INTEGERS)
    size, groups = _as_number(per_group_size, "per_group_size"), _as_number(group_num, "group_num")
    if isinstance(groups, int) and groups <= 0:
        raise ValueError(f"'group_num' must be positive, not {groups}.")
    keys = input.to(torch.int64)
    mapped = keys.fmod(groups) * size + keys.div(groups, rounding_mode="trunc")
    assert_async((mapped < size * groups).all(), "a key maps beyond the last group.")
    return mapped.to(input.dtype)


@primitive("PadAndShift", differentiable=False)
def pad_and_shift(input_x: Index, cum_sum_arr: Index, shift_idx: Int) -> Tensor:
    """The start of x, placed in part `shift_idx` of a vector that is -1 elsewhere."""
    expect_dtype(input_x, "input_x", INTEGERS)
    expect_dtype(cum_sum_arr, "cum_sum_arr", INTEGERS)
    expect_rank(cum_sum_arr, "cum_sum_arr", 1)
    bounds, part = read(cum_sum_arr), as_int(shift_idx, "shift_idx")
    if not 0 <= part < len(bounds) - 1:
        raise ValueError(f"'shift_idx' must be from 0 to {len(bounds) - 2}, not {part}.")
    start, end = bounds[part], bounds[part + 1]
    if not 0 <= start <= end <= min(bounds[-1], start + input_x.numel()):
        raise ValueError(
            f"part {part} of {bounds} does not fit the result or the {input_x.numel()} inputs."
        )
    return torch.nn.functional.pad(
        input_x.flatten()[: end - start], (start, bounds[-1] - end), value=-1
    )


@primitive("DynamicAssign", differentiable=False)
def dynamic_assign(variable: Ref, value: Tensor) -> Tensor:
    """Unlike in Assign, the variable takes the value's shape."""
    expect_rank(value, "value", variable.ndim)
    leave_graph()
    value = fit_variable(value, variable.new_empty(value.shape)).clone()
    return variable.resize_(value.shape).copy_(value)
