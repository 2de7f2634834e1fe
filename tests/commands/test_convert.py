"""`ms2torch convert`."""

import argparse
import collections
import json
import os
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

import ms2torch as ms
from ms2torch import nn
from ms2torch.commands.cli import app
from ms2torch.commands.weight_names import place
from ms2torch.formats import ckpt, sources, stored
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
        ("a.pt b.h5", "no known suffix"),
        ("a.pt b.onnx", "holds no graph"),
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


def test_a_file_is_read_by_its_content_with_what_scripts_save_beside_the_weights(monkeypatch):
    settings = type("AttributeDict", (dict,), {"__module__": "lightning.fabric.utilities.data"})
    for end in range(1, 5):
        name = ".".join(settings.__module__.split(".")[:end])
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(AttributeDict=settings))
    saved = {"state_dict": {"w": torch.ones(2)}, "best": np.float64(0.5), "seen": np.arange(3)}
    saved |= {"args": argparse.Namespace(out=Path("a")), "hyper_parameters": settings(lr=0.25)}
    saved |= {"objects": np.array([None]), "counts": collections.defaultdict(list)}
    for name, is_zip in (("run.ckpt", True), ("run.pth.tar", False)):
        torch.save(saved, name, _use_new_zipfile_serialization=is_zip)
        convert(name, "b.safetensors")
        found = {
            k: v.tolist()
            for k, v in ms.load_checkpoint("b.safetensors", format="safetensors").items()
        }
        assert found == {
            "state_dict.w": [1, 1],
            "best": 0.5,
            "seen": [0, 1, 2],
            "hyper_parameters.lr": 0.25,
        }


def test_a_hugging_face_folder_and_its_index():
    os.mkdir("model")
    for name in "ab":
        save_file({name: torch.ones(1)}, f"model/{name}.safetensors")
    assert "Name the file" in convert("model", "all.ckpt", status=2)
    index = Path("model/model.safetensors.index.json")
    for places, says in (
        ({"a": "a.safetensors", "b": "c.safetensors"}, "'c.safetensors', which is missing"),
        ({"a": "a.safetensors", "b": "a.safetensors"}, "lacks 'b'"),
        ({"a": "../a.safetensors"}, "outside its folder"),
    ):
        index.write_text(json.dumps({"weight_map": places}))
        assert says in convert("model", "all.ckpt", status=2)
    index.write_text(json.dumps({"weight_map": {n: f"{n}.safetensors" for n in "ab"}}), "utf-8-sig")
    assert "would overwrite" in convert("model", "model/a.safetensors", status=2)
    convert("model", "all.ckpt")
    assert list(ms.load_checkpoint("all.ckpt")) == ["a", "b"]


def test_names_for_torch_load_strictly_with_conv1d_prelu_and_an_optimizers_state():
    net = nn.SequentialCell(nn.Conv1d(2, 3, 3, pad_mode="valid"), nn.PReLU(3), nn.Conv1d(3, 2, 1))
    optimizer = nn.Adam(net.trainable_params())
    ms.save_checkpoint({p.name: p for p in optimizer.get_parameters()}, "a.ckpt")
    convert("a.ckpt", "b.pt", "--names", "torch")
    layers = (
        torch.nn.Conv1d(2, 3, 3, bias=False),
        torch.nn.PReLU(3),
        torch.nn.Conv1d(3, 2, 1, bias=False),
    )
    (module := torch.nn.Sequential(*layers)).load_state_dict(torch.load("b.pt"))
    x = torch.randn(1, 2, 5)
    torch.testing.assert_close(module(x), ms.to_torch(net(ms.from_torch(x))))


def test_large_tensors_pass_through_every_format_in_pieces(monkeypatch):
    monkeypatch.setattr(stored, "_PIECE_BYTES", 50_000)
    monkeypatch.setattr(ckpt, "RECORD_BYTES", 120_004)
    whole = torch.randn(600, 500)
    saved = {"a": whole, "turned": whole.T, "part": whole[7:90], "n": 3, "half": whole.bfloat16()}
    torch.save(saved, "a.pt")
    assert isinstance(sources.open_weights(Path("a.pt"))["part"], stored.Stored)
    convert("a.pt", "b.ckpt")
    assert isinstance(sources.open_weights(Path("b.ckpt"))["a"], stored.Stored)
    convert("b.ckpt", "c.safetensors")
    convert("c.safetensors", "d.pt")
    assert zipfile.ZipFile("d.pt").testzip() is None
    for found in (load_file("c.safetensors"), torch.load("d.pt"), torch.load("d.pt", mmap=True)):
        torch.testing.assert_close(found, saved | {"n": torch.tensor(3)}, rtol=0, atol=0)
    ms.save_checkpoint({"a": ms.from_torch(whole)}, "summed.ckpt", crc_check=True)
    convert("summed.ckpt", "e.pt")
    data = bytearray(Path("summed.ckpt").read_bytes())
    data[5000] ^= 1
    Path("wrong.ckpt").write_bytes(data)
    assert "checksum is wrong" in convert("wrong.ckpt", "e.pt", status=2)
