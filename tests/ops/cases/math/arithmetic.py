import numpy as np
from scipy import special

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
    ints,
    no_gradient,
    one,
    positives,
)


def binary(name, reference, *more, x=floats, y=floats, errors=(), **keywords):
    """`reference` is given two arrays of the result's dtype."""

    def promoted(a, b):
        dtype = next(v.dtype for v in (a, b) if isinstance(v, np.ndarray))
        return np.asarray(reference(np.asarray(a, dtype), np.asarray(b, dtype)))

    samples = [
        Sample("broadcast", x(2, 1, 3), y(4, 1)),
        Sample("number second", x(3), 1.5),
        Sample("number first", 2, y(3)),
        Sample("0-d", x(), y()),
        Sample("empty", x(0, 3), y(3)),
        *more,
    ]
    errors = [
        Rejects(x(2, 3), y(4), raises=ValueError, match=r"\(2, 3\) and \(4,\) do not broadcast"),
        Rejects(x(2), "a", raises=TypeError, match="not str"),
        *errors,
    ]
    return OpCase(name, promoted, samples, errors=errors, **keywords)


def truncated(a, b):
    return np.trunc(a / b).astype(np.int64).astype(a.dtype)


SIGNS = Sample("signs", np.int32([7, -7, 7, -7]), np.int32([2, 2, -3, -3]))
UINT16 = Sample("uint16", np.uint16([40000, 7]), np.uint16([30000, 2]))
UINT64 = Sample("uint64", np.uint64([2**63 + 5, 7]), np.uint64([3, 9]))
LOWEST = Sample("lowest by -1", np.int32([-(2**31), 7]), np.int32([-1, -1]))
BY_ZERO = [Rejects(ints(2), np.int32([1, 0]), raises=RuntimeError, match="divided by zero")]
NAN = Sample("nan", np.float32([np.nan, 1, np.inf]), np.float32([1, np.nan, 2]), check_grad=False)


def zero_safe(name, reference, zeros, x=floats, y=floats):
    samples = [
        Sample("broadcast", x(2, 1), y(3)),
        Sample("number", x(2, dtype=np.float16), 1.5),
        Sample("zeros", *np.float32(zeros), check_grad=False),
    ]
    return OpCase(name, lambda a, b: reference(a, b).astype(a.dtype), samples)


CASES = [
    binary(
        "Add",
        np.add,
        SIGNS,
        UINT16,
        UINT64,
        errors=[Rejects(np.uint16([1]), ints(1), raises=TypeError, match="UInt16 and Int32")],
    ),
    binary("Sub", np.subtract, SIGNS, UINT16, UINT64),
    binary("Mul", np.multiply, SIGNS, UINT16, UINT64),
    binary(
        "RealDiv",
        lambda a, b: a / b if a.dtype.kind == "f" else truncated(a, b),
        SIGNS,
        UINT16,
        y=positives,
        errors=BY_ZERO,
    ),
    binary(
        "Div",
        lambda a, b: a / b if a.dtype.kind == "f" else np.float32(a / b),
        SIGNS,
        y=positives,
    ),
    binary("FloorDiv", np.floor_divide, SIGNS, UINT16, y=positives, errors=BY_ZERO),
    binary("TruncateDiv", truncated, SIGNS, LOWEST, y=positives, errors=BY_ZERO),
    binary("FloorMod", np.mod, SIGNS, y=positives, errors=BY_ZERO),
    binary("Mod", np.fmod, SIGNS, y=positives, errors=BY_ZERO),
    binary("Pow", np.power, Sample("ints", ints(4), ints(4, low=0, high=4)), x=positives),
    binary(
        "Maximum", np.maximum, SIGNS, UINT16, NAN, Sample("tie", np.ones(2, "f"), np.ones(2, "f"))
    ),
    binary("Minimum", np.minimum, SIGNS, UINT16, NAN),
    OpCase(
        "AddN",
        sum,
        [Sample("three", [floats(2, 3) for _ in range(3)]), Sample("one", (floats(2),))],
        errors=[Rejects([floats(2), floats(1)], raises=ValueError, match=r"shape \(2,\)")],
    ),
    binary("SquaredDifference", lambda a, b: np.square(a - b), SIGNS),
    binary(
        "Atan2", np.arctan2, errors=[Rejects(ints(1), ints(1), raises=TypeError, match="Int32")]
    ),
    zero_safe(
        "DivNoNan",
        lambda a, b: np.where(b == 0, 0, a / b),
        [[0, 1, np.inf], [0, 0, 0]],
        y=positives,
    ),
    zero_safe(
        "MulNoNan", lambda a, b: np.where(b == 0, 0, a * b), [[np.nan, np.inf, 0], [0, 0, np.inf]]
    ),
    zero_safe(
        "Xdivy", lambda a, b: np.where(a == 0, 0, a / b), [[0, 0, 1], [0, np.nan, 0]], y=positives
    ),
    zero_safe("Xlogy", special.xlogy, [[0, 0, 0, 1], [0, -1, np.inf, 0]], y=positives),
    OpCase(
        "LinSpace",
        lambda start, stop, num: np.linspace(start, stop, num, dtype=start.dtype),
        [Sample("five", floats(), floats(), 5), Sample("one", floats(), floats(), 1)],
        grad=no_gradient,
        errors=[
            Rejects(floats(), floats(), 0, raises=ValueError, match="must be positive"),
            Rejects(floats(2), floats(), 2, raises=ValueError, match="must have 0 axes"),
        ],
    ),
]


