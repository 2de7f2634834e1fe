"""The references state only energies. Forces are their slopes, taken by a complex step."""

import itertools

import numpy as np
from scipy.special import erf, erfc

from tests.ops.harness import OpCase, Rejects, Sample, floats, positives

ATOMS = 5
#: The molecule lies across a corner of the box, so its coordinates wrap.
STEPS = np.array([[-7, 2, 1], [1, -3, 4], [8, 5, -2], [3, 13, 6], [-4, 9, 14]]) * 10
WRAPPED = (STEPS % 2**32).astype(np.uint32)
SCALER = np.float32([0.011, 0.012, 0.013])
CHARGE = floats(ATOMS)
KINDS = np.int32([0, 2, 1, 2, 0])
TABLES = positives(6), positives(6)


def columns(*rows):
    return [np.int32(column) for column in zip(*rows, strict=True)]


def positions(uint_crd, scaler):
    return uint_crd.astype(np.int32) * scaler.astype("f8")


def length(v):
    return np.sqrt((v * v).sum(-1))


def angle(u, v):
    return np.arccos((u * v).sum(-1) / length(u) / length(v))


def force_from(energy, x):
    force = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        moved = x.astype(complex)
        moved[index] += 1e-20j
        force[index] = -energy(moved).sum().imag * 1e20
    return force


def reports(model, samples, errors=(), **outputs):
    """`model` gives the positions, each term's first atom, and the energies at any positions."""

    def case(name, wanted):
        def reference(*inputs, **attributes):
            x, first, energy = model(*inputs, **attributes)
            found = {
                "force": force_from(energy, x),
                "energy": energy(x),
                "atoms": np.bincount(first, energy(x), ATOMS),
                "virial": np.bincount(first, energy(x * (1 + 1e-20j)).imag * 1e20 / 2, ATOMS),
            }
            dtype = next(array.dtype for array in inputs if array.dtype.kind == "f")
            results = tuple(found[key].astype(dtype) for key in wanted.split())
            return results if len(results) > 1 else results[0]

        return OpCase(name, reference, samples, errors=errors)

    return [case(name, wanted) for name, wanted in outputs.items()]


def bonds(crd, scaler, a, b, k, r0, **sizes):
    return positions(crd, scaler), a, lambda x: k * (length(x[a] - x[b]) - r0) ** 2


def angles(crd, scaler, a, b, c, k, theta0, **sizes):
    return positions(crd, scaler), a, lambda x: k * (angle(x[a] - x[b], x[c] - x[b]) - theta0) ** 2


def dihedrals(crd, scaler, a, b, c, d, ipn, pk, gamc, gams, pn, **sizes):
    def energy(x):
        phi = angle(np.cross(x[b] - x[a], x[c] - x[b]), np.cross(x[c] - x[b], x[d] - x[c]))
        return pk + gamc * np.cos(pn * phi) + gams * np.sin(pn * phi)

    return positions(crd, scaler), a, energy


def lennard_jones(x, a, b, kinds, tables):
    full = np.zeros((2, 3, 3))
    rows, cols = np.tril_indices(3)
    full[:, rows, cols] = full[:, cols, rows] = tables
    repulsion, attraction = full[:, kinds[a], kinds[b]]
    r = length(x[a] - x[b])
    return repulsion / 12 / r**12 - attraction / 6 / r**6


def coulomb(x, a, b, charge, share=np.ones_like):
    r = length(x[a] - x[b])
    return charge[a] * charge[b] / r * share(r)


def both_14(crd, kinds, charge, scaler, a, b, lj, cf, *tables, **sizes):
    def energy(x):
        return lj * lennard_jones(x, a, b, kinds, tables) + cf * coulomb(x, a, b, charge)

    return positions(crd, scaler), a, energy


def listed_within(x, numbers, serial, cutoff):
    pairs = [(i, j) for i in range(ATOMS) for j in serial[i, : numbers[i]]]
    return columns(*[(i, j) for i, j in pairs if length(x[i] - x[j]) < cutoff])


