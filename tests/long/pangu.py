"""The v1.3.0 zoo's PanGu-alpha, made small, on several ranks against one process.

    python -m tests.long pangu CHECKOUT

Its own `train.py` runs unmodified. A script round it sets a seed, and prints each step's loss and
the gradients' global norm, which PanGu adds up over the ranks itself.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ms2torch.mindrecord import FileWriter
from tests.support import variables

SMALL = (
    "--run_type train --mode self_define --seq_length 16 --vocab_size 64 --embedding_size 32 "
    "--num_layers 2 --num_heads 4 --sink_size 1 --warmup_step 1 --start_lr 1e-2 --data_url data"
)
#: The loss scale starts at 2^32, and halves until the gradients fit.
STEPS, BATCH = 28, 4
SCRIPT = """
import runpy, sys
import mindspore as ms
sys.path.insert(0, sys.argv.pop(1))
from src import utils

ms.set_seed(1)
plain = utils.GlobalNorm.construct

def told(self, gradients):
    norm = plain(self, gradients)
    if ms.communication.get_rank() == 0:
        print("norm", norm.asnumpy(), flush=True)
    return norm

utils.GlobalNorm.construct = told
runpy.run_path(sys.path[0] + "/train.py", run_name="__main__")
"""


def trained(project, folder, ranks, mp=1, stages=1):
    """Each step's loss, and its global norm."""
    micro = 2 if stages > 1 else 1
    each = BATCH * mp * stages // ranks // micro
    options = f"--op_level_model_parallel_num {mp} --stage_num {stages} --micro_size {micro}"
    words = ["run", "--api", "1.3", "--device", "cpu", "--mode", "pynative", "--nproc", str(ranks)]
    words += ["script.py", project, *f"{SMALL} {options} --per_batch_size {each}".split()]
    done = subprocess.run(
        [sys.executable, "-m", "ms2torch", *words],
        cwd=folder,
        env=variables(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    patterns = r"output is \[?([^\],]+)", r"norm \[([^\]]+)"
    return np.array([re.findall(pattern, done.stdout) for pattern in patterns], float)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    project = parser.parse_args().checkout.resolve() / "model_zoo/official/nlp/pangu_alpha"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.py").write_text(SCRIPT)
        Path(folder, "data").mkdir()
        writer = FileWriter(f"{folder}/data/words")
        writer.add_schema({"input_ids": {"type": "int32", "shape": [-1]}})
        rows = np.random.RandomState(0).randint(5, 20, (STEPS * BATCH, 17), np.int32)
        writer.write_raw_data([{"input_ids": row} for row in rows])
        writer.commit()
        wanted = trained(project, folder, 1)
        for ranks in (2, 4):
            found = trained(project, folder, ranks, mp=2)
            steps = np.isfinite(wanted[1])
            errors = np.abs(found / wanted - 1)[:, steps].max(1)
            print(
                f"{ranks} ranks, {steps.sum()} updates: the loss falls from {found[0, 0]:.3f} to "
                f"{found[0, -1]:.3f}; it is off by {errors[0]:.0e} and the norm by {errors[1]:.0e}"
            )
            assert (np.isfinite(found[1]) == steps).all() and steps.any() and errors.max() < 2e-3
        found = trained(project, folder, 4, mp=2, stages=2)
        print(f"2 stages of 2 ranks: the loss falls from {found[0, 0]:.3f} to {found[0, -1]:.3f}")
        assert found[0, -1] < 0.9 * found[0, 0]


if __name__ == "__main__":
    main()
