import numpy as np

from tests.ops.cases.math.complex_numbers import COMPLEX
from tests.ops.harness import fixed, floats, one

CASES = [
    one("Ger", np.outer, floats(2), floats(3)),
    one(
        "Einsum",
        lambda x, equation: np.einsum(equation, *x),
        (floats(2, 3), floats(3)),
        equation="ij,j->i",
    ),
    one("ConjugateTranspose", lambda x, perm: x.transpose(perm).conj(), COMPLEX[None], (1, 0)),
]


CASES += [
    fixed(
        "EinsumGrad",
        lambda x, dy, equation: (dy @ x[1].T, x[0].T @ dy),
        *((floats(2, 3), floats(3, 2)), floats(2, 2)),
        equation="ij,jk->ik",
    ),
    one("Cross", lambda a, b: np.cross(a, b, axis=0), *floats(2, 3, 3)),
]


CASES += [
    one(
        "ops.addbmm",
        lambda x, a, b, beta, alpha: beta * x + alpha * (a @ b).sum(0),
        floats(2, 2),
        floats(2, 2, 3),
        floats(2, 3, 2),
        beta=2,
        alpha=3,
    ),
    *[
        one(
            f"mint.{name}",
            lambda x, a, b, beta: beta * x + a @ b,
            *[floats(*shape) for shape in shapes],
            beta=2,
        )
        for name, shapes in {
            "addmm": [(2,), (2, 3), (3, 2)],
            "addmv": [(2,), (2, 3), (3,)],
            "baddbmm": [(2,), (2, 2, 3), (2, 3, 2)],
        }.items()
    ],
    one("ops.batch_dot", lambda a, b: a @ b, floats(2, 2, 3), floats(2, 3, 2)),
    one(
        "ops.bidense",
        lambda a, b, w: np.einsum("ni,oij,nj->no", a, w, b),
        floats(2, 2),
        floats(2, 3),
        floats(1, 2, 3),
    ),
    one("ops.cross", lambda a, b: np.cross(a, b, axis=0), floats(3, 2), floats(3, 2)),
    one("ops.dot", np.dot, floats(2, 3), floats(2, 3, 2)),
    one("mint.dot", np.dot, floats(3), floats(3)),
    one("ops.inner", np.inner, floats(2, 3), floats(4, 3)),
    one("ops.kron", np.kron, floats(2, 2), floats(1, 3)),
    one(
        "mint.nn.functional.linear",
        lambda x, w, b: x @ w.T + b,
        floats(2, 3),
        floats(4, 3),
        floats(4),
    ),
    one("ops.mv", np.dot, floats(2, 3), floats(3)),
    one("mint.outer", np.outer, floats(2), floats(3)),
    one("ops.tensor_dot", np.tensordot, floats(2, 3), floats(3, 2), 1),
    one("mint.vdot", np.vdot, COMPLEX, COMPLEX[::-1].copy()),
    one("ops.vecdot", lambda a, b, axis: (a * b).sum(axis), floats(2, 3), floats(2, 3), axis=0),
]
