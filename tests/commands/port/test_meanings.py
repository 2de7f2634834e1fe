"""Where plain torch would give another number with no error, and the port must not."""

import json

import numpy as np
import pytest

from ms2torch.commands.port import projects
from tests.commands.port.test_command import BLOCK
from tests.long import ported_programs
from tests.support import cli, python, write

HEAD = """
import json
import numpy as np
import mindspore as ms
from mindspore import amp, nn, ops

def show(*tensors):
    arrays = [x.asnumpy() for x in tensors]
    print(json.dumps([(str(a.dtype), a.astype("float64").ravel().tolist()) for a in arrays]))

x = ms.Tensor(np.arange(6).reshape(2, 3) / 7, ms.float32)
"""
MIXED = """
def combine(a, b):
    return a + b, a == b, ops.addmv(b, a, a[0])

class Rectify(nn.Cell):
    def __init__(self):
        super().__init__()
        self.relu = nn.ReLU()

    def construct(self, x, scale):
        return self.relu(ops.log(x - 0.5)), *combine(x, scale)

show(*Rectify()(x, ms.Tensor(1 / 7, ms.float64)))
"""
WRITES = """
def clear(row):
    row[0] = 0

class Write(nn.Cell):
    def construct(self, x, rows):
        x[rows][1] = 5
        row = x[rows]
        row[0] += 1
        clear(x[1])
        return x, row

show(*Write()(x, ms.Tensor([1, 0])), x)
"""
PRECISION = """
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense, self.norm = nn.Dense(3, 3, "ones", "zeros"), nn.BatchNorm1d(3)
        self.product, self.shift = ops.MatMul(), ms.Tensor([0.1], ms.float32)

    def construct(self, x):
        eye = ms.Tensor(np.eye(3) / 3, ms.float32)
        y = self.norm(self.dense(x))
        return self.product(y, eye), ops.exp(y) + eye[0], self.dense(x)

halved = Net().to_float(ms.float16)
halved.norm.to_float(ms.float32)
levels = [amp.auto_mixed_precision(Net(), level) for level in ("O1", "O2", "auto")]
show(*[y for net in [halved, *levels] for y in net(x)])
"""
INTEGERS = """
def rounded(x):
    steps = (x * 10).astype(ms.int32)
    return ((steps * 2)[1:].astype(ms.float32) * 3.7).sum()

show(ms.grad(rounded)(x))
"""
CONSTANT = (
    PRECISION.partition("halved =")[0]
    + """
Net.construct = lambda self, x: x + self.shift
show(Net().to_float(ms.float16)(x))
"""
)
HOOKS = """
net = nn.Dense(3, 1, "ones")
net.register_backward_hook(lambda first, second, third: (ops.ones((2, 3), ms.float32) * second[0],))
show(ms.grad(net)(x))
"""


@pytest.mark.parametrize(
    "program, api, observe",
    [
        (MIXED, "2.2", None),
        (MIXED, "2.2", "main.py"),
        (WRITES, "2.2", None),
        (WRITES, "2.10", None),
        ("ms.set_context(mode=0)" + WRITES, "2.10", None),
        (PRECISION, "2.10", None),
        (CONSTANT, "1.10", None),
        (INTEGERS, "2.10", None),
        (INTEGERS, "2.10", "main.py"),
        (HOOKS, "2.2", None),
        (HOOKS, "2.10", None),
    ],
    ids=lambda value: value if len(value or "") < 9 else "program",
)
def test_a_port_prints_what_the_original_does(tmp_path, program, api, observe):
    script = write(tmp_path / "old/main.py", HEAD + program)
    done = projects.port(script.parent, tmp_path / "new", api, False, observe)
    ported = python("-c", f"{BLOCK}import main", cwd=done.output)
    assert ported.returncode == 0, ported.stderr
    want = json.loads(cli("run", "--api", api, script).stdout)
    for (dtype, values), (own, got) in zip(want, json.loads(ported.stdout), strict=True):
        assert own == dtype
        np.testing.assert_allclose(got, values, rtol=1e-6)


@pytest.mark.parametrize("first", [0, 125, 150, 175])
def test_random_operators_and_writes_never_differ_in_silence(tmp_path, first):
    steps = [ported_programs.with_operator, ported_programs.with_write]
    found = ported_programs.verdicts(range(first, first + 25), tmp_path, steps, ["careful"])
    verdicts = [(verdict, program.source(), how) for _, verdict, program, how in found]
    assert not [row for row in verdicts if row[0] == "DIFFERS"]
    assert sum(verdict == "same" for verdict, _, _ in verdicts) >= 13
