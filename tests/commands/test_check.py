import json
import runpy

import pytest

from ms2torch.commands.check.projects import check
from ms2torch.options import options
from tests.support import cli, f32, write

MODEL = """
    import mindspore as ms
    import mindspore.ops.operations as P
    from mindspore import nn, context
    from mindspore.ops import TBERegOp

    context.set_context(precompile_only=True, colour=1)
    try:
        from mindspore import absent
    except ImportError:
        pass

    class Net(nn.Cell):
        def __init__(self):
            self.a, self.b = P.Gathr(), nn.ReLU(slope=2)
            self.c = TBERegOp("Add")

        def construct(self, x, flag=False):
            count = x.shape[0]
            if count > 1 or flag or x is None:
                x = x.max(1)
            if self.b(x).sum() > 0:
                return x.asnumpy()

    raise SystemExit("it was run")
    """


def test_each_kind_of_finding_has_its_line(tmp_path):
    report = check(write(tmp_path / "model.py", MODEL))
    assert [(found.kind, found.line) for found in report.findings] == [
        ("ignored", 6),
        ("keyword", 6),
        ("optional", 8),
        ("unsupported", 14),
        ("keyword", 14),
        ("refused", 15),
        ("release", 20),
        ("break", 21),
        ("break", 22),
    ]
    assert "mindspore.ops.operations.Gathr is unsupported. The nearest name is Gather." in str(
        report
    )
    assert report.status == 1


@pytest.mark.parametrize(
    "source, requirements, api",
    [
        ("import mindspore.dataset.vision.c_transforms", "", "1.7"),
        ("from mindspore import mint, ms_function", "", "2.5"),
        ("import mindspore", "numpy\r\nmindspore-gpu==1.8.1\r\n", "1.8"),
        ("import mindspore", "", "2.10"),
    ],
)
def test_the_release_is_inferred_and_goes_into_the_command(tmp_path, source, requirements, api):
    write(tmp_path / "my project/src/net.py", source)
    script = write(tmp_path / "my project/train.py", "import src.net")
    write(tmp_path / "my project/requirements.txt", requirements)
    report = check(tmp_path / "my project")
    assert (report.status, report.command) == (0, f"ms2torch run --api {api} '{script}'")


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf#\r\nimport mindspore.absent\r\n",
        "# coding: gbk\nimport mindspore.absent  # 中文\n".encode("gbk"),
    ],
)
def test_source_is_read_as_python_reads_it(tmp_path, data):
    (tmp_path / "a.py").write_bytes(data)
    assert [(found.kind, found.line) for found in check(tmp_path).findings] == [("unsupported", 2)]


def test_broken_files_are_reported_and_virtual_environments_skipped(tmp_path):
    write(tmp_path / "a.py", "print 'old'")
    write(tmp_path / "b.ipynb", "{")
    write(tmp_path / "c.py", "import mindspore")
    write(tmp_path / "env/pyvenv.cfg", "")
    write(tmp_path / "env/lib/d.py", "import mindspore.absent")
    report = check(tmp_path)
    assert [found.kind for found in report.findings] == ["unreadable"] * 2
    assert (report.status, report.files) == (0, 1)


def test_a_notebooks_cells_share_their_imports(tmp_path):
    texts = [
        "!pip install mindspore\nimport mindspore as ms",
        "%%bash\nls -l",
        "%time 1\nms.absent",
    ]
    cells = [{"cell_type": "code", "source": text.splitlines(True)} for text in texts]
    done = cli("check", "--json", write(tmp_path / "a.ipynb", json.dumps({"cells": cells})))
    report = json.loads(done.stdout)
    assert (done.returncode, report["version"], report["verdict"]) == (1, 1, "blocked")
    assert [(found["cell"], found["line"]) for found in report["findings"]] == [(3, 2)]


def test_nothing_to_check_is_status_2(tmp_path):
    report = check(write(tmp_path / "a.py", "import numpy"))
    assert (report.status, str(report)) == (2, "Could not check: no MindSpore code was found.")
    done = cli("check", tmp_path / "absent")
    assert done.returncode == 2 and "there is no file or folder" in done.stderr


def test_a_deep_import_that_comes_first_leaves_the_top_names_whole(tmp_path):
    source = "import mindspore.common.dtype\nfrom mindspore import load_checkpoint, export"
    done = cli("check", write(tmp_path / "a.py", source))
    assert done.returncode == 0, done.stdout


STEP = """
    import numpy as np
    from ms2torch import Parameter, Tensor, experimental, nn, ops

    @ops.constexpr
    def ramp(count):
        return Tensor(np.arange(count))

    class Step(nn.Cell):
        def __init__(self):
            super().__init__()
            self.optimizer = nn.SGD([Parameter(ops.ones(2), "w")])
            self.grouped = experimental.optim.SGD([Parameter(ops.ones(2), "v")], 0.1)
            self.scheduler = experimental.optim.lr_scheduler.StepLR(self.grouped, 1)

        def construct(self, x):
            overflow, grads = x.sum() > 9, (x,)
            {}
            return x
    """


@pytest.mark.parametrize(
    "line, splits",
    [
        ("if not overflow: self.optimizer(grads)", False),
        ("x = x * ramp(2) * float(x.shape[0])", False),
        ("if x.ndim > 1: raise ValueError(f'not {x}')", False),
        ("if not overflow: ops.neg(x)", True),
        ("x = x * float(x.sum())", True),
        ("print(f'{x}')", True),
        ("x = x * Tensor(np.arange(2))", True),
        ("x = ops.unique(x)[0]", True),
        ("self.scheduler.step()", False),
        ("self.scheduler.step(2)", True),
    ],
)
def test_a_break_is_predicted(tmp_path, line, splits):
    path = write(tmp_path / "step.py", STEP.format(line))
    options.update(mode="graph", fuse="never")
    step = runpy.run_path(path)["Step"]()
    step(f32([1, 2]))
    assert any(root.split_by is not None for root in step._roots_.values()) == splits
    write(path, STEP.format(line).replace("ms2torch", "mindspore"))
    assert [found.line for found in check(path).findings if found.kind == "break"] == [17] * splits


def test_an_import_is_harmless_and_each_use_is_listed(tmp_path):
    source = """
        from mindspore.rewrite import Node, NodeType, SymbolTree
        from mindspore.rewrite.api import absent
        SymbolTree.create(Node)
        """
    found = check(write(tmp_path / "a.py", source)).findings
    assert [(f.line, f.message.split()[0].rpartition(".")[2]) for f in found] == [
        (2, "absent"),
        (3, "SymbolTree"),
        (3, "Node"),
    ]


def test_imports_are_followed_into_installed_libraries(tmp_path, monkeypatch):
    site = tmp_path / "site"
    write(site / "zoo/__init__.py", "raise SystemExit('it was run')")
    write(site / "zoo/nets/__init__.py", "from . import small")
    write(site / "zoo/nets/small.py", "from ..parts import tree\nimport mindspore.absent")
    write(site / "zoo/parts.py", "import mindspore as ms\ndef tree(): ms.SymbolTree()")
    write(site / "zoo/unused.py", "import mindspore.missing")
    monkeypatch.syspath_prepend(site)
    report = check(write(tmp_path / "project/train.py", "import zoo.nets"))
    assert [(f.kind, f.file, f.line) for f in report.findings] == [
        ("unsupported", str(site / "zoo/nets/small.py"), 2),
        ("library", str(site / "zoo/parts.py"), 2),
    ]
    assert report.status == 1
