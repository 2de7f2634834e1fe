"""Running a project's command for a few steps, in a copy that takes whatever it writes."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ms2torch.commands import run
from ms2torch.commands.check.sources import files_in

#: A larger file is data, and is linked.
_COPIED_BYTES = 1 << 20
STEPS = 3


def mirror(root: Path, copy: Path) -> None:
    for path in files_in(root, follows_links=True):
        twin = copy / path.relative_to(root)
        twin.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and path.stat().st_size <= _COPIED_BYTES:
            shutil.copy(path, twin)
        else:
            twin.symlink_to(path.resolve())


def finish(option: str, title: str, words: list[str], folder: Path, variables: Any) -> None:
    ended = subprocess.run(
        words,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if ended.returncode:
        cause = "\n".join(ended.stdout.strip().splitlines()[-16:])
        raise ValueError(f"{option}: {title} did not run.\n{cause}")


def command_line(option: str, command: str, folder: Path, variables: Any) -> list[str]:
    words = shlex.split(command)
    is_script = bool(words) and (folder / words[0]).is_file()
    try:
        return run.command_line(
            [str(folder / words[0]), *words[1:]] if is_script else words, variables
        )
    except run.UsageError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{option}: {cause}\n  It is run from the project's folder.") from None


def run_original(option: str, command: str, folder: Path, api: str, job: dict[str, Any]) -> None:
    variables = run.environment({"api": api, "mode": "pynative", "fuse": "never"})
    variables[run.PORT_VARIABLE] = json.dumps({**job, "steps": STEPS})
    finish(
        option, "the original", command_line(option, command, folder, variables), folder, variables
    )
