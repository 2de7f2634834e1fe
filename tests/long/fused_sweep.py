"""Every op record fused and unchecked, against eager.

    python -m tests.long fused-sweep [PATTERN]

A record is built as one graph, which holds it in each dtype that it takes and on either side of a
vector's width, with its gradient. That graph is given several sets of values.
"""

import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch

import ms2torch as ms
from ms2torch.core import notices
from ms2torch.core.wrapping import tensors_in
from ms2torch.options import options
from tests.ops.harness import arrays_in, map_arrays
from tests.ops.records import CASES, callable_for, spec_of
from tests.ops.test_records import has_gradient, with_gradients
from tests.support import Call

DTYPES = ("float32", "float16", "float64", "int32", "int64", "uint8", "int8", "int16", "bool")
#: The widest vector holds 64 bytes.
LONG, SHORT = 67, 3
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.1, 0.5, -0.5, 2.5, 3, -3, 6, 90, -90]
#: In these, the order of the terms decides whether an infinite input gives NaN or an infinity.
SUMS = "Norm"
WITHOUT_NAN = "MaxPool|ReLU6Grad|HSigmoidGrad|EluGradExt|SeluGrad|HardtanhGrad"
#: The result has an element for each combination of the inputs' elements.
EXPONENTIAL = ("SparseCross",)
NUMBERS = (0.5, 1.5, 2.5, 0.25)
TOLERANCE = {"float16": 1e-2, "float32": 2e-4, "float64": 1e-9, "complex64": 2e-4}
TOLERANCE["complex128"] = TOLERANCE["float64"]


def values_like(array, flavour, draw):
    if flavour == "given" or array.dtype.kind not in "biuf":
        return array
    if array.dtype.kind == "b":
        return draw.random(array.shape) < {"special": 0.5, "positive": 2, "negative": -1}[flavour]
    is_float = array.dtype.kind == "f"
    low, high = (-9, 9) if is_float else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
    if flavour == "special":
        choices = (
            SPECIAL if is_float else [low, high, high - 1, 1, 2, 3, max(low, -1), max(low, -7)]
        )
        values = np.array(choices, array.dtype)[draw.integers(0, len(choices), array.shape)]
    else:
        sign = -1 if flavour == "negative" and low else 1
        values = sign * draw.uniform(2, 9, array.shape)
    return np.asarray(values).astype(array.dtype)


def changed(case, inputs, change):
    """`change` applied to the arrays that hold values, and not to indices."""
    spec = spec_of(case)
    chosen = {*spec.values, *spec.written}
    return [map_arrays(change, v) if i in chosen else v for i, v in enumerate(inputs)]


def resized(inputs, size):
    """The first array's last axis at another size, and with it those that are as long."""
    arrays = [array for array in arrays_in(inputs) if array.ndim]
    old = arrays[0].shape[-1] if arrays else None

    def resize(array):
        return np.resize(array, (*array.shape[:-1], size)) if array.shape[-1:] == (old,) else array

    return map_arrays(resize, inputs)


def tensors(case, inputs):
    written = spec_of(case).written
    copies = map_arrays(np.copy, inputs)
    return [
        map_arrays(ms.Parameter if i in written else ms.Tensor, v) for i, v in enumerate(copies)
    ]


def arrays_of(value):
    return [tensor.asnumpy().copy() for tensor in tensors_in(value)]


def works(case, op, inputs):
    try:
        arrays_of(op(*tensors(case, inputs)))
    except Exception:
        return False
    return True


def variants(case):
    """Each as a title, a function and its inputs."""
    seen = set()
    for place, sample in enumerate(case.samples):
        # A primitive with a seed of its own would go on drawing, from one side to the other.
        unseeded = {k: v for k, v in sample.attributes.items() if k not in spec_of(case).seeds}
        op = callable_for(case, unseeded)
        for dtype in DTYPES if place == 0 else DTYPES[:1]:
            typed = changed(case, sample.inputs, lambda array, to=dtype: array.astype(to))
            sizes = [typed] if case.name in EXPONENTIAL else [resized(typed, LONG), typed]
            fitting = [next((inputs for inputs in sizes if works(case, op, inputs)), None)]
            if place == 0 and dtype in ("float32", "uint8"):
                fitting.append(resized(typed, SHORT))
            for inputs in fitting:
                if inputs is not None and works(case, op, inputs):
                    kinds = [f"{a.dtype}{list(a.shape)}" for a in arrays_in(inputs)]
                    title = f"{sample.title} {' '.join(kinds)}"
                    if title not in seen:
                        seen.add(title)
                        yield title, op, inputs
        if place == 0 and has_gradient(case, sample):
            long = resized(sample.inputs, LONG)
            inputs = long if works(case, op, long) else sample.inputs
            yield "gradient", lambda *given, op=op: with_gradients(op, list(given))(), inputs


