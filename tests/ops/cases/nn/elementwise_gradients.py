import numpy as np
from scipy.special import expit, ndtr

from tests.ops.cases.math.unary import fractions
from tests.ops.cases.nn.activations import relu_mask, wide
from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, one, positives


def gradient(name, formula, *more, x=floats, dy_first=False):
    """`formula(x, dy)` is the reference, whichever of the two the primitive takes first."""
    order = -1 if dy_first else 1
    samples = [
        Sample("matrix", *(x(2, 3), floats(2, 3))[::order]),
        Sample("float16", *(x(3, dtype=np.float16), floats(3, dtype=np.float16))[::order]),
        *more,
    ]
    errors = [Rejects(floats(2), floats(1), raises=ValueError, match="must have shape")]

    def reference(*inputs, **attributes):
        widened = [array.astype(np.float64) for array in inputs[::order]]
        return formula(*widened, **attributes).astype(inputs[0].dtype)

    return OpCase(name, reference, samples, errors=errors)


def gelu_grad(dy, x, y):
    scale = (2 / np.pi) ** 0.5
    tanh = np.tanh(scale * (x + 0.044715 * x**3))
    return dy * (1 + tanh + x * (1 - tanh**2) * scale * (1 + 3 * 0.044715 * x**2)) / 2


def extreme(name, wins):
    def reference(x, y, dy, grad_x=True):
        share = wins(x, y) + (x == y) / 2
        return (grad_x * dy * share).astype(x.dtype), (dy * (1 - share)).sum(0).astype(y.dtype)

    samples = [
        Sample("broadcast", floats(2, 3), floats(3), floats(2, 3)),
        Sample("ints", np.int32([[1, 5]]), np.int32([2, 3]), ints(1, 2), grad_x=False),
        Sample("tie", np.float32([[1]]), np.float32([1]), floats(1, 1), check_grad=False),
    ]
    return OpCase(name, reference, samples)


