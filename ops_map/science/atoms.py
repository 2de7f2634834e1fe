"""What the molecular-dynamics (SPONGE) operations share: atoms in a periodic box, and their sums.

A coordinate is a uint32, whose whole range is one side of the box, so differences wrap by
themselves. A scaler gives the length of one step along each side.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.registry import primitive

#: SPONGE keeps a cosine this far inside -1 and 1, so that the angle's slope is finite.
_COSINE_LIMIT = 0.999999


def expect_all(dtype: torch.dtype, shape: Sequence[int], **tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        expect_dtype(tensor, name, (dtype,))
        expect_shape(tensor, name, shape)


class Box(NamedTuple):
    coordinates: Tensor
    scaler: Tensor

    def atoms(self, count: int, **columns: Tensor) -> list[Tensor]:
        """Each column of atom numbers, checked."""
        expect_all(torch.int32, (count,), **columns)
        return [checked_indices(c, self.coordinates.shape[0]) for c in columns.values()]

    def offset(self, to: Tensor, start: Tensor) -> Tensor:
        """The vector from each atom of `start` to the nearest image of its atom in `to`."""
        return (self.coordinates[to] - self.coordinates[start]).to(torch.int32) * self.scaler


def box_of(uint_crd: Tensor, scaler: Tensor, atom_numbers: int | None = None) -> Box:
    expect_rank(uint_crd, "uint_crd", 2)
    count = uint_crd.shape[0] if atom_numbers is None else atom_numbers
    expect_all(torch.uint32, (count, 3), uint_crd=uint_crd)
    expect_all(torch.float32, (3,), scaler=scaler)
    return Box(uint_crd.to(torch.int64), scaler)


def dot(u: Tensor, v: Tensor) -> Tensor:
    return (u * v).sum(-1)


def angle_of(cosine: Tensor) -> Tensor:
    return torch.acos(cosine.clamp(-_COSINE_LIMIT, _COSINE_LIMIT))


def runs(starts: Tensor, lengths: Tensor, total: int) -> tuple[Tensor, Tensor, Tensor]:
    """Lays runs of a list of `total` items end to end, in `total` slots.

    Gives each slot's run, its place in the list, and whether the slot is used.
    """
    lengths = lengths.to(torch.int64).clamp(min=0)
    assert_async(lengths.sum() <= total, "the runs are longer than the list that they lie in.")
    ends = lengths.cumsum(0)
    slots = torch.arange(total, device=starts.device)
    run = torch.searchsorted(ends, slots, right=True)
    used = run < starts.shape[0]
    run = torch.where(used, run, 0)
    places = torch.where(used, (starts - ends + lengths)[run] + slots, 0)
    return run, checked_indices(places, total), used


def excluded_pairs(
    atom_count: int, starts: Tensor, excluded_list: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The first and second atom of each slot in an exclusion list, and whether it is used."""
    expect_all(torch.int32, (atom_count,), excluded_list_start=starts, excluded_numbers=lengths)
    expect_rank(excluded_list, "excluded_list", 1)
    first, places, used = runs(starts, lengths, excluded_list.shape[0])
    return first, checked_indices(torch.where(used, excluded_list[places], 0), atom_count), used


class Terms(NamedTuple):
    """Interactions of a few atoms each. A term's energy is counted for its first atom."""

    box: Box
    atoms: Sequence[Tensor]
    energy: Tensor
    #: For each of `atoms`, the force on it.
    forces: Sequence[Tensor]
    virial: Tensor | None = None


def _on_atoms(terms: Terms, atoms: Tensor, values: Any) -> Tensor:
    total = values.new_zeros((terms.box.coordinates.shape[0], *values.shape[1:]))
    return total.index_add(0, atoms, values)


def energy(terms: Terms) -> Tensor:
    return terms.energy


def atom_energy(terms: Terms) -> Tensor:
    return _on_atoms(terms, terms.atoms[0], terms.energy)


def atom_virial(terms: Terms) -> Tensor:
    return _on_atoms(terms, terms.atoms[0], terms.virial)


def force(terms: Terms) -> Tensor:
    return _on_atoms(terms, torch.cat(list(terms.atoms)), torch.cat(list(terms.forces)))


def reporting(
    name: str, interactions: Callable[..., Terms], *outputs: Callable[[Terms], Tensor]
) -> Callable[..., Any]:
    """Register the primitive that takes what `interactions` takes, and gives `outputs` of it."""

    @functools.wraps(interactions)
    def report(*inputs: Tensor, **attributes: Any) -> Any:
        terms = interactions(*inputs, **attributes)
        results = tuple([output(terms) for output in outputs])
        return results if len(results) > 1 else results[0]

    report.__name__ = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()
    return primitive(name)(report)
