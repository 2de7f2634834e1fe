"""SPONGE's smooth particle-mesh Ewald sums, with cubic B-splines."""

import math

import torch
from torch import Tensor

from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.science.atoms import Box, Terms, box_of, excluded_pairs, expect_all, force, reporting
from ops_map.science.pair_forces import coulomb, neighbours, pairs_of, terms_of
from ops_map.signatures import Index, PositiveInt

Sizes = tuple[int, int, int]
Lengths = tuple[float, float, float]

#: PMEEnergy takes no cutoff, and always uses this one.
_CUTOFF = 10.0


def _splines(uint_crd: Tensor, mesh: Sizes) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """Each atom's 4 x 4 x 4 mesh points, and along each axis their weights and slopes."""
    steps = torch.arange(4, device=uint_crd.device)
    points, weights, slopes = [], [], []
    for axis, size in enumerate(mesh):
        place = uint_crd[:, axis].to(torch.int64) * size
        shape = [-1, *[4 if other == axis else 1 for other in range(3)]]
        points.append(((place[:, None] // 2**32 - steps) % size).reshape(shape))
        distance = ((place % 2**32).float() / 2**32)[:, None] + steps - 2
        outer, inner = 2 - distance.abs(), (1 - distance.abs()).clamp(min=0)
        weights.append(((outer**3 - 4 * inner**3) / 6).reshape(shape))
        slopes.append((distance.sign() * (4 * inner**2 - outer**2) / 2).reshape(shape))
    return (points[0] * mesh[1] + points[1]) * mesh[2] + points[2], weights, slopes


def _spectrum(points: Tensor, weights: list[Tensor], charge: Tensor, mesh: Sizes) -> Tensor:
    shares = charge[:, None, None, None] * weights[0] * weights[1] * weights[2]
    spread = charge.new_zeros(math.prod(mesh)).index_add(0, points.flatten(), shares.flatten())
    return torch.fft.rfftn(spread.reshape(mesh))


def _influence(mesh: Sizes, box: Lengths, beta: float, device: torch.device) -> Tensor:
    """Ewald's kernel on the half spectrum, with the splines' smoothing divided out."""
    square = smoothing = torch.zeros((), dtype=environment.widest_float, device=device)
    for axis, (size, length) in enumerate(zip(mesh, box, strict=True)):
        wave = torch.arange(size // 2 + 1 if axis == 2 else size, dtype=square.dtype, device=device)
        wave = torch.minimum(wave, size - wave).reshape(-1, *[1] * (2 - axis))
        square = square + (wave / length) ** 2
        smoothing = smoothing + 2 * torch.log((2 + torch.cos(2 * math.pi * wave / size)) / 3)
    kernel = torch.exp(-square * (math.pi / beta) ** 2 - smoothing) / (math.pi * math.prod(box))
    return torch.where(square > 0, kernel / square, 0).float()


@primitive("PMEReciprocalForce")
def pme_reciprocal_force(
    uint_crd: Index,
    charge: Tensor,
    *,
    atom_numbers: int,
    beta: float,
    fftx: PositiveInt,
    ffty: PositiveInt,
    fftz: PositiveInt,
    box_length_0: float,
    box_length_1: float,
    box_length_2: float,
) -> Tensor:
    expect_all(torch.uint32, (atom_numbers, 3), uint_crd=uint_crd)
    expect_all(torch.float32, (atom_numbers,), charge=charge)
    mesh, box = (fftx, ffty, fftz), (box_length_0, box_length_1, box_length_2)
    points, weights, slopes = _splines(uint_crd, mesh)
    spectrum = _spectrum(points, weights, charge, mesh) * _influence(mesh, box, beta, charge.device)
    potential = torch.fft.irfftn(spectrum, mesh, norm="forward").flatten()[points]
    field = []
    for axis in range(3):
        slope = slopes[axis] * weights[axis - 1] * weights[axis - 2] * (mesh[axis] / box[axis])
        field.append(-(potential * slope).sum((1, 2, 3)))
    return charge[:, None] * torch.stack(field, -1)


def _corrections(
    box: Box, charge: Tensor, starts: Tensor, excluded: Tensor, lengths: Tensor, beta: float
) -> Terms:
    pairs = pairs_of(box, *excluded_pairs(box.coordinates.shape[0], starts, excluded, lengths))
    return terms_of(pairs, coulomb(pairs, charge, beta, far=True))


def _excluded(
    uint_crd: Index,
    scaler: Tensor,
    charge: Tensor,
    excluded_list_start: Index,
    excluded_list: Index,
    excluded_atom_numbers: Index,
    *,
    atom_numbers: int,
    excluded_numbers: int,
    beta: float,
) -> Terms:
    """Takes back what the mesh adds for the excluded pairs."""
    expect_all(torch.int32, (excluded_numbers,), excluded_list=excluded_list)
    box = box_of(uint_crd, scaler, atom_numbers)
    return _corrections(
        box, charge, excluded_list_start, excluded_list, excluded_atom_numbers, beta
    )


pme_excluded_force = reporting("PMEExcludedForce", _excluded, force)


@primitive("PMEEnergy")
def pme_energy(
    uint_crd: Index,
    charge: Tensor,
    nl_numbers: Index,
    nl_serial: Index,
    scaler: Tensor,
    excluded_list_start: Index,
    excluded_list: Index,
    excluded_atom_numbers: Index,
    *,
    atom_numbers: int,
    excluded_numbers: int,
    beta: float,
    fftx: PositiveInt,
    ffty: PositiveInt,
    fftz: PositiveInt,
    box_length_0: float,
    box_length_1: float,
    box_length_2: float,
) -> tuple[Tensor, ...]:
    """The reciprocal, self, direct and correction energies.

    As in MindSpore, the first sums the half spectrum with equal weights, and the cutoff is 10.
    """
    box = box_of(uint_crd, scaler, atom_numbers)
    expect_all(torch.int32, (excluded_numbers,), excluded_list=excluded_list)
    near = neighbours(box, nl_numbers, nl_serial, _CUTOFF**2)
    direct = terms_of(near, coulomb(near, charge, beta)).energy
    correction = _corrections(
        box, charge, excluded_list_start, excluded_list, excluded_atom_numbers, beta
    ).energy
    mesh, lengths = (fftx, ffty, fftz), (box_length_0, box_length_1, box_length_2)
    points, weights, _ = _splines(uint_crd, mesh)
    power = torch.view_as_real(_spectrum(points, weights, charge, mesh)).square().sum(-1)
    reciprocal = power * _influence(mesh, lengths, beta, charge.device)
    own = -beta / math.sqrt(math.pi) * charge.square()
    return tuple([part.sum().reshape(1) for part in (reciprocal, own, direct, correction)])
