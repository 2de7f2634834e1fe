"""Moving atoms, and measuring them: SPONGE's integrator and descriptors, and DeePMD's forces."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import checked_indices, expect_rank, read
from ops_map.environment import current_device
from ops_map.registry import primitive
from ops_map.science.atoms import angle_of, dot, expect_all, runs
from ops_map.signatures import Index, NonNegativeInt, PositiveInt, Ref

#: In kcal/mol/K.
_BOLTZMANN = 0.00198716
#: The random state holds a seed and a count of steps, each as two digits in this base, which
#: float32 holds exactly.
_DIGIT = 2**16


@primitive("CrdToUintCrd", differentiable=False)
def crd_to_uint_crd(crd_to_uint_crd_cof: Tensor, crd: Tensor, *, atom_numbers: int) -> Tensor:
    """The factor takes a side of the box to 2^31. A negative coordinate gives 0, as on a GPU."""
    expect_all(torch.float32, (3,), crd_to_uint_crd_cof=crd_to_uint_crd_cof)
    expect_all(torch.float32, (atom_numbers, 3), crd=crd)
    halves = (crd * crd_to_uint_crd_cof).clamp(0, 2.0**32).to(torch.int64).clamp(max=2**32 - 1)
    return (halves * 2 % 2**32).to(torch.uint32)


@primitive("GetCenterOfGeometry")
def get_center_of_geometry(
    center_atoms: Index, crd_f: Tensor, *, center_numbers: int, center_numbers_inverse: float
) -> Tensor:
    expect_all(torch.int32, (center_numbers,), center_atoms=center_atoms)
    expect_all(torch.float32, (*crd_f.shape[:1], 3), crd_f=crd_f)
    return crd_f[checked_indices(center_atoms, crd_f.shape[0])].sum(0) * center_numbers_inverse


@primitive("MDTemperature")
def md_temperature(
    start: Index,
    end: Index,
    atom_vel_f: Tensor,
    atom_mass: Tensor,
    *,
    residue_numbers: PositiveInt,
    atom_numbers: int,
) -> Tensor:
    """Each residue's share of the temperature, from the motion of its centre of mass."""
    expect_all(torch.int32, (residue_numbers,), start=start, end=end)
    expect_all(torch.float32, (atom_numbers, 3), atom_vel_f=atom_vel_f)
    expect_all(torch.float32, (atom_numbers,), atom_mass=atom_mass)
    residue, atom, used = runs(start, end - start, atom_numbers)
    moments = torch.where(used, atom_mass[atom], 0)[:, None] * F.pad(
        atom_vel_f[atom], (0, 1), value=1
    )
    totals = moments.new_zeros(residue_numbers, 4).index_add(0, residue, moments)
    momentum, mass = totals[:, :3], totals[:, 3]
    return dot(momentum, momentum) / mass / (3 * _BOLTZMANN * residue_numbers)


