import numpy as np

from tests.ops.harness import floats, one

CASES = [
    one(
        "PadV3",
        lambda x, *_, **__: np.pad(x, ((0, 0), (2, 0), (1, 1)), "edge"),
        *(floats(1, 2, 3), (1, 2, 1, 0)),
        mode="edge",
        paddings_contiguous=False,
    ),
    one(
        "PadV3Grad",
        lambda dy, _: dy[..., 1:] + dy[..., :1] * np.float32([0, 1, 0]),
        floats(1, 2, 4),
        (1, 0),
    ),
]


CASES += [
    one(
        "mint.nn.functional.pad",
        lambda x, pad, mode: np.pad(x, ((0, 0), pad), mode),
        floats(2, 4),
        (1, 2),
        "reflect",
    ),
]
