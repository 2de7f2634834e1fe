"""The reference builds each gate's whole matrix, and takes its exponential."""

from functools import reduce

import numpy as np
from scipy.linalg import expm

from tests.ops.harness import OpCase, Rejects, Sample, floats

QUBITS = 3
FACTORS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
    "0": np.diag([1, 0]),
    "1": np.diag([0, 1]),
}
GENERATORS = {"RX": ("X", 0.5), "RY": ("Y", 0.5), "RZ": ("Z", 0.5), "PS": ("1", -1)}
MIXER = np.linalg.qr(floats(4, 4, dtype="f8") + 1j * floats(4, 4))[0]
#: Name, targets, controls, the parameters' weights, and whether those get a gradient.
GATES = [
    ("RY", [0], [], {"x": 1.0}, True),
    ("RX", [1], [0], {"a": 2.0, "x": -0.5}, True),
    ("npg", [2, 0], [1], {}, True),
    ("XX", [2, 1], [], {"b": 0.7}, True),
    ("PS", [1], [2], {"b": 1.0}, True),
    ("RZ", [0], [], {"frozen": 1.0}, False),
    ("YY", [0, 2], [], {"a": 1.0}, True),
    ("ZZ", [0, 1], [], {"x": 1.0}, True),
]
HAMILTONIANS = [[(0.5, "XZ", [0, 2]), (2.0, "Y", [1]), (1.0, "", [])], [(1.0, "Y", [0])]]


def whole(letters, qubits):
    placed = dict(zip(qubits, letters, strict=True))
    return reduce(np.kron, [FACTORS[placed.get(q, "I")] for q in reversed(range(QUBITS))])


def unitary(name, targets, controls, weights, values):
    if name == "npg":
        acting = np.zeros((2**QUBITS, 2**QUBITS), complex)
        for row, column in np.ndindex(acting.shape):
            if not (row ^ column) & ~sum(1 << q for q in targets):
                i, j = (
                    sum((n >> q & 1) << k for k, q in enumerate(targets)) for n in (row, column)
                )
                acting[row, column] = MIXER[i, j]
    else:
        letters, rate = GENERATORS.get(name, (name, 1))
        angle = sum(weight * values[key] for key, weight in weights.items())
        acting = expm(-1j * rate * angle * whole(letters, targets))
    chosen = whole("1" * len(controls), controls)
    return chosen @ acting + np.eye(2**QUBITS) - chosen


def final_state(parameters):
    values = dict(zip(("x", "a", "b", "frozen"), parameters.astype("f8"), strict=True))
    return reduce(np.matmul, [unitary(*gate[:4], values) for gate in reversed(GATES)])[:, 0]


def observables(hams_pauli_coeff, projectors=(), **others):
    sums = [sum(w * whole(*word) for w, *word in terms) for terms in HAMILTONIANS]
    return [whole(text, (2, 1, 0)) for text in projectors] or sums[: len(hams_pauli_coeff)]


def evolve(parameters, **attributes):
    state = reduce(np.matmul, [*observables(**attributes), final_state(parameters)])
    return np.stack([state.real, state.imag], -1).astype(parameters.dtype)


def measure(encoder, ansatz, **attributes):
    def expected(parameters):
        state = final_state(parameters)
        return np.array([(state.conj() @ one @ state).real for one in observables(**attributes)])

    rows = [np.concatenate([row, ansatz]).astype("f8") for row in encoder]
    steps = np.diag([1e-6, 1e-6, 1e-6, 0])
    slopes = np.array([[expected(p + s) - expected(p - s) for s in steps] for p in rows]) / 2e-6
    slopes = slopes.swapaxes(1, 2).astype(encoder.dtype)
    return np.array([expected(p) for p in rows], encoder.dtype), slopes[..., :1], slopes[..., 1:]


def measure_gradient(dy, encoder, ansatz, **attributes):
    _, by_encoder, by_ansatz = measure(encoder, ansatz, **attributes)
    return np.einsum("bh,bhp->bp", dy[0], by_encoder), np.einsum("bh,bhp->p", dy[0], by_ansatz)


def circuit(hamiltonians):
    names, targets, controls, weights, wanted = map(list, zip(*GATES, strict=True))
    terms = [list(zip(*one, strict=True)) for one in HAMILTONIANS[:hamiltonians]]
    matrix = [part.astype(str).tolist() for part in (MIXER.real, MIXER.imag)]
    return {
        "n_qubits": QUBITS,
        "gate_names": names,
        "gate_matrix": [matrix if name == "npg" else [] for name in names],
        "gate_obj_qubits": targets,
        "gate_ctrl_qubits": controls,
        "gate_params_names": [list(each) for each in weights],
        "gate_coeff": [list(each.values()) for each in weights],
        "gate_requires_grad": [[w] * len(each) for w, each in zip(wanted, weights, strict=True)],
        "hams_pauli_coeff": [list(one[0]) for one in terms],
        "hams_pauli_word": [[list(word) for word in one[1]] for one in terms],
        "hams_pauli_qubit": [list(one[2]) for one in terms],
    }


NAMES = ["x", "a", "b", "frozen"]
SPLIT = {"encoder_params_names": NAMES[:1], "ansatz_params_names": NAMES[1:], "n_threads": 1}

CASES = [
    OpCase(
        "Evolution",
        evolve,
        [
            Sample("state", floats(4), param_names=NAMES, **circuit(0)),
            Sample("times a Hamiltonian", floats(4), param_names=NAMES, **circuit(1)),
        ],
        errors=[
            Rejects(floats(3), raises=ValueError, match="'x'", param_names=NAMES[1:], **circuit(0)),
            Rejects(
                floats(4),
                raises=ValueError,
                match="from 0 to 1",
                param_names=NAMES,
                **{**circuit(0), "n_qubits": 2},
            ),
        ],
    ),
    OpCase(
        "PQC",
        measure,
        [
            Sample("Hamiltonians", floats(2, 1), floats(3), **SPLIT, **circuit(2)),
            Sample(
                "projectors",
                *(floats(1, 1), floats(3)),
                **{"projectors": ["0I1", "I10"], "is_projector": True, **SPLIT, **circuit(2)},
            ),
        ],
        measure_gradient,
    ),
]
