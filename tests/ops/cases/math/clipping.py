import numpy as np

from tests.ops.harness import OpCase, Sample, floats

CASES = [
    OpCase(
        "mint.clamp",
        np.clip,
        [Sample("numbers", floats(6), -1, 0.5), Sample("one bound", floats(6), None, floats(6))],
    ),
]
