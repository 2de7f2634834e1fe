import itertools

import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, positives


def temperature(start, end, velocity, mass, residue_numbers, **sizes):
    spans = [slice(*bounds) for bounds in zip(start, end, strict=True)]
    twice_kinetic = [((mass[s] @ velocity[s]) ** 2).sum() / mass[s].sum() for s in spans]
    return (np.array(twice_kinetic) / 3 / 0.00198716 / residue_numbers).astype(mass.dtype)


def transfer(crd, old, box, start_serial, end_serial, number, **sizes):
    times = -np.sign(crd - old) * (np.abs(crd - old) > box / 2)
    x = crd + times * box
    radial, angular = np.zeros((2, number), crd.dtype)
    for i in range(start_serial, min(end_serial, number)):
        arms = [x[j] - x[i] for j in range(start_serial, end_serial) if j != i]
        sides = [(arm, np.linalg.norm(arm)) for arm in arms]
        sides = [(arm, r, np.cos(np.pi * r / 2000) ** 2) for arm, r in sides]
        radial[i] = sum(np.exp(-((r - 0.5) ** 2) / 2) * fading for _, r, fading in sides)
        for (u, r, f), (v, s, g) in itertools.combinations(sides, 2):
            facing = (1 + np.cos(np.arccos(u @ v / r / s) - 3.14)) ** 2
            angular[i] += facing * np.exp(-((r + s - 1) ** 2) / 8) * f * g / 2
    return radial, angular, x, times.astype(np.int32)


