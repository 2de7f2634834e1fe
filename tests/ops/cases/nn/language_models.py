import numpy as np
from scipy.special import expit

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, one, slopes


def rms_norm(x, gamma, epsilon):
    scale = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)
    return x * scale * gamma, scale


def rotated(x, cos, sin, mode):
    order, signs = ([1, 0, 3, 2], [-1, 1, -1, 1]) if mode else ([2, 3, 0, 1], [-1, -1, 1, 1])
    return x * cos + x[..., order] * np.float32(signs) * sin


def applied(query, key, cos, sin, given, cos_format):
    rows = {0: given.ravel(), 2: [0, 1, 0], 3: [0, 1, 2]}[cos_format]
    angles = cos[rows, None], sin[rows, None], cos_format % 2
    return tuple(rotated(x.reshape(3, -1, 4), *angles).reshape(x.shape) for x in (query, key))


def layer_norm(x1, x2, gamma, beta):
    mean = (x1 + x2).mean(-1, keepdims=True)
    y, scale = rms_norm(x1 + x2 - mean, gamma, 1e-5)
    return y + beta, mean, scale, x1 + x2


def layer_norm_grad(dy, x1, x2, scale, mean, gamma, of_sum):
    found = slopes(lambda x, g, b: layer_norm(x, x2, g, b)[0], dy, x1, gamma, gamma)
    return found[0] + of_sum, *found[1:]


def swiglu(x, dim):
    gate, linear = np.split(x, 2, dim)
    return gate * expit(gate) * linear


def rotary(title, rows, given, cos_format):
    inputs = (floats(1, 3, 8), floats(1, 3, 4), floats(rows, 4), floats(rows, 4), np.int32(given))
    return Sample(title, *inputs, check_grad=False, cos_format=cos_format)


X, Y, GAMMA = floats(2, 4), floats(2, 4), floats(4)
_, MEAN, SCALE, _ = layer_norm(X, Y, GAMMA, GAMMA)

CASES = [
    one("RmsNorm", rms_norm, floats(2, 4), floats(4), epsilon=1e-3),
    OpCase(
        "RotaryPositionEmbedding",
        rotated,
        [Sample(f"mode {mode}", floats(2, 4), floats(4), floats(4), mode) for mode in (0, 1)],
    ),
    OpCase(
        "ApplyRotaryPosEmb",
        applied,
        [
            rotary("positions", 5, [[4, 0, 2]], 0),
            rotary("a table", 5, [2, 1], 2),
            rotary("a table as long as the tokens", 3, [2, 1], 2),
            rotary("for each token", 3, [7, 2, 9], 3),
        ],
    ),
    fixed(
        "RotaryPositionEmbeddingGrad",
        lambda dy, cos, sin, x: slopes(lambda *given: rotated(*given, 0), dy, x, cos, sin),
        *(Y, floats(4), floats(4), X),
    ),
    fixed(
        "RmsNormGrad",
        lambda dy, x, _, gamma: slopes(lambda *given: rms_norm(*given, 1e-6)[0], dy, x, gamma),
        *(Y, X, rms_norm(X, GAMMA, 1e-6)[1], GAMMA),
    ),
    one("AddRmsNorm", lambda x, y, gamma: (*rms_norm(x + y, gamma, 1e-6), x + y), X, Y, GAMMA),
    one("AddLayerNormV2", layer_norm, X, Y, GAMMA, floats(4)),
    fixed(
        "AddLayerNormGrad", layer_norm_grad, floats(2, 4), X, Y, SCALE, MEAN, GAMMA, floats(2, 4)
    ),
    OpCase(
        "Swiglu",
        swiglu,
        [Sample("rows", X, 0), Sample("columns", X, -1)],
        errors=[Rejects(floats(3), raises=ValueError, match="cannot be halved")],
    ),
    fixed("SwigluGrad", lambda dy, x: slopes(lambda x: swiglu(x, -1), dy, x)[0], floats(2, 2), X),
]