def difference(want, got, any_overflow=False, exact=None):
    """With `any_overflow`, NaN and the infinities count as one value.

    `exact` is eager's result in float64. As for the check of a fused graph, a float32 difference is
    rounding if eager is itself a quarter as far from that. It matters where the terms cancel.
    """
    for place, (a, b) in enumerate(zip(want, got, strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"#{place} is {a.dtype}{a.shape}, and fused {b.dtype}{b.shape}"
        limit = TOLERANCE.get(a.dtype.name, 0)
        scale = np.abs(a[np.isfinite(a)]).clip(max=10).max(initial=0) if limit else 0
        same = np.isclose(b, a, limit, limit * scale, equal_nan=True) if limit else a == b
        same |= any_overflow and limit > 0 and ~np.isfinite(a) & ~np.isfinite(b)
        if exact and a.dtype == np.float32 and exact[place].shape == a.shape:
            errors = np.abs(a - exact[place])
            same |= np.abs(b - a) <= 4 * errors[np.isfinite(errors)].max(initial=0)
        if (wrong := np.flatnonzero(~same)[:3]).size:
            return f"#{place} at {wrong} is {a.ravel()[wrong]}, and fused {b.ravel()[wrong]}"
    return None


def both_ways(cell, make_inputs):
    """Eager and fused, each as a list of arrays for each part."""
    found = []
    for mode in ("pynative", "graph"):
        options.update(mode=mode)
        given = make_inputs()
        ms.set_seed(0)
        found.append([*map(arrays_of, zip(cell(*given), given, strict=True))])
    return zip(*found, strict=True)


def in_float64(case, op, inputs):
    options.update(mode="pynative")
    wide = map_arrays(lambda a: a.astype("f8") if a.dtype == np.float32 else a, inputs)
    given = tensors(case, wide)
    return arrays_of((op(*given), given)) if works(case, op, wide) else None


def rewound(found):
    """A primitive that counts its calls would go on counting, from one side to the other."""
    for _, op, _ in found:
        if (calls := getattr(op, "_calls", None)) is not None:
            calls.zero_()


def with_other_values(case, found):
    cell = Call(lambda *given: [op(*given[i]) for i, (_, op, _) in enumerate(found)])
    is_sum = re.search(SUMS, case.name) is not None
    for flavour in ("given", "special", "positive", "negative"):
        draw, chosen = np.random.default_rng(0), []
        options.update(mode="pynative")
        for title, op, inputs in found:
            varied = changed(case, inputs, lambda a, f=flavour, d=draw: values_like(a, f, d))
            # At NaN, torch's own vector and scalar code give other slopes; and any of a window's
            # NaNs may be taken for its maximum.
            if title == "gradient" or re.search(WITHOUT_NAN, case.name):
                varied = map_arrays(lambda a: np.where(a != a, a.dtype.type(1), a), varied)
            chosen.append(varied if works(case, op, varied) else inputs)
        pairs = both_ways(cell, lambda c=chosen: rewound(found) or [tensors(case, v) for v in c])
        for (title, op, _), inputs, pair in zip(found, chosen, pairs, strict=True):
            how = difference(*pair, any_overflow=flavour == "special" and is_sum)
            if how and title == "gradient" and flavour != "special":
                how = difference(*pair, exact=in_float64(case, op, inputs))
            if how:
                yield f"{title}, {flavour}: {how}"


def with_changing_numbers(case, op, inputs):
    """The last input that may be a Python float is one, which changes from call to call."""
    options.update(mode="pynative")
    for place in reversed(range(1, len(inputs))):

        def given(number, place=place):
            return [*inputs[:place], number, *inputs[place + 1 :]]

        if all(works(case, op, given(number)) for number in NUMBERS):
            cell = Call(lambda values: [op(*values)])
            for number in NUMBERS:
                (pair,) = both_ways(cell, lambda n=number: [tensors(case, given(n))])
                if how := difference(*pair):
                    yield f"input {place} as {number}: {how}"
            return


def sweep(key):
    """How many forms of the record were fused, and a line for each difference."""
    case = CASES[key]
    options.update(mode="pynative", fuse="always", verify_fusion="never", strict=False)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        found = [*variants(case)]
        try:
            lines = [*with_other_values(case, found)] if found else []
            lines += with_changing_numbers(case, *found[0][1:]) if found else []
        except Exception as error:
            lines = [f"fused, it raised {error!r:.300}"]
    lines += [line.strip()[:300] for line in notices.take_summary() if "failed" in line]
    return len(found), [f"{key}: {line}" for line in lines]


def _in_a_worker(key):
    torch.set_num_threads(2)  # With one, Inductor writes other code than most programs get.
    torch.compiler.reset()
    return sweep(key)


if __name__ == "__main__":
    keys = [key for key in CASES if re.search("".join(sys.argv[1:]), key)]
    forms = faults = 0
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for key, (count, lines) in zip(keys, pool.map(_in_a_worker, keys), strict=True):
            print("\n".join(lines) or f"{key}: {count} forms agree", flush=True)
            forms, faults = forms + count, faults + bool(lines)
    print(f"{len(keys)} records in {forms} forms; {faults} with a difference")
    sys.exit(faults > 0)