def near(crd, kinds, charge, scaler, numbers, serial, *tables, **given):
    start = positions(crd, scaler)
    a, b = listed_within(
        start, numbers, serial, given.get("cutoff") or given["cutoff_square"] ** 0.5
    )

    def energy(x):
        total = lennard_jones(x, a, b, kinds, tables)
        if "pme_beta" in given:
            total = total + coulomb(x, a, b, charge, lambda r: erfc(given["pme_beta"] * r))
        return total

    return start, a, energy


def excluded(crd, scaler, charge, starts, partners, lengths, beta, **sizes):
    a, b = columns(*[(i, j) for i, at in enumerate(starts) for j in partners[at : at + lengths[i]]])
    return positions(crd, scaler), a, lambda x: -coulomb(x, a, b, charge, lambda r: erf(beta * r))


MESH, BOX, BETA = (4, 5, 6), (9.0, 10.0, 12.0), 0.6


def spline(u, order=4):
    if order == 1:
        return ((u.real >= 0) & (u.real < 1)) * 1.0
    return (u * spline(u, order - 1) + (order - u) * spline(u - 1, order - 1)) / (order - 1)


def mesh_energies(x, charge, waves):
    """Essmann's formula, with a direct Fourier sum, for each of `waves`."""
    nodes = np.array(list(np.ndindex(MESH)))
    gaps = (x / BOX * MESH)[:, None] - nodes
    spread = charge @ spline(gaps - np.floor(gaps.real / MESH) * MESH).prod(-1)
    phases = 2 * np.pi * (waves / MESH) @ nodes.T
    power = (np.cos(phases) @ spread) ** 2 + (np.sin(phases) @ spread) ** 2
    turns = np.exp(2j * np.pi * (waves / MESH)[..., None] * np.arange(3))
    smoothing = (np.abs(turns @ spline(np.arange(1.0, 4))) ** 2).prod(-1)
    square = ((np.minimum(waves, MESH - waves) / BOX) ** 2).sum(-1)
    return (
        power * np.exp(-square * (np.pi / BETA) ** 2) / (np.pi * np.prod(BOX) * square * smoothing)
    )


WAVES = np.array(list(itertools.product(*map(range, MESH)))[1:])


def reciprocal_force(crd, charge, **sizes):
    force = force_from(lambda x: mesh_energies(x, charge, WAVES) / 2, crd / 2**32 * BOX)
    return force.astype(charge.dtype)


