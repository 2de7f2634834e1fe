"""Start-up, the compile cache, deep networks and long runs, each as a ratio in one run."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from inputs import TITLES
from turns import report, take_turns
from worker import Worker, cold, on_ms2torch

_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
_FUSED = on_ms2torch("--device", "cpu", "--fuse", "always", "--strict")


def imports() -> None:
    """Both sides read bytecode, as after an install. A first round, not counted, writes it."""
    sides = {"mindspore": on_ms2torch(), "torch": [sys.executable]}
    times: dict[str, list[float]] = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        for _ in range(16):
            for name, python in sides.items():
                command = [*python, "-c", _IMPORT.format(name)]
                times[name].append(float(subprocess.check_output(command, env=variables)))
    counted = {name: found[1:] for name, found in times.items()}
    report("Importing", counted, [("time against torch's", "torch", "mindspore")])


def cache() -> None:
    with tempfile.TemporaryDirectory() as folder:
        times, variables = [], cold(Path(folder, "cache"))
        for _ in range(2):
            worker = Worker(_FUSED, "graph", "resnet_training", "cpu", **variables)
            times.append(worker.first_call)
            worker.close()
    first, second = times
    print(f"First fused ResNet-18 step: {first:.1f} s cold, {second:.1f} s warm")


def depth() -> None:
    python = on_ms2torch("--device", "cpu", "--fuse", "never", "--strict")
    workers = {name: Worker(python, "graph", name, "cpu") for name in ("shallow", "deep")}
    times = take_turns(workers, 11, same_work=False)
    notes = {name: f"capture {worker.first_call:.2f} s" for name, worker in workers.items()}
    report("Training 20 and 200 layers", times, [("step time", "shallow", "deep")], notes)
    print(
        f"  {'capture time':28} {workers['deep'].first_call / workers['shallow'].first_call:8.2f} x"
    )
    for worker in workers.values():
        worker.close()


def memory() -> None:
    for kind in ("pynative", "graph"):
        worker, sizes = Worker(_FUSED, kind, "lenet", "cpu"), []
        for calls in (500, 9500):
            worker.seconds(calls)
            sizes.append(f"{worker.last['resident']:.0f} MiB")
        worker.close()
        print(f"LeNet in {kind} mode after 500 and 10,000 steps: {' and '.join(sizes)}")


def blocks() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sides = {"fused": (_FUSED, "graph"), "torch.compile": ([sys.executable], "compiled")}
        workers = {
            name: Worker(*side, "deep_transformer", "cpu", **cold(Path(folder, name)))
            for name, side in sides.items()
        }
        notes = {name: f"first call {worker.first_call:.1f} s" for name, worker in workers.items()}
        ratios = [("fused against torch.compile", *sides)]
        report("Training a transformer of 24 layers", take_turns(workers, 11), ratios, notes)
        for worker in workers.values():
            worker.close()


def start() -> None:
    """The first three steps in graph mode with no option, each time in a new process."""
    titles = dict(list(TITLES.items())[:6])
    titles |= {"mobilenet": "MobileNetV3 with mindcv's AdamW"} if find_spec("mindcv") else {}
    for workload, title in titles.items():
        times: dict[str, list[float]] = {"graph": [], "pynative": []}
        for mode in [*times] * 5:
            worker = Worker(on_ms2torch("--device", "cpu"), mode, workload, "cpu")
            times[mode].append(worker.first_call + 2 * worker.seconds(2))
            worker.close()
        report(title, times, [("graph mode against PyNative", "graph", "pynative")])


def main() -> None:
    parts = {part.__name__: part for part in (imports, start, cache, depth, blocks, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=list(parts), choices=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