def _state_size(atom_numbers: int) -> int:
    """MindSpore keeps 64 bytes for every four numbers that it draws."""
    return 16 * ((3 * atom_numbers + 3) // 4)


@primitive("MDIterationSetupRandState", differentiable=False)
def md_iteration_setup_rand_state(*, atom_numbers: PositiveInt, seed: int) -> Tensor:
    """The state has MindSpore's size, but is not cuRAND's, so the draws differ."""
    digits = [seed // _DIGIT % _DIGIT, seed % _DIGIT]
    state = torch.tensor(digits, dtype=torch.float32, device=current_device())
    return F.pad(state, (0, _state_size(atom_numbers) - 2))


def _draw_normals(state: Tensor, shape: tuple[int, int]) -> Tensor:
    seed_high, seed_low, step_high, step_low = [int(digit) for digit in read(state[:4])]
    stream = hash((seed_high, seed_low, step_high, step_low)) % 2**63
    state[2], state[3] = divmod(step_high * _DIGIT + step_low + 1, _DIGIT)
    generator = torch.Generator(state.device).manual_seed(stream)
    return torch.randn(shape, dtype=torch.float32, device=state.device, generator=generator)


@primitive("MDIterationLeapFrogLiujian", differentiable=False)
def md_iteration_leap_frog_liujian(
    inverse_mass: Tensor,
    sqrt_mass_inverse: Tensor,
    vel: Ref,
    crd: Tensor,
    frc: Tensor,
    acc: Ref,
    rand_state: Ref,
    rand_frc: Ref,
    *,
    atom_numbers: PositiveInt,
    half_dt: float,
    dt: float,
    exp_gamma: float,
) -> Tensor:
    """One Langevin step, which gives the new coordinates. It reads `rand_state`."""
    shape = (atom_numbers, 3)
    masses = {"inverse_mass": inverse_mass, "sqrt_mass_inverse": sqrt_mass_inverse}
    expect_all(torch.float32, (atom_numbers,), **masses)
    expect_all(torch.float32, shape, vel=vel, crd=crd, frc=frc, acc=acc, rand_frc=rand_frc)
    expect_all(torch.float32, (_state_size(atom_numbers),), rand_state=rand_state)
    rand_frc.copy_(_draw_normals(rand_state, shape))
    acc.copy_(inverse_mass[:, None] * frc)
    kicked = vel + dt * acc
    vel.copy_(exp_gamma * kicked + sqrt_mass_inverse[:, None] * rand_frc)
    return crd + half_dt * kicked + half_dt * vel


def _symmetry_functions(crd: Tensor) -> tuple[Tensor, Tensor]:
    """Behler and Parrinello's radial and angular sums, with the constants that SPONGE fixes."""
    shift, width, cutoff, facing = 0.5, 0.5, 1000.0, 3.14
    others = ~torch.eye(crd.shape[0], dtype=torch.bool, device=crd.device)
    offsets = crd[None] - crd[:, None]
    distance = torch.where(others, dot(offsets, offsets), 1).sqrt()
    fading = torch.where(others, (torch.cos(math.pi / cutoff * distance) + 1) / 2, 0)
    radial = (torch.exp(-width * (distance - shift) ** 2) * fading).sum(1)
    directions = offsets / distance[..., None]
    angle = angle_of(directions @ directions.mT)
    mean = (distance[:, :, None] + distance[:, None]) / 2
    triples = (1 + torch.cos(angle - facing)) ** 2 * torch.exp(-width * (mean - shift) ** 2)
    return radial, (triples * fading[:, :, None] * fading[:, None]).triu(1).sum((1, 2)) / 2


@primitive("TransferCrd")
def transfer_crd(
    crd: Tensor,
    old_crd: Tensor,
    box: Tensor,
    *,
    start_serial: NonNegativeInt,
    end_serial: NonNegativeInt,
    number: NonNegativeInt,
    atom_numbers: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Item i describes atom i. Outside the serials it is 0; MindSpore leaves that memory unset."""
    expect_all(torch.float32, (atom_numbers, 3), crd=crd, old_crd=old_crd)
    expect_all(torch.float32, (3,), box=box)
    if not start_serial <= end_serial <= atom_numbers:
        raise ValueError(f"atoms {start_serial} up to {end_serial} are not among {atom_numbers}.")
    jump = crd - old_crd
    crossings = (jump < -box / 2).to(torch.int32) - (jump > box / 2).to(torch.int32)
    unwrapped = crd + crossings * box
    radial, angular = [
        F.pad(sums, (start_serial, number))[:number]
        for sums in _symmetry_functions(unwrapped[start_serial:end_serial])
    ]
    return radial, angular, unwrapped, crossings


@primitive("ProdForceSeA")
def prod_force_se_a(
    net_deriv_tensor: Tensor, in_deriv_tensor: Tensor, nlist_tensor: Index, *, natoms: int = 192
) -> Tensor:
    """DeePMD's forces, from four descriptors for each neighbour. A negative neighbour is none.

    As in MindSpore, the count of atoms comes from the inputs, and `natoms` has no effect.
    """
    expect_rank(nlist_tensor, "nlist_tensor", 3)
    frames, atoms, width = nlist_tensor.shape
    expect_all(torch.float32, (frames, atoms, 4 * width), net_deriv_tensor=net_deriv_tensor)
    expect_all(torch.float32, (frames, atoms, 4 * width, 3), in_deriv_tensor=in_deriv_tensor)
    pulls = (net_deriv_tensor[..., None] * in_deriv_tensor).unflatten(2, (width, 4)).sum(3)
    present = (nlist_tensor >= 0)[..., None]
    targets = checked_indices(nlist_tensor.clamp(min=0), atoms).flatten(1)[..., None]
    returned = torch.where(present, pulls, 0).flatten(1, 2)
    return (-pulls.sum(2)).scatter_add(1, targets.expand(-1, -1, 3), returned)
