"""Running a library's own scripts, through ms2torch and under real MindSpore."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np


class Checkout:
    """A checkout named on the command line, a scratch folder, and what has differed so far."""

    def __init__(self, description, release, models):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("checkout", type=Path)
        parser.add_argument("models", nargs="*", help=f"some of {', '.join(models)}")
        parser.add_argument("--against", metavar="PYTHON", help="one that has real MindSpore")
        options = parser.parse_args()
        self.root, self.models = options.checkout.resolve(), options.models or list(models)
        # A few steps do not repay capture, which a jit_level asks for at once.
        ours = [sys.executable, "-m", "ms2torch", "run", "--api", release, "--mode", "pynative"]
        self.sides = {"ours": ours}
        self.sides |= {"real": [options.against]} if options.against else {}
        self._folder = tempfile.TemporaryDirectory()
        self.scratch, self.failures = Path(self._folder.name), []

    def run(self, side, script, *arguments, folder=None):
        """What it prints. Its home is the scratch folder, where it finds its weights."""
        environment = os.environ | {"HOME": str(self.scratch)}
        if side == "real":  # With these, the other Python would import ms2torch too.
            ours = ("MS2TORCH", "PYTHONPATH")
            environment = {k: v for k, v in environment.items() if not k.startswith(ours)}
        done = subprocess.run(
            [*self.sides[side], str(self.root / script), *map(str, arguments)],
            cwd=folder or self.scratch,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{script} failed ({side}):\n{done.stdout[-5000:]}")
        return done.stdout

    def compare(self, title, measure, limit=1e-3):
        """`measure(side)` gives numbers. The error is a share of the norm of MindSpore's."""
        ours, *real = (np.asarray(measure(side), float) for side in self.sides)
        is_right, verdict = ours.size and np.isfinite(ours).all(), "not compared"
        if real:
            error = np.linalg.norm(ours - real[0]) / (np.linalg.norm(real[0]) or 1)
            is_right, verdict = is_right and error < limit, f"error {error:.1e}"
        print(f"{title}: {ours.size} numbers, such as {ours[:3]}, {verdict}", flush=True)
        self.failures += [] if is_right else [title]

    def check(self, one_model):
        for model in self.models:
            try:
                one_model(self, model)
            except RuntimeError as error:
                print(f"{model}: {error}", flush=True)
                self.failures.append(model)
        sys.exit(f"These differ or fail: {self.failures}" if self.failures else 0)


def change_of_weights(before, after):
    """Between two checkpoints, as one vector. Running statistics would outweigh the gradients."""
    old, new = (ms.load_checkpoint(str(path)) for path in (before, after))
    names = [name for name in sorted(old) if name in new and not re.search(r"^ema\.|moving_", name)]
    return np.concatenate([(new[name].asnumpy() - old[name].asnumpy()).ravel() for name in names])
