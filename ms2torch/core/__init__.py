"""Tensors, Parameters, Cells and the settings that they run under."""

import importlib.util
import os
import sys


def _import_torch() -> None:
    """torch loads an installed torch-npu by itself, and fails to import if CANN is missing."""
    switch = "TORCH_DEVICE_BACKEND_AUTOLOAD"
    if "torch" in sys.modules or switch in os.environ or not importlib.util.find_spec("torch_npu"):
        return
    os.environ[switch] = "0"
    try:
        importlib.import_module("torch")
    finally:
        del os.environ[switch]


_import_torch()
