import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    bools,
    fixed,
    floats,
    ints,
    no_gradient,
    positives,
)


def quant(x, scale, offset, sqrt_mode=False, round_mode="Round"):
    rounded = getattr(np, round_mode.lower())(x * scale ** (1 + sqrt_mode) + offset)
    return np.clip(rounded, -128, 127).astype(np.int8)


def dequant(x, scale, sqrt_mode=False, relu_flag=False):
    y = x * scale.astype("f8")[:, None] ** (1 + sqrt_mode)
    return (np.maximum(y, 0) if relu_flag else y).astype(np.float16)


def on_grid(x, scale, first):
    return np.clip(np.round(x / scale), first, first + 255) * scale


def acts_ulq(x, low, high, fixed_min=False):
    low = np.minimum(low, 0) * (not fixed_min)
    scale = (high - low) / 255
    first = np.round(low / scale)
    over, under = x >= first * scale, x <= (first + 255) * scale
    exact = np.where(over & under, x, low) / scale
    return on_grid(x, scale, first), over, under, (np.round(exact) - exact) / 255


def clamp_grad(sign):
    def reference(dy, mask, loss):
        return (dy * (~mask + sign * loss)).sum(keepdims=True).astype(np.float32)

    return reference


def acts_ulq_grad(dy, x, low, high, **attributes):
    _, over, under, loss = acts_ulq(x, low, high, **attributes)
    return (
        dy[0] * over * under,
        clamp_grad(-1)(dy[0], over, loss),
        clamp_grad(1)(dy[0], under, loss),
    )


def wts_arq(w, low, high, num_bits, offset_flag):
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    scale = (high - low) / 255 if offset_flag else np.maximum(-low / 128, high / 127)
    scale[scale == 0] = 1
    return on_grid(w, scale, np.round(low / scale) if offset_flag else -128)


def ifmr(
    x, start, end, counts, min_percentile, max_percentile, search_range, search_step, with_offset
):
    shares = np.searchsorted(counts / x.size, [1 - min_percentile, max_percentile]) / len(counts)
    low, high = start + (end - start) * shares
    candidates = []
    for factor in np.arange(search_range[0], search_range[1], search_step):
        scale = (factor * high - low) / 255 if with_offset else factor * max(-low, high) / 127
        first = np.round(low / scale) if with_offset else -128
        candidates.append((((on_grid(x, scale, first) - x) ** 2).sum(), scale, -128 - first))
    _, scale, offset = min(candidates)
    return np.float32([scale]), np.float32([offset])


def calibration(title, **attributes):
    x = floats(4, 16)
    counts = np.histogram(x, 16)[0].cumsum().astype(np.int32)
    search = {"search_range": (0.5, 1.6), "search_step": 0.25}
    shares = {"min_percentile": 0.9, "max_percentile": 0.8}
    return Sample(title, x, x.min()[None], x.max()[None], counts, **shares, **search, **attributes)


CLAMPS = np.float32([[-0.7]]), np.float32([[1.2]])
RANGES = np.float32([[-1.5], [0.3], [0]]), np.float32([[0.9], [1.1], [0]])

CASES = [
    OpCase(
        "ActsULQ",
        acts_ulq,
        [
            Sample("free", floats(3, 4), *CLAMPS),
            Sample("fixed", floats(3, 4), *CLAMPS, fixed_min=True),
        ],
        acts_ulq_grad,
        [Rejects(floats(3), *CLAMPS, raises=ValueError, match="clamp_min")],
    ),
    OpCase(
        "ActsULQInputGrad",
        lambda dy, over, under: dy * over * under,
        [Sample("masks", floats(2, 4), bools(2, 4), bools(2, 4))],
    ),
    OpCase(
        "ActULQClampMinGrad",
        clamp_grad(-1),
        [Sample("matrix", floats(2, 3), bools(2, 3), floats(2, 3))],
        no_gradient,
    ),
    OpCase(
        "ActULQClampMaxGrad",
        clamp_grad(1),
        [Sample("matrix", floats(2, 3), bools(2, 3), floats(2, 3))],
        no_gradient,
    ),
    OpCase(
        "WtsARQ",
        wts_arq,
        [
            Sample("offset", floats(3, 4), *RANGES, num_bits=8, offset_flag=True),
            Sample("centred", floats(3, 4), *RANGES, num_bits=8, offset_flag=False),
        ],
        lambda dy, w, low, high, **_: (dy, low * 0, high * 0),
        [
            Rejects(
                floats(2, 4),
                *RANGES,
                raises=ValueError,
                match="w_min",
                num_bits=8,
                offset_flag=True,
            )
        ],
    ),
    OpCase(
        "IFMR",
        ifmr,
        [calibration("offset", with_offset=True), calibration("centred", with_offset=False)],
        no_gradient,
        [Rejects(raises=ValueError, match="search_range", search_range=(1.3, 0.7))],
    ),
    OpCase(
        "Quant",
        quant,
        [
            Sample(
                "ties", np.float32([0.25, 0.75, 99, -99]), scale=2.0, offset=2.0, check_grad=False
            ),
            Sample(
                "floor",
                floats(5),
                scale=4.0,
                offset=-3.0,
                sqrt_mode=True,
                round_mode="Floor",
                check_grad=False,
            ),
        ],
    ),
    OpCase(
        "Dequant",
        dequant,
        [
            Sample("one scale", ints(2, 3) * 10**4, np.float16([0.01])),
            Sample(
                "channels",
                ints(2, 3, 2),
                positives(3, dtype=np.float16),
                sqrt_mode=True,
                relu_flag=True,
            ),
        ],
        errors=[Rejects(ints(2), np.uint64([1]), raises=NotImplementedError, match="UInt64")],
    ),
]


CASES += [
    fixed(
        "AntiQuant",
        lambda x, scale, offset, sqrt_mode: ((x + offset) * scale**2).astype("f2"),
        *(ints(2, 3, dtype=np.int8), positives(3), floats(3)),
        sqrt_mode=True,
    )
]
