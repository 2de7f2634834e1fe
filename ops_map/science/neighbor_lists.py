"""SPONGE's lists of nearby atoms, found through a grid of cells."""

import torch
from torch import Tensor

from ops_map.checks import checked_indices, read
from ops_map.registry import primitive
from ops_map.science.atoms import box_of, dot, excluded_pairs, expect_all
from ops_map.science.molecular_dynamics import crd_to_uint_crd
from ops_map.signatures import Index, PositiveInt, Ref

#: A cell and those up to two steps from it.
_CELLS_AROUND = 125


def _fill_rows(table: Tensor, lengths: Tensor, rows: Tensor, items: Tensor, limit: str) -> None:
    """Put each item at the start of its row, in order. `rows` is sorted."""
    counts = torch.bincount(rows, minlength=table.shape[0])
    longest = read(counts.max())
    if longest > table.shape[1]:
        raise ValueError(f"'{limit}' is {table.shape[1]}, but {longest} are needed.\nRaise it.")
    columns = torch.arange(rows.shape[0], device=rows.device) - (counts.cumsum(0) - counts)[rows]
    table[rows, columns] = items.to(table.dtype)
    lengths.copy_(counts)


def _is_due(moved: Tensor, flag: Tensor, count: Tensor, interval: int, limit: float) -> bool:
    """Every `interval` calls, or with no interval once an atom has moved too far."""
    if interval > 0:
        is_due = read(count.reshape(())) % interval == 0
        count.add_(1)
    else:
        is_due = read((flag == 1).any() | (dot(moved, moved) > limit).any())
        flag.zero_()
    return is_due


@primitive("NeighborListUpdate", differentiable=False)
def neighbor_list_update(
    atom_numbers_in_grid_bucket: Ref,
    bucket: Ref,
    crd: Ref,
    box_length: Tensor,
    grid_n: Index,
    grid_length_inverse: Tensor,
    atom_in_grid_serial: Ref,
    old_crd: Ref,
    crd_to_uint_crd_cof: Tensor,
    uint_crd: Ref,
    gpointer: Index,
    nl_atom_numbers: Ref,
    nl_atom_serial: Ref,
    uint_dr_to_dr_cof: Tensor,
    excluded_list_start: Index,
    excluded_list: Index,
    excluded_numbers: Index,
    need_refresh_flag: Ref,
    refresh_count: Ref,
    *,
    grid_numbers: PositiveInt,
    atom_numbers: PositiveInt,
    not_first_time: int,
    nxy: int,
    excluded_atom_numbers: int,
    cutoff_square: float,
    half_skin_square: float,
    cutoff_with_skin: float,
    half_cutoff_with_skin: float,
    cutoff_with_skin_square: float,
    refresh_interval: int = 20,
    cutoff: float = 10.0,
    skin: float = 2.0,
    max_atom_in_grid_numbers: PositiveInt = 64,
    max_neighbor_numbers: PositiveInt = 800,
) -> Tensor:
    """Reads its data, and gives one zero. A list that overflows is an error.

    As in MindSpore, the first call moves every atom by `skin`, a refresh by `refresh_interval`
    leaves the skin out of the cutoff, and only the squared cutoffs are used.
    """
    expect_all(torch.float32, (atom_numbers, 3), crd=crd, old_crd=old_crd)
    expect_all(torch.float32, (3,), box_length=box_length, grid_length_inverse=grid_length_inverse)
    expect_all(torch.int32, (grid_numbers, max_atom_in_grid_numbers), bucket=bucket)
    expect_all(torch.int32, (grid_numbers, _CELLS_AROUND), gpointer=gpointer)
    expect_all(torch.int32, (atom_numbers, max_neighbor_numbers), nl_atom_serial=nl_atom_serial)
    expect_all(torch.int32, (excluded_atom_numbers,), excluded_list=excluded_list)
    done = crd.new_zeros(1)
    if not_first_time and not _is_due(
        crd - old_crd, need_refresh_flag, refresh_count, refresh_interval, half_skin_square
    ):
        return done

    inside = crd - skin if not_first_time else crd
    inside = inside + box_length * ((inside < 0).float() - (inside >= box_length).float())
    cell = (inside * grid_length_inverse).to(torch.int64)
    x, y, z = torch.where(cell < grid_n, cell, 0).unbind(-1)
    cells = checked_indices(z * nxy + y * grid_n[0] + x, grid_numbers)
    atom_in_grid_serial.copy_(cells)
    old_crd.copy_(crd.copy_(inside + skin))
    uint_crd.copy_(crd_to_uint_crd(crd_to_uint_crd_cof / 2, crd, atom_numbers=atom_numbers))
    rows, atoms = torch.sort(cells, stable=True)
    bucket.fill_(-1)
    _fill_rows(bucket, atom_numbers_in_grid_bucket, rows, atoms, "max_atom_in_grid_numbers")

    occupied = bucket[:, : read(atom_numbers_in_grid_bucket.max())]
    candidates = occupied[checked_indices(gpointer, grid_numbers)[cells]].flatten(1)
    is_later = candidates > torch.arange(atom_numbers, device=crd.device)[:, None]
    first, second = is_later.nonzero()[:, 0], candidates[is_later].to(torch.int64)
    offset = box_of(uint_crd, uint_dr_to_dr_cof, atom_numbers).offset(second, first)
    reach = cutoff_square if not_first_time and refresh_interval > 0 else cutoff_with_skin_square
    owner, partner, used = excluded_pairs(
        atom_numbers, excluded_list_start, excluded_list, excluded_numbers
    )
    is_excluded = torch.isin(first * atom_numbers + second, (owner * atom_numbers + partner)[used])
    kept = (dot(offset, offset) < reach) & ~is_excluded
    _fill_rows(nl_atom_serial, nl_atom_numbers, first[kept], second[kept], "max_neighbor_numbers")
    return done
