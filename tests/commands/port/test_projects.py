"""Whole projects: their data, loops and gradients, the proof over training, and nothing lost."""

import json

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.commands.port import projects
from ms2torch.commands.port.proof import training
from tests.commands.port.test_command import BLOCK, MODEL, loaded
from tests.support import cli, python, write

NETWORK = """
    from mindspore import nn

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(3, 4, 3)
            self.bn2d = nn.BatchNorm2d(4)
            self.drop = nn.Dropout(0.5)
            self.head = nn.Dense(4, 2)

        def construct(self, x):
            x = self.drop(self.bn2d(self.conv(x)))
            return self.head(x.mean((2, 3)))
"""
DATA = """
    import numpy as np
    import mindspore as ms
    import mindspore.dataset.vision.c_transforms as vision
    from mindspore.dataset import NumpySlicesDataset
    from mindspore.dataset.transforms.c_transforms import TypeCast

    def batches():
        images = np.random.randint(0, 256, (16, 9, 9, 3)).astype(np.uint8)
        rows = NumpySlicesDataset((images, np.arange(16, dtype=np.int) % 2), ["image", "label"])
        steps = [vision.RandomCrop(8, 1), vision.Resize(6), vision.Rescale(1 / 255, 0)]
        rows = rows.map([*steps, vision.HWC2CHW()], "image").map(TypeCast(ms.int32), "label")
        return rows.batch(4)
"""
BY_MODEL = """
    import mindspore as ms
    from mindspore import nn
    from mindspore.train.callback import LossMonitor, ModelCheckpoint
    from data import batches
    from network import Net

    net = Net()
    loss = nn.SoftmaxCrossEntropyWithLogits(True, "mean")
    model = ms.Model(net, loss, nn.Adam(net.trainable_params(), 0.1), {"acc"})
    model.train(2, batches(), [LossMonitor(), ModelCheckpoint("net", ".")], False)
    print(ms.load_param_into_net(Net(), ms.load_checkpoint("net-2_4.ckpt")), model.eval(batches()))
"""
#: The network is called for its loss, and then again for its gradient.
BY_HAND = """
    from mindspore import nn, ops
    from data import batches
    from network import Net

    halve = ops.MultitypeFuncGraph("halve")

    @halve.register("Number", "Tensor")
    def _halve(share, gradient):
        return gradient * share

    class Step(nn.TrainOneStepCell):
        def construct(self, x, y):
            loss = self.network(x, y)
            grads = self.grad(self.network, self.weights)(x, y, ops.OnesLike()(loss)[None])
            self.optimizer(ops.HyperMap()(ops.partial(halve, 0.5), grads))
            return loss

    net = nn.WithLossCell(Net(), nn.SoftmaxCrossEntropyWithLogits(True, "mean"))
    step = Step(net, nn.Momentum(net.trainable_params(), 0.1, 0.9)).set_train()
    for row in batches():
        step(*row)
"""


def ported(tmp_path, script, data=DATA):
    for name, text in (("network", NETWORK), ("data", data), ("train", script)):
        write(tmp_path / f"old/{name}.py", text)
    return projects.port(tmp_path / "old", tmp_path / "new", "1.3", False)


IN_HALF = BY_MODEL.replace('{"acc"}', '{"acc"}, amp_level="O2", loss_scale_manager=None')


@pytest.mark.parametrize("script", [BY_MODEL, BY_HAND, IN_HALF], ids=["model", "by hand", "half"])
def test_a_port_trains_as_the_original_does(tmp_path, script):
    done = ported(tmp_path, script)
    verdict = training.verify(done, "train.py")
    assert not done.marks
    assert verdict.same, verdict.text
    assert verdict.text.startswith("The port agrees over 3 calls and 3 steps")
    assert "optimizer state" in verdict.text
    assert not list(tmp_path.glob("*/*.ckpt"))


def test_a_port_saves_loads_and_evaluates_with_torch_alone(tmp_path):
    done = ported(tmp_path, BY_MODEL)
    ended = python("-c", f"{BLOCK}import train", cwd=done.output)
    assert ended.stdout.splitlines()[-1].startswith("[] {'acc': "), ended.stderr
    assert "bn2d.running_var" in torch.load(done.output / "net-2_4.ckpt")
    assert {"torch", "numpy"} < set((done.output / "requirements.txt").read_text().split())


