import numpy as np

from tests.ops.harness import fixed, floats, one, positives

COMPLEX = (floats(3) + 1j * floats(3)).astype(np.complex64)


CASES = [
    one("Complex", lambda a, b: (a + 1j * b).astype("c8"), floats(3), floats(3), check_grad=False),
    one("Real", np.real, COMPLEX),
    one("Imag", np.imag, COMPLEX),
    one("Angle", np.angle, COMPLEX),
    one("ComplexAbs", np.abs, COMPLEX),
]


CASES += [
    fixed("Polar", lambda r, t: (r * np.exp(1j * t)).astype(np.complex64), positives(3), floats(3)),
]


CASES += [
    one("ops.adjoint", lambda x: x.T.conj(), COMPLEX[None]),
    one("ops.isreal", np.isreal, np.complex64([1, 1j])),
    one("ops.real", np.real, COMPLEX),
    one("ops.view_as_real", lambda x: np.stack([x.real, x.imag], -1), COMPLEX),
]
