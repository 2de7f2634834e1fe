"""Time saving and loading a checkpoint on ms2torch and on real MindSpore, in one run.

Each measurement has a process of its own, and the two sides take turns. Both load the file that
MindSpore saved, from the page cache. Memory is the growth of the peak resident size during the
call, as a multiple of the file's size. It needs Linux, for /proc.
"""

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIDES = ("mindspore", "ms2torch")


def resident(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024


def measure(side: str, action: str, path: str, format: str, megabytes: str, tensors: str) -> None:
    """Runs in the side's own interpreter."""
    ms = importlib.import_module(side)
    ms.set_context(device_target="CPU")
    save, load = ms.save_checkpoint, ms.load_checkpoint
    count = int(tensors)
    size = (int(megabytes) << 20) // 4 // count
    values = [
        ms.Parameter(ms.Tensor(np.full(size if action == "save" else 1, i, np.float32)), f"w{i}")
        for i in range(count)
    ]
    Path("/proc/self/clear_refs").write_text("5")  # This process's peak starts again from here.
    before, start = resident("VmRSS"), time.perf_counter()
    if action == "save":
        save(values, path, format=format)
    else:
        values = list(load(path, format=format).values())
        # A side that only maps the file pays for reading it here.
        total = sum(float(value.asnumpy()[::1024].max()) for value in values)
        assert total == count * (count - 1) / 2
    seconds = time.perf_counter() - start
    memory = (resident("VmHWM") - before) / os.path.getsize(path)
    print(json.dumps({"seconds": seconds, "memory": memory}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="An interpreter that has real MindSpore.")
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--tensors", type=int, default=256)
    parser.add_argument("--format", choices=("ckpt", "safetensors"), default="ckpt")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    pythons = {"mindspore": arguments.python, "ms2torch": sys.executable}
    sizes = [arguments.format, str(arguments.megabytes), str(arguments.tensors)]
    found: dict[tuple[str, str], list[dict[str, float]]] = {}
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for action in ("save", "load"):
                for side in SIDES:
                    owner = side if action == "save" else "mindspore"
                    path = os.path.join(folder, f"{owner}.{arguments.format}")
                    words = [pythons[side], __file__, "--measure", side, action, path, *sizes]
                    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True)
                    last_line = result.stdout.splitlines()[-1]
                    found.setdefault((action, side), []).append(json.loads(last_line))
    print(f"{arguments.megabytes} MiB in {arguments.tensors} tensors, as .{arguments.format}")
    for action in ("save", "load"):
        print(action)
        for side in SIDES:
            seconds = statistics.median(run["seconds"] for run in found[action, side])
            memory = max(run["memory"] for run in found[action, side])
            print(f"  {side:24} {seconds:7.3f} s   memory {memory:.2f} x the file")
        pairs = zip(*(found[action, side] for side in SIDES), strict=True)
        speeds = [theirs["seconds"] / ours["seconds"] for theirs, ours in pairs]
        spread = f"({min(speeds):.2f} to {max(speeds):.2f})"
        print(f"  {'speed against MindSpore':24} {statistics.median(speeds):7.2f} x   {spread}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main()
