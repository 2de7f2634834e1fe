"""MindQuantum's circuits, simulated on the whole state vector. Qubit 0 is an index's lowest bit."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.signatures import PositiveInt

Nested = Sequence[Any]

_LETTERS: dict[str, Nested] = {
    "I": ((1, 0), (0, 1)),
    "X": ((0, 1), (1, 0)),
    "Y": ((0, -1j), (1j, 0)),
    "Z": ((1, 0), (0, -1)),
    "0": ((1, 0), (0, 0)),
    "1": ((0, 0), (0, 1)),
}
#: A gate with an angle t is exp(-i rate t G). These are G's factors, one a qubit, and the rate.
_ROTATIONS = {
    "RX": ("X", 0.5),
    "RY": ("Y", 0.5),
    "RZ": ("Z", 0.5),
    "XX": ("XX", 1.0),
    "YY": ("YY", 1.0),
    "ZZ": ("ZZ", 1.0),
    "PS": ("1", -1.0),
}
#: The name of every gate that is given by its matrix.
_FIXED = "npg"


class _Gate(NamedTuple):
    name: str
    #: The real and the imaginary part, whose numbers MindQuantum writes as strings.
    matrix: Nested
    targets: Nested
    controls: Nested
    #: The angle is a weighted sum of named parameters.
    parameters: Nested
    weights: Nested
    requires_grad: Nested


def _circuit(qubit_count: int, known: Nested, *columns: Nested) -> list[_Gate]:
    gates = [_Gate(*row) for row in zip(*columns, strict=True)]
    for gate in gates:
        if gate.name != _FIXED and gate.name not in _ROTATIONS:
            raise ValueError(f"the gate {gate.name!r} is not one of {[_FIXED, *_ROTATIONS]}.")
        _expect_qubits([*gate.targets, *gate.controls], qubit_count)
        for name in gate.parameters if gate.name != _FIXED else ():
            if name not in known:
                raise ValueError(f"a gate uses the parameter {name!r}, which is not in {known}.")
    return gates


def _expect_qubits(qubits: Nested, count: int) -> None:
    if len(set(qubits)) != len(qubits) or not all(0 <= qubit < count for qubit in qubits):
        raise ValueError(f"the qubits {list(qubits)} must differ, and lie from 0 to {count - 1}.")


def _applied(matrix: Tensor, state: Tensor, targets: Nested) -> Tensor:
    """`state` has the amplitudes on its last axis. The first target is the matrix's lowest bit."""
    bits = state.unflatten(-1, (2,) * round(math.log2(state.shape[-1])))
    axes, last = [-1 - qubit for qubit in targets], [-1 - i for i in range(len(targets))]
    moved = bits.movedim(axes, last)
    product = moved.flatten(-len(targets)) @ matrix.mT
    return product.reshape(moved.shape).movedim(last, axes).reshape(state.shape)


def _word_applied(letters: Nested, state: Tensor, qubits: Nested) -> Tensor:
    for letter, qubit in zip(letters, qubits, strict=True):
        if letter not in _LETTERS:
            raise ValueError(f"the factor {letter!r} is not one of {list(_LETTERS)}.")
        state = _applied(state.new_tensor(_LETTERS[letter]), state, (qubit,))
    return state


def _where_controlled(gate: _Gate, state: Tensor) -> Tensor:
    return _word_applied("1" * len(gate.controls), state, gate.controls)


def _generated(gate: _Gate, state: Tensor) -> Tensor:
    """G applied to `state`, for a rotation."""
    return _word_applied(_ROTATIONS[gate.name][0], _where_controlled(gate, state), gate.targets)


def _after(gate: _Gate, state: Tensor, values: dict[str, Tensor], *, undo: bool = False) -> Tensor:
    if gate.name == _FIXED:
        real, imaginary = [
            state.new_tensor([[float(number) for number in row] for row in part])
            for part in gate.matrix
        ]
        matrix = real.mT - 1j * imaginary.mT if undo else real + 1j * imaginary
        controlled = _where_controlled(gate, state)
        return state - controlled + _applied(matrix, controlled, gate.targets)
    angle = state.real.new_zeros(())
    for name, weight in zip(gate.parameters, gate.weights, strict=True):
        angle = angle + weight * _ROTATIONS[gate.name][1] * values[name][..., None]
    # G's eigenvalues are among -1, 0 and 1, so its exponential has three terms.
    once = _generated(gate, state)
    turn = 1j * angle.sin() * once
    return state + (angle.cos() - 1) * _generated(gate, once) + (turn if undo else -turn)


def _evolved(
    gates: list[_Gate], parameters: Tensor, names: Nested, qubit_count: int
) -> tuple[Tensor, dict[str, Tensor]]:
    """The final state for each row of `parameters`, and their columns by name."""
    parameters = parameters.to(environment.widest_float)
    values = dict(zip(names, parameters.unbind(-1), strict=True))
    ground = torch.arange(2**qubit_count, device=parameters.device) == 0
    state = (ground.to(parameters.dtype) + 0j).expand(*parameters.shape[:-1], -1)
    for gate in gates:
        state = _after(gate, state, values)
    return state, values


