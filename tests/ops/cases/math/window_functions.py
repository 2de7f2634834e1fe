import numpy as np
from scipy import signal

from tests.ops.harness import fixed, floats, one


def window(name, kind):
    return one(name, lambda n: signal.get_window(kind, n).astype(np.float32), 6)


CASES = [
    window("BartlettWindow", "bartlett"),
    window("BlackmanWindow", "blackman"),
    window("HammingWindow", "hamming"),
    fixed("LogSpace", lambda a, b: np.logspace(a, b, 10, dtype="f4"), floats(), floats()),
]


CASES += [
    *[
        one(
            f"ops.{name}_window",
            lambda n, name=name, to=to: signal.get_window(name, n).astype(to),
            5,
        )
        for name, to in {"bartlett": "f", "blackman": "f", "hamming": "f", "hann": "d"}.items()
    ],
    one("ops.kaiser_window", lambda n, periodic, beta: np.kaiser(n, beta), 5, False, 3.0),
    one("ops.logspace", lambda *given: np.logspace(*given, dtype="f"), 0.0, 2.0, 3),
]
