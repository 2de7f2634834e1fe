import numpy as np

from tests.ops.harness import OpCase, Sample, floats, one


def rms_norm(x, gamma, epsilon):
    scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)
    return x * scale * gamma, scale


def rotated(x, cos, sin, mode):
    order, signs = ([1, 0, 3, 2], [-1, 1, -1, 1]) if mode else ([2, 3, 0, 1], [-1, -1, 1, 1])
    return x * cos + x[..., order] * np.float32(signs) * sin


CASES = [
    one("RmsNorm", rms_norm, floats(2, 4), floats(4), epsilon=1e-3),
    OpCase(
        "RotaryPositionEmbedding",
        rotated,
        [Sample(f"mode {mode}", floats(2, 4), floats(4), floats(4), mode) for mode in (0, 1)],
    ),
]