def ewald_energies(crd, charge, numbers, serial, scaler, *exclusions, **sizes):
    x = positions(crd, scaler)
    parts = (
        mesh_energies(crd / 2**32 * BOX, charge, WAVES[WAVES[:, 2] <= MESH[2] // 2]),
        -BETA / np.sqrt(np.pi) * charge**2,
        coulomb(x, *listed_within(x, numbers, serial, 10), charge, lambda r: erfc(BETA * r)),
        excluded(crd, scaler, charge, *exclusions, BETA)[2](x),
    )
    return tuple(np.array([part.sum()], charge.dtype) for part in parts)


PAIRS = columns((0, 1), (0, 3), (4, 2))
SPRINGS = positives(3), positives(3)
BONDS = {"bond_numbers": 3, "atom_numbers": ATOMS}
ENDS = (WRAPPED, KINDS, CHARGE, SCALER, *PAIRS)
FOURTEEN = {"nb14_numbers": 3, "atom_numbers": ATOMS}
#: Rows end in leftovers, which are never read.
NEIGHBOURS = (
    np.int32([3, 1, 2, 1, 0]),
    np.int32([[1, 2, 4], [2, -1, 9], [3, 4, 2], [4, 0, 0], [4] * 3]),
)
NEAR = (WRAPPED, KINDS, CHARGE, SCALER, *NEIGHBOURS, *TABLES)
EXCLUSIONS = np.int32([1, 0, 0, 0, 0]), np.int32([3, 1, 4, -1]), np.int32([2, 0, 1, 0, 0])
EXCLUDING = {"atom_numbers": ATOMS, "excluded_numbers": 4, "beta": BETA}
MESHED = {
    **{f"fft{axis}": size for axis, size in zip("xyz", MESH, strict=True)},
    **{f"box_length_{axis}": side for axis, side in enumerate(BOX)},
}
SPREAD = (STEPS * 9_000_000 % 2**32).astype(np.uint32)

CASES = [
    *reports(
        bonds,
        [Sample("wrapped", WRAPPED, SCALER, *PAIRS, *SPRINGS, **BONDS)],
        [
            Rejects(
                WRAPPED[:4], SCALER, *PAIRS, *SPRINGS, raises=ValueError, match="uint_crd", **BONDS
            ),
            Rejects(
                *(WRAPPED, SCALER, PAIRS[0] + 1, PAIRS[1], *SPRINGS),
                raises=RuntimeError,
                match="out of range",
                **BONDS,
            ),
        ],
        BondEnergy="energy",
        BondForce="force",
        BondAtomEnergy="atoms",
        BondForceWithAtomEnergy="force atoms",
        BondForceWithAtomVirial="force virial",
    ),
    *reports(
        angles,
        [
            Sample(
                "wrapped",
                *(WRAPPED, SCALER, *columns((0, 1, 2), (0, 2, 3), (4, 3, 1)), *SPRINGS),
                angle_numbers=3,
            )
        ],
        AngleForce="force",
        AngleEnergy="energy",
        AngleAtomEnergy="atoms",
        AngleForceWithAtomEnergy="force atoms",
    ),
    *reports(
        dihedrals,
        [
            Sample(
                "wrapped",
                *(WRAPPED, SCALER, *columns((0, 1, 2, 3), (4, 2, 3, 1)), np.int32([2, 3])),
                *(floats(2), floats(2), floats(2), np.float32([2, 3])),
                dihedral_numbers=2,
            )
        ],
        DihedralForce="force",
        DihedralEnergy="energy",
        DihedralAtomEnergy="atoms",
        DihedralForceWithAtomEnergy="force atoms",
    ),
    *reports(
        lambda *inputs, **sizes: both_14(*inputs[:7], 0, *inputs[7:]),
        [Sample("wrapped", *ENDS, SPRINGS[0], *TABLES, **FOURTEEN)],
        Dihedral14LJForce="force",
        Dihedral14LJEnergy="energy",
        Dihedral14LJAtomEnergy="atoms",
    ),
    *reports(
        lambda *inputs, **sizes: both_14(*inputs[:6], 0, inputs[6], *TABLES),
        [Sample("wrapped", *ENDS, SPRINGS[0], **FOURTEEN)],
        Dihedral14CFEnergy="energy",
        Dihedral14CFAtomEnergy="atoms",
    ),
    *reports(
        both_14,
        [Sample("wrapped", *ENDS, *SPRINGS, *TABLES, **FOURTEEN)],
        Dihedral14LJForceWithDirectCF="force",
        Dihedral14LJCFForceWithAtomEnergy="force atoms",
    ),
    *reports(
        near,
        [Sample("cut off", *NEAR, atom_numbers=ATOMS, cutoff_square=3.3)],
        LJForce="force",
        LJEnergy="atoms",
    ),
    *reports(
        near,
        [Sample("cut off", *NEAR, atom_numbers=ATOMS, cutoff=1.8, pme_beta=0.7)],
        LJForceWithPMEDirectForce="force",
    ),
    *reports(
        excluded,
        [Sample("runs out of order", WRAPPED, SCALER, CHARGE, *EXCLUSIONS, **EXCLUDING)],
        PMEExcludedForce="force",
    ),
    OpCase(
        "PMEReciprocalForce",
        reciprocal_force,
        [Sample("uneven mesh", SPREAD, CHARGE, atom_numbers=ATOMS, beta=BETA, **MESHED)],
    ),
    OpCase(
        "PMEEnergy",
        ewald_energies,
        [
            Sample(
                "uneven mesh",
                *(SPREAD, CHARGE, *NEIGHBOURS, np.float32(BOX) / np.float32(2**32), *EXCLUSIONS),
                # The scaler is smaller than a finite difference's step.
                check_grad=False,
                **EXCLUDING,
                **MESHED,
            )
        ],
    ),
]
