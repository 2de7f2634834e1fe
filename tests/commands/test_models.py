"""`check`, `convert` and `port` of MindIR files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from typer.testing import CliRunner

import ms2torch as ms
from ms2torch.commands.cli import app
from tests.commands.port.test_command import loaded
from tests.long.mindir import samples
from tests.support import cli
from tests.train.test_mindir import RECORDED, changed


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zipfile.ZipFile(RECORDED["2.10"]).extractall()


def command(words, status=0):
    result = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_check_lists_inputs_outputs_and_what_is_missing():
    assert "input   x: float32 [None, 3]\noutput  float32 [None, 2]" in command(
        "check open_size.mindir"
    )
    changed("layers.mindir", lambda model: setattr(model.primitives[-1], "op_type", "Rare\x1b"))
    assert "unsupported  Rare? (2)" in command("check layers.mindir", status=1)
    assert json.loads(command("check layers.mindir --json", 1))["unsupported"] == ["Rare\x1b"]


def test_convert_gives_onnx_a_program_and_weights():
    for name in ("open_size.onnx", "open_size.pt2"):
        command(f"convert open_size.mindir {name}")
    x, want = samples.floats(5, 3), np.load("open_size.npz")["arr_3"]
    session = onnxruntime.InferenceSession("open_size.onnx")
    np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: x})[1], want, 1e-4)
    program = torch.export.load("open_size.pt2").module()
    np.testing.assert_allclose(program(torch.tensor(x))[1].detach(), want, 1e-4)
    command("convert side_files_graph.mindir weights.pt --names torch")
    assert torch.load("weights.pt")["norm.running_var"].tolist() == [1] * 4
    assert "has a branch or a loop" in command("convert loop.mindir loop.onnx", status=2)


def test_a_port_keeps_the_paths_of_nested_layers():
    net = ms.nn.SequentialCell(ms.nn.Dense(2, 2))
    net[0].weight.name, net[0].bias.name = "stage.0.head.weight", "stage.0.head.bias"
    ms.export(net, ms.ops.ones((1, 2)), file_name="nested", file_format="MINDIR")
    assert "the port agrees" in cli("port", "nested.mindir", "-o", "new").stdout
    assert "stage.0.head.weight" in torch.load("new/model.pt")


@pytest.mark.parametrize("name", ["layers", "tuples", "loop", "counter"])
def test_a_port_gives_the_recorded_outputs(name):
    ended = cli("port", f"{name}.mindir", "-o", "new")
    assert ended.returncode == 0 and "the port agrees" in ended.stdout, ended.stdout + ended.stderr
    net = loaded(Path("new").absolute(), "model").Model()
    net.load_state_dict(state := torch.load("new/model.pt"))
    with torch.no_grad():
        results = [net(*map(torch.tensor, inputs)) for inputs in samples.SAMPLES[name][1]]
    flat = []
    torch.fx.node.map_aggregate(results, flat.append)
    for got, want in zip(flat, np.load(f"{name}.npz").values(), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)
    if name == "layers":
        assert isinstance(net.norm, torch.nn.BatchNorm2d) and "head.bias" in state
