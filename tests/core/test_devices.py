"""Choosing a device. The NPU is a stand-in `torch_npu`; nothing here has run on a real one."""

import pytest
import torch

import ms2torch as ms
from ms2torch.core import notices
from ms2torch.core.hardware import devices
from ms2torch.options import options
from ops_map.environment import current_device, environment
from tests.support import cli, f32, python, write


@pytest.fixture
def machine(monkeypatch):
    """Pretend that the machine has so many devices of each kind."""

    def pretend(**counts):
        present = {"cpu": 1, "cuda": 0, "npu": 0, **counts}
        monkeypatch.setattr(devices, "count", present.get)
        monkeypatch.setattr(devices, "why_absent", lambda n: None if present[n] else "none here")
        monkeypatch.setattr(devices, "make_current", lambda device: None)
        options.update(device="auto", api="2.10")

    monkeypatch.delenv("DEVICE_ID", raising=False)
    return pretend


@pytest.mark.parametrize(
    "counts, settings, option, device, substituted",
    [
        ({"cuda": 2}, {}, "auto", "cuda:0", False),
        ({"cuda": 2}, {"device_target": "GPU", "device_id": 1}, "auto", "cuda:1", False),
        ({"cuda": 2}, {"device_target": "GPU", "device_id": 5}, "auto", "cuda:0", True),
        ({"cuda": 2}, {"device_target": "CPU"}, "auto", "cpu", False),
        ({"cuda": 1}, {"device_target": "Ascend"}, "auto", "cuda:0", True),
        ({}, {"device_target": "GPU"}, "auto", "cpu", True),
        ({"cuda": 2}, {"device_target": "Ascend"}, "cuda:1", "cuda:1", False),
        ({"cuda": 2}, {"device_target": "GPU"}, "cpu", "cpu", False),
    ],
)
def test_which_device(machine, counts, settings, option, device, substituted):
    machine(**counts)
    options.update(device=option)
    ms.set_context(**settings)
    assert environment.device is None
    assert current_device() == torch.device(device)
    assert bool(notices.take_summary()) == substituted
    assert ms.get_context("device_target") == settings.get("device_target", "GPU")


def test_a_replaced_device_is_said_once(machine, capsys):
    machine()
    for _ in range(3):
        ms.set_context(device_target="CPU")
        ms.set_context(device_target="GPU")
        f32([1]) + 1
    assert capsys.readouterr().err == "ms2torch: running on cpu, since none here.\n"


def test_an_absent_device_is_an_error_when_named_or_strict(machine):
    machine()
    ms.set_context(device_target="GPU")
    options.update(strict=True)
    with pytest.raises(RuntimeError, match=r"(?s)GPU is absent.*test_devices.py.*--device"):
        ms.Tensor([1]) + 1
    options.update(device="cuda:3", strict=False)
    with pytest.raises(RuntimeError, match=r"(?s)cuda:3 is absent.*test_devices.py.*--device"):
        ms.Tensor([1]) + 1


def test_a_tensor_made_before_the_device_changed_comes_along():
    early = f32([1, 2])
    environment.device = torch.device("meta")
    assert (early * f32([3, 4]))._t.is_meta


def test_settings_are_checked_and_an_ignored_one_is_reported():
    with pytest.raises(ValueError, match="context.device_target"):
        ms.set_context(mode=ms.GRAPH_MODE, device_targt="GPU")
    with pytest.raises(ValueError, match="must be one of"):
        ms.set_context(mode=ms.GRAPH_MODE, device_target="TPU")
    options.update(api="2.10")
    assert ms.get_context("mode") == ms.PYNATIVE_MODE
    ms.set_context(save_graphs=True, max_call_depth=5000, enable_auto_mixed_precision=False)
    assert notices.take_summary() == []
    ms.set_context(enable_auto_mixed_precision=True)
    assert "enable_auto_mixed_precision=True" in notices.take_summary()[1]


def install_torch_npu(folder, source):
    """With the entry point by which torch loads it unasked."""
    write(folder / "torch_npu/__init__.py", source)
    write(folder / "torch_npu-2.13.0.dist-info/METADATA", "Name: torch_npu\nVersion: 2.13.0\n")
    entry = "[torch.backends]\ntorch_npu = torch_npu:_autoload\n"
    write(folder / "torch_npu-2.13.0.dist-info/entry_points.txt", entry)
    return str(folder)


def test_torch_npu_without_cann(tmp_path):
    site = install_torch_npu(tmp_path, "raise ImportError('libhccl.so: cannot open shared object')")
    assert "RuntimeError" in python("-c", "import torch", PYTHONPATH=site).stderr
    body = "ms.set_context(device_target='Ascend'); print(ms.Tensor([1]) + 1)"
    for done in (
        python("-c", f"import ms2torch.nn, ms2torch as ms; {body}", PYTHONPATH=site),
        cli("run", "-c", f"import torch, mindspore as ms; {body}", PYTHONPATH=site),
    ):
        assert done.stdout == "[2]\n"
        assert "as happens without CANN: libhccl.so" in done.stderr


def test_ascend_is_torch_npu(tmp_path):
    stand_in = """
        import types, torch
        waited = []
        torch.utils.rename_privateuse1_backend("npu")
        torch.npu = types.SimpleNamespace(
            is_available=lambda: True, device_count=lambda: 4, synchronize=waited.append,
            set_device=lambda device: None,
        )
        """
    program = """
import sys, ms2torch as ms
from ms2torch.core import devices
from ops_map.environment import current_device, environment
import torch
ms.set_context(device_target="Ascend", device_id=2)
assert "torch_npu" not in sys.modules
device = current_device()
devices.synchronize(device)
print(sys.modules["torch_npu"].waited[0], devices.KINDS[device.type].backend)
print(devices.storable(torch.float64, device), environment.widest_float)
"""
    done = python("-c", program, PYTHONPATH=install_torch_npu(tmp_path, stand_in))
    assert done.stdout.split() == ["npu:2", "npu", "torch.float32", "torch.float32"], done.stderr
    assert "Ascend has no torch.float64" in done.stderr


def test_set_device_is_set_context():
    ms.set_device("GPU", 1)
    assert (ms.get_context("device_target"), ms.get_context("device_id")) == ("GPU", 1)
    assert ms.hal.is_available("CPU") and ms.runtime.memory_allocated() >= 0
