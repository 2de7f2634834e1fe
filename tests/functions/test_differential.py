"""A sample of the calls that the differential test has compared with real MindSpore."""

import json
import lzma

import pytest

from ms2torch.options import options
from tests.long.differential import calls, judging
from tests.long.differential.departures import DEPARTURES
from tests.support import ROOT


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("release", ["1.3", "1.10", "2.0", "2.10"])
def test_recorded_calls(release):
    if options.device != "cpu":
        pytest.skip("they were recorded with the CPU as the target")
    recorded = json.loads(lzma.decompress(judging.sample_path(release).read_bytes()))
    assert len(recorded) > 500
    found = {calls.title(call): judging.difference(call, release) for call in recorded}
    assert {title: how for title, how in found.items() if how} == {}


def test_a_wrong_value_or_gradient_is_found():
    call = {"text": "a * a", "inputs": {"a": ["float32", [1], [3]]}}
    nine, six = [["float32", [1], [9]]], [["float32", [1], [6 * 0.5403023]]]
    assert judging.difference({**call, "values": nine, "gradients": six}, "2.10") is None
    assert judging.difference({**call, "values": six}, "2.10")[0] == "value"
    wrong = {**call, "values": nine, "gradients": nine}
    assert judging.difference(wrong, "2.10")[0] == "gradient value"


def test_the_docs_list_every_departure():
    text = (ROOT / "docs/differential.md").read_text()
    assert [each.reason for each in DEPARTURES if each.reason not in text] == []
