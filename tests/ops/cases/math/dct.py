import numpy as np
from scipy import fft

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
)


def orthonormal(name, *samples, errors=()):
    def reference(x, *settings):
        return getattr(fft, name.lower())(x, *settings, norm="ortho").astype(np.result_type(x, "f"))

    return OpCase(name, reference, samples, errors=errors)


ONE_AXIS = [
    Sample("plain", floats(2, 5)),
    Sample("longer", floats(3, 2), 2, 4, 0),
    Sample("shorter", floats(4), 2, 3),
    Sample("ints", ints(3, dtype=np.int16)),
    Sample("complex", (floats(3) + 1j * floats(3)).astype(np.complex64)),
]
SEVERAL = [
    Sample("all", floats(2, 3)),
    Sample("last", floats(2, 3), 2, (4,)),
    Sample("chosen", floats(2, 3, 2), 2, (2, 3), (1, 0)),
]
CASES = [
    orthonormal(
        "DCT", *ONE_AXIS, errors=[Rejects(floats(2), 3, raises=ValueError, match="type 2")]
    ),
    orthonormal("IDCT", *ONE_AXIS),
    orthonormal("DCTN", *SEVERAL),
    orthonormal("IDCTN", *SEVERAL),
]
