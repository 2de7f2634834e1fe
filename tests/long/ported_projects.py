"""Port whole projects with no hand edit, and prove each over three steps of its training.

    python -m tests.long ported-projects zoo|official|yolo CHECKOUT [-k NAME] [--keep FOLDER]

The projects, their data and what they need are those of `zoo`, `official-models` and
`libraries/run_mindyolo.py`. The ported LeNet must also have no mark, and reach 93% on real digits
with torch alone.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

import ms2torch
from tests.long import zoo
from tests.long.official_models import __main__ as official
from tests.support import cli


def accuracy_of_lenet(scratch, words):
    def run(*words):
        block = "import sys; sys.modules.update(mindspore=None, ms2torch=None, ops_map=None)"
        start = f"{block}; import runpy; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
        line = [sys.executable, "-c", start, *map(str, words)]
        return subprocess.check_output(line, cwd=scratch / "port", text=True)

    run(*words)
    log = run(
        "eval.py", "--data_path", scratch / "data", "--ckpt_path", "checkpoint_lenet-20_125.ckpt"
    )
    return float(re.search(r"'Accuracy': (?:np.float64\()?([\d.]+)", log)[1])


def prepare_yolo(checkout, scratch):
    ms2torch.install(api="2.5")
    sys.path[:0] = [str(Path(__file__).with_name("libraries")), str(checkout)]
    import run_mindyolo as yolo
    from mindyolo.utils.config import load_config

    shutil.copytree(checkout, scratch / "project")
    yolo.write_data(scratch / "data")
    published = load_config(str(checkout / "configs" / yolo.RECIPES["yolov8"]))[0]
    recipe = yolo.made_small(published, scratch / "data") | {"epochs": 3, "ms_amp_level": "O0"}
    (scratch / "data/net.yaml").write_text(yaml.safe_dump(recipe))
    return ["train.py", "-c", str(scratch / "data/net.yaml"), "--device_target", "CPU"]


def check(name, checkout, scratch):
    if name in zoo.PROJECTS:
        (scratch / "data").mkdir()
        words, options = zoo.prepare(name, checkout, scratch), ["--api", "1.3"]
    elif name == "yolov8n":
        words, options = prepare_yolo(checkout, scratch), ["--api", "2.5"]
    else:
        words, options = official.prepare(name, checkout / "official", scratch), []
    if name == "cv/CTPN":  # It refuses a machine with fewer than four cores.
        script = scratch / "project/train.py"
        script.write_text(
            f"import multiprocessing as m; m.cpu_count = lambda: 4\n{script.read_text()}"
        )
    (scratch / "command").write_text(command := shlex.join(words))
    options += ["--verify", command]
    variables = {"DEVICE_ID": "0", "PYTHONPATH": os.getenv("PYTHONPATH")}
    done = cli("port", "project", "-o", "port", *options, cwd=scratch, **variables)
    (scratch / "log").write_text(done.stdout + done.stderr)
    marks, _, verdict = done.stdout.rpartition("places are marked.\n")
    assert done.returncode == 0, verdict + done.stderr[-800:]
    result = f"{marks.split()[-1]} marks. {verdict.strip()}"
    if name == "lenet":
        accuracy = accuracy_of_lenet(scratch, words)
        assert result.startswith("0 marks") and accuracy >= 0.93, (result, accuracy)
        result += f" Accuracy {accuracy}."
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", choices=["zoo", "official", "yolo"])
    parser.add_argument("checkout", type=lambda text: Path(text).absolute())
    parser.add_argument("-k", default="", help="A pattern for the projects' names.")
    parser.add_argument("--keep", type=lambda text: Path(text).absolute(), help="Keep each port.")
    given, failed = parser.parse_args(), 0
    known = {"zoo": zoo.PROJECTS, "yolo": ["yolov8n"]}
    names = known.get(given.projects) or official.drawn(given.checkout / "official")
    for name in filter(re.compile(given.k).search, names):
        with tempfile.TemporaryDirectory() as folder:
            scratch = (given.keep or Path(folder)) / Path(name).name
            scratch.mkdir(parents=True)
            try:
                result = check(name, given.checkout, scratch)
            except AssertionError as error:
                failed, result = failed + 1, f"FAILED\n{error}"
        print(f"{name}: {result}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