def _hamiltonian_applied(state: Tensor, weights: Nested, words: Nested, qubits: Nested) -> Tensor:
    total = torch.zeros_like(state)
    for weight, letters, places in zip(weights, words, qubits, strict=True):
        _expect_qubits(places, round(math.log2(state.shape[-1])))
        total = total + weight * _word_applied(letters, state, places)
    return total


def _overlap(left: Tensor, right: Tensor) -> Tensor:
    return torch.view_as_real((left.conj() * right).sum(-1))


def _slopes(
    gates: list[_Gate], state: Tensor, measured: Tensor, values: dict[str, Tensor]
) -> list[Tensor]:
    """The expectations' slopes for each parameter, found by undoing the gates one by one."""
    slopes = dict.fromkeys(values, state.real.new_zeros(measured.shape[:-1]))
    both = torch.cat([state[None], measured])
    for gate in reversed(gates):
        if gate.name != _FIXED and any(gate.requires_grad):
            slope = (
                2 * _ROTATIONS[gate.name][1] * _overlap(measured, _generated(gate, state))[..., 1]
            )
            for name, weight, wanted in zip(
                gate.parameters, gate.weights, gate.requires_grad, strict=True
            ):
                slopes[name] = slopes[name] + weight * wanted * slope
        both = _after(gate, both, values, undo=True)
        state, measured = both[0], both[1:]
    return list(slopes.values())


@primitive("Evolution")
def evolution(
    param_data: Tensor,
    *,
    n_qubits: PositiveInt,
    param_names: Nested,
    gate_names: Nested,
    gate_matrix: Nested,
    gate_obj_qubits: Nested,
    gate_ctrl_qubits: Nested,
    gate_params_names: Nested,
    gate_coeff: Nested,
    gate_requires_grad: Nested,
    hams_pauli_coeff: Nested,
    hams_pauli_word: Nested,
    hams_pauli_qubit: Nested,
) -> Tensor:
    """The final state as real and imaginary parts, times the Hamiltonian if there is one."""
    expect_dtype(param_data, "param_data", FLOATS)
    expect_shape(param_data, "param_data", (len(param_names),))
    if len(hams_pauli_coeff) > 1:
        raise ValueError(f"there may be one Hamiltonian, not {len(hams_pauli_coeff)}.")
    layout = (gate_names, gate_matrix, gate_obj_qubits, gate_ctrl_qubits)
    angles = (gate_params_names, gate_coeff, gate_requires_grad)
    gates = _circuit(n_qubits, param_names, *layout, *angles)
    state, _ = _evolved(gates, param_data, param_names, n_qubits)
    for hamiltonian in zip(hams_pauli_coeff, hams_pauli_word, hams_pauli_qubit, strict=True):
        state = _hamiltonian_applied(state, *hamiltonian)
    return torch.stack([state.real, state.imag], -1).to(param_data.dtype)


@primitive("PQC")
def pqc(
    encoder_data: Tensor,
    ansatz_data: Tensor,
    *,
    n_qubits: PositiveInt,
    encoder_params_names: Nested,
    ansatz_params_names: Nested,
    gate_names: Nested,
    gate_matrix: Nested,
    gate_obj_qubits: Nested,
    gate_ctrl_qubits: Nested,
    gate_params_names: Nested,
    gate_coeff: Nested,
    gate_requires_grad: Nested,
    hams_pauli_coeff: Nested,
    hams_pauli_word: Nested,
    hams_pauli_qubit: Nested,
    n_threads: int,
    projectors: Nested = (),
    is_projector: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each Hamiltonian's or projector's expectation, and its slopes for both sets of parameters.

    As in MindSpore, only the expectations have a gradient, and that is of the first order.
    """
    expect_dtype(encoder_data, "encoder_data", FLOATS)
    expect_same_dtype(encoder_data, ansatz_data)
    expect_rank(encoder_data, "encoder_data", 2)
    rows, split = encoder_data.shape[0], len(encoder_params_names)
    expect_shape(encoder_data, "encoder_data", (rows, split))
    expect_shape(ansatz_data, "ansatz_data", (len(ansatz_params_names),))
    names = [*encoder_params_names, *ansatz_params_names]
    layout = (gate_names, gate_matrix, gate_obj_qubits, gate_ctrl_qubits)
    gates = _circuit(n_qubits, names, *layout, gate_params_names, gate_coeff, gate_requires_grad)
    parameters = torch.cat([encoder_data, ansatz_data.expand(rows, -1)], 1)
    state, values = _evolved(gates, parameters.detach(), names, n_qubits)
    observables: Any = zip(hams_pauli_coeff, hams_pauli_word, hams_pauli_qubit, strict=True)
    if is_projector:
        observables = [([1.0], [text[::-1]], [range(len(text))]) for text in projectors]
    measured = torch.stack([_hamiltonian_applied(state, *one) for one in observables])
    expected = _overlap(measured, state)[..., 0]
    columns = torch.stack([expected, *_slopes(gates, state, measured, values)], -1)
    columns = columns.transpose(0, 1).to(parameters.dtype)
    slopes = columns[..., 1:]
    change = (slopes * (parameters - parameters.detach())[:, None]).sum(-1)
    return columns[..., 0] + change, slopes[..., :split].clone(), slopes[..., split:].clone()
