import numpy as np

from tests.ops.harness import floats, one


def standardized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


CASES = [
    one(
        "ops.group_norm",
        lambda x, groups: standardized(x.reshape(2, groups, -1)).reshape(x.shape),
        floats(2, 4, 3),
        2,
    ),
    one(
        "ops.layer_norm",
        lambda x, shape, w, b: standardized(x) * w + b,
        floats(2, 4),
        (4,),
        floats(4),
        floats(4),
    ),
]
