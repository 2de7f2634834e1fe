import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, positives


def dropout_holds(result, x, keep_prob):
    y, mask = result
    scaled = np.allclose(y, x * mask / keep_prob, rtol=2e-3) and y.dtype == x.dtype
    return scaled and set(np.unique(mask)) <= {0, 1} and abs(mask.mean() - keep_prob) < 0.03


CASES = [
    OpCase(
        "Dropout",
        None,
        [
            Sample("keeps most", floats(100, 100), keep_prob=0.8),
            Sample("keeps all", positives(5, dtype=np.float16), keep_prob=1.0),
        ],
        holds=dropout_holds,
        errors=[Rejects(floats(2), keep_prob=0.0, raises=ValueError, match=r"\(0, 1\]")],
    ),
]
