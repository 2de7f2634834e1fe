"""Run MindSpore's own libraries, each in an environment of its own.

    python -m tests.long libraries FOLDER [NAME ...]

Each run_NAME.py begins with one or more blocks of commands, which install a library and run the
script. A block's packages and checkouts go into FOLDER, on top of this environment, and are kept
for the next run.
"""

import argparse
import ast
import hashlib
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = {path.stem.removeprefix("run_"): path for path in sorted(HERE.glob("run_*.py"))}


def blocks_of(script):
    """Their commands, without the optional arguments."""
    text = ast.get_docstring(ast.parse(script.read_bytes()))
    for block in re.findall(r"(?:^    \S.*\n)+", text + "\n", re.MULTILINE):
        yield [
            shlex.split(re.sub(r" \[.*", "", line), comments=True) for line in block.splitlines()
        ]


def environment(folder, installs):
    """A Python that has these packages, and sees ours behind them."""
    home = folder / hashlib.sha256(repr(installs).encode()).hexdigest()[:12]
    python = home / "bin" / "python"
    if not (home / "ready").exists():
        venv.create(home, clear=True)
        own = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
        (own / "outer.pth").write_text(
            f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
        )
        for words in installs:
            subprocess.run([python, "-m", *words, "--quiet", "--no-compile"], check=True)
        (home / "ready").touch()
    return python


def passes(script, commands, folder, extra):
    python = environment(folder, [words for words in commands if words[0] == "pip"])
    for words in commands:
        if words[0] == "git" and not (folder / words[-1].rpartition("/")[2]).exists():
            subprocess.run([*words, "--depth", "1"], check=True, cwd=folder)
    *_, run = commands
    run = [script if word.endswith(script.name) else word for word in run]
    return subprocess.run([python, "-m", *run, *extra], check=False, cwd=folder).returncode == 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCRIPTS))
    parser.add_argument(
        "--pass", dest="extra", nargs=argparse.REMAINDER, default=[], help="to each script"
    )
    given, failed = parser.parse_args(), []
    if unknown := set(given.names) - set(SCRIPTS):
        parser.error(f"there is no script for {', '.join(sorted(unknown))}")
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in given.names or SCRIPTS:
        for commands in blocks_of(SCRIPTS[name]):
            print(f"== {name}: {shlex.join(commands[0])}", flush=True)
            if not passes(SCRIPTS[name], commands, given.folder.resolve(), given.extra):
                failed.append(name)
    print(f"failed: {', '.join(failed)}" if failed else "all agree")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
