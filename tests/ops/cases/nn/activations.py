import numpy as np
from scipy import special

import ms2torch as ms
from tests.ops.cases.math.unary import small, unary
from tests.ops.harness import OpCase, Rejects, Sample, floats, ints, one


def relu(x):
    """MindSpore's CPU kernel makes 0 of NaN, and its GPU kernel keeps it."""
    larger = np.fmax if ms.get_context("device_target") == "CPU" else np.maximum
    return larger(x, np.zeros_like(x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def fast_gelu(x):
    return x / (1 + np.exp(-1.702 * abs(x))) * np.exp(0.851 * (x - abs(x)))


def h_sigmoid(x):
    return np.clip(x + 3, 0, 6) / 6


def softplus(x):
    return np.logaddexp(0, x)


def prelu(x, weight):
    slopes = weight.reshape((-1,) + (1,) * (x.ndim - 2)) if x.ndim else weight[0]
    return np.where(x > 0, x, x * slopes)


def relu_mask(x):
    n, c, h, w = x.shape
    block = 32 if x.itemsize == 1 else 16
    bits = np.zeros((n, -(-c // block), h, w, block), bool)
    for channel in range(c):
        bits[:, channel // block, :, :, channel % block] = x[:, channel] > 0
    return np.packbits(bits, -1, bitorder="little")


def wide(*shape, dtype=np.float32):
    return floats(*shape, low=-5.0, high=5.0, dtype=dtype)


AXES = [Sample("last", floats(2, 3)), Sample("first", floats(2, 3, 2), axis=0)]
BAD = [
    Rejects(floats(2, 3), axis=2, raises=ValueError, match="axis 2 does not exist"),
    Rejects(ints(2), raises=TypeError, match="Int32"),
    Rejects(floats(2), axis=1.5, raises=TypeError, match="'axis' must be int"),
]

CASES = [
    one("SiLU", lambda x: x / (1 + np.exp(-x)), floats(3, 4)),
    unary("ReLU", relu, Sample("ints", ints(5))),
    unary("Sigmoid", lambda x: np.reciprocal(np.ones_like(x) + np.exp(-x)), refuses=ints(2)),
    unary("Tanh", np.tanh, refuses=ints(2)),
    OpCase(
        "Softmax",
        softmax,
        [
            *AXES,
            Sample("tuple", floats(2, 3), axis=(0,)),
            Sample("two axes", np.float32([[[1, 2]], [[0, -1]]]), axis=(0, 2)),
        ],
        errors=BAD,
    ),
    OpCase("LogSoftmax", lambda x, axis=-1: np.log(softmax(x, axis)), AXES, errors=BAD),
    OpCase(
        "ReLU6",
        lambda x: np.clip(x, 0, 6),
        [
            Sample("kinks", np.float32([-1, 0, 3, 6, 7])),
            Sample("float16", wide(4, dtype=np.float16)),
        ],
        grad=lambda dy, x: dy * ((x > 0) & (x <= 6)),
    ),
    OpCase(
        "ReLUV2",
        lambda x: (np.maximum(x, 0), relu_mask(x)),
        [
            Sample("two blocks", floats(1, 17, 1, 2)),
            Sample("int8", ints(2, 3, 2, 1, dtype=np.int8)),
        ],
        errors=[Rejects(floats(2), raises=ValueError, match="must have 4 axes")],
    ),
    OpCase(
        "PReLU",
        prelu,
        [
            Sample("channels", floats(2, 3, 2), floats(3)),
            Sample("shared", floats(4), floats(1)),
            Sample("0-d", floats(), floats(1)),
        ],
        errors=[Rejects(floats(2, 3), floats(2), raises=ValueError, match="the 3 channels")],
    ),
    OpCase(
        "Elu",
        lambda x: np.where(x > 0, x, np.expm1(x)),
        [Sample("matrix", floats(2, 3))],
        errors=[Rejects(floats(2), alpha=0.5, raises=ValueError, match="not 0.5")],
    ),
    small(
        "SeLU",
        lambda x: 1.050700987 * np.where(x > 0, x, 1.673263242 * np.expm1(x)),
        Sample("ints", np.int32([-4, -1, 0, 30])),
        refuses=np.int64([1]),
    ),
    small("GeLU", gelu),
    small("FastGeLU", fast_gelu),
    small("Softplus", softplus, Sample("far", np.float64([-30, 21]))),
    small("Softsign", lambda x: x / (1 + abs(x))),
    small("Mish", lambda x: x * np.tanh(softplus(x))),
    small("HSigmoid", h_sigmoid, x=wide),
    small("HSwish", lambda x: x * h_sigmoid(x), x=wide),
]


CASES += [
    one(
        "CeLU",
        lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        floats(5),
        alpha=2.0,
    ),
    one("SoftShrink", lambda x, lambd: x - x.clip(-lambd, lambd), floats(6), lambd=0.7),
    one("HShrink", lambda x, lambd: x * (abs(x) > lambd), floats(6), lambd=0.7),
]


CASES += [
    one("mint.nn.functional.glu", lambda x: x[:, :2] * special.expit(x[:, 2:]), floats(2, 4)),
    OpCase(
        "ops.gumbel_softmax",
        None,
        [Sample("hard", np.float32([[0, 99, 0]]), hard=True)],
        holds=lambda y, x, hard: np.allclose(y, [[0, 1, 0]]),
    ),
    one("mint.nn.functional.hardshrink", lambda x: x * (abs(x) > 0.5), floats(6)),
    one("mint.nn.functional.hardswish", lambda x: x * np.clip(x + 3, 0, 6) / 6, floats(6) * 2),
    one("ops.hardtanh", np.clip, floats(6), -0.5, 1.0),
    one("ops.leaky_relu", lambda x: np.maximum(x, 0.2 * x), floats(6)),
    one("mint.nn.functional.leaky_relu", lambda x: np.maximum(x, 0.01 * x), floats(6)),
    one("mint.nn.functional.log_softmax", special.log_softmax, floats(2, 3), 0),
    one("ops.logsigmoid", special.log_expit, floats(4)),
    one(
        "mint.nn.functional.prelu", lambda x, w: np.where(x > 0, x, w * x), floats(2, 3), floats(3)
    ),
    one(
        "mint.nn.functional.selu",
        lambda x: 1.050701 * np.where(x > 0, x, 1.6732632 * np.expm1(x)),
        floats(6),
    ),
    one("mint.sigmoid", special.expit, floats(4)),
    one("ops.silu", lambda x: x * special.expit(x), floats(4)),
    *[
        one(f"mint.{name}", special.softmax, floats(2, 3), 0)
        for name in ("softmax", "nn.functional.softmax")
    ],
    one("ops.softmin", lambda x: special.softmax(-x, -1), floats(2, 3)),
    one("ops.softplus", lambda x, beta: np.log1p(np.exp(beta * x)) / beta, floats(4), 2),
    one("mint.nn.functional.softshrink", lambda x: x - x.clip(-0.5, 0.5), floats(6)),
    one("mint.tanh", np.tanh, floats(4)),
    one("ops.tanhshrink", lambda x: x - np.tanh(x), floats(4)),
    one(
        "ops.threshold",
        lambda x, limit, value: np.where(x > limit, x, x.dtype.type(value)),
        floats(6),
        0.5,
        9.0,
    ),
]


CASES += [
    one("GLU", lambda x, axis: x[:1] * special.expit(x[1:]), floats(2, 3), axis=0),
    one("EluExt", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)), floats(5), alpha=2.0),
    one(
        "LogSigmoid",
        lambda x: (special.log_expit(x), np.exp(-abs(x))),
        floats(5),
        grad=lambda dy, x: dy[0] * special.expit(-x),
    ),
]