@pytest.mark.parametrize(
    "file, old, new, text",
    [
        (
            "network.py",
            "x.mean",
            "(x + 1).mean",
            "differs is network._backbone.head, called at net",
        ),
        (
            "data.py",
            "1 / 255",
            "1 / 250",
            "at the start of call 1 of the network, in 1 of 2 inputs",
        ),
        ("train.py", ", 0.1)", ", 0.1, eps=0.1)", "weights and statistics"),
    ],
)
def test_verify_names_what_differs_first(tmp_path, file, old, new, text):
    done = ported(tmp_path, BY_MODEL)
    path = done.output / file
    plain = path.read_text().replace("careful(x).mean", "x.mean")
    assert old in plain
    path.write_text(plain.replace(old, new))
    verdict = training.verify(done, "python train.py")
    assert not verdict.same
    assert text in verdict.text


def test_batches_that_no_seed_decides_are_handed_to_the_port(tmp_path):
    data = DATA.replace("np.random.randint", "np.random.default_rng().integers")
    verdict = training.verify(ported(tmp_path, BY_HAND, data), "train.py")
    assert verdict.same, verdict.text
    assert "the port was given them" in verdict.text


GRADIENTS = """
    import mindspore as ms
    from mindspore import nn, ops

    class Clipped(nn.Cell):
        def construct(self, x):
            return x * 2

        def bprop(self, x, out, dout):
            return (dout * 7,)

    def through_bprop(x):
        return ops.GradOperation()(Clipped())(x)

    def second(x):
        return ms.grad(ms.grad(lambda x: x**3))(x)

    def of_a_frozen_weight(x):
        net = nn.Dense(1, 1, "ones", has_bias=False)
        weights = ms.ParameterTuple(net.trainable_params())
        net.weight.requires_grad = False
        return ops.GradOperation(get_by_list=True)(net, weights)(x.reshape(1, 1))[0]
"""


def test_gradients_keep_their_meaning(tmp_path):
    write(tmp_path / "old/slopes.py", GRADIENTS)
    slopes = loaded(
        projects.port(tmp_path / "old", tmp_path / "new", "1.9", False).output, "slopes"
    )
    functions = slopes.through_bprop, slopes.second, slopes.of_a_frozen_weight
    assert [function(torch.tensor(2.0)).item() for function in functions] == [7, 12, 2]


def test_a_port_reads_the_projects_old_checkpoint(tmp_path):
    layer = ms.nn.SequentialCell(ms.nn.BatchNorm2d(2, moving_mean_init="ones"))
    ms.save_checkpoint(layer, str(tmp_path / "old.ckpt"))
    source = """
        import mindspore as ms
        def read(path):
            ms.load_checkpoint(path, layer := ms.nn.SequentialCell(ms.nn.BatchNorm2d(2)))
            return layer[0]
    """
    write(tmp_path / "old/reader.py", source)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    use = "import reader; print(reader.read('../old.ckpt').running_mean)"
    assert python("-c", BLOCK + use, cwd=done.output).stdout == "tensor([1., 1.])\n"


MEANINGS = """
    import numpy as np
    import mindspore as ms
    from mindspore import nn, ops

    def corners(x):
        y = ops.Identity()(x)
        y[0] = x[1]
        y[1] = x[0]
        return y

    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.train, self.dense = 3, nn.Dense(2, 2, "ones", "zeros")
            self.shadow = ms.ParameterTuple(self.dense.get_parameters()).clone("ema", "zeros")

        def eval(self):
            return 5

        def construct(self, x):
            row = x.reshape(2)
            row[0] = 7
            return corners(x) * self.train + self.eval() + row

    def use(net):
        net.dense.bias = ms.Tensor(np.full(2, 4), ms.float32)
        result = net.set_train()(ms.Tensor([1.0, 2.0], ms.float32)) + net.eval() + net.dense.bias
        print(result.asnumpy().tolist(), sorted(p.name for p in net.get_parameters()))

    ms.set_context(mode=ms.GRAPH_MODE)
    use(Net())
"""


