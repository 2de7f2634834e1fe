"""Loading a `torch.export` program, as earlier releases wrote for MINDIR, runs no code from it."""

import io
import json
import os
import zipfile
from collections import OrderedDict

import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from tests import steps
from tests.support import Call, assert_close, i32, rand

RUN = "__import__('os').mkdir('marker')"


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("marker",)


def pickled():
    torch.save(MakesAFolder(), content := io.BytesIO())
    return content.getvalue()


def pickled_weight(parts):
    name = "data/weights/model_weights_config.json"
    config = json.loads(parts[name])
    config["config"]["weight"]["use_pickle"] = True
    parts.update({name: json.dumps(config), "data/weights/weight_0": pickled()})


def in_model(old, new):
    def change(parts):
        text = parts["models/model.json"].decode()
        assert old in text
        parts["models/model.json"] = text.replace(old, new)

    return change


CHANGES = {
    "example inputs": lambda parts: parts.update({"data/sample_inputs/model.pt": pickled()}),
    "a weight": pickled_weight,
    "the older form of weights": lambda parts: parts.update({"data/weights/model.pt": pickled()}),
    "a library": lambda parts: parts.update({"data/aotinductor/model/model.so": b""}),
    "an operation": in_model("torch.ops.aten.linear.default", "torch.os.mkdir"),
    "a file's reader": in_model("aten.linear.", "aten.from_file."),
    "a size": in_model('{"as_int": 2}', json.dumps({"as_expr": {"expr_str": RUN, "hint": None}})),
    "a name": in_model('"args_0"', json.dumps(f"args_0={RUN}")),
    "a weight's name": in_model('"weight"', json.dumps(f'w"),{RUN},("')),
    "a container": in_model("builtins.dict", "collections.defaultdict"),
}


def loaded_after(change):
    ms.export(nn.Dense(3, 2), rand(0, 2, 3), file_name="own", file_format="PT2")
    with zipfile.ZipFile("own.pt2") as old, zipfile.ZipFile("changed.mindir", "w") as new:
        parts = {name.partition("/")[2]: old.read(name) for name in old.namelist()}
        change(parts)
        for name, content in parts.items():
            new.writestr(f"archive/{name}", content)
    return nn.GraphCell(ms.load("changed.mindir"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_file_that_holds_code_is_refused(change):
    with pytest.raises(ValueError, match="changed.mindir' cannot be loaded.*could run code"):
        loaded_after(change)
    assert not os.path.exists("marker")


def test_guards_are_not_run():
    cell = loaded_after(in_model('"guards_code": []', f'"guards_code": ["{RUN}"]'))
    assert cell(rand(0, 2, 3)).shape == (2, 2)
    assert not os.path.exists("marker")


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (
            lambda: nn.SequentialCell(OrderedDict({"a b/c:0": nn.Dense(2, 2)})),
            lambda: [rand(0, 1, 2)],
        ),
        (steps.ResNet, lambda: [rand(0, 1, 3, 8, 8)]),
        (steps.Transformer, lambda: [i32([[1, 2, 0]])]),
        (lambda: Call(lambda x: ops.einsum("...i,ji->j...", x, x)), lambda: [rand(0, 2, 2)]),
        (lambda: Call(lambda x: ops.masked_select(x, x > 0) * 2), lambda: [rand(0, 5)]),
        (
            lambda: Call(lambda x: (x[0] * 3, x[1] + ms.Tensor([1.0]))),
            lambda: [(rand(0, 1), rand(1, 1))],
        ),
        (lambda: Call(lambda x: nn.LSTM(2, 2)(x)[0] * 0), lambda: [rand(0, 2, 1, 2)]),
    ],
)
def test_what_export_writes_is_loaded(make, inputs):
    network = make()
    ms.export(network, *inputs(), file_name="own", file_format="PT2")
    assert_close(nn.GraphCell(ms.load("own.pt2"))(*inputs()), network(*inputs()))
