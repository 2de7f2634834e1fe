"""`ms2torch port` as a command: what it writes, marks and refuses, and its proof."""

import codecs
import importlib
import subprocess
import sys

import pytest
import torch

from ms2torch.commands.port import projects
from ms2torch.commands.port.helpers.support import MODULE
from tests.support import cli, python, write

BLOCK = "import sys; sys.modules.update(dict.fromkeys(['mindspore', 'ms2torch', 'ops_map']))\n"
MODEL = '''
    """A small network."""
    import mindspore.nn as nn
    from mindspore.ops import operations as P


    class Net(nn.Cell):
        def __init__(self, classes=3):
            super().__init__()
            # The stem, größer than most.
            self.conv = nn.Conv2d(1, 4, 3, pad_mode="valid")
            self.bn = nn.BatchNorm2d(4, momentum=0.99)
            self.mean = P.ReduceMean(keep_dims=False)
            self.head = nn.Dense(4, classes)

        def construct(self, x):
            x = self.bn(self.conv(x))  # No activation.
            return self.head(self.mean(x, (2, 3)))
'''
SCRIPT = """
    import mindspore as ms
    from src.model import Net

    def data():
        return ms.nn.DenseQuant(2, 2)
"""
CALL = "src.model.Net(), floats(2, 1, 6, 6)"


@pytest.fixture
def project(tmp_path):
    write(tmp_path / "old/src/model.py", MODEL)
    write(tmp_path / "old/train.py", SCRIPT)
    write(tmp_path / "old/notes.txt", "kept\n")
    return tmp_path / "old"


def port(source, name="new", force=False):
    return projects.port(source, source.parent / name, "2.10", force)


def loaded(folder, name):
    """A module of a port, with helpers that are its own."""
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(folder))
        for key in [key for key in sys.modules if key.partition(".")[0] in (name, MODULE)]:
            del sys.modules[key]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_model_reads_as_pytorch_and_keeps_its_comments(project):
    run = "import mindspore as ms, src.model\nsrc.model.Net()(ms.ops.ones((2, 1, 6, 6)))"
    write(project / "run.py", run)
    done = projects.port(project, project.parent / "new", "2.10", False, "run.py")
    text = (done.output / "src/model.py").read_text()
    for line in (
        "class Net(nn.Module):",
        "# The stem, größer than most.",
        "self.bn = nn.BatchNorm2d(4, momentum=0.01).eval()",
        "def forward(self, x):",
        "x = self.bn(self.conv(x))  # No activation.",
        "return self.head(x.mean((2, 3)))",
    ):
        assert line in text
    assert "mindspore" not in text
    unused = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F401,F821"]
    assert subprocess.run([*unused, project.parent / "new/src"]).returncode == 0


def test_the_source_is_kept_and_two_ports_are_the_same(project):
    before = contents(project)
    first = contents(port(project).output)
    assert cli("port", project, "-o", project.parent / "again", "--api", "2.10").returncode == 0
    assert contents(project.parent / "again") == first
    assert contents(project) == before
    assert first.keys() >= before.keys()


def test_what_is_not_translated_is_marked_and_raises_only_when_reached(project):
    done = port(project)
    [(advice, places)] = done.marks.items()
    assert "DenseQuant" in advice
    line = (done.output / "train.py").read_text().splitlines()[int(places[0].split(":")[1]) - 1]
    assert "DenseQuant is not translated" in line
    ended = python("-c", f"{BLOCK}import train; print('loaded'); train.data()", cwd=done.output)
    assert ended.stdout == "loaded\n"
    assert "NotImplementedError" in ended.stderr


def test_an_argument_with_no_translation_is_not_dropped(tmp_path):
    source = "from mindspore import nn\nlayer = nn.Conv2d(1, 2, 3, data_format='NHWC')\n"
    done = port(write(tmp_path / "old/a.py", source).parent)
    assert [places for text, places in done.marks.items() if "Conv2d" in text]


