"""SPONGE's Lennard-Jones and Coulomb forces between listed pairs of atoms."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_rank
from ops_map.science.atoms import (
    Box,
    Terms,
    atom_energy,
    box_of,
    dot,
    energy,
    expect_all,
    force,
    reporting,
)
from ops_map.signatures import Index

#: Each pair's energy, and the energy's slope along the distance.
Potential = tuple[Tensor, Tensor]


class Pairs(NamedTuple):
    box: Box
    first: Tensor
    second: Tensor
    #: From the first atom to the second.
    offset: Tensor
    #: 1 for a pair that does not count, so that nothing divides by zero.
    distance: Tensor
    counts: Tensor


def pairs_of(
    box: Box, first: Tensor, second: Tensor, used: Tensor | None = None, cutoff_square: float = -1
) -> Pairs:
    offset = box.offset(second, first)
    square = dot(offset, offset)
    counts = torch.ones_like(first, dtype=torch.bool) if used is None else used
    if cutoff_square >= 0:
        counts = counts & (square < cutoff_square)
    return Pairs(box, first, second, offset, torch.where(counts, square, 1).sqrt(), counts)


def neighbours(box: Box, nl_numbers: Tensor, nl_serial: Tensor, cutoff_square: float) -> Pairs:
    """Row i of `nl_serial` starts with atom i's neighbours, and `nl_numbers` counts them."""
    count = box.coordinates.shape[0]
    expect_rank(nl_serial, "nl_serial", 2)
    width = nl_serial.shape[1]
    expect_all(torch.int32, (count, width), nl_serial=nl_serial)
    expect_all(torch.int32, (count,), nl_numbers=nl_numbers)
    slots = torch.arange(width, device=nl_serial.device)
    used = slots < checked_indices(nl_numbers, width + 1)[:, None]
    first = torch.arange(count, device=nl_serial.device)[:, None].expand(count, width)
    second = checked_indices(torch.where(used, nl_serial, 0), count)
    return pairs_of(box, first.flatten(), second.flatten(), used.flatten(), max(cutoff_square, 0))


def terms_of(pairs: Pairs, *potentials: Potential) -> Terms:
    energies, slopes = [torch.stack(parts).sum(0) for parts in zip(*potentials, strict=True)]
    pull = torch.where(pairs.counts, slopes / pairs.distance, 0)[:, None] * pairs.offset
    energies = torch.where(pairs.counts, energies, 0)
    return Terms(pairs.box, (pairs.first, pairs.second), energies, (pull, -pull))


def _scaled(potential: Potential, factor: Tensor, name: str) -> Potential:
    expect_all(torch.float32, potential[0].shape, **{name: factor})
    return potential[0] * factor, potential[1] * factor


