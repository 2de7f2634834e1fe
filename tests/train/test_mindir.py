"""MindIR in both directions. Real MindSpore wrote the recorded files, and gave their outputs."""

import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.formats.mindir import messages, writing
from ms2torch.options import options
from tests import steps
from tests.long.mindir import samples
from tests.support import Call, assert_close, i32, rand

RECORDED = {path.stem[7:]: path for path in Path(__file__).parents[1].glob("recorded/mindir_*.zip")}
FILES = [
    (release, name.removesuffix(".npz"))
    for release, path in sorted(RECORDED.items())
    for name in zipfile.ZipFile(path).namelist()
    if name.endswith(".npz")
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpack(release="2.10"):
    zipfile.ZipFile(RECORDED[release]).extractall()


def loaded(name, **keywords):
    keywords |= {"dec_key": samples.KEY} if name == "encrypted" else {}
    return nn.GraphCell(ms.load(f"{name}{'_graph' * (name == 'side_files')}.mindir", **keywords))


def assert_recorded(name):
    wanted = list(np.load(f"{name}.npz").values())
    for got, want in zip(samples.outputs_of(name, loaded(name)), wanted, strict=True):
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("api, mode", [("2.10", "pynative"), ("1.3", "graph")])
@pytest.mark.parametrize("release, name", FILES)
def test_a_real_file_gives_mindspores_outputs(release, name, api, mode):
    options.update(api=api, mode=mode, fuse="never" if release == "2.10" else "hot")
    unpack(release)
    assert_recorded(name)


def test_a_loaded_network_is_fused_whole():
    options.update(mode="graph", fuse="always", strict=True)
    unpack()
    assert_recorded("layers")


@pytest.mark.parametrize("name", ["layers", "branch"])
def test_a_loaded_network_is_trained_as_its_source_is(name):
    unpack()
    x, results = ms.Tensor(samples.SAMPLES[name][1][0][0]), []
    for net in (loaded(name), samples.made(name)):
        step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 0.1))
        results.append(([step(x) for _ in range(3)], {p.name: p for p in net.trainable_params()}))
    assert_close(results[0][0], results[1][0])
    assert results[0][1].keys() == results[1][1].keys()


def test_a_loaded_networks_checkpoint_has_the_weights_names():
    unpack()
    ms.save_checkpoint(nn.GraphCell(ms.load("layers.mindir"), {"head.bias": ops.ones(3)}), "a.ckpt")
    assert ms.load_param_into_net(net := samples.Layers(), ms.load_checkpoint("a.ckpt")) == ([], [])
    assert net.head.bias.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "name", ["layers", "encrypted", "side_files", "tuples", "counter", "open_size"]
)
def test_an_export_gives_what_mindspores_does(name, monkeypatch, tmp_path):
    unpack()
    for path in tmp_path.glob("*.mindir"):
        path.unlink()
    monkeypatch.setattr(writing, "MOST_INSIDE", 0 if name == "side_files" else 1 << 30)
    samples.export(name, samples.made(name), tmp_path)
    assert_recorded(name)


def written_into(x):
    y = x * 2
    y[0, 1::2], y[:, i32([0, 2])] = 5, x[:, :2] + 1
    y[y > 6] = 1
    return y, x[i32([1, 0]), :, None][:, i32([3])], ops.roll(x, 1, 1), x[x > 0], x.diagonal()


@pytest.mark.parametrize(
    "make, shape",
    [
        (steps.ResNet, (2, 3, 8, 8)),
        (lambda: steps.ResNet().set_train(), (2, 3, 8, 8)),
        (lambda: Call(written_into), (2, 4)),
        (
            lambda: Call(lambda x: (ops.masked_select(x, x > 0), *ops.topk(x, 2), x.argmax(0))),
            (3, 4),
        ),
        (
            lambda: nn.SequentialCell(nn.Conv2dTranspose(2, 4, 3, 2), nn.GroupNorm(2, 4)),
            (1, 2, 3, 3),
        ),
        (
            lambda: nn.SequentialCell(nn.AvgPool2d(3, 2, "same"), nn.AdaptiveAvgPool2d(2)),
            (1, 2, 6, 5),
        ),
        (
            lambda: nn.SequentialCell(nn.Conv3d(1, 2, 2), nn.MaxPool3d(2), nn.GELU(False)),
            (1, 1, 3, 3, 3),
        ),
        (
            lambda: nn.SequentialCell(nn.Conv1d(2, 2, 3), nn.MaxPool1d(2), nn.LayerNorm([4])),
            (1, 2, 5),
        ),
    ],
)
def test_an_exported_network_gives_the_same_outputs_twice(make, shape):
    net = make()
    ms.export(net, ops.zeros(shape), file_name="own", file_format="MINDIR")
    graph = loaded("own")
    for seed in range(2):
        assert_close(graph(rand(seed, *shape)), net(rand(seed, *shape)), 1e-4)
    weights = net.parameters_dict()
    for parameter in graph.get_parameters():
        assert_close(parameter, weights[parameter.name], 1e-4)


def test_an_index_out_of_range_is_an_error_in_the_file_too():
    ms.export(nn.Embedding(3, 2), i32([1]), file_name="own", file_format="MINDIR")
    with pytest.raises(RuntimeError, match="out of range"):
        loaded("own")(i32([3]))


