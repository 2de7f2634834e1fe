"""Each row of `generations.py` against what the real releases give."""

import json

import pytest

import ms2torch as ms
from ms2torch.core.dispatch import replaced_gradients
from ms2torch.options import options
from ops_map.generations import CHANGES
from tests.recorded import generations as probes

RECORDED = json.loads(probes.RECORDING.read_text())["values"]
#: Where a release is at fault, and ms2torch does not follow it.
DEPARTURES = {
    "range_error": "up to 1.8, wrong bounds give arbitrary numbers",
    "gradient_scale": "no CPU kernel takes the scale, and from 2.0 ms2torch refuses it",
}


def number(release):
    return tuple(map(int, release.split(".")))


def test_every_row_has_a_probe():
    assert CHANGES.keys() - probes.UNPROBED == RECORDED.keys() == probes.EXPRESSIONS.keys()


@pytest.mark.parametrize("key", [key for key in RECORDED if key not in DEPARTURES])
def test_the_releases_on_either_side(key, tmp_path, monkeypatch):
    """A release that raises shows nothing: it lacks the name, or a kernel for the CPU."""
    answers = {r: a for r, a in RECORDED[key].items() if not str(a).endswith("Error")}
    older = [release for release in answers if number(release) < CHANGES[key].since]
    newer = [release for release in answers if number(release) >= CHANGES[key].since]
    sides = sorted(older, key=number)[-1:] + sorted(newer, key=number)[:1]
    for release in sides or [max(RECORDED[key], key=number)]:
        (tmp_path / release).mkdir()
        monkeypatch.chdir(tmp_path / release)
        options.update(api=release, mode="pynative")
        ms.core.context.restore({})
        try:
            assert probes.answer(ms, key) == RECORDED[key][release], release
        finally:
            replaced_gradients.clear()
