"""All that a real GPU should be asked, in ten minutes on 16 cores, with no package registry.

    python -m tests.long gpu gpu.json [--seeds FOLDER] [--upstream FILE ...]
    python -m tests.long gpu gpu.json --table

The tests run side by side, and then the benchmarks alone. Whatever has not ended when its share of
the time is up is stopped, and reported as far as it came.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from tests.support import ROOT, variables

#: The share of the time that the tests get, and the seconds that a stopped job has to report.
TESTS_SHARE, GRACE = 0.6, 12
GENERAL = [f"tests/{name}" for name in ("nn", "functions", "mint", "core", "autodiff", "capture")]
#: These start several processes, and NCCL needs a GPU for each.
GENERAL += [f"--ignore=tests/nn/test_{name}.py" for name in ("collectives", "communication")]


def run(words, seconds):
    """Whether it ended in time, and the end of what it printed."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            cwd=ROOT,
            env=variables(TORCHINDUCTOR_COMPILE_THREADS="1"),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        has_ended = True
        for limit, stop in ((seconds - GRACE, signal.SIGINT), (GRACE, signal.SIGKILL)):
            try:
                process.wait(max(limit, 0))
                break
            except subprocess.TimeoutExpired:
                has_ended = False
                os.killpg(process.pid, stop)
        process.wait()
        log.seek(0)
        return has_ended, log.read().decode(errors="replace")[-2000:]


def tested(words, seconds):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.xml")
        words = [*words, "-q", "-p", "no:cacheprovider", f"--junitxml={path}"]
        has_ended, printed = run(words, seconds)
        cases = ElementTree.parse(path).findall(".//testcase[@name]") if path.exists() else []
    failed = {
        f"{case.get('classname')}::{case.get('name')}": fault.get("message", "")[:300]
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    skipped = sum(case.find("skipped") is not None for case in cases)
    return {
        "passed": len(cases) - len(failed) - skipped,
        "failed": failed,
        "skipped": skipped,
        "finished": has_ended and bool(cases),
        "seconds": round(time.monotonic() - began),
        "printed": "" if has_ended and cases else printed,
    }


def reported(words, option, seconds):
    """What a command writes as JSON, or else why it did not."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        _, printed = run([*words, option, path], seconds)
        return json.loads(path.read_bytes()) if path.exists() else {"printed": printed}


def jobs(given):
    def workers(sixteenths):
        return ["-n", max(os.cpu_count() * sixteenths // 16, 1)]

    suite = ["-m", "ms2torch", "test", "--api", "1.3", "--device", given.device]
    ours = ["-m", "pytest", "--device", given.device]
    found = {
        "op records, eager and captured": [*ours, "tests/ops", "-k", "not test_fused", *workers(3)],
        "op records, fused": [*ours, "tests/ops", "-k", "test_fused", "--all-fused", *workers(7)],
        "layers, functions, gradients and capture": [*ours, *GENERAL, *workers(3)],
        "devices and launches": [*ours, "tests/accelerators", *workers(1)],
    }
    for fuse in ("never", "always") if given.seeds else ():
        # Without --strict, a graph that could not be fused would pass unfused.
        found[f"seeds, --fuse {fuse}"] = [*suite, "--strict", "--fuse", fuse, given.seeds.resolve()]
    if given.upstream:
        files = [path.resolve() for path in given.upstream]
        found["MindSpore's GPU operator tests"] = [*suite, "--fuse", "never", *files, *workers(2)]
    return found


def measure(given):
    end = time.monotonic() + given.minutes * 60 - 10
    seconds = (end - time.monotonic()) * TESTS_SHARE
    doctor = ["-m", "ms2torch", "doctor", "--device", given.device, "--timeout", seconds * 0.8]
    with ThreadPoolExecutor(16) as pool:
        examined = pool.submit(reported, doctor, "--report", seconds)
        started = {name: pool.submit(tested, words, seconds) for name, words in jobs(given).items()}
    results = {"version": 1, "doctor": examined.result(), "benchmarks": {}}
    results["tests"] = {name: job.result() for name, job in started.items()}
    given.report.write_text(json.dumps(results, indent=1))
    timing = ["benchmarks/run.py", "--device", given.device, "--rounds", "7", "--at-once"]
    timing += ["--sizes", given.sizes, *given.benchmark_options]
    results["benchmarks"] = reported(timing, "--json", end - time.monotonic())
    given.report.write_text(json.dumps(results, indent=1))


def table(results):
    doctor, timed = results["doctor"], results["benchmarks"]
    names = {d["detail"] for d in doctor.get("devices", ()) if d["name"] == doctor["device"]}
    versions = ", ".join(f"{name} {v}" for name, v in doctor.get("versions", {}).items())
    lines = [
        f"On {', '.join(names) or 'an unknown device'}, with {versions or 'unknown versions'}."
    ]
    lines += ["", "| tests | passed | failed | skipped | ran to the end |", "|---|---|---|---|---|"]
    for name, job in results["tests"].items():
        cells = (
            job["passed"],
            len(job["failed"]),
            job["skipped"],
            "yes" if job["finished"] else "no",
        )
        lines.append(f"| {name} | {' | '.join(map(str, cells))} |")
    labels = ("eager against PyTorch", "fused against torch.compile", "CUDA graphs against fused")
    lines += ["", f"| speed | {' | '.join(labels)} |", "|---|---|---|---|"]
    for name, title in timed.get("titles", {}).items():
        ratios = timed["ratios"].get(name, {})
        cells = [f"{ratios[label]:.2f}" if label in ratios else "not run" for label in labels]
        lines.append(f"| {title} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options go to benchmarks/run.py.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("report", type=Path)
    parser.add_argument("--table", action="store_true", help="Only print the report, as Markdown.")
    parser.add_argument("--seeds", type=Path, help="A folder of MindSpore's test files.")
    parser.add_argument(
        "--upstream", type=Path, nargs="+", help="tests/st/ops/gpu of v1.3.0, or files in it."
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--sizes", default="gpu", choices=("cpu", "gpu"))
    parser.add_argument("--minutes", type=float, default=10)
    given, given.benchmark_options = parser.parse_known_args()
    for path in filter(None, [given.report.parent, given.seeds, *(given.upstream or ())]):
        if not path.exists():
            parser.error(f"{path} does not exist")
    if not given.table:
        measure(given)
    print(table(json.loads(given.report.read_bytes())))


if __name__ == "__main__":
    main()
