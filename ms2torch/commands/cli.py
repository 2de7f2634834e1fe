"""The `ms2torch` command."""

import importlib.metadata
import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from ms2torch.commands import launchers
from ms2torch.commands import run as running
from ms2torch.options import HELP, INFERRED, checked, options, variable
from ms2torch.release import inference

app = typer.Typer(
    help="Run unmodified MindSpore programs on PyTorch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(name: str) -> Any:
    flag = f"--{name.replace('_', '-')}"
    return typer.Option(flag, help=f"{HELP[name]} [{variable(name)}]", show_default=False)


Device = Annotated[str | None, _option("device")]
Mode = Annotated[str | None, _option("mode")]
Fuse = Annotated[str | None, _option("fuse")]
VerifyFusion = Annotated[str | None, _option("verify_fusion")]
Api = Annotated[str | None, _option("api")]
Strict = Annotated[bool, _option("strict")]
Explain = Annotated[bool, _option("explain")]
CudaGraphs = Annotated[bool, _option("cuda_graphs")]
Program = Annotated[
    list[str] | None,
    typer.Argument(metavar="SCRIPT [ARGS]...", help="A script, `-m module`, or any command."),
]

#: Everything from the program's name on is the program's.
_STOP_AT_PROGRAM = {"ignore_unknown_options": True, "allow_interspersed_args": False}


def _fail(message: object) -> NoReturn:
    print(f"ms2torch: {message}", file=sys.stderr)
    raise typer.Exit(2)


def _chosen(**given: str | bool | None) -> dict[str, str]:
    try:
        options.read_environment()
        return {
            name: checked(name, v, f"--{name.replace('_', '-')}") for name, v in given.items() if v
        }
    except ValueError as error:
        _fail(error)


def _command(program: list[str] | None, chosen: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    variables = running.environment(chosen)
    # A run that another has started may be of another project.
    variables.pop(INFERRED, None)
    try:
        words = running.command_line(program or [], variables)
        # pytest's plugin knows better which of its arguments are tests.
        if program and not variables.get(variable("api")) and "--ms2torch" not in program:
            variables[INFERRED] = inference.announce(inference.subject_of(program))
    except (running.UsageError, ValueError) as error:
        _fail(error)
    return words, variables


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ms2torch {importlib.metadata.version('ms2torch')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(context_settings=_STOP_AT_PROGRAM)
def run(
    program: Program = None,
    device: Device = None,
    mode: Mode = None,
    fuse: Fuse = None,
    verify_fusion: VerifyFusion = None,
    api: Api = None,
    strict: Strict = False,
    cuda_graphs: CudaGraphs = False,
    explain: Explain = False,
    nproc: Annotated[
        int | None, typer.Option(min=1, help="Start this many processes, as one group.")
    ] = None,
) -> None:
    """Run a program with `mindspore` resolved to ms2torch, in its subprocesses too."""
    chosen = _chosen(
        device=device,
        mode=mode,
        fuse=fuse,
        verify_fusion=verify_fusion,
        api=api,
        strict=strict,
        explain=explain,
        cuda_graphs=cuda_graphs,
    )
    words, variables = _command(program, chosen)
    words = words if nproc is None else launchers.torchrun(words, nproc)
    try:
        os.execvpe(words[0], words, variables)
    except OSError as error:
        _fail(f"cannot start {words[0]}: {error.strerror}.\n  For a shell script, use `bash`.")


@app.command(context_settings={"ignore_unknown_options": True})
def test(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="PATH... [pytest args]", help="Test files.")
    ] = None,
    device: Device = None,
    mode: Mode = None,
    fuse: Fuse = None,
    verify_fusion: VerifyFusion = None,
    api: Api = None,
    strict: Strict = False,
    cuda_graphs: CudaGraphs = False,
) -> None:
    """Run MindSpore test files with pytest.

    Besides pytest's own options it takes --report FILE, --baseline FILE, --test-timeout SECONDS
    and --nproc N.
    """
    chosen = _chosen(
        device=device,
        mode=mode,
        fuse=fuse,
        verify_fusion=verify_fusion,
        api=api,
        strict=strict,
        cuda_graphs=cuda_graphs,
    )
    words = ["-m", "pytest", "-p", "ms2torch.commands.pytest_plugin", "--ms2torch"]
    from ms2torch.commands.suite.recovery import supervise

    raise typer.Exit(supervise(*_command([*words, *(arguments or [])], chosen)))


@app.command()
def reports(
    files: Annotated[list[Path], typer.Argument(help="Reports from `ms2torch test --report`.")],
    html: Annotated[Path | None, typer.Option(help="Also write them as one page.")] = None,
) -> None:
    """Set test reports side by side, such as those of two devices."""
    from ms2torch.commands.suite import reports as suite_reports

    try:
        loaded = {str(path): suite_reports.load(path) for path in files}
        if html is not None:
            html.write_text(suite_reports.as_html(loaded), encoding="utf-8")
    except (OSError, ValueError) as error:
        _fail(error)
    print("\n".join(suite_reports.side_by_side(loaded)))


@app.command(context_settings=_STOP_AT_PROGRAM)
def compare(
    program: Program = None,
    device: Device = None,
    mode: Mode = None,
    fuse: Fuse = None,
    api: Api = None,
    strict: Strict = False,
    cuda_graphs: CudaGraphs = False,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="PYTHON|DEVICE|PRECISION|numeric",
            help="Compare with real MindSpore in that interpreter, a device, such as float16, "
            "or finite differences.",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Stop when a Cell has been called this many times.")
    ] = None,
    report: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Also write a .json or .html report.")
    ] = None,
    repro: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a script that shows the difference.")
    ] = None,
) -> None:
    """Run a program, or `pytest SELECTION`, and compare each outermost call eager and fused.

    Exit status: 0 same, 1 different, 2 nothing compared or the program failed.
    """
    from ms2torch.commands.compare.programs import compare_program, release_in

    chosen = _chosen(
        device=device, mode=mode, fuse=fuse, api=api, strict=strict, cuda_graphs=cuda_graphs
    )
    if program and (program[0] == "pytest" or ".py::" in program[0]):
        program = ["-m", "pytest", *program[program[0] == "pytest" :]]
    try:
        if not (api or options.api) and (release := release_in(against)):
            chosen["api"] = checked("api", release, f"the MindSpore of {against}")
            print(f"ms2torch: following MindSpore {release}, as {against} has.", file=sys.stderr)
    except (running.UsageError, ValueError) as error:
        _fail(error)
    words, variables = _command(program, chosen)
    try:
        status = compare_program(
            words, variables, against=against, steps=steps, reports=report, repro=repro
        )
    except (running.UsageError, OSError) as error:
        _fail(error)
    raise typer.Exit(status)