@pytest.mark.parametrize("file_format", ["MINDIR", "ONNX", "PT2"])
def test_an_open_size_stays_open_and_no_path_is_written(file_format):
    net, x = samples.made("layers"), rand(0, 5, 2, 8, 8)
    open_batch = ms.Tensor(shape=[None, 2, 8, 8], dtype=ms.float32)
    ms.export(net, open_batch, file_name="own", file_format=file_format)
    data = (path := Path(f"own.{file_format.lower()}")).read_bytes()
    assert b"samples.py" not in data and str(Path(ms.__file__).parent).encode() not in data
    for batch in (x, x[:1]):
        if file_format == "ONNX":
            session = onnxruntime.InferenceSession(data)
            [got] = session.run(None, {session.get_inputs()[0].name: batch.asnumpy()})
        else:
            got = nn.GraphCell(ms.load(path))(batch)
        assert_close(got, net(batch))


def test_open_heights_and_widths():
    net, x = (
        nn.SequentialCell(nn.Conv2d(2, 2, 3, 2), nn.MaxPool2d(3, 2, "same")),
        rand(0, 1, 2, 9, 14),
    )
    image = ms.Tensor(shape=[1, 2, None, None], dtype=ms.float32)
    ms.export(net, image, file_name="own", file_format="MINDIR")
    assert_close(loaded("own")(x), net(x))


OPEN = ms.Tensor(shape=[None], dtype=ms.float32)


@pytest.mark.parametrize(
    "net, x, file_format, says",
    [
        (nn.ReLU(), ops.ones(1), "AIR", "Ascend's own tools"),
        (lambda x: x if x > 0 else -x, ops.ones(1), "MINDIR", "branches on a Tensor"),
        (lambda x: x * 2 if x.shape[0] > 4 else x * 3, OPEN, "ONNX", "takes another path"),
        (lambda x: x + ops.ones(2), OPEN, "MINDIR", "only one number"),
        (ops.svd, ops.ones((2, 2)), "MINDIR", "needs torch's _linalg_svd"),
        (samples.SAMPLES["training"][0](), ops.ones(1), "MINDIR", "no training step"),
    ],
)
def test_what_export_refuses_leaves_no_file(net, x, file_format, says, tmp_path):
    with pytest.raises((NotImplementedError, ValueError), match=says):
        ms.export(net, x, file_name="own", file_format=file_format)
    assert not list(tmp_path.iterdir())


def changed(name, change):
    model = messages.Model.FromString(Path(name).read_bytes())
    change(model)
    Path(name).write_bytes(model.SerializeToString())


def with_cycle(model):
    first = next(node for node in model.graph.node if node.input)
    first.input[0] = model.graph.output[0].name


def calling_itself(model):
    last = model.functions[0].node[-1]
    last.op_type = f"REF::{model.functions[0].name}"


def side_file(**place):
    def change(model):
        for key, value in place.items():
            setattr(model.graph.parameter[0].external_data, key, value)

    return change


@pytest.mark.parametrize(
    "name, change, says",
    [
        ("layers", with_cycle, "has a cycle"),
        ("loop", calling_itself, "always calls itself"),
        ("layers", lambda model: model.graph.parameter[0].dims.append(1 << 40), "needs \\d+"),
        ("layers", lambda model: model.ClearField("primitives"), "cut short"),
        (
            "layers",
            lambda model: setattr(model.primitives[-1], "op_type", "PyFunc"),
            "uses 'PyFunc'",
        ),
        ("side_files_graph", side_file(length=1 << 40), "fewer than it needs"),
        ("side_files_graph", side_file(location="../secret"), "outside its own folder"),
        ("side_files_graph", side_file(location="link"), "outside its own folder"),
        ("side_files_graph", side_file(location="absent"), "is missing"),
        ("encrypted", None, "seems to be an encrypted file"),
    ],
)
def test_a_bad_file_is_refused_by_its_name(name, change, says, tmp_path, monkeypatch):
    (tmp_path / "secret").write_bytes(bytes(1000))
    (tmp_path / "model").mkdir()
    monkeypatch.chdir("model")
    unpack()
    Path("link").symlink_to("../secret")
    change and changed(f"{name}.mindir", change)
    with pytest.raises((ValueError, NotImplementedError), match=f"'{name}.mindir'.*{says}"):
        ms.load(f"{name}.mindir")


def test_a_wrong_key_and_a_programs_own_cipher():
    unpack()
    with pytest.raises(ValueError, match="the key or the mode is wrong"):
        ms.load("encrypted.mindir", dec_key=bytes(16))
    own = {"enc_key": b"k", "enc_mode": lambda data, key: key + data[::-1]}
    ms.export(nn.ReLU(), ops.ones(1), file_name="own", file_format="MINDIR", **own)
    graph = loaded("own", dec_key=b"k", dec_mode=lambda path, key: Path(path).read_bytes()[:0:-1])
    assert graph(-ops.ones(1)).tolist() == [0]


def test_a_file_cut_anywhere_is_refused_or_whole():
    unpack()
    data = Path("tuples.mindir").read_bytes()
    for end in range(0, len(data) - 3, 7):
        Path("cut.mindir").write_bytes(data[:end])
        with pytest.raises(ValueError, match="'cut.mindir'"):
            ms.load("cut.mindir")


def test_a_pt2_file_is_torchs_own():
    ms.export(net := nn.Dense(2, 2), x := rand(0, 1, 2), file_name="own", file_format="PT2")
    assert_close(torch.export.load("own.pt2").module()(ms.to_torch(x)).numpy(force=True), net(x))