def test_the_bare_package_as_a_value_is_marked(tmp_path):
    source = "import mindspore as ms\ndef f(name):\n    return ms.Tensor(1, getattr(ms, name))\n"
    assert len(port(write(tmp_path / "old/a.py", source).parent).marks) == 1


def test_a_mark_inside_an_f_string_parses(tmp_path):
    source = 'import mindspore as ms\ndef f():\n    print(f"{ms.nn.ActQuant()}")\n'
    done = port(write(tmp_path / "old/a.py", source).parent)
    assert (done.changed, len(done.marks)) == (1, 1)


def test_nothing_is_run_and_a_broken_file_is_copied(project):
    write(project / "trap.py", f"import mindspore\nopen({str(project / 'ran')!r}, 'w')\n")
    write(project / "broken.py", "import mindspore\nprint 'hello'\n")
    done = port(project)
    assert not (project / "ran").exists()
    assert "broken.py: it does not parse" in str(done)
    assert (done.output / "broken.py").read_bytes() == (project / "broken.py").read_bytes()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
    ],
    ids=["bom", "crlf", "latin-1"],
)
def test_a_file_is_written_as_it_was_saved(project, saved):
    clean = (port(project).output / "src/model.py").read_text()
    file = project / "src/model.py"
    file.write_bytes(saved(file.read_text()))
    assert (port(project, "other").output / "src/model.py").read_bytes() == saved(clean)


def test_output_folders_that_are_refused(project):
    kept = write(project.parent / "new/mine.txt", "mine")
    with pytest.raises(ValueError, match="not empty"):
        port(project)
    with pytest.raises(ValueError, match="lie in one another"):
        port(project, "old/inside", force=True)
    port(project, force=True)
    assert kept.read_text() == "mine"


def test_a_folder_with_no_mindspore_is_an_error(tmp_path):
    ended = cli("port", write(tmp_path / "old/a.py", "x = 1\n").parent, "-o", tmp_path / "new")
    assert ended.returncode == 2
    assert "no MindSpore code" in ended.stderr
    assert not (tmp_path / "new").exists()


def test_the_error_names_a_file_that_hid_its_mindspore_by_not_parsing(tmp_path):
    broken = write(tmp_path / "old/a.py", "x = 1\nimport mindspore as\n")
    ended = cli("port", broken.parent, "-o", tmp_path / "new")
    assert ended.returncode == 2
    assert "a.py:2: " in ended.stderr


def test_weights_load_strictly_and_the_port_compiles_whole(project):
    save = "import mindspore as ms, src.model; ms.save_checkpoint(src.model.Net(), '../net.ckpt')"
    assert cli("run", sys.executable, "-Bc", save, cwd=project).returncode == 0
    ended = cli("port", "old", "-o", "new", "--weights", "net.ckpt", cwd=project.parent)
    assert ended.returncode == 0, ended.stderr
    assert "bn.running_var" in torch.load(project.parent / "new/net.pt")
    use = (
        "import torch, src.model; net = src.model.Net().eval()\n"
        "net.load_state_dict(torch.load('net.pt'), strict=True)\n"
        "print(torch.compile(net, fullgraph=True, backend='eager')(torch.ones(2, 1, 6, 6)).shape)"
    )
    assert python("-c", BLOCK + use, cwd=project.parent / "new").stdout == "torch.Size([2, 3])\n"


def test_verify_compares_outputs_and_gradients(project):
    ended = cli("port", project, "-o", project.parent / "new", "--verify", CALL)
    assert ended.returncode == 0, ended.stderr
    assert "agrees in 1 outputs and 6 gradients" in ended.stdout


def test_verify_reports_a_port_that_differs(project):
    file = project / "src/model.py"
    sly = "self.mean(x, (2, 3)) * len(type(self).__base__.__name__)"
    file.write_text(file.read_text().replace("self.mean(x, (2, 3))", sly))
    ended = cli("port", project, "-o", project.parent / "new", "--verify", CALL)
    assert ended.returncode == 1
    assert "The port differs" in ended.stdout
    assert "output 0" in ended.stdout