@app.command()
def check(
    path: Annotated[Path, typer.Argument(help="A file, a notebook, a folder, or a .mindir file.")],
    api: Api = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Say what in a project is unsupported or depends on the release, without running it.

    Exit status: 0 ready, 1 blocked, 2 could not check.
    """
    chosen = _chosen(api=api)
    import ms2torch.core  # noqa: F401 (it must be the first to import torch)
    from ms2torch.commands.check import models, projects
    from ms2torch.formats import sources

    try:
        report: Any = (
            models.check(path)
            if sources.is_model(path)
            else projects.check(path, chosen.get("api") or options.api)
        )
    except (OSError, ValueError) as error:
        _fail(error)
    print(report.as_json() if as_json else report)
    raise typer.Exit(report.status)


@app.command()
def port(
    path: Annotated[Path, typer.Argument(help="A file, a folder, or a .mindir file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")],
    api: Api = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write into a folder that is not empty. Edits are kept.")
    ] = False,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write this checkpoint as a state_dict."),
    ] = None,
    verify: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="Compare a few steps of this on both sides, such as 'train.py --epochs 1'. "
            "Or give a network and its inputs: 'model.Net(), floats(1, 3, 32, 32)'.",
        ),
    ] = None,
    observe: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="Run this in a copy of the project, to learn where plain torch is right.",
        ),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="MODULE.CLASS", help="Take only this, and what it needs."),
    ] = None,
) -> None:
    """Rewrite a project as PyTorch source that needs neither MindSpore nor ms2torch.

    Exit status: 0 written, 1 --verify found a difference, 2 not written or not verified.
    """
    chosen = _chosen(api=api)
    import ms2torch.core  # noqa: F401 (it must be the first to import torch)

    if importlib.util.find_spec("libcst") is None:
        _fail("port needs libcst.\n  Install it with: pip install 'ms2torch[port]'")
    from ms2torch.commands.port import command

    try:
        api = chosen.get("api") or options.api
        status = command.run(path, output, api, force, weights, verify, observe, only)
    except (ModuleNotFoundError, NotImplementedError, OSError, ValueError) as error:
        _fail(error)
    raise typer.Exit(status)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(help="Weights, a folder of them, or a .mindir file.")],
    destination: Annotated[Path, typer.Argument(help="Its suffix chooses the format.")],
    names: Annotated[
        str | None,
        typer.Option(metavar="torch|mindspore", help="Use that library's names for weights."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Replace parts of names. It may be repeated."),
    ] = None,
    like: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the names and shapes of this file's weights."),
    ] = None,
    strategy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="How a folder of ranks was cut, if it does not say."),
    ] = None,
    step: Annotated[
        str, typer.Option(metavar="EPOCH_STEP", help="Which of each rank's checkpoints to merge.")
    ] = "",
) -> None:
    """Convert weights to .ckpt, .safetensors or .pt, or a MindIR model to .onnx or .pt2.

    Exit status: 0 done, 1 written without some of the weights in --like, 2 nothing written.
    """
    import ms2torch.core  # noqa: F401 (it must be the first to import torch)
    from ms2torch.commands import convert as converting

    try:
        status = converting.convert(
            source,
            destination,
            names=names,
            rules=rename or (),
            like=like,
            strategy=strategy,
            step=step,
        )
    except (ModuleNotFoundError, NotImplementedError, OSError, ValueError) as error:
        _fail(error)
    raise typer.Exit(status)


@app.command()
def doctor(
    device: Device = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.json", help="Also keep the findings here.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(min=1, metavar="SECONDS", help="Allow more than a minute.")
    ] = None,
) -> None:
    """Say which devices and compilers are usable, and try the best device against the CPU.

    Exit status: 0 all is well, 1 a trial did not pass, 2 nothing was tried.
    """
    chosen = _chosen(device=device)
    if report is not None and report.suffix != ".json":
        _fail(f"--report takes a file that ends in .json, not {report}.")
    if report is not None and not report.parent.is_dir():
        _fail(f"there is no folder {report.parent} for the report.")
    import ms2torch.core  # noqa: F401 (it must be the first to import torch)
    from ms2torch.commands.doctor.report import SECONDS, examine

    found = examine(chosen.get("device", options.device), timeout or SECONDS)
    print(found)
    try:
        if report is not None:
            report.write_text(found.as_json(), encoding="utf-8")
    except OSError as error:
        _fail(error)
    raise typer.Exit(found.status)


@app.command()
def ops(
    name: Annotated[str | None, typer.Argument(help="One primitive, to show in full.")] = None,
) -> None:
    """List what is translated, to which torch ops, and how it differs."""
    import ms2torch.core  # noqa: F401 (it must be the first to import torch)
    from ms2torch.commands import listing

    try:
        listing.show(name)
    except LookupError as error:
        _fail(error)


def main() -> None:
    app(prog_name="ms2torch")