def descriptor_forces(net, inner, neighbours):
    force = np.zeros((*neighbours.shape[:2], 3), net.dtype)
    for frame, atom, entry in np.ndindex(net.shape):
        pull = net[frame, atom, entry] * inner[frame, atom, entry]
        force[frame, atom] -= pull
        if neighbours[frame, atom, entry // 4] >= 0:
            force[frame, neighbours[frame, atom, entry // 4]] += pull
    return force


def is_a_cold_step(moved, inverse_mass, noise, vel, crd, frc, *others, half_dt, dt, exp_gamma, **_):
    kicked = vel + dt * inverse_mass[:, None] * frc
    return np.allclose(moved, crd + half_dt * (1 + exp_gamma) * kicked, atol=1e-6)


CELLS, SIDE, MOLECULES = 27, 9.0, 12


def update_lists(
    *inputs, not_first_time, cutoff_square, cutoff_with_skin_square, refresh_interval=20, **given
):
    """With three cells a side every cell is near every other, so this tries all pairs."""
    filled, bucket, crd, box, _, _, cells, old, factor, uint_crd, _, counts, lists = inputs[:13]
    starts, partners, lengths, flag, calls = inputs[14:]
    is_due, reach = True, cutoff_with_skin_square
    if not_first_time and refresh_interval:
        is_due, reach = calls % refresh_interval == 0, cutoff_square
        calls += 1
    elif not_first_time:
        is_due = flag[0] or (((crd - old) ** 2).sum(1) > given["half_skin_square"]).any()
        flag[0] = 0
    if not is_due:
        return np.float32([0])
    inside = (crd - 2 * not_first_time) % box
    cells[:] = (inside // 3) @ [1, 3, 9]
    old[:] = crd[:] = inside + 2
    uint_crd[:] = (crd * (factor / 2)).astype(np.uint32) << 1
    bucket[:], filled[:] = -1, 0
    for atom, cell in enumerate(cells):
        bucket[cell, filled[cell]] = atom
        filled[cell] += 1
    for atom in range(MOLECULES):
        squares = (((crd - crd[atom] + box / 2) % box - box / 2) ** 2).sum(1)
        barred = partners[starts[atom] :][: lengths[atom]]
        found = [j for j in bucket.flat if j > atom and squares[j] < reach and j not in barred]
        lists[atom, : len(found)], counts[atom] = found, len(found)
    return np.float32([0])


def lists_of(title, *, calls=0, moved=0.0, width=MOLECULES, make=Sample, **attributes):
    def zeros(*shape, dtype=np.int32):
        return np.zeros(shape, dtype)

    # Eighths, so that wrapping rounds nothing.
    crd = np.round(floats(MOLECULES, 3, low=-1, high=SIDE + 1) * 8) / 8
    # As in SPONGE, pointers past the real cells lead to one that stays empty.
    pointers = np.tile(np.minimum(np.arange(125, dtype=np.int32), CELLS), (CELLS + 1, 1))
    barred = np.int32([MOLECULES - 1, 2] + [0] * (MOLECULES - 2))
    box = np.full(3, SIDE, np.float32)
    inputs = (
        *(zeros(CELLS + 1), zeros(CELLS + 1, 64) - 1, crd, box, np.int32([3, 3, 3]), 3 / box),
        *(zeros(MOLECULES), crd + np.float32(moved), np.float32(2**32) / box),
        *(zeros(MOLECULES, 3, dtype=np.uint32), pointers, zeros(MOLECULES)),
        *(
            zeros(MOLECULES, width),
            box / np.float32(2**32),
            np.int32([0, 11] + [13] * (MOLECULES - 2)),
        ),
        *(np.int32([*range(1, MOLECULES), 2, 5]), barred, zeros(1), np.array(calls, np.int32)),
    )
    attributes |= {"grid_numbers": CELLS + 1, "atom_numbers": MOLECULES, "nxy": 9}
    attributes |= {"excluded_atom_numbers": 13, "max_neighbor_numbers": width}
    attributes |= {"cutoff_square": 9.1, "half_skin_square": 1.0, "cutoff_with_skin_square": 25.1}
    attributes |= {"cutoff_with_skin": 5.0, "half_cutoff_with_skin": 2.5}
    if make is Rejects:
        return Rejects(*inputs, **attributes)
    return Sample(title, *inputs, check_grad=False, **attributes)


CASES = [
    OpCase(
        "GetCenterOfGeometry",
        lambda atoms, crd, **sizes: crd[atoms].mean(0),
        [
            Sample(
                "two", np.int32([3, 0]), floats(4, 3), center_numbers=2, center_numbers_inverse=0.5
            )
        ],
    ),
    OpCase(
        "CrdToUintCrd",
        lambda factor, crd, atom_numbers: np.maximum(crd * factor, 0).astype(np.uint32) << 1,
        [
            Sample(
                "past both walls",
                np.float32([2**28, 2**29, 2**30]),
                np.float32([[0.3, 3.9, 2.5], [-1, 0, 1.7]]),
                check_grad=False,
                atom_numbers=2,
            )
        ],
    ),
    OpCase(
        "MDTemperature",
        temperature,
        [
            Sample(
                "an atom left out",
                *(np.int32([3, 0]), np.int32([6, 2]), floats(6, 3) / 9, positives(6)),
                residue_numbers=2,
                atom_numbers=6,
            )
        ],
    ),
    OpCase(
        "TransferCrd",
        transfer,
        [
            Sample(
                title,
                *(floats(5, 3) / 2, floats(5, 3) / 2, np.float32([1, 2, 1.5])),
                start_serial=start,
                end_serial=4,
                number=number,
                atom_numbers=5,
            )
            for title, start, number in [("from 0", 0, 4), ("from 1", 1, 5)]
        ],
    ),
    OpCase(
        "ProdForceSeA",
        descriptor_forces,
        [
            Sample(
                "with gaps",
                *(floats(2, 2, 8), floats(2, 2, 8, 3)),
                np.int32([[[1, -1], [0, 0]], [[-1, -1], [0, 1]]]),
            )
        ],
    ),
    OpCase(
        "MDIterationSetupRandState",
        None,
        [Sample("five atoms", atom_numbers=5, seed=3)],
        holds=lambda state, **_: state.shape == (64,) and state.dtype == np.float32,
    ),
    OpCase(
        "MDIterationLeapFrogLiujian",
        None,
        [
            Sample(
                "no noise",
                *(positives(2), np.float32([0, 0]), *[floats(2, 3) for _ in range(4)]),
                *(np.zeros(32, np.float32), floats(2, 3)),
                atom_numbers=2,
                half_dt=0.1,
                dt=0.2,
                exp_gamma=0.7,
            )
        ],
        holds=is_a_cold_step,
        reads_data="the seed is in the state",
    ),
    OpCase(
        "NeighborListUpdate",
        update_lists,
        [
            lists_of("first", not_first_time=0),
            lists_of("due", not_first_time=1, calls=40),
            lists_of("not due", not_first_time=1, calls=7),
            lists_of("moved far", not_first_time=1, refresh_interval=0, moved=1),
            lists_of("moved little", not_first_time=1, refresh_interval=0, moved=0.25),
        ],
        errors=[
            lists_of(
                "full", make=Rejects, width=1, not_first_time=0, raises=ValueError, match="Raise it"
            )
        ],
        reads_data="the lists' lengths depend on the data",
    ),
]
