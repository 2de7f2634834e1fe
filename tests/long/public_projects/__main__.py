"""Train public 2.x projects for three steps, on ms2torch and on real MindSpore.

    python -m tests.long public-projects PYTHON_WITH_MINDSPORE KIND FOLDER VARIANT [VARIANT ...]

KIND       FOLDER                                  VARIANT
detector   mindspore-lab/mindyolo                  yolov4/yolov4.yaml
physics    SciAI, of mindspore-ai/mindscience      pinn_helmholtz
language   the parent of mindone 0.5.0's package   llama
gan        mindspore-courses/MindSpore-GAN         wgan_gp, with MNIST's files in data/MNIST

The losses must agree within 0.2%. Both Pythons need the project's own requirements.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

STEPS = Path(__file__).with_name("steps.py")


def losses(*command):
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=folder)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-1500:]}")
    return np.array(json.loads(done.stdout.rpartition("\nlosses ")[2].splitlines()[0]))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python")
    parser.add_argument("kind", choices=["detector", "physics", "language", "gan"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="+")
    given, failed = parser.parse_args(), 0
    for variant in given.variants:
        program = STEPS, given.kind, given.folder.resolve(), variant
        try:
            theirs = losses(given.python, *program)
            ours = losses(sys.executable, "-m", "ms2torch", "run", *program)
            np.testing.assert_allclose(ours, theirs, 2e-3, equal_nan=False)
            print(f"ok {variant}: {ours.round(5)}, off by {abs(ours / theirs - 1).max():.1e}")
        except (RuntimeError, AssertionError) as error:
            failed += 1
            print(f"FAILED {variant}: {error}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