def test_names_and_memory_that_torch_has_other_uses_for(tmp_path):
    write(tmp_path / "old/main.py", MEANINGS)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    ended = python("-c", f"{BLOCK}import main", cwd=done.output)
    names = ["dense.bias", "dense.weight", "ema.dense.bias", "ema.dense.weight"]
    assert ended.stdout == f"[27.0, 19.0] {names}\n", ended.stderr
    assert cli("run", "--api", "2.10", tmp_path / "old/main.py").stdout == ended.stdout


LIBRARY = {
    "__init__.py": "from .models import *\nfrom . import data\n",
    "data.py": "import mindspore.dataset\n",
    "models/__init__.py": "from .blocks import Block, Other\nfrom .net import Net\n",
    "models/blocks.py": """
        import mindspore.nn as nn
        import mindcv
        SIZES = {}
        SIZES["wide"] = 3

        class Block(nn.Cell):
            def construct(self, x):
                return x * SIZES["wide"]

        class Other(mindcv.Net):
            pass
    """,
    "models/net.py": """
        from mindspore import nn
        from kit.models import Block, Other

        class Net(nn.SequentialCell):
            def __init__(self):
                super().__init__([Block(), Block()])

        def other():
            return Other()
    """,
}


def test_only_takes_a_class_and_what_it_needs(tmp_path):
    for name, text in LIBRARY.items():
        write(tmp_path / "kit" / name, text)
    whole = projects.port(tmp_path / "kit", tmp_path / "whole", "2.10", False)
    assert "built on MindSpore, so port these too:\n  mindcv" in str(whole)
    assert "mindcv" in (whole.output / "PORTING.md").read_text()
    ended = cli("port", "kit", "-o", "new/kit", "--only", "kit.models.net.Net", cwd=tmp_path)
    assert "mindcv" not in ended.stdout
    assert not (tmp_path / "new/kit/data.py").exists()
    use = "import torch; from kit.models.net import Net; print(Net()(torch.ones(())))"
    assert python("-c", BLOCK + use, cwd=tmp_path / "new").stdout == "tensor(9.)\n"
    for name, cause in (("models.net.Nett", "has no 'Nett'"), ("Net", "takes module.Class")):
        with pytest.raises(ValueError, match=cause):
            projects.port(tmp_path / "kit", tmp_path / "none", "2.10", False, only=name)


def test_force_keeps_a_copy_of_what_was_edited(tmp_path):
    write(tmp_path / "old/model.py", MODEL)
    write(tmp_path / "old/requirements.txt", "mindspore-gpu==1.3\nnumpy>=1.17\nscipy\n")
    port = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False).output
    assert (port / "requirements.txt").read_text() == "numpy>=1.17\nscipy\ntorch\n"
    (port / "model.py").write_text("mine")
    again = projects.port(tmp_path / "old", port, "2.10", True)
    assert [path.read_text() for path in again.kept] == ["mine"]
    assert "model.py.edited" in str(again)


def test_links_are_carried_over_or_named(tmp_path):
    write(tmp_path / "shared/model.py", MODEL)
    write(tmp_path / "images/one.txt", "1")
    write(tmp_path / "old/notes.txt", "kept")
    for name, target in (("src", "../shared"), ("images", "../images"), ("same.txt", "notes.txt")):
        (tmp_path / "old" / name).symlink_to(target)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    assert "nn.Module" in (done.output / "src/model.py").read_text()
    assert "nn.Cell" in (tmp_path / "shared/model.py").read_text()
    assert (done.output / "images/one.txt").read_text() == "1"
    assert (done.output / "same.txt").resolve() == done.output / "notes.txt"


def test_a_notebook_keeps_its_text_and_magics(tmp_path):
    cells = [
        {"cell_type": "markdown", "source": ["# Größe in mindspore"]},
        {"cell_type": "code", "source": ["%time x = 1\n", "from mindspore import nn"]},
        {"cell_type": "code", "source": ["class Net(nn.Cell):\n", "    pass"], "outputs": []},
    ]
    write(tmp_path / "old/book.ipynb", json.dumps({"cells": cells, "nbformat": 4}))
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    texts = [
        "".join(c["source"]) for c in json.loads((done.output / "book.ipynb").read_bytes())["cells"]
    ]
    assert texts == [
        "# Größe in mindspore",
        "%time x = 1\nfrom torch import nn",
        "class Net(nn.Module):\n    pass",
    ]


