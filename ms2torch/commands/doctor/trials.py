"""`python -m ...trials DEVICE FILE`: each sample on the device, against eager execution on the CPU.

This is a process of its own, which may crash or hang. Each trial adds a line to the file.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ms2torch.commands.doctor import samples
from ms2torch.core import notices
from ms2torch.core.hardware import launching
from ms2torch.core.wrapping import tensors_in
from ms2torch.options import options

STEP = "fused training step"
#: As a share of a result's largest element, by the bytes in a float.
_TOLERANCE = {2: 4e-3, 4: 1e-4, 8: 1e-4}


def _results(run: Callable[[], Any], **chosen: object) -> list[np.ndarray]:
    options.update(**chosen)
    return [tensor.asnumpy().copy() for tensor in tensors_in(run())]


def _difference(got: list[np.ndarray], want: list[np.ndarray]) -> str:
    if [(a.shape, a.dtype) for a in got] != [(a.shape, a.dtype) for a in want]:
        return "the results have other shapes or dtypes than the CPU's"
    for ours, theirs in zip(got, want, strict=True):
        error = np.abs(ours.astype(float) - theirs).max() / max(np.abs(theirs).max(), 1e-6)
        if not error <= (_TOLERANCE[ours.itemsize] if ours.dtype.kind == "f" else 0):
            return f"a result is off by {error:.1e} of its size"
    return ""


def _family(name: str, device: str) -> tuple[str, str]:
    run = partial(samples.with_gradients, samples.FAMILIES[name])
    want = _results(run, device="cpu", mode="pynative")
    got = _results(
        run, device=device, mode="graph" if device == "cpu" else "pynative", fuse="never"
    )
    difference = _difference(got, want)
    return "wrong" if difference else "ok", difference


def _step(device: str) -> tuple[str, str]:
    want = _results(samples.training()[1], device="cpu", mode="pynative")
    step, run = samples.training()
    got = _results(run, device=device, mode="graph", fuse="always")
    if difference := _difference(got, want):
        return "wrong", difference
    for root in step._roots_.values():
        if reason := root.not_fused_for or (root.split_by and root.split_by.words):
            return "unfused", reason
    return "ok", ""


def main(device: str, path: Path) -> None:
    options.update(api="2.10", strict=False)
    launching.forbid_tf32()
    launching.force_blocking()
    trials = {name: partial(_family, name) for name in samples.FAMILIES} | {STEP: _step}
    for name, trial in trials.items():
        began = time.perf_counter()
        try:
            outcome, detail = trial(device)
        except Exception as error:
            outcome, detail = "failed", f"{type(error).__name__}: {error}".partition("\n")[0]
        entry = {"name": name, "outcome": outcome, "detail": detail}
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(entry | {"seconds": round(time.perf_counter() - began, 2)}), file=file)
    notices.take_summary()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