def relu_grad_v2(dy, mask):
    bits = np.unpackbits(mask, -1, bitorder="little")
    return dy * np.stack([bits[:, c // 16, ..., c % 16] for c in range(dy.shape[1])], 1)


INTS = Sample("ints", np.int32([-2, 0, 3]), np.int32([4, -5, 6]))
KINKS = Sample("kinks", floats(4), np.float32([-3, 0, 3, 6]), check_grad=False)

CASES = [
    gradient("AsinGrad", lambda x, dy: dy / np.sqrt(1 - x * x), x=fractions),
    gradient("ACosGrad", lambda x, dy: -dy / np.sqrt(1 - x * x), x=fractions),
    gradient("AtanGrad", lambda x, dy: dy / (1 + x * x)),
    gradient("AbsGrad", lambda x, dy: dy * np.sign(x), INTS),
    gradient("AcoshGrad", lambda y, dy: dy / np.sinh(y), x=positives),
    gradient("AsinhGrad", lambda y, dy: dy / np.cosh(y)),
    gradient("ReciprocalGrad", lambda y, dy: -dy * y**2, INTS),
    gradient("InvGrad", lambda y, dy: -dy * y**2, INTS),
    gradient("RsqrtGrad", lambda y, dy: -dy * y**3 / 2),
    gradient("SqrtGrad", lambda y, dy: dy / y / 2, x=positives),
    gradient("SigmoidGrad", lambda y, dy: dy * (y - y**2)),
    gradient("TanhGrad", lambda y, dy: dy * (1 - y**2)),
    gradient("SoftmaxGrad", lambda y, dy: y * dy - y * (y * dy).sum(-1, keepdims=True)),
    gradient(
        "LogSoftmaxGrad",
        lambda y, dy, axis=-1: dy - np.exp(y) * dy.sum(axis, keepdims=True),
        Sample("first", floats(2, 3), floats(2, 3), axis=0),
    ),
    gradient("ReluGrad", lambda y, dy: dy * (y > 0), INTS, KINKS, dy_first=True),
    gradient("ReLU6Grad", lambda x, dy: dy * ((x > 0) & (x <= 6)), KINKS, dy_first=True),
    gradient("EluGrad", lambda y, dy: dy * np.minimum(y + 1, 1), dy_first=True),
    gradient("SoftplusGrad", lambda x, dy: dy * expit(x), dy_first=True),
    gradient("HSigmoidGrad", lambda x, dy: dy * (abs(x) < 3) / 6, KINKS, x=wide, dy_first=True),
    gradient(
        "HSwishGrad",
        lambda x, dy: dy * np.where(abs(x) <= 3, x / 3 + 0.5, x > 0),
        KINKS,
        x=wide,
        dy_first=True,
    ),
    gradient(
        "FastGeLUGrad",
        lambda x, dy: dy * expit(1.702 * x) * (1 + 1.702 * x * expit(-1.702 * x)),
        dy_first=True,
    ),
    OpCase("GeLUGrad", gelu_grad, [Sample("vector", floats(4), floats(4), floats(4))]),
    OpCase(
        "PReLUGrad",
        lambda dy, x, w: (np.where(x > 0, dy, dy * w), (dy * np.minimum(x, 0)).sum(0)),
        [Sample("channels", floats(2, 3), floats(2, 3), floats(3))],
    ),
    extreme("MaximumGrad", np.greater),
    extreme("MinimumGrad", np.less),
    OpCase(
        "ReluGradV2",
        relu_grad_v2,
        [Sample("two blocks", floats(1, 17, 1, 2), relu_mask(floats(1, 17, 1, 2)))],
        errors=[Rejects(floats(1, 1, 1, 1), np.uint8([1]), raises=ValueError, match="'mask'")],
    ),
]


CASES += [
    one("SoftShrinkGrad", lambda dy, x: dy * (abs(x) > 0.5), floats(6), floats(6)),
]


def chosen(compare):
    return lambda a, b, da, db: (a * 0, b * 0, np.where(compare(a, b), da, db))


CASES += [
    fixed("MinimumGradGrad", chosen(np.less_equal), *ints(2, 6, low=0, high=2), *ints(2, 6)),
    fixed("MaximumGradGrad", chosen(np.greater_equal), *ints(2, 6, low=0, high=2), *ints(2, 6)),
]


def _chained(name, slope, *settings, **attributes):
    return one(
        name, lambda dy, x, *_, **__: dy * slope(x), floats(5), floats(5), *settings, **attributes
    )


def _mish_slope(x):
    bend = np.tanh(np.log1p(np.exp(x)))
    return bend + x * expit(x) * (1 - bend**2)


def _glu_grad(dy, x, axis):
    values, gates = np.split(x, 2, axis)
    return np.concatenate([dy * expit(gates), dy * values * expit(gates) * expit(-gates)], axis)


CASES += [
    _chained("EluGradExt", lambda x: np.where(x > 0, 1, 2 * np.exp(x)), 2.0),
    _chained("SeluGrad", lambda y: np.where(y > 0, 1.0507009873554805, y + 1.7580993408473766)),
    _chained("GeluGradExt", lambda x: ndtr(x) + x * np.exp(-x * x / 2) / (2 * np.pi) ** 0.5),
    _chained("HardtanhGrad", lambda x: abs(x) < 1),
    _chained("HShrinkGrad", lambda x: abs(x) > 1, lambd=1.0),
    _chained("LeakyReLUGradExt", lambda x: (x > 0) + (x <= 0) * x.dtype.type(0.25), 0.25),
    _chained("LogSigmoidGrad", lambda x: expit(-x), np.int32([0])),
    _chained("MishGradExt", _mish_slope),
    _chained("SiLUGrad", lambda x: expit(x) * (1 + x * expit(-x))),
    _chained("SoftplusGradExt", lambda x: expit(2 * x), 2),
    _chained("ThresholdGrad", lambda x: x > 0.5, 0.5),
    one("GluGrad", _glu_grad, floats(2, 2), floats(2, 4), axis=1),
    one("SoftmaxBackward", lambda dy, y: (np.diag(y) - np.outer(y, y)) @ dy, floats(3), floats(3)),
]
