"""The pytest plugin. Without `--ms2torch` it does nothing, and imports nothing heavy."""

import contextlib
import os

import pytest

from ms2torch.compat.importing import serve_own_paths
from ms2torch.options import HELP, checked, options, variable

serve_own_paths()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ms2torch").addoption(
        "--ms2torch",
        action="store_true",
        help="Run MindSpore tests on ms2torch. Adds --device, --mode, --fuse, --api and --strict.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> None:
    """Runs before any conftest.py, which may import mindspore."""
    if "--ms2torch" not in args:
        return
    group = parser.getgroup("ms2torch")
    for name in ("device", "mode", "fuse", "api"):
        group.addoption(f"--{name}", dest=f"ms2torch_{name}", metavar=name.upper(), help=HELP[name])
    group.addoption("--report", metavar="FILE", help="Keep the results, as .json or .html.")
    group.addoption(
        "--baseline", metavar="FILE.json", help="Fail only on tests that passed in this report."
    )
    group.addoption(
        "--test-timeout",
        type=float,
        default=600,
        metavar="SECONDS",
        help="Fail a test that runs longer (default 600; 0 for no limit).",
    )
    group.addoption(
        "--nproc",
        type=int,
        default=2,
        metavar="N",
        help="The processes for a test that joins a group (default 2).",
    )
    known = parser.parse_known_args(args)
    given = {name: getattr(known, f"ms2torch_{name}", None) for name in HELP}
    # pytest has a --strict of its own, which this flag takes over.
    given["strict"] = "--strict" in args or None
    args[:] = [arg for arg in args if arg != "--strict"]

    from ms2torch.commands import run
    from ms2torch.compat import importing, numpy_aliases

    try:
        chosen = {name: checked(name, v, f"--{name}") for name, v in given.items() if v}
        capture = early_config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            importing.install_for(["-m", "pytest", *known.file_or_dir], chosen)
    except (ValueError, RuntimeError) as error:
        raise pytest.UsageError(str(error)) from None
    os.environ.update({variable(name): text for name, text in chosen.items()})
    if "MS2TORCH_PYTHON" not in os.environ:
        # Some tests start a script, which must get ms2torch too.
        os.environ.update(run.environment(chosen))
    os.environ.update(run.NO_TF32)
    # A kernel that fails must do so in the call that launched it, and so inside `pytest.raises`.
    for name in ("CUDA_LAUNCH_BLOCKING", "ASCEND_LAUNCH_BLOCKING"):
        os.environ.setdefault(name, "1")
    # MindSpore's own test runner sets it, and its tests read it.
    targets = {"cuda": "GPU", "npu": "Ascend"}
    os.environ.setdefault("DEVICE_TARGET", targets.get(options.device.partition(":")[0], "CPU"))
    numpy_aliases.restore()

    from ms2torch.commands.suite import groups
    from ms2torch.commands.suite.devices import DeviceWatch
    from ms2torch.commands.suite.recovery import Recovery
    from ms2torch.commands.suite.session import Suite
    from ms2torch.commands.suite.summary import Summary

    for plugin in (Suite(), DeviceWatch(), Recovery(), Summary(), groups.plugin()):
        early_config.pluginmanager.register(plugin, f"ms2torch-{type(plugin).__name__.lower()}")
