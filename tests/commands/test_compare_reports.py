import json
import os
import shutil
import sys

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import ms2torch as ms
from ms2torch import nn
from ms2torch.commands.compare.findings import Comparison, Gain
from ms2torch.options import options
from tests.long.planted_faults import Net, plant
from tests.support import ROOT, cli, rand, write

HOSTILE = '<img src=x onerror="alert(1)">'
LOOP = """
    import mindspore as ms
    from mindspore import nn
    from tests.long.planted_faults import training_step

    step, *inputs = training_step("residual")
    for number in range(100):
        print("step", number, step(*inputs).shape)
    """


@pytest.fixture
def browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    settings = webdriver.ChromeOptions()
    settings.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-background-networking disable-component-update"
    for flag in [*flags.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
        settings.add_argument(f"--{flag}")
    with webdriver.Chrome(
        settings, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as driver:
        yield driver


def test_the_page_in_a_browser(browser, tmp_path):
    options.update(fuse="never")
    net = Net(nn.SequentialCell(nn.Tanh(), nn.Tanh()), nn.SequentialCell({HOSTILE: nn.Tanh()}))
    plant(net.body[1][0], "scale")
    comparison = ms.compare(net, rand(0, 4))
    assert "<img" not in comparison._repr_html_()
    comparison.save(tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    assert f"First difference: body.1.{HOSTILE}" in browser.find_element(By.TAG_NAME, "pre").text
    assert not browser.find_elements(By.CSS_SELECTOR, "img, script, link")
    assert browser.find_element(By.CSS_SELECTOR, ".first").is_displayed()
    dots = browser.find_elements(By.TAG_NAME, "circle")
    assert len(dots) == 3 and dots[2].location["y"] < dots[1].location["y"] - 50
    hidden = browser.find_element(By.XPATH, "//div[starts-with(., 'body.0.1 ')]")
    assert not hidden.is_displayed()
    browser.find_element(By.XPATH, "//summary[starts-with(., 'body.0 ')]").click()
    assert hidden.is_displayed()
    assert "Worst elements" in browser.find_element(By.TAG_NAME, "body").text


def test_steps_stops_the_program_and_both_reports_are_written(tmp_path):
    reports = ["--report", tmp_path / "r.json", "--report", tmp_path / "r.html"]
    done = cli("compare", "--fuse", "never", "--steps", 2, *reports, write(tmp_path / "a.py", LOOP))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "step 1" in done.stdout and "step 2" not in done.stdout
    data = json.loads((tmp_path / "r.json").read_text())
    assert (data["version"], data["status"], data["rows"][0]["calls"]) == (1, 0, 2)
    assert data["gains"][0]["graphs"] == 1
    assert str(Comparison.load(tmp_path / "r.json")) in done.stdout
    assert "body.1.norm" in (tmp_path / "r.html").read_text()


def test_a_pytest_selection(tmp_path):
    source = """
        import mindspore as ms
        def test_a(): ms.nn.Tanh()(ms.Tensor([1.0]))
        def test_b(): ms.nn.Sigmoid()(ms.Tensor([1.0]))
        """
    write(tmp_path / "test_it.py", source)
    done = cli("compare", "--fuse", "never", "test_it.py::test_b", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert "test_b: Sigmoid" in done.stdout and "Tanh" not in done.stdout


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--report", "r.txt"], "takes a .json or an .html file"),
        (["--report", "absent/r.json"], "there is no folder absent"),
        (["--against", "absent/python"], "is no interpreter, device or precision"),
        (["--against", sys.executable, "--repro", "r"], "--repro cannot store"),
    ],
)
def test_bad_options_are_refused_before_the_program_runs(tmp_path, words, cause):
    done = cli("compare", *words, write(tmp_path / "a.py", "print('ran')"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


STAND_IN = """
    # ms2torch plays MindSpore, with a Sigmoid whose {direction} pass is another.
    import ms2torch, ops_map.nn.activations as activations
    from ms2torch import *
    from ms2torch import nn, ops

    plain = activations.sigmoid
    def other(x):
        y = plain(x)
        return y * 1.1 if "{direction}" == "forward" else y / 2 + y.detach() / 2
    other.spec = plain.spec
    activations.sigmoid = other if "{direction}" != "no" else plain
    """
TRAINING = """
    import numpy as np, mindspore as ms
    net = ms.nn.SequentialCell(ms.nn.Dense(4, 4), ms.nn.Sigmoid(), ms.nn.Dense(4, 2))
    optimizer = ms.nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, ms.nn.MSELoss()), optimizer)
    while True:
        step(*[ms.Tensor(np.random.rand(8, size), ms.float32) for size in (4, 2)])
    """


@pytest.mark.parametrize("direction", ["no", "backward"])
def test_against_another_interpreter(tmp_path, direction):
    """Weights and data are unseeded, so the sides agree only if ours follows the other."""
    write(tmp_path / "site/mindspore.py", STAND_IN.format(direction=direction))
    shell = f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{tmp_path}/site:{ROOT}" exec {sys.executable} "$@"'
    write(tmp_path / "bin/python", shell).chmod(0o755)
    done = cli("compare", "--against", tmp_path / "bin/python", write(tmp_path / "a.py", TRAINING))
    assert done.returncode == (direction != "no"), done.stdout + done.stderr
    assert ("First difference: 1 (Sigmoid), backward" in done.stdout) == (direction != "no")


def test_when_compiling_pays():
    assert Gain("Net", 0.5, 0.25, 10.0).pays_from == 40
    assert Gain("Net", 0.25, 0.5, 10.0).pays_from is None
