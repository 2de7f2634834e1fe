"""`ms2torch compare`: running a program, and gathering what its processes found.

This does not import torch.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ms2torch.commands.compare.findings import Comparison
from ms2torch.commands.run import COMPARE_VARIABLE, NO_TF32, UsageError

_OURS = ("cpu", "cuda", "npu", "float16", "bfloat16", "float32", "float64", "numeric")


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


def failure(start: str, status: int, folder: Path) -> str:
    """With the program's own error, if one of its processes has left that in `folder`."""
    error = folder / "error"
    cause = f"\n  {error.read_text(encoding='utf-8')}" if error.exists() else ""
    return f"{start} with status {status}, so the comparison is incomplete.{cause}"


def release_in(against: str | None) -> str | None:
    """The release of the MindSpore in that interpreter, if `against` names one that has it."""
    if against is None or against.partition(":")[0] in _OURS:
        return None
    command = [_interpreter(against), "-c", "import mindspore; print(mindspore.__version__)"]
    answer = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"(?m)^[12]\.\d+", answer)
    return found[-1] if found else None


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
            comparison.failure = failure("The program failed", status, Path(folder))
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
    if against == "numeric" and repro is not None:
        raise UsageError("--repro is not for --against numeric, which names the Cell.")
    if against is None or against.partition(":")[0] in _OURS:
        folder = repro and str(repro.absolute())
        settings = {"against": against, "steps": steps, "layers": wants_layers, "repro": folder}
        comparison = _watch(words, variables, dict(settings))
    elif repro is not None:
        raise UsageError("--repro cannot store a Cell in a form that real MindSpore opens.")
    else:
        python = _interpreter(against)
        import ms2torch.core  # noqa: F401 (it must be the first to import torch)
        from ms2torch.commands.compare.with_mindspore import compare_with_mindspore

        comparison = compare_with_mindspore(python, words, variables, steps, wants_layers)
    print(comparison)
    for path in reports:
        comparison.save(path)
    return comparison.status