def _lennard_jones(pairs: Pairs, kinds: Tensor, table_a: Tensor, table_b: Tensor) -> Potential:
    """A / (12 r^12) - B / (6 r^6). The tables are lower triangles, by the two atoms' kinds."""
    expect_all(torch.int32, pairs.box.coordinates.shape[:1], LJtype=kinds)
    expect_rank(table_a, "LJ_type_A", 1)
    expect_all(torch.float32, table_a.shape, LJ_type_A=table_a, LJ_type_B=table_b)
    first, second = kinds[pairs.first], kinds[pairs.second]
    row, column = torch.maximum(first, second), torch.minimum(first, second)
    entry = checked_indices(row * (row + 1) // 2 + column, table_a.shape[0])
    sixth = pairs.distance**-6
    repulsion, attraction = table_a[entry] * sixth * sixth, table_b[entry] * sixth
    return repulsion / 12 - attraction / 6, (attraction - repulsion) / pairs.distance


def coulomb(pairs: Pairs, charge: Tensor, beta: float = 0.0, *, far: bool = False) -> Potential:
    """Ewald's near part, q q erfc(beta r) / r, or with `far` the negative of the rest."""
    expect_all(torch.float32, pairs.box.coordinates.shape[:1], charge=charge)
    bare = charge[pairs.first] * charge[pairs.second] / pairs.distance
    reach = beta * pairs.distance
    share = -torch.erf(reach) if far else torch.erfc(reach)
    fading = 2 / math.sqrt(math.pi) * reach * torch.exp(-reach * reach)
    return bare * share, -bare * (share + fading) / pairs.distance


def _listed(box: Box, a_14: Tensor, b_14: Tensor, count: int) -> Pairs:
    first, second = box.atoms(count, a_14=a_14, b_14=b_14)
    return pairs_of(box, first, second)


def _lj_14(
    uint_crd_f: Index,
    LJtype: Index,
    charge: Tensor,
    boxlength_f: Tensor,
    a_14: Index,
    b_14: Index,
    lj_scale_factor: Tensor,
    LJ_type_A: Tensor,
    LJ_type_B: Tensor,
    *,
    nb14_numbers: int,
    atom_numbers: int,
) -> Terms:
    """Lennard-Jones between the ends of dihedrals. `boxlength_f` is the scaler, as in MindSpore."""
    pairs = _listed(box_of(uint_crd_f, boxlength_f, atom_numbers), a_14, b_14, nb14_numbers)
    potential = _lennard_jones(pairs, LJtype, LJ_type_A, LJ_type_B)
    return terms_of(pairs, _scaled(potential, lj_scale_factor, "lj_scale_factor"))


def _coulomb_14(
    uint_crd_f: Index,
    LJtype: Index,
    charge: Tensor,
    boxlength_f: Tensor,
    a_14: Index,
    b_14: Index,
    cf_scale_factor: Tensor,
    *,
    nb14_numbers: int,
    atom_numbers: int,
) -> Terms:
    """Coulomb's law between the ends of dihedrals. `boxlength_f` is the scaler, as in MindSpore."""
    pairs = _listed(box_of(uint_crd_f, boxlength_f, atom_numbers), a_14, b_14, nb14_numbers)
    return terms_of(pairs, _scaled(coulomb(pairs, charge), cf_scale_factor, "cf_scale_factor"))


def _both_14(
    uint_crd_f: Index,
    LJtype: Index,
    charge: Tensor,
    boxlength_f: Tensor,
    a_14: Index,
    b_14: Index,
    lj_scale_factor: Tensor,
    cf_scale_factor: Tensor,
    LJ_type_A: Tensor,
    LJ_type_B: Tensor,
    *,
    nb14_numbers: int,
    atom_numbers: int,
) -> Terms:
    """Lennard-Jones and Coulomb between the ends of dihedrals."""
    pairs = _listed(box_of(uint_crd_f, boxlength_f, atom_numbers), a_14, b_14, nb14_numbers)
    potential = _lennard_jones(pairs, LJtype, LJ_type_A, LJ_type_B)
    return terms_of(
        pairs,
        _scaled(potential, lj_scale_factor, "lj_scale_factor"),
        _scaled(coulomb(pairs, charge), cf_scale_factor, "cf_scale_factor"),
    )


def _lj_near(
    uint_crd: Index,
    LJtype: Index,
    charge: Tensor,
    scaler: Tensor,
    nl_numbers: Index,
    nl_serial: Index,
    d_LJ_A: Tensor,
    d_LJ_B: Tensor,
    *,
    atom_numbers: int,
    cutoff_square: float,
) -> Terms:
    """Lennard-Jones between listed neighbours, up to the cutoff."""
    pairs = neighbours(box_of(uint_crd, scaler, atom_numbers), nl_numbers, nl_serial, cutoff_square)
    return terms_of(pairs, _lennard_jones(pairs, LJtype, d_LJ_A, d_LJ_B))


def _both_near(
    uint_crd: Index,
    LJtype: Index,
    charge: Tensor,
    scaler: Tensor,
    nl_numbers: Index,
    nl_serial: Index,
    d_LJ_A: Tensor,
    d_LJ_B: Tensor,
    *,
    atom_numbers: int,
    cutoff: float,
    pme_beta: float,
) -> Terms:
    """Lennard-Jones and Ewald's near part between listed neighbours, up to the cutoff."""
    box = box_of(uint_crd, scaler, atom_numbers)
    pairs = neighbours(box, nl_numbers, nl_serial, cutoff * abs(cutoff))
    potential = _lennard_jones(pairs, LJtype, d_LJ_A, d_LJ_B)
    return terms_of(pairs, potential, coulomb(pairs, charge, pme_beta))


dihedral14_lj_force = reporting("Dihedral14LJForce", _lj_14, force)
dihedral14_lj_energy = reporting("Dihedral14LJEnergy", _lj_14, energy)
dihedral14_lj_atom_energy = reporting("Dihedral14LJAtomEnergy", _lj_14, atom_energy)
dihedral14_cf_energy = reporting("Dihedral14CFEnergy", _coulomb_14, energy)
dihedral14_cf_atom_energy = reporting("Dihedral14CFAtomEnergy", _coulomb_14, atom_energy)
dihedral14_lj_force_with_direct_cf = reporting("Dihedral14LJForceWithDirectCF", _both_14, force)
dihedral14_ljcf_force_with_atom_energy = reporting(
    "Dihedral14LJCFForceWithAtomEnergy", _both_14, force, atom_energy
)

lj_force = reporting("LJForce", _lj_near, force)
lj_energy = reporting("LJEnergy", _lj_near, atom_energy)
lj_force_with_pme_direct_force = reporting("LJForceWithPMEDirectForce", _both_near, force)
