"""`ms2torch doctor` and `run_check`."""

import json

import numpy as np

import ms2torch as ms
from ms2torch.commands.doctor import report, samples, trials
from ms2torch.options import options
from tests.support import cli


def test_it_tries_everything_and_says_what_is_missing(tmp_path):
    words = ["--device", "cpu", "--timeout", "600", "--report", tmp_path / "d.json"]
    done = cli("doctor", *words, CXX="no-such-compiler", TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
    assert done.returncode == 1
    assert "C++      unusable: there is no no-such-compiler" in done.stdout
    assert "npu      unusable: torch-npu is not installed" in done.stdout
    saved = json.loads((tmp_path / "d.json").read_text())
    outcomes = {trial["name"]: trial["outcome"] for trial in saved["trials"]}
    assert outcomes == dict.fromkeys(samples.FAMILIES, "ok") | {trials.STEP: "unfused"}


def test_the_step_is_fused():
    assert trials._step("cpu") == ("ok", "")


def test_a_wrong_number_is_found(monkeypatch):
    monkeypatch.setitem(samples.FAMILIES, "planted", lambda x, y: x * (options.mode == "graph"))
    assert trials._family("planted", "cpu")[0] == "wrong"
    assert trials._difference([np.float32([np.nan])], [np.float32([1])])


def test_a_trial_that_does_not_end_is_stopped():
    found = report.examine("cpu", 0.1)
    assert [trial["outcome"] for trial in found.trials[:2]] == ["failed", "not run"]
    assert found.status == 1


def test_an_absent_device_is_reported():
    done = cli("doctor", "--device", "npu")
    assert done.returncode == 2
    assert "the device asked for is absent" in done.stdout


def test_run_check_tries_the_programs_device(monkeypatch, capsys):
    monkeypatch.setattr(report, "_trials", lambda device, _: [{"name": device, "outcome": "ok"}])
    options.update(device="cpu")
    ms.run_check()
    printed = capsys.readouterr().out
    assert printed.startswith("MindSpore version: 2.10.0")
    assert printed.endswith("1 of 1 trials pass on cpu.\n")
