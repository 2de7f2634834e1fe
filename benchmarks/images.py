"""Time an image pipeline on ms2torch and on real MindSpore, in one run.

JPEG files of 500 by 375 pixels are decoded, cropped at random to 224, flipped, normalised and
batched, with one worker for each core. Each measurement has a process of its own, and the two sides
take turns. Memory is the peak proportional set size of the process and its workers, so it needs
Linux.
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


def megabytes(pid: int) -> float:
    own = int(re.findall(r"Pss:\s*(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text())[0])
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listing in lists for child in listing.read_text().split()]
    return own / 1024 + sum(map(megabytes, children))


def measure(side: str, folder: str) -> None:
    """Runs in the side's own interpreter."""
    ds, vision = (importlib.import_module(f"{side}.dataset{part}") for part in ("", ".vision"))
    workers = len(os.sched_getaffinity(0))
    steps = [
        vision.Decode(),
        vision.RandomResizedCrop(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize([124, 116, 104], [58, 57, 57]),
        vision.HWC2CHW(),
    ]
    images = ds.ImageFolderDataset(folder, num_parallel_workers=workers)
    batches = images.map(steps, "image", num_parallel_workers=workers).batch(32)
    count, peak, start = 0, 0.0, time.perf_counter()
    for number, (batch, _) in enumerate(batches.create_tuple_iterator(num_epochs=1)):
        count += batch.shape[0]
        if number % 16 == 8:
            peak = max(peak, megabytes(os.getpid()))
    print(json.dumps({"rate": count / (time.perf_counter() - start), "memory": peak}))


def make_images(folder: Path, count: int) -> str:
    from PIL import Image

    (folder / "class").mkdir(parents=True)
    chance = np.random.RandomState(0)
    for i in range(count):
        path = folder / f"class/{i}.jpg"
        if i < 50:
            coarse = Image.fromarray(chance.randint(0, 256, (75, 100, 3), np.uint8))
            coarse.resize((500, 375)).save(path, quality=90)
        else:
            path.hardlink_to(folder / f"class/{i % 50}.jpg")
    return str(folder)


def run(python: str, side: str, folder: str) -> dict[str, float]:
    words = [python, __file__, "--measure", side, folder]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="An interpreter that has real MindSpore.")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    pythons = dict(zip(SIDES, (arguments.python, sys.executable), strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (make_images(Path(scratch, str(n)), n * arguments.images) for n in (1, 10))
        rounds = [{s: run(pythons[s], s, small) for s in SIDES} for _ in range(arguments.rounds)]
        tenfold = run(sys.executable, "ms2torch", large)
    for side in SIDES:
        rate = statistics.median(found[side]["rate"] for found in rounds)
        memory = max(found[side]["memory"] for found in rounds)
        print(f"{side:26} {rate:6.0f} images/s   {memory:5.0f} MiB")
    print(f"{'ms2torch, ten times as many':26} {tenfold['rate']:6.0f} images/s", end="   ")
    print(f"{tenfold['memory']:5.0f} MiB")
    speeds = [found["ms2torch"]["rate"] / found["mindspore"]["rate"] for found in rounds]
    spread = f"({min(speeds):.2f} to {max(speeds):.2f})"
    print(f"{'speed against MindSpore':26} {statistics.median(speeds):6.2f} x {spread}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main()