SCALED = [Sample("broadcast", floats(2, 3), floats(3), 0.5), Sample("ints", ints(2), ints(2))]


FRACTION = [Rejects(ints(2), ints(2), 0.5, raises=ValueError, match="'alpha' must be an int")]


CASES += [
    OpCase("AddExt", lambda x, y, alpha=1: x + alpha * y, SCALED, errors=FRACTION),
    OpCase("SubExt", lambda x, y, alpha=1: x - alpha * y, SCALED, errors=FRACTION),
]


CASES += [
    one("Hypot", np.hypot, floats(2, 3), floats(3)),
    one("Heaviside", np.heaviside, np.float32([-1, 0, 2]), floats(1), grad=no_gradient),
    one("NextAfter", np.nextafter, floats(3), floats(3), grad=lambda dy, x, y: (dy, 0 * y)),
    one("Lerp", lambda a, b, w: a + w * (b - a), floats(3), floats(3), floats(3)),
]


GAPS = np.float32([1, np.nan, 3, 2])


CASES += [
    fixed("Fmax", np.fmax, GAPS, floats(4)),
    fixed("Fmin", np.fmin, GAPS, floats(4)),
    one("Gcd", np.gcd, *ints(2, 5)),
    one("Lcm", np.lcm, *ints(2, 5)),
]


CASES += [
    one(
        "Addcdiv",
        lambda x, a, b, v: x + v * a / b,
        floats(3),
        floats(3),
        floats(3, low=1),
        floats(1),
    ),
    one("Addcmul", lambda x, a, b, v: x + v * a * b, floats(3), floats(3), floats(3), floats(1)),
]


CASES += [
    one(
        "mint.addcdiv",
        lambda x, a, b, value: x + value * a / b,
        floats(3),
        floats(3),
        positives(3),
        value=2,
    ),
    one(
        "mint.addcmul",
        lambda x, a, b, value: x + value * a * b,
        floats(3),
        floats(3),
        floats(3),
        value=2,
    ),
    one("mint.atan2", np.arctan2, floats(3), floats(3)),
    one("ops.copysign", np.copysign, floats(4), floats(4)),
    one("ops.float_power", np.float_power, positives(3), floats(3)),
    fixed("ops.heaviside", np.heaviside, np.float32([-1, 0, 2]), floats(1)),
    one("ops.ldexp", np.ldexp, floats(3), np.int32([-2, 0, 3])),
    one("mint.lerp", lambda a, b, w: a + w * (b - a), floats(3), floats(3), 0.25),
    *[
        one(name, getattr(np, name.partition(".")[2]), floats(3), floats(3))
        for name in ("ops.logaddexp", "mint.logaddexp", "ops.logaddexp2")
    ],
    one("mint.xlogy", lambda x, y: x * np.log(y), floats(3), positives(3)),
]
