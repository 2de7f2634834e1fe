import numpy as np
from scipy import special

from tests.ops.harness import (
    fixed,
    floats,
    one,
    positives,
    slopes,
)

BESSEL = {"I0": "i0", "I1": "i1", "J0": "j0", "J1": "j1", "Y0": "y0", "Y1": "y1"}


BESSEL |= {"K0": "k0", "K1": "k1", "K0e": "k0e", "K1e": "k1e"}


CASES = [
    *[one(f"Bessel{name}", getattr(special, ours), positives(4)) for name, ours in BESSEL.items()],
    one("Erfinv", special.erfinv, floats(4, low=-0.8, high=0.8)),
    one("Lgamma", special.gammaln, positives(4)),
    one("Digamma", special.digamma, positives(4)),
    one("Mvlgamma", lambda x, p: special.multigammaln(x, p).astype(x.dtype), positives(4) + 1, p=3),
]


CASES += [
    one(
        "Logit", lambda x, eps: special.logit(x.clip(eps, 1 - eps)), np.float32([0, 0.4]), eps=0.25
    ),
    fixed("LogitGrad", lambda dy, x: dy / x / (1 - x), floats(2), np.float32([0.1, 0.4])),
    one("Igamma", special.gammainc, *positives(2, 3)),
    one("Igammac", special.gammaincc, *positives(2, 3)),
    fixed("Zeta", special.zeta, *positives(2, 3) + 1),
    fixed(
        "Betainc",
        lambda a, b, x: special.betainc(a.astype("f8"), b, x).astype(a.dtype),
        *np.float32([[0.5, 2, 5000, 1, 1], [0.5, 30, 5000, 2, 2], [0.9, 0.01, 0.501, 0, 1]]),
        reads_data="its terms are too many for a graph",
    ),
    one("Polygamma", lambda a, x: special.polygamma(a, x).astype(x.dtype), 2, positives(3)),
    one("Sinc", np.sinc, floats(3)),
]


CASES += [
    *[
        one(f"ops.bessel_{name}", getattr(special, name), positives(3))
        for name in ("i0", "i0e", "i1", "i1e")
    ],
    one(
        "ops.mvlgamma", lambda x, p: special.multigammaln(x, p).astype(x.dtype), positives(3) + 1, 2
    ),
    one("ops.polygamma", lambda n, x: special.polygamma(n, x).astype(x.dtype), 2, positives(3)),
    fixed("ops.zeta", special.zeta, positives(3) + 1, positives(3)),
]


CASES += [
    fixed(
        "MvlgammaGrad",
        lambda dy, x, p: dy * (special.psi(x) + special.psi(x - 0.5)),
        floats(3),
        positives(3) + 1,
        p=2,
    ),
    fixed("IgammaGradA", lambda a, x: slopes(special.gammainc, 1, a, x)[0], *positives(2, 4)),
]
