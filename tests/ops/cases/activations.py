import numpy as np

from tests.ops.cases.unary import unary
from tests.ops.harness import OpCase, Rejects, Sample, floats, ints


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


AXES = [Sample("last", floats(2, 3)), Sample("first", floats(2, 3, 2), axis=0)]
BAD = [
    Rejects(floats(2, 3), axis=2, raises=ValueError, match="axis 2 does not exist"),
    Rejects(ints(2), raises=TypeError, match="Int32"),
    Rejects(floats(2), axis=1.5, raises=TypeError, match="'axis' must be int"),
]

CASES = [
    unary("ReLU", lambda x: np.maximum(x, np.zeros_like(x)), Sample("ints", ints(5))),
    unary("Sigmoid", lambda x: np.reciprocal(np.ones_like(x) + np.exp(-x)), refuses=ints(2)),
    unary("Tanh", np.tanh, refuses=ints(2)),
    OpCase("Softmax", softmax, [*AXES, Sample("tuple", floats(2, 3), axis=(0,))], errors=BAD),
    OpCase("LogSoftmax", lambda x, axis=-1: np.log(softmax(x, axis)), AXES, errors=BAD),
]
