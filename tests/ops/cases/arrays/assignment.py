import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
    ints,
)


def assignment(name, combine, slope):
    def reference(variable, value):
        variable[...] = combine(variable, value)
        return variable

    samples = [
        Sample("matrix", floats(2, 3), floats(2, 3)),
        Sample("number", ints(1), 2),
        Sample("narrower value", floats(2), ints(2), check_grad=False),
    ]
    errors = [
        Rejects(floats(2), floats(1), raises=ValueError, match=r"shape \(1,\)"),
        Rejects(ints(2), floats(2), raises=TypeError, match="never converted"),
    ]
    return OpCase(name, reference, samples, lambda dy, variable, value: (dy, dy * slope), errors)


CASES = [
    assignment("Assign", lambda variable, value: value, 0),
    assignment("AssignAdd", np.add, 1),
    assignment("AssignSub", np.subtract, -1),
]


def copied(x, y):
    x[...] = y
    return x


CASES += [fixed("CopyWithSlice", copied, floats(2, 3), floats(3))]
