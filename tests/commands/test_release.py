import json

import pytest

from ms2torch.release import inference, names
from tests.support import cli, python, write

OLD = "from mindspore.dataset.vision import c_transforms\n"
PLAIN = "import mindspore as ms\n"
SHOW = "print(ms.__version__)\n"


def project(folder, files):
    for name, text in {"README.md": "", "train.py": PLAIN, **files}.items():
        write(folder / name, text)
    return folder / "train.py"


def header(year):
    return f"# Copyright {year} Someone\n# Licensed under version 2.0\n{PLAIN}"


@pytest.mark.parametrize(
    "files, api",
    [
        ({}, "2.10"),
        ({"src/data.py": OLD}, "1.7"),
        ({"train.py": "from mindspore.nn.loss.loss import _Loss"}, "1.3"),
        (
            {"train.py": "from mindspore._checkparam import (\n    Rel,\n    Validator as V)"},
            "1.10",
        ),
        ({"train.py": f"{PLAIN}# ms.ops.TensorAdd\n'''ms.ops.GatherV2'''"}, "2.10"),
        ({"train.py": f"{OLD}from mindspore import mint"}, "2.7"),
        ({"train.py": f"{PLAIN}ms.ops.argmax(f(dim=1), axis=1)"}, "1.10"),
        ({"train.py": f"{PLAIN}ms.ops.argmax(f(axis=1), dim=1)"}, "2.10"),
        ({"train.py": header(2020)}, "1.3"),
        ({"train.py": header("2020-2022"), "eval.py": header(2021)}, "1.8"),
        ({"train.py": header(2021) + "ms.nn.Dropout(p=0.5)"}, "2.0"),
        ({"train.py": f'"""Created on 2024/3/1."""\n{PLAIN}'}, "2.3"),
        ({"train.py": header(2018)}, "2.10"),
        ({"train.py": f"{PLAIN}# Copyright 2021"}, "2.10"),
        ({"a.py": header(2021), "b.py": f"{PLAIN}ms.jit", "c.py": f"{PLAIN}ms.nn"}, "2.10"),
        ({"README.md": "| MindSpore Version | 1.5.0 |", "train.py": header(2022)}, "1.5"),
        ({"README.md": "Needs [MindSpore](https://example.org) v1.10."}, "1.10"),
        ({"README_CN.md": "MindSpore版本为2.2.14"}, "2.2"),
        ({"README.md": "MindSpore 1.1", "train.py": f"{PLAIN}ms.mint"}, "2.10"),
        ({"README.md": "MindSpore 1.5 or later", "train.py": header(2022)}, "1.8"),
        ({"README.md": "MindSpore: 97.5% on 2.3 GB"}, "2.10"),
        ({"requirements.txt": "\ufeffmindspore_gpu == 1.8.1\r\n", "a.py": header(2024)}, "1.8"),
        ({"requirements.txt": "# mindspore==1.5\nmindspore-hub==1.6\n"}, "2.10"),
        ({"requirements.txt": "mindspore>=1.6"}, "1.6"),
        ({"requirements.txt": "mindspore>=2.0"}, "2.10"),
        ({"requirements.txt": "mindspore<2.0"}, "1.10"),
        ({"setup.py": "setup(install_requires=['mindspore>=2.1,<2.3'])"}, "2.2"),
        ({"environment.yml": "- mindspore=1.1.1"}, "1.3"),
        ({"pyproject.toml": "[tool.ms2torch]\napi = '2.2'", "setup.cfg": "mindspore==1.8"}, "2.2"),
        ({"env/pyvenv.cfg": "", "env/a.py": OLD, ".cache/a.py": OLD}, "2.10"),
    ],
)
def test_the_evidence_is_weighed(tmp_path, files, api):
    script = project(tmp_path, files)
    assert inference.infer(script).api == inference.infer(tmp_path).api == api


def test_a_notebook_states_its_release(tmp_path):
    cells = [{"cell_type": "code", "source": ["!pip install mindspore==2.2.14\n", PLAIN]}]
    assert inference.infer(write(tmp_path / "a.ipynb", json.dumps({"cells": cells}))).api == "2.2"


def test_the_project_is_found_from_a_script_deep_inside_and_ends_at_its_repository(tmp_path):
    write(tmp_path / "requirements.txt", "mindspore==2.5")
    project(tmp_path / "repo", {"src/data.py": OLD, ".git/HEAD": ""})
    assert inference.infer(write(tmp_path / "repo/tools/more/run.py", PLAIN)).api == "1.7"


def test_scripts_in_a_home_folder_are_projects_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "old.py", OLD)
    assert inference.infer(write(tmp_path / "new.py", PLAIN)).api == "2.10"
    assert inference.infer(write(tmp_path / "user.py", "import old")).api == "1.7"


def test_the_table_has_the_releases_of_names_and_keywords():
    assert names.span_of("mindspore.mint").first == (2, 3)
    assert names.span_of("mindspore.nn.Dropout(p").first == (2, 0)
    assert names.span_of("mindspore._checkparam.Validator").last == (1, 10)
    assert names.span_of("mindspore.float32") is None


def test_a_run_says_its_release_once_and_its_processes_agree(tmp_path):
    write(tmp_path / "other/child.py", f"import ms2torch\nms2torch.install()\n{PLAIN}{SHOW}")
    start = "import subprocess\nsubprocess.run(['python', '../other/child.py'])\n"
    script = project(tmp_path / "p", {"train.py": header(2021) + start + SHOW})
    done = cli("run", "train.py", cwd=script.parent)
    assert done.stdout.split() == ["1.3.0", "1.3.0"]
    line = "following MindSpore 1.3, since its newest file header is from 2021 (--api chooses)."
    assert done.stderr == f"ms2torch: {line}\n"


def test_the_option_overrides_the_setting_and_a_bad_setting_is_named(tmp_path):
    files = {"pyproject.toml": "[tool.ms2torch]\napi = 2.10", "train.py": PLAIN + SHOW}
    script = project(tmp_path, files)
    assert cli("run", "--api", "1.9", script).stdout == "1.9.0\n"
    done = cli("run", script)
    assert done.returncode == 2 and "pyproject.toml" in done.stderr and "a string" in done.stderr


def test_install_and_test_infer_it_too(tmp_path):
    start = "import ms2torch\nms2torch.install()\nprint(ms2torch.__version__)"
    check = f"{PLAIN}def test_it():\n    assert ms.__version__ == '1.5.0'"
    script = project(tmp_path, {"README": "MindSpore 1.5", "train.py": start, "test_a.py": check})
    assert python(script).stdout == "1.5.0\n"
    done = cli("test", "-q", tmp_path / "test_a.py")
    assert done.returncode == 0 and done.stderr.count("following MindSpore 1.5") == 1
