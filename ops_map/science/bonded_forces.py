"""SPONGE's forces and energies of bonds, angles and dihedral angles."""

import math

import torch
from torch import Tensor
from torch.linalg import cross, vector_norm

from ops_map.environment import environment
from ops_map.science.atoms import (
    Terms,
    angle_of,
    atom_energy,
    atom_virial,
    box_of,
    dot,
    energy,
    expect_all,
    force,
    reporting,
)
from ops_map.signatures import Index


def _bonds(
    uint_crd_f: Index,
    scaler_f: Tensor,
    atom_a: Index,
    atom_b: Index,
    bond_k: Tensor,
    bond_r0: Tensor,
    *,
    bond_numbers: int,
    atom_numbers: int,
) -> Terms:
    """A bond's energy is k (r - r0)^2."""
    box = box_of(uint_crd_f, scaler_f, atom_numbers)
    a, b = box.atoms(bond_numbers, atom_a=atom_a, atom_b=atom_b)
    expect_all(torch.float32, (bond_numbers,), bond_k=bond_k, bond_r0=bond_r0)
    bond = box.offset(a, b)
    length = vector_norm(bond, dim=-1)
    tension = bond_k * (length - bond_r0)
    pull = (2 * tension / length)[:, None] * bond
    return Terms(box, (a, b), tension * (length - bond_r0), (-pull, pull), tension * length)


def _angle_between(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The angle, and its gradients for `u` and for `v`."""
    # Near 0 and pi, float32 would leave too few digits of the sine.
    dtype, u, v = u.dtype, u.to(environment.widest_float), v.to(environment.widest_float)
    u_length, v_length = [vector_norm(side, dim=-1, keepdim=True) for side in (u, v)]
    u, v = u / u_length, v / v_length
    angle = angle_of(dot(u, v))
    cosine, sine = angle.cos()[:, None], angle.sin()[:, None]
    by_u, by_v = (cosine * u - v) / (sine * u_length), (cosine * v - u) / (sine * v_length)
    return angle.to(dtype), by_u.to(dtype), by_v.to(dtype)


def _angles(
    uint_crd_f: Index,
    scaler_f: Tensor,
    atom_a: Index,
    atom_b: Index,
    atom_c: Index,
    angle_k: Tensor,
    angle_theta0: Tensor,
    *,
    angle_numbers: int,
) -> Terms:
    """The energy of the angle at `atom_b` is k (theta - theta0)^2."""
    box = box_of(uint_crd_f, scaler_f)
    a, b, c = box.atoms(angle_numbers, atom_a=atom_a, atom_b=atom_b, atom_c=atom_c)
    expect_all(torch.float32, (angle_numbers,), angle_k=angle_k, angle_theta0=angle_theta0)
    angle, by_a, by_c = _angle_between(box.offset(a, b), box.offset(c, b))
    bend = angle - angle_theta0
    torque = (-2 * angle_k * bend)[:, None]
    on_a, on_c = torque * by_a, torque * by_c
    return Terms(box, (a, b, c), angle_k * bend * bend, (on_a, -on_a - on_c, on_c))


def _dihedrals(
    uint_crd_f: Index,
    scaler_f: Tensor,
    atom_a: Index,
    atom_b: Index,
    atom_c: Index,
    atom_d: Index,
    ipn: Index,
    pk: Tensor,
    gamc: Tensor,
    gams: Tensor,
    pn: Tensor,
    *,
    dihedral_numbers: int,
) -> Terms:
    """The energy is pk + gamc cos(pn phi) + gams sin(pn phi).

    As in MindSpore, phi has no sign, and `ipn` has no effect.
    """
    box = box_of(uint_crd_f, scaler_f)
    atoms = box.atoms(dihedral_numbers, atom_a=atom_a, atom_b=atom_b, atom_c=atom_c, atom_d=atom_d)
    expect_all(torch.int32, (dihedral_numbers,), ipn=ipn)
    expect_all(torch.float32, (dihedral_numbers,), pk=pk, gamc=gamc, gams=gams, pn=pn)
    a, b, c, d = atoms
    head, hinge, tail = box.offset(a, b), box.offset(c, b), box.offset(c, d)
    between, by_front, by_back = _angle_between(cross(head, hinge), cross(tail, hinge))
    phase = pn * (math.pi - between)
    torque = (pn * (gams * phase.cos() - gamc * phase.sin()))[:, None]
    on_head, on_tail = torque * cross(hinge, by_front), torque * cross(hinge, by_back)
    on_hinge = torque * (cross(by_front, head) + cross(by_back, tail))
    forces = (on_head, -on_head - on_hinge, on_hinge + on_tail, -on_tail)
    return Terms(box, atoms, pk + gamc * phase.cos() + gams * phase.sin(), forces)


bond_force = reporting("BondForce", _bonds, force)
bond_energy = reporting("BondEnergy", _bonds, energy)
bond_atom_energy = reporting("BondAtomEnergy", _bonds, atom_energy)
bond_force_with_atom_energy = reporting("BondForceWithAtomEnergy", _bonds, force, atom_energy)
bond_force_with_atom_virial = reporting("BondForceWithAtomVirial", _bonds, force, atom_virial)

angle_force = reporting("AngleForce", _angles, force)
angle_energy = reporting("AngleEnergy", _angles, energy)
angle_atom_energy = reporting("AngleAtomEnergy", _angles, atom_energy)
angle_force_with_atom_energy = reporting("AngleForceWithAtomEnergy", _angles, force, atom_energy)

dihedral_force = reporting("DihedralForce", _dihedrals, force)
dihedral_energy = reporting("DihedralEnergy", _dihedrals, energy)
dihedral_atom_energy = reporting("DihedralAtomEnergy", _dihedrals, atom_energy)
dihedral_force_with_atom_energy = reporting(
    "DihedralForceWithAtomEnergy", _dihedrals, force, atom_energy
)
