"""Making a recorded call on ms2torch, and saying how the result differs."""

import random
from pathlib import Path

import numpy as np
import torch

import ms2torch as ms
from ms2torch.core.wrapping import wrap
from ms2torch.options import options
from tests.long.differential import calls

#: Relative to the largest number. MindSpore's CPU kernels for exp, tanh and erf are approximations.
TOLERANCE, HALF_TOLERANCE = 3e-4, 1e-2


def sample_path(release):
    return Path(__file__).parents[2] / "recorded" / f"differential_{release}.json.xz"


def _differs(want, got, call):
    if len(want) != len(got):
        return "count", f"{len(want)} results, ours {len(got)}"
    for place, ((dtype, shape, numbers), ours) in enumerate(zip(want, got, strict=True)):
        if shape != ours[1]:
            return "shape", f"#{place} {shape}, ours {ours[1]}"
        if dtype != ours[0]:
            return "dtype", f"#{place} {dtype} {numbers[:3]}, ours {ours[0]} {ours[2][:3]}"
        theirs, mine = np.array(numbers, float), np.array(ours[2], float)
        is_half = dtype == "float16" or "float16" in calls.title(call)
        limit = (HALF_TOLERANCE if is_half else TOLERANCE) * ("int" not in dtype)
        scale = max(np.abs(theirs[np.isfinite(theirs)]).max(initial=0), 0.1)
        wrong = np.flatnonzero(~np.isclose(mine, theirs, 0, limit * scale, equal_nan=True))[:3]
        if wrong.size:
            shown = theirs[wrong].tolist(), mine[wrong].tolist()
            return "value", f"#{place} at {wrong}: {shown[0]}, ours {shown[1]}"
    return None


def _scattered(tensor, draw):
    """The same values, with their axes in another order in memory, and perhaps with gaps."""
    order = draw.sample(range(tensor.ndim), tensor.ndim)
    values = tensor._t.permute(order).clone(memory_format=torch.contiguous_format)
    if draw.random() < 0.3:
        values = torch.stack([values, values], -1)[..., 0]
    return wrap(values.permute(np.argsort(order).tolist()))


def _between(want, got, call):
    if found := _differs(want["values"], got["values"], call):
        return found
    if want.get("gradients") and "no gradient" in got:
        return "error", f"in the gradient: {got['no gradient']}"
    if want.get("gradients") and (found := _differs(want["gradients"], got["gradients"], call)):
        return f"gradient {found[0]}", found[1]
    return None


def difference(call, api):
    """None, or the kind of difference and its details. `call` holds MindSpore's outcome."""
    options.update(api=api, mode="pynative")
    draw = random.Random(calls.title(call))
    try:
        ours = calls.outcome(ms, call)
    except Exception as error:
        return "error", f"{type(error).__name__}: {error}".splitlines()[0][:200]
    if found := _between(call, ours, call):
        return found
    try:
        strided = calls.outcome(ms, call, lambda tensor: _scattered(tensor, draw))
    except Exception as error:
        return "strided", f"{type(error).__name__}: {error}".splitlines()[0][:200]
    found = _between(ours, strided, call)
    return found and ("strided", ": ".join(found))
