"""`ms2torch convert`."""

import os

import pytest
import torch
from typer.testing import CliRunner

import ms2torch as ms
from ms2torch import nn
from ms2torch.commands.cli import app
from ms2torch.commands.weight_names import place
from tests.recorded import checkpoints as recorded
from tests.recorded.checkpoints import FOLDER


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(*words, status=0):
    result = CliRunner().invoke(app, ["convert", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def torch_network():
    layers = torch.nn
    return layers.Sequential(
        layers.Conv2d(2, 3, 3, padding=1, bias=False),
        layers.BatchNorm2d(3),
        layers.ReLU(),
        layers.Flatten(),
        layers.Linear(48, 2),
    ).eval()


def test_a_round_trip_through_every_format_keeps_the_values(tmp_path):
    convert(FOLDER / "kinds.ckpt", "a 层.pt")
    convert("a 层.pt", "b.ckpt")
    assert (FOLDER / "kinds.ckpt").read_bytes()[:-17] == (tmp_path / "b.ckpt").read_bytes()
    assert "left out   note: a safetensors" in convert("b.ckpt", "c.safetensors")
    convert("c.safetensors", "d.pth")
    before = {n: v for n, v in torch.load("a 层.pt").items() if not isinstance(v, str)}
    after = torch.load("d.pth")
    assert {n: (v.dtype, v.tolist()) for n, v in after.items()} == {
        n: (v.dtype, v.tolist()) for n, v in before.items()
    }


def test_renamed_weights_give_mindspores_output_in_torch_and_come_back():
    assert "1.gamma -> 1.weight" in convert(FOLDER / "network.ckpt", "a.pt", "--names", "torch")
    weights, module = torch.load("a.pt"), torch_network()
    output = weights.pop("output")
    module.load_state_dict(weights)
    torch.testing.assert_close(module(torch.from_numpy(recorded.IMAGE)), output)
    torch.save({"state_dict": module.state_dict(), "epoch": 3}, "b.pt")
    convert("b.pt", "c.ckpt", "--rename", "state_dict=", "--names", "mindspore")
    loaded = ms.load_checkpoint("c.ckpt")
    assert ms.load_param_into_net(recorded.network(nn), loaded, True) == ([], ["epoch"])


def test_like_reports_what_it_matched_reshaped_and_could_not_place():
    shapes = {"conv.weight": (4, 2, 3), "bn.weight": (4,), "fc.weight": (2, 5), "x": (9,)}
    torch.save({f"module.{name}": torch.rand(shape) for name, shape in shapes.items()}, "a.pt")
    target = {"conv.weight": (4, 2, 1, 3), "bn.gamma": (4,), "fc.weight": (5, 2)}
    ms.save_checkpoint({n: ms.from_torch(torch.zeros(s)) for n, s in target.items()}, "like.ckpt")
    report = convert("a.pt", "b.ckpt", "--like", "like.ckpt", status=1)
    verdicts = [line[:11].strip() for line in report.splitlines()]
    assert verdicts[:3] == ["reshaped", "matched", "not placed"]
    assert "(5, 2), but module.fc.weight has (2, 5)" in report
    assert "left out   module.x" in report
    loaded = ms.load_checkpoint("b.ckpt")
    assert list(loaded) == ["conv.weight", "bn.gamma"]
    assert (
        loaded["conv.weight"][:, :, 0].tolist() == torch.load("a.pt")["module.conv.weight"].tolist()
    )


@pytest.mark.parametrize(
    "source, target, matched",
    [
        ("a.weight b.weight", "c.weight d.weight", {}),
        ("a.weight", "c.weight d.weight", {}),
        ("a.weight a.gamma", "a.embedding_table", {}),
        ("ema.fc.weight net.fc.weight", "fc.weight", {}),
        ("x.a.weight y.b.weight", "a.weight b.weight", {}),
        ("a.bias", "b.weight", {}),
        ("fc.weight moments.fc.bias", "fc.weight fc.bias", {"fc.weight": "fc.weight"}),
        ("fc.weight", "head.weight", {"head.weight": "fc.weight"}),
        ("down_sample.gamma", "downsample.weight", {"downsample.weight": "down_sample.gamma"}),
        ("m.c.w m.l.c.w", "c.w l.c.w", {"c.w": "m.c.w", "l.c.w": "m.l.c.w"}),
        ("a.w b.w", "net.b.w net.a.w", {"net.a.w": "a.w", "net.b.w": "b.w"}),
    ],
)
def test_like_never_chooses_between_candidates(source, target, matched):
    placement = place(dict.fromkeys(source.split(), (2,)), dict.fromkeys(target.split(), (2,)))
    assert {name: old for name, (old, _) in placement.matched.items()} == matched


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    "words, says",
    [
        ("a.pt a.pt", "would overwrite"),
        ("a.pt link.ckpt", "would overwrite"),
        ("a.pt old.pt --like old.pt", "would overwrite"),
        ("a.pt b.onnx", "no known suffix"),
        ("absent.pt old.pt", "does not exist"),
        ("a.pt absent/b.ckpt", "absent/b.ckpt"),
        ("cut.pt old.pt", "'cut.pt' cannot be read as a PyTorch file"),
        ("page.pt old.pt", "seems to be an HTML"),
        ("code.pt old.pt", "would run code"),
        ("a.pt old.pt --rename x=y", "would be named 'y'"),
        ("a.pt old.pt --rename z=y", "changes no name"),
        ("a.pt old.pt --names jax", "torch or mindspore"),
    ],
)
def test_a_refusal_changes_no_file(tmp_path, words, says):
    torch.save({"x": torch.ones(1), "y": torch.ones(1)}, "a.pt")
    torch.save({"x": MakesFolder()}, "code.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "a.pt").read_bytes()[:-40])
    (tmp_path / "page.pt").write_text("<html>404</html>")
    (tmp_path / "old.pt").write_text("old")
    (tmp_path / "link.ckpt").symlink_to("a.pt")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert says in convert(*words.split(), status=2)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
