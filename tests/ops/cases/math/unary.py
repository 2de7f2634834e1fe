import numpy as np
from scipy import special

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    bools,
    floats,
    ints,
    no_gradient,
    one,
    positives,
)


def unary(name, reference, *more, x=floats, refuses=None):
    samples = [
        Sample("matrix", x(3, 4)),
        Sample("0-d", x()),
        Sample("empty", x(0, 2)),
        Sample("float16", x(4, dtype=np.float16)),
        Sample("not finite", np.float32([np.nan, np.inf, -np.inf]), check_grad=False),
        *more,
    ]
    errors = [Rejects(1.5, raises=TypeError, match="must be Tensor, not float")]
    if refuses is not None:
        errors.append(Rejects(refuses, raises=TypeError, match="Convert it with astype"))
    return OpCase(name, reference, samples, errors=errors)


def inexact(reference):
    return lambda x: reference(x if x.dtype.kind == "f" else x.astype(np.float32))


INTS = Sample("ints", np.int32([1, 4, 9]))
UINT16 = Sample("uint16", np.uint16([3, 40000]))


def small(name, reference, *more, x=floats, refuses=None):
    """`unary`, with fewer samples. Integers are refused unless `refuses` is given."""
    samples = [Sample("matrix", x(2, 3)), Sample("float16", x(4, dtype=np.float16)), *more]
    refused = ints(2) if refuses is None else refuses
    errors = [Rejects(refused, raises=TypeError, match="Convert it with astype")]
    return OpCase(name, lambda v: np.asarray(reference(v)).astype(v.dtype), samples, errors=errors)


def of_reals(name, reference, x=floats):
    """Integers give float32."""
    samples = [Sample("matrix", x(2, 3)), Sample("float16", x(4, dtype=np.float16))]
    samples.append(Sample("ints", np.int32([1])))
    return OpCase(name, inexact(lambda v: np.asarray(reference(v)).astype(v.dtype)), samples)


def fractions(*shape, dtype=np.float32):
    return floats(*shape, low=-0.9, high=0.9, dtype=dtype)


def above_one(*shape, dtype=np.float32):
    return floats(*shape, low=1.2, high=4.0, dtype=dtype)


CASES = [
    unary("Neg", np.negative, INTS, UINT16, refuses=bools(2)),
    unary("Abs", np.abs, INTS, UINT16),
    unary("Square", np.square, INTS, UINT16),
    unary("Sqrt", inexact(np.sqrt), INTS, x=positives),
    unary("Reciprocal", inexact(np.reciprocal), INTS, x=positives),
    unary("Rsqrt", inexact(lambda x: np.reciprocal(np.sqrt(x))), INTS, x=positives),
    unary("Exp", inexact(np.exp), INTS),
    unary("Log", inexact(np.log), INTS, x=positives),
    unary("Sin", inexact(np.sin), INTS),
    unary("Cos", inexact(np.cos), INTS),
    unary("Floor", np.floor, refuses=ints(2)),
    unary("Round", np.round, INTS, Sample("ties", np.float32([-1.5, 0.5, 2.5]), check_grad=False)),
    of_reals("Tan", np.tan, x=fractions),
    of_reals("Asin", np.arcsin, x=fractions),
    of_reals("ACos", np.arccos, x=fractions),
    of_reals("Atan", np.arctan),
    of_reals("Sinh", np.sinh),
    of_reals("Cosh", np.cosh),
    of_reals("Asinh", np.arcsinh),
    of_reals("Acosh", np.arccosh, x=above_one),
    of_reals("Atanh", np.arctanh, x=fractions),
    of_reals("Expm1", np.expm1),
    of_reals("Log1p", np.log1p, x=fractions),
    of_reals("Erf", special.erf),
    of_reals("Erfc", special.erfc),
    small("BesselI0e", special.i0e),
    small("BesselI1e", special.i1e),
    small("Rint", np.rint, Sample("ties", np.float32([-1.5, 0.5, 2.5]), check_grad=False)),
    small("Ceil", np.ceil),
    small("Sign", np.sign, Sample("ints", np.int8([-3, 0, 5])), UINT16, refuses=bools(2)),
    small(
        "Inv", lambda x: 1 / x, Sample("ints", np.int32([-1, 1, 2])), x=positives, refuses=bools(2)
    ),
    OpCase(
        "Conj",
        np.conj,
        [Sample("matrix", floats(2, 3)), Sample("complex", np.complex64([1 + 2j, -3j]))],
    ),
    small("Eps", lambda x: np.full_like(x, np.finfo(x.dtype).eps)),
]


CASES += [
    one("Trunc", np.trunc, floats(5), grad=no_gradient),
]


#: mint's functions that give floats for integers, each with the low end of its inputs.
PROMOTING = [
    *[
        (name, getattr(np, name), 0.1)
        for name in ["cos", "cosh", "exp", "expm1", "log", "log1p", "sin", "sinh", "tan"]
    ],
    *[
        (f"a{name}", getattr(np, f"arc{name}"), 0.1)
        for name in ["cos", "sin", "sinh", "tan", "tanh"]
    ],
    ("acosh", np.arccosh, 1.1),
    ("erf", special.erf, 0.1),
    ("erfc", special.erfc, 0.1),
    ("rsqrt", lambda x: x**-0.5, 0.1),
]


def in_floats(reference):
    return lambda x: reference(x if x.dtype.kind == "f" else x.astype("f"))


CASES += [
    *[
        OpCase(
            f"mint.{name}",
            in_floats(reference),
            [Sample("floats", floats(4, low=low, high=low + 0.8)), Sample("ints", np.int32([1]))],
        )
        for name, reference, low in PROMOTING
    ],
    *[one(f"mint.{name}", getattr(np, name), floats(5)) for name in ("ceil", "floor", "sign")],
    *[
        one(f"ops.{name}", getattr(np, name), positives(4))
        for name in ("deg2rad", "rad2deg", "exp2", "log2", "log10", "positive", "reciprocal")
    ],
    one("ops.frac", lambda x: np.modf(x)[0], floats(5)),
    one("ops.signbit", np.signbit, floats(5)),
    one("mint.round", np.round, floats(5), decimals=1),
]
