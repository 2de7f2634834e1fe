"""What `compare` costs a training step, in time and memory, beside the same step run eagerly."""

import argparse
import sys

from inputs import TITLES
from turns import report, take_turns
from worker import Worker, on_ms2torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="*", default=["lenet", "resnet_training"])
    compare = [sys.executable, "-m", "ms2torch", "compare", "--api", "2.10"]
    for workload in parser.parse_args().workloads:
        sides = {"run": on_ms2torch(), "compare": compare}
        workers = {
            name: Worker(python, "pynative", workload, "cpu") for name, python in sides.items()
        }
        times = take_turns(workers, 11)
        notes = {name: f"peak {worker.last['peak']:.0f} MiB" for name, worker in workers.items()}
        report(TITLES[workload], times, [("time against the run's", "run", "compare")], notes)
        for worker in workers.values():
            worker.close()


if __name__ == "__main__":
    main()
