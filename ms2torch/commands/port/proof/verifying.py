"""`--verify`: the original on ms2torch against the port on torch alone."""

import ast
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ms2torch.capture.agreement import Scale, judge, noise_floor
from ms2torch.commands.port import files
from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.helpers import packaging
from ms2torch.commands.port.helpers.support import Support, words_of
from ms2torch.commands.port.projects import Port
from ms2torch.commands.port.proof import proving
from ms2torch.commands.port.specializing import Specializer

_SHOWN = 5


class Verdict(NamedTuple):
    same: bool
    text: str
    #: The weights that both sides had, under the port's keys.
    state: dict[str, torch.Tensor]


def check_expression(source: str) -> None:
    try:
        body = ast.parse(source).body
    except SyntaxError as error:
        raise ValueError(f"--verify is not Python: {error.msg}.") from None
    if not body or not isinstance(body[-1], ast.Expr):
        raise ValueError(
            "--verify must end in the network and its inputs.\n"
            "  Such as: model.Net(), floats(1, 3, 32, 32)"
        )


def _modules(source: str, folder: Path) -> list[str]:
    """The project's modules that the expression names without importing them."""
    names = {dotted(node) for node in ast.walk(ast.parse(source))} - {""}
    paths = {name: folder.joinpath(*name.split(".")) for name in sorted(names)}
    return [
        name for name, path in paths.items() if path.with_suffix(".py").is_file() or path.is_dir()
    ]


def _side(title: str, job: dict[str, Any], folder: Path) -> dict[str, Any]:
    torch.save(job, folder / "job")
    words = [
        sys.executable,
        "-B",
        "-c",
        "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')",
    ]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("MS2TORCH_")}
    ended = subprocess.run(
        [*words, proving.__file__, folder / "job"],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if ended.returncode or not Path(job["result"]).exists():
        cause = "\n".join(ended.stderr.strip().splitlines()[-12:])
        raise ValueError(f"--verify: {title} did not run.\n{cause}")
    return torch.load(job["result"])


def verify(done: Port, source: str, weights: Path | None) -> Verdict:
    major, minor = done.api.split(".")[:2]
    specializer = Specializer((int(major), int(minor)))
    support = Support(specializer.is_old, casts_operations=False)
    preamble = "import mindspore as ms; from mindspore import Tensor\n"
    ported = files.port(
        files.read((preamble + source).encode()),
        done.project,
        specializer,
        support,
        "_verifying",
        {},
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "_verifying").mkdir()
        words = words_of(ast.parse(source))
        for file, text in packaging.files_of(support, ported.needs, words).items():
            (folder / "_verifying" / file).write_text(text, encoding="utf-8")
        paths = {"original": done.root.resolve(), "port": done.output.resolve()}
        if done.is_package:  # The port goes by the source's name, whatever its folder's is.
            for side, path in paths.items():
                (folder / side).mkdir()
                (folder / side / done.root.resolve().name).symlink_to(
                    path, target_is_directory=True
                )
            paths = {side: folder / side for side in paths}
        job = {"modules": _modules(source, paths["original"]), "api": done.api}
        first = {
            "source": preamble + source,
            "path": [str(paths["original"])],
            "result": str(folder / "first"),
        }
        original = _side(
            "the original", {**job, **first, "weights": weights and str(weights.resolve())}, folder
        )
        second = {
            "source": ported.data.decode(),
            "path": [str(paths["port"]), name],
            "result": str(folder / "second"),
        }
        port = _side("the port", {**job, **second, "original": first["result"]}, folder)
    return _judged(original, port)


def _judged(original: dict[str, Any], port: dict[str, Any]) -> Verdict:
    counts = [len(side["outputs"]) for side in (original, port)]
    if not counts[0]:
        raise ValueError("--verify: the network returned no Tensor.")
    if counts[0] != counts[1]:
        return Verdict(
            False, f"The port differs: it has {counts[1]} outputs, not {counts[0]}.", port["state"]
        )
    pairs = enumerate(zip(original["outputs"], port["outputs"], strict=True))
    found = {f"output {i}": judge(a, b) for i, (a, b) in pairs}
    scale = Scale(floor=noise_floor(list(original["gradients"].values())))
    for label, gradient in original["gradients"].items():
        other = port["gradients"][label].reshape(gradient.shape)
        found[f"gradient of {label}"] = judge(gradient, other, scale)
    faults = [
        f"  {label}: {j.note or f'error {j.error:.1e}'}" for label, j in found.items() if not j.same
    ]
    totals = counts[0], len(original["gradients"])
    what = f"{totals[0]} outputs and {totals[1]} gradients"
    if faults:
        outputs = sum(line.startswith("  output") for line in faults)
        gradients = f"{len(faults) - outputs} of {totals[1]} gradients"
        head = f"The port differs in {outputs} of {totals[0]} outputs and {gradients}:"
        return Verdict(False, "\n".join([head, *faults[:_SHOWN]]), port["state"])
    worst = max(judgement.error for judgement in found.values())
    return Verdict(
        True, f"The port agrees in {what}. The largest error is {worst:.1e}.", port["state"]
    )
