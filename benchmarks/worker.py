"""One side of one workload, in a process of its own: `worker.py KIND WORKLOAD DEVICE`.

For each number that it reads, it makes that many calls and answers with a line of JSON.
"""

import importlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from inputs import Step


class Worker:
    """The driver's end. Making one makes the first call. All get our allocator settings."""

    def __init__(self, python: Sequence[str], *words: str, **variables: str) -> None:
        from ms2torch.commands.run import MALLOC_TUNABLES  # Real MindSpore runs this file too.

        self.process = subprocess.Popen(
            [*python, __file__, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "GLIBC_TUNABLES": MALLOC_TUNABLES, **variables},
        )
        self.last: dict[str, Any] = {}
        self.first_call = self.seconds(1)

    def seconds(self, calls: int) -> float:
        """The time of one call, as the mean of `calls`."""
        assert self.process.stdin is not None and self.process.stdout is not None
        print(calls, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise ChildProcessError(f"{self.process.args} ended with {self.process.wait()}")
        self.last = json.loads(answer)
        return self.last["seconds"]

    def result(self) -> np.ndarray:
        return np.array(self.last["result"])

    def close(self) -> None:
        self.process.communicate()


def on_ms2torch(*options: str) -> list[str]:
    return [sys.executable, "-m", "ms2torch", "run", "--api", "2.10", *options]


def cold(folder: Path) -> dict[str, str]:
    """Variables for an empty compile cache. torch keeps its headers with the temporary files."""
    folder.mkdir(parents=True)
    return {"TORCHINDUCTOR_CACHE_DIR": str(folder), "TMPDIR": str(folder)}


def for_mindspore() -> dict[str, str]:
    """With AVX-512, its convolutions run 70 times slower on some processors."""
    return {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def _build(kind: str, workload: str, device: str) -> Step:
    if kind in ("torch", "compiled"):
        twins = importlib.import_module("twins")
        return twins.WORKLOADS[workload](twins.Twins(device, kind == "compiled"))
    ms = importlib.import_module("mindspore")
    mode = ms.GRAPH_MODE if kind == "graph" else ms.PYNATIVE_MODE
    ms.set_context(mode=mode, device_target="CPU" if device == "cpu" else "GPU")
    return importlib.import_module("programs").WORKLOADS[workload]()


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    step = _build(*sys.argv[1:])
    for line in sys.stdin:
        calls, start = int(line), time.perf_counter()
        for _ in range(calls - 1):
            step()
        result = step().ravel()
        answer = {"seconds": (time.perf_counter() - start) / calls}
        answer |= {"peak": _megabytes("VmHWM"), "resident": _megabytes("VmRSS")}
        answer |= {"result": result[:: 1 + result.size // 64].tolist()}
        answer |= {"has_compiled": "torch._inductor.compile_fx" in sys.modules}
        del result
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
