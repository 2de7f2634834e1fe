import gc
import os

import pytest
import torch
from hypothesis import settings

from ms2torch.capture import progress
from ms2torch.capture.dynamo_private import shield_trace_log
from ms2torch.core import context, notices
from ms2torch.core.hardware import devices
from ms2torch.options import options

shield_trace_log()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--ranks", type=int, default=2, help="The most processes for a sharded run.")
    parser.addoption("--device", default="cpu", help="Run the tests on cpu, cuda or npu.")
    parser.addoption("--all-fused", action="store_true", help="Fuse every op record.")
    parser.addoption("--capture-every", type=int, default=1, help="Capture each nth op record.")
    parser.addoption("--programs", type=int, default=30, help="How many programs to generate.")


def pytest_collection_finish():
    """Searching the collected tests for garbage, again and again, takes a tenth of the run."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def fresh_settings(request, monkeypatch):
    """Each test starts as a new program does, on the chosen device."""
    for name in [name for name in os.environ if name.startswith("MS2TORCH_")]:
        monkeypatch.delenv(name)
    options.mode = options.fuse = options.api = options.inferred = None
    options.verify_fusion, options.captures_at_once = "sampled", True
    monkeypatch.setattr(progress, "PATIENCE", 3600)
    options.strict = options.explain = options.cuda_graphs = False
    options.update(device=request.config.getoption("--device"))
    # Many tests expect a check on data to fail, which would otherwise end CUDA's context.
    blocks = options.device != "cpu" and request.path.parent.name not in ("ops", "accelerators")
    context.restore({"pynative_synchronize": True} if blocks else {})
    # TF32 is wrong from the fourth digit. The tests of the switch itself are in these two folders.
    is_exact = request.path.parent.name not in ("core", "accelerators")
    undo = devices.allow_tf32(options.device, {"conv": False} if is_exact else {})
    yield
    undo()
    notices.take_summary()


def pytest_runtest_logfinish():
    """After a device-side assertion every later test would fail, so xdist must replace it."""
    if torch.cuda.is_initialized() and "PYTEST_XDIST_WORKER" in os.environ:
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)


@pytest.fixture(params=["eager", "captured"])
def execution(request):
    """Runs a test twice. Only the execution differs; the program's meaning is the test's choice."""
    mode = "pynative" if request.param == "eager" else "graph"
    options.update(mode=mode, fuse="never", strict=True)
    return request.param