PIXELS = """
    import io, json
    import numpy as np
    import mindspore as ms
    from mindspore.dataset import GeneratorDataset, transforms, vision as v
    from mindspore.dataset.vision import c_transforms
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.uint8(np.arange(900).reshape(15, 20, 3) * 7 % 251)).save(file, "PNG")
    encoded, sums = np.frombuffer(file.getvalue(), np.uint8), {}
    chains = {"crop": [v.RandomCropDecodeResize(8)]}
    for step in (
        v.CutOut(4), v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1), v.RandomRotation(30), v.Pad(2),
        v.RandomResizedCrop(8), v.RandomAffine(10), v.Normalize([9] * 3, [3] * 3), v.AutoContrast(),
        v.RandomHorizontalFlip(), c_transforms.RandomHorizontalFlip(),
        v.GaussianBlur(3), transforms.RandomApply([v.Invert()]),
    ):
        chains[str(len(chains))] = [v.Decode(), step]
    for step in (v.RandomGrayscale(0.5), v.RandomPerspective(), v.RandomResizedCrop(8)):
        chains[str(len(chains))] = [v.Decode(True), step, v.ToTensor(), v.RandomErasing()]
    for name, chain in chains.items():
        ms.set_seed(1)
        rows = GeneratorDataset([(encoded,)] * 4, "x").map(chain).create_tuple_iterator()
        sums[name] = [float(np.cos(x.asnumpy().ravel().cumsum() % 9).sum()) for x, in rows]
    print(json.dumps(sums))
"""


def test_transforms_give_the_same_pixels(tmp_path):
    write(tmp_path / "old/pixels.py", PIXELS)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    ended = python("-c", f"{BLOCK}import pixels", cwd=done.output)
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout) == json.loads(cli("run", tmp_path / "old/pixels.py").stdout)


DATA_PARALLEL = """
    import numpy as np
    import mindspore as ms
    from mindspore import nn
    from mindspore.communication import get_rank, init

    init()
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.DATA_PARALLEL, gradients_mean=True)
    net = nn.Dense(1, 1, "zeros", has_bias=False)
    step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 1.0))
    step(ms.Tensor([[1.0 + 2 * get_rank()]], ms.float32))
    np.save(f"weight{get_rank()}", net.weight.asnumpy())
    ms.export(net, np.ones((1, 1), "f"), file_name=f"net{get_rank()}", file_format="MINDIR")
"""


def test_a_port_averages_gradients_under_torchrun_and_exports(tmp_path):
    write(tmp_path / "old/main.py", DATA_PARALLEL)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.10", False)
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    ended = python(*launch, "--nproc-per-node", "2", "main.py", cwd=done.output)
    assert ended.returncode == 0, ended.stderr
    assert [np.load(done.output / f"weight{rank}.npy").item() for rank in (0, 1)] == [-2, -2]
    assert torch.export.load(done.output / "net0.pt2").module()(torch.ones(1, 1)).item() == -2


SHARDED = """
    import mindspore as ms
    from mindspore.parallel._transformer import Transformer

    def infer(path):
        return ms.load(path)

    net, x = Transformer(8, None, 16, 4, 4, 1, 1), ms.ops.ones((2, 4, 8))
    print(tuple(net(x, None, x, None, None)[0].shape))
"""


def test_a_port_runs_mindspore_s_transformer_whole_and_marks_a_model_file(tmp_path):
    write(tmp_path / "old/main.py", SHARDED)
    done = projects.port(tmp_path / "old", tmp_path / "new", "2.6", False)
    ended = python("-c", f"{BLOCK}import main", cwd=done.output)
    assert ended.stdout == "(2, 4, 8)\n", ended.stderr
    assert (done.output / "main.py").read_text().count("TODO(port)") == 1
