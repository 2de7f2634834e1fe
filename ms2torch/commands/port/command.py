"""The steps of `ms2torch port`, and its exit status."""

from pathlib import Path

from ms2torch.commands import convert
from ms2torch.commands.port import projects
from ms2torch.commands.port.graphs import porting as graphs
from ms2torch.commands.port.proof import training, verifying
from ms2torch.commands.port.weights import by_source, stray_names
from ms2torch.formats import sources, torch_files


def run(
    source: Path,
    output: Path,
    api: str | None,
    force: bool,
    weights: Path | None,
    verify: str | None,
    observe: str | None,
    only: str | None,
) -> int:
    if sources.is_model(source):
        if weights or verify or observe or only:
            raise ValueError(
                "a MindIR file takes none of --weights, --verify, --observe and --only."
            )
        return graphs.port(source, output, force)
    root = source if source.is_dir() else source.parent
    command, verify = (verify, None) if training.is_command(verify or "", root) else (None, verify)
    if verify is not None:
        verifying.check_expression(verify)
    stored = None if weights is None else convert.read(weights)
    done = projects.port(source, output, api, force, observe, only)
    print(done, flush=True)
    verdict = None if verify is None else verifying.verify(done, verify, weights)
    if weights is not None and stored is not None:
        state, left = by_source(stored, done.project) if verdict is None else (verdict.state, [])
        path = output / f"{weights.stem}.pt"
        torch_files.write(path, dict(state))
        print(f"Wrote {len(state)} weights to {path}.")
        if verdict is None:
            stray = stray_names(stored, done.project)
            print(
                f"{len(stray)} names, such as {stray[0]!r}, start with no attribute of a Cell."
                if stray
                else "They are named after the checkpoint's names.",
                "If they do not load, add --verify, which takes the keys from the built network.",
            )
        if left:
            print(f"Left out {len(left)} that belong to training, such as {left[0]!r}.")
    if command is not None:
        verdict = training.verify(done, command)
    if verdict is not None:
        print(verdict.text)
        done.write_summary(f"`--verify` was given `{command or verify}`.\n\n{verdict.text}")
    return int(verdict is not None and not verdict.same)
