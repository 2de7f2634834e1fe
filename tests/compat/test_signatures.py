import json

import pytest

import ms2torch as ms
from tests.recorded.signatures import RECORDING, described, find

RECORDED = json.loads(RECORDING.read_text())["values"]
#: Their meaning depends on the release, so their signatures cannot show 2.10's alone.
TWO_MEANINGS = "Model.train Model.eval nn.BCELoss nn.Conv2dTranspose nn.BatchNorm3d ops.norm"
OTHERS = {}
GAPS = dict.fromkeys(TWO_MEANINGS.split(), "it serves two releases") | OTHERS


def case(name):
    reason = GAPS.get(name.removeprefix("mindspore."))
    return pytest.param(name, marks=[pytest.mark.xfail(reason=reason)] if reason else [])


def one_size(default):
    """A primitive's default of 1 may be written out for each axis."""
    sizes = set(default.strip("()").split(", "))
    return f"{sizes.pop()}.0" if default.startswith("(") and len(sizes) == 1 else default


@pytest.mark.parametrize("name", [case(name) for name in RECORDED])
def test_names_order_and_defaults_are_those_of_2_10(name):
    theirs, ours = RECORDED[name], described(find("ms2torch", name))
    positional = [row[0] for row in theirs if row[2]]
    assert [row[0] for row in ours if row[2]][: len(positional)] == positional
    defaults = {row[0]: one_size(row[1]) for row in ours}
    wanted = {row[0]: one_size(row[1]) for row in theirs if row[1] != "required"}
    assert {key: defaults.get(key) for key in wanted} == wanted


def test_a_function_takes_the_input_names_of_both_generations():
    x = ms.Tensor([2.0])
    assert ms.ops.pow(input=x, exponent=3).tolist() == ms.ops.pow(x=x, y=3).tolist() == [8]
