"""`ms2torch compare`: running a program, and gathering what its processes found.

This does not import torch.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ms2torch.commands.comparing.findings import Comparison
from ms2torch.commands.run import COMPARE_VARIABLE, NO_TF32, UsageError

_OURS = ("cpu", "cuda", "npu", "float16", "bfloat16", "float32", "float64")


def _check_reports(reports: list[Path]) -> None:
    for path in reports:
        if path.suffix.lower() not in (".json", ".html"):
            raise UsageError(f"--report takes a .json or an .html file, not {path}.")
        if not path.parent.is_dir():
            raise UsageError(f"there is no folder {path.parent} for the report.")


def _interpreter(against: str) -> str:
    found = shutil.which(against)
    if found is None:
        raise UsageError(
            f"--against {against} is no interpreter, device or precision.\n"
            f"  Name a python that has MindSpore, or one of: {', '.join(_OURS)}."
        )
    return os.path.abspath(found)


def _watch(words: list[str], variables: dict[str, str], settings: dict[str, object]) -> Comparison:
    comparison = Comparison()
    with tempfile.TemporaryDirectory() as folder:
        settings = settings | {"folder": folder}
        process = subprocess.Popen(words, env=variables | {COMPARE_VARIABLE: json.dumps(settings)})
        try:
            status = process.wait()
        except KeyboardInterrupt:  # The program has had it too. What it found is still shown.
            status = process.wait()
        for path in sorted(Path(folder).glob("*.json")):
            comparison.join(Comparison.load(path))
        if status and not Path(folder, "stopped").exists():
            comparison.failure = (
                f"The program failed with status {status}, so the comparison is incomplete."
            )
    return comparison


def compare_program(
    words: list[str],
    variables: dict[str, str],
    *,
    against: str | None = None,
    steps: int | None = None,
    reports: list[Path] | None = None,
    repro: Path | None = None,
) -> int:
    reports = reports or []
    _check_reports(reports)
    variables = variables | NO_TF32
    wants_layers = any(path.suffix.lower() == ".html" for path in reports)
    if against is None or against.partition(":")[0] in _OURS:
        folder = repro and str(repro.absolute())
        settings = {"against": against, "steps": steps, "layers": wants_layers, "repro": folder}
        comparison = _watch(words, variables, dict(settings))
    elif repro is not None:
        raise UsageError("--repro cannot store a Cell in a form that real MindSpore opens.")
    else:
        python = _interpreter(against)
        import ms2torch.core  # noqa: F401 (it must be the first to import torch)
        from ms2torch.commands.comparing.with_mindspore import compare_with_mindspore

        comparison = compare_with_mindspore(python, words, variables, steps, wants_layers)
    print(comparison)
    for path in reports:
        comparison.save(path)
    return comparison.status
