"""Take two training steps in thirty projects drawn from `official/` of mindspore-ai/models.

    python -m tests.long official-models CHECKOUT [-k NAME] [--logs FOLDER]

CHECKOUT is at commit eab643f. Each project's train.py runs under `ms2torch run` with no option, on
random data, with its sizes made small. Its losses and weights must stay finite. Besides the `test`
extra the projects need easydict, gensim, librosa, matplotlib, pandas, plyfile, pycocotools,
soundfile, tqdm, six, a NumPy before 2.4, and the package of SeanNaren/deepspeech.pytorch.
"""

import argparse
import json
import os
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.long.official_models.projects import PROJECTS
from tests.support import cli

SEED = 20
SCRIPTS = ("train.py", "run_pretrain.py", "train_and_eval.py")
#: The value of a setting: in YAML, with the lines that continue it, or in Python.
IN_YAML = r"(?m)^( *{}:).*(\n *(- |\[|\]).*)*"
IN_PYTHON = r"""(["']{0}["']:|\b{0}=)(\(.*?\)|[^,\n])+"""


def drawn(official):
    scripts = [path.relative_to(official) for name in SCRIPTS for path in official.rglob(name)]
    inner = {"src", "modelarts", "golden_stick", "scripts", "infer", "lite"}
    folders = sorted({path.parent.as_posix() for path in scripts if not inner & set(path.parts)})
    random.Random(SEED).shuffle(folders)
    return folders[:30]


def change_settings(path, changes):
    text, pattern = path.read_text(), IN_YAML if path.suffix == ".yaml" else IN_PYTHON
    for name, value in (change.split(": ", 1) for change in changes):
        text, count = re.subn(pattern.format(name), rf"\1 {value}", text)
        assert count, f"{path.name} has no setting {name}"
    path.write_text(text)


def prepare(name, official, scratch):
    """Fills `project` and `data` in the scratch folder, and gives the command."""
    project, folder, data = PROJECTS[name], scratch / "project", scratch / "data"
    shutil.copytree(official / name, folder)
    data.mkdir()
    os.chdir(data)
    project.data()
    if project.settings:
        changes = [change.replace("DATA", str(data)) for change in project.changes]
        change_settings(folder / project.settings, changes)
    return ["train.py", *(word.replace("DATA", str(data)) for word in project.arguments.split())]


def check(name, official, scratch, logs):
    words = prepare(name, official, scratch)
    path = [str(Path(__file__).with_name("watcher")), *filter(None, [os.getenv("PYTHONPATH")])]
    variables = {"DEVICE_ID": "0", "PYTHONPATH": os.pathsep.join(path)}
    done = cli("run", *words, cwd=scratch / "project", **variables)
    if logs:
        (logs / f"{Path(name).name}.log").write_text(done.stdout + done.stderr)
    line = re.search(r"(?m)^STEPS (.*)", done.stdout)
    assert line, done.stderr[-1500:]
    found = json.loads(line[1])
    losses = ", ".join(" to ".join(f"{loss:.4g}" for loss in run) for run in found["losses"])
    result = f"loss {losses}; {found['moved']} of {found['weights']} weights moved"
    assert found["finite"] and np.isfinite(np.hstack(found["losses"])).all(), result
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("-k", default="", help="A pattern for the projects' names.")
    parser.add_argument("--logs", type=lambda text: Path(text).absolute(), help="Keep each output.")
    given, failed = parser.parse_args(), 0
    official = given.checkout.absolute() / "official"
    for name in filter(re.compile(given.k).search, drawn(official)):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                result = check(name, official, Path(scratch), given.logs)
            except AssertionError as error:
                failed, result = failed + 1, f"FAILED\n{error}"
        print(f"{name}: {result}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
